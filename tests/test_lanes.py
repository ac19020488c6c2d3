"""Many classes, labels or targets at once give what one fit each gives."""

import numpy as np
import pytest
from models import assert_same_model, default, stream
from numpy.testing import assert_allclose, assert_array_equal
from optimum import Problem, crammer_singer_value
from sklearn import svm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets, make_weights

from hingeline import LinearSVC, LinearSVR
from hingeline.engine.dual import solve

pytestmark = pytest.mark.usefixtures("either_route")

X = make_rows(280, 7, density=0.7)
either_layout = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)


def labels(n_classes):
    rng = np.random.default_rng(0)
    y = np.argmax(X @ rng.normal(size=(7, n_classes)) + rng.gumbel(size=(len(X), n_classes)), 1)
    y[:n_classes] = range(n_classes)
    return y


def assert_one_fit_each(model, fits, columns, weights=None):
    for k, y in enumerate(columns.T):
        problem = Problem(model, X, y, weights)
        alone = problem.value_of(clone(model).fit(X, y, sample_weight=weights))
        for fit in fits:
            assert problem.value(fit.coef_[k], fit.intercept_[k]) == pytest.approx(alone, 5e-3), k


@pytest.mark.parametrize(
    ("n_classes", "model"),
    [
        (3, default("hinge", alpha=0.01)),
        (3, default("log_loss", alpha=0.01, penalty="l1")),
        (9, default("modified_huber", alpha=0.01, penalty="elasticnet", positive=True)),
        (9, LinearSVC(intercept_scaling=1, random_state=0)),
        (20, default("hinge", alpha=0.1, fit_intercept=False)),
        (70, default("log_loss", alpha=0.01)),
    ],
)
def test_multiclass_is_one_fit_per_class(cpu_path, n_classes, model):
    y, weights = labels(n_classes), make_weights(len(X)) + 0.1
    fits = [clone(model).fit(layout(X), y, sample_weight=weights) for layout in LAYOUTS]
    assert_one_fit_each(model, fits, y[:, None] == np.arange(n_classes), weights)


@either_layout
@pytest.mark.parametrize(("memory", "n_jobs"), [(1, None), (40_000, None), (None, 2), (40_000, 3)])
def test_lanes_may_train_in_groups(monkeypatch, layout, memory, n_jobs):
    monkeypatch.setattr(solve, "LANE_MEMORY", memory or solve.LANE_MEMORY)
    model, y = default("hinge", alpha=0.01, n_jobs=n_jobs), labels(9)
    fit, columns = clone(model).fit(layout(X), y), y[:, None] == np.arange(9)
    assert_one_fit_each(model, [fit], columns)
    total = sum(
        Problem(model, X, column).value(w, b)
        for column, w, b in zip(columns.T, fit.coef_, fit.intercept_, strict=True)
    )
    assert fit.history_["objective"][-1] == pytest.approx(total)


@either_layout
def test_n_jobs_never_changes_the_model(layout):
    one, three = (default("hinge", n_jobs=n).fit(layout(X), labels(9)) for n in (1, 3))
    assert_same_model(three, one, 1e-9)


@either_layout
def test_a_class_weight_weighs_only_its_own_lane(layout):
    y, model = labels(3), default("log_loss", class_weight={1: 5})
    fit = clone(model).fit(layout(X), y)
    for k, class_weight in enumerate([None, {1: 5}, None]):
        problem = Problem(model.set_params(class_weight=class_weight), X, (y == k) * 1)
        assert problem.value(fit.coef_[k], fit.intercept_[k]) < 1.005 * problem.minimum()


@either_layout
@pytest.mark.parametrize("model", [default("log_loss"), LinearSVC(random_state=0)], ids=repr)
@pytest.mark.parametrize("n_labels", [2, 5])
def test_multilabel_is_one_fit_per_label(layout, model, n_labels):
    Y = (X + make_rows(*X.shape, seed=5) > 0.3)[:, :n_labels].astype(int)
    fit = clone(model).fit(layout(X), Y)
    assert_one_fit_each(model, [fit], Y)
    assert_array_equal(fit.predict(X), fit.decision_function(X) > 0)


