"""The pairs of classes that each have a machine, and their vote."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.engine.similarity import every

_FEW_CLASSES = 32  # whose votes a dense product counts sooner


class Pairing:
    """The pairs of classes (0, 1), (0, 2), ..., of which the first is the positive one.

    A row has a *term* against each other class, in their order. Regression is 0 classes.
    """

    def __init__(self, n_classes: int):
        self.n_classes, self.n_terms = n_classes, max(n_classes - 1, 1)
        self.first, self.second = np.triu_indices(max(n_classes, 2), 1)
        self.n_pairs = len(self.first)
        self.pair_of = np.zeros((max(n_classes, 2), self.n_terms), np.int32)  # by class and term
        self.pair_of[self.first, self.second - 1] = every(self.n_pairs)
        self.pair_of[self.second, self.first] = every(self.n_pairs)

    def goals(self, targets: np.ndarray) -> np.ndarray:
        """The y of each row and term."""
        if not self.n_classes:
            return targets[:, None].copy()
        return np.where(np.arange(self.n_terms) >= targets[:, None], 1.0, -1.0)

    def pairs(self, targets: np.ndarray) -> np.ndarray:
        """The pair of each row and term."""
        return self.pair_of[targets if self.n_classes else np.zeros(len(targets), int)]

    def members(
        self, targets: np.ndarray, pairs: np.ndarray | slice = slice(None)
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of the pairs, its rows and the term of each."""
        if not self.n_classes:
            yield every(len(targets)), np.zeros(len(targets), int)
            return
        rows = [np.flatnonzero(targets == code).astype(np.int32) for code in range(self.n_classes)]
        for a, b in zip(self.first[pairs], self.second[pairs], strict=True):
            terms = np.repeat([b - 1, a], [len(rows[a]), len(rows[b])])
            yield np.concatenate([rows[a], rows[b]]), terms

    @cached_property
    def _sides(self) -> Any:
        places = np.r_[self.first, self.second], np.tile(np.arange(self.n_pairs), 2)
        sides = sparse.csr_array((np.repeat([1.0, -1.0], self.n_pairs), places))
        return sides.toarray() if self.n_classes <= _FEW_CLASSES else sides

    def margins(self, decisions: np.ndarray) -> np.ndarray:
        """Rows by classes: the sum of the decisions in each class's favour."""
        return (self._sides @ decisions.T).T

    def votes(self, first_wins: np.ndarray) -> np.ndarray:
        return self.margins(first_wins) + np.arange(self.n_classes)  # c is second in c pairs

    def predictions(self, decisions: np.ndarray) -> np.ndarray:
        """The first class with the most votes, or the regression's values."""
        return self.votes(decisions > 0).argmax(axis=1) if self.n_classes else decisions[:, 0]

    def class_scores(self, decisions: np.ndarray) -> np.ndarray:
        """Votes, plus under a third of a vote either way for the margin."""
        margins = self.margins(decisions)
        return self.votes(decisions >= 0) + margins / (3 * (abs(margins) + 1))


pairing = lru_cache(32)(Pairing)
