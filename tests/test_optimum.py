"""Under the defaults, fit ends at the optimum. A ConvergenceWarning is an error in these tests."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import default
from numpy.testing import assert_allclose
from optimum import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, Problem, targets_for
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_weights, seeds

from hingeline import LinearSVC, LinearSVR

pytestmark = pytest.mark.usefixtures("either_route")

X = make_rows(150, 6, density=0.8)
LOSSES = CLASSIFICATION_LOSSES + REGRESSION_LOSSES
SVMS = [
    LinearSVC(random_state=0),
    LinearSVC(loss="hinge", random_state=0),
    LinearSVC(penalty="l1", random_state=0),
    LinearSVR(random_state=0),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2, random_state=0),
]
MODELS = [*map(default, ["hinge", "log_loss", "squared_error", "quantile"]), *SVMS[::3]]
tables = st.builds(
    make_rows, st.integers(30, 120), st.integers(1, 20), st.sampled_from([1.0, 0.4]), seeds
)


def name(model):
    return "".join(repr(clone(model).set_params(random_state=None)).split())


def assert_optimal(model, X, y, weights=None, layouts=(DENSE, CSR)):
    fits = [clone(model).fit(layout(X), y, sample_weight=weights) for layout in layouts]
    assert Problem(model, X, y, weights).excess(*fits) < (1e-3 if hasattr(model, "C") else 5e-3)
    for fit in fits:
        assert not getattr(model, "positive", False) or fit.coef_.min() >= 0


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", None])
def test_every_loss_and_penalty(loss, penalty):
    model = default(loss, penalty=penalty, alpha=0.01)
    assert_optimal(model, X, targets_for(model, X))


@given(
    tables,
    st.builds(
        default,
        st.sampled_from(LOSSES),
        penalty=st.sampled_from(["l2", "l1", "elasticnet"]),
        alpha=st.sampled_from([1e-4, 1e-6, 1e-2, 1.0]),
        positive=st.booleans(),
        fit_intercept=st.booleans(),
        random_state=seeds,
    ),
    st.booleans(),
)
def test_any_options_in_every_layout(cpu_path, X, model, weighted):
    weights = make_weights(len(X)) if weighted else None
    assert_optimal(model, X, targets_for(model, X), weights, LAYOUTS)


@settings(max_examples=settings().max_examples // 2)
@given(
    tables,
    st.sampled_from(SVMS),
    st.fixed_dictionaries(
        {
            "C": st.sampled_from([1.0, 0.01, 30.0]),
            "fit_intercept": st.booleans(),
            "intercept_scaling": st.sampled_from([None, 1.0, 0.1, 10.0]),
        }
    ),
    st.booleans(),
)
def test_any_svm_options_in_every_layout(cpu_path, X, model, options, weighted):
    model, weights = clone(model).set_params(**options), make_weights(len(X)) if weighted else None
    assert_optimal(model, X, targets_for(model, X), weights, LAYOUTS)


@pytest.mark.parametrize("model", [*MODELS, *SVMS[1:3]], ids=name)
def test_without_an_intercept_it_is_exactly_zero(model):
    for seed in range(5):
        rows = make_rows(48, 20, seed=seed) + 0.3
        fit = clone(model).set_params(fit_intercept=False).fit(rows, targets_for(model, rows))
        assert not np.any(fit.intercept_)


@pytest.mark.parametrize("model", [*MODELS[:2], *SVMS[:3]], ids=name)
def test_class_weights_multiply_sample_weights(model):
    model = clone(model).set_params(class_weight={0: 0.2, 1: 7})
    assert_optimal(model, X, targets_for(model, X), make_weights(len(X)))


@pytest.mark.parametrize("model", MODELS, ids=name)
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * np.logspace(-6, 6, 6),
        lambda X: X * 1e6,
        lambda X: X + [1e6, 0, 0, -1e3, 0, 0],
        lambda X: np.column_stack([X, np.full(len(X), 0.1), np.zeros(len(X))]),
        lambda X: np.column_stack([X, X[:, :2], X[:, 0] + X[:, 1]]),
        lambda X: X * np.where(np.arange(len(X)) == 7, 1e3, 1)[:, None],
        lambda X: 0 * X,
    ],
    ids=["rescaled", "huge", "shifted", "constant", "collinear", "outlier", "zero"],
)
def test_awkward_columns(model, change):
    assert_optimal(model, change(X), targets_for(model, X))


@pytest.mark.parametrize("model", MODELS, ids=name)
@pytest.mark.parametrize(
    ("rows", "noise"),
    [(X[:2], 0.5), (make_rows(20, 60), 0.5), (X, 0), (np.tile(X[:8], (15, 1)), 2)],
    ids=["two-rows", "wide", "separable", "repeated-rows"],
)
def test_awkward_rows(model, rows, noise):
    assert_optimal(model, rows, targets_for(model, rows, noise))


@pytest.mark.parametrize(
    "model",
    [
        *(default(loss, positive=True) for loss in ("modified_huber", "huber", "squared_error")),
        *(default(loss, fit_intercept=False, penalty="l1") for loss in ("hinge", "squared_hinge")),
        *(clone(model).set_params(fit_intercept=False, C=30) for model in SVMS[:3]),
    ],
    ids=name,
)
@pytest.mark.parametrize("shape", [(30, 5), (30, 20), (60, 40)], ids=str)
def test_constraints_on_few_shifted_rows(model, shape):
    rows = make_rows(*shape)
    assert_optimal(model, rows + 5, targets_for(model, rows))


@pytest.mark.parametrize("loss", REGRESSION_LOSSES[:-1])
@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e4, 0), (1, 1e6)])
def test_rescaled_and_shifted_targets(loss, scale, shift):
    model = default(loss, epsilon=0.1 * scale)
    assert_optimal(model, X, targets_for(model, X) * scale + shift)


@pytest.mark.parametrize("model", [*map(default, REGRESSION_LOSSES), SVMS[3]], ids=name)
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("value", [0.0, 3.7])
def test_a_constant_target_is_predicted(model, layout, value):
    fitted = clone(model).fit(layout(X), np.full(len(X), value))
    slack = model.epsilon if "insensitive" in model.loss else 0
    assert_allclose(fitted.predict(X), value, atol=slack + 0.01)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_poisson_agrees_with_poisson_regressor(layout):
    model, weights = default("poisson", alpha=0.1, tol=1e-8), make_weights(len(X))
    y = targets_for(model, X)
    expected = linear_model.PoissonRegressor(alpha=0.1, tol=1e-9).fit(X, y, weights).predict(X)
    assert_allclose(model.fit(layout(X), y, sample_weight=weights).predict(X), expected, 2e-3)


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_quantile_agrees_with_quantile_regressor(quantile):
    model = default("quantile", quantile=quantile, penalty="l1", alpha=0.01)
    y = targets_for(model, X)
    exact = linear_model.QuantileRegressor(quantile=quantile, alpha=0.01).fit(X, y)
    problem = Problem(model, X, y)
    assert problem.value_of(model.fit(X, y)) == pytest.approx(problem.value_of(exact), 5e-3)
    assert problem.minimum() == pytest.approx(problem.value_of(exact), 1e-4)
    assert np.mean(y < model.predict(X)) == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize("nu", [0.05, 0.5, 1.0])
@pytest.mark.parametrize("weights", [None, make_weights(len(X))], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "rows",
    [X + 3, abs(X), abs(X[:, :2]) * [1e-3, 1e3]],
    ids=["shifted", "non-negative", "rescaled"],
)
def test_one_class(nu, weights, rows):
    assert_optimal(default("one_class", nu=nu), rows, None, weights)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_one_class_on_centred_rows_ends_near_zero(layout, nu):
    rows = X - X.mean(axis=0)
    model = default("one_class", nu=nu).fit(layout(rows))
    assert abs(Problem(model, rows, None).value_of(model)) < 1e-4


@pytest.mark.parametrize(
    "model",
    [*MODELS, default("one_class"), LinearSVC(multi_class="crammer_singer", random_state=0)],
    ids=name,
)
def test_too_few_epochs_are_obeyed_and_warned_of(model):
    y = np.arange(len(X)) % 3
    with pytest.warns(ConvergenceWarning):
        assert clone(model).set_params(max_iter=2, tol=1e-6).fit(X + 2, y).n_iter_ == 2


@pytest.mark.parametrize("model", MODELS, ids=name)
def test_a_tighter_tol_gets_closer(model):
    y = targets_for(model, X)
    assert Problem(model, X, y).excess(clone(model).set_params(tol=1e-7).fit(X, y)) < 1e-5


@pytest.mark.parametrize("loss", LOSSES)
def test_tall_sparse_rows_under_a_strong_penalty(loss):
    rows = make_rows(4000, 3, density=0.6) + [0, 0, 0.5]
    model = default(loss, alpha=0.05)
    assert_optimal(model, rows, targets_for(model, rows), layouts=[CSR])
