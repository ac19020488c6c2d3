"""What every student offers, and which one the options ask for."""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, Self

import numpy as np

from hingeline._core import Batch
from hingeline.files.options import Goal
from hingeline.files.task import Task

Arrays = dict[str, np.ndarray]
Scorer = Callable[[Batch], np.ndarray]  # to rows by the task's lanes, without any base


class Student(Protocol):
    """Learns from sparse batches, whose width and classes may grow. Column 0 is never learnt."""

    def __init__(self, task: Task, seed: int): ...

    def learn(
        self,
        task: Task,
        batch: Batch,
        order: np.ndarray,
        scores: np.ndarray | None,
        revisits: bool,
        n_threads: int = 1,
    ) -> None:
        """Visit these rows, and write into `scores` what each would have scored before its step.

        A row without weight is only scored. `revisits` says that the rows have been learnt before.
        A student that uses the threads may end up different for each number of them.
        """

    def arrays(self, width: int) -> Arrays:
        """A copy of all that prediction and further training need, as a model file holds it.

        Only `width` columns are in use. Any "coef" and "intercept" are those of a linear term.
        """

    @classmethod
    def check(cls, arrays: Arrays, task: Task, width: int) -> None:
        """Raises ValueError if the arrays are unsound."""

    @classmethod
    def restored(cls, arrays: Arrays, task: Task, width: int) -> Self:
        """From arrays that are sound. The next task may have other penalties."""

    @classmethod
    def scorer(cls, arrays: Arrays, task: Task) -> Scorer:
        """For batches of the width that `arrays` was given."""


# By the option that asks for it. They are imported late, as some need SciPy.
_KINDS = {
    "nn": ("hidden", "HiddenStudent"),
    "ksvm": ("kernel", "KernelStudent"),
    "feature_map": ("mapped", "MapStudent"),
}


def kind_of(goal: Goal) -> type[Student]:
    asked = (home for option, home in _KINDS.items() if getattr(goal, option))
    module, name = next(asked, ("linear", "LinearStudent"))
    return getattr(import_module(f"{__package__}.{module}"), name)  # type: ignore[no-any-return]
