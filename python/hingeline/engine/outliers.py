"""Frees weights that a few huge values hold still.

A sentinel such as 999999 sets its column's stiffness. If its row ends up safely classified, that
stiffness is far too high for the rows that matter: the weight barely moves, and the lane looks
converged, or crawls. So before a lane stops, and now and then if it does not, its heavy-tailed
columns are measured on the rows that resist.
"""

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual import DualSolver
from hingeline.engine.frame import Frame, column_sums

_HEAVY_KURTOSIS = 4  # of the non-zeros; a normal distribution has 3
_TOO_STIFF = 10


def heavy_columns(solver: DualSolver) -> np.ndarray:
    """Those whose size is due to their largest values. Only a classifier can ignore them."""
    moments, objective = solver.geometry.moments, solver.objective
    if moments is None or not objective.loss.signed_targets or objective.intercept_cost:
        return np.empty(0, np.intp)
    heavy = moments.fourth * moments.density > _HEAVY_KURTOSIS * moments.square**2
    return np.flatnonzero(heavy & (moments.square > 0))


def ease(solver: DualSolver, k: int, columns: np.ndarray, allowed: float) -> bool:
    """Refit lane k's stiffness in these columns, if that promises to gain more than `allowed`."""
    frame, lane = solver.geometry.frame, solver.lane
    assert solver.geometry.moments is not None
    if lane.penalty_gap[k] <= allowed:  # L2 bounds what all the columns could gain
        return False
    centres = frame.centre_by_column(solver.batch.n_columns)[columns]
    if (sums := solver.sum_pulls(_tally, k, frame, columns)) is None:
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


def _tally(batch: Batch, pulls: np.ndarray, frame: Frame, columns: np.ndarray) -> np.ndarray:
    """By column: all pulls' size, the slope, and the curvature of rows that pull up and down."""
    pulls = np.ascontiguousarray(pulls)
    sums = column_sums(batch, frame, np.flatnonzero(pulls).astype(np.int32), pulls)[:, columns]
    sums[0] = np.abs(pulls).sum()
    return sums
