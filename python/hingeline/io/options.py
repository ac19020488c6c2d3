"""The options that readers take."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

_SHORT_FLAGS = {"save_to": "-f", "learning_rate": "-l", "quadratic": "-q", "kill_cache": "-k"}


@dataclass(frozen=True)
class Layout:
    """How a file is written. Each file may differ, so a model keeps only `missing`."""

    format: str | None = None
    skip_bad_lines: bool = False
    # Tables only. None leaves it to be found out.
    header: bool | None = None
    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    skip_rows: int | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Features:
    """What is made of a file's columns or tokens. A model keeps all of this."""

    bits: int | None = None
    hash: str | None = None
    ngram: int | None = None
    ignore: Sequence[str | int] = ()
    # Tables only. Columns go by name or by position from 1.
    target: str | int | None = None
    weight: str | int | None = None
    numeric: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    case_sensitive: Sequence[str | int] = ()


def flag(name: str) -> str:
    """As the manual spells it: with underscores only if it is Vowpal Wabbit's."""
    theirs = name.startswith(("loss_", "quantile_", "holdout_", "early_", "learning_", "cache_"))
    return "-b" if name == "bits" else "--" + (name if theirs else name.replace("_", "-"))


def given(options: Any) -> list[str]:
    """The names of a dataclass's fields that differ from their defaults."""
    return [item.name for item in fields(options) if getattr(options, item.name) != item.default]


def spelt(options: dict[str, Any]) -> list[str]:
    """Keywords as the words of a command line."""
    words = []
    for name, values in options.items():
        option = _SHORT_FLAGS.get(name) or flag(name)
        for value in values if isinstance(values, list | tuple) else [values]:
            text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
            if isinstance(value, bool):
                words.append(option if value else flag(f"no_{name}"))
            else:
                words += [f"{option}={text}"] if text.startswith("-") else [option, text]
    return words
