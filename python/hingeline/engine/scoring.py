"""X coef' + intercept, by whichever route is fastest."""

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned, round_up

# BLAS pays for its packing once a dense row meets several lanes.
_FEWEST_BLAS_LANES, _FEWEST_BLAS_ROWS = 4, 32


def scores(
    batch: Batch, coef: np.ndarray, intercept: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """Rows by lanes. NaN or infinity in X raises NotFinite, which carries the scores."""
    n_lanes = len(intercept)
    if n_lanes <= 2 or batch.n_rows == 1 or coef.shape != (n_lanes, batch.n_columns):
        return _core.scores(batch, coef, intercept, 0, rows)
    if batch.sparse and batch.n_entries > batch.n_columns:
        stride = round_up(n_lanes, _core.PADDING)
        coef = _core.feature_major(coef, n_lanes, aligned(np.empty, batch.n_columns, stride))
        return _core.scores(batch, coef, intercept, stride, rows)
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
