"""What has been made of a table's columns, in sentences."""

import re

from hingeline.features.columns import Column
from hingeline.io.errors import shown
from hingeline.io.table.schema import listed

# By role or, for features, by kind.
_HEADINGS = {
    "target": "Target",
    "weight": "Weights",
    "number": "Numbers",
    "category": "Categories",
    "text": "Text",
    "date": "Dates",
    "time": "Times",
    None: "Empty",
    "ignored": "Ignored",
}


def describe(columns: list[Column], bits: int, ngram: int) -> list[str]:
    groups: dict[str | None, list[str]] = {name: [] for name in _HEADINGS}
    for column in columns:
        groups[column.kind if column.role == "feature" else column.role].append(_summary(column))
    sentences = [f"{_HEADINGS[key]}: {_runs(names)}." for key, names in groups.items() if names]
    if commas := [column.name for column in columns if column.style == ","]:
        sentences.append(f"Decimal commas in {listed(commas)}.")
    if gaps := sorted({gap for column in columns for gap in column.gaps}):
        sentences.append(f"Taken as missing: {listed([*map(shown, gaps)])}.")
    if twins := [f"{' and '.join(map(shown, c.twins))} in {c.name}" for c in columns if c.twins]:
        sentences.append(
            f"Taken as one category: {'; '.join(twins[:3])}. --case-sensitive tells them apart."
        )
    if any(column.hashes for column in columns):
        grams = f", with runs of up to {ngram} words" * (ngram > 1)
        sentences.append(f"Words and further values are hashed into {bits} bits{grams}.")
    return sentences


def _summary(column: Column) -> str:
    if column.role == "feature" and column.kind == "category":
        return f"{column.name} ({len(column.keys):,}{'+' * column.hashes})"
    return f"{column.name} ({column.style})" if "%" in column.style else column.name


def _runs(names: list[str]) -> str:
    """With "columns 1-54" for so many that have no names."""
    runs: list[str] = []
    for name in names:
        last, this = (re.fullmatch(r"columns? (\d+)-?(\d*)", n) for n in (["", *runs][-1], name))
        if last and this and int(this[1]) == int(last[2] or last[1]) + 1:
            runs[-1] = f"columns {last[1]}-{this[1]}"
        else:
            runs.append(name)
    return listed(runs, 30)
