"""The dual rule on several shards of the rows at once: CoCoA+ (Ma et al. 2015).

A shard that holds the share p of the rows steps on a replica of the model, and counts each row
1 / p times, as if the other shards were making the same moves. The new model is

    sum over the shards of  p replica.

That adds up the shards' true changes of X'a, so the model still agrees with the duals. By Jensen's
inequality it gains at least what the shards gained on average, however the rows were divided.
Threads and the workers of a cluster differ only in who calls `Replica.sweep`.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned_copy

_WEIGHTS = [_core.DUAL_SCALARS.index(name) for name in ("positive_weight", "negative_weight")]
_LOSSES = [_core.DUAL_SCALARS.index(name) for name in ("loss", "loss_gap")]
_ACTIVE, _B, _KAPPA = map(_core.DUAL_SCALARS.index, ("active", "b", "kappa"))
# What a sweep changes.
_ARRAYS = ("w", "z", "mean", "centre", "momentum")
_SCALARS = [
    _core.DUAL_SCALARS.index(name)
    for name in (
        *("b", "b_z", "b_mean", "b_centre", "b_momentum", "anchor_dual"),
        *("dual_square", "stepped", "score_change", "gain", "stepped_square", "stepped_size"),
        *("visits", "moved_at", "averaged_at", "mean_weight"),
    )
]
_REPEATS = _core.DUAL_SCALARS.index("repeats")

Sums = list[np.ndarray]


class Rows(NamedTuple):
    """Some of a shard's rows."""

    batch: Batch
    order: np.ndarray  # those to visit, which a sweep shuffles
    duals: np.ndarray  # for all of the batch


class Plan(NamedTuple):
    seed: int
    shuffle: bool
    n_rows: int  # to visit, in all shards
    roams: bool  # may a shard move its own centre? Only if it is a fair sample of the rows


def add(parts: Sequence[Sums]) -> Sums:
    """The merge of some shards' results, which it may overwrite."""
    for part in parts[1:]:
        for total, array in zip(parts[0], part, strict=True):
            total += array
    return parts[0]


class LaneLayout:
    """Of the arrays that hold a number for each lane and column, or slot. See hl_dual."""

    lanes: np.ndarray
    side_by_side: bool

    def by_lane(self, array: np.ndarray, width: int) -> np.ndarray:
        """A view of lanes by columns or slots, without the padding."""
        return (array.T if self.side_by_side else array)[: len(self.lanes), :width]


