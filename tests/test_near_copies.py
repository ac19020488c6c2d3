"""Columns that all but determine each other, with the signal in what is left."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from strategies import CSR, DENSE

from bench.shards_in_process import InProcess
from hingeline import LinearSVC, LinearSVR, SGDClassifier, SGDRegressor, SGDRegressorCV
from hingeline._core import Batch
from hingeline.engine.dual.collinear import find_rotation
from hingeline.engine.dual.geometry import Survey

N_ROWS = 3000
_random = np.random.default_rng(0)
PLAIN = _random.normal(size=(N_ROWS, 5))
Y = 2 * PLAIN[:, 1] + PLAIN[:, 3] / 2 + _random.normal(size=N_ROWS) / 2


def table(kind, size=1e6):
    X = PLAIN.copy()
    if kind == "start and end":
        X[:, 0] = 1.7e9 + size * X[:, 0]
        X[:, 1] += X[:, 0]
    elif kind == "parts and total":
        X[:, [0, 2]] *= size / 10, size / 1000
        X[:, 1] += X[:, 0] + X[:, 2]
    else:
        X[{"sentinels": slice(None, None, 7), "rare sentinels": [5, 1001, 2002]}[kind], :3] = size
    return X


def target_for(model):
    return Y > 0 if is_classifier(model) else Y


def rotation_of(X):
    batch, rows = Batch(X, False), np.arange(len(X), dtype=np.int32)
    return find_rotation(batch, rows, Survey(batch, rows).columns()[1])


KINDS = ["start and end", "parts and total", "sentinels", "rare sentinels"]


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_agree_with_a_direct_solution(kind, layout):
    X, best = table(kind), Ridge(1e-4 * N_ROWS, solver="svd")
    model = SGDRegressor(random_state=0).fit(layout(X), Y)
    assert model.score(X, Y) == pytest.approx(best.fit(X, Y).score(X, Y), abs=1e-3)
    assert_allclose(model.coef_[[1, 3]], best.coef_[[1, 3]], rtol=0.02)


@pytest.mark.parametrize("kind", KINDS[::2])
@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier(),
        SGDClassifier("log_loss"),
        SGDClassifier(penalty="l1"),
        SGDRegressor(penalty="elasticnet"),
        LinearSVC(),
        LinearSVR(),
        SGDRegressorCV(alphas=[1e-4, 10], scoring="explained_variance"),
    ],
    ids=repr,
)
def test_the_difference_is_learnt(model, kind):
    X, mild, y = table(kind), table(kind, 100), target_for(model)
    model = clone(model).set_params(random_state=0)
    expected = clone(model).fit(mild, y).score(mild, y)
    assert rotation_of(mild) is None
    assert model.fit(X, y).score(X, y) == pytest.approx(expected, abs=0.01)
    if hasattr(model, "best_score_"):
        assert model.best_score_ == pytest.approx(expected, abs=0.02)


def test_a_warm_start_and_a_stream_go_on_in_the_given_columns():
    X = table("sentinels")
    model = SGDClassifier("log_loss", warm_start=True, random_state=0).fit(X, Y > 0)
    coef, score = model.coef_.copy(), model.score(X, Y > 0)
    assert_allclose(model.set_params(max_iter=1, tol=None).fit(X, Y > 0).coef_, coef, atol=0.1)
    assert model.partial_fit(X[:50], Y[:50] > 0).score(X, Y > 0) > score - 0.03


def test_without_a_rotation_or_a_finish_the_columns_are_named():
    with pytest.warns(ConvergenceWarning, match=r"Columns \[0, 1\] all but determine"):
        SGDClassifier("log_loss", penalty="l1").fit(table("start and end"), Y > 0)


def test_shards_name_the_columns_too():
    shards = InProcess(SGDRegressor(max_iter=3), table("start and end"), Y, [1, 1000])
    assert shards.fit().near_copies == [0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_copies_and_categories_cost_no_copy_of_x(dtype):
    codes = np.eye(4)[np.arange(N_ROWS) % 4]
    X = np.c_[PLAIN, codes, 1.8 * PLAIN[:, 0] + 32, PLAIN[:, 1] - PLAIN[:, 2], np.ones(N_ROWS)]
    assert rotation_of(X.astype(dtype)) is None


def test_the_rounding_error_of_an_exact_copy_is_not_learnt():
    X = table("start and end")
    X = np.c_[X, X[:, 0] / 3]
    model = SGDRegressor(penalty=None, random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.9 and np.abs(model.coef_).max() < 3
