"""Rows seen through a feature map, of which only a block exists at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from hingeline._core import Batch, NotFinite
from hingeline.engine.problem import Learner, Weights
from hingeline.engine.rows import Matrix, stacked, take
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings

# Each row of the result depends on that row alone. The result is C-ordered or CSR.
FeatureMap = Callable[[Batch], Matrix]

BLOCK_BYTES = 8 << 20
_PROBE_ROWS = 64


@dataclass(frozen=True)
class Expansion:
    """A feature map, and what training may assume of it."""

    features: FeatureMap
    # Its rows are dense and no longer than about 1, and its columns are in the same unit.
    bounded: bool = False
    # If given, features(x) = basis(x) @ mixing, and that product can go on the weights instead.
    basis: FeatureMap | None = None
    mixing: np.ndarray | None = None


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """At most so many of the rows, from all over, in step with no period of the data."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


class MappedRows:
    """A batch and its expansion. Blocks carry the targets and weights that the batch then has."""

    def __init__(self, batch: Batch, expansion: Expansion, n_threads: int = 1):
        self.batch, self.expansion, self.n_threads = batch, expansion, n_threads
        self.is_small = batch.n_rows <= _PROBE_ROWS
        some = batch if self.is_small else take(batch, spread(self.rows(), _PROBE_ROWS))
        self.probe = probe = _apply(expansion.features, some)  # shows the width and the layout
        entries = probe.n_entries / probe.n_rows
        self.row_bytes = 12 * (entries + 1) if probe.sparse else 8 * entries
        own_bytes = 12 * batch.n_entries / batch.n_rows
        self.height = 1 + int(BLOCK_BYTES / (self.row_bytes + own_bytes))

    def rows(self) -> np.ndarray:
        return np.arange(self.batch.n_rows, dtype=np.int32)

    def blocks(self, rows: np.ndarray, height: int = 0, unmixed: bool = False) -> Iterator[Batch]:
        """These rows in this order. With several threads, the next blocks are mapped meanwhile."""
        features = unmixed and self.expansion.basis or self.expansion.features
        height = height or self.height

        def block(start: int) -> Batch:
            return _apply(features, take(self.batch, rows[start : start + height]))

        starts = iter(range(0, len(rows), height))
        if self.n_threads == 1:
            yield from map(block, starts)
            return
        with ThreadPoolExecutor(self.n_threads) as pool:
            coming: deque[Future[Batch]] = deque()
            coming.extend(pool.submit(block, start) for start in islice(starts, self.n_threads))
            while coming:
                ready = coming.popleft().result()
                coming.extend(pool.submit(block, start) for start in islice(starts, 1))
                yield ready

    def whole(self, dtype: Any = None) -> Batch:
        """All the rows at once, for when they are few. Several dense blocks take on `dtype`."""
        if self.is_small:
            whole = Batch(self.probe.matrix, self.probe.sparse)
        else:
            whole = stacked(self.blocks(self.rows()), self.batch.n_rows, dtype)
        return whole.label(self.batch.targets, self.batch.weights)

    def scored_blocks(
        self, weights: Weights, rows: np.ndarray
    ) -> Iterator[tuple[Batch, np.ndarray]]:
        """Blocks, which are good only for their targets and weights, and their scores."""
        (coef, intercept), mixing = weights, self.expansion.mixing
        if mixing is not None:
            coef = coef @ mixing.T
        for block in self.blocks(rows, unmixed=True):
            yield block, _scores(block, coef, intercept)

    def scores(self, weights: Weights, rows: np.ndarray | None = None) -> np.ndarray:
        """Rows by lanes."""
        if self.is_small and rows is None:
            return _scores(self.probe, *weights)
        rows = self.rows() if rows is None else rows
        out, start = np.empty((len(rows), len(weights.intercept))), 0
        for block, block_scores in self.scored_blocks(weights, rows):
            out[start : (start := start + block.n_rows)] = block_scores
        return out

    def teach(
        self,
        learner: Learner,
        lanes: np.ndarray,
        settings: Settings,
        seeds: np.ndarray | None,
        step: float,
    ) -> Learner:
        """As Learner.update."""
        if seeds is None or self.batch.n_rows <= max(self.height, _PROBE_ROWS):
            return learner.update(self.whole(), lanes, settings, seeds, step)
        # A copy, since a later block may fail.
        learner = learner.with_lanes(np.arange(len(lanes)), np.ones(len(lanes)))
        return self.sweep(learner, lanes, settings, self.rows(), int(seeds[0]), step)

    def sweep(
        self,
        learner: Learner,
        lanes: np.ndarray,
        settings: Settings,
        rows: np.ndarray,
        seed: int,
        step: float,
    ) -> Learner:
        """One pass over these rows, which uses up the learner."""
        in_order = replace(settings, shuffle=False)
        for block in self.blocks(visiting_order(rows, settings, seed)):
            if block.weights is None or block.weights.any() or settings.rate != "auto":
                learner = learner.update(block, lanes, in_order, None, step)
            step += block.n_rows
        return learner


def visiting_order(rows: np.ndarray, settings: Settings, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(rows) if settings.shuffle else rows


def _apply(features: FeatureMap, batch: Batch) -> Batch:
    matrix = features(batch)
    return Batch(matrix, not isinstance(matrix, np.ndarray)).label(batch.targets, batch.weights)


def _scores(block: Batch, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    try:
        return scores(block, coef, intercept)
    except NotFinite as error:  # the rows were finite, so this is the model's answer
        return error.args[0]
