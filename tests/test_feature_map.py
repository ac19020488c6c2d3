"""`feature_map=` gives the pipeline's model, without the pipeline's matrix."""

import copy
import tracemalloc
from itertools import product

import numpy as np
import pytest
from models import SCHEDULE, assert_same_model, default, stream
from numpy.testing import assert_allclose, assert_array_equal
from optimum import Problem
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from strategies import CSR, LAYOUTS, make_rows

import hingeline
from hingeline import (
    AdditiveChi2Sampler,
    LinearSVC,
    LinearSVR,
    Nystroem,
    RBFSampler,
    SGDClassifier,
    SkewedChi2Sampler,
)
from hingeline.engine import arrays
from hingeline.engine.maps import expansion, mapped

X = make_rows(3000, 3)
QUANTITY = (X**2).sum(axis=1) + 0.7 * make_rows(3000, 1, seed=1)[:, 0]
CLASSES = np.digitize(QUANTITY, [1.5, 3.5])
WEIGHTS = np.random.default_rng(2).integers(0, 4, len(X)).astype(float)
FOURIER = RBFSampler(gamma=0.3, n_components=40, random_state=0)
LANDMARKS = Nystroem(gamma=0.3, n_components=40, random_state=0)
SQUARES = PolynomialFeatures(include_bias=False)
each_map = pytest.mark.parametrize(
    "feature_map", [FOURIER, LANDMARKS, SQUARES], ids=lambda m: type(m).__name__
)


@pytest.fixture
def streamed(monkeypatch):
    """Make a few thousand rows behave like millions."""
    monkeypatch.setattr(mapped, "HELD_BYTES", 0)
    monkeypatch.setattr(expansion, "BLOCK_BYTES", 80_000)


