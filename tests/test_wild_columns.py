"""Columns with a sentinel value, and matrices whose columns are mostly empty."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from models import stream
from numpy.testing import assert_allclose
from optimum import Problem
from sklearn.exceptions import ConvergenceWarning
from strategies import CSR, DENSE, make_rows

from hingeline import LinearSVC, SGDClassifier, SGDOneClassSVM

X = make_rows(8000, 6)
y = X.sum(axis=1) + 0.5 * make_rows(8000, 1, seed=1)[:, 0] > 0
MODELS = [SGDClassifier(loss, random_state=0) for loss in ("hinge", "log_loss")]


def with_sentinel(value, nth=0):
    """On the right side of the boundary, so that it costs the optimum nothing."""
    rows = X.copy()
    rows[np.flatnonzero(y)[nth], 2] = value
    return rows


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("value", [1e3, 1e6, 1e10])
@pytest.mark.parametrize("model", [*MODELS, LinearSVC(random_state=0)], ids=repr)
def test_a_harmless_sentinel_does_not_move_the_optimum(model, value, layout):
    clean = model.fit(layout(X), y).coef_
    assert_allclose(model.fit(layout(with_sentinel(value)), y).coef_, clean, rtol=0.05)


def with_many_sentinels(share, value=999999, n_rows=2000, offset=0, n_classes=2):
    """The rows, the same with a value that is just as safe but too small to matter, and labels."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, 4))
    signal = rows[:, 0] / 2 + rows[:, 1] + rng.normal(size=n_rows) / 2
    labels = np.digitize(signal, [0, 1][: n_classes - 1])
    marked = np.arange(n_rows) < share * n_rows
    mild, rows[marked, 0], labels[marked] = rows.copy(), value, n_classes - 1
    rows[:, 0] += offset
    mild[marked, 0] = 30
    mild[:, 0] += offset
    return rows, mild, labels


def objective(model):
    return model.history_["objective"][-1]


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(
    ("model", "table"),
    [
        *((SGDClassifier("log_loss"), {"share": share}) for share in (0.1, 0.3, 0.95)),
        (SGDClassifier("log_loss"), {"share": 0.3, "offset": 2000}),
        (SGDClassifier("log_loss", penalty="l1", average=True), {"share": 0.5}),
        (SGDClassifier("log_loss", fit_intercept=False), {"share": 0.9, "value": 1e10}),
        (SGDClassifier(), {"share": 0.3}),
        (LinearSVC(intercept_scaling=1), {"share": 0.6}),
        (LinearSVC(), {"share": 0.3, "value": 1e10, "n_rows": 200}),  # which skips the epochs
        (LinearSVC(loss="hinge", fit_intercept=False), {"share": 0.3, "value": 3e3, "n_rows": 200}),
    ],
    ids=str,
)
def test_the_other_values_of_the_column_are_learnt(model, table, layout):
    rows, mild, labels = with_many_sentinels(**table)
    model.set_params(random_state=0).fit(layout(rows), labels)
    reached = Problem(model, rows, labels).value_of(model)
    assert reached == pytest.approx(objective(model))
    assert reached == pytest.approx(Problem(model, mild, labels).minimum(), rel=3e-3)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(
    "model", [SGDClassifier("multinomial"), LinearSVC(multi_class="crammer_singer")], ids=repr
)
def test_coupled_classes_learn_them_too(model, layout):
    rows, mild, labels = with_many_sentinels(0.3, n_classes=3)
    best = objective(model.set_params(random_state=0).fit(mild, labels))
    assert objective(model.fit(layout(rows), labels)) == pytest.approx(best, rel=3e-3)


def test_two_columns_with_one_sentinel_may_cancel():
    """Both weights would be negative, but the sentinels keep their sum from falling below 0."""
    rows = make_rows(2000, 3)
    labels = rows @ [-0.8, -0.2, 1] + make_rows(2000, 1, seed=1)[:, 0] / 2 > 0
    rows[:500, :2], labels[:500] = 999999, True
    model = SGDClassifier("log_loss", random_state=0).fit(rows, labels)
    cancelled = Problem(model, rows[500:] @ [[1, 0], [-1, 0], [0, 1]], labels[500:])
    assert objective(model) == pytest.approx(0.75 * cancelled.minimum(), rel=5e-3)


def test_a_fit_that_ends_before_they_are_learnt_says_so():
    rows, _, labels = with_many_sentinels(0.3)
    with pytest.warns(ConvergenceWarning):
        SGDClassifier("log_loss", max_iter=7, random_state=0).fit(rows, labels)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("value", [1e4, -1e4])
def test_a_sentinel_does_not_disable_a_streams_column(value, layout):
    model = stream(SGDClassifier(random_state=0), layout(with_sentinel(value, 25)), y, 100)
    assert model.score(X, y) > SGDClassifier(random_state=0).fit(X, y).score(X, y) - 0.01


def test_one_class_flags_nothing_where_its_optimum_is_zero():
    model = SGDOneClassSVM(nu=0.01, random_state=0).fit(X - X.mean(axis=0))
    assert not model.coef_.any()
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_empty_columns_cost_only_their_zero_weights(penalty):
    narrow, spacing = CSR(X[:300]), 2**17
    wide = sp.csr_array((narrow.data, narrow.indices * spacing, narrow.indptr), (300, 8 * spacing))
    model = SGDClassifier(penalty=penalty, random_state=0)
    tracemalloc.start()
    model.fit(wide, y[:300])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(peak, len(pickle.dumps(model))) < 1.5 * model.coef_.nbytes
    twin = SGDClassifier(penalty=penalty, random_state=0).fit(narrow, y[:300])
    assert np.count_nonzero(model.coef_) == 6
    assert_allclose(model.coef_[:, : 6 * spacing : spacing], twin.coef_)
    assert model.partial_fit(wide, y[:300]).score(wide, y[:300]) > 0.9
