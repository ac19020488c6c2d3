"""The spellings that stand for no value."""

import re

_NO_VALUE = re.compile(
    r"|\?+|\*+|[-\u2013\u2014]+|\.+|n\.?a\.?|#?n/a|-?nan|nat|null|none|<na>|\\n", re.IGNORECASE
)
_NO_LABEL = re.compile(r"|\?|\*{3,}|NA|#?N/A|n/a|NaN|nan|NULL|null|<NA>|\\N")


def is_missing(word: str) -> bool:
    """Among numbers or dates."""
    return bool(_NO_VALUE.fullmatch(word))


def is_no_label(word: str) -> bool:
    """Among classes, where "none" and "-" are labels like any other."""
    return bool(_NO_LABEL.fullmatch(word))
