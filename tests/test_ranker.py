"""SGDRanker against the pairs that it never builds."""

import copy

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optimum import Problem
from sklearn.metrics import roc_auc_score
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets

from hingeline import SGDClassifier, SGDRanker
from hingeline.engine import ranking

X = make_rows(150, 6, density=0.8)
y = make_targets(X + make_rows(*X.shape, seed=3), 3)
QID = np.arange(150) % 10
either_layout = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)


def pairs(y, qid):
    return np.nonzero((y[:, None] > y) & (qid[:, None] == qid))


def excess(model, X):
    """Over the optimum of a classifier of the pairs' differences."""
    better, worse = pairs(y, QID)
    names = ("loss", "penalty", "alpha", "l1_ratio", "positive")
    twin = SGDClassifier(fit_intercept=False, **{name: getattr(model, name) for name in names})
    problem = Problem(twin, X[better] - X[worse], np.ones(len(better)))
    return problem.value(model.coef_, 0) / problem.minimum() - 1


@either_layout
@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.1}, {"penalty": "l1", "alpha": 0.03}, {"positive": True}], ids=str
)
def test_fit_reaches_the_optimum_over_all_pairs(layout, loss, options):
    assert excess(SGDRanker(loss, random_state=0, **options).fit(layout(X), y, QID), X) < 5e-3


@either_layout
def test_raw_columns_need_no_scaler(layout):
    rows = X * np.logspace(-1, 4, 6) + 1e4
    assert excess(SGDRanker(random_state=0).fit(layout(rows), y, QID), rows) < 5e-3


def test_every_layout_gives_the_same_model(cpu_path):
    first, *others = (
        SGDRanker("log_loss", max_iter=2, tol=None, random_state=0).fit(layout(X), y, QID).coef_
        for layout in LAYOUTS
    )
    assert_allclose(others, [first] * len(others), atol=1e-6)


def test_only_rows_of_one_query_are_compared():
    x = X[:, :1]
    rows, relevance = x - 10 * QID[:, None], x[:, 0] + 10 * QID
    names = np.array([f"query {q}" for q in QID])
    model = SGDRanker(random_state=0).fit(rows, relevance, names)
    assert model.score(rows, relevance, names) == pytest.approx(1)
    assert SGDRanker(random_state=0).fit(rows, relevance).coef_ < 0


def test_without_queries_the_score_is_roc_auc_and_is_optimised():
    model, rare = SGDRanker(random_state=0), make_targets(X + X[::-1], 10) == 9
    auc = roc_auc_score(rare, model.fit(X, rare).decision_function(X))
    assert model.score(X, rare) == pytest.approx(auc)
    logistic = SGDClassifier("log_loss", random_state=0).fit(X, rare)
    assert auc > roc_auc_score(rare, logistic.decision_function(X)) - 0.01


@given(st.lists(st.tuples(*[st.integers(-1, 2)] * 3), min_size=2, max_size=30))
def test_score_counts_ordered_pairs_and_half_the_ties(table):
    scores, relevance, qid = np.array(table).T
    better, worse = pairs(relevance, qid)
    assume(len(better))
    model = SGDRanker(max_iter=1, tol=None).fit([[0], [1]], [0, 1])
    expected = np.mean(np.sign(scores[better] - scores[worse]) + 1) / 2
    assert model.score(scores[:, None], relevance, qid) == pytest.approx(expected)


@either_layout
@pytest.mark.parametrize("fitted", [False, True])
def test_partial_fit_query_by_query_comes_near_the_optimum(layout, fitted):
    model = SGDRanker(random_state=0)
    if fitted:
        model.fit(layout(X), y, QID)
    for query in list(range(10)) * (1 if fitted else 8):
        model.partial_fit(layout(X[query == QID]), y[query == QID])
    assert excess(model, X) < 0.03


def test_a_batch_without_pairs_changes_nothing():
    model = SGDRanker(random_state=0).partial_fit(X, y, QID)
    twin = copy.deepcopy(model)
    model.partial_fit(X, y, np.arange(150))
    assert_array_equal(model.partial_fit(X, y).coef_, twin.partial_fit(X, y).coef_)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, 0 * y), "no pair"),
        ((X, y, np.arange(150)), "no pair"),
        ((X, y, QID[:5]), "qid"),
        ((X, y, np.where(QID, QID, np.nan)), "qid"),
        ((X, np.where(QID, y, np.nan)), "NaN"),
        ((X, y[:5]), "samples|rows"),
        ((X, X), "1d"),
        ((X, np.array(["low", "medium", "high"])[y]), "numeric|number|float"),
        ((np.where(QID[:, None], X, np.nan), y), "NaN"),
        ((X * 1e200, y), "too large"),
    ],
)
def test_bad_input(method, data, message):
    model = SGDRanker()
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*data)
    assert not hasattr(model, "coef_")


def test_with_more_rows_than_an_epoch_has_pairs_the_objective_is_still_that_of_all(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_PAIRS_IN_AN_EPOCH", 1000)
    rows = make_rows(3000, 4)
    rare = make_targets(rows + make_rows(*rows.shape, seed=3), 20) == 19
    model = SGDRanker(alpha=0.1, random_state=0).fit(rows, rare)
    f, w = model.decision_function(rows), model.coef_
    objective = np.maximum(1 - f[rare, None] + f[~rare], 0).mean() + 0.1 / 2 * w @ w
    assert model.history_["objective"].min() == pytest.approx(objective, rel=0.1)
    assert objective < 0.8
