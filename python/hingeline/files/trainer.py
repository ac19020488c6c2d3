"""Passes of adaptive SGD over a feed, with progressive validation, hold-out and checkpoints."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.problem import Weights
from hingeline.features.slots import Slots
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed, DirectFeed, Load, seed_of
from hingeline.files.model import FileModel, scored
from hingeline.files.options import Goal, Passes
from hingeline.files.progressive import Tally
from hingeline.files.steps import Step, room_for, steps
from hingeline.files.task import Task
from hingeline.io import model_file
from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.soundness import soundly

_PATIENCE = 3  # passes without a better hold-out loss
_CHECKPOINT_SECONDS = 60


@dataclass
class Position:
    """How far a run has come. All are JSON values, for a checkpoint."""

    passes_before: int = 0  # of the model that it started from
    rows_before: int = 0
    passes: int = 0
    loads: int = 0  # of the present pass
    rows_read: int = 0  # in the first pass
    holdout_rows: int = 0
    holdout_losses: list[float] = field(default_factory=list)

    @property
    def best_pass(self) -> int:
        return int(np.argmin(self.holdout_losses)) + 1


@dataclass
class _Ready:
    """A load, and the state of the reading side as it was just then."""

    load: Load
    task: Task | None  # None before the first label
    steps: Iterator[Step]
    keys: np.ndarray
    for_checkpoint: tuple[dict[str, Any], Labels] | None = None


class Trainer:
    def __init__(self, feed: DirectFeed | CachedFeed, goal: Goal, passes: Passes, display: Display):
        self.feed, self.goal, self.passes, self.display = feed, goal, passes, display
        self.slots, self.position, self.tally = Slots(), Position(), Tally()
        self.task: Task | None = None
        self.learner: AdaptiveLearner | None = None
        self.best: AdaptiveLearner | None = None
        self.rows_key = ""  # a digest of what decides the rows that are learnt
        self.knows_rows = False  # from the model that it starts from
        self.run_key = ""  # what a resumed run must share with this one
        # Takes each load of the first pass, with its rows' progressive scores.
        self.on_scores: Callable[[Load, Task | None, np.ndarray], None] | None = None
        self.announced, self._last_row = "", (0.0, 0.0)

    # ---- Starting ----

    def start_from(self, model: FileModel, task: Task) -> None:
        """`task` is the model's, with this run's goal."""
        self.slots, self.task = Slots(model.slots.keys), task
        objective, width = model.task.settings.objective, room_for(model.slots, task)
        self.learner = AdaptiveLearner.from_arrays(model.learner, objective, width, True)
        if task.settings.objective != objective:
            self.learner = self.learner.with_objective(task.settings)
        self.learner.use_compact_columns(self.goal.learning_rate or 1.0)
        self.position = Position(model.summary["passes"], model.summary["rows_learnt"])

    def resume(self, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if content.get("run", {}).get("key") != self.run_key:
            raise InputError(
                f"{self.passes.checkpoint} is not a checkpoint of these files and options. To "
                "train on from it, give it to -i; to start afresh, leave out --resume."
            )
        with soundly(self.passes.checkpoint):
            model, run = FileModel.unpack(content, arrays), content["run"]
        self.start_from(model, model.task)
        self.position, self.tally = Position(**run["position"]), Tally(**run["tally"])
        self._last_row = self.tally.cost, self.tally.weight
        if best := model_file.from_section(arrays, "best"):
            objective = model.task.settings.objective
            self.best = AdaptiveLearner.from_arrays(best, objective, model.slots.width, True)
        self.display.say(
            f"Resuming from {self.passes.checkpoint}, in pass {self.position.passes + 1}."
        )

    def current_task(self, task: Task | None, n_rows: int) -> Task | None:
        """The task, decided or brought up to date by the labels so far."""
        labels = self.feed.labels
        if task is not None:
            return task.following(labels)
        if not (labels.spellings or labels.many):
            return None
        return Task.decide(
            self.goal, labels, n_rows, self.feed.reader.format == "vw", self.passes.exact
        )

    def settle_task(self, n_rows: int) -> None:
        """For a feed that has read all its labels."""
        if (task := self.current_task(self.task, n_rows)) is None:
            raise no_labels(self.feed.reader.format, n_rows)
        task.check_complete()
        self._announce(task)
        if self.learner is not None:
            self._fit_learner(task, self.learner.shape[1])
        self.task = task

    # ---- Passes ----

    def run(self, n_passes: int) -> None:
        position, patience = self.position, self.passes.early_terminate or _PATIENCE
        while position.passes < n_passes:
            if position.holdout_losses and position.passes - position.best_pass >= patience:
                self.display.say(f"The hold-out loss has not fallen for {patience} passes.")
                break
            for ready in ahead(self._prepare()):
                self._learn(ready)
                done = (position.passes + ready.load.rows.done) / n_passes
                self.display.progress("training", done)
                position.loads += 1
                if ready.for_checkpoint:
                    self._checkpoint(ready.keys, *ready.for_checkpoint)
            self._end_pass()
        if self.passes.checkpoint:
            self._checkpoint(self.slots.keys, self.feed.reader.state(), self.feed.labels)

    def _prepare(self) -> Iterator[_Ready]:
        """Runs on another thread, ahead of the learner. It alone uses the reader and the slots."""
        feed, passes, position, task = self.feed, self.passes, self.position, self.task
        loads = feed.loads(seed_of(passes, position.passes_before + position.passes))
        n_rows, since = 0, time.monotonic()
        for load in islice(loads, position.loads, None):
            rows, order, _ = load
            if isinstance(feed, DirectFeed):
                task = self.current_task(task, len(rows))
            self.slots.assign(rows)
            made: Iterator[Step] = iter(())
            if task is not None:
                rows.width = room_for(self.slots, task)
                made = steps(rows, order, task, feed.labels)
                made = chain([next(made)], made)  # the first, as a rule the only one, is made here
            ready, n_rows = _Ready(load, task, made, self.slots.keys), n_rows + len(rows)
            late = time.monotonic() - since >= _CHECKPOINT_SECONDS
            due = n_rows >= passes.checkpoint_every if passes.checkpoint_every else late
            if passes.checkpoint and due and task is not None:
                ready.for_checkpoint = feed.reader.state(), Labels.from_state(feed.labels.state())
                n_rows, since = 0, time.monotonic()
            yield ready

    def _fit_learner(self, task: Task, width: int) -> AdaptiveLearner:
        """Make room for new classes and features."""
        learner, old = self.learner, self.task
        if learner is None:
            learner = AdaptiveLearner(task.settings.objective, len(task.outputs), width, True)
            learner.use_compact_columns(self.goal.learning_rate or 1.0)
        elif old is not None and task.kind != "regression" and task.classes != old.classes:
            learner = learner.with_lanes(*task.lanes_from(old))
            if task.settings.objective != learner.objective:
                learner = learner.with_objective(task.settings)
        if learner.shape[1] != width:
            learner = learner.with_width(width)
        self.learner, self.task = learner, task
        return learner

    def _learn(self, ready: _Ready) -> None:
        task, rows, first = ready.task, ready.load.rows, self.position.passes == 0
        if task is not None and not self.announced:
            self._announce(task)
        n_lanes, parts = 1 if task is None else len(task.outputs), []
        for batch, order in ready.steps:
            assert task is not None
            scores = np.empty((len(order), n_lanes)) if first else None
            core, revisits = self._fit_learner(task, rows.width).core, self.knows_rows or not first
            core.follow(batch, task.lanes, order, scores, task.bounds, revisits)
            if scores is not None:
                weights = None if batch.weights is None else batch.weights[order]
                at_doubling = self._show_row if self.display.verbose else None
                self.tally.add(task, scores, batch.targets[order], weights, at_doubling)
                parts += [scores] * (self.on_scores is not None)
        self.position.rows_read += len(rows) * first
        if first and self.on_scores:
            scores = np.zeros((len(rows), n_lanes))
            scores[ready.load.order] = np.concatenate(parts) if parts else 0
            self.on_scores(ready.load, task, scores)

    def _announce(self, task: Task) -> None:
        self.announced = task.describe()
        for sentence in (*self.feed.reader.describe(), self.announced):
            self.display.say(sentence)

    def _show_row(self) -> None:
        assert self.task is not None
        tally, (cost, weight) = self.tally, self._last_row
        if tally.weight > weight:
            cells = {"rows": tally.rows, f"progressive {self.task.cost_name}": tally.loss}
            cells["since last"] = (tally.cost - cost) / (tally.weight - weight)
            self.display.table(cells | {"best constant": tally.constant_loss(self.task)})
            self._last_row = tally.cost, tally.weight

    def _end_pass(self) -> None:
        position = self.position
        if not self.tally.rows:
            raise no_labels(self.feed.reader.format, position.rows_read)
        if not position.passes and self.display.verbose:
            self._show_row()
        position.passes, position.loads = position.passes + 1, 0
        if self.passes.holds_out:
            assert self.learner is not None and self.task is not None
            self.hold_out(self._weights(self.learner, self.slots.width))
            loss = position.holdout_losses[-1]
            self.display.table({"pass": position.passes, f"hold-out {self.task.cost_name}": loss})
            if position.best_pass == position.passes:
                self.best = self.learner.with_width(self.slots.width)

    def hold_out(self, weights: Weights) -> None:
        assert isinstance(self.feed, CachedFeed) and self.task is not None
        count, cost, total = 0, 0.0, 0.0
        for rows, scores in scored(ahead(self.feed.held_out()), self.slots, weights):
            shares = ~np.isnan(rows.labels) * (1.0 if rows.weights is None else rows.weights)
            costs = self.task.costs(scores, self.task.targets(rows.labels, self.feed.labels))
            count += int(np.count_nonzero(shares))
            cost, total = cost + float(shares @ costs), total + float(shares.sum())
        if not count:
            raise InputError(f"No labelled row is held out, of {self.feed.cache.n_rows:,} in all.")
        self.position.holdout_rows = int(count)
        self.position.holdout_losses.append(float(cost / total))

    # ---- Results ----

    @staticmethod
    def _weights(learner: AdaptiveLearner, width: int) -> Weights:
        coef, intercept = learner.weights()
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise InputError(
                "The weights overflowed: values, labels or weights are extreme in size."
            )
        return Weights(np.ascontiguousarray(coef[:, :width]), intercept)

    def summary(self, n_passes: int) -> dict[str, Any]:
        assert self.task is not None
        position, tally = self.position, self.tally
        summary: dict[str, Any] = {
            "rows": position.rows_read,
            "rows_learnt": position.rows_before + tally.rows,
            "passes": position.passes_before + n_passes,
            "measure": self.task.cost_name,
            "rows_key": self.rows_key,
        }
        if tally.rows:
            summary |= {
                "progressive_loss": tally.loss,
                "constant_loss": tally.constant_loss(self.task),
            }
        if position.holdout_losses:
            summary |= {
                "holdout_rows": position.holdout_rows,
                "holdout_loss": min(position.holdout_losses),
            }
        return summary | {"skipped_lines": self.feed.reader.n_skipped}

    def _model(
        self, learner: AdaptiveLearner, slots: Slots, state: dict[str, Any], labels: Labels
    ) -> FileModel:
        assert self.task is not None
        passes = self.position.best_pass if learner is self.best else self.position.passes
        weights, summary = self._weights(learner, slots.width), self.summary(passes)
        return FileModel(state, labels, self.task, slots, weights, learner.arrays(), summary)

    def result(self) -> FileModel:
        learner = self.best or self.learner
        assert learner is not None
        return self._model(learner, self.slots, self.feed.reader.state(), self.feed.labels)

    def _checkpoint(self, keys: np.ndarray, reader_state: dict[str, Any], labels: Labels) -> None:
        assert self.learner is not None and self.passes.checkpoint is not None
        content, arrays = self._model(self.learner, Slots(keys), reader_state, labels).pack()
        content["run"] = {
            "key": self.run_key,
            "position": asdict(self.position),
            "tally": asdict(self.tally),
        }
        best = model_file.section("best", self.best.arrays() if self.best else {})
        model_file.write(self.passes.checkpoint, content, arrays | best)


def no_labels(format: str, n_rows: int) -> InputError:
    hint = " A label needs a space between it and the |." * (format == "vw" and n_rows > 0)
    return InputError(
        f"There is nothing to learn from: {n_rows:,} rows, none with a label and a weight.{hint}"
    )
