"""A partition of space into cells, by k-means within k-means."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine.rows import densified, doubles_of, spans
from hingeline.engine.variance import moments

_MOST_CHILDREN = 32
_SAMPLE_PER_CHILD = 64
_LLOYD_ROUNDS = 6
_RARE = 1 / 16  # a share of non-zeros; no indicator is scaled beyond about 4
_LOPSIDED = 15 / 16  # a child's share of the rows, beyond which a split hardly helps
_USUAL_FILL = 0.6  # of a cell, so that few of the uneven children need another split


def column_factors(batch: Batch, weights: np.ndarray) -> np.ndarray:
    """Multipliers that standardise the columns, except that a rare one counts for less.

    Its few non-zeros would otherwise outweigh all other columns.
    """
    variance, density = moments(batch.matrix, weights / weights.sum())
    wanted = np.minimum(density / _RARE, 1)
    return np.sqrt(np.divide(wanted, variance, out=np.zeros_like(variance), where=variance > 0))


def scaled(matrix: Any, rows: np.ndarray, factors: np.ndarray) -> Any:
    X = doubles_of(matrix, rows)
    if sparse.issparse(X):
        X.data *= factors[X.indices]
    else:
        X *= factors
    return X


def _nearest(X: Any, centres: np.ndarray, factors: Any = 1.0) -> np.ndarray:
    """For rows that are yet to be scaled. Measuring from the first centre loses no digits."""
    offsets = centres - centres[0]
    scores = X @ (offsets * factors).T
    scores -= np.vecdot(offsets, centres + centres[0]) / 2
    return scores.argmax(axis=1)


def _k_means(X: Any, k: int, random: np.random.Generator) -> np.ndarray:
    """At most k centres, without those that only a few outliers would have."""
    n_rows = X.shape[0]
    centres = densified(X[random.choice(n_rows, min(k, n_rows), replace=False)])
    for _ in range(_LLOYD_ROUNDS):
        owners = _nearest(X, centres)
        counts = np.bincount(owners, minlength=len(centres))
        members = sparse.csr_array((1 / counts[owners], (owners, np.arange(n_rows))))
        kept = counts >= max(min(n_rows / k / 4, np.sort(counts)[-2:][0]), 1)
        centres = densified(members @ X)[np.flatnonzero(kept)]
    return centres


def _halving(X: Any, random: np.random.Generator) -> np.ndarray:
    """Two centres on a random line, each nearest to half of the distinct rows."""
    direction = random.standard_normal(X.shape[1])
    direction /= np.linalg.norm(direction)
    places = np.unique(X @ direction)
    middle = places[max(len(places) // 2 - 1, 0) :][:2].mean()
    return np.outer([middle - 1, middle + 1], direction)


def _groups(rows: np.ndarray, owners: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.bincount(owners, minlength=count).cumsum()
    return np.split(rows[np.argsort(owners.astype(np.uint8), kind="stable")], ends[:-1])


@dataclass(frozen=True, eq=False)
class Partition:
    """A tree in breadth-first order, with cells for leaves. A row goes to the nearest child."""

    factors: np.ndarray  # by column
    centres: np.ndarray  # by node, scaled
    n_children: np.ndarray

    @classmethod
    def of(
        cls, batch: Batch, rows: np.ndarray, factors: np.ndarray, cell_size: int, seed: int
    ) -> tuple["Partition", list[np.ndarray]]:
        """Also return the rows of each cell, none of which is empty."""
        random = np.random.default_rng(seed)
        nodes, centres, n_children, cells = [rows], [np.zeros((1, batch.n_columns))], [], []
        for members in nodes:  # which grows
            children: list[np.ndarray] = []
            if len(members) > cell_size:
                k = min(ceil(len(members) / cell_size / _USUAL_FILL), _MOST_CHILDREN)
                sample = random.choice(members, min(k * _SAMPLE_PER_CHILD, len(members)), False)
                found = _k_means(X := scaled(batch.matrix, sample, factors), k, random)
                children = _split(batch, members, found, factors)
                # Among rows that are all far apart, k-means only ever peels off a few.
                if (largest := max(map(len, children))) > _LOPSIDED * len(members):
                    halves = _split(batch, members, two := _halving(X, random), factors)
                    if max(map(len, halves)) < largest:
                        found, children = two, halves
                while not all(used := [len(child) > 0 for child in children]):
                    children = _split(batch, members, found := found[used], factors)
            if len(children) > 1:
                nodes += children
                centres.append(found)
            else:
                cells.append(members)
            n_children.append(len(children) if len(children) > 1 else 0)
        return cls(factors, np.vstack(centres), np.array(n_children)), cells

    def route(self, batch: Batch) -> list[np.ndarray]:
        """The rows of each cell."""
        nodes, cells = [np.arange(batch.n_rows)], []
        for members, count in zip(nodes, self.n_children.tolist(), strict=True):  # nodes grows
            if not count:
                cells.append(members)
            elif len(members):
                centres = self.centres[len(nodes) : len(nodes) + count]
                nodes += _split(batch, members, centres, self.factors)
            else:
                nodes += [members] * count
        return cells


def _split(
    batch: Batch, rows: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> list[np.ndarray]:
    parts = spans(len(rows), 16 * (batch.n_entries // batch.n_rows + len(centres)))
    owners = [_nearest(batch.matrix[rows[part]], centres, factors) for part in parts]
    return _groups(rows, np.concatenate(owners), len(centres))
