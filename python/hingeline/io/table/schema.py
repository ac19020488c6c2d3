"""A model's columns: chosen from its first table, and found again in any other."""

import re
from collections.abc import Sequence

from hingeline.features.columns import Column
from hingeline.io.errors import InputError, shown
from hingeline.io.options import Features, flag
from hingeline.io.table.blocks import Table, folded

_KINDS = {"numeric": "number", "categorical": "category", "text": "text"}
_ROLES = {"target": "target", "weight": "weight", "ignore": "ignored"}
_OPTIONS = (*_KINDS, *_ROLES, "case_sensitive")


def names_of(table: Table) -> list[str]:
    names = table.names or [""] * table.width
    return [name or f"column {place + 1}" for place, name in enumerate(names)]


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name if len(name) <= 40 else name[:37] + "..." for name in names[:most]) + rest


def _selectors(features: Features, option: str) -> Sequence[str | int]:
    value = getattr(features, option)
    return () if value is None else [value] if isinstance(value, str | int) else value


def wanted_names(features: Features) -> set[str]:
    """Words in the options that can only be names, and so show a header."""
    texts = [str(text) for option in _OPTIONS for text in _selectors(features, option)]
    parts = {folded(part) for text in texts for part in (text, *text.split(","))}
    return {part for part in parts if not re.fullmatch(r"(position:)?\d*", part)}


class _Index:
    def __init__(self, names: list[str]):
        self._exact = {name: place for place, name in enumerate(names)}
        self._folded: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._folded.setdefault(folded(name), []).append(place)

    def find(self, name: str) -> int | None:
        alike = self._folded.get(folded(name), [])
        return self._exact.get(name, alike[0] if len(alike) == 1 else None)


def _places(selector: str | int, option: str, table: Table, index: _Index) -> list[int]:
    text, names = str(selector).strip(), names_of(table)
    named = index.find(text) if isinstance(selector, str) else None
    if named is None and "," in text:
        parts = filter(str.strip, text.split(","))
        return [place for part in parts for place in _places(part, option, table, index)]
    if named is None and text.startswith("name:"):
        named = index.find(text.removeprefix("name:"))
    number = re.fullmatch(r"(?:position:)?([0-9]{1,9})", text)
    counted = int(number[1]) - 1 if number and 1 <= int(number[1]) <= table.width else None
    if named is not None and counted not in (None, named):
        raise InputError(
            f"{flag(option)} {text}: in {table.name}, that is both the name of one column and the "
            f"position of another, {shown(names[counted])}. Give name:{text} or position:{text}."
        )
    if (place := counted if named is None else named) is not None:
        return [place]
    has = f"its columns are {listed(names, 30)}"
    if table.names is None:
        has = f"it has {table.width}, without names (if the first row holds them, give --header)"
    cure = " If it has more, give --separator." * (table.width == 1)
    raise InputError(f"{flag(option)}: {table.name} has no column {shown(text)}; {has}.{cure}")


def plan(table: Table, features: Features) -> list[Column]:
    """The columns with their roles, and with their kinds where options give them."""
    names = names_of(table)
    columns, index = [Column(name, caseless=True) for name in names], _Index(names)

    def places_of(option: str) -> list[int]:
        selectors = _selectors(features, option)
        return [place for text in selectors for place in _places(text, option, table, index)]

    for place in places_of("case_sensitive"):
        columns[place].caseless = False
    for attribute, meanings in ("role", _ROLES), ("kind", _KINDS):
        taken: dict[int, str] = {}
        for option, meaning in meanings.items():
            selectors, places = _selectors(features, option), places_of(option)
            if option in ("target", "weight") and selectors and len(places) != 1:
                raise InputError(f"{flag(option)} takes one column.")
            for place in places:
                if taken.setdefault(place, option) != option:
                    raise InputError(
                        f"{shown(names[place])} is given to both {flag(taken[place])} and "
                        f"{flag(option)}."
                    )
                setattr(columns[place], attribute, meaning)
    # pandas and R write the numbers of the rows under no name. Those tell only of the file's order.
    is_index = table.names and table.names[0] in ("", "Unnamed: 0") and table.width > 2
    if is_index and columns[0].role == "feature" and not columns[0].kind:
        columns[0].role = "ignored"
    if not any(column.role == "feature" for column in columns):
        cure = " If it has more columns, give --separator." * (table.width == 1)
        raise InputError(f"{table.name} has no column left to learn from.{cure}")
    return columns


def group(columns: list[Column], table: Table, groups: dict[str, int]) -> dict[str, int]:
    """Put the columns that crosses name in their groups. Two names for one column share theirs."""
    index, shared = _Index(names_of(table)), {}
    for name, number in groups.items():
        column = columns[_places(name, "quadratic", table, index)[0]]
        if column.role != "feature":
            raise InputError(f"{shown(column.name)} is no feature, and so cannot be crossed.")
        shared[name] = column.group = column.group or number
    return shared


def match(
    columns: list[Column], by_name: bool, table: Table, needed: list[Column]
) -> dict[Column, int]:
    """The places of those columns that the table has."""
    if by_name and table.names is not None:
        index = _Index(names_of(table))
        found = {column: index.find(column.name) for column in columns}
    else:
        found = _by_position(columns, table)
    places = {column: place for column, place in found.items() if place is not None}
    if absent := [shown(column.name) for column in needed if column not in places]:
        raise InputError(
            f"{table.name} lacks the column{'s' * (len(absent) > 1)} {listed(absent)}; it has "
            f"{listed(names_of(table), 30)}."
        )
    return places


def _by_position(columns: list[Column], table: Table) -> dict[Column, int | None]:
    for absent in (), ("target",), ("target", "weight"), ("target", "weight", "ignored"):
        present = [column for column in columns if column.role not in absent]
        if len(present) == table.width:
            return {column: place for place, column in enumerate(present)}
    raise InputError(
        f"{table.name} has {table.width} column{'s' * (table.width > 1)}, which can only be "
        f"matched by position. The model needs {len(columns)}, or {len(columns) - 1} without the "
        f"target: {listed([column.name for column in columns], 30)}."
    )
