"""The shards of engine/dual/shards.py as threads, and how many of them are of use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline import _core
from hingeline.engine.dual.shards import Plan, Rows, ShardedDual, Sums, add
from hingeline.engine.threads import map_jobs, map_slices, useful_threads

_ROWS_TOGETHER = 32  # dealt as one, so that two threads seldom write duals in one cache line
_ENTRIES_PER_WEIGHT = 4  # that a thread must sweep to pay for its replica
# K shards damp a dual step by making its q that many times larger. Up to this, it hardly shows.
_HARMLESS_Q = 0.3
_USUAL_FALL = 3  # of the gap, in an epoch on one thread


class Throttle:
    """Takes threads off the sweeps once their damping costs more epochs than they save."""

    def __init__(self, n_threads: int, fixed_q: float):
        """A kinked loss under L2 alone has a `fixed_q`, and is sure to suffer; others give inf."""
        self.n_threads = self.most_shards = n_threads
        if fixed_q < np.inf:
            self.most_shards = int(np.clip(_HARMLESS_Q / fixed_q, 1, n_threads))
        self.n_shards, self.gap = 1, np.inf  # of the last epoch

    def review(self, lane: Any) -> None:
        """After an evaluated epoch."""
        if self.n_shards == 1:
            return
        active = lane.active > 0
        q = lane.stepped_size[active].sum() / (lane.stepped_square[active].sum() + 1e-300)
        before, self.gap = self.gap, lane.loss_gap[active].sum()
        slow = self.gap > before / _USUAL_FALL ** (1 / self.n_shards)
        if q > _HARMLESS_Q and slow:
            self.most_shards = max(int(self.n_shards * _HARMLESS_Q / q), 1)


class ThreadedDual(ShardedDual):
    """Deals the rows of one batch out anew in each epoch."""

    def __init__(self, solver: Any):
        super().__init__(solver)
        self.batch, self.duals, self.throttle = solver.batch, solver.duals, solver.throttle
        setup = _ENTRIES_PER_WEIGHT * (solver.w.size + 4 * solver.z.size)
        self.affordable = useful_threads(self.batch, self.throttle.n_threads, setup)

    def epoch(
        self, order: np.ndarray, room: np.ndarray, seed: int, shuffle: bool, **switches: bool
    ) -> None:
        n_shards = min(self.affordable, self.throttle.most_shards, len(order) // _ROWS_TOGETHER)
        self.throttle.n_shards = max(n_shards, 1)
        epoch = super().epoch if n_shards > 1 else self.core.epoch
        epoch(order, room, seed, shuffle, **switches)

    def sweep_shards(self, order: np.ndarray, seed: int, shuffle: bool, whole: bool) -> Sums:
        plan, n_shards = Plan(seed, shuffle, len(order), whole), self.throttle.n_shards
        n_packs, n_left = divmod(len(order), _ROWS_TOGETHER)
        packs = order[n_left:].reshape(n_packs, _ROWS_TOGETHER)
        deal = _core.permutation(n_packs, seed) if shuffle else np.arange(n_packs)

        def sweep(number: int) -> Sums:
            rows = np.append(order[:n_left][number::n_shards], packs[deal[number::n_shards]])
            return self.model.sweep([Rows(self.batch, rows, self.duals)], plan, number)

        return add(map_jobs(sweep, range(n_shards), self.batch, n_shards))

    def _map_parts(self, work: Callable[[list[Rows]], Sums], n_threads: int) -> Sums:
        """For a pass in storage order."""

        def run(rows: slice) -> Sums:
            return work([Rows(self.batch.part(rows), np.empty(0), self.duals[rows])])

        return add(map_slices(run, self.batch.n_rows, self.batch, n_threads))

    def evaluate_shards(self) -> Sums:
        n_threads = useful_threads(self.batch, self.throttle.n_threads)
        return self._map_parts(self.model.evaluate, n_threads)

    def combine(self) -> None:
        self.model.w += self._map_parts(lambda rows: [self.model.combine(rows)], self.affordable)[0]


def core_for(solver: Any) -> _core.Dual | ThreadedDual:
    if useful_threads(solver.batch, solver.throttle.n_threads) > 1:
        return ThreadedDual(solver)
    return _core.Dual(solver.batch, solver, solver.objective, solver.geometry.frame, solver.members)
