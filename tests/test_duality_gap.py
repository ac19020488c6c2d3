"""duality_gap_ never understates the distance to the optimum, and is small once that is reached."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optimum import Problem, crammer_singer_value, targets_for
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets, make_weights, seeds

from hingeline import LinearSVC, LinearSVR

pytestmark = pytest.mark.usefixtures("either_route")

X = make_rows(100, 6, density=0.7)
MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge", class_weight={0: 3}),
    LinearSVC(penalty="l1"),
    LinearSVR(epsilon=0.2),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1),
]
INTERCEPTS = [{}, {"intercept_scaling": 2.0}, {"fit_intercept": False}]
every_intercept = pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)


def cut_short(model, *data):
    """Fits that have had more and more epochs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return [clone(model).set_params(max_iter=n).fit(*data) for n in (1, 2, 5, 1000)]


@given(
    st.sampled_from(MODELS),
    st.sampled_from(INTERCEPTS),
    st.sampled_from([1.0, 0.01, 30.0]),
    st.sampled_from(LAYOUTS),
    st.sampled_from([0, 4]),
    st.sampled_from([None, make_weights(60)]),
    seeds,
)
def test_the_gap_bounds_the_excess(cpu_path, model, intercept, C, layout, shift, weights, seed):
    model = clone(model).set_params(C=C, random_state=seed, **intercept)
    rows = (make_rows(60, 5, 0.7, seed) + shift).astype(np.float32).astype(float)
    y = targets_for(model, rows)
    problem, fits = Problem(model, rows, y, weights), cut_short(model, layout(rows), y, weights)
    best = min(problem.minimum(), *map(problem.value_of, fits))
    for fit in fits:
        assert problem.value_of(fit) - fit.duality_gap_ <= best * (1 + 1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@every_intercept
def test_the_gap_is_small_when_solved(model, intercept):
    model = clone(model).set_params(random_state=0, **intercept)
    y, weights = targets_for(model, X), make_weights(len(X))
    for layout in (DENSE, CSR):
        value = Problem(model, X, y, weights).value_of(model.fit(layout(X), y, weights))
        assert 0 <= model.duality_gap_ < (0.1 if "l1" in repr(model) else 0.02) * value


@every_intercept
def test_the_gap_is_tight_where_l2_alone_holds_the_steps(intercept):
    model = LinearSVC(loss="hinge", C=0.05, random_state=0, **intercept)
    y, weights = targets_for(model, X), make_weights(len(X))
    problem = Problem(model, X, y, weights)
    bound = problem.value_of(model.fit(CSR(X), y, weights)) - model.duality_gap_
    assert 0.999 * problem.minimum() < bound <= problem.minimum() * (1 + 1e-9)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("weights", [np.ones(100), make_weights(100)], ids=["plain", "weighted"])
@every_intercept
def test_the_crammer_singer_gap(layout, weights, intercept):
    model, y = LinearSVC(multi_class="crammer_singer", random_state=0, **intercept), targets(4)
    fits = cut_short(model, layout(X), y, weights)
    values = [crammer_singer_value(fit, X, y, weights) for fit in fits]
    for fit, value in zip(fits, values, strict=True):
        assert value - fit.duality_gap_ <= min(values) * (1 + 1e-9)
    assert fits[-1].duality_gap_ < 0.02 * values[-1]


def test_the_gap_of_several_classes_bounds_their_summed_excess():
    model, y = LinearSVC(loss="hinge", random_state=0), targets(3)
    problems = [Problem(model, X, y == k) for k in range(3)]
    best = sum(problem.minimum() for problem in problems)
    for fit in cut_short(model, X, y):
        value = sum(map(Problem.value, problems, fit.coef_, fit.intercept_))
        assert value - fit.duality_gap_ <= best * (1 + 1e-9)
    assert fit.duality_gap_ < 0.02 * value


def targets(n_classes):
    return make_targets(X + make_rows(*X.shape, seed=3) / 2, n_classes)
