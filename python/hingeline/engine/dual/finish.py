"""A second-order finish for a lane on which the dual steps are slow.

They crawl when few rows pin the weights down and the penalty hardly helps: small or nearly
separable tables, and L1 with a kinked loss. With few columns, an interior-point method does not.
"""

import numpy as np

from hingeline import _core
from hingeline.engine.dual.design import Design
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.losses import Loss
from hingeline.engine.problem import lane_targets

MOST_COLUMNS = 4096
TARGET, SMOOTHING, LOW, HIGH, SIZE = range(5)  # the lines of terms, as in hl_barrier


def cost_in_visits(solver: DualSolver) -> float:
    """What finishing one lane costs, in dual visits to a row; infinite if it cannot be done."""
    batch, geometry = solver.batch, solver.geometry
    n_columns, n_rows = len(geometry.stiffness), len(solver.order)
    if (
        solver.objective.loss.family != "quadratic"
        or geometry.moments is None
        or n_columns > MOST_COLUMNS
    ):
        return np.inf
    n_columns = int(np.count_nonzero(geometry.stiffness))
    # In nanoseconds, roughly: 20 steps of overhead, vector work, Gram matrix and factorisation.
    step = 5e3 + n_rows * (50 + 6 * n_columns + n_columns**2 / 50) + n_columns**3 / 100
    return 20 * step / (20 + batch.n_entries / batch.n_rows * (2 if batch.sparse else 0.5))


def finish(solver: DualSolver, lanes: list[int], units: np.ndarray, tol: float) -> list[int]:
    """Put these lanes' optima in the solver's w and duals, and list those that it found."""
    batch, design, solved = solver.batch, None, []
    for k in lanes:
        y = lane_targets(batch, solver.lanes[k])
        weights = solver.row_weights(k, y)
        rows = np.arange(batch.n_rows) if weights is None else np.flatnonzero(weights > 0)
        if not (len(rows) and units[k] > 0):
            continue
        if design is None or len(rows) != len(design.rows) or (rows != design.rows).any():
            design = Design(solver, rows)
        s = 1.0 if weights is None else weights[rows]
        if _solve(solver, k, design, y[rows], s, units[k], tol):
            solved.append(k)
    return solved


def _solve(
    solver: DualSolver,
    k: int,
    design: Design,
    y: np.ndarray,
    s: np.ndarray | float,
    unit: float,
    tol: float,
) -> bool:
    objective, lane, loss = solver.objective, solver.lane, solver.objective.loss
    if not loss.lower < loss.upper:
        return False
    sign, target = y if loss.signed_targets else 1.0, loss.margin * y - lane.b_origin[k]
    terms = rows = _loss_terms(loss, target, sign, s)

    # L1, a sign and a penalised intercept are losses too, each on a row of its own.
    if objective.thresholded:
        units, limit = np.zeros((5, design.n_units)), lane.l1[k] / design.scales
        units[LOW], units[HIGH] = -limit, limit + (np.inf if objective.positive else 0)
        ranges = rows[HIGH, : len(y)] - rows[LOW, -len(y) :]
        units[SIZE] = limit + np.minimum(ranges, rows[SIZE, : len(y)]).mean()
        terms = np.concatenate([terms, units], axis=1)
    bound = lane.anchor_bound[k] or np.inf
    if design.anchor is not None:
        # An anchor that is rigid would be lost in the damping of the factorisation.
        weight = s * len(y) if isinstance(s, float) else s.sum()
        softness = max(lane.anchor_smoothing[k], 1e-8 * (design.anchor @ design.anchor) / weight)
        anchor = [[0], [softness], [-bound], [bound], [bound if bound < np.inf else 1]]
        terms = np.concatenate([terms, anchor], axis=1)

    ridge = np.zeros(design.width)
    ridge[:-1] = lane.l2[k] / design.scales**2
    cost = objective.intercept_cost * solver.divisor[k] * design.origin
    if (solution := _core.barrier_minimum(design, terms, ridge, cost, unit, tol)) is None:
        return False

    x, (pulls, unit_duals, anchor_duals) = solution[0], design.split(solution[1])
    w = x[:-1]
    if objective.thresholded:  # of a weight and its dual's slack, one is on its way to zero
        slack = np.minimum(unit_duals - units[LOW], units[HIGH] - unit_duals) / units[SIZE]
        w = np.where(np.abs(w) / (np.abs(target).mean() or 1) > slack, w, 0)
    solver.coef[k] = 0
    solver.coef[k, design.columns] = w / design.scales
    lane.b[k] = x[-1] + lane.b_origin[k] + (w / design.scales) @ design.dropped_centres
    duals = sign * np.minimum(np.maximum(sign * pulls / s, loss.lower), loss.upper)
    solver.duals[design.rows, k], lane.dual_square[k] = duals, duals @ pulls
    for a in anchor_duals:
        lane.anchor_dual[k] = np.copysign(bound, a) if abs(a) > (1 - 1e-6) * bound else a
    return True


def _loss_terms(
    loss: Loss, target: np.ndarray, sign: np.ndarray | float, s: np.ndarray | float
) -> np.ndarray:
    """With the weights folded into the duals. An epsilon needs one term for each sign."""
    terms, ends = np.empty((5, len(target))), (sign * (s * loss.lower), sign * (s * loss.upper))
    terms[TARGET], terms[SMOOTHING] = target, loss.smoothing / s
    terms[LOW], terms[HIGH] = np.minimum(*ends), np.maximum(*ends)
    terms[SIZE] = s * (np.inf if loss.kinked else np.abs(target).mean() + loss.signed_targets)
    if not loss.epsilon:
        return terms
    above, below = terms, terms.copy()
    above[TARGET], above[LOW] = target - loss.epsilon, 0
    below[TARGET], below[HIGH] = target + loss.epsilon, 0
    return np.concatenate([above, below], axis=1)
