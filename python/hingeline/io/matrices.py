"""Matrices in memory, as pieces of CSR."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.errors import InputError

_PIECE = 1 << 18  # entries, on average


def csr_pieces(X: Any, name: str = "X") -> Iterator[sparse.csr_array]:
    """Copies of runs of rows, checked, with sorted and distinct indices."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.check_format(full_check=True)
    else:
        X = np.asarray(X)
        X = X.astype(np.float64) if X.dtype == object else X
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a 2-D matrix of real numbers.")
    height = 1 + _PIECE * X.shape[0] // (X.size + X.shape[0] + 1)
    for start in range(0, X.shape[0], height):
        piece = sparse.csr_array(X[start : start + height], copy=True)
        piece.sum_duplicates()
        if not np.isfinite(piece.data).all():
            raise InputError(f"{name} holds NaN or infinity.")
        yield piece
