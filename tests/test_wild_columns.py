"""Columns with a sentinel value, and matrices whose columns are mostly empty."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from models import stream
from numpy.testing import assert_allclose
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


def with_many_sentinels(share):
    """The rows, and the same with a value that is just as safe but too small to matter."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 4))
    labels = rows[:, 0] / 3 + rows[:, 1] + rng.normal(size=2000) / 2 > 0
    marked = np.arange(2000) < share * 2000
    mild, rows[marked, 0] = rows.copy(), 1e5
    mild[marked, 0] = 30
    return rows, mild, labels | marked


def objective(model):
    return model.history_["objective"][-1]


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(
    ("loss", "share"), [("log_loss", 0.1), ("hinge", 0.1), ("hinge", 0.3), ("squared_hinge", 0.6)]
)
def test_the_other_values_of_the_column_are_learnt(loss, share, layout):
    rows, mild, labels = with_many_sentinels(share)
    fits = [
        SGDClassifier(loss, random_state=0).fit(layout(given), labels) for given in (rows, mild)
    ]
    assert objective(fits[0]) == pytest.approx(objective(fits[1]), rel=5e-3)


def test_a_fit_that_ends_before_the_finish_says_so():
    rows, _, labels = with_many_sentinels(0.3)
    with pytest.warns(ConvergenceWarning):
        SGDClassifier(max_iter=9, random_state=0).fit(rows, labels)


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
