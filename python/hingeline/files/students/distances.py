"""What the students that compare rows by a kernel share."""

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.io.matrices import checked_csr
from hingeline.io.soundness import check_numbers


def matrix_of(batch: Batch) -> sparse.csr_array:
    """In double precision, and without the features that the model has never met."""
    rows = batch.matrix
    data = np.where(rows.indices > 0, rows.data, 0).astype(np.float64)
    matrix = sparse.csr_array((data, rows.indices, rows.indptr), rows.shape, copy=True)
    matrix.eliminate_zeros()
    return matrix


def packed(name: str, matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    return {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def unpacked(arrays: dict[str, np.ndarray], name: str, width: int) -> sparse.csr_array:
    data, indices, indptr = (arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    check_numbers(name, data, data.shape[:1])
    matrix = sparse.csr_array((data, indices, indptr), (len(indptr) - 1, width))
    return checked_csr(matrix, name)
