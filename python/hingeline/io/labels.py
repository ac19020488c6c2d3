"""The labels that a stream has shown: numbers, words or lists, each with its first spelling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from hingeline.io.errors import InputError, shown

MOST_CLASSES = 10_000
MOST_LISTS = 1_000_000


def loosely(word: str) -> str:
    """What is left of a label without its case, width, quotes, spaces and final full stop."""
    return normalize("NFKC", word).strip().strip("'\"").removesuffix(".").casefold()


def _is_list(word: str) -> bool:
    return "," in word and all(part.lstrip("+-").isdigit() for part in word.split(","))


@dataclass
class Labels:
    """A label's *value* is the number itself or, for words and lists, a count from 0."""

    kind: str | None = None  # "numbers", "words" or "lists"; None until one has been seen
    numbers_may_be_words: bool = False  # or else a mixture is an error
    alike: str = "refuse"  # words that are loosely the same: "refuse", "merge" or "keep" apart
    spellings: dict[float, str] = field(default_factory=dict)  # by value
    many: bool = False  # numbers beyond MOST_CLASSES, whose spellings are then not kept

    def __post_init__(self) -> None:
        words = {} if self.kind == "numbers" else self.spellings
        self._values = {word: value for value, word in words.items()}
        self._loose = {loosely(word): value for value, word in words.items()}

    def encode(
        self,
        numbers: np.ndarray,
        spell: Callable[[], Sequence[str]],
        where: Callable[[int], str],
        empty_is_a_list: bool = False,
    ) -> np.ndarray:
        """The values of some rows' labels, with NaN for a row that has none.

        `numbers` is NaN where a label is not one. `spell` gives all as text, "" for none, and is
        called only if need be. `where` gives a row's file and line.
        """
        others = np.flatnonzero(np.isnan(numbers))
        if self.kind in (None, "numbers") and not len(others):
            self.kind = "numbers"
            return self._note_numbers(numbers, spell)
        words = spell()
        worded = [row for row in others.tolist() if words[row]]
        if self.kind is None:
            self.kind = self._choose_kind([words[row] for row in worded], len(others) < len(words))
        if self.kind in (None, "numbers"):
            if worded:
                raise InputError(
                    f"{where(worded[0])}: the label {shown(words[worded[0]])} is not a number, as "
                    "others are. If all are classes or lists of classes, say so with --task."
                )
            return self._note_numbers(numbers, lambda: words)
        if self.kind == "words" and not self.numbers_may_be_words and len(others) < len(words):
            row = int(np.isnan(numbers).argmin())
            raise InputError(
                f"{where(row)}: the label {shown(words[row])} is a number, but others are words, "
                f"such as {shown(next(iter(self._values)))}. If all are classes, give "
                "--task classification."
            )
        blank = {} if empty_is_a_list and self.kind == "lists" else {"": np.nan}
        for word in dict.fromkeys(words):
            if word not in self._values and word not in blank:
                self._add(word, lambda: where(words.index(word)))  # noqa: B023
        return np.fromiter(map(self._values.get, words, [np.nan] * len(words)), float, len(words))

    def misfits(self, numbers: np.ndarray, spell: Callable[[], Sequence[str]]) -> list[int]:
        """The rows whose labels are words, where most are numbers."""
        others = np.flatnonzero(np.isnan(numbers))
        if self.kind not in (None, "numbers") or not len(others):
            return []
        words = spell()
        worded = [row for row in others.tolist() if words[row]]
        few = len(worded) <= len(numbers) - len(others)
        kind = self.kind or self._choose_kind([words[row] for row in worded], few)
        return worded if kind == "numbers" and (few or self.kind) else []

    def _choose_kind(self, words: list[str], has_numbers: bool) -> str | None:
        if not words:
            return "numbers" if has_numbers else None
        if any(map(_is_list, words)) and not self.numbers_may_be_words:
            return "lists" if all(map(_is_list, words)) else "numbers"
        return "numbers" if has_numbers and not self.numbers_may_be_words else "words"

    def _note_numbers(self, numbers: np.ndarray, spell: Callable[[], Sequence[str]]) -> np.ndarray:
        if self.many:
            return numbers
        distinct = np.unique(numbers, return_counts=True)[0][: MOST_CLASSES + 1].tolist()
        new = {value for value in distinct if value == value} - self.spellings.keys()
        if len(self.spellings) + len(new) > MOST_CLASSES:
            self.many, self.spellings = True, {}
        elif new:
            words, rows = spell(), np.unique(numbers, return_index=True)[1].tolist()
            self.spellings |= {
                x: words[row] for x, row in zip(distinct, rows, strict=True) if x in new
            }
        return numbers

    def _add(self, word: str, where: Callable[[], str]) -> None:
        twin = None if self.alike == "keep" else self._loose.get(loosely(word))
        if twin is not None and self.alike == "refuse":
            raise InputError(
                f"{where()}: are {shown(word)} and {shown(self.spellings[twin])} one label or two? "
                "Give --label-spelling loose if one, or --label-spelling exact if two."
            )
        if twin is None:
            twin = self._loose[loosely(word)] = float(len(self.spellings))
            if twin >= (limit := MOST_LISTS if self.kind == "lists" else MOST_CLASSES):
                raise InputError(
                    f"{where()}: {shown(word)} takes the distinct labels past their limit of "
                    f"{limit:,}. Is this the right target?"
                )
            self.spellings[twin] = word
        self._values[word] = twin

    def state(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return state | {"spellings": list(self.spellings.items())}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        state = state | {"spellings": dict(state["spellings"])}
        return cls(**state)
