"""One meaning for the keys and the labels of readers that have each read other files.

All start from what the first rows of the first file showed. Mostly they then differ only in the
numbers that they gave to new categories and classes, and those are translated. A reader that has
decided something otherwise, such as the scale of a column that was constant at first, reads again.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from hingeline.features.columns import MOST_NAMED, MOST_VALUES, without_case
from hingeline.io.groups import mark_shift
from hingeline.io.labels import Labels
from hingeline.io.rows import Rows

_DECISIONS = ("kind", "centre", "scale")


class Knowledge(NamedTuple):
    """The states of a reader and its labels."""

    reader: dict[str, Any]
    labels: dict[str, Any]

    def joined_by(self, others: list["Knowledge"]) -> "Knowledge":
        """Where they differ, the first has its way."""
        reader, labels = deepcopy(self.reader), Labels.from_state(self.labels)
        for other in others:
            (_join_tables if reader["format"] == "table" else _join_texts)(reader, other.reader)
            _values_in(labels, other.labels)
        return Knowledge(reader, labels.state())

    def contradicts(self, agreed: "Knowledge") -> bool:
        """Would no translation make these rows what the agreed reader makes of their files?"""
        if self.labels["kind"] not in (None, agreed.labels["kind"]):
            return True
        for own, column in _column_pairs(self.reader, agreed.reader):
            if any(own[name] not in (None, column[name]) for name in _DECISIONS):
                return True
            # A value must be hashed by all, or by none.
            unnamed = any(part[:1] == "=" for part in column["keys"].keys() - own["keys"].keys())
            if own["keys"].keys() - column["keys"].keys() or (own["full"] and unnamed):
                return True
        return False


def _column_pairs(one: dict[str, Any], other: dict[str, Any]) -> Any:
    return zip(one.get("columns", ()), other.get("columns", ()), strict=True)


def _join_texts(state: dict[str, Any], other: dict[str, Any]) -> None:
    state["base"] = min(state["base"], other["base"])
    state["folded"] |= other["folded"]


def _meaning(part: str, column: dict[str, Any]) -> str:
    return "=" + without_case(part[1:]) if column["caseless"] and part[:1] == "=" else part


def _join_tables(state: dict[str, Any], other: dict[str, Any]) -> None:
    n_named = sum(len(column["keys"]) for column in state["columns"])
    for column, own in _column_pairs(state, other):
        if column["kind"] is None:
            column |= {name: own[name] for name in ("kind", "late", "doubtful")}
        if own["kind"] != column["kind"]:
            continue
        if column["centre"] is None or (column["scale"] is None and own["scale"] is not None):
            column |= {"centre": own["centre"], "scale": own["scale"]}
        column |= {name: column[name] or own[name] for name in ("style", "full", "hashes")}
        column["gaps"], keys = sorted({*column["gaps"], *own["gaps"]})[:5], column["keys"]
        column["twins"] = column["twins"] or own["twins"]
        # A reader whose spelling of a category is left out here reads again.
        spelt = {_meaning(part, column) for part in keys}
        for part in own["keys"]:
            if _meaning(part, column) in spelt:
                continue
            if part[:1] == "=" and (len(keys) >= MOST_VALUES or n_named >= MOST_NAMED):
                column["full"] = column["hashes"] = True
            else:
                keys[part], n_named = n_named, n_named + 1


def _values_in(labels: Labels, other: dict[str, Any]) -> np.ndarray | None:
    """Add the other's labels. If they are words, return their values here, by their own."""
    labels.kind = labels.kind or other["kind"]
    if other["kind"] != labels.kind:
        return None
    if other["many"]:
        labels.many, labels.spellings = True, {}
    if not other["spellings"]:
        return None
    values, words = zip(*sorted(other["spellings"]), strict=True)
    numbers = np.array(values) if labels.kind == "numbers" else np.full(len(words), np.nan)
    codes = labels.encode(numbers, lambda: words, lambda row: "Among the files", True)
    return None if labels.kind == "numbers" else codes


class Translation:
    """Of rows that were read with one's own knowledge, which does not contradict the agreed."""

    def __init__(self, own: Knowledge, agreed: Knowledge):
        self.values = _values_in(Labels.from_state(agreed.labels), own.labels)
        pairs = _column_pairs(own.reader, agreed.reader)
        shifts = {n: new["keys"][part] - n for old, new in pairs for part, n in old["keys"].items()}
        self.shifts = np.array([0, *map(shifts.__getitem__, range(len(shifts)))], np.int32)
        if self.shifts.any():
            self.last_hashed = (1 << own.reader["features"]["bits"]) - 1
            self.unmarked = (1 << mark_shift(len(own.reader["groups"]))) - 1

    def apply(self, rows: Rows) -> None:
        if self.shifts.any():
            places = (rows.indices & self.unmarked) - self.last_hashed
            rows.indices += self.shifts.take(places, mode="clip")
        if self.values is not None:
            known = ~np.isnan(rows.labels)
            rows.labels[known] = self.values[rows.labels[known].astype(np.intp)]
