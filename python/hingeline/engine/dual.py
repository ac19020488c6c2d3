"""Dual coordinate ascent in a proximal loop, for one group of lanes. See csrc/dual.h."""

from typing import Any

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned_zeros, round_up
from hingeline.engine.geometry import Geometry
from hingeline.engine.problem import Weights
from hingeline.engine.settings import Objective

_KAPPA_RANGE = 1e6  # either way from the first value
_LEAST_GAIN_SHARE = 0.01


class LaneScalars:
    """The fields of hl_dual_lane, each as a vector over the lanes."""

    def __init__(self, scalars: np.ndarray):
        self.__dict__.update(zip(_core.DUAL_SCALARS, scalars.T, strict=True))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


def bytes_per_lane(batch: Batch, geometry: Geometry) -> int:
    return 8 * (batch.n_rows + batch.n_columns + 5 * len(geometry.stiffness))


class DualSolver:
    """All amounts are sums over the rows; `divisor` turns them into the objective's units."""

    def __init__(
        self,
        batch: Batch,
        rows: np.ndarray,
        lanes: np.ndarray,
        group: slice,
        objective: Objective,
        geometry: Geometry,
        start: Weights | None,
    ):
        self.batch, self.objective, self.geometry, self.group = batch, objective, geometry, group
        self.lanes, self.divisor = lanes[group], geometry.divisor[group]
        self.order, self.room = rows.copy(), np.empty(4 * len(rows), np.int64)
        # A first sweep reads a row once for all lanes, whereas each lane repeats rows of its own.
        import os;self.repeats = len(rows) / (1 if objective.loss.couples_lanes else len(lanes) ** float(os.environ.get('RP',0.5)))
        n_lanes, n_slots = len(self.lanes), len(geometry.stiffness) - 1
        self.scalars = np.zeros((n_lanes, len(_core.DUAL_SCALARS)))
        self.lane = lane = LaneScalars(self.scalars)
        self.duals = np.zeros((batch.n_rows, n_lanes))
        if batch.sparse:
            stride = round_up(n_lanes, _core.LANE_BLOCK) if n_lanes > 1 else 1
            self.w = aligned_zeros(batch.n_columns, stride)
            self.coef = self.w.T[:n_lanes]
        else:
            self.w = aligned_zeros(n_lanes, round_up(batch.n_columns, _core.PADDING))
            self.coef = self.w[:, : batch.n_columns]
        stride = _core.slot_stride(n_slots)
        by_slot = aligned_zeros(5 * n_lanes, stride).reshape(5, n_lanes, stride)
        self.z, self.h, self.centre, self.momentum, self.mean = by_slot
        self.stiffness = np.full(stride, np.inf)
        np.copyto(
            self.stiffness[:n_slots], geometry.stiffness[:-1], where=geometry.stiffness[:-1] > 0
        )
        lane.active[:] = 1
        lane.next_kappa[:] = geometry.kappa[group]
        lane.l1[:], lane.l2[:] = objective.l1 * self.divisor, objective.l2 * self.divisor
        if objective.fit_intercept or geometry.frame.n_centred:
            self.stiffness[-1] = geometry.stiffness[-1]
            self._set_anchor()
        if geometry.moments is None:
            self.h[:, 0] = 1 / lane.l2
        self._place_start(start)
        self.core = _core.Dual(batch, self, objective, geometry.frame)

    def _set_anchor(self) -> None:
        lane, scaling = self.lane, self.objective.intercept_scaling
        if not self.objective.fit_intercept:
            lane.anchor_bound[:] = np.inf
        elif scaling is not None and self.objective.l1:
            lane.anchor_bound[:] = lane.l1 / scaling
        elif scaling is not None:
            lane.anchor_bound[:], lane.anchor_smoothing[:] = np.inf, scaling**2 / lane.l2

    def _place_start(self, start: Weights | None) -> None:
        geometry, objective = self.geometry, self.objective
        frame, n_slots = geometry.frame, len(geometry.stiffness) - 1
        slots = frame.columns if self.batch.sparse else slice(None)
        if objective.free_intercept and not objective.loss.signed_targets:
            mean = geometry.targets.mean[self.group]
            origin = (
                np.log(np.maximum(mean, 1e-100)) if objective.loss.family == "poisson" else mean
            )
            self.lane.intercept_origin[:] = self.centre[:, -1] = origin
        if objective.intercept_cost and objective.fit_intercept:
            # Equal duals balance the intercept's cost, and put w at the mean row.
            assert geometry.moments is not None
            mean_row = (frame.centre_by_column(self.batch.n_columns) + geometry.moments.mean)[slots]
            self.duals[:] = objective.intercept_cost
            self.z[:, :n_slots] = objective.intercept_cost * self.divisor[:, None] * mean_row
            self.centre[:, :n_slots] = mean_row
        if start is not None:
            coef = start.coef[self.group]
            self.centre[:, :n_slots] = coef[:, slots]
            self.centre[:, -1] = start.intercept[self.group] + frame.offset(coef)

    def epoch(self, shuffle: bool, seed: int, restart_mean: bool) -> None:
        lane = self.lane
        self.core.epoch(self.order, self.room, shuffle, seed, restart_mean)
        lane.least_gain[:] = _LEAST_GAIN_SHARE * self._shared(lane.gain) / len(self.order)
        if self.geometry.moments is None:
            return
        # Balance how far the duals have had to go against how far the weights have.
        dual_size = lane.stepped_size * lane.dual_square / np.maximum(lane.stepped_square, 1e-300)
        with np.errstate(all="ignore"):
            imbalance = np.nan_to_num(2 * self._shared(dual_size) / self._shared(lane.size), nan=1)
        first = self.geometry.kappa[self.group]
        kappa = lane.kappa * np.clip(imbalance**0.25, 0.5, 2)
        lane.next_kappa[:] = np.clip(kappa, first / _KAPPA_RANGE, first * _KAPPA_RANGE)

    def _shared(self, amounts: np.ndarray) -> np.ndarray:
        """Lanes that the loss couples are one problem, and each gets the total."""
        return (
            np.full_like(amounts, amounts.sum()) if self.objective.loss.couples_lanes else amounts
        )

    def evaluate(self) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's objective at the present w, and an estimate of its excess over the optimum."""
        lane, objective, coef = self.lane, self.objective, self.coef
        anchor_loss, anchor_gap = self._settle_anchor()
        self.core.evaluate()
        value = lane.loss + anchor_loss
        if objective.l1:
            value += lane.l1 * np.abs(coef).sum(axis=1)
        if objective.l2:
            value += lane.l2 / 2 * np.einsum("kj,kj->k", coef, coef)
        if objective.intercept_cost:
            value += objective.intercept_cost * self.divisor * self.intercept()
        # L2 bounds what the proximal term hides, but uselessly so for a large column. There, and
        # for a free intercept, take it that the optimum is no further off than w is from zero.
        guess = np.sqrt(self._shared(lane.residual) * self._shared(lane.size + lane.residual))
        intercept_guess = np.sqrt(
            lane.intercept_residual * (lane.intercept_size + lane.intercept_residual)
        )
        hidden = np.minimum(guess, self._shared(lane.penalty_gap + intercept_guess))
        return self._shared(value), self._shared(lane.loss_gap + anchor_gap) + hidden

    def _settle_anchor(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Make the true intercept 0 where it must be; return the anchor's loss and gap."""
        lane = self.lane
        if not lane.anchor_bound.any():
            return 0.0, 0.0
        offset, a, smoothing = self.geometry.frame.offset(self.coef), lane.anchor_dual, lane.anchor_smoothing
        if smoothing.any():
            b = lane.intercept - offset
            return b**2 / (2 * smoothing), (b + smoothing * a) ** 2 / (2 * smoothing)
        free = np.abs(a) == lane.anchor_bound
        np.copyto(lane.intercept, offset, where=~free)
        b = lane.intercept - offset
        return np.abs(a * b), np.abs(a * b) + a * b

    def intercept(self) -> np.ndarray:
        return self.lane.intercept - self.geometry.frame.offset(self.coef)

    def weights(self) -> Weights:
        return Weights(np.array(self.coef, order="C"), self.intercept())
