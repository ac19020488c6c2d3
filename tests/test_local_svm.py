"""LocalSVC and LocalSVR."""

import numpy as np
import pytest
from machine_reference import waves
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from strategies import CSR, DENSE, make_rows

from hingeline import SVC, SVR, LocalSVC, LocalSVR
from hingeline.engine.cells import Partition, column_factors
from hingeline.engine.rows import batch_of


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_cells_are_small_and_rows_find_their_own(layout):
    batch = batch_of(layout(make_rows(5000, 6, density=0.7) * [1, 1e4, 1, 1e-4, 1, 0]))
    factors = column_factors(batch, np.ones(5000))
    partition, cells = Partition.of(batch, np.arange(5000), factors, 100, seed=0)
    assert max(map(len, cells)) <= 100 and np.median(list(map(len, cells))) > 40
    for routed, rows in zip(partition.route(batch), cells, strict=True):
        assert_array_equal(routed, rows)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_columns_are_standardised_unless_rare_or_constant(layout):
    X = make_rows(1000, 4) * [1, 1e4, 0, 0] + [1e6, 0, 0.1, 0]
    X[0, 3] = 7
    factors = column_factors(batch_of(layout(X)), np.ones(1000))
    assert_allclose(factors, [*1 / X.std(axis=0)[:2], 0, 4 / 7], rtol=1e-3)


def test_equal_rows_stay_in_one_cell():
    X, y = np.repeat([[0.0], [1.0]], 300, axis=0), np.repeat(["a", "b"], 300)
    model = LocalSVC(cell_size=50, random_state=0).fit(X, y)
    assert len(model.n_support_) == 2
    assert_array_equal(model.predict([[0.1], [0.9]]), ["a", "b"])
    assert_array_equal(model.decision_function([[0.1], [0.9]]), [-1, 1])


@pytest.mark.parametrize("n_classes", [2, 4, None])
def test_one_cell_is_one_machine(n_classes):
    X, y = waves(200, n_classes)
    given = {"C": 5.0, "gamma": 0.4, "tol": 1e-7} | ({} if n_classes else {"epsilon": 0.2})
    local, plain = (LocalSVC, SVC) if n_classes else (LocalSVR, SVR)
    method = "decision_function" if n_classes else "predict"
    actual, expected = local(scale=False, **given).fit(X, y), plain(**given).fit(X, y)
    assert_allclose(getattr(actual, method)(X), getattr(expected, method)(X), atol=1e-6)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(("cls", "n_classes", "least"), [(LocalSVC, 4, 0.8), (LocalSVR, 0, 0.95)])
def test_defaults_learn_from_raw_data_on_any_number_of_threads(cls, n_classes, least, layout):
    X, y = waves(2000, n_classes or None, noise=0.05)
    X, y = layout(X * [1e4, 1e-3, 1] + [1e6, 0, 0]), y if n_classes else y * 1e-5 + 3
    one, two = (
        cls(cell_size=300, n_jobs=n, random_state=0).fit(X[:1500], y[:1500]) for n in (1, 2)
    )
    assert one.score(X[1500:], y[1500:]) > least
    assert_array_equal(one.predict(X), two.predict(X))


def test_the_search_smooths_noise_and_sharpens_for_detail():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 2))
    noisy = LocalSVR(random_state=0).fit(X, X[:, 0] + rng.standard_normal(500))
    detailed = LocalSVR(random_state=0).fit(X, np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 1]))
    assert noisy.gamma_[0] < detailed.gamma_[0] / 2 and noisy.epsilon_ > detailed.epsilon_


def test_class_weights_move_the_boundary():
    X, y = waves(500, 2, noise=1)
    shares = [
        LocalSVC(C=1.0, gamma=1.0, random_state=0, class_weight=weights).fit(X, y).predict(X).mean()
        for weights in (None, {1: 5.0})
    ]
    assert shares[1] > shares[0] + 0.1


@pytest.mark.parametrize("weight", [1e-6, 1e5])
def test_the_unit_of_the_weights_does_not_matter_to_the_search(weight):
    X, y = waves(400, None, noise=0.5)
    plain = LocalSVR(random_state=0).fit(X[:200], y[:200])
    weighted = LocalSVR(random_state=0).fit(X[:200], y[:200], np.full(200, weight))
    assert weighted.score(X[200:], y[200:]) > plain.score(X[200:], y[200:]) - 0.03


def test_one_wild_target_does_not_spoil_the_rest():
    X, y = waves(400, None, noise=0.05)
    y[0] = 1e9
    assert LocalSVR(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.8


def test_rows_without_clusters_still_make_few_cells():
    batch = batch_of(sparse.random_array((1500, 8000), density=0.005, format="csr", rng=0))
    factors = column_factors(batch, np.ones(1500))
    partition, cells = Partition.of(batch, np.arange(1500), factors, 200, seed=0)
    assert len(cells) < 60 and max(map(len, cells)) <= 200
    for routed, rows in zip(partition.route(batch), cells, strict=True):
        assert_array_equal(routed, rows)
