"""Which of a text table's first rows are titles, and whether the next holds names or data."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from hingeline.io.errors import InputError, shown
from hingeline.io.missing import is_missing
from hingeline.io.options import Layout
from hingeline.io.sources import suffix_of
from hingeline.io.table import numbers
from hingeline.io.table.blocks import folded
from hingeline.io.table.dialects import Expected, Record, Trial, is_typed

_LONGEST_NAME = 60
_COLUMNS_TO_JUDGE, _ROWS_TO_TYPE = 300, 12
_ORANGE_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time"}


class Top(NamedTuple):
    names: list[str] | None
    header_line: int | None
    n_titles: int
    body_line: int


def _filled(record: Record) -> list[str]:
    return [cell.strip() for cell in record.cells if cell.strip()]


def _counts_evenly(cells: list[str]) -> bool:
    """As 0, 1, 2 or 1990, 1995, 2000 do."""
    if len(cells) < 2 or not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(second) - int(first) for first, second in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0 and (len(cells) > 2 or steps == {1})


def _is_out_of_place(cell: str, below: list[str]) -> bool:
    """Whether a number is unlike those below it: far from them, or whole among fractions."""
    values = [value for word in below if (value := numbers.parse(word, ".")) == value]
    if len(values) < 5 or (value := numbers.parse(cell, ".")) != value:
        return False
    low, high = min(values), max(values)
    fractions = cell.isdigit() and not any(word.lstrip("+-").isdigit() for word in below)
    return fractions or not 2 * low - high <= value <= 2 * high - low


def _text_vote(cell: str, below: list[str]) -> str:
    counts = Counter(map(folded, below))
    if folded(cell) in counts:
        return "recurs"
    if len(cell) > _LONGEST_NAME:
        return "long"
    is_category = len(below) >= 2 * len(counts) > 0
    is_shorter = (
        bool(below) and len(cell.split()) <= 2 and median(len(w.split()) for w in below) > 3
    )
    return "apart" if is_category or is_shorter else "text"


def _is_header(record: Record, body: list[Record], expected: Expected) -> bool | None:
    """None if there is no telling."""
    cells = [cell.strip() for cell in record.cells]
    known = [cell for cell in set(cells) if folded(cell) in expected.names]
    if all(map(is_typed, known)) and len(known) < len(_filled(record)):
        known = []  # names that are numbers turn up among data too
    if known and 2 * len(known) >= min(len(expected.names), len(cells)):
        return True

    votes: Counter[str] = Counter()
    for j, cell in enumerate(cells[:_COLUMNS_TO_JUDGE]):
        below = [word for row in body if (word := row.cells[j].strip())]
        valued = [word for word in below[: 4 * _ROWS_TO_TYPE] if not is_missing(word)]
        valued = valued[:_ROWS_TO_TYPE]
        if is_missing(cell):
            continue
        if is_typed(cell):
            votes["odd number" if _is_out_of_place(cell, below[:50]) else "number"] += 1
        elif 2 * sum(map(is_typed, valued)) > len(valued) and cell not in below:
            votes["word above numbers"] += 1
        else:
            votes[_text_vote(cell, below)] += 1

    def typed(row: Record) -> list[str]:
        return [cell for cell in _filled(row)[:_COLUMNS_TO_JUDGE] if is_typed(cell)]

    n_typed, n_words = votes["number"] + votes["odd number"], votes["word above numbers"]
    odd = votes["odd number"] > votes["number"]
    counting = _counts_evenly(typed(record)) and not any(_counts_evenly(typed(r)) for r in body[:1])
    if n_words:
        return True if n_words > n_typed or counting or (odd and not votes["recurs"]) else None
    if counting and body and not votes["recurs"]:
        if n_typed >= 5 or (n_typed > 2 and odd):
            return True
        if odd or (n_typed > 2 and not expected.headerless):
            return None
    if n_typed:
        return None if odd and votes["apart"] and not votes["recurs"] else False
    if votes["recurs"] + votes["long"] > votes["apart"]:
        return False
    if votes["apart"] and not votes["recurs"] + votes["long"]:
        # A rare class in the first row stands apart too, but not in every column.
        return True if not votes["text"] or votes["apart"] > 1 else None
    return False if votes["recurs"] else None


def _names(record: Record, body: list[Record], width: int) -> list[str]:
    names = [cell.strip() for cell in record.cells]
    names[0] = names[0].removeprefix("# ")
    if len(names) == width - 1 and any(row.cells[-1].strip() for row in body):
        return ["", *names]  # R writes no name above the names of rows
    return (names + [""] * width)[:width]


def find_top(name: str, trial: Trial, layout: Layout, expected: Expected) -> Top:
    records, width = trial.records, trial.dialect.width
    start = trial.dialect.lines_to_pass
    if not records:
        return Top(None, None, 0, start)

    def body(index: int) -> list[Record]:
        return [record for record in records[index + 1 :] if len(record.cells) == width]

    def with_header(index: int) -> Top:
        record, below = records[index], records[index + 1] if records[index + 1 :] else None
        # Orange's files have a row of types and a row of roles under the names.
        is_orange = bool(suffix_of(name) == ".tab" and below and {*_filled(below)} <= _ORANGE_TYPES)
        names = _names(record, body(index), width)
        return Top(names, record.line, index, record.next_line + 2 * is_orange)

    def is_title(record: Record) -> bool:
        """A few cells, of which the first is a word; or a comment."""
        filled = _filled(record)
        few = 2 * len(filled) <= width and not any(map(is_typed, filled[:1]))
        return few or (len(record.cells) != width and record.cells[0].startswith("#"))

    def has_wanted_name(index: int) -> bool:
        """One that does not recur in its column, as a label would."""
        cells = records[index].cells
        named = [j for j, cell in enumerate(cells) if folded(cell) in expected.names]
        return len(cells) == width and any(
            not is_typed(cells[j]) and sum(row.cells[j] == cells[j] for row in body(-1)) == 1
            for j in named
        )

    first = 0
    if layout.skip_rows is None:
        # The first row that is named or well filled. Above a header, any words are a title.
        full = (i for i, r in enumerate(records[:50]) if len(r.cells) == width and not is_title(r))
        index = next(filter(has_wanted_name, range(min(len(records), 10))), next(full, 0))
        if layout.header is not False and index:
            above = [r for r in records[:index] if not is_title(r) and is_typed(r.cells[0])]
            if not above and _is_header(records[index], body(index), expected):
                return with_header(index)
        while first < index and is_title(record := records[first]):
            # A row of the table's width may be data with gaps, unless it is a lone heading.
            lone = _filled(record) == [record.cells[0].strip()] and width > 2
            if len(record.cells) == width and not (lone and is_typed(records[index].cells[0])):
                break
            first += 1
    record, is_header = records[first], layout.header
    if is_header is None and len(record.cells) == width:
        is_header = _is_header(record, body(first), expected)
    elif is_header is None:
        fits = len(record.cells) == width - 1 or not any(record.cells[width:] or ["x"])
        is_header = fits and not any(map(is_typed, _filled(record)))
    if is_header is None and not expected.headerless:
        raise InputError(
            f"{name}, line {record.line + 1}: is {shown(', '.join(record.cells))} the names of the "
            "columns, or data? Give --header or --no-header."
        )
    if is_header:
        return with_header(first)
    return Top(None, None, first, records[first - 1].next_line if first else start)
