"""The dual rule on shards that keep their rows, without Dask."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optimum import targets_for
from sklearn.base import clone
from strategies import CSR, DENSE, make_rows, make_targets, make_weights

from bench.shards_in_process import InProcess
from hingeline import LinearSVC, LinearSVR, SGDClassifier, SGDRegressor
from hingeline.engine.dual.blocks import _pooled
from hingeline.engine.dual.geometry import Targets
from hingeline.engine.dual.remote_shard import MemoryShard, RemoteShard
from hingeline.engine.losses import make_loss

X = make_rows(800, 6, density=0.8) * [1, 100, 1, 0.1, 1, 1] + [0, 0, 30, 0, 0, 0]
CUTS = {"even": [200, 400, 600], "unequal": [1, 10, 100]}
MODELS = [
    SGDClassifier(alpha=1e-3),
    SGDClassifier(loss="log_loss", penalty="elasticnet", alpha=1e-2),
    SGDRegressor(positive=True),
    SGDRegressor(loss="poisson"),
    LinearSVC(tol=1e-3, fit_intercept=False),
    LinearSVC(tol=1e-3, penalty="l1", intercept_scaling=1.0),
    LinearSVR(tol=1e-3, C=0.1),
]


def optimum(model, X, y, weights=None):
    exact = clone(model).set_params(tol=1e-6, max_iter=5000, random_state=0)
    return exact.fit(X, y, sample_weight=weights).history_["objective"][-1]


def in_shards(model, X, y, cuts, weights=None):
    return InProcess(clone(model).set_params(random_state=0), X, y, cuts, weights)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_sorted_shards_reach_the_optimum(model, cuts, layout):
    y, weights = targets_for(model, X), make_weights(len(X)) + 0.1
    order = np.argsort(y)
    fit = in_shards(model, layout(X[order]), y[order], CUTS[cuts], weights).fit()
    assert fit.converged
    best = optimum(model, X[order], y[order], weights)
    assert_allclose(fit.history["objective"][-1], best, rtol=5e-3)
    if fit.duality_gap is not None:
        assert fit.history["objective"][-1] - fit.duality_gap <= best * (1 + 1e-9)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_the_duality_gap_is_a_close_bound(multi_class):
    rows, model = make_rows(600, 5), LinearSVC(C=0.05, multi_class=multi_class)
    y = make_targets(rows, 3)
    fit, best = in_shards(model, rows, y, [100, 400]).fit(), optimum(model, rows, y)
    assert best * 0.99 < fit.history["objective"][-1] - fit.duality_gap <= best * (1 + 1e-9)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[5]], ids=repr)
@pytest.mark.parametrize("mishap", ["lost", "repeated"])
def test_a_shard_may_lose_its_duals_or_sweep_twice(model, layout, mishap):
    y = np.digitize(targets_for(SGDRegressor(), X), [0.5, 1.5])
    shards, calls = in_shards(model, layout(X), y, CUTS["even"]), []
    reduce = shards.reduce

    def unreliable(merge, method, *values):
        calls.append(method)
        if method is RemoteShard.sweep and calls.count(method) in (2, 5):
            if mishap == "lost":
                shards.shards[1] = MemoryShard(1, shards.shards[1].block.batch)
            else:
                method(shards.shards[1], *values)
        return reduce(merge, method, *values)

    shards.reduce = unreliable
    fit = shards.fit()
    assert fit.converged and calls.count(RemoteShard.restamp) == 2
    assert_allclose(fit.history["objective"][-1], optimum(model, X, y), rtol=3e-3)


def before_each_call(shards, change):
    reduce = shards.reduce

    def changed(*call):
        shards.shards[1] = change(shards.shards[1])
        return reduce(*call)

    shards.reduce = changed
    return shards


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_a_shard_comes_back_whole_from_any_byte_of_a_file(layout):
    def spilled(shard):
        buffers = []
        message = pickle.dumps(shard, 5, buffer_callback=buffers.append)
        odd = [memoryview(bytearray(b" " + bytes(buffer)))[1:] for buffer in buffers]
        return pickle.loads(message, buffers=odd)

    model = LinearSVC(max_iter=4)  # whose duality gap asks the shards for more than sweeps
    problem = model, layout(X), make_targets(X, 2), [400], make_weights(len(X))
    fit, expected = before_each_call(in_shards(*problem), spilled).fit(), in_shards(*problem).fit()
    assert (fit.weights.coef == expected.weights.coef).all()
    assert fit.duality_gap == expected.duality_gap > 0


def test_shards_that_never_keep_their_duals_are_an_error():
    shards = in_shards(MODELS[0], X, make_targets(X, 2), [400])
    with pytest.raises(RuntimeError, match="short of memory"):
        before_each_call(shards, lambda shard: MemoryShard(1, shard.block.batch)).fit()


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(("loss", "n_classes"), [("hinge", 2), ("log_loss", 3)])
@pytest.mark.parametrize(("loses_duals", "count"), [(False, 1), (True, 1), (True, 300)])
def test_harmless_sentinels_are_no_reason_to_stop(loss, n_classes, layout, loses_duals, count):
    rows, model = make_rows(2000, 4), SGDClassifier(loss, alpha=1e-3)
    y = np.digitize(rows[:, 0] + make_rows(2000, 1, seed=1)[:, 0] / 3, [0, 1][: n_classes - 1])
    rows[np.flatnonzero(y == y.max())[:count], 0] = 1e7
    shards, lost = in_shards(model, layout(rows), y, [500, 1200]), []
    reduce = shards.reduce

    def unreliable(merge, method, *values):
        if loses_duals and method is RemoteShard.sum_pulls and not lost:
            lost.append(shards.shards[1])
            shards.shards[1] = MemoryShard(1, lost[0].block.batch)
        return reduce(merge, method, *values)

    shards.reduce = unreliable
    fit = shards.fit()
    assert fit.converged and len(lost) == loses_duals
    assert_allclose(fit.history["objective"][-1], optimum(model, rows, y), rtol=5e-3)


@pytest.mark.parametrize("model", [SGDClassifier(), SGDClassifier("log_loss")], ids=repr)
def test_heavy_tailed_columns_need_few_rounds(model):
    rng = np.random.default_rng(0)
    normal, coef = rng.normal(size=(8000, 6)), rng.normal(size=6)
    rows, y = np.exp(3 * normal), normal @ coef + rng.normal(size=8000) > 0
    fit = in_shards(model, rows, y, [2000, 4000, 6000]).fit()
    assert fit.converged and fit.n_epochs < 200
    assert_allclose(fit.history["objective"][-1], optimum(model, rows, y), rtol=3e-3)


def test_messages_do_not_grow_with_the_rows():
    sizes = []
    for rows in X, np.tile(X, (20, 1)):
        model = SGDClassifier(max_iter=3, tol=None)
        (shards := in_shards(model, rows, make_targets(rows, 3), [len(rows) // 2])).fit()
        sizes.append(shards.n_bytes)
    assert sizes[1] < 1.01 * sizes[0]


def test_more_lanes_than_one_group_holds():
    rows, model = make_rows(700, 3), SGDClassifier(loss="squared_hinge", alpha=0.1)
    y = np.arange(700) % 70
    fit = in_shards(model, rows, y, [350]).fit()
    assert_allclose(fit.history["objective"][-1], optimum(model, rows, y), rtol=2e-3)


def test_blocks_of_one_value_are_measured_in_the_targets_units():
    blocks = [Targets(*np.array([[10.0], [value], [0], [10]])) for value in (0, 2e-6)]
    assert_allclose(_pooled(blocks, make_loss("squared_error")).constant_loss, 1e-11)


@pytest.mark.parametrize("name", ["adult", "california", "sms"])
def test_raw_data_sorted_by_label(real_data, name):
    data = real_data(name)
    order = np.argsort(data.y, kind="stable")[::4]
    model = SGDRegressor() if data.task == "regression" else SGDClassifier()
    rows, y = data.X[order], data.y[order]
    fit = in_shards(model, rows, y, len(y) * np.arange(1, 4) // 4).fit()
    alone = model.set_params(random_state=0).fit(rows, y)
    assert fit.history["objective"][-1] < 1.005 * alone.history_["objective"][-1]
