"""Tells `verbose` and scikit-learn's callbacks about each epoch."""

import time
from collections.abc import Callable
from typing import Any

from hingeline.engine.problem import Weights


class Progress:
    """An engine.monitor.Observer that is used between `with_callbacks`' setup and teardown."""

    def __init__(
        self, estimator: Any, max_epochs: int | None, X: Any, y: Any, metadata: dict[str, Any]
    ):
        self.estimator = estimator
        self.arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata or None}
        self.context = estimator._init_callback_context(max_subtasks=max_epochs)
        self.context.call_on_fit_task_begin(**self.arguments)
        self.started = time.perf_counter()
        self.epoch = 0
        self.stopped = False

    @staticmethod
    def is_wanted(estimator: Any) -> bool:
        return bool(estimator.verbose) or not vars(estimator).keys().isdisjoint(
            ("_skl_callbacks", "_parent_callback_ctx")
        )

    def __call__(self, objective: float, score: float | None, model: Callable[[], Weights]) -> bool:
        self.epoch += 1
        if self.estimator.verbose:
            validated = "" if score is None else f", validation score {score:.6g}"
            seconds = time.perf_counter() - self.started
            print(f"-- Epoch {self.epoch}: objective {objective:.6g}{validated}, {seconds:.2f} s")
        task = self.context.subcontext(task_name="epoch")
        task.call_on_fit_task_begin(**self.arguments)
        self.stopped = task.call_on_fit_task_end(
            **self.arguments, reconstruction_attributes=lambda: self.estimator._attributes(model())
        )
        return self.stopped

    def finish(self) -> None:
        self.context.call_on_fit_task_end(**self.arguments, reconstruction_attributes={})
