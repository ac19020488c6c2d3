"""One column of one table: what it holds, and its values however this file spells them."""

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

_LONGEST_EXACT = 15  # digits, beyond which a whole number is an identifier
_FEW_STRAYS, MANY_VALUES = 2, 10
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


class Read(NamedTuple):
    values: np.ndarray  # NaN where there is none
    bad: np.ndarray  # the rows whose cells could not be read


def _holds(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the spellings that fit a type give the column that type, and the rest are errors."""
    share, n_others = counts[fits].sum() / counts.sum(), (~fits).sum()
    if n_others <= _FEW_STRAYS:
        return bool(share >= 0.5 or fits.sum() > MANY_VALUES)
    return bool(share >= (0.5 if n_others <= MANY_VALUES else 0.8))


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
            raise self._unusable(block, str(array.type)) from None

    def _unusable(self, block: Block, what: str) -> InputError:
        return InputError(
            f"{self.notation.table.name}: the column {shown(self.name)} holds {what}, and not "
            "single values. Leave it out with --ignore."
        )

    def _is_gap(self, word: str) -> bool:
        return word in self.notation.missing or is_missing(word)

    # ---- What it holds ----

    def kind(self, block: Block, padded_is_code: bool = True) -> str | None:
        """ "number", "category", "text", "date" or "time"; None if no cell has a value."""
        array, given = self.array(block), self.notation.layout.date_format
        if array.null_count == len(array):
            return None
        if array.type == pa.bool_():
            return "category"
        if given and (kind := self._dated_kind(array.cast(pa.string()), [given])):
            return kind
        if arrays.is_number(array):
            sizes = np.abs(arrays.doubles(array))
            is_long = pa.types.is_integer(array.type) and (sizes >= 10**_LONGEST_EXACT).any()
            return "category" if is_long else None if np.isnan(sizes).all() else "number"
        if len(numbers.read_plain(array, ".")[1]):
            words, counts = self._valued(array)
            if not words:
                return None
            if not _holds(np.array([*map(numbers.is_number, words)]), counts):
                styles = Counter(style for word in words[:200] for style in dates.styles(word))
                return self._dated_kind(array, [*styles]) or self._worded_kind(block, words, counts)
        return "category" if _has_identifiers(array, padded_is_code) else "number"

    def may_be_strays(self, block: Block) -> bool:
        words = self._valued(self.array(block))[0]
        return len(words) <= _FEW_STRAYS and not any(map(numbers.is_number, words))

    def _valued(self, array: pa.Array) -> tuple[list[str], np.ndarray]:
        found = arrays.distinct(array)
        kept = [code for code, word in enumerate(found.words) if not self._is_gap(word)]
        return [found.words[code] for code in kept], found.counts[kept]

    def _dated_kind(self, array: pa.Array, styles: list[str]) -> str | None:
        if not styles:
            return None
        style = dates.fitting(array, styles)[-1]
        found, fits = arrays.distinct(array), np.isfinite(dates.seconds(array, style))
        valued = np.array([not self._is_gap(word) for word in found.words])
        fitting = np.bincount(found.codes, fits, len(valued)) > 0
        if not (fitting.any() and valued.any() and _holds(fitting[valued], found.counts[valued])):
            return None
        return "time" if dates.is_clock(style) else "date"

    def _worded_kind(self, block: Block, words: list[str], counts: np.ndarray) -> str:
        if all(re.match(r'\[\s*-?\d.*\]$|\{\s*".*\}$', word, re.DOTALL) for word in words[:100]):
            raise self._unusable(block, f"lists or objects, such as {shown(words[0])}")
        some = words[:: 1 + len(words) // 500]
        length = np.mean([len(_WORD.findall(word[:200])) for word in some])
        varied = 2 * len(words) > counts.sum()
        return "text" if length >= 5 or (varied and length >= 2) else "category"

    @property
    def is_plain(self) -> bool:
        """Whether Arrow is likely to read these cells as the numbers that they are."""
        array = self.array(self.notation.table.sample)
        if array.type != pa.string() or len(numbers.read_plain(array, ".")[1]):
            return False
        self._settle_mark(self.notation.table.sample, array)
        return (self.style or self.notation.mark) != ","

    # ---- Its values ----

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
        gaps = np.array([*map(self._is_gap, words)])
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
        words = self._valued(array)[0]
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


def _has_identifiers(array: pa.Array, padded_is_code: bool) -> bool:
    """Whole numbers that a double would round or, as in postal codes, that begin with zeros."""
    offsets, text = arrays.strings(array)
    if (text == ord(".")).any() or (text == ord(",")).any():
        return False
    sizes = np.diff(offsets)
    padded = text[offsets[:-1][sizes > 2]] == ord("0")
    if sizes.max() <= _LONGEST_EXACT and not padded.any():
        return False
    digits = (word for word in arrays.distinct(array).words if word.isdigit())
    return any(len(w) > _LONGEST_EXACT or (padded_is_code and w[0] == "0" != w) for w in digits)
