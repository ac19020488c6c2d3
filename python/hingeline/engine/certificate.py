"""A lower bound on the optimum, from the duals made feasible."""

from collections.abc import Iterator

import numpy as np

from hingeline.engine.dual import DualSolver
from hingeline.engine.problem import NEGATIVE_WEIGHT, OUTPUT, POSITIVE_WEIGHT

_BLOCK = 1 << 14


def lower_bound(solver: DualSolver) -> np.ndarray:
    """By lane, for a piecewise quadratic or Crammer-Singer loss and pure L1 or L2.

    By weak duality, any a within the loss's bounds that sums to 0 under a free intercept gives
    -sum s L*(-a) - R*(X'(s a)). This uses up the solver: its w and duals are overwritten.
    """
    objective, lane, duals, loss = (
        solver.objective,
        solver.lane,
        solver.duals,
        solver.objective.loss,
    )
    if objective.free_intercept and loss.couples_lanes:
        classes, weights = solver.batch.targets, solver.batch.weights
        pulls = duals if weights is None else duals * weights[:, None]
        duals *= _balance_classes(classes, pulls)[classes, None]
    elif objective.free_intercept:
        _balance_signs(solver)

    # At theta a, the loss's part is theta linear - theta^2 quadratic.
    linear, quadratic = np.zeros((2, len(solver.lanes)))
    for a, y, weights in _blocks(solver):
        pulls = weights * a
        quadratic += loss.smoothing / 2 * _total(pulls, a)
        linear += _total(pulls, y > 0) if loss.couples_lanes else loss.margin * _total(pulls, y)
        if loss.epsilon:
            linear -= loss.epsilon * np.abs(pulls).sum(axis=0)
        a[:] = pulls
    solver.w[:] = 0
    solver.core.combine()
    total, frame = np.einsum("ik->k", duals), solver.geometry.frame
    if not objective.free_intercept:  # the rows were centred, and the duals need not sum to 0
        solver.coef[:, frame.centred_columns] += np.outer(total, frame.centres[: frame.n_centred])
    pull_on_intercept = total * (objective.intercept_scaling or 0)
    if objective.l1:
        largest = np.maximum(np.abs(solver.coef).max(axis=1), np.abs(pull_on_intercept))
        most = lane.l1 / np.maximum(largest, lane.l1)
    else:
        most = np.ones(len(linear))
        square = np.einsum("kj,kj->k", solver.coef, solver.coef) + pull_on_intercept**2
        quadratic += square / (2 * lane.l2)
    if loss.couples_lanes:
        linear, quadratic = (np.full_like(part, part.mean()) for part in (linear, quadratic))
    theta = np.clip(linear / np.maximum(2 * quadratic, np.abs(linear) * 1e-9 + 1e-300), 0, most)
    return theta * (linear - theta * quadratic)


def _total(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ik,ik->k", first, second)


def _blocks(solver: DualSolver) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Duals, targets and weights, rows by lanes, in pieces that stay in the cache."""
    batch, lanes = solver.batch, solver.lanes
    for start in range(0, batch.n_rows, height := 1 + _BLOCK // len(lanes)):
        rows = slice(start, start + height)
        if batch.targets.dtype == np.int32:
            y = (batch.targets[rows, None] == lanes[:, OUTPUT].astype(np.int32)) * 2.0 - 1.0
        else:
            y = batch.targets.reshape(batch.n_rows, -1)[rows, solver.group]
        weights = np.ones((1, 1)) if batch.weights is None else batch.weights[rows, None]
        if (lanes[:, POSITIVE_WEIGHT:] != 1).any():
            weights = weights * np.where(
                y > 0, lanes[:, POSITIVE_WEIGHT], lanes[:, NEGATIVE_WEIGHT]
            )
        yield solver.duals[rows], y, weights


def _balance_signs(solver: DualSolver) -> None:
    """Shrink the duals of the heavier sign until each lane's sum to 0."""
    net, gross = np.zeros((2, len(solver.lanes)))
    for a, _, weights in _blocks(solver):
        net += _total(a, weights)
        gross += _total(np.abs(a), weights)
    # Taking t (|a| + sign a) / 2 off each dual takes t (gross + |net|) / 2 off the heavier side.
    cut = net / (gross + np.abs(net) + 1e-300)
    for a in np.array_split(solver.duals, 1 + solver.duals.size // _BLOCK):
        a -= cut * np.abs(a) + np.abs(cut) * a


def _balance_classes(classes: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """A factor in [0, 1] for each class's rows, after which every lane's pulls sum to 0."""
    n_classes = pulls.shape[1]
    # Class c's rows draw flow[c, k] from lane k. Balance is a Markov chain's stationary state.
    flow = np.stack([np.bincount(classes, lane, n_classes) for lane in pulls.T], axis=1)
    idle = ~flow.any(axis=1)
    factors = np.abs(np.linalg.svd(flow.T)[2][-1])
    if idle.any() or np.abs(factors @ flow).max() > 1e-12 * np.abs(flow).max():
        return np.zeros(n_classes)
    return factors / factors.max()
