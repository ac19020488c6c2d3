"""Scheduled SGD: scikit-learn's algorithm and numbers, for its named learning rates."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import aligned_copy, aligned_zeros, round_up
from hingeline.engine.monitor import BestEpoch, Observer, Validation, merge_history
from hingeline.engine.problem import (
    Fit,
    Problem,
    Weights,
    check_model_size,
    without_repeated_columns,
)
from hingeline.engine.settings import Settings
from hingeline.engine.threads import map_jobs

_AT = {name: index for index, name in enumerate(_core.SCHEDULED_SCALARS)}
_FRESH = np.array([{"scale": 1.0, "best": inf}.get(name, 0.0) for name in _AT])
# The scalars that outlast a call, and cannot be worked out from the weights.
_LASTING = _core.SCHEDULED_SCALARS[: _AT["step"]]
_LARGEST = {True: float(np.finfo(np.float32).max), False: float(np.finfo(np.float64).max)}
_EPOCHS_PER_CALL = 1024


class Diverged(ArithmeticError):
    """The weights blew up, or X is not finite. The argument is the epoch."""


@dataclass
class ScheduledLearner:
    """Lane k has the weights scale[k] v[k]; csrc/scheduled.h describes the rest."""

    n_columns: int
    scalars: np.ndarray
    v: np.ndarray
    sums: np.ndarray | None = None
    l1_paid: np.ndarray | None = None  # scratch, all zero between calls

    @classmethod
    def starting_from(cls, start: Weights | None, n_lanes: int, n_columns: int) -> Self:
        check_model_size(n_lanes, n_columns, 16 * n_lanes * n_columns)  # with its report
        scalars = np.empty((n_lanes, len(_FRESH)))
        scalars[:] = _FRESH
        v = aligned_zeros(n_lanes, round_up(n_columns + 1, _core.PADDING))
        learner = cls(n_columns, scalars, v)
        if start is not None:
            v[:, :n_columns] = start.coef
            scalars[:, _AT["intercept"]] = start.intercept
            scalars[:, _AT["peak_target"]] = -1
            learner._measure(v)
        return learner

    def with_weights(self, weights: Weights) -> Self:
        return self.starting_from(weights, *self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.v), self.n_columns

    def prepare(self, settings: Settings, step: float) -> None:
        """Begin a call of fit or partial_fit."""
        if settings.average_from == inf:
            self.sums = None
            self.scalars[:, _AT["scale_sum"] : _AT["inflation"] + 1] = 0
        elif self.sums is None:
            self.sums = aligned_zeros(*self.v.shape)
        self.scalars[:, _AT["step"] : _AT["l1_due"] + 1] = step, settings.eta0, 0
        self.scalars[:, _AT["epoch"] :] = _FRESH[_AT["epoch"] :]

    def update(
        self,
        batch: Batch,
        lanes: np.ndarray,
        settings: Settings,
        seeds: np.ndarray | None,
        step: float,
    ) -> Self:
        if settings.needs_distinct_columns:
            batch = without_repeated_columns(batch)
        # In place, with an undo log, while that log is smaller than a copy of the model.
        if (
            (not batch.sparse or batch.n_entries <= max(self.n_columns, 1024))
            and (self.sums is None) == (settings.average_from == inf)
            and (self.l1_paid is None) != settings.objective.thresholded
            and self.v.flags.writeable
            and self.scalars.flags.writeable
            and settings.schedule.try_pass(
                batch, lanes, self, seeds, step, _LARGEST[batch.single_precision]
            )
        ):
            return self
        after = self.with_lanes(np.arange(len(lanes)), np.ones(len(lanes)))
        after.prepare(settings, step)
        problem = Problem(batch, lanes, np.zeros(len(lanes), np.uint32) if seeds is None else seeds)
        for k in range(len(lanes)):
            run = _LaneRun(after, k, problem, settings)
            run.advance(1)
            run.check()
        after.l1_paid = np.zeros(self.v.shape[1]) if settings.objective.thresholded else None
        return after

    def report(self, coef: np.ndarray, batch: Batch | None = None) -> np.ndarray:
        intercept = np.empty(len(self.v))
        _core.scheduled_report(self, self.n_columns, batch, coef, intercept)
        return intercept

    def with_lanes(self, sources: np.ndarray, signs: np.ndarray) -> Self:
        def select(array: np.ndarray) -> np.ndarray:
            selected = aligned_copy(array[sources])
            selected *= signs[:, None]
            return selected

        scalars = np.array(self.scalars[sources])
        scalars[:, [_AT["intercept"], _AT["intercept_sum"]]] *= signs[:, None]
        scalars[signs == 0] = _FRESH
        sums = None if self.sums is None else select(self.sums)
        return type(self)(self.n_columns, scalars, select(self.v), sums)

    def weights(self) -> Weights:
        coef = np.empty(self.shape)
        return Weights(coef, self.report(coef))

    def into_weights(self) -> Weights:
        """The weights, written over this state's own memory, which is no use afterwards."""
        coef = self.v.reshape(-1)[: len(self.v) * self.n_columns].reshape(len(self.v), -1)
        return Weights(coef, self.report(coef))

    def arrays(self) -> dict[str, np.ndarray]:
        """The state as a model file holds it: by name, and only for the columns in use."""
        weights = {"v": self.v} if self.sums is None else {"v": self.v, "sums": self.sums}
        used = np.any([array[:, : self.n_columns].any(axis=0) for array in weights.values()], 0)
        columns = np.flatnonzero(used)
        arrays = {"columns": columns} | {name: array[:, columns] for name, array in weights.items()}
        return arrays | {f"lane.{name}": self.scalars[:, _AT[name]].copy() for name in _LASTING}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_columns: int) -> Self:
        columns, v = arrays["columns"], arrays["v"]
        learner = cls.starting_from(None, len(v), n_columns)
        learner.v[:, columns] = v
        if "sums" in arrays:
            learner.sums = aligned_zeros(*learner.v.shape)
            learner.sums[:, columns] = arrays["sums"]
        for name in _LASTING:
            learner.scalars[:, _AT[name]] = arrays[f"lane.{name}"]
        if learner.sums is None and learner.scalars[:, _AT["scale_sum"]].any():
            raise ValueError("the sums of an averaged model are missing")
        learner._measure(v)
        return learner

    def _measure(self, v: np.ndarray) -> None:
        self.scalars[:, _AT["square_norm"]] = np.einsum("kj,kj->k", v, v)
        self.scalars[:, _AT["abs_norm"]] = np.abs(v).sum(axis=1)


