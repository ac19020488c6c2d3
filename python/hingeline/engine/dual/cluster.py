"""The optimum over shards on other machines, by the merge of engine/dual/shards.py.

Threads deal their rows out anew in each epoch; these shards keep theirs, and may be sorted. CoCoA+
in the proximal loop is then consensus ADMM, whose speed hangs on its penalty, here kappa. Shards
that pull against each other need a larger one, which residual balancing finds (He et al. 2000).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from hingeline.engine.dual.blocks import Watcher, fit_groups, joint_census
from hingeline.engine.dual.certificate import bound_from
from hingeline.engine.dual.frame import Frame, Moments, plain_frame, sparse_frame
from hingeline.engine.dual.remote_shard import RemoteShard
from hingeline.engine.dual.shards import Plan, ShardedDual, Sums, add
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.problem import Fit, Problem
from hingeline.engine.settings import Settings

_MEMORY = 0.5  # of the residuals, from one round to the next
_BOLD_ROUNDS = 20  # after which a change of kappa is half as large, so that it settles
# Shards that move their own centres start faster, but then settle short of the optimum.
_ROAMING_ROUNDS = 3
_AGREEMENT = 0.5  # the most that their spread may be of w's size, both squared, if they are to roam
_MOST_REPAIRS = 20  # without a round in between


def total(parts: Sequence[Sums | None]) -> Sums | None:
    """The parts stay as they are, since a cluster may use them again. One None spoils all."""
    sums = [part for part in parts if part is not None]
    return add([list(map(np.array, sums[0])), *sums[1:]]) if len(sums) == len(parts) else None


class Cluster(Protocol):
    def reduce(self, merge: Callable[[Any], Any], method: Callable[..., Any], *values: Any) -> Any:
        """Merge `method(shard, *values)` of all shards, in their order, each under its lock.

        A lost shard is made anew, without duals. Any call may be made more than once.
        """


class _ClusterDual(ShardedDual):
    def __init__(self, solver: "_ClusterSolver", stamp: int):
        super().__init__(solver)
        self.cluster, self.all_say, self.stamp = solver.cluster, solver.all_say, stamp
        self.plan = Plan(0, True, solver.census_rows, False)
        self.spread = np.zeros(len(solver.lanes))  # of the replicas about their merge, squared

    def sweep_shards(self, order: np.ndarray, seed: int, shuffle: bool, whole: bool) -> Sums:
        plan = self.plan._replace(seed=seed, shuffle=shuffle, roams=whole)
        values = self.model, plan, self.all_say, self.stamp
        self.stamp += 1
        if (sums := self.cluster.reduce(total, RemoteShard.sweep, *values)) is None:
            raise _OutOfStep
        self.spread = np.maximum(sums.pop() - self.model.distance(sums, 1.0), 0)
        return sums

    def evaluate_shards(self) -> Sums:
        return self.cluster.reduce(total, RemoteShard.evaluate, self.model.for_evaluating())

    def ask(self, method: Callable[..., Sums | None], *values: Any) -> Sums:
        model = self.model.for_evaluating()
        if (sums := self.cluster.reduce(total, method, model, self.stamp, *values)) is None:
            raise _OutOfStep
        return sums

    def restamp(self) -> Sums:
        self.stamp += 1
        return self.ask(RemoteShard.restamp)


class _OutOfStep(Exception):
    """Some shard's duals are not those from which the weights were made."""


def _in_step(work: Callable[[], Any], repair: Callable[[], Any]) -> Any:
    for _ in range(_MOST_REPAIRS):
        try:
            return work()
        except _OutOfStep:
            repair()
    raise RuntimeError(
        f"The workers lost their progress {_MOST_REPAIRS} times in a row. They may be short of "
        "memory: give them more, or add workers."
    )


