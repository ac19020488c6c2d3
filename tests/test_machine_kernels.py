"""The compiled pieces of the kernel machines, against NumPy on every CPU path."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine_reference import kernel_values, violation
from numpy.testing import assert_allclose
from scipy import sparse
from strategies import LAYOUTS, make_rows, matrices, seeds, storages

from hingeline import _core
from hingeline.engine.rows import batch_of
from hingeline.engine.similarity import (
    Kernel,
    LongSources,
    ShortSources,
    every,
    sources_of,
)
from hingeline.engine.smo import row_cache
from hingeline.engine.smo.row_cache import RowCache
from hingeline.engine.variance import scale_gamma

kernels = st.builds(
    Kernel,
    st.sampled_from(_core.SIMILARITIES),
    st.sampled_from([0.0, 0.02, 0.5]),
    st.integers(0, 5),
    st.sampled_from([0.0, -0.7]),
)
layouts = st.sampled_from(LAYOUTS)


@given(kernels, matrices(1, 150), layouts, layouts, storages, seeds)
def test_values_and_sums(cpu_path, kernel, X, layout, source_layout, storage, seed):
    rng = np.random.default_rng(seed)
    Z = make_rows(9, X.shape[1], rng.choice([0.2, 1]), seed)
    listed, rows = (rng.integers(n, size=n, dtype=np.int32) for n in (9, len(X)))
    expected = kernel_values(kernel.name, Z[listed], X[rows], *list(vars(kernel).values())[1:])
    coef = rng.standard_normal((9, 2)) * (rng.random((9, 2)) < 0.7)
    outputs = rng.integers(3, size=(9, 2), dtype=np.int32)
    by_output = np.stack([(coef * (outputs == output)).sum(axis=1) for output in range(3)])
    close = {"rtol": 1e-11, "atol": 1e-12 * (1 + abs(expected).max())}
    batch = batch_of(layout(X, storage))
    for sources in sources_of(kernel, source_layout(Z)), LongSources(kernel, Z, None):
        assert_allclose(sources.values(listed, batch, rows), expected, **close)
        sums = sources.sums(listed, batch, rows, coef, outputs, 3)
        assert_allclose(sums, by_output @ expected, **close)
        sums = sources.sums(listed, batch, rows, coef[:, 0].copy())
        assert_allclose(sums[0], coef[:, 0] @ expected, **close)


@given(st.sampled_from([1, 9, 70, 600]), st.sampled_from([np.int32, np.int64]), seeds)
def test_wide_rows_with_common_and_rare_columns(cpu_path, n_rows, index, seed):
    """Rows also repeat columns, in no order, and some are empty."""
    rng = np.random.default_rng(seed)

    def words(count):
        indptr = np.r_[0, rng.integers(25, size=count).cumsum()].astype(index)
        columns = (1100 ** rng.random(indptr[-1])).astype(index)
        return sparse.csr_array((rng.standard_normal(indptr[-1]), columns, indptr), (count, 1100))

    X, Z, rows = words(n_rows), words(7), rng.integers(n_rows, size=n_rows, dtype=np.int32)
    expected = kernel_values("rbf", Z.toarray(), X.toarray()[rows], 0.1)
    sources, coef = sources_of(Kernel("rbf", 0.1), Z), rng.standard_normal(7)
    assert_allclose(sources.values(every(7), batch_of(X), rows), expected, rtol=1e-11)
    assert_allclose(sources.sums(every(7), batch_of(X), rows, coef)[0], coef @ expected, atol=1e-11)


def test_rbf_keeps_its_digits_over_the_whole_range(cpu_path):
    x = np.r_[np.linspace(0, 21, 4001), 1e3, 1e150][:, None]
    sources = ShortSources(Kernel("rbf"), np.zeros((1, 1)), None)
    values = sources.values(every(1), batch_of(x), every(len(x)))[0]
    assert_allclose(values, np.exp(-(x[:, 0] ** 2)), rtol=2e-13, atol=1e-200)
    assert values[0] == 1


@pytest.mark.parametrize("n_columns", [4, 100])
def test_an_offset_costs_rbf_no_digits(n_columns):
    X = make_rows(20, n_columns)
    values = sources_of(Kernel("rbf", 0.01), X + 1e8).values(
        every(20), batch_of(X + 1e8), every(20)
    )
    assert_allclose(values, kernel_values("rbf", X + 1e8, X + 1e8, 0.01), rtol=1e-12)


def test_repeated_sparse_entries_add_up(cpu_path):
    X = sparse.csr_array(([1.0, 2.0, 0.5, 1.0], [2, 2, 0, 1], [0, 3, 4]))
    values = sources_of(Kernel("rbf", 0.1), X).values(every(2), batch_of(X), every(2))
    assert_allclose(values, kernel_values("rbf", X, X, 0.1))
    assert X.nnz == 4


@given(matrices(2), layouts, seeds)
def test_gamma_counts_a_weight_as_copies(X, layout, seed):
    copies = np.random.default_rng(seed).integers(1, 4, len(X))
    variance = X.repeat(copies, axis=0).var()
    expected = 1 / (X.shape[1] * variance) if variance else 1
    assert scale_gamma(batch_of(layout(X)), 1.0 * copies) == pytest.approx(expected)


@given(st.integers(1, 30), st.sampled_from([0.0, 0.3]), st.booleans(), st.booleans(), seeds)
def test_pair_steps_reach_the_optimum(cpu_path, n_vectors, epsilon, shrinking, classify, seed):
    rng, n = np.random.default_rng(seed), n_vectors * _core.PADDING
    X, y = rng.standard_normal((n, 2)), rng.standard_normal(n)
    K, costs = kernel_values("rbf", X, X, 0.5), rng.choice([0, 1, 20.0], n)
    lower, upper = -costs, costs
    if classify:
        y, lower, upper = np.sign(y), -costs * (y < 0), costs * (y > 0)
    state = np.stack([np.zeros(n), y, lower, upper])
    assert _core.pair_steps(K, state, epsilon, 1e-5, 10**7, shrinking) < 10**7
    assert violation(K, y, state[0], lower, upper, epsilon) < 1.001e-5
    assert_allclose(state[1], y - K @ state[0], atol=1e-9)


@given(st.integers(1, 200), st.sampled_from([0.0, 0.25]), st.booleans(), st.integers(1, 60), seeds)
def test_violators_are_measured_and_chosen(n, epsilon, with_free, per_side, seed):
    rng = np.random.default_rng(seed)
    coef, slopes = rng.choice([-1, -0.5, 0, 0.5, 1], n), rng.standard_normal(n).round(1)  # ties
    violators = _core.Violators(np.stack([coef, slopes, -np.ones(n), np.ones(n)]), epsilon)
    gains = np.where(coef < 1, slopes - np.where(coef >= 0, epsilon, -epsilon), -np.inf)
    losses = np.where(coef > -1, slopes - np.where(coef > 0, epsilon, -epsilon), np.inf)
    free = gains == losses
    assert (violators.gap, violators.n_free) == (gains.max() - losses.min(), free.sum())
    ends = [end for end in (gains.max(), losses.min()) if np.isfinite(end)]
    assert violators.intercept == pytest.approx(np.mean(gains[free] if free.any() else ends))

    # No violation is over the whole of the worst, so none is sampled.
    chosen = np.isin(np.arange(n), violators.choose(with_free, per_side, 1.0))
    expected = free & with_free
    for excess in gains - violators.intercept, violators.intercept - losses:
        best = np.argsort(np.where(expected, np.inf, -excess), kind="stable")[:per_side]
        expected[best[excess[best] > -np.inf]] = True
    np.testing.assert_array_equal(chosen, expected)


def test_a_sample_of_violators_is_spread_over_the_rows():
    state = np.stack([np.zeros(1000), np.linspace(1, 2, 1000), np.zeros(1000), np.ones(1000)])
    state[:, 0] = 0.5, 0, 0, 1  # a free row, which puts the intercept at 0
    chosen = _core.Violators(state, 0).choose(True, 100, 0.1)
    assert chosen[-1] == 999
    assert_allclose(np.bincount(chosen // 100), 10, atol=2)


@pytest.mark.parametrize("n_slots", [0, 5, 40])
def test_the_row_cache_never_changes_a_value(n_slots, monkeypatch):
    monkeypatch.setattr(row_cache, "_STRIP", 3)
    rng, X = np.random.default_rng(0), make_rows(50, 80)
    rows, sources = every(50)[10:], sources_of(Kernel("rbf", 0.01), X)
    K = kernel_values("rbf", X[rows], X[rows], 0.01)
    cache = RowCache(sources, batch_of(X), rows, 8 * 40 * n_slots)
    assert len(cache.lines) == n_slots
    for count in rng.integers(9, size=30):
        changed, changes = rng.permutation(40)[:count], rng.standard_normal(count)
        assert_allclose(cache.times(changed, changes), K[:, changed] @ changes, atol=1e-12)
        cache.write_block(chosen := rng.permutation(40)[:7], block := np.empty((7, 8)))
        assert_allclose(block[:, :7], K[np.ix_(chosen, chosen)])


def test_the_bindings_refuse_what_c_would_overrun():
    X, kernel = make_rows(9), Kernel("rbf")
    sources = sources_of(kernel, X)
    good = {"sources": sources.vectors, "norms": sources.norms, "listed": None, "rows": None}
    good |= {"batch": batch_of(X), "shift": None, "out": np.zeros((9, 16))}
    _core.expand(kernel, **good)
    for bad in (
        {"sources": batch_of(sparse.csr_array(X))},
        {"sources": batch_of(X)},
        {"norms": np.zeros(8)},
        {"listed": every(10)},
        {"rows": every(10)},
        {"batch": batch_of(X[:, :4].copy())},
        {"shift": np.zeros(4)},
        {"out": np.zeros((9, 9))},
        {"out": np.zeros((9, 8))},
        {"out": np.zeros((8, 16))},
        {"coef": np.ones(8)},
        {"coef": np.ones(9), "outputs": every(9) + 1},
        {"coef": np.ones((9, 2)), "outputs": every(9)},
    ):
        with pytest.raises(_core.Unreadable):
            _core.expand(kernel, **good | bad)
    for gram, state in (np.eye(7), (4, 8)), (np.eye(8), (3, 8)), (np.eye(9), (4, 9)):
        with pytest.raises(_core.Unreadable):
            _core.pair_steps(gram, np.zeros(state), 0, 0.1, 10, True)
