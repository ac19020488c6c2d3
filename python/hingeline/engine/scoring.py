"""X coef' + intercept, by whichever route is fastest."""

from typing import Any

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned, round_up
from hingeline.engine.problem import Weights
from hingeline.engine.threads import map_parts

# BLAS pays for its packing once a dense row meets several lanes.
_FEWEST_BLAS_LANES = 4
FEWEST_ROWS = 32  # to pay for any route but the plain kernel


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
    batch: Batch,
    coef: np.ndarray,
    intercept: np.ndarray,
    rows: np.ndarray | None = None,
    n_threads: int = 1,
) -> np.ndarray:
    """Rows by lanes. NaN or infinity in X raises NotFinite, which carries the scores."""
    n_lanes, stride = len(intercept), 0
    if n_lanes > 2 and batch.n_rows >= FEWEST_ROWS and coef.shape == (n_lanes, batch.n_columns):
        large = n_lanes >= _FEWEST_BLAS_LANES
        if large and rows is None and not batch.sparse and coef.dtype == batch.matrix.dtype:
            return _product(batch.matrix, coef, intercept)  # by BLAS, which has threads of its own
        if batch.sparse and batch.n_entries > batch.n_columns:
            scorer = Scorer(Weights(coef, intercept))
            coef, stride = scorer.coef, scorer.stride
    if n_threads == 1 or rows is not None:
        return _core.scores(batch, coef, intercept, stride, rows)
    return _scores_on_threads(batch, (coef, intercept, stride), n_threads)


def _scores_on_threads(batch: Batch, model: tuple[Any, ...], n_threads: int) -> np.ndarray:
    def score(part: Batch) -> tuple[np.ndarray, bool]:
        try:
            return _core.scores(part, *model), True
        except _core.NotFinite as error:
            return error.args[0], False

    parts, finite = zip(*map_parts(score, batch, n_threads), strict=True)
    if not all(finite):
        raise _core.NotFinite(np.concatenate(parts))
    return np.concatenate(parts)


def scores_by_columns(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray | None:
    """Of a Fortran array or a CSC matrix where it lies. None leaves the case to `scores`."""
    if X.dtype != coef.dtype:
        return None
    # For one lane, a BLAS may skip the columns without weight, and so miss their NaN.
    if len(coef) == 1 and isinstance(X, np.ndarray) and not coef.all():
        first, last = np.flatnonzero(coef[0] == 0)[[0, -1]]
        if not Batch(X.T[first : last + 1], False).square_sum() < np.inf:
            return None
    try:
        return _product(X, coef, intercept)
    except _core.NotFinite:
        return None


def _product(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        out = X @ coef.T
        out = np.add(out, intercept, out=out if out.itemsize == 8 else None)
    if not np.isfinite(out[:, 0]).all():
        raise _core.NotFinite(out)
    return out
