"""What to minimise, and how."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

from hingeline import _core
from hingeline.engine.losses import Loss


@dataclass(frozen=True)
class Objective:
    """mean loss + l1 |w|_1 + l2 |w|^2 / 2 + intercept_cost b."""

    loss: Loss
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    positive: bool = False
    intercept_cost: float = 0.0


@dataclass(frozen=True)
class Settings:
    objective: Objective
    rate: str
    max_epochs: int
    tol: float | None
    patience: int = 5
    shuffle: bool = True
    average_from: float = inf
    # For the named schedules only.
    alpha: float = 0.0
    eta0: float = 0.0
    power_t: float = 0.0

    @cached_property
    def schedule(self) -> _core.Schedule:
        return _core.Schedule(self)