class _ClusterSolver(DualSolver):
    holds_all_rows = False
    core: _ClusterDual
    roams = False  # in this round

    def __init__(self, cluster: Cluster, all_say: float, n_rows: int, *arguments: Any):
        self.cluster, self.all_say, self.census_rows = cluster, all_say, n_rows
        super().__init__(*arguments)
        self.n_rows, self.residuals = n_rows, np.zeros((2, len(self.lanes)))

    def _connect(self) -> None:
        self.core = _ClusterDual(self, self.core.stamp if self.n_epochs else 0)

    def sum_pulls(self, tally: Callable[..., np.ndarray], k: int, *values: Any) -> Any:
        try:
            return self.core.ask(RemoteShard.sum_pulls, tally, k, *values)[0]
        except _OutOfStep:
            return None

    def _sweep(self, repeats: float, seed: int, shuffle: bool, **switches: bool) -> None:
        lane = self.lane
        agree = (self.shared(self.core.spread) <= _AGREEMENT * self.shared(lane.size)).all()
        self.roams = switches["roams"] = bool(self.n_epochs <= _ROAMING_ROUNDS and agree)
        sweep = partial(super()._sweep, repeats * self.n_rows, seed, shuffle, **switches)
        _in_step(sweep, self._rebuild)

    def _rebuild(self) -> None:
        """Make z agree with the duals that are left. The centre keeps what has been learnt."""
        (net, *_), self.w[:] = self.core.restamp()
        lane, n_slots = self.lane, len(self.stiffness) - 1
        slots = self.geometry.frame.slot_columns
        self.by_lane(self.z, n_slots)[:], lane.b_z[:] = self.coef[:, slots], net
        # With H at 0, as before the first epoch, the next adds D c to z and works out w.
        self.w[:] = self.h[:] = lane.b_h[:] = lane.anchor_dual[:] = 0
        lane.active[:] = 1

    def epoch(self, seed: int, shuffle: bool, restart_mean: bool) -> None:
        super().epoch(seed, shuffle, restart_mean)
        if self.roams:  # the spread is then that of the shards' own optima
            return
        lane = self.lane
        self.residuals *= _MEMORY
        self.residuals += self.shared(self.core.spread), self.shared(lane.residual)
        apart, moving = self.residuals + 1e-300
        power = 0.25 / (1 + self.n_epochs / _BOLD_ROUNDS)
        ratio = np.clip(apart, moving / 16, moving * 16) / moving
        lane.next_kappa[:] = np.maximum(lane.next_kappa, lane.kappa * ratio**power)

    def lower_bound(self) -> np.ndarray:
        def bound() -> np.ndarray:
            free = self.objective.free_intercept
            imbalance = self.core.ask(RemoteShard.imbalance)[0] if free else None
            sums, self.w[:] = self.core.ask(RemoteShard.pulls, imbalance)
            return bound_from(self, sums)

        return _in_step(bound, self.core.restamp)


def _frame(problem: Problem, sample: np.ndarray) -> Frame:
    if problem.batch.sparse:
        return sparse_frame(problem.batch, Moments(*sample))
    frame = plain_frame(problem.batch)
    frame.centres[:] = sample
    return frame


def fit(cluster: Cluster, problem: Problem, settings: Settings, observer: Watcher) -> Fit:
    """The problem's batch is one row, of the width and the types of the shards' rows."""
    lanes, objective = problem.lanes, settings.objective
    (all_say,), sample = cluster.reduce(total, RemoteShard.sample)
    with np.errstate(all="ignore"):
        frame = _frame(problem, sample / all_say)
    census = cluster.reduce(joint_census, RemoteShard.census, frame, lanes, objective)
    geometry = census.geometry(frame, objective)

    def begin(group: slice) -> DualSolver:
        own = problem.batch, np.zeros(1, np.int32), lanes, group, objective, geometry, problem.start
        return _ClusterSolver(cluster, all_say, census.n_rows, *own)

    bound = _ClusterSolver.lower_bound if settings.certify else None
    return fit_groups(problem, settings, geometry, census, begin, observer, bound)