@either_layout
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_hinge"])
def test_a_label_that_never_or_always_occurs_is_solved(layout, loss):
    Y = np.column_stack([labels(2), np.zeros(len(X), int), np.ones(len(X), int)])
    model = default(loss, alpha=0.01).fit(layout(X), Y)
    assert_array_equal(model.predict(X)[:, 1:], Y[:, 1:])


@either_layout
@pytest.mark.parametrize("model", [default("squared_error"), LinearSVR(random_state=0)], ids=repr)
def test_multi_output_is_one_fit_per_target_whatever_their_units(layout, model):
    Y = (X + make_rows(*X.shape, seed=5))[:, :3] * [1, 1e-3, 1e3] + [0, 5, -1e4]
    fit = clone(model).fit(layout(X), Y)
    assert_one_fit_each(model, [fit], Y)
    assert fit.predict(X).shape == Y.shape


@either_layout
def test_a_multiclass_stream_is_one_stream_per_class(layout):
    y = labels(9)
    together = stream(default("hinge", shuffle=False), layout(X), y, 100)
    for k in range(9):
        alone = stream(default("hinge", shuffle=False), layout(X), y == k, 100)
        assert_allclose(together.decision_function(X)[:, k], alone.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3, 9])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"class_weight": {0: 4}}])
def test_multinomial_agrees_with_logistic_regression(cpu_path, n_classes, options):
    y, weights = labels(n_classes), make_weights(len(X))
    total = weights * np.where(y == 0, 4 if "class_weight" in options else 1, 1)
    exact = LogisticRegression(C=100 / total.sum(), tol=1e-9, max_iter=999, **options)

    def value(fit):
        risk = log_loss(y, fit.predict_proba(X), sample_weight=total)
        return risk + 0.01 / 2 * np.sum(fit.coef_**2)

    best = value(exact.fit(X, y, weights))
    for layout in LAYOUTS:
        model = default("multinomial", alpha=0.01, **options)
        assert value(model.fit(layout(X), y, sample_weight=weights)) == pytest.approx(best, 5e-3)


@pytest.mark.parametrize("n_classes", [3, 9])
@pytest.mark.parametrize("options", [{"intercept_scaling": 2}, {"fit_intercept": False}], ids=str)
def test_crammer_singer_agrees_with_liblinear(cpu_path, n_classes, options):
    y, options = labels(n_classes), options | {"multi_class": "crammer_singer", "random_state": 0}
    exact = svm.LinearSVC(C=0.3, max_iter=10**6, **options).fit(X, y)
    for layout in LAYOUTS:
        value = crammer_singer_value(LinearSVC(C=0.3, **options).fit(layout(X), y), X, y)
        assert value == pytest.approx(crammer_singer_value(exact, X, y), 1e-3)


def test_crammer_singer_reports_the_difference_of_two_classes():
    options = {"multi_class": "crammer_singer", "intercept_scaling": 1, "tol": 1e-7, "C": 0.05}
    ours, theirs = (
        cls(random_state=0, max_iter=10**6, **options).fit(X, labels(2))
        for cls in (LinearSVC, svm.LinearSVC)
    )
    assert_same_model(ours, theirs, 2e-3)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_of_weight_zero_keeps_its_row_and_is_never_predicted(multi_class, by_class):
    y = make_targets(X, 4)
    model = LinearSVC(multi_class=multi_class, class_weight={1: 0} if by_class else None)
    model.set_params(random_state=0).fit(X, y, None if by_class else (y != 1) * 1.0)
    assert model.coef_.shape == (4, 7)
    assert set(model.predict(X)) == {0, 2, 3}
    assert model.score(X[y != 1], y[y != 1]) > 0.8
