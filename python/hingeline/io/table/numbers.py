"""Numbers as people and spreadsheets write them."""

import re
from math import isfinite, nan

import numpy as np
import pyarrow as pa

from hingeline import _core
from hingeline.io.missing import is_missing
from hingeline.io.table import arrays

_CURRENCY = r"(?:[$€£¥₹]\s?)?"
_SHORT = re.compile(r"-?[0-9]{1,20}([.,][0-9]+)?")
_TRAILING_MINUS = re.compile(r"[0-9]+(?:[.,][0-9]+)+-")  # as ledgers write it; "2-" may be a grade
_LONGEST = 400
_TOKENS_TO_JUDGE = 40


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    gap = f"[{other}'\u2019 \u00a0\u202f]"
    whole = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:,\d\d)+{gap}\d{{3}}|[0-9]*"
    return re.compile(
        rf"([-+\u2212]?){_CURRENCY}(-?)({whole})(?:[{mark}]([0-9]*))?([eE][-+]?[0-9]+)?"
        r"\s?([%$€£¥₹]?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse(word: str, mark: str) -> float:
    """With groups of thousands, a currency, a per cent sign or an accountant's brackets; or NaN."""
    if len(word) < 20 and word.isascii() and word.isdigit():
        return float(word)
    if word[:1] + word[-1:] == "()" and word[1] != "(":
        return -parse(word[1:-1], mark)
    if _TRAILING_MINUS.fullmatch(word):
        word = "-" + word[:-1]
    if len(word) > _LONGEST or not (match := _PATTERNS[mark].fullmatch(word)):
        return nan
    sign, inner_sign, whole, fraction, power, unit = match.groups("")
    if not (whole or fraction) or (sign and inner_sign):
        return nan
    value = float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{fraction}{power}")
    value *= -1 if inner_sign or sign not in "+" else 1
    return (value / 100 if unit == "%" else value) if isfinite(value) else nan


def is_number(word: str) -> bool:
    return _SHORT.fullmatch(word) is not None or any(
        isfinite(parse(word, mark)) for mark in _PATTERNS
    )


def read_plain(array: pa.Array, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The values of strings that are plain numbers, and the rows that hold other text."""
    offsets, text = arrays.strings(array)
    values, nulls = _core.read_numbers(offsets, text, ord(mark)), arrays.nulls(array)
    values[nulls] = nan
    return values, np.flatnonzero(np.isnan(values) & ~nulls)


def shown_mark(array: pa.Array) -> str:
    """What a column of strings shows of its decimal mark.

    "." or ","; "1.234" or "1,234" if all that have a mark are as ambiguous as those; or "".
    """
    offsets, text = arrays.strings(array)
    marks = np.flatnonzero((text == ord(".")) | (text == ord(",")))
    if not len(marks):
        return ""
    rows, doubt = offsets.searchsorted(marks, "right") - 1, ""
    has_commas = (text == ord(",")).any()
    for some in rows[:: 1 + len(rows) // _TOKENS_TO_JUDGE], rows:
        votes = {".": 0, ",": 0, "": 0}
        for row in dict.fromkeys(some.tolist()):
            word = text[offsets[row] : offsets[row + 1]].tobytes().decode().strip()
            fits = [mark for mark in _PATTERNS if isfinite(parse(word, mark))]
            if len(fits) == 2:
                doubt = "1,234" if "," in word or doubt == "1,234" else "1.234"
            elif fits or not is_missing(word):
                if fits == ["."] and not (has_commas or votes[""]):
                    return "."
                votes[fits[0] if fits else ""] += 1
        if any(votes.values()):
            return max(votes, key=votes.__getitem__) or doubt
    return doubt
