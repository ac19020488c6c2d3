"""Losses and scheduled SGD as a textbook has them: no scale, no running sums, no speed."""

from typing import NamedTuple

import numpy as np


def plain_loss(name, y, p, epsilon=0.1, quantile=0.5):
    """The loss of one prediction p, and its derivative."""
    z, r = y * p, p - y
    slack, excess = max(0, 1 - z), max(0, abs(r) - epsilon)
    match name:
        case "hinge":
            return slack, -y * (z <= 1)
        case "perceptron":
            return max(0, -z), -y * (z <= 0)
        case "modified_huber" if z < -1:
            return -4 * z, -4 * y
        case "squared_hinge" | "modified_huber":
            return slack**2, -2 * y * slack
        case "log_loss":
            return np.logaddexp(0, -z), -y * np.exp(-np.logaddexp(0, z))
        case "huber" if excess > 0:
            return epsilon * (abs(r) - epsilon / 2), epsilon * np.sign(r)
        case "squared_error" | "huber":
            return r**2 / 2, r
        case "epsilon_insensitive":
            return excess, np.sign(r) * (excess > 0)
        case "squared_epsilon_insensitive":
            return excess**2, 2 * excess * np.sign(r)
        case "quantile":
            return max(-quantile * r, (1 - quantile) * r), (r > 0) - quantile if r else 0
        case "poisson":
            return np.exp(p) - z + (y * np.log(y) if y else 0) - y, np.exp(p) - y
    raise NotImplementedError(f"Add the formula of {name}.")


class Path(NamedTuple):
    iterates: np.ndarray  # after each step: the weights, then the intercept
    objectives: np.ndarray  # of each epoch, gathered on the way

    def reported(self, average):
        """The mean from step `average` on, or the last iterate if there is nothing to average."""
        if 0 < average <= len(self.iterates):
            return self.iterates[int(average) - 1 :].mean(axis=0)
        return self.iterates[-1]


def scheduled_sgd(model, X, y, weights=None, start=None, sparse=False):
    """Train one output of an SGD estimator for max_iter epochs, in the order of the rows.

    y is real, or +-1, or None for one class, whose intercept is minus the offset.
    """
    rate, one_class = model.learning_rate, y is None
    if one_class:
        loss, alpha, l1_share, y = "perceptron", model.nu, 0, np.ones(len(X))
    else:
        loss, alpha = model.loss, model.alpha
        l1_share = {"l1": 1, "elasticnet": model.l1_ratio}.get(model.penalty, 0)
    strength = alpha if one_class or model.penalty else 0
    l1, l2, intercept_cost = strength * l1_share, strength * (1 - l1_share), alpha * one_class
    intercept_rate = model.fit_intercept * (0.01 if sparse else 1)
    weights = np.ones(len(X)) if weights is None else weights
    start = np.zeros(X.shape[1] + 1) if start is None else start

    w, b, t = start[:-1], start[-1], 1
    owed, paid = 0.0, np.zeros_like(w)
    iterates, objectives = [], np.zeros(model.max_iter)
    for epoch in range(model.max_iter):
        for x, target, weight in zip(X, y, weights, strict=True):
            value, slope = plain_loss(loss, target, w @ x + b, getattr(model, "epsilon", 0))
            objectives[epoch] += weight * value
            eta = model.eta0
            if rate == "optimal":
                eta = 1 / (alpha * (alpha**-0.75 + t - 1))
            elif rate == "invscaling":
                eta /= t**model.power_t

            if rate == "pa1" and not x.any():
                continue
            if rate == "pa1":
                step = -slope * min(eta, value / (x @ x))
            elif rate == "pa2":
                step = -slope * value / (x @ x + 0.5 / eta)
            else:
                step = -slope * eta
                objectives[epoch] += l2 * w @ w / 2 + l1 * abs(w).sum() + intercept_cost * b
            w = max(0, 1 - eta * l2) * w + weight * step * x
            b += intercept_rate * (weight * step - eta * intercept_cost)

            owed += eta * l1
            shrunk = np.sign(w) * np.maximum(0, abs(w) - owed - np.sign(w) * paid)
            shrunk = np.where(x != 0, shrunk, w) if sparse else shrunk
            w, paid = shrunk, paid + shrunk - w
            iterates.append(np.append(w, b))
            t += 1
    return Path(np.array(iterates or [start]), objectives / len(X))
