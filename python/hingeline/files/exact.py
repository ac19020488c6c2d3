"""`--exact`: the optimum of LinearSVC or LinearSVR, over a cache of any size."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.dual import blocks, solve
from hingeline.engine.dual.collinear import describe_near_copies
from hingeline.engine.problem import Fit, Problem
from hingeline.engine.settings import Settings
from hingeline.features.slots import Slots
from hingeline.files.crossing import Crosses, Origins, crosses_for
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed
from hingeline.files.model import FileModel
from hingeline.files.options import Goal
from hingeline.files.steps import cuts, labelled
from hingeline.files.students.linear import linear_arrays
from hingeline.files.task import Task
from hingeline.files.trainer import Trainer
from hingeline.io import cache as caches
from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError
from hingeline.io.rows import Rows, joined

TOLERANCE, MOST_EPOCHS = 1e-4, 1000
_CROSSES_IN_A_BLOCK = 1 << 22


def _parts(
    feed: CachedFeed, crosses: Crosses | None, seed: int | None
) -> Iterator[tuple[Rows, np.ndarray]]:
    """The loads and their blocks of the cache, divided so that they are small even when crossed."""
    for rows, _, place in feed.loads(seed):
        if crosses is None:
            yield rows, place
            continue
        starts = np.append(0, feed.cache.heights(place).cumsum())
        sizes = np.add.reduceat(crosses.sizes(rows), starts[:-1])
        for first, end in pairwise(cuts(sizes, _CROSSES_IN_A_BLOCK)):
            yield rows.take(np.arange(starts[first], starts[end])), place[first:end]


class ExactRows:
    """A cache's rows, with their crosses, as the dual rule takes them."""

    def __init__(self, feed: CachedFeed, goal: Goal, slots: Slots, origins: Origins):
        """One pass gives their keys columns in `slots`, and new crosses their `origins`."""
        self.feed, self.slots, self.crosses = feed, slots, crosses_for(goal, feed.reader)
        self.weight, self.n_learnt, self.size = 0.0, 0, feed.cache.size
        for plain, _ in ahead(_parts(feed, self.crosses, None)):
            rows, known = self._crossed(plain), slots.width
            if rows.base is not None:
                raise InputError("--exact cannot take rows that have a base.")
            slots.assign(rows)
            if self.crosses:
                self.crosses.note_new(origins, plain, rows, slots, known)
                self.size += (len(rows.data) - len(plain.data)) * (4 + rows.data.itemsize)
            self.weight += float(rows.shares.sum())
            self.n_learnt += int(np.count_nonzero(rows.shares))

    def _crossed(self, rows: Rows) -> Rows:
        return self.crosses(rows) if self.crosses else rows

    def _labelled(self, rows: Rows, task: Task) -> Batch:
        return labelled(self.slots.find(self._crossed(rows)), task, self.feed.labels)

    def blocks(self, task: Task, seed: int) -> Iterator[blocks.Block]:
        for rows, place in _parts(self.feed, self.crosses, seed):
            batch = self._labelled(rows, task)
            used = np.arange(len(rows)) if batch.weights is None else np.flatnonzero(batch.weights)
            if len(used):
                yield blocks.Block(batch, used.astype(np.int32), place)

    def whole(self, task: Task) -> Batch | None:
        """All of them, if they and their duals are small."""
        if self.size + 8 * self.feed.cache.n_rows * len(task.outputs) > caches.IN_MEMORY:
            return None
        batch = self._labelled(joined([load.rows for load in self.feed.loads(None)]), task)
        rows = batch.matrix
        matrix = sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape)
        return Batch(matrix, True).label(batch.targets, batch.weights)


def settle(trainer: Trainer, weight: float, n_rows: int) -> tuple[Task, Settings]:
    """Give the run its default penalty, for rows of that weight."""
    run, goal = trainer.run, trainer.goal
    if run.task is None or not weight:
        trainer.feed.refuse_unlabelled(n_rows)
    if goal.l1 is None and goal.l2 is None:
        run.task = replace(run.task, goal=replace(goal, l2=1 / weight))
        trainer.display.say(f"The penalty is that of C = 1, which is --l2 {1 / weight:.6g}.")
    run.position.rows_read, most = n_rows, trainer.passes.passes or MOST_EPOCHS
    return run.task, replace(run.task.settings, max_epochs=most, tol=TOLERANCE)


def watcher(display: Display) -> blocks.Watcher:
    return lambda epoch, objective, _: display.table({"epoch": epoch, "objective": objective})


def train(trainer: Trainer, stack: ExitStack) -> FileModel:
    feed, passes = trainer.feed, trainer.passes
    assert isinstance(feed, CachedFeed)
    rows = ExactRows(feed, trainer.goal, trainer.run.slots, trainer.origins)
    task, settings = settle(trainer, rows.weight, feed.cache.n_rows)

    def new_store(width: int) -> caches.RowStore:
        return caches.RowStore(feed.cache, stack.enter_context(caches.scratch_file()), width)

    if batch := rows.whole(task):
        problem = Problem(batch, task.lanes, np.array([passes.seed]), n_threads=passes.n_threads)
        fit = solve.fit(problem, settings, None, None)
    else:
        fit = blocks.fit(
            lambda seed: ahead(rows.blocks(task, seed)),
            new_store,
            task.lanes,
            settings,
            passes.seed,
            watcher(trainer.display),
            passes.n_threads,
        )
    return model_of(trainer, fit, settings, rows.n_learnt)


def model_of(trainer: Trainer, fit: Fit, settings: Settings, n_learnt: int) -> FileModel:
    if fit.near_copies:
        warnings.warn(describe_near_copies("Some features"), stacklevel=4)
    if not fit.converged:
        warnings.warn(
            f"--exact stopped short of the optimum after {fit.n_epochs} epochs; raise --passes.",
            stacklevel=4,
        )
    run, objectives = trainer.run, enumerate(fit.history["objective"].tolist(), 1)
    trainer.display.history = [{"epoch": epoch, "objective": value} for epoch, value in objectives]
    shape, objective = (len(fit.weights.coef), run.slots.width), settings.objective
    learner = AdaptiveLearner.starting_from(objective, fit.weights, shape, True, fit.experience)
    arrays = linear_arrays(fit.weights, learner)
    if trainer.passes.holds_out:
        trainer.hold_out(arrays)
    run.rows_key = ""  # a stream that goes on from here has yet to measure its columns
    model = run.model(trainer.reading(), arrays, fit.n_epochs)
    model.summary |= {"rows_learnt": n_learnt, "converged": fit.converged}
    model.summary["objective"] = float(fit.history["objective"][-1])
    return model
