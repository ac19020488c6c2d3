"""The optimum on data beyond memory: block minimisation (Yu et al. 2010) in the proximal loop.

The weights stay in memory, and the duals on disk beside their rows. An epoch takes the blocks one
by one. Within each it spends its repeats on the rows whose duals move, as Chang and Roth (2011)
advise. The proximal term is what keeps a block from dragging the weights to its own optimum.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from functools import partial, reduce
from itertools import chain
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual.collinear import find_rotation
from hingeline.engine.dual.frame import Frame, Moments, centred_frame, measure
from hingeline.engine.dual.geometry import Geometry, Targets, describe_targets, geometry_of
from hingeline.engine.dual.solve import GroupRun, lane_groups
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.dual.view import experience_of
from hingeline.engine.losses import Loss
from hingeline.engine.monitor import merge_history
from hingeline.engine.problem import Fit, Problem, Weights
from hingeline.engine.settings import Objective, Settings


class Block(NamedTuple):
    batch: Batch
    rows: np.ndarray  # those of positive weight
    place: Any  # says to a store which rows these are


class Store(Protocol):
    """Some numbers for each row, at first all 0."""

    def read(self, place: Any) -> np.ndarray: ...

    def write(self, place: Any, values: np.ndarray) -> None: ...


# From a seed to all blocks, of one width. Each should be like a random sample of the rows.
Blocks = Callable[[int], Iterator[Block]]
# Takes an epoch, its objective and a way to get the model; True ends the group's epochs.
Watcher = Callable[[int, float, Callable[[], Weights]], bool | None]


class _BlockSolver(DualSolver):
    holds_all_rows = False
    blocks: Blocks
    store: Store

    def _take(self, block: Block) -> None:
        self.batch, self.order, self.duals = block.batch, block.rows, self.store.read(block.place)
        self._connect()

    def _sweep(self, repeats: float, seed: int, shuffle: bool, **switches: bool) -> None:
        n_done = 0
        for block in self.blocks(seed):
            self._take(block)
            self.room = np.empty(4 * len(block.rows), np.int64)
            resumes, n_done = n_done > 0, n_done + len(block.rows)
            pauses = n_done < self.n_rows
            switches |= {"resumes": resumes, "pauses": pauses, "roams": not (resumes or pauses)}
            super()._sweep(repeats, seed + n_done, shuffle, **switches)
            self.store.write(block.place, self.duals)

    def _sum_losses(self) -> None:
        lane, sums = self.lane, np.zeros((2, len(self.lanes)))
        for block in self.blocks(0):
            self._take(block)
            self.core.evaluate()
            sums += lane.loss, lane.loss_gap
        active = lane.active > 0
        lane.loss[active], lane.loss_gap[active] = sums[:, active]

    def sum_pulls(self, tally: Callable[..., np.ndarray], k: int, *values: Any) -> np.ndarray:
        total = np.zeros(())
        for block in self.blocks(0):
            self._take(block)
            total = total + super().sum_pulls(tally, k, *values)
        return total


class Census(NamedTuple):
    """What some blocks show of the problem."""

    sums: np.ndarray  # the moments, times the weight
    targets: list[Targets]  # by block
    n_rows: int
    weight: float
    near_copies: list[int]  # columns, once for each block that shows it

    def geometry(self, frame: Frame, objective: Objective) -> Geometry:
        moments, targets = Moments(*self.sums / self.weight), _pooled(self.targets, objective.loss)
        return geometry_of(frame, moments, targets, self.n_rows, objective)


def census_of(block: Block, frame: Frame, lanes: np.ndarray, objective: Objective) -> Census:
    batch, rows, _ = block
    weight = len(rows) if batch.weights is None else float(batch.weights.sum())
    with np.errstate(all="ignore"):  # the geometry refuses what overflows
        sums = weight * np.array(moments := measure(batch, frame, rows))
        rotation = find_rotation(batch, rows, moments) if np.isfinite(sums).all() else None
    targets = describe_targets(batch, lanes, objective)
    return Census(sums, [targets], len(rows), weight, rotation.columns.tolist() if rotation else [])


def joint_census(parts: Iterable[Census]) -> Census:
    return reduce(lambda one, other: Census(*map(add, one, other)), parts)


def _pooled(parts: list[Targets], loss: Loss) -> Targets:
    weights, means, variances, losses = np.swapaxes([astuple(part) for part in parts], 0, 1)
    shares = weights + ~weights.any(axis=0)
    mean = np.average(means, 0, shares)
    variance = np.average(variances + (means - mean) ** 2, 0, shares)
    # A block of one class or one value sets a unit only by its distance from the others.
    if (level := (losses == weights) & (np.ptp(means, axis=0) > 1e-12 * np.abs(mean))).any():
        if loss.signed_targets:
            apart = np.abs(means - mean) / 4
        else:
            constant = np.log(np.maximum(mean, 1e-300)) if loss.family == "poisson" else mean
            apart = np.stack(list(map(partial(loss.apply, "value"), means.T.copy(), constant)), 1)
        losses = np.where(level, weights * apart, losses)
    return Targets(weights.sum(0), mean, variance, losses.sum(0))


def fit_groups(
    problem: Problem,
    settings: Settings,
    geometry: Geometry,
    census: Census,
    begin: Callable[[slice], DualSolver],
    observer: Watcher,
    bound: Callable[[Any], np.ndarray] | None = None,
) -> Fit:
    """One group of lanes after another. The problem's batch only shows what the rows are like."""
    batch, n_lanes = problem.batch, len(problem.lanes)
    result = Weights(np.zeros((n_lanes, batch.n_columns)), np.zeros(n_lanes))
    curves, converged, gradients, least = [], True, np.zeros(n_lanes), 0.0

    def model() -> Weights:
        run.write(result)
        return Weights(*map(np.copy, result))

    for group in lane_groups(problem, settings, geometry):
        run, stop = GroupRun(solver := begin(group), settings, problem, validated=False), False
        while not (stop or run.finished):
            run.advance()
            stop = bool(observer(len(run.objectives), run.objectives[-1], model))
        run.write(result)
        curves.append(run.objectives)
        converged, gradients[group] = converged and run.converged, solver.lane.dual_square
        if bound:
            least += (bound(solver) / solver.divisor).sum()
    history = merge_history(curves, [[]])
    fit = Fit(result, len(history["objective"]), converged, history)
    fit.near_copies = sorted(set(census.near_copies))
    if bound:
        fit.duality_gap = max(float(history["objective"][-1] - least), 0.0)
    else:
        n_rows, weight = census.n_rows, census.weight
        fit.experience = experience_of(batch, slice(None), n_rows, weight, geometry, gradients)
    return fit


def fit(
    blocks: Blocks,
    new_store: Callable[[int], Store],
    lanes: np.ndarray,
    settings: Settings,
    seed: int,
    observer: Watcher,
    n_threads: int = 1,
) -> Fit:
    """`new_store` takes the count of numbers in a row."""
    objective, rest = settings.objective, blocks(0)
    batch, rows, _ = first = next(rest)
    frame = centred_frame(batch, rows)
    census = joint_census(census_of(b, frame, lanes, objective) for b in chain([first], rest))
    geometry = census.geometry(frame, objective)

    def begin(group: slice) -> DualSolver:
        solver = _BlockSolver(batch, rows, lanes, group, objective, geometry, None, n_threads)
        solver.blocks, solver.store = blocks, new_store(len(solver.lanes))
        solver.n_rows = census.n_rows
        return solver

    problem = Problem(batch, lanes, np.array([seed]))
    return fit_groups(problem, settings, geometry, census, begin, observer)
