"""Each estimator's objective as its formula reads, and its minimum by quasi-Newton steps."""

import numpy as np
from scipy.optimize import minimize
from sklearn.base import is_classifier

CLASSIFICATION_LOSSES = ["hinge", "squared_hinge", "modified_huber", "log_loss"]
REGRESSION_LOSSES = [
    "squared_error",
    "huber",
    "epsilon_insensitive",
    "squared_epsilon_insensitive",
    "quantile",
    "poisson",
]


def ramp(u, width):
    """max(0, u), with the kink rounded off over `width`."""
    inside = np.clip(u, 0, width)
    return np.maximum(u - width, 0) + (inside**2 / (2 * width) if width else 0)


def losses(model, y, f, width=0.0):
    r, epsilon = f - y, getattr(model, "epsilon", 0)
    match getattr(model, "loss", "one_class"):
        case "one_class":
            return ramp(-f, width)
        case "hinge":
            return ramp(1 - y * f, width)
        case "squared_hinge":
            return ramp(1 - y * f, 0) ** 2
        case "modified_huber":
            return 4 * ramp(1 - y * f, 2)
        case "log_loss":
            return np.logaddexp(0, -y * f)
        case "squared_error":
            return r**2 / 2
        case "huber":
            return epsilon * ramp(abs(r), epsilon)
        case "epsilon_insensitive":
            return ramp(abs(r) - epsilon, width)
        case "squared_epsilon_insensitive":
            return ramp(abs(r) - epsilon, 0) ** 2
        case "quantile":
            return model.quantile * ramp(-r, width) + (1 - model.quantile) * ramp(r, width)
        case "poisson":
            return np.exp(np.minimum(f, 50)) - y * f + y * np.log(np.maximum(y, 1e-300)) - y


class Problem:
    """What a model with one row of weights is asked to minimise."""

    def __init__(self, model, X, y, weights=None):
        self.model, self.X = model, X
        weights = np.ones(len(X)) if weights is None else weights
        self.y = np.ones(len(X)) if y is None else y
        if is_classifier(model):
            self.y = np.where(y == y.max(), 1.0, -1.0)
            if model.class_weight:
                weights = weights * [model.class_weight.get(label, 1) for label in y]
        self.weights = weights * getattr(model, "C", 1 / weights.sum())
        self.intercept_cost = getattr(model, "nu", 0)
        penalty = getattr(model, "penalty", "l2")
        alpha = getattr(model, "alpha", self.intercept_cost or 1) * (penalty is not None)
        self.l1 = alpha * {"l1": 1, "elasticnet": getattr(model, "l1_ratio", 0)}.get(penalty, 0)
        self.l2 = alpha - self.l1
        scaling = getattr(model, "intercept_scaling", None)
        self.intercept_weight = 1 / scaling if scaling else 0

    def value(self, w, b):
        penalised = np.append(w, b * self.intercept_weight)
        penalty = self.l1 * abs(penalised).sum() + self.l2 / 2 * penalised @ penalised
        risk = self.weights @ losses(self.model, self.y, self.X @ w + b)
        return float(risk + penalty + self.intercept_cost * b)

    def value_of(self, model):
        intercept = -model.offset_ if self.intercept_cost else model.intercept_
        return self.value(np.ravel(model.coef_).astype(float), float(np.ravel(intercept)[0]))

    def minimum(self):
        """The value at a point near the optimum, so never below the true minimum."""
        model, X, y = self.model, self.X, self.y
        free = model.fit_intercept and not self.intercept_weight
        centre = X.mean(axis=0) * free
        real = not is_classifier(model) and getattr(model, "loss", "poisson") != "poisson"
        unit, start = (y.std() or 1, y.mean() * free) if real else (1, 0)
        if getattr(model, "loss", None) == "poisson":
            start = np.log(y.mean()) * free
        A = np.column_stack([X - centre, np.full(len(X), float(model.fit_intercept))])
        share = np.append(np.ones(X.shape[1]), self.intercept_weight)
        linear = self.intercept_cost * np.append(-centre, model.fit_intercept)
        size = self.weights.sum() * (losses(model, y, 0 * y + start).mean() or 1)
        curvature = size * np.mean(A**2, axis=0) / unit**2 + self.l2 * share**2
        step = np.sqrt(size / np.where(curvature > 0, curvature, size))

        def rounded(parts, width):
            """The weights are a positive part less a negative one, which makes L1 smooth."""
            up, down = parts.reshape(2, -1) * step
            w, h = up - down, width / 100
            below, at, above = losses(model, y, A @ w + start + [[-h], [0], [h]], width)
            slope = (self.weights * (above - below) / (2 * h)) @ A + self.l2 * share**2 * w + linear
            penalty = self.l1 * share @ (up + down) + self.l2 / 2 * np.sum((share * w) ** 2)
            gradient = (np.outer([1, -1], slope) + self.l1 * share) * step
            return (self.weights @ at + penalty + linear @ w) / size, gradient.ravel() / size

        negative = (0, 0 if getattr(model, "positive", False) else None)
        bounds = [(0, None)] * A.shape[1] + [negative] * X.shape[1] + [(0, None)]
        parts, options = np.zeros(len(bounds)), {"ftol": 1e-10, "gtol": 1e-9, "maxiter": 150}
        for width in unit * np.array([1e-1, 1e-2, 1e-3, 1e-4]):
            parts = minimize(
                rounded, parts, width, "L-BFGS-B", jac=True, bounds=bounds, options=options
            ).x
        w = np.subtract(*parts.reshape(2, -1)) * step
        return self.value(w[:-1], start + w[-1] - centre @ w[:-1])

    def excess(self, *models):
        """The worst model's distance from the minimum, as a share of it.

        A minimum near zero gives way to a thousandth of a constant model's loss.
        """
        best = self.minimum()
        constant = self.y.mean() if getattr(self.model, "loss", "") != "poisson" else 0
        floor = self.weights @ losses(self.model, self.y, 0 * self.y + constant) / 1000
        return (max(map(self.value_of, models)) - best) / max(abs(best), floor, 1e-9)


def crammer_singer_value(model, X, y, weights=1.0):
    """The objective of a LinearSVC of ours or scikit-learn's, with three or more classes."""
    f = X @ model.coef_.T + model.intercept_
    own = y[:, None] == model.classes_
    loss = (f + ~own).max(axis=1) - f[own]
    square = np.sum(model.coef_**2)
    if model.intercept_scaling:
        square += np.sum((model.intercept_ / model.intercept_scaling) ** 2)
    return model.C * np.sum(weights * loss) + square / 2


def targets_for(model, X, noise=0.5, seed=1):
    """A y of the model's kind, that the best linear model does not fit exactly."""
    rng = np.random.default_rng(seed)
    signal = X @ np.cos(np.arange(X.shape[1]))
    signal /= signal.std() or 1
    if getattr(model, "loss", None) == "poisson":
        return rng.poisson(np.exp(1 + np.clip(signal, -3, 3) / 2)).astype(float)
    y = signal + 1 + noise * rng.standard_normal(len(X))
    return (y > np.quantile(y, 0.6)).astype(int) if is_classifier(model) else y
