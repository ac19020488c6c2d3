"""Parts of a batch, and the same rows in another precision."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hingeline._core import Batch, take_rows
from hingeline.engine.arrays import round_up

Matrix = Any  # an ndarray, or a CSR matrix
_NUMBERS_AT_ONCE = 1 << 21


class BareCSR(NamedTuple):
    """All that the core reads of a CSR matrix. SciPy takes 50 µs to make one of its own."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, ...]


def batch_of(matrix: Matrix) -> Batch:
    return Batch(matrix, sparse.issparse(matrix))


def densified(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def csr_of(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, width: int) -> Matrix:
    """Unlike SciPy's constructor, this neither checks nor converts the arrays."""
    matrix = sparse.csr_array((len(indptr) - 1, width), dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


def in_precision(batch: Batch, dtype: Any) -> Batch:
    matrix = batch.matrix
    if matrix.dtype == dtype:
        return batch
    if not batch.sparse:
        return Batch(matrix.astype(dtype), False)
    data = matrix.data.astype(dtype)
    return Batch(csr_of(data, matrix.indices, matrix.indptr, batch.n_columns), True)


def take(batch: Batch, rows: np.ndarray | slice) -> Batch:
    """These rows, with their targets and weights."""
    targets, weights = (None if a is None else a[rows] for a in (batch.targets, batch.weights))
    listed = isinstance(rows, np.ndarray) and rows.dtype == np.int32 and not batch.sparse
    matrix = take_rows(batch, np.ascontiguousarray(rows)) if listed else batch.matrix[rows]
    return Batch(matrix, batch.sparse).label(targets, weights)


def doubles_of(matrix: Matrix, rows: np.ndarray | slice) -> Matrix:
    """A copy of some rows, in double precision and without repeated entries."""
    if not sparse.issparse(matrix):
        return np.array(matrix[rows], np.float64, copy=isinstance(rows, slice) or None)
    taken = sparse.csr_array(matrix[rows], dtype=np.float64, copy=isinstance(rows, slice))
    taken.sum_duplicates()
    return taken


def slices(count: int, height: int) -> list[slice]:
    return [slice(start, min(start + height, count)) for start in range(0, count, height)]


def spans(count: int, width: int) -> list[slice]:
    """Slices of rows that fill a temporary array each, if a row makes `width` numbers."""
    return slices(count, round_up(max(_NUMBERS_AT_ONCE // max(width, 1), 1), 64))


def runs(batch: Batch, height: int) -> Iterator[tuple[slice, Batch]]:
    """The batch from top to bottom, so many rows at a time."""
    for rows in slices(batch.n_rows, height):
        yield rows, batch if height >= batch.n_rows else take(batch, rows)


def stored_values(batch: Batch) -> np.ndarray:
    return batch.matrix.data[: batch.n_entries] if batch.sparse else batch.matrix


def stacked(blocks: Iterator[Batch], n_rows: int, dtype: Any = None) -> Batch:
    """One matrix from blocks that have so many rows in all."""
    first = next(blocks)
    if first.n_rows == n_rows:
        return first
    if first.sparse:
        return Batch(sparse.vstack([first.matrix, *(b.matrix for b in blocks)], "csr"), True)
    matrix, start = np.empty((n_rows, first.n_columns), dtype or first.matrix.dtype), 0
    for block in chain([first], blocks):
        matrix[start : (start := start + block.n_rows)] = block.matrix
    return Batch(matrix, False)
