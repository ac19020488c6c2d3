"""The usual model of `train`: linear, by adaptive SGD."""

from typing import Self

import numpy as np

from hingeline._core import Batch
from hingeline.engine import scoring
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.problem import Weights
from hingeline.files.students.kinds import Arrays, Scorer
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.model_file import from_section, section
from hingeline.io.soundness import check_learner, check_numbers, require


def linear_arrays(weights: Weights, learner: AdaptiveLearner) -> Arrays:
    if not all(np.isfinite(part).all() for part in weights):
        raise InputError("The weights overflowed: values, labels or weights are extreme in size.")
    return weights._asdict() | section("learner", learner.arrays())


class LinearStudent:
    by_column = True  # its batches are sparse

    def __init__(self, task: Task, seed: int):
        self.task, n_lanes = task, len(task.outputs)
        self.learner = AdaptiveLearner(task.settings.objective, n_lanes, 1, self.by_column)

    def learn(
        self,
        task: Task,
        batch: Batch,
        order: np.ndarray,
        scores: np.ndarray | None,
        revisits: bool,
        n_threads: int = 1,
    ) -> None:
        learner = self.learner
        if task.kind != "regression" and task.classes != self.task.classes:
            learner = learner.with_lanes(*task.lanes_from(self.task))
        if task.settings.objective != learner.objective:
            learner = learner.with_objective(task.settings)
        if learner.shape[1] != batch.n_columns:
            learner = learner.with_width(batch.n_columns)
        self.learner, self.task = learner, task
        learner.use_compact_columns(task.goal.learning_rate or 1.0)
        learner.follow(batch, task.lanes, order, scores, task.bounds, revisits, n_threads)

    def arrays(self, width: int) -> Arrays:
        coef, intercept = self.learner.weights()
        return linear_arrays(Weights(coef[:, :width].copy(), intercept), self.learner)

    @classmethod
    def check(cls, arrays: Arrays, task: Task, width: int) -> None:
        state, n_lanes = from_section(arrays, "learner"), len(task.outputs)
        check_numbers("coef", arrays["coef"], (n_lanes, width))
        check_numbers("intercept", arrays["intercept"], (n_lanes,))
        require(check_learner(state, width) == n_lanes, "the learner has other lanes")

    @classmethod
    def restored(cls, arrays: Arrays, task: Task, width: int) -> Self:
        student, state = cls(task, 0), from_section(arrays, "learner")
        objective = task.settings.objective
        student.learner = student.learner.from_arrays(state, objective, width, cls.by_column)
        return student

    @classmethod
    def scorer(cls, arrays: Arrays, task: Task) -> Scorer:
        return scoring.Scorer(Weights(arrays["coef"], arrays["intercept"]))
