"""Frees weights that a few huge values hold still.

A sentinel such as 999999 sets its column's stiffness. If its row ends up safely classified, that
stiffness is far too high for the rows that matter: the weight barely moves, and the lane looks
converged, or crawls. So before a lane stops, and now and then if it does not, its heavy-tailed
columns are measured on the rows that resist.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine.dual import DualSolver

_HEAVY_KURTOSIS = 50
_TOO_STIFF = 10
_BLOCK = 1 << 18


def heavy_columns(solver: DualSolver) -> np.ndarray:
    """Those whose size is due to a few of their non-zeros. Only a classifier can ignore them."""
    moments, objective = solver.geometry.moments, solver.objective
    if moments is None or not objective.loss.signed_targets or objective.intercept_cost:
        return np.empty(0, np.intp)
    kurtosis = min(_HEAVY_KURTOSIS, solver.n_rows / 4)
    heavy = moments.fourth * moments.density > kurtosis * moments.square**2
    return np.flatnonzero(heavy & (moments.square > 0))


def ease(solver: DualSolver, k: int, columns: np.ndarray, allowed: float) -> bool:
    """Refit lane k's stiffness in these columns, if that promises to gain more than `allowed`."""
    frame, lane = solver.geometry.frame, solver.lane
    assert solver.geometry.moments is not None
    centres = frame.centre_by_column(solver.batch.n_columns)[columns]
    if (sums := solver.sum_pulls(_tally, k, columns, centres)) is None:
        return True  # the lane has yet to be checked
    all_pulls, slope, upwards, downwards = sums
    if not all_pulls.any():
        return False
    slope = slope - lane.anchor_dual[k] * centres
    w, l1, l2 = solver.coef[k, columns], lane.l1[k], lane.l2[k]
    slope -= l2 * w + np.where(w != 0, l1 * np.sign(w), np.clip(slope, -l1, l1))
    if solver.objective.positive:
        slope[(w == 0) & (slope < 0)] = 0
    curvature = upwards * (slope < 0) + downwards * (slope > 0)  # of the rows that resist
    wanted = curvature / all_pulls / solver.geometry.moments.square[columns]
    slots = columns if frame.slots is None else frame.slots[columns]
    promising = slope**2 > 2 * allowed * (l2 + curvature)
    held = promising & (curvature > 0) & (_TOO_STIFF * wanted < solver.easing(k, slots))
    if held.any():
        solver.ease(k, slots[held], wanted[held])
    return bool(held.any())


def _tally(batch: Batch, pulls: np.ndarray, columns: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """By column: all pulls' size, the slope, and the curvature of rows that pull up and down."""
    sums = np.zeros((4, len(columns)))
    sums[0] = np.abs(pulls).sum()
    for at, x, pull in _entries(batch, pulls, columns, centres):
        push, curvature = pull * x, np.abs(pull) * x**2
        amounts = push, curvature * (push > 0), curvature * (push < 0)
        sums[1:] += [np.bincount(at, amount, len(columns)) for amount in amounts]
    return sums


def _entries(
    batch: Batch, pulls: np.ndarray, columns: np.ndarray, centres: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For rows that pull, in blocks: positions among the columns, centred values, and pulls."""
    rows, matrix = np.flatnonzero(pulls), batch.matrix
    if batch.sparse:
        matrix = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    for block in np.array_split(rows, 1 + len(rows) * (batch.n_entries // batch.n_rows) // _BLOCK):
        if batch.sparse:
            part = matrix[block][:, columns].tocoo()
            yield part.col, part.data - centres[part.col], pulls[block[part.row]]
        else:
            at = np.tile(np.arange(len(columns)), len(block))
            values = matrix[block].take(columns, axis=1) - centres
            yield at, values.ravel(), pulls[block].repeat(len(columns))
