"""A second-order finish for a lane on which the dual steps are slow.

They crawl when few rows pin the weights down and the penalty hardly helps: small or nearly
separable tables, and L1 with a kinked loss. With few columns, an interior-point method does not.
"""

import numpy as np

from hingeline.engine import barrier
from hingeline.engine.barrier import Terms
from hingeline.engine.design import Design
from hingeline.engine.dual import DualSolver
from hingeline.engine.losses import Loss
from hingeline.engine.problem import lane_targets

MOST_COLUMNS = 4096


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
    # In nanoseconds, roughly: 20 steps of overhead, vector work, Gram matrix and factorisation.
    step = 1.5e5 + n_rows * (100 + 6 * n_columns + n_columns**2 / 50) + n_columns**3 / 100
    return 20 * step / (20 + batch.n_entries / batch.n_rows * (2 if batch.sparse else 0.5))


def finish(solver: DualSolver, k: int, unit: float, tol: float) -> bool:
    """Put lane k's optimum in the solver's w and duals, or change nothing and return False."""
    batch, objective, lane, loss = (
        solver.batch,
        solver.objective,
        solver.lane,
        solver.objective.loss,
    )
    y = lane_targets(batch, solver.lanes[k])
    weights = solver.row_weights(k, y)
    rows = np.arange(batch.n_rows) if weights is None else np.flatnonzero(weights > 0)
    y, s = y[rows], np.ones(len(rows)) if weights is None else weights[rows]
    if not (len(rows) and unit > 0 and loss.lower < loss.upper):
        return False
    sign, target = y if loss.signed_targets else 1.0, loss.margin * y - lane.b_origin[k]
    parts = _loss_terms(loss, target, sign, s)
    design = Design(solver, rows, len(parts))

    # L1, a sign and a penalised intercept are losses too, each on a row of its own.
    if objective.thresholded:
        design.unit_rows = design.width - 1
        limit, zero = lane.l1[k] / design.scales, np.zeros(design.unit_rows)
        size = limit + np.minimum(parts[0].high - parts[-1].low, parts[0].size).mean()
        units = Terms(zero, zero, -limit, limit + (np.inf if objective.positive else 0), size)
        parts.append(units)
    bound = lane.anchor_bound[k] or np.inf
    if not objective.free_intercept:
        design.anchor = design.origin[None]
        # An anchor that is rigid would be lost in the damping of the factorisation.
        softness = max(lane.anchor_smoothing[k], 1e-8 * (design.origin @ design.origin) / s.sum())
        parts.append(
            Terms(*np.array([[0, softness, -bound, bound, bound if bound < np.inf else 1]]).T)
        )

    terms = Terms(*map(np.concatenate, zip(*parts, strict=True)))
    ridge = np.append(lane.l2[k] / design.scales**2, 0.0)
    cost = objective.intercept_cost * solver.divisor[k] * design.origin
    with np.errstate(all="ignore"):
        solution = barrier.minimise(design, terms, ridge, cost, unit, tol)
    if solution is None:
        return False

    x, (duals, unit_duals, anchor_duals) = solution[0], design.split(solution[1])
    w = x[:-1]
    if objective.thresholded:  # of a weight and its dual's slack, one is on its way to zero
        slack = np.minimum(unit_duals - units.low, units.high - unit_duals) / units.size
        w = np.where(np.abs(w) / (np.abs(target).mean() or 1) > slack, w, 0)
    solver.coef[k] = 0
    solver.coef[k, design.columns] = w / design.scales
    lane.b[k] = x[-1] + lane.b_origin[k]
    solver.duals[rows, k] = sign * np.clip(sign * duals / s, loss.lower, loss.upper)
    for a in anchor_duals:
        lane.anchor_dual[k] = np.copysign(bound, a) if abs(a) > (1 - 1e-6) * bound else a
    return True


def _loss_terms(
    loss: Loss, target: np.ndarray, sign: np.ndarray | float, s: np.ndarray
) -> list[Terms]:
    """With the weights folded into the duals. An epsilon needs one term for each sign."""
    low, high = np.sort([s * sign * loss.lower, s * sign * loss.upper], axis=0)
    size = s * (np.inf if loss.kinked else np.abs(target).mean() + loss.signed_targets)
    smoothing, zero = loss.smoothing / s, np.zeros(len(s))
    if not loss.epsilon:
        return [Terms(target, smoothing, low, high, size)]
    return [
        Terms(target - loss.epsilon, smoothing, zero, high, size),
        Terms(target + loss.epsilon, smoothing, low, zero, size),
    ]
