"""X W, for either layout of either."""

import numpy as np
from scipy import sparse

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.rows import Matrix, csr_of, in_precision


def readable(weights: Matrix) -> Matrix:
    """W in the form that `product` takes."""
    if not sparse.issparse(weights):
        return np.ascontiguousarray(weights)
    w = weights.tocsr()
    if w.nnz > _core.MOST_ROWS:
        raise ValueError(f"A sparse feature map holds at most {_core.MOST_ROWS} values.")
    indices, indptr = (a.astype(np.int32, copy=False) for a in (w.indices, w.indptr))
    return csr_of(w.data.astype(np.float64, copy=False), indices, indptr, w.shape[1])


def product(batch: Batch, weights: Matrix) -> np.ndarray:
    """A new array, in the greater of the two precisions."""
    if not isinstance(weights, np.ndarray):
        return _core.sparse_product(batch, weights)
    if not batch.sparse:
        return np.asarray(batch.matrix) @ weights
    dtype = np.promote_types(batch.matrix.dtype, weights.dtype)
    return _core.dense_product(in_precision(batch, dtype), weights.astype(dtype, copy=False))
