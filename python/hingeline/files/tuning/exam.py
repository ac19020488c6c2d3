"""How `tune` compares models: by one measure, on the same rows, which none of them has learnt."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.features.slots import Slots
from hingeline.files.crossing import crosses_for
from hingeline.files.feeds import CachedFeed, HoldOut
from hingeline.files.steps import pieces
from hingeline.files.students.kinds import Scorer
from hingeline.files.task import Task
from hingeline.io.ahead import ahead
from hingeline.io.cache import Cache, scratch_file
from hingeline.io.errors import InputError

_FEWEST_ROWS, _FEW_ROWS, _ENOUGH_ROWS = 10, 5_000, 50_000


class Measure(NamedTuple):
    name: str
    costs: Callable[[Task, np.ndarray, np.ndarray], np.ndarray]  # of scores and targets, by row


def _residuals(task: Task, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """With --log-target, between the logarithms."""
    poisson = task.loss_name == "poisson"
    return (np.exp(scores) if poisson else task.clipped(scores))[:, 0] - targets


def measure_for(name: str | None, tasks: list[Task]) -> Measure:
    """By default the loss, if all share one whose values matter; else the plainest error."""
    task = tasks[0]
    shared = len({(other.loss_name, other.goal.epsilon) for other in tasks}) == 1
    is_regression, has_loss = task.kind == "regression", shared and not task.counts_errors
    if name is None and is_regression and not task.goal.binary:
        name = "loss" if shared else "squared"
    elif name is None:
        name = "loss" if has_loss and task.loss_name in ("log_loss", "multinomial") else "error"

    if name == "loss":
        if not has_loss:
            raise InputError(
                "--measure loss needs one --loss_function and --epsilon for all candidates, at "
                "most two classes, and no --binary."
            )
        return Measure(task.cost_name, Task.costs)
    if name == "error":
        if not task.classes:
            raise InputError("--measure error needs classes, but the labels are quantities.")
        return Measure("wrong labels" if task.kind == "multilabel" else "error rate", Task.errors)
    if not is_regression:
        raise InputError(f"--measure {name} is for regression, but the labels are classes.")
    power = 2 if name == "squared" else 1
    return Measure(f"{name} error", lambda *given: np.abs(_residuals(*given)) ** power)


def usual_hold_out(n_rows: int, shuffle: bool) -> HoldOut:
    """A tenth; up to a fifth of a small file, and less of a large one. In file order, the last."""
    count = max(min(max(n_rows // 10, min(n_rows // 5, _FEW_ROWS)), _ENOUGH_ROWS), 1)
    return HoldOut(share=count / n_rows) if shuffle else HoldOut(after=max(n_rows - count, 1))


class Marks(NamedTuple):
    means: np.ndarray  # of each model's costs
    errors: np.ndarray  # the standard error of the difference between each two means


class Exam:
    """The held-out rows, in a cache of their own since they are read in each round."""

    def __init__(self, feed: CachedFeed, measure: Measure, stack: ExitStack):
        self.feed, self.measure = feed, measure
        self.cache = Cache(stack.enter_context(scratch_file()), "The hold-out")
        used = ((rows, np.flatnonzero(rows.shares)) for rows in feed.held_out())
        self.cache.fill(r if len(at) == len(r) else r.take(at) for r, at in used if len(at))
        if self.cache.n_rows < _FEWEST_ROWS:
            raise InputError(
                f"To compare candidates takes {_FEWEST_ROWS} held-out rows with a label, but there "
                f"are {self.cache.n_rows}, of {feed.cache.n_rows:,} rows in all."
            )

    @np.errstate(over="ignore", invalid="ignore")
    def marks(self, tasks: list[Task], scorers: list[Scorer], slots: Slots) -> Marks:
        crosses = crosses_for(tasks[0].goal, self.feed.reader)
        parts = (
            slots.find(piece.rows)
            for buffer in self.cache.buffers(None)
            for piece in pieces(self.cache.read(buffer), None, tasks[0], crosses)
        )
        # Weighted sums of each model's costs and of a constant 1; and of their products.
        sums, products = np.zeros(len(tasks) + 1), np.zeros((len(tasks) + 1,) * 2)
        for rows in ahead(parts):
            batch, targets = Batch(rows, True), tasks[0].targets(rows.labels, self.feed.labels)
            base = 0 if rows.base is None else rows.base[:, None]
            costs = np.ones((len(sums), len(rows)))
            for out, task, scorer in zip(costs, tasks, scorers, strict=False):
                out[:] = self.measure.costs(task, scorer(batch) + base, targets)
            costs *= rows.shares
            sums += costs.sum(axis=1)
            products += costs @ costs.T
        means = sums[:-1] / sums[-1]
        centring = np.column_stack([np.eye(len(means)), -means]) / sums[-1]
        sound = np.isfinite(products.diagonal()[:-1])  # an overflow must not spoil the others
        covariance = centring @ np.where(np.isfinite(products), products, 0) @ centring.T
        variances = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
        return Marks(np.where(sound, means, np.inf), np.sqrt(variances.clip(0)))
