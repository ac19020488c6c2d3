"""A sparse batch without its repeated or unused columns."""

import numpy as np

from hingeline._core import Batch
from hingeline.engine.threads import map_parts


def without_repeated_columns(batch: Batch, n_threads: int = 1) -> Batch:
    """The batch itself, or a copy in which each row's repeated columns are summed."""
    if not batch.sparse or not any(map_parts(Batch.repeats_a_column, batch, n_threads)):
        return batch
    matrix = batch.matrix.copy()
    matrix.has_canonical_format = matrix.has_sorted_indices = False
    matrix.sum_duplicates()
    return Batch(matrix, True).label(batch.targets, batch.weights).pair(batch.pairs)


def without_unused_columns(batch: Batch) -> tuple[Batch, np.ndarray | slice]:
    """A narrower batch if most columns are empty, as after hashing; and the columns that it has."""
    if not batch.sparse or batch.n_entries > 8 * batch.n_columns or batch.n_columns < 1 << 14:
        return batch, slice(None)
    matrix, present = batch.matrix, np.zeros(batch.n_columns, bool)
    indices = matrix.indices[: batch.n_entries]
    present[indices] = True
    used = np.flatnonzero(present)
    if not 0 < 2 * len(used) < batch.n_columns:
        return batch, slice(None)
    positions = np.zeros(batch.n_columns, indices.dtype)
    positions[used] = np.arange(len(used))
    narrow = type(matrix)((batch.n_rows, len(used)), dtype=matrix.dtype)
    narrow.data, narrow.indices, narrow.indptr = matrix.data, positions[indices], matrix.indptr
    return Batch(narrow, True).label(batch.targets, batch.weights), used
