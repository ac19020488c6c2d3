"""The Nystroem map (Williams and Seeger 2001): kernel values against landmarks, whitened."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.compaction import without_repeated_columns
from hingeline.engine.maps.expansion import Expansion
from hingeline.engine.rows import Matrix, in_precision, runs, stored_values
from hingeline.features.products import product, readable

Kernel = Callable[[Batch], np.ndarray]  # rows by landmarks
BYTES_PER_PAIR = 48  # of landmarks, while their matrix is decomposed
_LEAST_SINGULAR_VALUE = 1e-12
_VALUES_AT_ONCE = 1 << 21


class GaussianKernel:
    """exp(-gamma |x - l|^2) = exp(2 gamma x.l - gamma |x|^2 - gamma |l|^2) for each landmark l.

    Those terms cancel, so they are summed in float64 and, if dense, about the landmarks' mean.
    """

    def __init__(self, landmarks: Matrix, gamma: float):
        self.landmarks, self.gamma = landmarks, float(gamma)
        self._layouts: dict[bool, tuple[np.ndarray | None, Matrix, np.ndarray]] = {}

    def _laid_out(self, centred: bool) -> tuple[np.ndarray | None, Matrix, np.ndarray]:
        if centred not in self._layouts:
            centre = self.landmarks.mean(axis=0, dtype=np.float64) if centred else None
            points = self.landmarks - centre if centred else self.landmarks.astype(np.float64)
            terms = self.gamma * _square_lengths(Batch(points, sparse.issparse(points)))
            self._layouts[centred] = centre, readable(2 * self.gamma * points.T), terms
        return self._layouts[centred]

    def __call__(self, batch: Batch) -> np.ndarray:
        dtype = np.promote_types(batch.matrix.dtype, self.landmarks.dtype)
        centre, weights, terms = self._laid_out(
            not (batch.sparse or sparse.issparse(self.landmarks))
        )
        batch = (
            in_precision(batch, np.float64)
            if centre is None
            else Batch(batch.matrix - centre, False)
        )
        exponents = product(batch, weights)
        values = _core.gaussians(exponents, self.gamma * _square_lengths(batch), terms)
        return values.astype(dtype, copy=False)


def _square_lengths(batch: Batch) -> np.ndarray:
    if not batch.sparse:
        return np.einsum("ij,ij->i", batch.matrix, batch.matrix)
    batch = without_repeated_columns(batch)
    indptr = batch.matrix.indptr
    squares = np.append(np.square(stored_values(batch)), 0)
    return np.add.reduceat(squares, indptr[:-1]) * (indptr[1:] > indptr[:-1])


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """U S^(-1/2) V' for gram = U S V'."""
    if not np.isfinite(gram).all():
        raise ValueError(
            "The landmarks' kernel is not finite. Scale X down, or lower gamma or degree."
        )
    symmetric = np.abs(gram - gram.T).max() <= 64 * np.finfo(gram.dtype).eps * np.abs(gram).max()
    left, values, right = np.linalg.svd(gram, hermitian=bool(symmetric))
    return left / np.sqrt(np.maximum(values, _LEAST_SINGULAR_VALUE)) @ right


def nystroem_expansion(kernel: Kernel, mixing: np.ndarray) -> Expansion:
    """kernel(x) @ mixing"""

    def features(batch: Batch) -> np.ndarray:
        dtype = np.promote_types(batch.matrix.dtype, mixing.dtype)
        out = np.empty((batch.n_rows, mixing.shape[1]), dtype)
        for rows, part in runs(batch, 1 + _VALUES_AT_ONCE // out.shape[1]):
            np.matmul(kernel(part), mixing, out=out[rows])
        return out

    return Expansion(features, isinstance(kernel, GaussianKernel), kernel, mixing)
