"""Kernel functions, evaluated between fixed *sources* and the rows of a batch."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from hingeline import _core
from hingeline._core import PADDING, Batch
from hingeline.engine.arrays import aligned, aligned_zeros, refuse_beyond_memory, round_up
from hingeline.engine.rows import BareCSR, densified, doubles_of, slices, spans

_TILE = 192  # the side of a square of values that stays in the cache
_CHEAP_ROW = 48  # non-zeros up to which computing a value beats keeping it in main memory
_BLAS_DENSITY = 1 / 3  # in longer rows, BLAS then outruns skipping the zeros


@dataclass(frozen=True)
class Kernel:
    name: str  # one of _core.SIMILARITIES, or "precomputed"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0


class Sources:
    """`listed` picks sources and `rows` picks rows of the batch; both are int32."""

    kernel: Kernel  # unless precomputed. Its gamma may change
    worth_caching = False

    def write(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, which has a line per source and is padded to whole vectors."""
        raise NotImplementedError

    def values(self, listed: np.ndarray, batch: Batch, rows: np.ndarray) -> np.ndarray:
        out = aligned(np.empty, len(listed), round_up(len(rows), PADDING))
        self.write(listed, batch, rows, out)
        return out[:, : len(rows)]

    def sums(
        self,
        listed: np.ndarray,
        batch: Batch,
        rows: np.ndarray,
        coef: np.ndarray,
        outputs: np.ndarray | None = None,
        n_outputs: int = 1,
    ) -> np.ndarray:
        """Outputs by rows. Source s adds its value times coef[s, t] to output outputs[s, t]."""
        terms: Any = coef.reshape(1, -1)
        if outputs is not None:
            source, term = coef.nonzero()
            places = outputs[source, term], source
            terms = sparse.csr_array((coef[source, term], places), (n_outputs, len(listed)))
        sums = np.zeros((n_outputs, len(rows)))
        for part in spans(len(rows) if len(listed) else 0, len(listed) + batch.n_columns):
            sums[:, part] = terms @ self.values(listed, batch, rows[part])
        return sums


class Precomputed(Sources):
    """The batch of queries holds the values, with a column per source."""

    def write(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, out: np.ndarray) -> None:
        out[:, : len(rows)], out[:, len(rows) :] = batch.matrix[np.ix_(rows, listed)].T, 0


