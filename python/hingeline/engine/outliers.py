"""Frees weights that a few huge values hold still.

A sentinel such as 999999 sets its column's stiffness. If its row ends up safely classified, that
stiffness is far too high for the rows that matter: the weight barely moves, and the lane looks
converged. So before a lane stops, its heavy-tailed columns are measured on the rows that resist.
"""

from collections.abc import Iterator

import numpy as np

from hingeline.engine.dual import DualSolver
from hingeline.engine.problem import lane_targets

_HEAVY_KURTOSIS = 50
_TOO_STIFF = 10
_BLOCK = 1 << 18


def heavy_columns(solver: DualSolver) -> np.ndarray:
    """Those whose size is due to a few of their non-zeros. Only a classifier can ignore them."""
    moments, objective = solver.geometry.moments, solver.objective
    if moments is None or not objective.loss.signed_targets or objective.intercept_cost:
        return np.empty(0, np.intp)
    kurtosis = min(_HEAVY_KURTOSIS, len(solver.order) / 4)
    heavy = moments.fourth * moments.density > kurtosis * moments.square**2
    return np.flatnonzero(heavy & (moments.square > 0))


def ease(solver: DualSolver, k: int, columns: np.ndarray, allowed: float) -> bool:
    """Refit lane k's stiffness in these columns, if that promises to gain more than `allowed`."""
    batch, frame, lane = solver.batch, solver.geometry.frame, solver.lane
    assert solver.geometry.moments is not None
    weights = solver.row_weights(k, lane_targets(batch, solver.lanes[k]))
    pulls = solver.duals[:, k] * (1.0 if weights is None else weights)
    if not pulls.any():
        return False
    slope = -lane.anchor_dual[k] * frame.centre_by_column(batch.n_columns)[columns]
    for at, x, pull in _entries(solver, columns, pulls):
        slope += np.bincount(at, pull * x, len(columns))
    w, l1, l2 = solver.coef[k, columns], lane.l1[k], lane.l2[k]
    slope -= l2 * w + np.where(w != 0, l1 * np.sign(w), np.clip(slope, -l1, l1))
    if solver.objective.positive:
        slope[(w == 0) & (slope < 0)] = 0
    curvature = np.zeros(len(columns))
    for at, x, pull in _entries(solver, columns, pulls):
        resisting = pull * x * slope[at] < 0
        curvature += np.bincount(at, np.abs(pull) * x**2 * resisting, len(columns))
    wanted = curvature / np.abs(pulls).sum() / solver.geometry.moments.square[columns]
    slots = columns if frame.slots is None else frame.slots[columns]
    promising = slope**2 > 2 * allowed * (l2 + curvature)
    held = promising & (curvature > 0) & (_TOO_STIFF * wanted < solver.easing(k, slots))
    if held.any():
        solver.ease(k, slots[held], wanted[held])
    return bool(held.any())


def _entries(
    solver: DualSolver, columns: np.ndarray, pulls: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For rows that pull, in blocks: positions among the columns, centred values, and pulls."""
    batch, rows = solver.batch, np.flatnonzero(pulls)
    centres = solver.geometry.frame.centre_by_column(batch.n_columns)[columns]
    for block in np.array_split(rows, 1 + len(rows) * (batch.n_entries // batch.n_rows) // _BLOCK):
        if batch.sparse:
            part = batch.matrix[block][:, columns].tocoo()
            yield part.col, part.data - centres[part.col], pulls[block[part.row]]
        else:
            at = np.tile(np.arange(len(columns)), len(block))
            values = batch.matrix[block].take(columns, axis=1) - centres
            yield at, values.ravel(), pulls[block].repeat(len(columns))
