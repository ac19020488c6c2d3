"""The features of a table's columns. All that is learnt about a column is in its `Column`."""

import re
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np

from hingeline import _core
from hingeline.io.missing import is_missing

MOST_VALUES = 20_000  # of one column that get keys of their own; further ones are hashed
MOST_NAMED = 200_000  # in all columns together
LONGEST_VALUE = 100  # characters, beyond which a value is hashed too

_MEDIAN_OF = 2048  # values, at most
_DAY = 86_400
_WHOLE = re.compile(r"(-?\d+)\.0+")
_WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")  # from 1 January 1970

Part = tuple[Any, ...]  # as _core.assemble takes it


@dataclass(eq=False)
class Column:
    """All are JSON values."""

    name: str
    role: str = "feature"  # or "target", "weight" or "ignored"
    kind: str | None = None  # "number", "category", "text", "date" or "time"; None while empty
    late: bool = False  # rows were learnt while it was empty, so missing is its neutral state
    style: str = ""  # its decimal mark or date format in training
    gaps: list[str] = field(default_factory=list)  # some spellings that were taken as missing
    centre: float | None = None
    scale: float | None = None  # None while it has not varied
    doubtful: bool = False  # taken for categories by a word or two, which may be strays
    full: bool = False  # its dictionary takes no more values
    hashes: bool = False
    caseless: bool = False  # values that differ only in case or a final full stop are one category
    twins: list[str] = field(default_factory=list)  # two spellings that were taken as one
    group: int = 0  # see io/groups.py
    keys: dict[str, int] = field(default_factory=dict)  # by what follows the name, as in "=red"

    def standardise(self, values: np.ndarray) -> None:
        """Fix the centre and the scale from the first values that show them.

        They are the median, and the root mean square of the deviations that are not zero. A column
        that mostly holds one value thus stays sparse, and one of 0 and 1 is like a category.
        """
        if not len(values := values[~np.isnan(values)]):
            return
        if self.centre is None:
            some = np.sort(values[:: 1 + len(values) // _MEDIAN_OF])
            self.centre = float(some[(len(some) - 1) // 2])
        halves = np.abs(values[values != self.centre] / 2 - self.centre / 2)  # cannot overflow
        if (largest := float(halves.max(initial=0))) > 1e-300:
            spread = np.sqrt(np.square(halves / largest).mean())
            self.scale = min(2 * (largest * float(spread)), 1e308)


def without_case(word: str) -> str:
    return word.casefold().removesuffix(".") or word


def _loosely(word: str) -> str:
    """What is left of a category after a trip through another program."""
    if is_missing(word):
        return ""
    return (word.lstrip("0") or "0") if word.isdigit() else word.casefold().removesuffix(".")


class Encoder:
    def __init__(self, bits: int, ngram: int, n_named: int):
        self.bits, self.ngram, self.n_named = bits, ngram, n_named
        self.raw = False  # numbers keep their units and their precision
        self._loose: dict[Column, dict[str, int]] = {}
        self._firsts: dict[Column, dict[str, str]] = {}  # first spellings, by their caseless form

    def encode(
        self, columns: dict[Column, Any], n_rows: int, learn: bool, shift: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """CSR arrays from the values of columns.

        Those are doubles or int32 for numbers, seconds for dates and times, distinct words and
        their codes for categories, and offsets into lower-case bytes for text.
        """
        parts: list[Part] = []
        for column, values in columns.items():
            own = getattr(self, f"_{column.kind}")(column, values, learn)
            parts += [_marked(part, column.group << shift) for part in own] if column.group else own
        indptr, keys, data = _core.assemble(parts, n_rows, not self.raw)
        if sum(column.hashes for column in columns) > 1:
            count = _core.sum_repeats(indptr, keys, data)
            keys, data = keys[:count], data[:count]
        return indptr, keys, data

    def _key(self, column: Column, part: str, learn: bool) -> int:
        """-1 for a feature that training did not meet."""
        if part not in column.keys:
            if not learn:
                return -1
            column.keys[part], self.n_named = self.n_named, self.n_named + 1
        return column.keys[part] + (1 << self.bits)

    def _indicator(self, column: Column, missing: np.ndarray, learn: bool) -> list[Part]:
        rows, part = (~missing, " is present") if column.late else (missing, " is missing")
        if not rows.any():
            return []
        return [(np.where(rows, np.int32(self._key(column, part, learn)), np.int32(-1)),)]

    def _number(self, column: Column, values: np.ndarray, learn: bool) -> list[Part]:
        if learn and column.scale is None:
            column.standardise(values)
        key, parts = self._key(column, "", learn), []
        if column.late or values.dtype.kind == "f":
            parts = self._indicator(column, np.isnan(values), learn)
        if self.raw and column.kind == "number":
            return [(values, 0.0, 1.0, key), *parts]
        if self.raw:  # years since 2000, or days
            centre, scale = (946_684_800, 365.25 * _DAY) if column.kind == "date" else (0, _DAY)
            return [(values, centre, 1 / scale, key), *parts]
        return [(values, column.centre, 1 / column.scale, key), *parts] if column.scale else parts

    def _one_hot(self, column: Column, part: str, codes: np.ndarray, learn: bool) -> Part:
        """Codes are small, and -1 for none."""
        keys = np.full(codes.max() + 2, -1, np.int32)
        for code in np.flatnonzero(np.bincount(codes + 1)[1:]).tolist():
            name = _WEEKDAYS[code] if part == "weekday" else code
            keys[code] = self._key(column, f" {part}={name}", learn)
        return (keys[codes],)

    def _time(self, column: Column, seconds: np.ndarray, learn: bool) -> list[Part]:
        hours = (np.nan_to_num(seconds) % _DAY // 3600).astype(np.int64)
        # Midnight is the hour without a feature, so that a plain date has none.
        hour = self._one_hot(column, "hour", np.where(hours > 0, hours, -1), learn)
        return [*self._number(column, seconds, learn), hour]

    def _date(self, column: Column, seconds: np.ndarray, learn: bool) -> list[Part]:
        days = (np.nan_to_num(seconds) // _DAY).astype(np.int64)
        months = days.view("M8[D]").astype("M8[M]")
        calendar = {
            "month": months.view(np.int64) % 12 + 1,
            "day": days - months.astype("M8[D]").view(np.int64) + 1,
            "weekday": days % 7,
        }
        return self._time(column, seconds, learn) + [
            self._one_hot(column, part, np.where(np.isnan(seconds), -1, codes), learn)
            for part, codes in calendar.items()
        ]

    def _category(self, column: Column, values: Any, learn: bool) -> list[Part]:
        words, codes = values
        return [(np.array([self._value_key(column, w, learn) for w in words], np.int32)[codes],)]

    def _value_key(self, column: Column, word: str, learn: bool) -> int:
        word = normalize("NFKC", word)
        if ".0" in word and (whole := _WHOLE.fullmatch(word)):
            word = whole[1]
        if column.caseless and word and f"={word}" not in column.keys:
            word = self._first_spelling(column, word, learn)
        part = f"={word}" if word else " is missing"
        if part in column.keys or not word and learn:
            return -1 if column.late and not word else self._key(column, part, learn)
        if learn:
            column.full = len(column.keys) >= MOST_VALUES or self.n_named >= MOST_NAMED
        if word and (column.full or len(word) > LONGEST_VALUE):
            column.hashes |= learn
            hashed = without_case(word) if column.caseless else word
            key = _core.murmur_hash(hashed.encode(), _seed(column)) & (1 << self.bits) - 1
            return key if column.hashes else -1
        if learn:
            if column.caseless:
                self._firsts[column][without_case(word)] = word
            return self._key(column, part, learn)
        if column not in self._loose:
            known = reversed(column.keys)  # so that the first spelling wins
            self._loose[column] = {
                _loosely(part[1:] if part[0] == "=" else ""): self._key(column, part, False)
                for part in known
            }
        return self._loose[column].get(_loosely(word), -1)

    def _first_spelling(self, column: Column, word: str, learn: bool) -> str:
        if column not in self._firsts:
            known = (part[1:] for part in column.keys if part[0] == "=")
            self._firsts[column] = {without_case(first): first for first in known}
        first = self._firsts[column].get(without_case(word), word)
        if learn and first != word and not column.twins:
            column.twins = [first, word]
        return first

    def _words(self, column: Column, values: Any, naming: bool) -> tuple[np.ndarray, ...]:
        offsets, text = values
        padded = text + bytes(8)
        return _core.hash_words(offsets, padded, _seed(column), self.bits, self.ngram, naming)

    def _text(self, column: Column, values: Any, learn: bool) -> list[Part]:
        """A word's value is (1 + log of its count) / sqrt(the count of distinct words)."""
        column.hashes |= learn
        indptr, keys, _ = self._words(column, values, False)
        counts = np.ones(len(keys))
        size = _core.sum_repeats(indptr, keys, counts)
        lengths = np.diff(indptr)
        weights = (1 + np.log(counts[:size])) / np.repeat(np.sqrt(lengths), lengths)
        return [(indptr, keys[:size], weights), *self._indicator(column, lengths == 0, learn)]

    def hashed_names(
        self, columns: dict[Column, Any], wanted: np.ndarray | None = None
    ) -> dict[int, tuple[str, str]]:
        """The column and the part of it behind hashed keys that occur in these values."""
        found = {}
        for column, values in columns.items():
            if column.kind == "text":
                _, keys, spans = self._words(column, values, True)
                keys, first = np.unique(keys, return_index=True)
                chosen = np.isin(keys, keys if wanted is None else wanted)
                for key, span in zip(keys[chosen].tolist(), spans[first[chosen]], strict=True):
                    words = values[1][span[0] : span[1]].decode().split()
                    found[key] = column.name, "^" + " ".join(words)
            elif column.kind == "category" and column.hashes:
                for word in values[0]:
                    if 0 <= (key := self._value_key(column, word, False)) < 1 << self.bits:
                        found[key] = column.name, f"={word}"
        return found


def _marked(part: Part, mark: int) -> Part:
    """The mark goes on the keys, and leaves -1 as it is."""
    at = {1: 0, 3: 1, 4: 3}[len(part)]
    return (*part[:at], part[at] | mark, *part[at + 1 :])


def _seed(column: Column) -> int:
    return _core.murmur_hash(column.name.casefold().encode())
