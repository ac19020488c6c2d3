"""Which rule the parameters choose, and that none of them is ignored."""

import numpy as np
import pytest
from models import assert_same_model, default, regressor, stream
from optimum import Problem, targets_for
from sklearn import linear_model
from sklearn.base import clone
from strategies import CSR, DENSE, make_rows, make_targets, make_weights

import hingeline

X = make_rows(200, density=0.8) + 0.5
either_layout = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)


@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor", "SGDOneClassSVM"])
@pytest.mark.parametrize("number", [{"eta0": 0.02}, {"power_t": 0.3}], ids=str)
def test_a_number_of_a_schedule_selects_scikit_learns_default(name, number):
    ours, theirs = (
        getattr(library, name)(max_iter=3, tol=None, random_state=0, **number)
        for library in (hingeline, linear_model)
    )
    y = targets_for(ours, X)
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), 1e-9)


def test_the_perceptron_loss_selects_scikit_learns_default():
    ours, theirs = (
        library.SGDClassifier("perceptron", max_iter=3, tol=None, random_state=0)
        for library in (hingeline, linear_model)
    )
    y = make_targets(X, 3)
    assert_same_model(ours.fit(X, y), theirs.fit(X, y), 1e-9)


SHARED = [{"fit_intercept": False}, {"shuffle": False}, {"random_state": 1}, {"average": True}]
CHANGES = [  # the loss, what else the parameter needs, and the change
    *((loss, {}, change) for loss in ("hinge", "huber", "one_class") for change in SHARED),
    *(
        (loss, {}, change)
        for loss in ("hinge", "huber")
        for change in ({"alpha": 0.1}, {"penalty": "l1"}, {"penalty": None}, {"positive": True})
    ),
    ("hinge", {"penalty": "elasticnet"}, {"l1_ratio": 0.9}),
    ("hinge", {}, {"class_weight": "balanced"}),
    ("hinge", {"average": True}, {"average": 500}),
    ("huber", {}, {"epsilon": 0.5}),
    ("quantile", {}, {"quantile": 0.2}),
    ("one_class", {}, {"nu": 0.2}),
]
OF_FIT_ONLY = [
    *((loss, {}, {"tol": 1e-7}) for loss in ("hinge", "huber", "one_class")),
    ("hinge", {"tol": None, "max_iter": 3}, {"max_iter": 4}),
    ("hinge", {}, {"n_iter_no_change": 9}),
    ("hinge", {}, {"early_stopping": True}),
    ("huber", {"early_stopping": True}, {"validation_fraction": 0.3}),
    ("huber", {"early_stopping": True}, {"n_iter_no_change": 2}),
]


@pytest.mark.parametrize(("loss", "needs", "change"), CHANGES + OF_FIT_ONLY, ids=str)
def test_each_parameter_changes_a_fit(by_epochs, loss, needs, change):
    model = default(loss, **needs)
    y = targets_for(model, X)
    changed = clone(model).set_params(**change).fit(X + 2, y)
    paths = [fit.history_["objective"].tolist() for fit in (changed, model.fit(X + 2, y))]
    assert (changed.coef_ != model.coef_).any() or paths[0] != paths[1]


@pytest.mark.parametrize(("loss", "needs", "change"), CHANGES, ids=str)
def test_each_parameter_changes_a_stream(loss, needs, change):
    model = default(loss, **needs)
    y = targets_for(model, X)
    changed = stream(clone(model).set_params(**change), X + 2, y)
    assert (changed.coef_ != stream(model, X + 2, y).coef_).any()


@pytest.mark.parametrize("loss", ["hinge", "squared_error"])
@pytest.mark.parametrize("option", [{"average": True}, {"shuffle": False}], ids=str)
def test_averaged_and_unshuffled_fits_of_sorted_rows_reach_the_optimum(loss, option):
    model = default(loss, **option)
    y = targets_for(model, X)
    rows, y = X[y.argsort()], np.sort(y)
    assert Problem(model, rows, y).excess(model.fit(rows, y)) < 5e-3


@either_layout
@pytest.mark.parametrize(
    "options",
    [
        {"positive": True},
        {"positive": True, "penalty": "l1", "alpha": 0.01, "average": True},
        {"loss": "quantile", "quantile": 0.8, "fit_intercept": False},
        {"loss": "poisson", "eta0": 0.02},
    ],
    ids=str,
)
def test_the_added_options_work_under_a_named_schedule(layout, options):
    model = regressor(max_iter=600, **options)
    y = targets_for(model, X)
    assert Problem(model, X, y).excess(model.fit(layout(X), y)) < 0.1
    assert (model.coef_.min() >= 0) == model.positive


def test_what_a_loss_cannot_do_is_refused():
    with pytest.raises(ValueError, match="auto"):
        default("multinomial", learning_rate="optimal").fit(X, make_targets(X, 3))
    with pytest.raises(ValueError, match="1-D"):
        default("multinomial").fit(X, X[:, :3] > 0)
    with pytest.raises(ValueError, match="y >= 0"):
        default("poisson").fit(X, X[:, 0])


@either_layout
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_error", "one_class"])
def test_a_start_at_the_optimum_stays_near_it(layout, loss):
    model, rows = default(loss, tol=1e-6), X + 2
    y = targets_for(model, X)
    problem = Problem(model, rows, y)
    best = problem.value_of(model.fit(layout(rows), y))
    start = model.coef_, model.offset_ if loss == "one_class" else model.intercept_
    model.set_params(max_iter=1, tol=None)
    cold, given = clone(model).fit(layout(rows), y), clone(model).fit(layout(rows), y, *start)
    assert_same_model(model.set_params(warm_start=True).fit(layout(rows), y), given)
    assert (given.coef_ != cold.coef_).any()
    assert problem.value_of(given) - best < 0.02 * abs(best)


@either_layout
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_error", "poisson"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_poor_start_does_not_change_the_optimum(layout, loss, penalty):
    model, rows = default(loss, penalty=penalty, alpha=0.01), np.column_stack([X, 0 * X[:, 0]])
    y, weights = targets_for(model, X), make_weights(len(X))
    model.fit(layout(rows), y, np.full(6, 3.0), [-4.0], weights)
    assert Problem(model, rows, y, weights).excess(model) < 5e-3
