"""Which reader a file needs."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from hingeline.io.errors import InputError
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.rows import Reader
from hingeline.io.sources import Source
from hingeline.io.text import TextReader

TABLE_FORMATS = ("csv", "parquet", "jsonl")
FORMATS = ("vw", "svmlight", *TABLE_FORMATS)
DEFAULT_BITS = {"vw": 18, "svmlight": 28, "table": 20}
MOST_BITS, LONGEST_GRAM = 30, 8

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
    """ "vw" or "svmlight", if the name or at least half of the first lines say so.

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


def _refuse_table(name: str, source: Source) -> None:
    """Its lines could pass for lists of labels, or for tags, and so for rows without features."""
    mark = b":" if name == "svmlight" else b" "
    suspect = source.suffix in _TABLE_SUFFIXES or mark not in source.head
    if suspect and _first_lines(source) and text_format(source) is None:
        raise InputError(
            f"{source.name} looks like a table, and not like {name} text. If it is that text, "
            f"give --format {name}."
        )


def new_reader(sources: list[Source], features: Features, layout: Layout) -> Reader:
    """A reader that has yet to learn anything."""
    if features.bits is not None and not 1 <= features.bits <= MOST_BITS:
        raise InputError(f"-b must lie between 1 and {MOST_BITS}, not {features.bits}.")
    if features.ngram is not None and not 1 <= features.ngram <= LONGEST_GRAM:
        raise InputError(f"--ngram must lie between 1 and {LONGEST_GRAM}, not {features.ngram}.")
    if features.hash not in (None, "strings", "all"):
        raise InputError(f"--hash must be strings or all, not {features.hash!r}.")
    name = _chosen_format(layout) or _training_format(sources, features)
    if name in TABLE_FORMATS:
        from hingeline.io.table import TableReader

        return TableReader.planned(features, layout)
    allowed = ("bits", "hash", "ngram", "ignore") if name == "vw" else ("bits",)
    _refuse_options(features, allowed, name)
    initials = "".join(map(str, features.ignore)).replace(",", "")
    bits = features.bits or DEFAULT_BITS[name]
    reader = TextReader(name, bits, features.hash == "all", features.ngram or 1, initials)
    return restored_reader(reader.state(), layout)


def restored_reader(state: dict[str, Any], layout: Layout) -> Reader:
    """A model's reader, for files of this layout."""
    name = _chosen_format(layout)
    if name and state["format"] != ("table" if name in TABLE_FORMATS else name):
        raise InputError(f"The model reads {state['format']} files, and not {name}.")
    if state["format"] == "table":
        from hingeline.io.table import TableReader

        return TableReader.restored(state, layout)
    _refuse_options(layout, ("format", "skip_bad_lines"), state["format"])
    reader = TextReader(**state)
    reader.skip_bad_lines = layout.skip_bad_lines
    if not layout.format:
        reader.check_source = partial(_refuse_table, reader.format)
    return reader


def _chosen_format(layout: Layout) -> str | None:
    if layout.format not in (None, *FORMATS):
        raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {layout.format!r}.")
    return layout.format


def _training_format(sources: list[Source], features: Features) -> str:
    """Any table counts as "csv" here: its reader tells the kinds apart."""
    first = next((source for source in sources if source.head.strip()), None)
    if first is None:
        raise InputError(f"{sources[0].name} is empty.")
    name = text_format(first, expects_table=features.target is not None)
    if features.target is not None and name is None:
        return "csv"
    if name is None:
        raise InputError(
            f"{first.name} looks like a table, so name the column to predict with --target. If it "
            "is Vowpal Wabbit or svmlight text, give --format."
        )
    return name


def _refuse_options(options: Any, allowed: tuple[str, ...], name: str) -> None:
    for option in given(options):
        if option not in allowed:
            raise InputError(f"{flag(option)} does not apply to {name} files.")
