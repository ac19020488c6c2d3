"""Each route to X coef' + intercept, held to NumPy on every CPU path and layout."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import LAYOUTS, make_rows, matrices, storages

from hingeline._core import Batch, NotFinite, winners
from hingeline.engine.scoring import scores

# Rows, columns, density and lanes. Several lanes go feature-major on a CSR matrix with more
# entries than columns, and through BLAS on many dense rows.
ROUTES = {
    "one-lane": (40, 37, 0.6, 1),
    "lane-by-lane": (2, 70, 0.3, 5),
    "few-lanes": (40, 37, 0.6, 3),
    "many-lanes": (40, 37, 0.6, 21),
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=str)


def assert_scores_match(X, layout, n_lanes, dtype, storage=np.asarray, rows=None):
    coef, intercept = make_rows(n_lanes, X.shape[1], seed=5), np.linspace(-1, 2, n_lanes)
    batch = Batch(layout(X, storage), layout.sparse)
    expected = (X if rows is None else X[rows]) @ coef.T + intercept
    single = layout.dtype == dtype == np.float32 and not layout.sparse
    actual = scores(batch, coef.astype(dtype), intercept, rows)
    assert_allclose(actual, expected, atol=1e-4 if single else 1e-12, rtol=0)


@every_layout
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_matches_numpy(cpu_path, layout, route):
    *shape, n_lanes = ROUTES[route]
    for dtype in (np.float64, np.float32):
        assert_scores_match(make_rows(*shape), layout, n_lanes, dtype)


@every_layout
@settings(max_examples=15)
@given(
    X=matrices(1, 50),
    n_lanes=st.integers(1, 40),
    dtype=st.sampled_from([np.float64, np.float32]),
    storage=storages,
    listed=st.booleans(),
)
def test_any_shape_matches_numpy(cpu_path, layout, X, n_lanes, dtype, storage, listed):
    rows = np.arange(len(X), dtype=np.int32)[::-2].copy() if listed else None
    assert_scores_match(X, layout, n_lanes, dtype, storage, rows)


@every_layout
@pytest.mark.parametrize("route", ROUTES)
def test_nan_and_infinity_show_even_against_zero_weights(cpu_path, layout, route):
    *shape, n_lanes = ROUTES[route]
    X, coef = make_rows(*shape), np.zeros((n_lanes, shape[1]), layout.dtype)
    for X[-1, -1] in (np.nan, np.inf):
        with pytest.raises(NotFinite):
            scores(Batch(layout(X), layout.sparse), coef, np.zeros(n_lanes))


@pytest.mark.parametrize("n_lanes", [1, 2, 3, 9])
def test_the_winner_is_the_first_maximum_or_a_positive_score(n_lanes):
    tied = make_rows(200, n_lanes).round()
    assert_array_equal(winners(tied), tied.argmax(axis=1) if n_lanes > 1 else tied[:, 0] > 0)
