"""How widely weighted rows are spread, from which kernels take their width."""

import numpy as np
from scipy import sparse

from hingeline._core import Batch, NotFinite
from hingeline.engine.rows import Matrix, doubles_of, spans

_FARTHEST = 30  # typical deviations, beyond which a target counts as if it were there


def moments(matrix: Matrix, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance and share of non-zeros, for row shares that add up to 1."""
    n_rows, n_columns = matrix.shape
    is_sparse = sparse.issparse(matrix)
    parts = spans(n_rows, matrix.nnz // n_rows if is_sparse else 16 * n_columns)
    mean = sum((shares[part] @ matrix[part] for part in parts), np.zeros(n_columns))
    variance, density = np.zeros(n_columns), np.zeros(n_columns)
    for part in parts:
        if is_sparse:
            X = doubles_of(matrix, part)
            X.eliminate_zeros()
            density += shares[part] @ (X != 0)
            X.data = (X.data - mean[X.indices]) ** 2
        else:
            density += shares[part] @ (matrix[part] != 0)
            X = np.square(matrix[part] - mean)
        variance += shares[part] @ X
    if is_sparse:
        variance += np.where(density < 1 - 1e-12, 1 - density, 0) * mean**2
    if not np.isfinite(variance).all():
        raise NotFinite
    return np.where(variance > (1e-12 * mean) ** 2, variance, 0), density


def distance_gamma(matrix: Matrix, weights: np.ndarray | None = None) -> float:
    """1 / the summed variances of the columns, so that a typical pair has the kernel e^-2."""
    weights = np.ones(matrix.shape[0]) if weights is None else weights
    return 1 / float(moments(matrix, weights / weights.sum())[0].sum() or 1)


def scale_gamma(batch: Batch, weights: np.ndarray | None = None) -> float:
    """1 / (n_columns * the variance of all entries), where a weight counts like copies.

    This is scikit-learn's "scale". All columns share one mean, so none of them takes any memory.
    """
    n_columns, parts = batch.n_columns, spans(batch.n_rows, batch.n_entries // batch.n_rows)
    shares = np.ones(batch.n_rows) if weights is None else weights
    shares = shares / shares.sum() / n_columns
    with np.errstate(all="ignore"):
        mean = sum(shares[part] @ doubles_of(batch.matrix, part).sum(axis=1) for part in parts)
        variance = 0.0
        for part in parts:
            X = doubles_of(batch.matrix, part)
            values = X.data if batch.sparse else X
            np.square(values - mean, out=values)
            n_absent = n_columns - np.diff(X.indptr) if batch.sparse else 0
            variance += shares[part] @ (X.sum(axis=1) + n_absent * mean**2)
        constant = variance <= (8 * np.finfo(float).eps * mean) ** 2
        return 1.0 if constant else float(1 / (n_columns * variance))


def target_spread(targets: np.ndarray, weights: np.ndarray) -> float:
    """Their standard deviation, but not so that a few wild ones set it. 0 if all are equal."""

    def median(values: np.ndarray, weights: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    targets, weights = targets[weights > 0], weights[weights > 0]
    if not len(targets) or not np.ptp(targets):
        return 0.0
    deviations = targets - median(targets, weights)
    typical = median(abs(deviations[deviations != 0]), weights[deviations != 0])
    clipped = np.clip(deviations / typical, -_FARTHEST, _FARTHEST)
    return typical * float(moments(clipped[:, None], weights / weights.sum())[0][0]) ** 0.5
