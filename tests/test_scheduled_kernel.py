"""The compiled steps of scheduled SGD, held to the reference on every CPU path and layout."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from models import assert_same_model, classifier, regressor, scheduled, stream
from numpy.testing import assert_allclose
from reference import scheduled_sgd
from sklearn.base import is_classifier
from strategies import (
    CSR,
    DENSE,
    LAYOUTS,
    make_rows,
    make_targets,
    make_weights,
    matrices,
    seeds,
    storages,
)

CLASSIFICATION = ["hinge", "squared_hinge", "modified_huber", "perceptron", "log_loss"]
REGRESSION = ["squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"]
PENALTIES = [None, "l2", "l1", "elasticnet"]
RATES = ["optimal", "invscaling", "constant", "adaptive"]
RULES = [(loss, rate) for loss in CLASSIFICATION + REGRESSION for rate in RATES] + [
    (loss, rate) for loss in ("hinge", "epsilon_insensitive") for rate in ("pa1", "pa2")
]
SCHEDULES = {
    "eta0": st.sampled_from([0.01, 0.2]),
    "power_t": st.sampled_from([0.25, 0.5, 0.8]),
    "average": st.sampled_from([False, True, 7, 1000]),
    "fit_intercept": st.booleans(),
    "max_iter": st.integers(1, 3),
}


def assert_follows_reference(model, X, layout, storage=np.asarray, weights=None, start=None):
    y = make_targets(X, 2 if is_classifier(model) else None)
    initial = () if start is None else (start[:-1], start[-1])
    model.set_params(shuffle=False).fit(layout(X, storage), y, *initial, sample_weight=weights)
    signed = 2.0 * y - 1 if is_classifier(model) else y
    path = scheduled_sgd(model, X, signed, weights, start, layout.sparse)
    tolerance = 1e-9 if layout.dtype == np.float64 else 1e-7
    assert model.coef_.dtype == layout.dtype
    actual = np.append(model.coef_, model.intercept_)
    assert_allclose(actual, path.reported(model.average), tolerance, 1e-9)
    assert_allclose(model.history_["objective"], path.objectives, 1e-9, 1e-9)


def model_for(loss, rate, **parameters):
    make = classifier if loss in CLASSIFICATION else regressor
    return make(loss=loss, learning_rate=rate, **parameters)


def short_rows(X):
    """Scaled, exactly, to about unit length, which keeps the steps from overshooting."""
    return X / 2.0 ** np.ceil(np.log2(X.shape[1]) / 2 + 1)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@given(
    X=matrices(),
    rule=st.sampled_from(RULES),
    parameters=st.fixed_dictionaries(
        SCHEDULES
        | {
            "penalty": st.sampled_from(PENALTIES),
            "alpha": st.sampled_from([0.02, 0.3]),
            "l1_ratio": st.sampled_from([0.15, 0.9]),
            "epsilon": st.sampled_from([0.0, 0.3]),
        }
    ),
    storage=storages,
    weighted=st.booleans(),
    seed=seeds,
)
def test_fit_follows_the_reference(cpu_path, layout, X, rule, parameters, storage, weighted, seed):
    weights = make_weights(len(X), seed) if weighted else None
    start = np.random.default_rng(seed).normal(0, 0.3, X.shape[1] + 1)
    model = model_for(*rule, **parameters)
    assert_follows_reference(model, short_rows(X), layout, storage, weights, start)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(("loss", "rate"), RULES)
def test_every_loss_schedule_and_penalty_follows_the_reference(layout, loss, rate):
    X = short_rows(make_rows(15, 11, density=0.6))
    for penalty in PENALTIES:
        model = model_for(loss, rate, penalty=penalty, alpha=0.05)
        assert_follows_reference(model, X, layout, weights=make_weights(len(X)))


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@given(X=matrices(), rate=st.sampled_from(RATES), parameters=st.fixed_dictionaries(SCHEDULES))
def test_one_class_fit_follows_the_reference(cpu_path, layout, X, rate, parameters):
    model = scheduled("SGDOneClassSVM", nu=0.3, learning_rate=rate, shuffle=False, **parameters)
    weights = make_weights(len(X))
    model.fit(layout(X), offset_init=0.1, sample_weight=weights)
    start = np.append(np.zeros(X.shape[1]), -0.1)
    path = scheduled_sgd(model, X, None, weights, start, layout.sparse)
    actual = np.append(model.coef_, -model.offset_)
    assert_allclose(actual, path.reported(model.average), 1e-9, 1e-9)
    assert_allclose(model.history_["objective"], path.objectives, 1e-9, 1e-9)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_average_is_the_mean_of_the_iterates(cpu_path, layout, penalty):
    model = regressor(penalty=penalty, alpha=0.1, average=10)
    assert_follows_reference(model, make_rows(30, 11, density=0.5), layout)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
@pytest.mark.parametrize("alpha", [3, 20], ids=["vanishing", "wiped-out"])
def test_decay_too_strong_for_one_scale_loses_nothing(alpha, penalty, layout, average):
    parameters = {"alpha": alpha, "penalty": penalty, "l1_ratio": 0.05, "average": average}
    model = regressor(learning_rate="constant", eta0=0.1, **parameters)
    assert_follows_reference(model, make_rows(60, density=0.7), layout)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("alpha", [0.01, 3])
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("size", [1, 7, 300])
def test_batches_of_any_size_equal_one_epoch(cpu_path, size, layout, alpha, average):
    X = make_rows(300, 9, density=0.9)
    X, y = layout(X), make_targets(X, 3)
    parameters = {"alpha": alpha, "average": average, "shuffle": False, "max_iter": 1}
    streamed = stream(classifier(**parameters), X, y, size)
    assert_same_model(streamed, classifier(**parameters).fit(X, y), 1e-9)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("rate", ["constant", "pa1", "pa2"])
@pytest.mark.parametrize(
    "train", [stream, lambda model, X, y: model.fit(X, y)], ids=["stream", "fit"]
)
def test_repeated_csr_entries_count_as_their_sum(train, rate, penalty):
    X = make_rows(40, 4)
    y = make_targets(X)
    columns = np.tile([2, 0, 3, 1, 0, 2, 1, 3], len(X))
    values = X[np.arange(len(X)).repeat(8), columns] * np.tile(np.repeat([3, -2], 4), len(X))
    split = sp.csr_array((values, columns, np.arange(0, 321, 8)), X.shape)
    parameters = {"penalty": penalty, "alpha": 0.05, "average": True}
    models = [model_for("epsilon_insensitive", rate, **parameters) for _ in range(2)]
    assert_same_model(train(models[0], split, y), train(models[1], CSR(X), y), 1e-9)
    assert split.nnz == 320
