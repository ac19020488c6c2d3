"""Adaptive SGD on shards: the merge against its formula, and streams against one thread."""

import copy

import numpy as np
import pytest
from file_helpers import assert_same_model as assert_same_file_model
from file_helpers import make_rows as make_file_rows
from file_helpers import write_rows
from hypothesis import given
from hypothesis import strategies as st
from models import assert_same_model, default, stream
from numpy.testing import assert_allclose
from optimum import Problem, targets_for
from sklearn.base import clone
from strategies import CSR, DENSE, make_rows, make_targets, make_weights, seeds

from hingeline import _core, files
from hingeline.engine import adaptive, threaded_stream, threads
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.losses import make_loss
from hingeline.engine.problem import make_lanes
from hingeline.engine.settings import Objective
from hingeline.estimators import online
from hingeline.files.trainer import Trainer

objectives = st.builds(
    Objective,
    st.sampled_from([make_loss("squared_error"), make_loss("huber", 0.5)]),
    l1=st.sampled_from([0.0, 0.05]),
    l2=st.sampled_from([0.0, 0.01]),
    fit_intercept=st.booleans(),
    positive=st.booleans(),
)


@pytest.fixture
def rounds(monkeypatch):
    """Makes small inputs shard, and lists the number of shards in each round."""
    for module in (threaded_stream, online):
        monkeypatch.setattr(module, "FEWEST_ENTRIES", 100)
    monkeypatch.setattr(threaded_stream, "_STEPS_PER_WEIGHT", 0)
    monkeypatch.setattr(adaptive, "_BRIEF_WORK", 0)
    monkeypatch.setattr(threads, "_ROWS_PER_COLUMN", 10)
    counts, run = [], threaded_stream.map_jobs
    monkeypatch.setattr(threaded_stream, "map_jobs", lambda *a: counts.append(a[-1]) or run(*a))
    return counts


def trained(objective, layout, seed):
    X = make_rows(200, 5, 0.6, seed) + [3, 0, 0, 0, 0]
    y = np.column_stack([make_targets(X), make_targets(X, seed=5)])
    batch = _core.Batch(layout(X), layout is CSR).label(y, make_weights(200) + 0.1)
    learner = AdaptiveLearner(objective, 2, 5, batch.sparse)
    learner.follow(batch, make_lanes(range(2)), np.arange(100, dtype=np.int32))
    return learner, batch


def forked(learner, n_shards):
    shards = [AdaptiveLearner(learner.objective, 2, 5, learner.by_column) for _ in range(n_shards)]
    for shard in shards:
        shard.core.fork(learner.core, n_shards)
    return shards


def terms(learner):
    """By lane and column: d, the weight, and what z holds beyond d w."""
    state, objective = learner.arrays(), learner.objective
    total = state["lane.weight"][:, None]
    d = objective.l2 * total + state["scale"] * state["root"] / state["lane.eta"][:, None]
    if "w" in state:
        return d, state["w"], 0 * d
    w = np.sign(state["z"]) * np.maximum(abs(state["z"]) - objective.l1 * total, 0) / d
    w = np.maximum(w, 0) if objective.positive else w
    return d, w, state["z"] - d * w


@given(objectives, st.sampled_from([DENSE, CSR]), seeds, st.integers(2, 5))
def test_shards_that_learn_nothing_change_nothing(objective, layout, seed, n_shards):
    learner, _ = trained(objective, layout, seed)
    before, shards = learner.arrays(), forked(learner, n_shards)
    assert_allclose(terms(shards[0])[1], terms(learner)[1], atol=1e-12)
    learner.core.merge([shard.core for shard in shards])
    for name, array in learner.arrays().items():
        assert_allclose(array, before[name], rtol=1e-9, atol=1e-12, err_msg=name)


