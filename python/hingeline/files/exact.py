"""`--exact`: the optimum of LinearSVC or LinearSVR, over a cache of any size."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine import blocks, solve
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.problem import Problem
from hingeline.files.crossing import Crosses, crosses_for
from hingeline.files.feeds import CachedFeed
from hingeline.files.linear_student import linear_arrays
from hingeline.files.model import FileModel
from hingeline.files.steps import cuts, labelled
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


def train(trainer: Trainer, stack: ExitStack) -> FileModel:
    feed = trainer.feed
    assert isinstance(feed, CachedFeed)
    run, passes, display, cache = trainer.run, trainer.passes, trainer.display, feed.cache
    slots = run.slots
    crosses = crosses_for(trainer.goal, feed.reader)
    weight, n_learnt, size = 0.0, 0, cache.size
    for plain, _ in ahead(_parts(feed, crosses, None)):
        rows, known = crosses(plain) if crosses else plain, slots.width
        if rows.base is not None:
            raise InputError("--exact cannot take rows that have a base.")
        slots.assign(rows)
        if crosses:
            crosses.note_new(trainer.origins, plain, rows, slots, known)
            size += (len(rows.data) - len(plain.data)) * (4 + rows.data.itemsize)
        weight += float(rows.shares.sum())
        n_learnt += int(np.count_nonzero(rows.shares))
    if run.task is None or not weight:
        feed.refuse_unlabelled(cache.n_rows)
    task, goal = run.task, trainer.goal
    if goal.l1 is None and goal.l2 is None:
        task = run.task = replace(task, goal=replace(goal, l2=1 / weight))
        display.say(f"The penalty is that of C = 1, which is --l2 {1 / weight:.6g}.")
    settings = replace(task.settings, max_epochs=passes.passes or MOST_EPOCHS, tol=TOLERANCE)

    def read(seed: int) -> Iterator[blocks.Block]:
        for rows, place in _parts(feed, crosses, seed):
            batch = labelled(slots.find(crosses(rows) if crosses else rows), task, feed.labels)
            used = np.arange(len(rows)) if batch.weights is None else np.flatnonzero(batch.weights)
            if len(used):
                yield blocks.Block(batch, used.astype(np.int32), place)

    def new_store(width: int) -> caches.RowStore:
        return caches.RowStore(cache, stack.enter_context(caches.scratch_file()), width)

    def observe(epoch: int, objective: float) -> None:
        display.table({"epoch": epoch, "objective": objective})

    if size + 8 * cache.n_rows * len(task.outputs) <= caches.IN_MEMORY:
        rows = joined([load.rows for load in feed.loads(None)])
        rows = slots.find(crosses(rows) if crosses else rows)
        batch = labelled(rows, task, feed.labels)
        matrix = sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape)
        batch = Batch(matrix, True).label(batch.targets, batch.weights)
        problem = Problem(batch, task.lanes, np.array([passes.seed]), n_threads=passes.n_threads)
        fit = solve.fit(problem, settings, None, None)
    else:
        fit = blocks.fit(
            lambda s: ahead(read(s)),
            new_store,
            task.lanes,
            settings,
            passes.seed,
            observe,
            passes.n_threads,
        )
    if not fit.converged:
        warnings.warn(
            f"--exact stopped short of the optimum after {fit.n_epochs} epochs; raise --passes.",
            stacklevel=3,
        )
    objectives = enumerate(fit.history["objective"].tolist(), 1)
    display.history = [{"epoch": epoch, "objective": value} for epoch, value in objectives]
    shape, objective = (len(task.outputs), slots.width), settings.objective
    learner = AdaptiveLearner.starting_from(objective, fit.weights, shape, True, fit.experience)
    arrays, run.position.rows_read = linear_arrays(fit.weights, learner), cache.n_rows
    if passes.holds_out:
        trainer.hold_out(arrays)
    run.rows_key = ""  # a stream that goes on from here has yet to measure its columns
    model = run.model(trainer.reading(), arrays, fit.n_epochs)
    model.summary |= {"rows_learnt": n_learnt, "converged": fit.converged}
    model.summary["objective"] = float(fit.history["objective"][-1])
    return model
