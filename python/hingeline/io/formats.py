"""Which reader a file needs."""

from functools import partial
from typing import Any

from hingeline.io.errors import InputError
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.rows import Reader
from hingeline.io.sniffing import refuse_table, text_format
from hingeline.io.sources import Source
from hingeline.io.text import TextReader

TABLE_FORMATS = ("csv", "parquet", "jsonl")
FORMATS = ("vw", "svmlight", *TABLE_FORMATS)
DEFAULT_BITS = {"vw": 18, "svmlight": 28, "table": 20}
MOST_BITS, LONGEST_GRAM = 30, 8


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
        reader.check_source = partial(refuse_table, reader.format)
    return reader


def check_features(state: dict[str, Any], features: Features) -> None:
    """A model's features are fixed. Options may repeat them, as Vowpal Wabbit's scripts do."""
    kept = restored_reader(state, Layout()).features
    for name in given(features):
        if _spelt(getattr(features, name)) != _spelt(getattr(kept, name)):
            raise InputError(f"{flag(name)} differs from what the model was trained with.")


def _spelt(value: Any) -> list[str]:
    """Alike however a list is split and ordered."""
    if isinstance(value, list | tuple):
        return sorted("".join(map(str, value)).replace(",", ""))
    return [str(value)]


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
