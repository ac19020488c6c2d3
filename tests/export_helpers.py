"""Every kind of linear model, fitted on raw columns with large offsets."""

import warnings
from functools import cache

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import hingeline


def raw_data(dtype=np.float64):
    """X, and a y for each task."""
    random = np.random.default_rng(0)
    Z = random.standard_normal((300, 6))
    X = Z * [1, 1e3, 1e-3, 1, 20, 5] + [0, 5e4, 1, 3e5, -2e6, 0]
    scores = Z @ random.standard_normal((6, 4)) + 0.5 * random.standard_normal((300, 4))
    return X.astype(dtype), {
        "binary": np.where(scores[:, 0] > 0, "yes", "no"),
        "classes": scores.argmax(axis=1) * 3 - 2,
        "labels": (scores[:, :2] > 0).astype(int),
        "target": scores[:, 0] + 100,
        "targets": scores[:, :3],
        "counts": random.poisson(np.exp(scores[:, 0] / 4)),
    }


_LOSSES = ("hinge", "log_loss", "modified_huber", "multinomial")
CASES = {
    f"{loss}-{task}": ("SGDClassifier", {"loss": loss}, task)
    for loss in _LOSSES
    for task in ("binary", "classes", "labels")
    if (loss, task) != ("multinomial", "labels")
} | {
    "scheduled": ("SGDClassifier", {"loss": "log_loss", "learning_rate": "optimal"}, "classes"),
    "rates": ("SGDClassifier", {"learning_rate": np.array([0.1, 0.01])}, "binary"),
    "perceptron": ("Perceptron", {}, "classes"),
    "aggressive": ("PassiveAggressiveClassifier", {}, "binary"),
    "svc": ("LinearSVC", {}, "binary"),
    "svc-no-intercept": ("LinearSVC", {"fit_intercept": False}, "classes"),
    "crammer-singer": ("LinearSVC", {"multi_class": "crammer_singer"}, "classes"),
    "regressor": ("SGDRegressor", {}, "target"),
    "targets": ("SGDRegressor", {}, "targets"),
    "poisson": ("SGDRegressor", {"loss": "poisson"}, "counts"),
    "quantile": ("SGDRegressor", {"loss": "quantile", "quantile": 0.9}, "target"),
    "aggressive-regressor": ("PassiveAggressiveRegressor", {}, "target"),
    "svr": ("LinearSVR", {}, "target"),
    "svr-targets": ("LinearSVR", {}, "targets"),
    "one-class": ("SGDOneClassSVM", {}, "target"),
    "ranker": ("SGDRanker", {}, "classes"),
}
NOT_LINEAR = {
    "hidden_units": {"hidden_units": 2},
    "interactions": {"interactions": 2},
    "feature_map": {"feature_map": hingeline.RBFSampler(n_components=6)},
}


def fit_briefly(name, parameters, X, y):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return getattr(hingeline, name)(**parameters, max_iter=20, random_state=0).fit(X, y)


@cache
def fitted(case, dtype=np.float64):
    """The model, which the caller must not change, and its X."""
    name, parameters, task = CASES[case]
    X, ys = raw_data(dtype)
    return fit_briefly(name, parameters, X, ys[task]), X