def targets_for(loss):
    quantities = {"squared_error": 1e4 + 50 * QUANTITY, "quantile": QUANTITY}
    return (quantities | {"multinomial": CLASSES, "poisson": CLASSES}).get(loss, CLASSES // 2)


def pair(loss, feature_map, rows=X, **parameters):
    """A model with the map, a model without, and the mapped rows for that one."""
    models = (default(loss, feature_map=m, **parameters) for m in (feature_map, None))
    return *models, clone(feature_map).fit_transform(rows, CLASSES)


@pytest.mark.parametrize(
    ("loss", "feature_map"),
    [
        *product(["hinge", "squared_error", "one_class"], [FOURIER, LANDMARKS, SQUARES]),
        ("hinge", SelectKBest(k=2)),
    ],
)
def test_few_rows_give_the_pipelines_model(loss, feature_map):
    ours, plain, Z = pair(loss, feature_map)
    assert_same_model(ours.fit(X, CLASSES), plain.fit(Z, CLASSES), 1e-9)
    assert_same_model(stream(ours, X, CLASSES, 500), stream(plain, Z, CLASSES, 500), 1e-7)
    for count in 1, 3000:
        assert_allclose(ours.predict(X[:count]), plain.predict(Z[:count]), 1e-6)
    assert ours.n_features_in_ == 3
    assert not hasattr(feature_map, "n_features_in_")


@each_map
@pytest.mark.parametrize(
    ("loss", "parameters"),
    [
        ("hinge", {}),
        ("hinge", {"fit_intercept": False, "average": 3000}),
        ("log_loss", {"class_weight": {1: 3}}),
        ("log_loss", {"penalty": "l1", "positive": True}),
        ("multinomial", {}),
        ("squared_error", {}),
        ("quantile", {"shuffle": False}),
        ("poisson", {}),
    ],
)
def test_streamed_fit_ends_near_the_optimum(streamed, feature_map, loss, parameters):
    ours, plain, Z = pair(loss, feature_map, alpha=3e-3, tol=3e-3, **parameters)
    y = targets_for(loss)
    optimum = plain.set_params(tol=1e-5).fit(Z, y, sample_weight=WEIGHTS).history_["objective"][-1]
    objectives = ours.fit(X, y, sample_weight=WEIGHTS).history_["objective"]
    assert -1e-4 < objectives[-1] / optimum - 1 < 3 * ours.tol
    assert ours.n_iter_ == len(objectives)
    if loss != "multinomial":  # which the plain formulas lack
        assert Problem(ours, Z, y, WEIGHTS).value_of(ours) == pytest.approx(objectives[-1])
    assert ours.coef_.min() >= 0 or not ours.positive
    assert not ours.intercept_.any() or ours.fit_intercept


@each_map
def test_streamed_classes_agree_with_the_pipelines(streamed, feature_map):
    ours, plain, Z = pair("log_loss", feature_map, alpha=3e-3, tol=3e-3, class_weight="balanced")
    expected = plain.fit(Z, CLASSES).predict_proba(Z)
    assert np.abs(ours.fit(X, CLASSES).predict_proba(X) - expected).mean() < 0.02


def test_rows_that_fit_only_as_floats_are_held(streamed, monkeypatch):
    monkeypatch.setattr(mapped, "HELD_BYTES", 4 * len(X) * FOURIER.n_components)
    ours, plain, Z = pair("log_loss", FOURIER)
    assert_same_model(ours.fit(X, CLASSES), plain.fit(Z.astype(np.float32), CLASSES), 1e-5)
    assert ours.coef_.dtype == np.float64


def test_streamed_one_class_flags_its_share(streamed):
    model = default("one_class", nu=0.2, feature_map=LANDMARKS, tol=0.01).fit(X)
    assert (model.predict(X) == -1).mean() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_layout_streams_alike(streamed, layout):
    model = default("log_loss", feature_map=LANDMARKS, max_iter=2, tol=None)
    expected = clone(model).fit(X, CLASSES).predict_proba(X)
    assert_allclose(model.fit(layout(X), CLASSES).predict_proba(layout(X)), expected, atol=5e-3)
    assert model.coef_.dtype == layout.dtype


@pytest.mark.parametrize("rows", [np.abs(X), CSR(np.maximum(X, 0))], ids=["dense", "csr"])
def test_a_named_schedule_in_order_is_the_pipelines(streamed, rows):
    given = SCHEDULE | {"shuffle": False, "max_iter": 3, "tol": None, "average": 100}
    ours, plain, Z = pair("log_loss", AdditiveChi2Sampler(), rows, **given)
    assert_same_model(ours.fit(rows, CLASSES), plain.fit(Z, CLASSES), 1e-9)
    assert_same_model(ours.partial_fit(rows, CLASSES), plain.partial_fit(Z, CLASSES), 1e-9)
    assert ours.t_ == plain.t_


def test_epochs_obey_their_parameters(streamed):
    def epochs(**parameters):
        return default("log_loss", feature_map=FOURIER, **parameters).fit(X, CLASSES).n_iter_

    assert epochs(tol=None, max_iter=3) == 3
    assert 2 <= epochs(tol=0.1) < epochs(tol=0.003)
    assert epochs(tol=0.1, n_iter_no_change=7) >= epochs(tol=0.1) + 2
    steady = {"eta0": 0.1, "tol": 0.05, "n_iter_no_change": 1}
    # Eight divisions by 5 take 0.1 below 1e-6.
    assert (
        epochs(learning_rate="adaptive", **steady) == epochs(learning_rate="constant", **steady) + 8
    )
    with pytest.warns(ConvergenceWarning):
        assert epochs(max_iter=1) == 1


@each_map
def test_threads_and_rows_of_no_weight_change_nothing(streamed, feature_map):
    frozen = FrozenEstimator(clone(feature_map).fit(X))
    model = default("hinge", feature_map=frozen, max_iter=2, tol=None)
    expected = clone(model).fit(X, CLASSES, sample_weight=WEIGHTS)
    noise = np.where(WEIGHTS > 0, CLASSES, 0)
    assert_same_model(model.set_params(n_jobs=3).fit(X, noise, sample_weight=WEIGHTS), expected)


@pytest.mark.parametrize("held_bytes", [0, 1 << 30])
def test_validation_keeps_the_best_epoch(monkeypatch, held_bytes):
    monkeypatch.setattr(mapped, "HELD_BYTES", held_bytes)
    model = default("hinge", feature_map=LANDMARKS, n_iter_no_change=2)
    model.fit(X[500:], CLASSES[500:], X_val=X[:500], y_val=CLASSES[:500])
    assert model.score(X[:500], CLASSES[:500]) == model.history_["validation_score"].max()
    model.set_params(early_stopping=True).fit(X, CLASSES)
    assert len(model.history_["validation_score"]) == model.n_iter_ < 20


@each_map
def test_training_goes_on_behind_the_same_map(streamed, feature_map, capsys):
    model = default("hinge", feature_map=feature_map, tol=0.01, verbose=1).fit(X, CLASSES)
    assert capsys.readouterr().out.count("Epoch") == model.n_iter_
    fitted, accuracy = model.feature_map_, model.score(X, CLASSES)
    assert stream(model, X[:60], CLASSES[:60], 20).score(X, CLASSES) > accuracy - 0.02
    model.set_params(warm_start=True, max_iter=1, tol=None).fit(X[::-1], CLASSES[::-1])
    assert model.score(X, CLASSES) > accuracy - 0.02
    assert model.feature_map_ is fitted


@pytest.mark.parametrize(
    "change",
    [
        {"feature_map": None},
        {"feature_map__gamma": 2},
        {"feature_map__kernel_params": {"gamma": 2}},
    ],
)
def test_another_map_needs_a_fresh_fit(change):
    model = default("hinge", feature_map=Nystroem(kernel_params={"gamma": 1}, n_components=9)).fit(
        X[:200], CLASSES[:200]
    )
    predicted = model.predict(X)
    model.set_params(warm_start=True, **change)
    for train in model.partial_fit, model.fit:
        with pytest.raises(ValueError, match="feature_map has changed"):
            train(X, CLASSES)
    assert_array_equal(model.predict(X), predicted)
    model.set_params(warm_start=False).fit(X[:200], CLASSES[:200])
    assert hasattr(model, "feature_map_") == (model.feature_map is not None)


def test_a_late_block_that_fails_leaves_the_model_as_it_was(streamed):
    sampler, rows = SkewedChi2Sampler(random_state=0), np.abs(X)
    model = stream(default("hinge", feature_map=sampler, shuffle=False), rows, CLASSES)
    twin, spoilt = copy.deepcopy(model), np.r_[rows[1:], [[-5, 0, 0]]]
    for train in model.partial_fit, model.fit:
        with pytest.raises(ValueError, match="-skewedness"):
            train(spoilt, CLASSES)
    assert_same_model(stream(model, rows, CLASSES), stream(twin, rows, CLASSES))


@pytest.mark.parametrize(
    ("feature_map", "rows", "message"),
    [
        (RBFSampler, X, "'feature_map' parameter"),
        (LANDMARKS, np.r_[X[1:], [[np.inf, 0, 0]]], "infinity"),
        (FunctionTransformer(lambda x: x * np.nan), X, "output of feature_map contains NaN"),
        (FunctionTransformer(lambda x: x[1:]), X, "turned 64 rows into 63"),
    ],
)
def test_errors_name_their_cause(feature_map, rows, message):
    with pytest.raises(ValueError, match=message):
        SGDClassifier(feature_map=feature_map).fit(rows, CLASSES)


def test_a_transformer_that_works_in_place_leaves_x_alone():
    rows = X[:50] + 3
    model = default("hinge", feature_map=StandardScaler(copy=False)).fit(rows, CLASSES[:50])
    model.predict(rows)
    assert_array_equal(rows, X[:50] + 3)


def test_the_models_seed_reaches_a_map_without_one():
    model = default("hinge", feature_map=make_pipeline(StandardScaler(), RBFSampler()))
    first, second = (stream(clone(model), X[:100], CLASSES[:100], 50) for _ in range(2))
    assert_same_model(first, second)


def test_grid_search_reaches_the_map():
    search = GridSearchCV(default("hinge", feature_map=FOURIER), {"feature_map__gamma": [99, 0.3]})
    assert search.fit(X[:300], CLASSES[:300]).best_params_ == {"feature_map__gamma": 0.3}


def test_the_mapped_matrix_never_exists():
    rows, y = np.tile(X, (20, 1)), np.tile(CLASSES, 20)
    sampler = RBFSampler(n_components=800)
    model = default("hinge", feature_map=sampler, max_iter=1, tol=None)
    tracemalloc.start()
    model.fit(rows, y).partial_fit(rows, y).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * sampler.n_components * 8 / 8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_error"])
def test_scikit_learns_checks(loss):
    sampler = RBFSampler(gamma=0.02, n_components=60)
    results = check_estimator(default(loss, feature_map=sampler), on_skip=None, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not {name: e for name, e in failed.items() if "weight_equivalence" not in name}


@pytest.mark.parametrize("loss", ["hinge", "squared_error", "one_class"])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("feature_map", [FOURIER, LANDMARKS, AdditiveChi2Sampler()])
def test_a_loaded_model_goes_on_as_the_saved_one(streamed, loss, start, feature_map, tmp_path):
    rows, y = np.abs(X[:600]), CLASSES[:600]
    model = default(loss, feature_map=feature_map, max_iter=2, tol=None)
    hingeline.save(model.fit(rows, y) if start == "fit" else stream(model, rows, y), tmp_path / "m")
    loaded = hingeline.load(tmp_path / "m")
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert_same_model(stream(loaded, rows, y), stream(model, rows, y), 1e-10)


def test_only_our_own_maps_of_the_right_width_are_saved(tmp_path):
    with pytest.raises(TypeError, match="feature_map cannot be saved"):
        hingeline.save(SGDClassifier(feature_map=SQUARES), tmp_path / "m")
    model = default("hinge", feature_map=FOURIER).fit(X[:100], CLASSES[:100])
    model.feature_map_ = RBFSampler().fit(X)
    with pytest.raises(ValueError, match="feature_map_ does not lead"):
        hingeline.save(model, tmp_path / "m")


@each_map
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LinearSVC(random_state=0), CLASSES),
        (LinearSVC(multi_class="crammer_singer", intercept_scaling=2, random_state=0), CLASSES),
        (LinearSVR(random_state=0), QUANTITY),
    ],
    ids=["ovr", "joint", "regression"],
)
def test_linear_machines_solve_the_mapped_problem(model, y, feature_map, tmp_path):
    rows, y, weights = X[:300], y[:300], WEIGHTS[:300]
    features = clone(feature_map).fit_transform(rows)
    expected = clone(model).fit(features, y, weights)
    model = clone(model).set_params(feature_map=feature_map).fit(rows, y, weights)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert model.duality_gap_ == pytest.approx(expected.duality_gap_, abs=1e-6)
    assert_allclose(model.predict(rows), expected.predict(features), atol=1e-6)
    if feature_map is not SQUARES:
        hingeline.save(model, tmp_path / "m")
        assert_array_equal(hingeline.load(tmp_path / "m").predict(rows), model.predict(rows))


def test_linear_machines_keep_many_rows_or_refuse_them(streamed, monkeypatch):
    model = LinearSVC(feature_map=FOURIER, random_state=0).fit(X, CLASSES)
    expected = LinearSVC(tol=1e-8).fit(features := model.feature_map_.transform(X), CLASSES)
    assert 0 <= model.duality_gap_ < 1
    scores = model.decision_function(X)
    assert_allclose(scores, expected.decision_function(features), atol=0.1)
    monkeypatch.setattr(arrays, "physical_memory", lambda: 100_000)
    with pytest.raises(MemoryError, match=r"3,000 rows of 40 mapped.*GB.*SGDClassifier"):
        model.fit(X + 1, CLASSES)
    assert_array_equal(model.decision_function(X), scores)
