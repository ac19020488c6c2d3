"""The objective as its formula reads, for judging any model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

# Functions of the target, the prediction and epsilon. For one_class the intercept is -rho.
LOSSES: dict[str, Callable[[np.ndarray, Any, float], np.ndarray]] = {
    "hinge": lambda y, p, e: np.maximum(0, 1 - y * p),
    "squared_hinge": lambda y, p, e: np.maximum(0, 1 - y * p) ** 2,
    "log_loss": lambda y, p, e: np.logaddexp(0, -y * p),
    "squared_error": lambda y, p, e: (p - y) ** 2 / 2,
    "epsilon_insensitive": lambda y, p, e: np.maximum(0, abs(p - y) - e),
    "squared_epsilon_insensitive": lambda y, p, e: np.maximum(0, abs(p - y) - e) ** 2,
    "one_class": lambda y, p, e: np.maximum(0, -y * p),
}


def targets(y: np.ndarray, loss: str) -> np.ndarray:
    """A row of targets for each model: y, or +-1 for each class (the second only, of two)."""
    if loss not in LOSSES:
        raise ValueError(f"Unknown loss {loss!r}; choose from {', '.join(LOSSES)}.")
    if loss == "one_class":
        return np.ones((1, len(y)))
    if loss not in ("hinge", "squared_hinge", "log_loss"):
        return np.asarray(y, float)[None]
    classes = np.unique(y)
    return np.where(classes[int(len(classes) == 2) :, None] == y, 1.0, -1.0)


def objective(
    X: Any,
    y: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray | float,
    loss: str,
    alpha: float,
    l1_ratio: float = 0.0,
    penalise_intercept: bool = False,
    epsilon: float = 0.0,
) -> float:
    """mean L(y, w.x + b) + alpha ((1 - l1_ratio) |w|^2 / 2 + l1_ratio |w|_1), summed over classes.

    For one_class, alpha is nu, b is -offset_, and nu b is added.
    """
    Y = targets(y, loss)
    W = np.asarray(coef, float).reshape(len(Y), -1)
    b = np.broadcast_to(np.asarray(intercept, float), len(Y))[:, None]
    risk = LOSSES[loss](Y, (X @ W.T).T + b, epsilon).mean(1).sum()
    if penalise_intercept:
        W = np.hstack([W, b])
    penalty = (1 - l1_ratio) * np.sum(W**2) / 2 + l1_ratio * np.sum(abs(W))
    return float(risk + alpha * (penalty + (loss == "one_class") * b.sum()))


def constant_loss(y: np.ndarray, loss: str, epsilon: float = 0.0) -> float:
    """The mean loss of the best constant prediction, summed over classes."""

    def best(target: np.ndarray) -> float:
        values, counts = np.unique(target, return_counts=True)
        return minimize_scalar(
            lambda p: counts @ LOSSES[loss](values, p, epsilon) / len(target),
            bounds=(values[0] - 30, values[-1] + 30),  # wide enough for any log odds
            options={"xatol": 1e-12},
        ).fun

    return float(sum(best(target) for target in targets(y, loss)))
