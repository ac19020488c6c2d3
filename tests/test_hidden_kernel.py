"""The hidden layer follows its reference, however the rows are stored and cut."""

import pickle

import numpy as np
import pytest
from hidden_reference import LayeredStream
from hypothesis import given, settings
from hypothesis import strategies as st
from models import default, stream
from numpy.testing import assert_allclose, assert_array_equal
from optimum import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, targets_for
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets, seeds

from hingeline._core import Batch
from hingeline.engine.hidden import Design, HiddenLearner
from hingeline.engine.losses import make_loss
from hingeline.engine.problem import make_lanes
from hingeline.engine.settings import Objective

every_loss = pytest.mark.parametrize(
    "loss", [*CLASSIFICATION_LOSSES, "multinomial", *REGRESSION_LOSSES]
)
PARTS = ("coef_", "intercept_", "hidden_coef_", "hidden_intercept_", "output_coef_")
X = make_rows(90, 12, density=np.linspace(0.1, 1.2, 12))
X[:, -2:] += 2
UNBOUNDED = -np.inf, np.inf


def layered(loss, **options):
    return default(loss, shuffle=False).set_params(**{"hidden_units": 3} | options)


def targets(model, X):
    return make_targets(X, 3) if is_classifier(model) else targets_for(model, X)


def fresh(n_lanes, n_columns):
    objective = Objective(make_loss("squared_error"), l2=1e-4)
    learner = HiddenLearner.fresh(Design(5, 0.5, 7), objective, (n_lanes, n_columns), True)
    learner.use_compact_columns(1.0)
    return learner


def follow(learner, X, y, weights=None):
    """Return the progressive scores."""
    batch, lanes = Batch(csr_array(X), True).label(y, weights), make_lanes(range(learner.shape[0]))
    scores, order = np.empty((len(X), len(lanes))), np.arange(len(X), dtype=np.int32)
    learner.core.follow(batch, lanes, order, scores, UNBOUNDED, False)
    return scores


@every_loss
@settings(max_examples=settings().max_examples // 6)
@given(
    st.integers(1, 12),
    st.fixed_dictionaries(
        {
            "penalty": st.sampled_from(["l2", "elasticnet", None]),
            "alpha": st.sampled_from([1e-4, 0.05]),
            "fit_intercept": st.sampled_from([True, False]),
            "average": st.sampled_from([False, True, 5]),
            "hidden_units": st.sampled_from([3, 1, 11]),
            "dropout": st.sampled_from([0.3, 0.0]),
        }
    ),
    seeds,
)
def test_one_pass_follows_the_reference(cpu_path, loss, n_columns, options, seed):
    model = layered(loss, **options)
    X = make_rows(20, n_columns, density=np.linspace(1.2, 0.2, n_columns), seed=seed)
    y = targets(model, X)
    weights = np.append(1.0, np.random.default_rng(seed).choice([0, 0.5, 1, 1, 4], len(X) - 1))
    Y = np.where(y[:, None] == np.arange(3), 1.0, -1.0) if is_classifier(model) else y[:, None]
    fits = [stream(clone(model), layout(X), y, sample_weight=weights) for layout in LAYOUTS]
    reference = LayeredStream(model, n_columns, Y.shape[1], fits[0]._learner.layer.design.seed)
    expected = *reference.run(X, Y, weights), *reference.layer()
    for fit in fits:
        for name, values in zip(PARTS, expected, strict=True):
            assert_allclose(getattr(fit, name).ravel(), values.ravel(), 1e-3, 1e-4, err_msg=name)


def test_progressive_scores_are_those_of_the_whole_layer(cpu_path):
    Y = np.stack([np.sin(X[:, -1]), 1e3 * X[:, -2] ** 2], axis=1)
    model, learner = layered("squared_error", hidden_units=5, dropout=0.5), fresh(2, 12)
    reference = LayeredStream(model, 12, 2, 7)
    reference.run(X, Y, np.ones(len(X)))
    assert_allclose(follow(learner, X, Y)[1:], reference.progressive[1:], 1e-6, 1e-8)


@pytest.mark.parametrize("loss", ["log_loss", "multinomial"])
def test_the_short_steps_of_a_longer_stream_follow_the_reference(cpu_path, loss):
    rows = np.tile(X[:, -3:], (3, 1))
    model = stream(layered(loss), rows, y := make_targets(rows, 3))
    reference = LayeredStream(model, 3, 3, model._learner.layer.design.seed)
    coef, _ = reference.run(rows, np.where(y[:, None] == range(3), 1.0, -1.0), np.ones(len(y)))
    assert_allclose(model.coef_, coef, 1e-5, 1e-6)
    assert_allclose(model.hidden_coef_, reference.layer()[0], 1e-5, 1e-6)


def test_a_row_without_weight_is_scored_and_not_learnt(cpu_path):
    learner, y = fresh(1, 12), X[:, -1] ** 2
    learner.average_from(1e9)  # so that the current weights are those reported
    follow(learner, X, y)
    before = learner.network().scores(Batch(X, False))
    assert_allclose(follow(learner, X, y, np.zeros(len(X))), before, 1e-9)
    assert learner.n_rows == len(X)


@every_loss
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_batch_boundaries_pickling_and_looking_do_not_matter(loss, layout):
    model = layered(loss, dropout=True)
    rows, y = layout(X), targets(model, X)
    whole = stream(clone(model), rows, y)
    for start in range(0, len(X), 15):
        model = pickle.loads(pickle.dumps(stream(model, rows[start:][:15], y[start:][:15], 4)))
        assert start % 2 or np.isfinite(model.predict(rows)).all()
    for name in PARTS:
        assert_array_equal(getattr(model, name), getattr(whole, name), name)


def test_growing_wider_and_going_through_arrays_do_not_matter():
    rows, y = X[:, ::-1].copy(), X[:, -1] ** 2
    rows[:40, 8:] = 0
    whole, grown = fresh(1, 12), fresh(1, 8)
    follow(whole, rows, y), follow(grown, rows[:40, :8], y[:40])
    grown = HiddenLearner.from_arrays(grown.arrays(), grown.objective, 8, True).with_width(12)
    follow(grown, rows[40:], y[40:])
    for name, array in whole.arrays().items():
        assert_array_equal(grown.arrays()[name], array, name)


def test_new_lanes_keep_what_the_old_have_learnt():
    learner, batch = fresh(1, 12), Batch(X, False)
    follow(learner, X, X[:, -1] ** 2)
    grown = learner.with_lanes(np.zeros(3, int), np.array([-1.0, 0.0, 1.0]))
    assert learner.layer_weights().outputs.all()
    assert_allclose(grown.network().scores(batch), learner.network().scores(batch) * [-1, 0, 1])
