"""Matrices in memory: checked, and as pieces of CSR."""

from collections.abc import Iterator
from contextlib import suppress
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


def _fault(X: Any) -> str | None:
    if X.format == "coo":
        try:
            sparse.coo_array((X.data, X.coords), X.shape)
        except ValueError as error:
            return str(error)
    if X.ndim != 2 or X.format not in ("csr", "csc", "bsr"):
        return None
    n_lines, bound = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
    if X.format == "csc":
        n_lines, bound = bound, n_lines
    indptr, indices = X.indptr, X.indices
    if any(a.ndim != 1 or a.dtype.kind != "i" for a in (indptr, indices)):
        return "indptr and indices must be vectors of signed integers"
    if len(indptr) != n_lines + 1:
        return f"indptr has {len(indptr)} items instead of {n_lines + 1}"
    if indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        return "indptr must start at 0 and never decrease"
    if indptr[-1] > min(len(indices), len(X.data)):
        return "indptr points past the end of indices or data"
    if indptr[-1] and not 0 <= (used := indices[: indptr[-1]]).min() <= used.max() < bound:
        return f"its indices are out of range, which is 0 to {bound - 1}"
    return None


def check_structure(X: Any, name: str) -> None:
    """SciPy's conversions trust the index arrays, and crash on broken ones."""
    if fault := _fault(X):
        raise InputError(f"{name} is a malformed {X.format.upper()} matrix: {fault}.")


def checked_csr(X: Any, name: str) -> sparse.csr_array:
    check_structure(X, name)
    return sparse.csr_array(X)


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
