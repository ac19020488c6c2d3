"""Finds weights that huge values hold still.

A sentinel such as 999999 sets its column's stiffness. If its rows end up safely classified, that
stiffness is far too high for the rows that matter: the weight barely moves, and the lane looks
converged, or crawls. So before a lane stops, and now and then if it does not, its columns are
measured on the rows that pull. If the sentinels are few, the column is eased. If they are so many
as to have drawn its centre away too, that would not help, and the lane must go on to the finish.
"""

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual import DualSolver
from hingeline.engine.frame import Frame, column_sums

_HEAVY_KURTOSIS = 4  # of the non-zeros; a normal distribution has 3
_TOO_STIFF = 10
_FAR_TOO_STIFF = 300


def may_hold(solver: DualSolver) -> bool:
    """Only a classifier can ignore large values, and only a proximal term can be too stiff."""
    objective = solver.objective
    classifies = objective.loss.signed_targets and not objective.intercept_cost
    return classifies and solver.geometry.moments is not None


def release(solver: DualSolver, k: int, allowed: float, can_finish: bool) -> bool:
    """Ease lane k where that helps. Return whether a held weight could gain more than `allowed`."""
    frame, moments, lane = solver.geometry.frame, solver.geometry.moments, solver.lane
    assert moments is not None
    if _l2_bounds_the_gain(solver, k, moments.square.max(), allowed):
        return False
    columns = np.flatnonzero(moments.square > 0)
    if (sums := solver.sum_pulls(_tally, k, frame, columns)) is None:
        return True  # the lane has yet to be checked
    all_pulls, net_pull = sums[:2]
    if not all_pulls:
        return False
    offsets, pushes, upwards, downwards = sums[2:].reshape(4, -1)
    density, _, square, fourth = (moment[columns] for moment in moments)
    slots = columns if frame.slots is None else frame.slots[columns]
    assumed = all_pulls * square * solver.easing(k, slots)  # the curvature behind the stiffness

    def promising(slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        return slope**2 > 2 * allowed * (lane.l2[k] + curvature)

    centres = frame.centre_by_column(solver.batch.n_columns)[columns]
    slope = _net_of_penalty(solver, k, columns, pushes - lane.anchor_dual[k] * centres)
    resisting = upwards * (slope < 0) + downwards * (slope > 0)
    heavy = fourth * density > _HEAVY_KURTOSIS * square**2
    held = (
        heavy & promising(slope, resisting) & (resisting > 0) & (_TOO_STIFF * resisting < assumed)
    )
    if held.any():
        solver.ease(k, slots[held], resisting[held] / (all_pulls * square[held]))
        return True
    if not solver.objective.free_intercept:
        return False

    # The intercept can follow, so that a weight turns about the mean of the rows that pull.
    mean = offsets / all_pulls
    slope = _net_of_penalty(solver, k, columns, pushes - net_pull * mean)
    about_mean = np.maximum(upwards + downwards - offsets * mean, 0)
    stuck = _FAR_TOO_STIFF * about_mean < assumed
    if can_finish and lane.l2[k]:
        # A sentinel that barely pulls resists no move to its safe side. The finish can tell.
        about_mean[offsets * mean > _FAR_TOO_STIFF * about_mean] = 0
    return bool((stuck & promising(slope, about_mean)).any())


def _l2_bounds_the_gain(solver: DualSolver, k: int, largest_square: float, allowed: float) -> bool:
    """Also for a column measured from another centre, where the net pull adds to its slope."""
    lane = solver.lane
    net_square = lane.b_residual[k] * lane.kappa[k] * solver.geometry.stiffness[-1]
    return (
        lane.penalty_gap[k] <= allowed and net_square * largest_square <= 2 * lane.l2[k] * allowed
    )


def _net_of_penalty(
    solver: DualSolver, k: int, columns: np.ndarray, pushes: np.ndarray
) -> np.ndarray:
    """What the penalty and the sign leave of the rows' pushes, on weights that are all but 0."""
    w, l1, l2 = solver.coef[k, columns], solver.lane.l1[k], solver.lane.l2[k]
    slope = pushes - l2 * w
    slope -= np.clip(slope, -l1, l1)
    if solver.objective.positive:
        slope[(w == 0) & (slope < 0)] = 0
    return slope


def _tally(batch: Batch, pulls: np.ndarray, frame: Frame, columns: np.ndarray) -> np.ndarray:
    """The sums of |p| and of p, and then the four of csrc/kernels/moments.h for these columns."""
    pulls = np.ascontiguousarray(pulls)
    sums = column_sums(batch, frame, np.flatnonzero(pulls).astype(np.int32), pulls)
    return np.append([np.abs(pulls).sum(), pulls.sum()], sums[:, columns])
