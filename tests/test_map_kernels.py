"""The loops of the feature maps, against NumPy, on every CPU path."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import LAYOUTS, make_rows, read_only

from hingeline import _core
from hingeline._core import Batch, Unreadable
from hingeline.features.additive import AdditiveChi2Map
from hingeline.features.products import product, readable

RNG = np.random.default_rng(0)
EVERY_SIZE = 2.0 ** RNG.uniform(-1074, 1023, 4000)
SHAPES = {
    "layout": st.sampled_from(LAYOUTS),
    "n_rows": st.integers(1, 5),
    "n_columns": st.integers(1, 20),
    "density": st.sampled_from([0, 0.3, 1]),
}


def tolerance(dtype):
    return dict.fromkeys(("rtol", "atol"), 1e-6 if dtype == np.float32 else 1e-13)


def assert_within_ulps(actual, exact, ulps=4):
    assert (np.abs(actual - exact) <= ulps * np.spacing(np.abs(exact).astype(np.float64))).all()


def test_cosine_is_accurate_for_every_double(cpu_path):
    zeros = (RNG.integers(0, 1 << 20, 2000) + 0.5) * np.pi
    x = np.r_[0, RNG.uniform(-9, 9, 4000), zeros, EVERY_SIZE, -EVERY_SIZE]
    assert_within_ulps(_core.cosines(x[None].copy(), 0 * x, 1)[0], np.cos(x.astype(np.longdouble)))
    assert np.isnan(_core.cosines(np.array([[np.nan, np.inf, -np.inf]]), np.zeros(3), 1)).all()


@pytest.mark.parametrize("largest", [4, 8000, 20_000, 1e30])
def test_cosine_of_floats(cpu_path, largest):
    x = RNG.uniform(-largest, largest, (500, 35)).astype(np.float32)
    actual = _core.cosines(x.copy(), np.zeros(35, np.float32), 1)
    assert_allclose(actual, np.cos(x.astype(np.float64)), 0, 2e-7)


def test_exponential_is_accurate_down_to_zero(cpu_path):
    x = -np.r_[0, RNG.uniform(0, 750, 4000), EVERY_SIZE]
    actual = _core.gaussians(x[None].copy(), np.zeros(1), 0 * x)[0]
    assert_within_ulps(actual, np.exp(x.astype(np.longdouble)))
    odd = _core.gaussians(np.array([[np.nan, -np.inf, 1e-9]]), np.zeros(1), np.zeros(3))
    assert_array_equal(odd, [[np.nan, 0, 1]])


def test_logarithm_and_sine_are_accurate_for_every_double(cpu_path):
    # So short an interval that the sine is its argument.
    x, interval = np.r_[EVERY_SIZE, RNG.uniform(0.5, 2, 4000)], 2.0**-100
    root, _, sine = _core.chi2_waves(Batch(x[None], False), np.ones(2), interval)[0].reshape(3, -1)
    assert_within_ulps(sine / root / interval, np.log(x.astype(np.longdouble)))


@given(width=st.integers(1, 150), sparse_weights=st.booleans(), **SHAPES)
def test_products(cpu_path, layout, n_rows, n_columns, density, width, sparse_weights):
    X, W = make_rows(n_rows, n_columns, density), make_rows(n_columns, width, 0.5, seed=1)
    weights = readable(sp.csc_array(W) if sparse_weights else W.astype(layout.dtype))
    actual = product(Batch(layout(X, read_only), layout.sparse), weights)
    assert_allclose(actual, X @ W, **tolerance(layout.dtype))


@given(st.sampled_from([np.float32, np.float64]), st.integers(1, 5), st.integers(1, 40))
def test_cosines_and_gaussians(cpu_path, dtype, n_rows, width):
    terms = np.abs(make_rows(n_rows + 1, width + 1))
    z, by_row, by_column = terms[1:, 1:], terms[1:, 0], terms[0, 1:]
    waves = _core.cosines(z.astype(dtype), by_column.astype(dtype), 0.3)
    assert_allclose(waves, 0.3 * np.cos(z + by_column), **tolerance(dtype))
    bells = _core.gaussians(*(part.astype(dtype) for part in (-z, by_row, by_column)))
    assert_allclose(bells, np.exp(-z - by_row[:, None] - by_column), **tolerance(dtype))


@given(n_steps=st.integers(1, 4), **SHAPES)
def test_chi2_waves(cpu_path, layout, n_rows, n_columns, density, n_steps):
    X, interval = np.abs(make_rows(n_rows, n_columns, density)), 0.4
    angle, expected = interval * np.log(np.where(X > 0, X, 1)), [np.sqrt(X * interval)]
    for k in range(1, n_steps):
        height = np.sqrt(2 * X * interval / np.cosh(np.pi * k * interval))
        expected += [height * np.cos(k * angle), height * np.sin(k * angle)]
    actual = AdditiveChi2Map(n_steps, interval)(Batch(layout(X, read_only), layout.sparse))
    actual = actual.toarray() if layout.sparse else actual
    assert_allclose(actual, np.hstack(expected), **tolerance(layout.dtype))


def test_arrays_that_do_not_fit_are_refused():
    z = np.ones((3, 4))
    batch, astray = Batch(z, False), readable(sp.csr_array(np.ones((4, 2))))
    astray.indices[0] = 2
    for call in (
        lambda: _core.cosines(z, np.ones(3), 1),
        lambda: _core.cosines(z, np.ones(4, np.float32), 1),
        lambda: _core.cosines(read_only(z), np.ones(4), 1),
        lambda: _core.gaussians(z, np.ones(2), np.ones(4)),
        lambda: _core.dense_product(batch, np.ones((3, 2))),
        lambda: _core.dense_product(batch, np.ones((4, 2), np.float32)),
        lambda: _core.sparse_product(batch, astray),
        lambda: _core.chi2_waves(batch, np.ones((2, 2)), 1),
    ):
        with pytest.raises(Unreadable):
            call()
