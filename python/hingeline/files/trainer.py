"""Passes over a feed, with progressive validation, hold-out and checkpoints."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.features.slots import Slots
from hingeline.files.backlog import Backlog
from hingeline.files.crossing import Origins, crosses_for
from hingeline.files.display import Display
from hingeline.files.feeds import Feed, Load, seed_of
from hingeline.files.options import Goal, Passes
from hingeline.files.run import Reading, Run
from hingeline.files.steps import labelled, overflow_named, pieces, room_for, scored
from hingeline.files.students.kinds import Arrays, kind_of
from hingeline.files.task import Task
from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels

_PATIENCE = 3  # passes without a better hold-out loss
_CHECKPOINT_SECONDS = 60


class Step(NamedTuple):
    task: Task
    batch: Batch
    order: np.ndarray
    numbers: np.ndarray | None  # of the visited rows, for the backlog


def steps_of(
    load: Load,
    feed: Feed,
    task: Task,
    slots: Slots,
    origins: Origins | None = None,
    numbers: np.ndarray | None = None,
) -> Iterator[Step]:
    """A load as students take it. `origins` gains those of its new crosses."""
    crosses = crosses_for(task.goal, feed.reader)
    for rows, order, places, plain in pieces(load.rows, load.order, task, crosses):
        known = slots.width
        slots.assign(rows)
        if crosses and origins is not None:
            crosses.note_new(origins, plain, rows, slots, known)
        rows.width = room_for(slots, task)
        batch = labelled(rows, task, feed.labels)
        yield Step(task, batch, order, None if numbers is None else numbers[places])


class _Loaded(NamedTuple):
    """Follows a load's steps."""

    load: Load
    for_checkpoint: Reading | None


class Trainer:
    def __init__(self, run: Run, feed: Feed, goal: Goal, passes: Passes, display: Display):
        self.run, self.feed, self.goal, self.passes, self.display = run, feed, goal, passes, display
        if not (run.position.passes or run.position.loads):
            run.position.shards = passes.n_threads if passes.shuffle else 1
        self.backlog: Backlog | None = None  # for the progressive predictions
        self.origins: Origins = {}  # of the first crosses, for their names
        self.knows_rows = False  # the student has learnt these very rows before
        self.announced, self._last_row = "", (run.tally.cost, run.tally.weight)
        if task := feed.settled_task(goal, run.task):
            run.task = task
            self._announce(task)

    def reading(self) -> Reading:
        reader, labels = self.feed.reader, Labels.from_state(self.feed.labels.state())
        return Reading(reader.state(), labels, self.run.slots.keys, reader.n_skipped)

    def train(self, n_passes: int) -> None:
        position, patience = self.run.position, self.passes.early_terminate or _PATIENCE
        while position.passes < n_passes:
            if position.holdout_losses and position.passes - position.best_pass >= patience:
                self.display.say(f"The hold-out loss has not fallen for {patience} passes.")
                break
            for item in ahead(self._prepare()):
                if isinstance(item, Step):
                    self._learn(item)
                else:
                    self._end_load(item)
                    self.display.progress(
                        "training", (position.passes + item.load.rows.done) / n_passes
                    )
            self._end_pass()
        if self.passes.checkpoint:
            self.run.checkpoint(self.passes.checkpoint, self.reading())

    def _prepare(self) -> Iterator[Step | _Loaded]:
        """Runs on another thread, ahead of the student. It alone uses the reader and the slots."""
        feed, passes, slots, task = self.feed, self.passes, self.run.slots, self.run.task
        position, n_rows, since = self.run.position, 0, time.monotonic()
        loads = feed.loads(seed_of(passes, position.passes_before + position.passes))
        for load in islice(loads, position.loads, None):
            task = feed.task_for(load, self.goal, task)
            numbers = feed.row_numbers(load) if self.backlog and not position.passes else None
            if task is not None:
                yield from steps_of(load, feed, task, slots, self.origins, numbers)
            n_rows += len(load.rows)
            late = time.monotonic() - since >= _CHECKPOINT_SECONDS
            due = n_rows >= passes.checkpoint_every if passes.checkpoint_every else late
            if due := bool(due and passes.checkpoint and task):
                n_rows, since = 0, time.monotonic()
            yield _Loaded(load, self.reading() if due else None)

    def _learn(self, step: Step) -> None:
        (task, batch, order, numbers), run = step, self.run
        if not self.announced:
            self._announce(task)
        run.task, first = task, run.position.passes == 0
        run.student = run.student or kind_of(task.goal)(task, self.passes.seed)
        scores = np.empty((len(order), len(task.outputs))) if first else None
        revisits = self.knows_rows or not first
        with overflow_named():
            run.student.learn(task, batch, order, scores, revisits, run.position.shards)
        if scores is None:
            return
        weights = None if batch.weights is None else batch.weights[order]
        run.tally.add(task, scores, batch.targets[order], weights, self._show_row)
        if self.backlog and numbers is not None:
            self.backlog.put(numbers, scores)

    def _end_load(self, loaded: _Loaded) -> None:
        run, rows = self.run, loaded.load.rows
        run.position.loads += 1
        run.position.rows_read += len(rows) * (run.position.passes == 0)
        if self.backlog:
            self.feed.release(loaded.load, self.backlog, run.task)
        if loaded.for_checkpoint and self.passes.checkpoint:
            run.checkpoint(self.passes.checkpoint, loaded.for_checkpoint)

    def _end_pass(self) -> None:
        run, position = self.run, self.run.position
        if not (run.tally.rows and run.task and run.student):
            self.feed.refuse_unlabelled(position.rows_read)
        if not position.passes:
            self._show_row()
            if self.backlog:
                self.backlog.drain(run.task)
        position.passes, position.loads = position.passes + 1, 0
        if self.passes.holds_out:
            loss = self.hold_out(arrays := run.student.arrays(run.slots.width))
            self.display.table({"pass": position.passes, f"hold-out {run.task.cost_name}": loss})
            if position.best_pass == position.passes:
                run.best = arrays

    def hold_out(self, arrays: Arrays) -> float:
        feed, task, position = self.feed, self.run.task, self.run.position
        assert task is not None
        count, cost, total, scorer = 0, 0.0, 0.0, kind_of(task.goal).scorer(arrays, task)
        for rows, scores in scored(
            ahead(feed.held_out()), feed.reader, self.run.slots, task, scorer
        ):
            costs, shares = task.costs(scores, task.targets(rows.labels, feed.labels)), rows.shares
            count += int(np.count_nonzero(shares))
            cost, total = cost + float(shares @ costs), total + float(shares.sum())
        if not count:
            raise InputError(f"No labelled row is held out, of {position.rows_read:,} in all.")
        position.holdout_rows = count
        position.holdout_losses.append(cost / total)
        return cost / total

    def _announce(self, task: Task) -> None:
        self.announced = task.describe()
        for sentence in (*self.feed.reader.describe(), self.announced):
            self.display.say(sentence)

    def _show_row(self) -> None:
        task, tally, (cost, weight) = self.run.task, self.run.tally, self._last_row
        if task and tally.weight > weight:
            cells = {"rows": tally.rows, f"progressive {task.cost_name}": tally.loss}
            cells["since last"] = (tally.cost - cost) / (tally.weight - weight)
            if self.display.verbose:  # as it takes a search
                cells["best constant"] = tally.constant_loss(task)
            self.display.table(cells)
            self._last_row = tally.cost, tally.weight
