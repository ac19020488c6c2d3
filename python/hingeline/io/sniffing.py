"""Whether a file is Vowpal Wabbit text, svmlight text or a table, by its name and first lines."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from hingeline.io.errors import InputError
from hingeline.io.sources import Source

TEXT_SUFFIXES = {".vw": "vw"} | dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight")
_TABLE_SUFFIXES = (".csv", ".tsv", ".psv")
_LINES_TO_JUDGE = 20
_TELLS_NOTHING = re.compile(rb"\s*([-+.\d]+\s*)?(#|$)")  # a blank, a comment or a lone label
_SVMLIGHT = re.compile(rb"\s*([-+.,\deE]+\s+)?(qid|\d+):[^\s,;|]*(\s[^|]*)?(#.*)?$")
# Up to four words, of which the first is no row of a table; then a bar, and some feature.
_VW = re.compile(rb"\s*((?:[\d,]+|[^\s|,;\"{]+)\s+([^\s|]+\s+){0,3})?([^\s|\"{]*)\|.*\s[^\s|]")
# What no table has: a bar that touches only the word after it, or a feature with a value.
_ONLY_VW = re.compile(rb"(^| )\|[^\s|]+ +[^\s|]|\|[^|]* [^\s|:]*[^\s|:\d][^\s|:]*:[-+]?\.?\d")
_PADDED_CELL = re.compile(rb"\|\s+[^\s|]*\s*\|(\s|$)")


def _first_lines(source: Source) -> list[bytes]:
    lines = source.head[: 1 << 18].removeprefix(codecs.BOM_UTF8).splitlines()[:1000]
    return [line for line in lines if not _TELLS_NOTHING.match(line[:200])][:_LINES_TO_JUDGE]


def _mostly(pattern: Callable[[bytes], Any], lines: list[bytes]) -> bool:
    return 0 < len(lines) <= 2 * sum(bool(pattern(line[:200])) for line in lines)


def _is_barred_table(lines: list[bytes]) -> bool:
    """Lines with equally many bars, and a header or cells that are no namespaces."""
    if len({line.count(b"|") for line in lines}) > 1 or _mostly(_ONLY_VW.search, lines):
        return False
    numbered = [bool(re.match(rb"\s*[-+.]?\d", line)) for line in lines]
    has_header = len(lines) > 2 and not numbered[0] and all(numbered[1:]) and lines[0][:1] != b"|"
    tight = _mostly(re.compile(rb"[^|]*\|[^\s|]*\||.*\|[^\s|]+$").match, lines)
    return has_header or tight or _mostly(_PADDED_CELL.search, lines)


def text_format(source: Source, expects_table: bool = False) -> str | None:
    """Gives "vw" or "svmlight", if the name or at least half of the first lines say so.

    A line such as `1|good film` could be either, and `expects_table` then decides.
    """
    if source.suffix in TEXT_SUFFIXES:
        return TEXT_SUFFIXES[source.suffix]
    lines = _first_lines(source)
    if _mostly(_SVMLIGHT.match, lines):
        return "svmlight"
    if not _mostly(_VW.match, lines) or _is_barred_table(lines):
        return None
    is_open = not _mostly(_ONLY_VW.search, lines)
    return None if is_open and (expects_table or source.suffix in _TABLE_SUFFIXES) else "vw"


def refuse_table(name: str, source: Source) -> None:
    """Its lines could pass for lists of labels, or for tags, and so for rows without features."""
    mark = b":" if name == "svmlight" else b" "
    suspect = source.suffix in _TABLE_SUFFIXES or mark not in source.head
    if suspect and _first_lines(source) and text_format(source) is None:
        raise InputError(
            f"{source.name} looks like a table, and not like {name} text. If it is that text, "
            f"give --format {name}."
        )
