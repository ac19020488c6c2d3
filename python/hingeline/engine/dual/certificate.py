"""A lower bound on the optimum, from the duals made feasible."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.problem import targets_and_weights
from hingeline.engine.settings import Objective

_BLOCK = 1 << 14


class Duals(NamedTuple):
    """Those of some rows. What its methods return adds up over the rows."""

    batch: Batch
    values: np.ndarray
    lanes: np.ndarray
    objective: Objective

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Duals, targets and weights, rows by lanes, in pieces that stay in the cache."""
        for start in range(0, self.batch.n_rows, height := 1 + _BLOCK // len(self.lanes)):
            rows = slice(start, start + height)
            yield self.values[rows], *targets_and_weights(self.batch, self.lanes, rows)

    def imbalance(self) -> np.ndarray:
        """By lane, the net and the gross pull. With coupled lanes, each class's pull."""
        batch, n_lanes = self.batch, len(self.lanes)
        if self.objective.loss.couples_lanes:
            pulls = self.values if batch.weights is None else self.values * batch.weights[:, None]
            return np.stack([np.bincount(batch.targets, lane, n_lanes) for lane in pulls.T], axis=1)
        sums = np.zeros((2, n_lanes))
        for a, _, weights in self.pieces():
            sums += _total(a, weights), _total(np.abs(a), weights)
        return sums

    def balance(self, imbalance: np.ndarray) -> None:
        """Shrink the duals, until over all rows each lane's sum to 0."""
        if self.objective.loss.couples_lanes:
            self.values[:] *= _class_factors(imbalance)[self.batch.targets, None]
            return
        # t (|a| + sign a) / 2 off each dual is t (gross + |net|) / 2 off the heavier side.
        net, gross = imbalance
        cut = net / (gross + np.abs(net) + 1e-300)
        for a in np.array_split(self.values, 1 + self.values.size // _BLOCK):
            a -= cut * np.abs(a) + np.abs(cut) * a

    def weigh(self) -> np.ndarray:
        """Turn the duals a into pulls s a. Return their sum, `linear` and `quadratic`.

        At theta a, the loss's part of the bound is theta linear - theta^2 quadratic.
        """
        loss = self.objective.loss
        total, linear, quadratic = sums = np.zeros((3, len(self.lanes)))
        for a, y, weights in self.pieces():
            pulls = weights * a
            quadratic += loss.smoothing / 2 * _total(pulls, a)
            linear += _total(pulls, y > 0) if loss.couples_lanes else loss.margin * _total(pulls, y)
            if loss.epsilon:
                linear -= loss.epsilon * np.abs(pulls).sum(axis=0)
            a[:] = pulls
        total[:] = np.einsum("ik->k", self.values)
        return sums


def lower_bound(solver: DualSolver) -> np.ndarray:
    """By lane, for a piecewise quadratic or Crammer-Singer loss and pure L1 or L2.

    By weak duality, any a within the loss's bounds that sums to 0 under a free intercept gives
    -sum s L*(-a) - R*(X'(s a)). This uses up the solver: its w and duals are overwritten.
    """
    duals = Duals(solver.batch, solver.duals, solver.lanes, solver.objective)
    if balanced := solver.objective.free_intercept:
        duals.balance(duals.imbalance())
    sums = duals.weigh()
    if solver.geometry.moments is None and not balanced:
        solver.coef *= solver.lane.l2[:, None]  # without a proximal term, w is X' pulls / l2
    else:
        solver.w[:] = 0
        solver.core.combine()
    return bound_from(solver, sums)


def bound_from(solver: DualSolver, sums: np.ndarray) -> np.ndarray:
    """From what `weigh` gave for all rows, with X' pulls in the solver's w."""
    objective, lane, frame = solver.objective, solver.lane, solver.geometry.frame
    total, linear, quadratic = sums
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
    if objective.loss.couples_lanes:
        linear, quadratic = (np.full_like(part, part.mean()) for part in (linear, quadratic))
    theta = np.clip(linear / np.maximum(2 * quadratic, np.abs(linear) * 1e-9 + 1e-300), 0, most)
    return theta * (linear - theta * quadratic)


def _total(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ik,ik->k", first, second)


def _class_factors(flow: np.ndarray) -> np.ndarray:
    """A factor in [0, 1] for each class's rows, after which every lane's pulls sum to 0."""
    # Class c's rows draw flow[c, k] from lane k. Balance is a Markov chain's stationary state.
    idle = ~flow.any(axis=1)
    factors = np.abs(np.linalg.svd(flow.T)[2][-1])
    if idle.any() or np.abs(factors @ flow).max() > 1e-12 * np.abs(flow).max():
        return np.zeros(len(flow))
    return factors / factors.max()
