"""`interactions=` on the SGD estimators, and the kernel under it."""

import pickle
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator
from strategies import LAYOUTS

import hingeline
from hingeline import RBFSampler, SGDClassifier, SGDOneClassSVM, SGDRegressor, _core
from hingeline._core import Batch
from hingeline.engine.maps import expansion, mapped
from hingeline.estimators.interactions import crosses_of, crossing


def rows(n_rows=300, n_columns=5, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) * (random.random((n_rows, n_columns)) < density)
    return X, X[:, 0] * X[:, 1 % n_columns] > 0


def expanded(interactions, X):
    batch = Batch(X, sparse.issparse(X))
    result = crossing(interactions, batch).features(batch)
    return result if isinstance(result, np.ndarray) else result.toarray()


@given(
    layout=st.sampled_from(LAYOUTS),
    n_columns=st.integers(1, 11),
    degree=st.integers(2, 4),
    density=st.sampled_from([0.2, 1]),
)
def test_a_degree_gives_polynomial_features(cpu_path, layout, n_columns, degree, density):
    X, _ = rows(7, n_columns, density)
    expected = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    assert_allclose(expanded(degree, layout(X)), expected, 1e-5)


_factor = st.sets(st.integers(0, 9), min_size=1).map(lambda columns: tuple(sorted(columns)))
_crosses = st.lists(st.lists(_factor, min_size=2, max_size=4).map(tuple), min_size=1, max_size=3)


@given(
    layout=st.sampled_from(LAYOUTS), crosses=_crosses.map(tuple), density=st.sampled_from([0.3, 1])
)
def test_groups_give_each_product_once(cpu_path, layout, crosses, density):
    X, _ = rows(5, 11, density)
    factors = [*crosses_of(crosses, 11).factors()]
    wanted = {tuple(sorted(choice)) for cross in crosses for choice in product(*cross)}
    assert sorted(tuple(sorted(columns)) for columns in factors[11:]) == sorted(wanted)
    expected = np.column_stack([X[:, columns].prod(axis=1) for columns in factors])
    assert_allclose(expanded(crosses, layout(X)), expected, 1e-5)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_long_rows_give_polynomial_features(cpu_path, layout):
    X = np.random.default_rng(0).choice([0, 0, 0, 0.5, -2, 3], (5, 150))
    assert_array_equal(
        expanded(2, layout(X)), PolynomialFeatures(include_bias=False).fit_transform(X)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 54, 1500])
def test_rows_are_taken_as_numpy_takes_them(dtype, width):
    random = np.random.default_rng(0)
    X, rows = random.random((30, width), dtype), random.integers(30, size=50, dtype=np.int32)
    assert_array_equal(_core.take_rows(Batch(X, False), rows), X[rows], strict=True)
    with pytest.raises(TypeError, match="out of range"):
        _core.take_rows(Batch(X, False), np.int32([0, 30]))


def test_unsorted_and_repeated_columns_are_summed_first_and_left_alone():
    X = sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3]), (1, 3))
    assert_array_equal(expanded(2, X), [[2, 0, 4, 4, 0, 8, 0, 0, 16]])
    assert X.indices.tolist() == [2, 0, 2]


def test_the_kernel_stays_within_its_room():
    with pytest.raises(MemoryError):
        crosses_of(2, 5).crosser().cross(Batch(rows()[0], False), 100)
    with pytest.raises(_core.Unreadable):
        crosses_of(2, 4).crosser().sizes(Batch(rows()[0], False))