@given(objectives, st.sampled_from([DENSE, CSR]), seeds, st.integers(2, 5))
def test_the_merge_follows_its_formula(cpu_path, objective, layout, seed, n_shards):
    learner, batch = trained(objective, layout, seed)
    shards, rows = forked(learner, n_shards), np.arange(100, 200, dtype=np.int32)
    for k, shard in enumerate(shards):
        shard.follow(batch, make_lanes(range(2)), rows[k::n_shards].copy())
    learner.core.merge([shard.core for shard in shards])

    d, w, slack = np.swapaxes([terms(shard) for shard in shards], 0, 1)
    merged_d, merged_w, merged_slack = terms(learner)
    expected = merged_d * np.average(w, 0, d) + slack.sum(0)
    assert_allclose(merged_d * merged_w + merged_slack, expected, atol=1e-9)
    state, states = learner.arrays(), [shard.arrays() for shard in shards]
    assert_allclose(state["root"] ** 2, sum(own["root"] ** 2 for own in states))
    assert state["stream.n_rows"] == 200
    assert_allclose(state["lane.weight"], batch.weights.sum())
    present = (make_rows(200, 5, 0.6, seed) + [3, 0, 0, 0, 0]) != 0
    assert_allclose(state["non_zeros"], batch.weights @ present)
    if objective.loss.upper == np.inf:  # or else wild targets are tamed
        mean = np.average(batch.targets, 0, batch.weights)
        assert_allclose(state["lane.target_mean"], mean)
        assert_allclose(state["lane.target_squares"], batch.weights @ (batch.targets - mean) ** 2)


def test_only_a_like_model_can_be_a_shard():
    objective = Objective(make_loss("hinge"))
    model, other = (AdaptiveLearner(objective, 1, width, False).core for width in (3, 4))
    for call in (lambda: model.fork(other, 2), lambda: model.merge([other])):
        with pytest.raises(_core.Unreadable):
            call()
    with pytest.raises(TypeError):
        model.merge([None])


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("penalty", ["l2", "l1", None])
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_error", "quantile"])
def test_a_shared_stream_is_as_good_and_repeatable(rounds, loss, penalty, layout):
    X = make_rows(20_000, 6, 0.7) * [1, 1e3, 1e-3, 1, 1, 1] + [50, 0, 0, 0, 0, 0]
    model = default(loss, penalty=penalty, alpha=1e-3)
    y = targets_for(model, make_rows(20_000, 6, 0.7))
    one, first, second = (
        stream(clone(model).set_params(n_jobs=n), layout(X), y, 8000) for n in (1, 4, 4)
    )
    assert max(rounds) == 4
    assert_same_model(first, second)
    problem = Problem(model, X, y)
    assert problem.value_of(first) < 1.005 * problem.value_of(one)


def test_a_wide_stream_stays_on_one_thread(rounds):
    X = CSR(make_rows(2000, 500, 0.05))
    y = make_targets(X.toarray(), 2)
    assert_same_model(*(stream(default("hinge", n_jobs=n), X, y) for n in (1, 4)))


def test_rows_in_their_own_order_stay_on_one_thread(here, rounds):
    X, y = make_rows(20_000, 3), np.arange(20_000) % 2.0  # each of two shards would see one y
    X[:, 0] += 2 * y
    models = [default("squared_error", n_jobs=n, shuffle=False) for n in (1, 2)]
    assert_same_model(*(stream(model, X, y, 8000) for model in models))
    path = write_rows(here / "a.svm", *make_file_rows(4000, 3))
    assert_same_file_model(*(files.train(path, shuffle=False, threads=n) for n in (1, 3)))


def test_an_interrupted_round_leaves_the_model_as_it_was(rounds, monkeypatch):
    X = make_rows(3000)
    model = stream(default("squared_error", n_jobs=2), X, y := make_targets(X))
    twin = copy.deepcopy(model)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(threaded_stream, "map_jobs", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, y)
    assert_same_model(model, twin)


def test_a_resumed_run_keeps_the_shards_of_its_checkpoint(here, small_buffers, rounds, monkeypatch):
    path = write_rows(here / "a.svm", *make_file_rows(4000, 3))
    whole, alone = (files.train(path, passes=2, threads=n) for n in (3, 1))
    assert max(rounds) == 3 and (whole.weights.coef != alone.weights.coef).any()
    assert whole.evaluate(path)["accuracy"] > alone.evaluate(path)["accuracy"] - 0.005

    def interrupt(trainer):
        raise KeyboardInterrupt

    options = {"passes": 2, "checkpoint": "c", "checkpoint_every": 1, "resume": True}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_end_pass", interrupt)
        files.train(path, threads=3, **options)
    assert_same_file_model(files.train(path, threads=1, **options), whole)
