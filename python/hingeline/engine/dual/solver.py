"""Dual coordinate ascent in a proximal loop, for one group of lanes. See csrc/dual.h."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned_zeros, round_up
from hingeline.engine.dual.frame import tally_pulls
from hingeline.engine.dual.geometry import SHORT_STEP, Geometry
from hingeline.engine.dual.shards import LaneLayout, ShardedDual
from hingeline.engine.dual.threaded import Throttle, core_for
from hingeline.engine.problem import Weights, lane_pulls, lane_weights
from hingeline.engine.settings import Objective

_TINY = 1e-300
_KAPPA_RANGE = 1e6  # either way from the first value
_LAG_PER_GAP = 4  # the centre's part of the excess, over the duals' part
_LEAST_GAIN_SHARE = 0.01
_REACH = 3  # in typical changes of a row's score by its own step
_SETTLING_EPOCHS = 3  # before which nearly every row would be within reach
_MOMENTUM_EPOCHS = 8  # after which momentum is likelier to be cycling than to be helping
_NARROW = 4096  # weights that stay in the first-level cache, side by side


class LaneScalars:
    """The arrays of hl_dual_lanes, without their padding."""

    def __init__(self, scalars: np.ndarray):
        self.__dict__.update(zip(_core.DUAL_SCALARS, scalars, strict=True))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> np.ndarray: ...


def _clip(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """np.clip takes several times as long over a few numbers."""
    return np.minimum(np.maximum(values, low), high)


def bytes_per_lane(batch: Batch, geometry: Geometry) -> int:
    return 8 * (batch.n_rows + batch.n_columns + 5 * len(geometry.stiffness))


def lanes_in_cache(batch: Batch) -> int:
    """In whole vectors."""
    return _NARROW // batch.n_columns // _core.PADDING * _core.PADDING


class DualSolver(LaneLayout):
    """All amounts are sums over the rows; `divisor` turns them into the objective's units."""

    holds_all_rows = True
    members: np.ndarray | None = None  # see hl_dual; only on one thread

    def __init__(
        self,
        batch: Batch,
        rows: np.ndarray,
        lanes: np.ndarray,
        group: slice,
        objective: Objective,
        geometry: Geometry,
        start: Weights | None,
        n_threads: int = 1,
    ):
        self.batch, self.objective, self.geometry, self.group = batch, objective, geometry, group
        self.lanes, self.divisor = lanes[group], geometry.divisor[group]
        self.order, self.room = rows.copy(), np.empty(4 * len(rows), np.int64)
        self.n_rows, self.n_epochs = len(rows), 0
        self.unsettled_until = 0  # the epoch up to which an easing's leap would spoil a long mean
        n_lanes, n_slots = len(self.lanes), len(geometry.stiffness) - 1
        # What depends on the number of lanes counts them all, so that grouping changes no result.
        coupled = objective.loss.couples_lanes
        narrow = batch.sparse or len(lanes) <= lanes_in_cache(batch)
        self.side_by_side = coupled or (len(lanes) > 2 and narrow and n_lanes > batch.sparse)
        # A first sweep reads a row once for all lanes, whereas each lane repeats rows of its own:
        # fewer at first, most of all where dense rows are cheap to sweep and few near the kink.
        sharing = 1 if objective.loss.kinked and not batch.sparse else 1 / 3
        self.first_repeats = 1 / (1 if coupled else len(lanes) ** sharing)

        self.scalars = aligned_zeros(len(_core.DUAL_SCALARS), round_up(n_lanes, _core.PADDING))
        self.scalars[:3, :n_lanes] = self.lanes.T
        self.lane = lane = LaneScalars(self.scalars[:, :n_lanes])
        self.duals = np.zeros((batch.n_rows, n_lanes))
        (self.w,) = self._allocate(1, batch.n_columns)
        self.z, self.h, self.centre, self.momentum, self.mean = self._allocate(5, n_slots + 1)
        self.factors: np.ndarray | None = None  # on the stiffness, by lane and slot
        self.coef = self.by_lane(self.w, batch.n_columns)
        self.stiffness = np.where(geometry.stiffness > 0, geometry.stiffness, np.inf)
        lane.active[:] = 1
        lane.next_kappa[:] = geometry.kappa[group]
        lane.l1[:], lane.l2[:] = objective.l1 * self.divisor, objective.l2 * self.divisor
        if objective.fit_intercept or geometry.frame.n_centred:
            self._set_anchor()
        else:
            self.stiffness[-1] = np.inf
        if geometry.moments is None:
            lane.plain_h[:] = 1 / lane.l2
        self._place_start(start)
        self.throttle = Throttle(
            n_threads, geometry.plain_step if objective.loss.kinked else np.inf
        )
        self._connect()

    def _connect(self) -> None:
        """Let the core see the present batch and arrays."""
        self.core: _core.Dual | ShardedDual = core_for(self)

    def _allocate(self, count: int, width: int) -> np.ndarray:
        width, n_lanes = round_up(width, _core.PADDING), len(self.lanes)
        shape = (width, round_up(n_lanes, _core.PADDING)) if self.side_by_side else (n_lanes, width)
        return aligned_zeros(count * shape[0], shape[1]).reshape(count, *shape)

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
        lane, centre = self.lane, self.by_lane(self.centre, n_slots)
        if objective.free_intercept and not objective.loss.signed_targets:
            mean = geometry.targets.mean[self.group]
            origin = (
                np.log(np.maximum(mean, 1e-100)) if objective.loss.family == "poisson" else mean
            )
            lane.b_origin[:] = lane.b_centre[:] = origin
        elif objective.free_intercept and objective.loss.family in ("logistic", "multinomial"):
            share = np.clip((1 + geometry.targets.mean[self.group]) / 2, 1e-12, 1 - 1e-12)
            lane.b_centre[:] = np.log(
                share if objective.loss.couples_lanes else share / (1 - share)
            )
        if objective.intercept_cost and objective.fit_intercept:
            # Equal duals balance the intercept's cost, and put w at the mean row.
            assert geometry.moments is not None
            mean_row = frame.centre_by_column(self.batch.n_columns) + geometry.moments.mean
            centre[:] = mean_row[frame.slot_columns]
            self.duals[:] = objective.intercept_cost
            self.by_lane(self.z, n_slots)[:] = (
                objective.intercept_cost * self.divisor[:, None] * centre
            )
        if start is not None:
            coef = start.coef[self.group]
            centre[:] = coef[:, frame.slot_columns]
            lane.b_centre[:] = start.intercept[self.group] + frame.offset(coef)

    def epoch(self, seed: int, shuffle: bool, restart_mean: bool) -> None:
        lane, n_rows = self.lane, self.n_rows
        repeats = min(self.first_repeats * 1.5 ** min(self.n_epochs, 100), 1)
        if not self.n_epochs and self.geometry.plain_step <= SHORT_STEP:
            repeats = 0
        if self.n_epochs:
            self.throttle.review(lane)
        self.n_epochs += 1
        restart_mean |= self.n_epochs <= self.unsettled_until
        damped = self.n_epochs > _MOMENTUM_EPOCHS and restart_mean and self.objective.loss.kinked
        adapts = self.geometry.moments is not None
        if adapts and self.n_epochs > 1 and self.holds_all_rows and not damped:
            self._hasten_centre()
        seed += self.n_epochs << 32
        self._sweep(
            repeats, seed, shuffle, restart_mean=restart_mean, centre_on_mean=damped, roams=True
        )
        lane.least_gain[:] = self.shared(lane.gain) * (_LEAST_GAIN_SHARE / n_rows)
        if self.n_epochs >= _SETTLING_EPOCHS:
            lane.reach[:] = _REACH * lane.score_change / np.maximum(lane.stepped, 1)
        if adapts:
            self._balance_kappa()

    def _balance_kappa(self) -> None:
        """Weigh how far the duals have had to go against how far the weights have."""
        lane, first = self.lane, self.geometry.kappa[self.group]
        dual_size = lane.stepped_size / (lane.stepped_square + _TINY) * lane.dual_square
        dual_size, size = 2 * self.shared(dual_size) + _TINY, self.shared(lane.size) + _TINY
        kappa = lane.kappa * _clip(dual_size**0.25 / size**0.25, 0.5, 2)
        lane.next_kappa[:] = _clip(kappa, first / _KAPPA_RANGE, first * _KAPPA_RANGE)

    def _hasten_centre(self) -> None:
        """Halve kappa where the last evaluation found the duals waiting for the centre."""
        lane = self.lane
        lag = np.sqrt(self.shared(lane.residual) * self.shared(lane.size))
        lane.next_kappa[lag > _LAG_PER_GAP * self.shared(lane.loss_gap)] /= 2

    def _sweep(self, repeats: float, seed: int, shuffle: bool, **switches: bool) -> None:
        """Visit the rows, and some again: at most `repeats` times as many."""
        self.lane.repeats[:] = repeats * len(self.order)
        self.core.epoch(self.order, self.room, seed, shuffle, **switches)

    def _sum_losses(self) -> None:
        self.core.evaluate()

    def row_weights(self, k: int, y: np.ndarray) -> np.ndarray | None:
        """The weight that lane k gives each row, whose targets are y; None if all are 1."""
        weights = lane_weights(self.batch, self.lanes[k], y)
        if self.members is None:
            return weights
        return (self.members >> k & 1) * (1.0 if weights is None else weights)

    def sum_pulls(self, tally: Callable[..., np.ndarray], k: int, *values: Any) -> Any:
        """Add up `tally(batch, pulls, *values)` over lane k's rows; None if duals were lost."""
        duals = self.duals[:, k] * (1 if self.members is None else self.members >> k & 1)
        return tally(self.batch, lane_pulls(self.batch, self.lanes[k], duals), *values)

    def easing(self, k: int, slots: np.ndarray) -> np.ndarray | float:
        return (
            1.0
            if self.factors is None
            else self.by_lane(self.factors, len(self.stiffness))[k, slots]
        )

    def ease(self, k: int, slots: np.ndarray, factors: np.ndarray) -> None:
        """From the next epoch on, multiply the stiffness of these slots, in lane k alone."""
        if self.factors is None:
            (self.factors,) = self._allocate(1, len(self.stiffness)) + 1
            self._connect()
        self.by_lane(self.factors, len(self.stiffness))[k, slots] = factors
        if self.n_epochs:
            self.unsettled_until = self.n_epochs + 2 * _SETTLING_EPOCHS

    @property
    def can_recentre(self) -> bool:
        """Only an intercept, be it anchored, can make up for a shift."""
        return bool(self.stiffness[-1] < np.inf)

    def recentre(self, columns: np.ndarray, centres: np.ndarray) -> None:
        """Between epochs, centre these columns elsewhere, in all lanes. Their models stay."""
        old, lane, width = self.geometry.frame, self.lane, len(self.stiffness)
        if self.batch.sparse:
            centres = centres.astype(self.batch.matrix.dtype)  # as the kernels will
        frame = old.recentred(columns, centres)
        order = np.arange(width)
        if self.batch.sparse:
            order[:-1] = old.slots_of(frame.columns)
        for array in self.z, self.h, self.centre, self.momentum, self.mean, self.factors:
            if array is not None:
                self.by_lane(array, width)[:] = self.by_lane(array, width)[:, order]
        self.stiffness = self.stiffness[order]
        self.geometry = replace(
            self.geometry, frame=frame, stiffness=self.geometry.stiffness[order]
        )

        slots = frame.slots_of(columns)
        shift = centres - old.centre_by_column(self.batch.n_columns)[columns]
        z, h, centre, momentum = (
            self.by_lane(array, width) for array in (self.z, self.h, self.centre, self.momentum)
        )
        lane.b[:] += self.coef[:, columns] @ shift
        lane.b_centre[:] += centre[:, slots] @ shift
        lane.b_momentum[:] += momentum[:, slots] @ shift
        self._connect()
        for k in np.flatnonzero(lane.active).tolist():
            if (sums := self.sum_pulls(tally_pulls, k, frame, columns)) is not None:
                # With H at 0, as before the first epoch, the next adds D c to z and works out w.
                z[k, slots] = sums[2:].reshape(4, -1)[1] - lane.anchor_dual[k] * centres
                lane.b_z[k], lane.b_h[k], h[k, slots] = sums[1] + lane.anchor_dual[k], 0, 0

    def objective_at(self, weights: Weights) -> np.ndarray:
        """Of other weights, before the first epoch."""
        self.coef[:] = weights.coef[self.group]
        self.lane.b[:] = weights.intercept[self.group] + self.geometry.frame.offset(self.coef)
        value, _ = self.evaluate()
        self.coef[:] = self.lane.b[:] = 0
        return value

    def shared(self, amounts: np.ndarray) -> np.ndarray:
        """Lanes that the loss couples are one problem, and each gets the total."""
        return (
            np.full_like(amounts, amounts.sum()) if self.objective.loss.couples_lanes else amounts
        )

    def evaluate(self) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's objective at the present w, and an estimate of its excess."""
        lane, objective, coef = self.lane, self.objective, self.coef
        anchor_loss, anchor_gap = self._settle_anchor()
        self._sum_losses()
        lane.loss_gap[:] += anchor_gap * lane.active
        value = lane.loss + anchor_loss
        if objective.l1:
            value += lane.l1 * np.abs(coef).sum(axis=1)
        if objective.l2:
            value += lane.l2 / 2 * np.einsum("kj,kj->k", coef, coef)
        if objective.intercept_cost:
            value += objective.intercept_cost * self.divisor * self.intercept()
        # L2 bounds what the proximal term hides, but uselessly so for a large column. There, and
        # for a free intercept, take it that the optimum is no further off than w is from zero.
        guess = np.sqrt(self.shared(lane.residual) * self.shared(lane.size + lane.residual))
        intercept_guess = np.sqrt(lane.b_residual * (lane.b_size + lane.b_residual))
        hidden = np.minimum(guess, self.shared(lane.penalty_gap + intercept_guess))
        return self.shared(value), self.shared(lane.loss_gap) + hidden

    def _settle_anchor(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Make the true intercept 0 where it must be; return the anchor's loss and gap."""
        lane = self.lane
        if not lane.anchor_bound.any():
            return 0.0, 0.0
        offset, a, smoothing = (
            self.geometry.frame.offset(self.coef),
            lane.anchor_dual,
            lane.anchor_smoothing,
        )
        if smoothing.any():
            b = lane.b - offset
            return b**2 / (2 * smoothing), (b + smoothing * a) ** 2 / (2 * smoothing)
        free = np.abs(a) == lane.anchor_bound
        np.copyto(lane.b, offset, where=~free)
        b = lane.b - offset
        return np.abs(a * b), np.abs(a * b) + a * b

    def intercept(self) -> np.ndarray:
        if not self.objective.fit_intercept:
            return np.zeros(len(self.lanes))
        return self.lane.b - self.geometry.frame.offset(self.coef)