class Gram(Sources):
    """The precomputed values among the training rows, read along the matrix's own rows."""

    def __init__(self, matrix: np.ndarray):
        # The objective b'Kb sees only the symmetric part, and steps on any other may never end.
        if not _is_symmetric(matrix):
            refuse_beyond_memory(
                2 * matrix.nbytes,
                "A kernel matrix that is not symmetric",
                "Make it symmetric, so that it needs no copy.",
            )
            matrix = matrix + matrix.T
            matrix /= 2
        self.matrix = matrix

    def write(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, out: np.ndarray) -> None:
        out[:, len(rows) :] = 0
        for part in slices(len(listed), 1 + _TILE**2 // len(self.matrix)):
            out[part, : len(rows)] = self.matrix[listed[part]].take(rows, axis=1)

    def sums(
        self, listed: np.ndarray, batch: Batch, rows: np.ndarray, coef: np.ndarray, *_: Any
    ) -> np.ndarray:
        """For one output, which is all that training asks for."""
        sums = np.zeros(len(self.matrix))
        for part in slices(len(listed), 1 + _TILE**2 // len(self.matrix)):
            sums += coef[part] @ self.matrix[listed[part]]
        return sums[None, rows]


def _is_symmetric(matrix: np.ndarray) -> bool:
    """Up to rounding. Square tiles keep both sides in the cache."""
    allowed = 64 * np.finfo(matrix.dtype).eps * abs(matrix.diagonal()).max()
    pairs = combinations_with_replacement(slices(len(matrix), _TILE), 2)
    return all(abs(matrix[a, b] - matrix[b, a].T).max() <= allowed for a, b in pairs)


class ShortSources(Sources):
    """Sparse or narrow sources, which one loop in C takes from non-zeros to sums."""

    def __init__(self, kernel: Kernel, vectors: Any, shift: np.ndarray | None):
        if sparse.issparse(vectors):
            data, indices, indptr = vectors.data, vectors.indices, vectors.indptr
            self.norms = (vectors * vectors).sum(axis=1)
        else:  # as SciPy's conversion, in a fraction of its time
            entries = np.flatnonzero(vectors != 0)
            starts = np.arange(len(vectors) + 1) * vectors.shape[1]
            data, indices = vectors.take(entries), entries % vectors.shape[1]
            indptr, self.norms = entries.searchsorted(starts), np.vecdot(vectors, vectors)
        matrix = BareCSR(
            data, np.asarray(indices, np.int64), np.asarray(indptr, np.int64), vectors.shape
        )
        self.kernel, self.shift, self.vectors = kernel, shift, Batch(matrix, True)
        self.worth_caching = self.vectors.n_entries > _CHEAP_ROW * self.vectors.n_rows

    def _expand(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, *outputs: Any) -> None:
        if batch.sparse and self.shift is not None:
            batch, rows = Batch(batch.matrix[rows].toarray(), False), every(len(rows))
        _core.expand(
            self.kernel, self.vectors, self.norms, listed, batch, rows, self.shift, *outputs
        )

    def write(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, out: np.ndarray) -> None:
        out[:, -PADDING:] = 0  # narrow vectors do not reach the end of the padding
        self._expand(listed, batch, rows, out)

    def sums(
        self,
        listed: np.ndarray,
        batch: Batch,
        rows: np.ndarray,
        coef: np.ndarray,
        outputs: np.ndarray | None = None,
        n_outputs: int = 1,
    ) -> np.ndarray:
        sums = aligned_zeros(n_outputs, round_up(len(rows), PADDING))
        if len(listed):
            self._expand(listed, batch, rows, sums, coef, outputs)
        return sums[:, : len(rows)]


class LongSources(Sources):
    """Wide and dense sources, whose inner products come from BLAS."""

    worth_caching = True

    def __init__(self, kernel: Kernel, vectors: np.ndarray, shift: np.ndarray | None):
        self.kernel, self.vectors, self.shift = kernel, vectors, shift
        self.norms = np.vecdot(vectors, vectors)

    def write(self, listed: np.ndarray, batch: Batch, rows: np.ndarray, out: np.ndarray) -> None:
        in_order = np.array_equal(listed, every(len(self.vectors)))
        vectors, norms = self.vectors if in_order else self.vectors[listed], np.zeros(out.shape[1])
        for part in spans(len(rows), 4 * max(batch.n_columns, len(listed))):
            X = densified(doubles_of(batch.matrix, rows[part]))
            if self.shift is not None:
                X -= self.shift
            np.matmul(vectors, X.T, out=out[:, part])
            norms[part] = np.vecdot(X, X)
        out[:, len(rows) :] = 0
        _core.similarities_of_products(self.kernel, out, self.norms[listed], norms)


def every(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.int32)


def sources_of(kernel: Kernel, matrix: Any) -> Sources:
    """The rows of a matrix as sources, in the form that is quickest for them."""
    if kernel.name == "precomputed":
        return Gram(matrix)
    vectors, shift = doubles_of(matrix, slice(None)), None
    if sparse.issparse(vectors):
        return ShortSources(kernel, vectors, None)
    if kernel.name == "rbf":
        # Distances do not change. Less their medians, columns lose no digits to an offset, and
        # standardised indicators are mostly zero again.
        sample = vectors[:: 1 + len(vectors) // 128]
        shift = np.sort(sample, axis=0)[len(sample) // 2].copy()
        vectors -= shift
    per_row = np.count_nonzero(vectors != 0) / len(vectors)
    if per_row > max(_CHEAP_ROW, _BLAS_DENSITY * vectors.shape[1]):
        return LongSources(kernel, vectors, shift)
    return ShortSources(kernel, vectors, shift)
