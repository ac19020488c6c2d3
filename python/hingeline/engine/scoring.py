"""X coef' + intercept, by whichever route is fastest."""

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned, round_up
from hingeline.engine.problem import Weights

# BLAS pays for its packing once a dense row meets several lanes.
_FEWEST_BLAS_LANES, _FEWEST_BLAS_ROWS = 4, 32


class Scorer:
    """Weights that are laid out once, for many sparse batches."""

    def __init__(self, weights: Weights):
        (self.coef, self.intercept), self.stride = weights, 0
        n_lanes, n_columns = self.coef.shape
        if n_lanes > 2:
            self.stride = round_up(n_lanes, _core.PADDING)
            room = aligned(np.empty, n_columns, self.stride)
            self.coef = _core.feature_major(self.coef, n_lanes, room)

    def __call__(self, batch: Batch, rows: np.ndarray | None = None) -> np.ndarray:
        return _core.scores(batch, self.coef, self.intercept, self.stride, rows)


def scores(
    batch: Batch, coef: np.ndarray, intercept: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """Rows by lanes. NaN or infinity in X raises NotFinite, which carries the scores."""
    n_lanes = len(intercept)
    if n_lanes <= 2 or batch.n_rows == 1 or coef.shape != (n_lanes, batch.n_columns):
        return _core.scores(batch, coef, intercept, 0, rows)
    if batch.sparse and batch.n_entries > batch.n_columns:
        return Scorer(Weights(coef, intercept))(batch, rows)
    large = n_lanes >= _FEWEST_BLAS_LANES and batch.n_rows >= _FEWEST_BLAS_ROWS
    if large and rows is None and not batch.sparse and coef.dtype == batch.matrix.dtype:
        return _scores_by_blas(batch, coef, intercept)
    return _core.scores(batch, coef, intercept, 0, rows)


def _scores_by_blas(batch: Batch, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        out = batch.matrix @ coef.T
        out = np.add(out, intercept, out=out if out.itemsize == 8 else None)
    if not np.isfinite(out[:, 0]).all():
        raise _core.NotFinite(out)
    return out
