"""What partial_fit learns under the default rule, and what may happen between its calls."""

import copy

import joblib
import numpy as np
import pytest
from models import assert_same_model, assert_unchanged, default, stream
from numpy.testing import assert_allclose, assert_array_equal
from optimum import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, Problem, targets_for
from sklearn.base import clone
from sklearn.metrics import log_loss
from strategies import CSR, DENSE, make_rows, make_targets

from hingeline import Nystroem, SGDRegressor

X = make_rows(2000, 6, density=0.8)
RAW = X * np.logspace(-1, 3, 6) + [0, 5, 0, 300, 0, 0]
every_loss = pytest.mark.parametrize("loss", CLASSIFICATION_LOSSES + REGRESSION_LOSSES)
each_class = pytest.mark.parametrize("loss", ["hinge", "squared_error", "one_class"])
either_layout = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
either_start = pytest.mark.parametrize(
    "train", [lambda model, X, y: model.fit(X, y), stream], ids=["fitted", "streamed"]
)


def assert_carries_on(model, X, y, layout, allowed=0.02):
    """Neither one row nor a whole pass takes a fitted model far from its optimum."""
    problem, rows = Problem(model, X, y), layout(X)
    fitted = problem.value_of(model.fit(rows, y))
    for batch in (slice(1), slice(1, 30), slice(30, None)):
        model.partial_fit(rows[batch], y[batch])
        assert problem.value_of(model) - fitted < allowed * abs(fitted), batch


@every_loss
def test_one_pass_over_raw_columns_is_near_the_optimum(loss):
    model = default(loss)
    y = targets_for(model, X)
    assert Problem(model, RAW, y).excess(stream(model, RAW, y, 100)) < 0.03


@pytest.mark.parametrize("loss", ["huber", "quantile"])
@pytest.mark.parametrize("row", [10, 1000])
def test_one_wild_target_does_not_ruin_a_stream_with_a_robust_loss(loss, row):
    y = make_targets(X)
    spoilt = np.where(np.arange(len(y)) == row, 1e6, y)
    assert stream(default(loss, shuffle=False), X, spoilt).score(X, y) > 0.9


@either_layout
@pytest.mark.parametrize("shift", [3, 100])
def test_a_one_class_stream_flags_its_share(layout, shift):
    model = stream(default("one_class", nu=0.2), layout(X + shift), X[:, 0], 100)
    assert np.mean(model.predict(X + shift) < 0) == pytest.approx(0.2, abs=0.04)
    assert Problem(model, X + shift, None).excess(model) < 0.03


@every_loss
@either_layout
@pytest.mark.parametrize("options", [{}, {"penalty": "l1", "alpha": 0.01}], ids=["l2", "l1"])
def test_partial_fit_after_fit_keeps_the_quality(loss, layout, options):
    model = default(loss, **options)
    assert_carries_on(model, RAW[:500], targets_for(model, X[:500]), layout)


@either_layout
@pytest.mark.parametrize("loss", ["hinge", "squared_error"])
@pytest.mark.parametrize("penalty", ["l2", "l1", None])
def test_a_constant_column_does_not_upset_a_fit_that_is_carried_on(layout, loss, penalty):
    model = default(loss, penalty=penalty)
    rows = np.column_stack([X[:500], np.tile([0.1, 1 / 3, 7.7], (500, 1))])
    assert_carries_on(model, rows, targets_for(model, X[:500]), layout)


@either_layout
@pytest.mark.parametrize("rows", [X[:500] + 3, abs(X[:500])], ids=["shifted", "non-negative"])
def test_a_one_class_fit_is_carried_on(layout, rows):
    assert_carries_on(default("one_class", nu=0.2), rows, np.ones(500), layout)


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_error"])
@pytest.mark.parametrize("alpha", [1e-3, 1e-4])
def test_a_fit_to_text_is_carried_on(loss, alpha):
    rows = abs(make_rows(1000, 800, density=5 / np.arange(5, 805)))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    model = default(loss, alpha=alpha)
    assert_carries_on(model, rows, targets_for(model, rows), CSR, 0.05)


def test_a_multinomial_fit_is_carried_on_and_a_stream_comes_near_it():
    y = make_targets(X + make_rows(*X.shape, seed=3), 4)
    model = default("multinomial")
    best = log_loss(y, model.fit(RAW, y).predict_proba(RAW))
    for start in (model, clone(model)):
        assert log_loss(y, stream(start, RAW, y, 100).predict_proba(RAW)) < 1.02 * best