class Replica(LaneLayout):
    """The model-sized part of a DualSolver, which is all that a shard needs of it."""

    w: np.ndarray
    z: np.ndarray

    def __init__(self, solver: Any):
        self.objective, self.frame = solver.objective, solver.geometry.frame
        self.lanes, self.side_by_side = solver.lanes, solver.side_by_side
        self.stiffness, self.factors, self.h = solver.stiffness, solver.factors, solver.h
        self.scalars, self.duals = solver.scalars, np.empty(0)
        self.__dict__.update({name: getattr(solver, name) for name in _ARRAYS})

    def _with_own(self, *names: str) -> Self:
        replica = copy(self)
        replica.__dict__.update({name: aligned_copy(getattr(self, name)) for name in names})
        return replica

    def _core(self, batch: Batch, duals: np.ndarray) -> _core.Dual:
        self.duals = duals
        return _core.Dual(batch, self, self.objective, self.frame)

    def sweep(self, shard: Sequence[Rows], plan: Plan, number: int) -> Sums:
        """Step the shard's duals, and return its term of the merge. This replica stays as it is."""
        share = sum(len(rows.order) for rows in shard) / plan.n_rows
        return self.sweep_stream(shard, share, plan, number)

    def sweep_stream(self, shard: Iterable[Rows], share: float, plan: Plan, number: int) -> Sums:
        """The same for rows that come one part after another, and are this share of all."""
        own = self._with_own("scalars", *_ARRAYS)
        own.scalars[_WEIGHTS] /= share
        for part, (batch, order, duals) in enumerate(shard):
            own.scalars[_REPEATS] = self.scalars[_REPEATS] * (len(order) / plan.n_rows)
            own._core(batch, duals).epoch(
                order,
                np.empty(4 * len(order), np.int64),
                (plan.seed + (number << 48) + (part << 16)) % 2**64,
                plan.shuffle,
                resumes=True,
                pauses=True,
                roams=plan.roams,
            )
        sums = [own.scalars[_SCALARS], *(getattr(own, name) for name in _ARRAYS)]
        for array in sums:
            array *= share
        return sums

    def evaluate(self, shard: Iterable[Rows]) -> Sums:
        """The shard's term of the losses and their gaps."""
        own, total = self._with_own("scalars"), np.zeros_like(self.scalars[_LOSSES])
        for batch, _, duals in shard:
            own._core(batch, duals).evaluate()
            total += own.scalars[_LOSSES]
        return [total]

    def for_evaluating(self) -> Self:
        """A replica that is lighter to send, since one array stands in for all that go unread."""
        replica = copy(self)
        replica.__dict__.update(dict.fromkeys(("h", *_ARRAYS[1:]), self.z))
        return replica

    def combine(self, shard: Iterable[Rows]) -> np.ndarray:
        """X' duals with X centred, laid out as w is."""
        own = self._with_own("w")
        own.w[:] = 0
        for batch, _, duals in shard:
            own._core(batch, duals).combine()
        return own.w

    def distance(self, term: Sums, share: float) -> np.ndarray:
        """By lane, |w' - w|_D^2, where `term` is that share of a replica with w'."""
        n_lanes, stiffness = len(self.lanes), np.nan_to_num(self.stiffness, posinf=0)
        n_slots, moves = len(stiffness) - 1, term[1 + _ARRAYS.index("w")] / share - self.w
        n_columns = n_slots if self.frame.slots is None else len(self.frame.slots)
        moves = self.by_lane(moves, n_columns)[:, self.frame.slot_columns]
        b_moves = (term[0][_SCALARS.index(_B)] / share - self.scalars[_B])[:n_lanes]
        eased = moves if self.factors is None else moves * self.by_lane(self.factors, n_slots)
        square = np.einsum("kj,kj,j->k", eased, moves, stiffness[:-1]) + b_moves**2 * stiffness[-1]
        return self.scalars[_KAPPA, :n_lanes] * square


class ShardedDual:
    """Stands in for a solver's `_core.Dual`. A subclass says where the shards are."""

    def __init__(self, solver: Any):
        self.model = model = Replica(solver)
        self.core = _core.Dual(solver.batch, solver, model.objective, model.frame)
        self.swap_mean = self.core.swap_mean

    def combine(self) -> None:
        self.core.combine()

    def sweep_shards(self, order: np.ndarray, seed: int, shuffle: bool, whole: bool) -> Sums:
        """`add` up `self.model.sweep` of every shard. Are these rows the `whole` epoch?"""
        raise NotImplementedError

    def evaluate_shards(self) -> Sums:
        """`add` up `self.model.evaluate` of every shard."""
        raise NotImplementedError

    def epoch(
        self, order: np.ndarray, room: np.ndarray, seed: int, shuffle: bool, **switches: bool
    ) -> None:
        # An epoch without rows does what comes before the sweeps; another, what comes after.
        self.core.epoch(order[:0], room, seed, shuffle, **switches | {"pauses": True})
        scalars, *arrays = self.sweep_shards(order, seed, shuffle, switches["roams"])
        self.model.scalars[_SCALARS] = scalars
        for name, array in zip(_ARRAYS, arrays, strict=True):
            getattr(self.model, name)[:] = array
        if self.model.objective.thresholded:
            self.core.threshold()
        self.core.epoch(order[:0], room, seed, shuffle, **switches | {"resumes": True})

    def evaluate(self) -> None:
        (sums,), scalars = self.evaluate_shards(), self.model.scalars
        scalars[_LOSSES] = np.where(scalars[_ACTIVE] > 0, sums, scalars[_LOSSES])
