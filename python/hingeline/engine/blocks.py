"""The optimum on data beyond memory: block minimisation (Yu et al. 2010) in the proximal loop.

The weights stay in memory, and the duals on disk beside their rows. An epoch takes the blocks one
by one. Within each it spends its repeats on the rows whose duals move, as Chang and Roth (2011)
advise. The proximal term is what keeps a block from dragging the weights to its own optimum.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual import DualSolver
from hingeline.engine.frame import Moments, centred_frame, measure
from hingeline.engine.geometry import Geometry, Targets, describe_targets, geometry_of
from hingeline.engine.monitor import merge_history
from hingeline.engine.problem import Fit, Problem, Weights
from hingeline.engine.settings import Objective, Settings
from hingeline.engine.solve import GroupRun, experience_of, lane_groups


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


def _survey(
    blocks: Blocks, lanes: np.ndarray, objective: Objective
) -> tuple[Geometry, Block, int, float]:
    """Also a block, the count of rows and their weight."""
    frame, sums, parts, n_rows, weight = None, np.zeros((4, 1)), [], 0, 0.0
    for block in blocks(0):
        batch, rows, _ = block
        frame = frame or centred_frame(batch, rows)
        share = len(rows) if batch.weights is None else float(batch.weights.sum())
        sums = sums + share * np.array(measure(batch, frame, rows))
        parts.append(list(vars(describe_targets(batch, lanes, objective)).values()))
        n_rows, weight = n_rows + len(rows), weight + share
    assert frame is not None
    weights, means, variances, constant_losses = np.swapaxes(parts, 0, 1)
    mean = np.average(means, 0, weights)
    variance = np.average(variances + (means - mean) ** 2, 0, weights)
    targets = Targets(weights.sum(0), mean, variance, constant_losses.sum(0))
    geometry = geometry_of(frame, Moments(*sums / weight), targets, n_rows, objective)
    return geometry, block, n_rows, weight


def fit(
    blocks: Blocks,
    new_store: Callable[[int], Store],
    lanes: np.ndarray,
    settings: Settings,
    seed: int,
    observer: Callable[[int, float], None],
    n_threads: int = 1,
) -> Fit:
    """`new_store` takes the count of numbers in a row; `observer` an epoch and its objective."""
    geometry, (batch, rows, _), n_rows, weight = _survey(blocks, lanes, settings.objective)
    problem = Problem(batch, lanes, np.array([seed]))
    result = Weights(np.empty((len(lanes), batch.n_columns)), np.empty(len(lanes)))
    curves, converged, gradients = [], True, np.zeros(len(lanes))
    for group in lane_groups(problem, settings, geometry):
        solver = _BlockSolver(
            batch, rows, lanes, group, settings.objective, geometry, None, n_threads
        )
        solver.blocks, solver.store, solver.n_rows = blocks, new_store(len(solver.lanes)), n_rows
        run = GroupRun(solver, settings, problem, validated=False)
        while not run.finished:
            run.advance()
            observer(len(run.objectives), run.objectives[-1])
        run.write(result)
        curves.append(run.objectives)
        converged, gradients[group] = converged and run.converged, solver.lane.dual_square
    history = merge_history(curves, [[]])
    experience = experience_of(batch, slice(None), n_rows, weight, geometry, gradients)
    return Fit(result, len(history["objective"]), converged, history, experience=experience)
