"""Products of features: numbered for the columns of a matrix, and hashed for keys from files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, combinations_with_replacement, groupby, product
from math import comb, prod

import numpy as np

from hingeline import _core

Term = tuple[int, ...]  # groups, in rising order. See csrc/crosses.h.


def terms_of(crosses: Iterable[Sequence[Collection[int]]]) -> list[Term]:
    """Each factor of a cross is a choice of groups. No product comes twice."""
    terms: dict[Term, None] = {}
    for cross in crosses:
        factors = sorted(tuple(sorted(factor)) for factor in cross)
        for choice in _choices((factor, len([*run])) for factor, run in groupby(factors)):
            terms[tuple(sorted(choice))] = None
    return [*terms]


def _choices(powers: Iterable[tuple[Sequence[int], int]]) -> Iterator[tuple[int, ...]]:
    """So many items from each sequence, with repetition and in no order."""
    runs = (combinations_with_replacement(items, power) for items, power in powers)
    return (tuple(chain(*choice)) for choice in product(*runs))


def _powers(term: Term) -> list[tuple[int, int]]:
    return [(group, len([*run])) for group, run in groupby(term)]


def table_of(terms: Sequence[Sequence[int]], filler: int) -> np.ndarray:
    table = np.full((len(terms), max(map(len, terms), default=2)), filler, np.int32)
    for row, term in zip(table, terms, strict=True):
        row[: len(term)] = term
    return table


class ColumnCrosses:
    """The columns, and then each term's products in lexicographic order."""

    def __init__(self, groups: np.ndarray, terms: list[Term]):
        """`groups` has each column's, counted from 0."""
        self.groups, self.terms = groups.astype(np.int32), terms
        self._sizes: list[int] = np.bincount(groups).tolist()
        self._counts = [
            [comb(self._sizes[group] + power - 1, power) for group, power in _powers(term)]
            for term in terms
        ]
        self.width = len(groups) + sum(map(prod, self._counts))

    def crosser(self) -> _core.Crosser:
        """The width must be under 2^31."""
        followers, ends = np.empty_like(self.groups), np.cumsum(self._sizes)
        order = np.argsort(self.groups, kind="stable")
        followers[order] = ends[self.groups[order]] - np.arange(1, len(order) + 1)
        strides = [
            [prod(counts[at + 1 :]) for at, (_, n) in enumerate(_powers(term)) for _ in range(n)]
            for term, counts in zip(self.terms, self._counts, strict=True)
        ]
        lasts = len(order) - 1 + np.cumsum([*map(prod, self._counts)])
        numbering = self.groups, followers, table_of(strides, 0), lasts.astype(np.int32)
        return _core.Crosser(table_of(self.terms, len(ends)), len(ends), numbering=numbering)

    def factors(self) -> Iterator[tuple[int, ...]]:
        """For each column of the result, those that it is the product of."""
        order = np.argsort(self.groups, kind="stable")
        members = [part.tolist() for part in np.split(order, np.cumsum(self._sizes))]
        yield from ((column,) for column in range(len(self.groups)))
        for term in self.terms:
            yield from _choices((members[group], power) for group, power in _powers(term))


def product_name(names: Iterable[str]) -> str:
    """Equal names, which must be adjacent, become powers."""
    powers = ((name, len([*run])) for name, run in groupby(names))
    return " ".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
