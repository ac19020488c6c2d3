"""Dates and times, as seconds. A column's *style* is how it writes them."""

import re

import numpy as np
import pyarrow as pa

from hingeline.io.errors import InputError
from hingeline.io.table import arrays

ISO, CLOCK = "ISO 8601", "clock time"

_TIMES = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H.%M.%S")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# The styles that each shape may have.
_SHAPES = {
    r"\d{4}[-/]\d\d?[-/]\d\d?": [ISO],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d{4}-\d\d": ["%Y-%m"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d-\d\d-\d\d": ["%d-%m-%y", "%m-%d-%y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y", CLOCK],
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: [ap]m)?": [CLOCK],
    rf"\d\d? {_MONTH} \d{{4}}": ["%d %b %Y"],
    rf"\d\d?-{_MONTH}-\d{{4}}": ["%d-%b-%Y"],
    rf"\d\d?-{_MONTH}-\d\d": ["%d-%b-%y"],
    rf"{_MONTH} \d\d?, \d{{4}}": ["%b %d, %Y"],
    rf"{_MONTH} \d\d? \d{{4}}": ["%b %d %Y"],
}
_ANY_SHAPE = re.compile(
    "(?:" + "|".join(f"({shape})" for shape in _SHAPES) + r")(?:[ T]\d\d?[:.]\d\d.{0,24})?",
    re.IGNORECASE,
)
_STYLES = list(_SHAPES.values())


def styles(word: str) -> list[str]:
    """Those that a word may be in, by its shape alone."""
    match = _ANY_SHAPE.fullmatch(word)
    return _STYLES[match.lastindex - 1] if match and match.lastindex else []


def _expression(style: str) -> str:
    from hingeline.io.table.duck import literal

    if style == ISO:
        return (
            r"CASE WHEN regexp_matches(x, ':\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?\s*$') "
            "THEN epoch(try_cast(x AS TIMESTAMPTZ)) "
            r"WHEN regexp_matches(x, '^\s*\d{4}') THEN epoch(try_cast(x AS TIMESTAMP)) END"
        )
    if style == CLOCK:
        formats = [*_TIMES, "%H:%M:%S.%n"]
    else:
        formats = [style, *(f"{style} {time}" for time in _TIMES if not has_time(style))]
        formats += [name.replace("%b", "%B") for name in formats if "%b" in name]
    moment = f"try_strptime(trim(x), [{', '.join(map(literal, formats))}])"
    # %Y would take 04 for the year 4, and a time alone is put in 1900.
    seconds = f"epoch({moment}::TIME)" if is_clock(style) else f"epoch({moment})"
    return f"CASE WHEN year({moment}) >= 1000 THEN {seconds} END"


def has_time(style: str) -> bool:
    return bool(re.search("%-?[HIMScTX]", style))


def is_clock(style: str) -> bool:
    return style == CLOCK or (has_time(style) and not re.search("%-?[dmbBYyjcx]", style))


def seconds(array: pa.Array, style: str) -> np.ndarray:
    """Since 1970 or, for a time alone, since midnight. NaN for a string in another style."""
    import duckdb  # late, as most tables have no dates

    from hingeline.io.table import duck

    try:
        return arrays.doubles(duck.compute(_expression(style), array))
    except duckdb.Error as error:
        raise InputError(f"--date-format {style!r} cannot be used: {duck.cause(error)}") from None


def fitting(array: pa.Array, candidates: list[str]) -> list[str]:
    """The styles that read the most of these strings."""
    counts = [np.isfinite(seconds(array, style)).sum() for style in candidates]
    return [style for style, count in zip(candidates, counts, strict=True) if count == max(counts)]
