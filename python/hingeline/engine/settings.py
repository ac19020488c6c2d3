"""What to minimise, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from hingeline import _core
from hingeline.engine.losses import Loss, make_loss


@dataclass(frozen=True)
class Objective:
    """mean loss + l1 |w|_1 + l2 |w|^2 / 2 + intercept_cost b.

    With `loss_weight`, the mean becomes that multiple of the sum. With `intercept_scaling`, b is
    penalised as the weight of a column of that value would be.
    """

    loss: Loss
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    positive: bool = False
    intercept_cost: float = 0.0
    loss_weight: float | None = None
    intercept_scaling: float | None = None

    @property
    def thresholded(self) -> bool:
        return self.l1 > 0 or self.positive

    @property
    def free_intercept(self) -> bool:
        return self.fit_intercept and self.intercept_scaling is None


@dataclass(frozen=True)
class Settings:
    objective: Objective
    rate: str
    max_epochs: int
    tol: float | None
    patience: int = 5
    shuffle: bool = True
    average_from: float = inf
    certify: bool = False  # work out a duality gap
    n_threads: int = 1  # for one pass of the adaptive rule
    # For the named schedules only.
    alpha: float = 0.0
    eta0: float = 0.0
    power_t: float = 0.0
    rates: Sequence[float] | None = None  # under "constant", each epoch's own eta0

    def rate_in(self, epoch: int) -> float:
        """The last of the rates holds for all later epochs."""
        return (
            self.eta0 if self.rates is None else float(self.rates[min(epoch, len(self.rates) - 1)])
        )

    def for_epoch(self, epoch: int) -> "Settings":
        return self if self.rates is None else replace(self, eta0=self.rate_in(epoch), rates=None)

    @cached_property
    def needs_distinct_columns(self) -> bool:
        """Must a named schedule see each column at most once in a row?"""
        return self.rate in ("pa1", "pa2") or self.objective.thresholded

    @cached_property
    def schedule(self) -> _core.Schedule:
        return _core.Schedule(self)

    @cached_property
    def for_two_classes(self) -> "Settings":
        """With a loss that couples lanes, the same problem in one lane: that of w_1 - w_0."""
        objective = self.objective
        if objective.loss.family == "multinomial":  # penalised as logistic regression is
            return replace(self, objective=replace(objective, loss=make_loss("log_loss")))
        hinge = replace(objective, loss=make_loss("hinge"), l2=objective.l2 / 2)
        return replace(self, objective=hinge)
