"""Matrices in memory, as pieces of CSR."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.errors import InputError

_PIECE = 1 << 18  # entries, on average


def real_numbers(values: Any, name: str) -> np.ndarray:
    """An array of a type that SciPy's matrices can hold, converted only if it must be."""
    array = np.asarray(values)
    if array.dtype.kind in "biuf" and array.dtype.char != "e":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    with suppress(TypeError, ValueError):
        if array.dtype.kind in "fOUS":
            return array.astype(np.float64)
    raise InputError(f"{name} must hold only real numbers.")


def checked_csr(X: Any, name: str) -> sparse.csr_array:
    """SciPy's conversions trust the index arrays, and crash on broken ones."""
    try:
        if X.format == "coo":
            X = sparse.coo_array((X.data, X.coords), X.shape)
        if hasattr(X, "indptr"):
            (X := copy(X)).check_format(full_check=True)
            if (X.indptr[1:] < X.indptr[:-1]).any():  # which that overlooks if they end in 0
                raise ValueError("indptr must never decrease")
        return sparse.csr_array(X)
    except ValueError as error:
        raise InputError(f"{name} is a malformed sparse matrix: {error}") from None


def csr_pieces(X: Any, name: str = "X") -> Iterator[sparse.csr_array]:
    """Copies of runs of rows, checked, with sorted and distinct indices."""
    X = checked_csr(X, name) if sparse.issparse(X) else real_numbers(X, name)
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a 2-D matrix of real numbers.")
    height = 1 + _PIECE * X.shape[0] // (X.size + X.shape[0] + 1)
    for start in range(0, X.shape[0], height):
        piece = sparse.csr_array(X[start : start + height], copy=True)
        piece.sum_duplicates()
        if not np.isfinite(piece.data).all():
            raise InputError(f"{name} holds NaN or infinity.")
        yield piece
