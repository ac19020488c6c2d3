"""One column of one table: its values, however this file spells them."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hingeline.io.errors import InputError, shown
from hingeline.io.missing import is_missing, is_no_label
from hingeline.io.options import Layout
from hingeline.io.table import arrays, dates, numbers
from hingeline.io.table.arrays import Distinct
from hingeline.io.table.blocks import Block, Table


class Read(NamedTuple):
    values: np.ndarray  # NaN where there is none
    bad: np.ndarray  # the rows whose cells could not be read


class Notation:
    """What the columns of a table have in common."""

    def __init__(self, table: Table, layout: Layout):
        self.table, self.layout = table, layout
        self.missing = {str(word).strip() for word in layout.missing}
        values = (numbers.parse(word, layout.decimal or ".") for word in self.missing)
        self.missing_values = [value for value in values if value == value]

    @cached_property
    def mark(self) -> str:
        """The decimal mark that most columns show, if any does."""
        texts = (array for array in self.table.sample.columns.values() if array.type == pa.string())
        votes = Counter(map(numbers.shown_mark, texts))
        return "" if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


class Cells:
    """`hint` is the style of the same column in training, and only ever settles a doubt."""

    def __init__(self, notation: Notation, place: int, name: str, hint: str = ""):
        self.notation, self.place, self.name, self.hint = notation, place, name, hint
        self.style = ""  # a decimal mark or a date's style, once the cells have shown it
        self.gaps: set[str] = set()  # the spellings that were taken as missing

    def array(self, block: Block) -> pa.Array:
        array = block.columns[self.place]
        try:
            return arrays.plain(array)
        except pa.ArrowException:
            raise self.unusable(str(array.type)) from None

    def unusable(self, what: str) -> InputError:
        return InputError(
            f"{self.notation.table.name}: the column {shown(self.name)} holds {what}, and not "
            "single values. Leave it out with --ignore."
        )

    def is_gap(self, word: str) -> bool:
        return word in self.notation.missing or is_missing(word)

    def valued(self, array: pa.Array) -> tuple[list[str], np.ndarray]:
        found = arrays.distinct(array)
        kept = [code for code, word in enumerate(found.words) if not self.is_gap(word)]
        return [found.words[code] for code in kept], found.counts[kept]

    @property
    def is_plain(self) -> bool:
        """Whether Arrow is likely to read these cells as the numbers that they are."""
        array = self.array(self.notation.table.sample)
        if array.type != pa.string() or len(numbers.read_plain(array, ".")[1]):
            return False
        self._settle_mark(self.notation.table.sample, array)
        return (self.style or self.notation.mark) != ","

    def _settle_mark(self, block: Block, array: pa.Array) -> None:
        notation = self.notation
        if self.style or not (found := notation.layout.decimal or numbers.shown_mark(array)):
            return
        if len(found) == 1 or notation.mark:
            self.style = found if len(found) == 1 else notation.mark
        elif found == "1.234" and notation.table.separator == ",":
            self.style = "."
        elif self.hint in (".", ","):
            self.style = self.hint
        elif found == "1.234" and notation.table.separator != ";":
            self.style = "."
        else:
            words = arrays.distinct(array).spelt()
            row = next(i for i, w in enumerate(words) if found[1] in w and numbers.is_number(w))
            raise InputError(
                f"{block.where(row)}: is the {found[1]!r} of {shown(words[row])}, in the column "
                f"{shown(self.name)}, a decimal mark or one between thousands? Name the decimal "
                "mark with --decimal."
            )

    def _read_rest(
        self, array: pa.Array, values: np.ndarray, rows: np.ndarray, read: Callable[[str], float]
    ) -> Read:
        """Try the rows that the quick way could not read."""
        if not len(rows):
            return Read(values, rows)
        words, codes = arrays.distinct(arrays.take(array, rows))
        gaps = np.array([*map(self.is_gap, words)])
        found = np.where(gaps, np.nan, [*map(read, words)])
        self.gaps.update(word for word, gap in zip(words, gaps, strict=True) if gap and word)
        values = values.copy()
        values[rows] = found[codes]
        return Read(values, rows[(np.isnan(found) & ~gaps)[codes]])

    def numbers(self, block: Block) -> Read:
        array = self.array(block)
        if array.type == pa.string():
            self._settle_mark(block, array)
            mark = self.style or "."
            values, rest = numbers.read_plain(array, mark)
            values, bad = self._read_rest(array, values, rest, lambda w: numbers.parse(w, mark))
        else:
            values = arrays.numbers(array)
            bad = np.isinf(values).nonzero()[0] if values.dtype.kind == "f" else np.empty(0, int)
        if self.notation.missing_values:
            values = np.where(np.isin(values, self.notation.missing_values), np.nan, values)
        return Read(values, bad)

    def settle_date_style(self, block: Block, is_clock: bool) -> None:
        """Where day and month could be either way round, the rest of the table is asked."""
        array, table = self.array(block).cast(pa.string()), self.notation.table
        given = self.notation.layout.date_format
        applies = given and dates.is_clock(given) == is_clock
        if given and applies and np.isfinite(dates.seconds(array, given)).any():
            self.style = given
            return
        words = self.valued(array)[0]
        styles = [*dict.fromkeys(style for word in words[:1000] for style in dates.styles(word))]
        styles += [self.hint] * (len(self.hint) > 1 and self.hint not in styles and bool(words))
        styles = dates.fitting(array, [s for s in styles if dates.is_clock(s) == is_clock])
        if len(styles) > 1 and table.rewindable():
            for later in table.blocks([self.place]):
                if later.size and len(styles := dates.fitting(self.array(later), styles)) == 1:
                    break
        if len(styles) > 1 and self.hint not in styles:
            row = int(np.isfinite(dates.seconds(array, styles[0])).argmax())
            raise InputError(
                f"{block.where(row)}: dates such as {self.token(block, row)}, in the column "
                f"{shown(self.name)}, can be read in two ways. Give --date-format "
                + " or ".join(map(repr, styles[:2]))
                + "."
            )
        self.style = self.hint if len(styles) > 1 else styles[0] if styles else ""

    def seconds(self, block: Block, is_clock: bool) -> Read:
        if not self.style:
            self.settle_date_style(block, is_clock)
        array = self.array(block).cast(pa.string())
        values = dates.seconds(array, self.style) if self.style else np.full(len(array), np.nan)
        if self.notation.missing:
            words, codes = arrays.distinct(array)
            values = np.where(np.isin(words, [*self.notation.missing])[codes], np.nan, values)
        rest = np.flatnonzero(np.isnan(values) & ~arrays.nulls(array))
        return self._read_rest(array, values, rest, lambda word: np.nan)

    def words(self, block: Block) -> Distinct:
        """With "" for a missing value."""
        words, codes = arrays.distinct(self.array(block))
        return Distinct(["" if word in self.notation.missing else word for word in words], codes)

    def labels(self, block: Block) -> Distinct:
        """The same for classes. NA is one of them if others are like it, as EU and AS are."""
        words, codes = self.words(block)
        if not self.style:
            coded = any(re.fullmatch("[A-Z]{2}", word) and word != "NA" for word in words)
            self.style = "codes" if coded or self.hint == "codes" else "words"
        kept = "NA" if self.style == "codes" else None
        return Distinct(["" if w != kept and is_no_label(w) else w for w in words], codes)

    def text(self, block: Block) -> tuple[np.ndarray, bytes]:
        """In lower case, as offsets and bytes. A missing value has none."""
        import pyarrow.compute as pc

        array = self.array(block).cast(pa.string())
        if arrays.strings(array)[1].max(initial=0) > 127:
            array = pc.utf8_normalize(array, "NFKC")
        if array.null_count or self.notation.missing:
            words, codes = self.words(block)
            valued = np.flatnonzero(np.array([*map(bool, words)])[codes])
            offsets, text = arrays.strings(pc.utf8_lower(arrays.take(array, valued)))
            offsets = offsets[valued.searchsorted(np.arange(len(array) + 1))]
        else:
            offsets, text = arrays.strings(pc.utf8_lower(array))
        return offsets, text.tobytes()

    def token(self, block: Block, row: int) -> str:
        return shown(str(self.array(block)[row].as_py()).strip())
