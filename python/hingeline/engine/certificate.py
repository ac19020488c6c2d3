"""A lower bound on the optimum, from the duals made feasible."""

import numpy as np

from hingeline.engine.dual import DualSolver
from hingeline.engine.problem import NEGATIVE_WEIGHT, OUTPUT, POSITIVE_WEIGHT


def lower_bound(solver: DualSolver) -> np.ndarray:
    """By lane, for a piecewise quadratic or Crammer-Singer loss and pure L1 or L2.

    By weak duality, any a within the loss's bounds that sums to 0 under a free intercept gives
    -sum s L*(-a) - R*(X'(s a)). This uses up the solver: its w and duals are overwritten.
    """
    batch, objective, lane, duals = solver.batch, solver.objective, solver.lane, solver.duals
    loss = objective.loss
    if batch.targets.dtype == np.int32:
        y = np.where(batch.targets[:, None] == solver.lanes[:, OUTPUT].astype(np.int32), 1.0, -1.0)
    else:
        y = batch.targets.reshape(batch.n_rows, -1)[:, solver.group]
    weights = np.ones((1, 1)) if batch.weights is None else batch.weights[:, None]
    if (solver.lanes[:, POSITIVE_WEIGHT:] != 1).any():
        weights = weights * np.where(y > 0, *solver.lanes[:, [POSITIVE_WEIGHT, NEGATIVE_WEIGHT]].T)
    if objective.free_intercept and loss.couples_lanes:
        duals *= _balance_classes(batch.targets, weights * duals)[batch.targets, None]
    elif objective.free_intercept:
        _balance_signs(duals, weights)

    # At theta a, the loss's part is theta linear - theta^2 quadratic.
    quadratic = loss.smoothing / 2 * _total(weights * duals, duals)
    duals *= weights
    linear = _total(duals, y > 0) if loss.couples_lanes else loss.margin * _total(duals, y)
    if loss.epsilon:
        linear -= loss.epsilon * np.abs(duals).sum(axis=0)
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


def _balance_signs(duals: np.ndarray, weights: np.ndarray) -> None:
    """Shrink the duals of the heavier sign until each lane's sum to 0."""
    upward = np.maximum(duals, 0)
    duals -= upward
    up, down = _total(upward, weights), -_total(duals, weights)
    both = np.minimum(up, down)
    duals *= both / np.maximum(down, 1e-300)
    duals += upward * (both / np.maximum(up, 1e-300))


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
