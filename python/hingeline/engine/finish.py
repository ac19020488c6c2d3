"""A second-order finish for a lane on which the dual steps are slow.

They crawl when few rows pin the weights down and the penalty hardly helps: small or nearly
separable tables, and L1 with a kinked loss. With few columns, an interior-point method does not.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dsyrk

from hingeline.engine import barrier
from hingeline.engine.dual import DualSolver
from hingeline.engine.problem import lane_targets, lane_weights

MOST_COLUMNS = 4096
_BLOCK = 1 << 19  # values of X that are made dense at a time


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


class _Design:
    """The standardised rows with a column of ones, `copies` times; then any extra rows."""

    def __init__(self, solver: DualSolver, rows: np.ndarray, copies: int):
        batch, geometry = solver.batch, solver.geometry
        assert geometry.moments is not None
        self.batch, self.rows, self.copies = batch, rows, copies
        slots = np.flatnonzero(geometry.stiffness[:-1] > 0)
        self.columns = geometry.frame.columns[slots] if batch.sparse else slots
        self.centres = geometry.frame.centre_by_column(batch.n_columns)[self.columns]
        self.scales = np.sqrt(geometry.moments.square[self.columns] + (1e-8 * self.centres) ** 2)
        self.width = len(self.columns) + 1
        self.unit_rows = 0  # one for each weight, if L1 or a sign acts on them
        self.anchor = np.empty((0, self.width))  # the row x = 0, if the intercept is not free
        self.whole = None
        if len(rows) * self.width <= _BLOCK:
            self.whole = list(self.blocks())

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        if self.whole is not None:
            yield from self.whole
            return
        height = max(_BLOCK // self.width, 1)
        for start in range(0, len(self.rows), height):
            part = slice(start, min(start + height, len(self.rows)))
            values = self.batch.matrix[self.rows[part]]
            values = (
                values[:, self.columns].toarray()
                if self.batch.sparse
                else values.take(self.columns, 1)
            )
            block = np.ones((len(values), self.width))
            np.subtract(values, self.centres, out=block[:, :-1])
            block[:, :-1] /= self.scales
            yield part, block

    def split(self, by_row: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The amounts of the data's rows, summed over the copies; the unit rows'; the anchor's."""
        end = self.copies * len(self.rows)
        data = by_row[:end] if self.copies == 1 else by_row[:end].reshape(self.copies, -1).sum(0)
        return data, by_row[end : end + self.unit_rows], by_row[end + self.unit_rows :]

    def times(self, x: np.ndarray) -> np.ndarray:
        scores = [block @ x for _, block in self.blocks()]
        return np.concatenate([*scores * self.copies, x[: self.unit_rows], self.anchor @ x])

    def transposed_times(self, a: np.ndarray) -> np.ndarray:
        data, units, anchor = self.split(a)
        total = anchor @ self.anchor
        total[: self.unit_rows] += units
        for part, block in self.blocks():
            total += data[part] @ block
        return total

    def gram(self, weights: np.ndarray) -> np.ndarray:
        data, units, anchor = self.split(weights)
        total = (self.anchor.T * anchor) @ self.anchor
        total.reshape(-1)[:: self.width + 1][: self.unit_rows] += units
        for part, block in self.blocks():
            rooted = block * np.sqrt(data[part])[:, None]
            # SciPy's BLAS, as in the factorisation: two pools of threads would fight for the cores.
            total = dsyrk(1.0, rooted.T, 1.0, total, overwrite_c=True)
        return total


def finish(solver: DualSolver, k: int, unit: float, tol: float) -> bool:
    """Put lane k's optimum in the solver's w and duals, or change nothing and return False."""
    batch, objective, lane = solver.batch, solver.objective, solver.lane
    loss = objective.loss
    y = lane_targets(batch, solver.lanes[k])
    weights = lane_weights(batch, solver.lanes[k], y)
    rows = np.arange(batch.n_rows) if weights is None else np.flatnonzero(weights > 0)
    y, s = y[rows], np.ones(len(rows)) if weights is None else weights[rows]
    if not (len(rows) and unit > 0 and loss.lower < loss.upper):
        return False
    design = _Design(solver, rows, 2 if loss.epsilon else 1)

    sign = y if loss.signed_targets else 1.0
    low, high = np.sort([s * sign * loss.lower, s * sign * loss.upper], axis=0)
    target = loss.margin * y - lane.b_origin[k]
    size = s * (np.inf if loss.kinked else np.abs(target).mean() + loss.signed_targets)
    smoothing, zero = loss.smoothing / s, np.zeros(len(s))
    terms = [(target, smoothing, low, high, size)]
    if loss.epsilon:  # epsilon |a| is linear on either side of zero
        terms = [
            (target - loss.epsilon, smoothing, zero, high, size),
            (target + loss.epsilon, smoothing, low, zero, size),
        ]
    if objective.thresholded:
        design.unit_rows = design.width - 1
        limit, zero = lane.l1[k] / design.scales, np.zeros(design.unit_rows)
        upper = limit + (np.inf if objective.positive else 0)
        terms.append((zero, zero, -limit, upper, limit + np.minimum(high - low, size).mean()))
    if not objective.free_intercept:
        design.anchor = np.append(-design.centres / design.scales, 1.0)[None]
        bound = lane.anchor_bound[k] or np.inf
        softness = (
            lane.anchor_smoothing[k] + 1e-13 * np.vdot(design.anchor, design.anchor) / s.sum()
        )
        terms.append(([0.0], [softness], [-bound], [bound], [bound if bound < np.inf else 1.0]))
    cost = np.append(-design.centres / design.scales, 1.0)
    cost *= objective.intercept_cost * solver.divisor[k]
    ridge = np.append(lane.l2[k] / design.scales**2, 0.0)
    with np.errstate(all="ignore"):
        solution = barrier.minimise(
            design,
            barrier.Terms(*map(np.concatenate, zip(*terms, strict=True))),
            ridge,
            cost,
            unit,
            tol,
        )
    if solution is None:
        return False

    x, (duals, unit_duals, anchor_dual) = solution[0], design.split(solution[1])
    w = x[:-1]
    if objective.thresholded:  # of a weight and its dual's slack, one is on its way to zero
        slack = np.minimum(unit_duals + limit, upper - unit_duals)
        w = np.where(
            np.abs(w) / (np.abs(target).mean() or 1) > slack / (limit + np.abs(unit_duals)), w, 0
        )
    solver.coef[k] = 0
    solver.coef[k, design.columns] = w / design.scales
    lane.b[k] = x[-1] + lane.b_origin[k]
    solver.duals[rows, k] = sign * np.clip(sign * duals / s, loss.lower, loss.upper)
    if len(anchor_dual):
        at_bound = abs(anchor_dual[0]) > (1 - 1e-6) * bound
        lane.anchor_dual[k] = np.copysign(bound, anchor_dual[0]) if at_bound else anchor_dual[0]
    return True
