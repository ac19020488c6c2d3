"""Finds columns that others all but determine, and turns them so that what is left can be learnt.

The start and the end of an event are such columns, and so are those with a sentinel in the same
rows. Steps that are scaled by column cannot move along their small difference, and look converged.
A rotation makes that difference a column of its own, and changes neither the scores nor L2.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hingeline._core import Batch
from hingeline.engine.arrays import physical_memory
from hingeline.engine.dual.frame import Moments
from hingeline.engine.rows import batch_of, csr_of, densified, slices
from hingeline.engine.scoring import scores

_FAINT = 3e-3  # of a column's spread. The steps crawl below this, and stop below a tenth of it.
_FEWEST_COLUMNS, _MOST_COLUMNS = 32, 128  # between these, the sample is under 1% of X
_ROWS_PER_COLUMN, _FEWEST_ROWS, _EXTREME_ROWS = 4, 128, 16
_FEWEST_NON_ZEROS = 8  # in the sample
_ROWS_AT_ONCE = 1 << 14
_DAMPING = 1e-13
_BYTES_TO_ROTATE = 32  # for each entry, at the peak
_ROUNDING = 8  # in units of the last place


class Rotation(NamedTuple):
    """The other columns come first, and then these in the coordinates of the axes."""

    columns: np.ndarray
    axes: np.ndarray

    def _others(self, n_columns: int) -> np.ndarray:
        return np.delete(np.arange(n_columns), self.columns)

    def of_batch(self, batch: Batch) -> Batch:
        """A copy, in double precision."""
        given = densified(batch.matrix[:, self.columns])
        turned = given @ self.axes
        # What is left of an exact copy is rounding error, which must not be learnt.
        noise = _rounding(given) @ np.abs(self.axes)
        levels, constant = turned.mean(axis=0), np.ptp(turned, axis=0) <= noise
        turned[:, constant] = np.where(np.abs(levels) > noise, levels, 0)[constant]
        others = batch.matrix[:, self._others(batch.n_columns)]
        if batch.sparse:
            matrix = sparse.hstack([others, sparse.csr_array(turned)], "csr")
        else:
            matrix = np.concatenate([others, turned], axis=1, out=np.empty(batch.matrix.shape))
        return batch_of(matrix).label(batch.targets, batch.weights)

    def of_coef(self, coef: np.ndarray) -> np.ndarray:
        return np.hstack([coef[:, self._others(coef.shape[1])], coef[:, self.columns] @ self.axes])

    def undo(self, turned: np.ndarray) -> np.ndarray:
        coef, split = np.empty_like(turned), -len(self.columns)
        coef[:, self._others(coef.shape[1])] = turned[:, :split]
        coef[:, self.columns] = turned[:, split:] @ self.axes.T
        return coef


def has_room_to_rotate(batch: Batch) -> bool:
    return _BYTES_TO_ROTATE * batch.n_entries <= physical_memory()


def find_rotation(batch: Batch, rows: np.ndarray, moments: Moments) -> Rotation | None:
    """A sample of the largest columns raises the suspicion, and all the rows must bear it out."""
    columns, sample = _sample(batch, rows, moments)
    low, high = sample.min(axis=0), sample.max(axis=0)
    # Columns of two values cannot differ faintly, so they come first and are only regressed on.
    n_values = 1 + (low < high) + ((low < sample) & (sample < high)).any(axis=0)
    order = np.concatenate([np.flatnonzero(n_values == 2), np.flatnonzero(n_values == 3)])
    if len(order) < 2 or n_values[order[-1]] == 2:
        return None
    columns, sample = columns[order], sample[:, order]
    centred = sample - sample.mean(axis=0, dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred)) + 1e-300
    gram = (unit := centred / lengths).T @ unit
    gram.flat[:: len(gram) + 1] += _DAMPING
    # The diagonal of Cholesky's factor is what the earlier columns leave of each.
    factor, failed = lapack.dpotrf(gram, lower=True)
    suspects = np.flatnonzero((factor.diagonal() < _FAINT) & (n_values[order] == 3))
    if failed or not len(suspects):
        return None

    shares = (lapack.dtrtri(factor, lower=True)[0] * factor.diagonal()[:, None])[suspects]
    coef = shares / lengths * lengths[suspects, None]
    noise = np.abs(coef) @ _rounding(sample) / _ROUNDING + 100 * _DAMPING * lengths[suspects]
    if not (inexact := (centred @ coef.T).std(axis=0) > noise).any():
        return None
    coef, shares, suspects = coef[inexact], shares[inexact], suspects[inexact]
    left = _spreads_of(batch, rows, columns, coef) / _spreads(moments, columns[suspects])
    involved = (np.abs(shares) > 10 * left[:, None])[left < _FAINT].any(axis=0)
    if np.count_nonzero(involved) < 2:
        return None
    axes = np.linalg.svd(centred[:, involved], full_matrices=False)[2].T
    return Rotation(columns[involved], axes)


def describe_near_copies(subject: str) -> str:
    return (
        f"{subject} all but determine each other, and the fit may have stopped without "
        "learning from their small differences. Replace one by that difference, or recode a "
        "sentinel that they share."
    )


def _spreads(moments: Moments, columns: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(moments.variance[columns], 1e-300))


def _rounding(values: np.ndarray) -> np.ndarray:
    return _ROUNDING * np.finfo(values.dtype).eps * np.abs(values).max(axis=0)


def _combined(batch: Batch, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """Rows by the combinations in `coef`."""
    by_column = np.zeros((len(coef), batch.n_columns))
    by_column[:, columns] = coef
    return scores(batch, by_column, np.zeros(len(coef)), rows)


def _spreads_of(
    batch: Batch, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    origin = _combined(batch, rows[:1], columns, coef)  # against cancellation
    sums, squares = np.zeros((2, len(coef)))
    for part in slices(len(rows), _ROWS_AT_ONCE):
        values = _combined(batch, rows[part], columns, coef) - origin
        sums += np.einsum("ik->k", values)
        squares += np.einsum("ik,ik->k", values, values)
    return np.sqrt(np.maximum(squares / len(rows) - (sums / len(rows)) ** 2, 0))


def _sample(batch: Batch, rows: np.ndarray, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Some columns, and their values in evenly spaced rows and in any that dwarf those."""
    affordable = min(max(int(batch.n_entries**0.5) // 24, _FEWEST_COLUMNS), _MOST_COLUMNS)
    width = min(batch.n_columns, affordable, len(rows) // _ROWS_PER_COLUMN)
    listed = rows[:: max(len(rows) // max(_ROWS_PER_COLUMN * width, _FEWEST_ROWS), 1)]
    columns = np.flatnonzero(moments.density * len(listed) >= _FEWEST_NON_ZEROS)
    if len(columns) > width:
        columns = columns[np.argpartition(-moments.square[columns], width)[:width]]

    matrix = batch.matrix
    if batch.sparse:  # rows from a file are not SciPy's
        matrix = csr_of(matrix.data, matrix.indices, matrix.indptr, batch.n_columns)

    def values(listed: np.ndarray) -> np.ndarray:
        return densified(matrix[listed][:, columns])

    sample, spreads = values(listed), _spreads(moments, columns)
    ranges = np.ptp(sample, axis=0)
    missed = (ranges > 0) & (ranges < spreads)
    if np.count_nonzero(missed) < 2:
        return columns, sample
    sizes = _combined(batch, rows, columns[missed], 1 / spreads[None, missed]).ravel()
    count = min(_EXTREME_ROWS, len(rows))
    extreme = np.argpartition(np.abs(sizes - sizes.mean()), -count)[-count:]
    return columns, np.vstack([sample, values(rows[extreme])])
