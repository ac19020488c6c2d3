"""What a column holds, judged from a block of its cells."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from hingeline.io.errors import shown
from hingeline.io.table import arrays, dates, numbers
from hingeline.io.table.blocks import Block
from hingeline.io.table.cells import Cells

_LONGEST_EXACT = 15  # digits, beyond which a whole number is an identifier
_FEW_STRAYS, MANY_VALUES = 2, 10
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


def kind_of(cells: Cells, block: Block, padded_is_code: bool = True) -> str | None:
    """ "number", "category", "text", "date" or "time"; None if no cell has a value."""
    array, given = cells.array(block), cells.notation.layout.date_format
    if array.null_count == len(array):
        return None
    if array.type == pa.bool_():
        return "category"
    if given and (kind := _dated_kind(cells, array.cast(pa.string()), [given])):
        return kind
    if arrays.is_number(array):
        sizes = np.abs(arrays.doubles(array))
        is_long = pa.types.is_integer(array.type) and (sizes >= 10**_LONGEST_EXACT).any()
        return "category" if is_long else None if np.isnan(sizes).all() else "number"
    if len(numbers.read_plain(array, ".")[1]):
        words, counts = cells.valued(array)
        if not words:
            return None
        if not _holds(np.array([*map(numbers.is_number, words)]), counts):
            styles = Counter(style for word in words[:200] for style in dates.styles(word))
            return _dated_kind(cells, array, [*styles]) or _worded_kind(cells, words, counts)
    return "category" if _has_identifiers(array, padded_is_code) else "number"


def may_be_strays(cells: Cells, block: Block) -> bool:
    words = cells.valued(cells.array(block))[0]
    return len(words) <= _FEW_STRAYS and not any(map(numbers.is_number, words))


def _dated_kind(cells: Cells, array: pa.Array, styles: list[str]) -> str | None:
    if not styles:
        return None
    style = dates.fitting(array, styles)[-1]
    found, fits = arrays.distinct(array), np.isfinite(dates.seconds(array, style))
    valued = np.array([not cells.is_gap(word) for word in found.words])
    fitting = np.bincount(found.codes, fits, len(valued)) > 0
    if not (fitting.any() and valued.any() and _holds(fitting[valued], found.counts[valued])):
        return None
    return "time" if dates.is_clock(style) else "date"


def _worded_kind(cells: Cells, words: list[str], counts: np.ndarray) -> str:
    if all(re.match(r'\[\s*-?\d.*\]$|\{\s*".*\}$', word, re.DOTALL) for word in words[:100]):
        raise cells.unusable(f"lists or objects, such as {shown(words[0])}")
    some = words[:: 1 + len(words) // 500]
    length = np.mean([len(_WORD.findall(word[:200])) for word in some])
    varied = 2 * len(words) > counts.sum()
    return "text" if length >= 5 or (varied and length >= 2) else "category"


def _holds(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the spellings that fit a type give the column that type, and the rest are errors."""
    share, n_others = counts[fits].sum() / counts.sum(), (~fits).sum()
    if n_others <= _FEW_STRAYS:
        return bool(share >= 0.5 or fits.sum() > MANY_VALUES)
    return bool(share >= (0.5 if n_others <= MANY_VALUES else 0.8))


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
