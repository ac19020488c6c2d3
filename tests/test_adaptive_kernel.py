"""The default rule of partial_fit follows its reference, however the rows are stored and cut."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from adaptive_reference import Stream
from hypothesis import given, settings
from hypothesis import strategies as st
from models import assert_same_model, default, stream
from numpy.testing import assert_allclose
from optimum import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, targets_for
from sklearn.base import clone, is_classifier
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets, make_weights, matrices, seeds

from hingeline.engine.adaptive import AdaptiveLearner

LOSSES = [*CLASSIFICATION_LOSSES, "multinomial", *REGRESSION_LOSSES, "one_class"]
KINKED = ("hinge", "epsilon_insensitive", "quantile", "one_class")
every_loss = pytest.mark.parametrize("loss", LOSSES)
X = make_rows(90, 12, density=np.linspace(0.1, 1.2, 12))
X[:, -2:] += 2


def unshuffled(loss, **options):
    model = default(loss, shuffle=False)
    return model.set_params(**{name: options[name] for name in options.keys() & vars(model)})


def targets(model, X):
    return make_targets(X, 3) if is_classifier(model) else targets_for(model, X)


@every_loss
@settings(max_examples=settings().max_examples // 4)
@given(
    matrices(6, 24),
    st.fixed_dictionaries(
        {
            "penalty": st.sampled_from(["l2", "l1", "elasticnet", None]),
            "alpha": st.sampled_from([1e-4, 0.05]),
            "fit_intercept": st.sampled_from([True, False]),
            "positive": st.booleans(),
            "average": st.sampled_from([False, True, 5]),
            "quantile": st.just(0.8),
        }
    ),
    seeds,
)
def test_one_pass_follows_the_reference(cpu_path, loss, X, options, seed):
    model = unshuffled(loss, **options)
    if loss in KINKED:  # after an empty row a score may sit on the kink, where rounding decides
        X = np.hstack([X, make_rows(len(X), 1, seed=seed)])
    y = targets(model, X)
    weights = np.append(1.0, np.random.default_rng(seed).choice([0, 0.5, 1, 1, 4], len(X) - 1))
    Y = np.where(y[:, None] == np.arange(3), 1.0, -1.0) if is_classifier(model) else y[:, None]
    Y = np.ones_like(Y) if loss == "one_class" else Y
    coef, intercept = Stream(model, X.shape[1], Y.shape[1]).run(X, Y, weights)
    for layout in LAYOUTS:
        fit = stream(clone(model), layout(X), y, sample_weight=weights)
        assert_allclose(np.atleast_2d(fit.coef_), coef, 1e-4, 1e-5, err_msg=str(layout))
        assert_allclose(
            -fit.offset_ if loss == "one_class" else fit.intercept_, intercept, 1e-4, 1e-5
        )


@pytest.mark.parametrize("penalty", [None, "elasticnet"])
@pytest.mark.parametrize("n_classes", [4, 7, 10, 18])
def test_many_lanes_and_scattered_centres_follow_the_reference(cpu_path, n_classes, penalty):
    """The centred columns share their low bits with one another and with the rest."""
    density = np.full(70, 0.15)
    density[[0, 1, 5, 16, 17, 32, 33, 37, 48, 69]] = 0.8
    rows, y = make_rows(40, 70, density=density), np.arange(40) * 11 % n_classes
    model = unshuffled("squared_hinge", penalty=penalty, alpha=0.01)
    Y = np.where(y[:, None] == np.arange(n_classes), 1.0, -1.0)
    coef, intercept = Stream(model, 70, n_classes).run(rows, Y, np.ones(40))
    stream(model, CSR(rows), y)
    assert_allclose(model.coef_, coef, 1e-6, 1e-8)
    assert_allclose(model.intercept_, intercept, 1e-6, 1e-8)


def test_a_state_that_holds_z_gives_the_same_weights_as_one_that_holds_w():
    model = unshuffled("hinge", penalty=None)
    learner = stream(model, X, targets(model, X))._learner
    arrays = learner.arrays()
    z = arrays.pop("w") * arrays["scale"] * arrays["root"] / arrays["lane.eta"][:, None]
    from_file = AdaptiveLearner.from_arrays(arrays | {"z": z}, learner.objective, 12, True)
    assert_allclose(from_file.weights().coef, learner.weights().coef, 1e-12)
    state, unpickled = from_file.__getstate__(), object.__new__(AdaptiveLearner)
    from_file.fields[-6::2] = z
    del state["keeps_weights"]
    unpickled.__setstate__(state)
    assert_allclose(unpickled.weights().coef, learner.weights().coef, 1e-12)


@every_loss
@pytest.mark.parametrize("penalty", [None, "elasticnet"])
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_batch_boundaries_pickling_and_looking_do_not_matter(loss, layout, penalty):
    model = unshuffled(loss, penalty=penalty, alpha=0.01)
    rows, y = layout(X), targets(model, X)
    whole = stream(clone(model), rows, y)
    assert_same_model(stream(clone(model), rows, y, 1), whole)
    for start in range(0, len(X), 15):
        model = pickle.loads(pickle.dumps(stream(model, rows[start:][:15], y[start:][:15])))
        assert start % 2 or np.isfinite(model.coef_).all()
    assert_same_model(model, whole)


@every_loss
@pytest.mark.parametrize("layouts", [(CSR, CSR), (DENSE, CSR), (CSR, DENSE)], ids=["s", "ds", "sd"])
def test_dense_and_sparse_batches_may_alternate(cpu_path, loss, layouts):
    model = unshuffled(loss)
    y = targets(model, X)
    dense = stream(clone(model), X, y)
    for layout, rows in zip(layouts * 2, np.array_split(np.arange(len(X)), 4), strict=True):
        stream(model, layout(X[rows]), y[rows])
    assert_same_model(model, dense, 1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_error", "one_class"])
@pytest.mark.parametrize("train", [stream, lambda model, *data: model.fit(*data)], ids=["", "fit"])
def test_repeated_csr_entries_count_as_their_sum(cpu_path, loss, train):
    model, plain = unshuffled(loss, tol=None, max_iter=3), CSR(X)
    halves = (plain.data.repeat(2) / 2, plain.indices.repeat(2), plain.indptr * 2)
    y, split = targets(model, X), sp.csr_array(halves, X.shape)
    assert_same_model(train(clone(model), split, y), train(model, plain, y), 1e-7)
    assert split.nnz == 2 * plain.nnz


@every_loss
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_only_the_ratios_of_the_weights_matter(loss, penalty):
    model, weights = unshuffled(loss, penalty=penalty), make_weights(len(X))
    rows = X / 3  # with every bit in use, so that products round
    y = targets(model, X)
    plain, *scaled = (
        stream(clone(model), rows, y, sample_weight=c * weights) for c in (1, 0.3, 7e5)
    )
    for other in scaled:
        assert_same_model(other, plain, 1e-5)


@pytest.mark.parametrize("loss", ["hinge", "multinomial", "squared_error", "poisson"])
def test_without_a_penalty_the_units_of_the_columns_do_not_matter(loss):
    model, units = unshuffled(loss, penalty=None), np.logspace(-6, 6, 12)
    y = targets(model, X)
    plain, scaled = stream(clone(model), X, y), stream(model, X * units, y)
    assert_allclose(scaled.coef_ * units, plain.coef_, 1e-5, 1e-7)