@either_start
@pytest.mark.parametrize("loss", ["hinge", "multinomial"])
@pytest.mark.parametrize("known", [[0, 2], [0, 1, 3]], ids=str)
def test_more_classes_grow_the_model_and_keep_what_it_knows(train, loss, known):
    y = make_targets(X + make_rows(*X.shape, seed=3) / 2, len(known) + 1)
    seen = np.isin(y, known)
    model, classes = train(default(loss), X[seen], y[seen]), np.unique(y)
    before = copy.deepcopy(model)
    model.partial_fit(X[:1], known[:1], classes=classes, sample_weight=[1e-9])
    assert_array_equal(model.classes_, classes)
    among_known = np.take(known, model.decision_function(X)[:, known].argmax(axis=1))
    assert np.mean(among_known == before.predict(X)) > 0.99
    if loss == "multinomial":
        odds = model.predict_proba(X)[:, known]
        assert_allclose(odds / odds.sum(axis=1)[:, None], before.predict_proba(X), atol=0.03)
    for _ in range(5):
        stream(model, X, y)
    assert model.score(X, y) > clone(model).fit(X, y).score(X, y) - 0.05


CHANGES = [
    {"alpha": 0.3},
    {"penalty": "l1", "alpha": 0.1},
    {"penalty": None},
    {"loss": "huber", "epsilon": 0.5},
    {"loss": "quantile", "quantile": 0.8},
    {"positive": True},
    {"average": True},
]


@either_start
@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_new_parameters_go_on_from_the_model_and_lead_to_their_own_optimum(train, change):
    model = default("squared_error", alpha=0.01)
    y = targets_for(model, X)
    before = train(model, X[:200], y[:200]).predict(X)
    model.set_params(**change).partial_fit(X[:1], y[:1])
    if "positive" not in change:
        assert_allclose(model.predict(X), before, atol=0.1)
    for _ in range(5):
        stream(model, X, y)
    assert Problem(model, X, y).excess(model) < 0.02


@either_start
def test_the_rule_may_change_between_calls(train):
    y = make_targets(X)
    model = train(default("squared_error"), X, y)
    for rule in (
        {"learning_rate": "constant", "eta0": 1e-4},
        {"learning_rate": "auto", "eta0": None},
    ):
        assert model.set_params(**rule).partial_fit(X[:1], y[:1]).score(X, y) > 0.98
        assert stream(model, X, y).score(X, y) > 0.99


@each_class
@either_start
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200, "weight"])
def test_an_error_leaves_the_model_as_it_was(loss, train, bad):
    model, rows = default(loss), X[:100] + 2
    y = targets_for(model, rows)
    twin = copy.deepcopy(train(model, rows, y))
    spoilt, weights = rows.copy(), np.ones(100)
    spoilt[-1, -1], weights[-1] = (0, -1) if bad == "weight" else (bad, 1)
    for method in (model.partial_fit, model.fit):
        with pytest.raises(ValueError, match="NaN|infinity|too large|negative"):
            method(spoilt, y, sample_weight=weights)
    assert_unchanged(model, twin, rows, y)


@each_class
@either_start
def test_a_batch_of_weight_zero_changes_nothing(loss, train):
    model, rows = default(loss), X[:100] + 2
    y = targets_for(model, rows)
    twin = copy.deepcopy(train(model, rows, y))
    assert_unchanged(model.partial_fit(rows, y, sample_weight=np.zeros(100)), twin, rows, y)


@each_class
@either_start
@either_layout
def test_a_memory_mapped_model_learns_and_leaves_its_file_alone(loss, train, layout, tmp_path):
    model, rows, path = default(loss), layout(abs(X[:100])), tmp_path / "model"
    y = targets_for(model, X[:100])
    joblib.dump(train(model, rows, y), path)
    content, loaded = path.read_bytes(), joblib.load(path, mmap_mode="r")
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert_same_model(stream(loaded, rows, y), stream(model, rows, y), 1e-12)
    assert path.read_bytes() == content


@either_start
def test_edited_weights_are_gone_on_from(train):
    y = make_targets(X)
    model = train(default("squared_error"), X, y)
    model.coef_[1], model.intercept_[:] = 3, -2
    edited = copy.deepcopy(model)
    assert_same_model(model.partial_fit(X[:1], edited.predict(X[:1])), edited, 1e-2)


@pytest.mark.parametrize("seed", range(12))
def test_a_scale_that_jumps_as_the_centres_are_renewed_does_no_harm(seed):
    """Each column is tiny except near one point, so its first few values say little of its size."""
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (1500, 2))
    X = Nystroem(gamma=1.5, n_components=60, random_state=seed).fit_transform(points)
    y = (points**2).sum(axis=1)
    model = SGDRegressor(penalty=None, random_state=seed).partial_fit(X, y)
    assert model.score(X, y) > 0.995
