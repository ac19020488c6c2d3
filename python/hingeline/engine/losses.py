"""The table of losses. csrc/loss.h has their formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from hingeline import _core


@dataclass(frozen=True)
class Loss:
    """L(f) = max over lower <= a <= upper of a (margin y - f) - smoothing a^2/2 - epsilon |a|,

    unless `family` names another formula. With signed targets, the bounds hold for y a.
    """

    family: str = "quadratic"
    signed_targets: bool = False
    margin: float = 1.0
    smoothing: float = 0.0
    epsilon: float = 0.0
    lower: float = -inf
    upper: float = inf

    @property
    def couples_lanes(self) -> bool:
        return self.family in ("multinomial", "crammer_singer")

    @property
    def kinked(self) -> bool:
        return self.family in ("quadratic", "crammer_singer") and self.smoothing == 0

    def apply(self, operation: str, y: ArrayLike, f: ArrayLike, q: float = 0.0) -> np.ndarray:
        """Elementwise "value", "pull", "implicit" or "conjugate"."""
        y, f = (np.ascontiguousarray(a, np.float64) for a in np.broadcast_arrays(y, f))
        return _core.apply_loss(self, operation, y, f, q, np.empty_like(f))


def _margin_loss(
    family: str = "quadratic", margin: float = 1.0, smoothing: float = 0.0, upper: float = 1.0
) -> Loss:
    return Loss(family, True, margin, smoothing, lower=0.0, upper=upper)


CLASSIFICATION_LOSSES = {
    "hinge": _margin_loss(),
    "squared_hinge": _margin_loss(smoothing=0.5, upper=inf),
    "modified_huber": _margin_loss(smoothing=0.5, upper=4.0),
    "perceptron": _margin_loss(margin=0.0),
    "log_loss": _margin_loss("logistic"),
    "multinomial": _margin_loss("multinomial"),
    "crammer_singer": _margin_loss("crammer_singer"),
}

# Each takes epsilon and the quantile.
REGRESSION_LOSSES: dict[str, Callable[[float, float], Loss]] = {
    "squared_error": lambda e, q: Loss(smoothing=1.0),
    "huber": lambda e, q: Loss(smoothing=1.0, lower=-e, upper=e),
    "epsilon_insensitive": lambda e, q: Loss(epsilon=e, lower=-1.0, upper=1.0),
    "squared_epsilon_insensitive": lambda e, q: Loss(epsilon=e, smoothing=0.5),
    "quantile": lambda e, q: Loss(lower=q - 1, upper=q),
    "poisson": lambda e, q: Loss("poisson", lower=-inf),
}


def make_loss(name: str, epsilon: float = 0.0, quantile: float = 0.5) -> Loss:
    return CLASSIFICATION_LOSSES.get(name) or REGRESSION_LOSSES[name](epsilon, quantile)