class _LaneRun:
    """The epochs of one lane, which has its own row order and stops by itself."""

    def __init__(self, learner: ScheduledLearner, k: int, problem: Problem, settings: Settings):
        self.learner, self.k, self.problem, self.settings = learner, k, problem, settings
        self.scalars = learner.scalars[k]
        self.order = np.empty(problem.batch.n_rows, np.int32)
        self.l1_paid = (
            aligned_zeros(1, learner.v.shape[1]) if settings.objective.thresholded else None
        )
        self.n_trained = len(self.order)
        if problem.held_out is not None:
            self.n_trained -= int(np.count_nonzero(problem.held_out))
        self.costs: list[float] = []
        self.scores: list[float] = []

    @property
    def finished(self) -> bool:
        return len(self.costs) == self.settings.max_epochs or bool(self.scalars[_AT["stopped"]])

    def advance(self, n_epochs: int, judge: bool = False) -> None:
        """Train for at most so many epochs."""
        if self.settings.rates is not None:
            self.scalars[_AT["eta"]], n_epochs = self.settings.rate_in(len(self.costs)), 1
        problem, costs = self.problem, np.empty(n_epochs)
        if problem.batch.cancelled:
            raise KeyboardInterrupt
        try:
            self.settings.schedule.run(
                problem.batch, problem.lanes, self.learner, self.k, self.l1_paid, problem.held_out,
                self.n_trained, problem.seeds[self.k], self.order, costs, judge,
            )  # fmt: skip
        except _core.NotFinite:
            raise Diverged(int(self.scalars[_AT["epoch"]]) + 1) from None
        self.costs += costs[: int(self.scalars[_AT["epoch"]]) - len(self.costs)].tolist()

    def validate(self, validation: Validation) -> None:
        """Judge the last epoch by the lane's own score, on its unaveraged weights."""
        coef = self.learner.v[self.k, None, : self.learner.n_columns] * self.scalars[_AT["scale"]]
        weights = Weights(coef, self.scalars[_AT["intercept"], None])
        self.scores.append(validation.score(weights, self.problem.lanes[self.k, None]))
        self.settings.schedule.judge(self.scalars, -self.scores[-1])

    def check(self) -> None:
        """Refuse a model that has blown up."""
        limit = _LARGEST[self.problem.batch.single_precision]
        scale, square_norm = self.scalars[_AT["scale"]], self.scalars[_AT["square_norm"]]
        # The norm settles nearly every case without a pass over the weights.
        bounded = abs(square_norm) ** 0.5 * scale <= limit
        if _core.scheduled_ran_away(self.scalars) or not (
            bounded or scale * np.abs(self.learner.v[self.k]).max() <= limit
        ):
            raise Diverged(len(self.costs))


