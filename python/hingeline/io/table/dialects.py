"""A text table's separator and quoting, from its first lines.

DuckDB's own sniffer is not used. It takes a space-aligned table for one column, and settles on some
reading of a ragged one, where we want the line at fault.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from hingeline.io.errors import InputError
from hingeline.io.options import Layout
from hingeline.io.table import dates, numbers
from hingeline.io.table.blocks import folded
from hingeline.io.table.records import UNIT_SEPARATOR, Dialect

_SEPARATORS = ("\t", ";", "|", ",", "::", "\x01", " ")  # the rarer in text, the earlier
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}
_RECORDS_TO_COUNT, _RECORDS_TO_READ = 20_000, 200


@dataclass(frozen=True)
class Expected:
    """What the options or a model say of a table."""

    names: Collection[str] = ()  # folded
    headerless: bool = False  # as the model's own files were
    one_column: bool = False  # would do


class Record(NamedTuple):
    line: int  # from 0
    cells: list[str]

    @property
    def next_line(self) -> int:
        return self.line + 1 + sum(cell.count("\n") for cell in self.cells)


def is_typed(cell: str) -> bool:
    return numbers.is_number(cell) or bool(dates.styles(cell))


class Trial:
    """The head of a file, as one dialect reads it."""

    def __init__(self, head: bytes, at_end: bool, dialect: Dialect):
        self._framed = framed = dialect.frame(head, at_end, True, _RECORDS_TO_COUNT, 0, "\x1f")
        counts = Counter(framed.widths.tolist())
        wide = [width for width in counts if width > 1] or [1]
        self.dialect = replace(dialect, width=max(wide, key=lambda width: (counts[width], width)))
        self.n_good, self.n_misquoted = counts[self.dialect.width], framed.n_skipped
        self.n_bad = len(framed.widths) - self.n_good + self.n_misquoted
        self.share = self.n_good / max(self.n_good + self.n_bad, 1)

    @cached_property
    def records(self) -> list[Record]:
        """The first few. Cells still have any outer spaces."""
        framed, records, start = self._framed, [], 0
        for line, end in zip(framed.lines.tolist(), framed.ends[:_RECORDS_TO_READ], strict=False):
            text = framed.text[start : end - 1].tobytes().decode(errors="replace")
            cells = text.split(UNIT_SEPARATOR)
            cells = [c[1:-1].replace('""', '"') if c[:1] == '"' else c for c in cells]
            records.append(Record(line, cells))
            start = end
        return records

    @property
    def typed_share(self) -> float:
        cells = [cell.strip() for record in self.records[-8:] for cell in record.cells[:50]]
        cells = [cell for cell in cells if cell]
        return sum(map(is_typed, cells)) / max(len(cells), 1)

    def has_any(self, names: Collection[str]) -> bool:
        width = self.dialect.width
        full = (record.cells for record in self.records[:20] if len(record.cells) == width)
        return any(folded(cell) in names for cell in next(full, []))


def _opening_quotes(head: bytes, separator: str, quote: str) -> int:
    if quote.encode() not in head:
        return 0
    starts = ["\n", "\r", "\ufeff"] + [separator, separator + " "] * bool(separator)
    return head.startswith(quote.encode()) + sum(head.count((s + quote).encode()) for s in starts)


def _best_quoting(head: bytes, at_end: bool, dialect: Dialect, quote: str | None) -> Trial:
    def trial(quote: str, **more: Any) -> Trial:
        return Trial(head, at_end, replace(dialect, quote=quote, **more))

    if quote == "":
        return trial("")
    n_opening = _opening_quotes(head, dialect.separator, quote or '"')
    best = trial(quote or '"', wary=quote is None and not n_opening)
    if best.n_bad and ("\\" + best.dialect.quote).encode() in head:
        best = min(best, trial(best.dialect.quote, backslash=True), key=lambda t: t.n_bad)
    if quote is not None:
        return best
    if not n_opening:
        # An apostrophe that opens a few fields, as in 'tis, is no quote.
        if 10 * _opening_quotes(head, dialect.separator, "'") >= max(best.n_good, 1):
            single = trial("'")
            if not single.n_misquoted and single.n_bad <= best.n_bad:
                return single
        return best
    bare = trial("")
    stray = 5 * best.n_misquoted >= n_opening and bare.n_bad < best.n_bad
    joins_lines = dialect.separator == "\t" and not bare.n_bad and bare.n_good > best.n_good
    return bare if stray or joins_lines else best


def _given(layout: Layout) -> tuple[str | None, str | None]:
    separator, quote = (
        text and _NAMED.get(text.lower(), text) for text in (layout.separator, layout.quote)
    )
    if separator and (len(separator) > 4 or set(separator) & set('"\r\n\0')):
        raise InputError(f"--separator must be 1 to 4 characters, tab or space, not {separator!r}.")
    if quote and (not re.fullmatch(r"[!-~]", quote) or quote in (separator or "")):
        raise InputError(f"--quote must be one character or none, not {quote!r}.")
    return separator, quote


def sniff(head: bytes, at_end: bool, layout: Layout, expected: Expected) -> Trial:
    separator, quote = _given(layout)
    start = Dialect("", lines_to_pass=layout.skip_rows or 0)
    if declared := re.match(rb"(?:\xef\xbb\xbf)?sep=([\t -~])[\r\n]", head):  # as Excel has it
        start = replace(start, lines_to_pass=max(start.lines_to_pass, 1))
        separator = separator or declared[1].decode()

    def trial(separator: str) -> Trial:
        return _best_quoting(head, at_end, replace(start, separator=separator), quote)

    if separator is not None:
        return trial(separator)
    trials = [trial(separator) for separator in _SEPARATORS if separator.encode() in head]
    trials = [trial for trial in trials if trial.dialect.width > 1 and trial.share > 0.2]
    top = max((trial.share for trial in trials), default=0)
    named = [trial for trial in trials if trial.share > top / 2 and trial.has_any(expected.names)]
    if expected.one_column and not named:
        if (alone := trial("")).has_any(expected.names):
            return alone
        trials = [
            t for t in trials if t.share > 0.9 and (t.dialect.separator != " " or t.typed_share)
        ]
    trials = named or trials
    if not trials:
        return trial("")
    top = max(trial.share for trial in trials)
    close = [trial for trial in trials if trial.share >= top - 0.1 or trial.n_bad <= 2]
    # Words with spaces between them may well be numbers, and yet not be columns.
    marked = [t for t in close if t.dialect.separator != " " and t.share == top]
    if not any(trial.dialect.separator == " " and trial.typed_share > 0.9 for trial in close):
        close = [trial for trial in close if trial.dialect.separator != " "] if marked else close
    return close[0] if len(close) == 1 else max(close, key=lambda t: t.typed_share + t.share)
