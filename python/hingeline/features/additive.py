"""The additive chi-squared kernel, sampled at regular frequencies (Vedaldi and Zisserman 2012)."""

from dataclasses import dataclass

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.compaction import without_repeated_columns
from hingeline.engine.rows import Matrix, csr_of, stored_values

USUAL_INTERVALS = {1: 0.8, 2: 0.5, 3: 0.4}  # by number of steps


@dataclass(frozen=True)
class AdditiveChi2Map:
    """sqrt(x L); then for 0 < k < n_steps, sqrt(2 x L sech(pi k L)) times cos and sin(k L ln x).

    L is the interval. Zero maps to zero, and sparse rows stay sparse.
    """

    n_steps: int
    interval: float

    def __call__(self, batch: Batch) -> Matrix:
        batch = non_negative(batch)
        decay = np.exp(-np.pi * self.interval * np.arange(self.n_steps))
        heights = np.sqrt(4 * self.interval * decay / (1 + decay**2))
        heights[0] = self.interval**0.5
        n_runs, x = 2 * len(heights) - 1, batch.matrix
        if batch.sparse and n_runs * max(batch.n_entries, batch.n_columns) > _core.MOST_ROWS:
            indices, indptr = (a.astype(np.int64, copy=False) for a in (x.indices, x.indptr))
            batch = Batch(csr_of(x.data, indices, indptr, batch.n_columns), True)
        values, columns = _core.chi2_waves(batch, heights, self.interval)
        if columns is None:
            return values.reshape(batch.n_rows, -1)
        return csr_of(values, columns, n_runs * batch.matrix.indptr, n_runs * batch.n_columns)


def non_negative(batch: Batch) -> Batch:
    """The batch with one entry to a place, none of them below zero."""
    batch = without_repeated_columns(batch)
    if stored_values(batch).min(initial=0) < 0:
        raise ValueError("Negative values in data passed to X in AdditiveChi2Sampler.")
    return batch