def fit(
    problem: Problem, settings: Settings, validation: Validation | None, observer: Observer | None
) -> Fit:
    """Train from step 1.

    Rows held out of the batch stop each lane apart, and the last weights are returned, as in
    scikit-learn. A separate validation set judges the whole model, and its best epoch is kept.
    """
    if settings.needs_distinct_columns:
        problem.batch = without_repeated_columns(problem.batch)
    n_lanes = len(problem.lanes)
    learner = ScheduledLearner.starting_from(problem.start, n_lanes, problem.batch.n_columns)
    learner.prepare(settings, 1.0)
    hold_out = validation if problem.held_out is not None else None
    judge_of_all = validation if hold_out is None else None
    best = BestEpoch()

    def advance(run: _LaneRun, n_epochs: int) -> None:
        run.advance(n_epochs if hold_out is None else 1, judge=validation is None)
        if hold_out is not None:
            run.validate(hold_out)

    def train_alone(k: int) -> tuple[list[float], list[float]]:
        run = _LaneRun(learner, k, problem, settings)
        while not run.finished:
            advance(run, min(settings.max_epochs - len(run.costs), _EPOCHS_PER_CALL))
        run.check()
        return run.costs, run.scores

    def train_in_step() -> list[tuple[list[float], list[float]]]:
        runs = [_LaneRun(learner, k, problem, settings) for k in range(n_lanes)]
        while going := [run for run in runs if not run.finished]:
            map_jobs(lambda run: advance(run, 1), going, problem.batch, problem.n_threads)
            if judge_of_all is not None:
                weights = learner.weights()
                best.offer(judge_of_all.score(weights, problem.lanes), weights)
                for run in going:
                    run.scores.append(best.scores[-1])
                    settings.schedule.judge(run.scalars, -best.scores[-1])
            score = float(np.mean([run.scores[-1] for run in runs])) if validation else None
            if observer and observer(sum(run.costs[-1] for run in runs), score, learner.weights):
                learner.scalars[:, _AT["stopped"]] = 1
        for run in runs:
            run.check()
        return [(run.costs, run.scores) for run in runs]

    if observer is None and judge_of_all is None:
        curves = map_jobs(train_alone, range(n_lanes), problem.batch, problem.n_threads)
    else:
        curves = train_in_step()
    history = merge_history(*zip(*curves, strict=True))
    n_epochs = len(history["objective"])
    converged = n_epochs < settings.max_epochs
    if best.weights is not None:
        return Fit(best.weights, n_epochs, converged, history)
    if learner.sums is not None:
        return Fit(learner.weights(), n_epochs, converged, history, learner)
    return Fit(learner.into_weights(), n_epochs, converged, history)