@pytest.mark.parametrize("kind", [SGDClassifier, SGDRegressor, SGDOneClassSVM])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_model_is_that_of_the_pipeline(kind, layout, method, tmp_path):
    X, y = rows()
    features = PolynomialFeatures(include_bias=False).fit(X)
    Z, X = layout(features.transform(X)), layout(X)
    extra = {"classes": [False, True]} if (kind, method) == (SGDClassifier, "partial_fit") else {}
    ours = getattr(kind(interactions=2, random_state=0), method)(X, y, **extra)
    plain = getattr(kind(random_state=0), method)(Z, y, **extra)
    assert_allclose(ours.coef_, plain.coef_, 1e-7, 1e-10)
    assert_array_equal(ours.get_coef_names(), features.get_feature_names_out())
    hingeline.save(ours, tmp_path / "m")
    copies = hingeline.load(tmp_path / "m"), pickle.loads(pickle.dumps(ours))
    for model in (ours, *copies):
        assert_allclose(model._scores(X), plain._scores(Z), 1e-6, 1e-9)
    for model in (ours, *copies):
        assert_allclose(model.partial_fit(X, y).coef_, ours.coef_, 1e-9, 1e-12)


@pytest.mark.parametrize("density", [0.2, 1])
def test_a_large_fit_never_holds_its_products(monkeypatch, density):
    monkeypatch.setattr(mapped, "HELD_BYTES", 0)
    monkeypatch.setattr(expansion, "BLOCK_BYTES", 1 << 16)
    X, _ = rows(20_000, 20, density)
    y = X[:, 0] * X[:, 1] - X[:, 2] ** 2 + X[:, 3]
    tracemalloc.start()
    model = SGDRegressor(interactions=2, random_state=0, max_iter=3, tol=None).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(X, y) > 0.99 and peak < X.nbytes


def test_names_and_positions(tmp_path):
    X, y = rows()
    frame = pd.DataFrame(X, columns=[*"abcde"])
    model = SGDClassifier(interactions=[("b", "a"), (-1, ["c", 3]), (slice(2), 0)]).fit(frame, y)
    assert model.get_coef_names().tolist() == [*"abcde", "a b", "c e", "d e", "a^2"]
    assert np.abs(model.coef_).argmax() == 5 and model.score(frame, y) > 0.95
    hingeline.save(model.set_params(interactions=None), tmp_path / "m")
    assert_array_equal(hingeline.load(tmp_path / "m").predict(frame), model.predict(frame))
    assert model.fit(frame, y).get_coef_names([*"vwxyz"]).tolist() == [*"vwxyz"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"interactions": 0}, "'interactions' parameter"),
        ({"interactions": "ab"}, "'interactions' parameter"),
        ({"interactions": [0, 1]}, "must have 2 to 16 factors"),
        ({"interactions": [(0, 5)]}, "has 5, which is none of the 5 columns"),
        ({"interactions": [(0, "a")]}, "has 'a'"),
        ({"interactions": [(0, [True, False])]}, "has True"),
        ({"interactions": [(0, [])]}, "without any column"),
        ({"interactions": 2, "feature_map": RBFSampler()}, "not both"),
        ({"interactions": 3, "warm_start": True}, "has changed"),
        ({"interactions": None, "warm_start": True}, "has changed"),
    ],
)
def test_a_bad_parameter_leaves_the_model_as_it_was(parameters, message):
    X, y = rows()
    model = SGDClassifier(interactions=2).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, y)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_cross_too_large_is_refused_with_its_size(method):
    X = sparse.eye_array(4, 1 << 20, format="csr")
    with pytest.raises(ValueError, match=r"549,757,386,752 columns.* GB.*PolynomialCountSketch"):
        getattr(SGDRegressor(interactions=2), method)(X, np.arange(4))


def test_overflow_and_nan_are_named():
    X, y = rows()
    model = SGDClassifier(interactions=2).fit(X, y)
    with pytest.raises(ValueError, match="overflows float32"):
        model.predict((1e30 * X).astype(np.float32))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X * np.nan)


@pytest.mark.parametrize("crosses", [3, 1, 10**9, (((0,), (9,)),), "ab"])
def test_crosses_that_do_not_match_the_weights_are_not_saved(crosses, tmp_path):
    model = SGDClassifier(interactions=2).fit(*rows())
    model.interactions_ = crosses
    with pytest.raises(ValueError, match="interactions"):
        hingeline.save(model, tmp_path / "m")


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    def failures(model):
        results = check_estimator(model, on_fail=None)
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert failures(SGDRegressor(interactions=2)) <= failures(SGDRegressor())
