"""The estimators under a named schedule, and ways to train and compare any of them."""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose, assert_equal
from optimum import REGRESSION_LOSSES
from sklearn.base import is_classifier
from strategies import make_targets

import hingeline

SCHEDULE = {"learning_rate": "invscaling", "eta0": 0.05, "power_t": 0.25}


def scheduled(name, library=hingeline, **parameters):
    """A seeded estimator that runs three epochs, whatever the default schedule is."""
    named = SCHEDULE if name.startswith("SGD") else {}
    fixed = {"max_iter": 3, "tol": None, "random_state": 0}
    return getattr(library, name)(**named | fixed | parameters)


def classifier(**parameters):
    return scheduled("SGDClassifier", **parameters)


def regressor(**parameters):
    return scheduled("SGDRegressor", **parameters)


@dataclass(frozen=True)
class Task:
    """An estimator's name, and the kind of y to give it."""

    name: str
    n_classes: int | None = None

    def __str__(self):
        return f"{self.name}{self.n_classes or ''}"

    def model(self, **parameters):
        return scheduled(self.name, **parameters)

    def targets(self, X):
        return make_targets(X, self.n_classes)


SUPERVISED = [Task("SGDClassifier", 2), Task("SGDClassifier", 3), Task("SGDRegressor")]
SGD_TASKS = [*SUPERVISED, Task("SGDOneClassSVM")]
TASKS = [
    *SGD_TASKS,
    *(Task(name, k) for name in ("Perceptron", "PassiveAggressiveClassifier") for k in (2, 3)),
    Task("PassiveAggressiveRegressor"),
]


def stream(model, X, y, size=None, **arguments):
    """Call partial_fit on each batch of `size` rows, without looking at the weights."""
    if is_classifier(model) and not hasattr(model, "classes_"):
        arguments.setdefault("classes", np.unique(y))
    size = size or len(y)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], **arguments)
    return model


def intercept_name(model):
    return "offset_" if "OneClass" in type(model).__name__ else "intercept_"


def assert_same_model(actual, expected, tolerance=0.0):
    for name in ("coef_", intercept_name(expected)):
        ours, theirs = getattr(actual, name), getattr(expected, name)
        assert np.shape(ours) == np.shape(theirs)
        assert_allclose(ours, theirs, tolerance, tolerance, equal_nan=False, err_msg=name)


def fitted_state(model):
    """The fitted attributes, read from a copy so that lazy ones stay unread in the model."""
    model = copy.deepcopy(model)
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def assert_unchanged(model, twin, X, y):
    """The model looks like the copy made earlier, and also goes on learning as that does."""
    assert_equal(fitted_state(model), fitted_state(twin))
    assert_same_model(stream(model, X, y), stream(twin, X, y), 1e-12)


def default(loss, **parameters):
    """A seeded SGD estimator of the class that the loss belongs to, under the default rule."""
    parameters = {"random_state": 0} | parameters
    if loss == "one_class":
        return hingeline.SGDOneClassSVM(**parameters)
    regression = loss in REGRESSION_LOSSES
    return (hingeline.SGDRegressor if regression else hingeline.SGDClassifier)(loss, **parameters)
