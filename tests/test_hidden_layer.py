"""`hidden_units` and `dropout` on the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.callback import ScoringMonitor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import hingeline
from hingeline import RBFSampler, SGDClassifier, SGDRegressor
from hingeline.io import model_file
from hingeline.io.errors import InputError

Z = np.random.default_rng(0).uniform(-1, 1, (600, 3))
X = Z * [1e-3, 1e4, 1] + [5, 1e9, 0]
XOR, WAVE = Z[:, 0] * Z[:, 1] > 0, 1e5 * (np.sin(3 * Z[:, 0]) + Z[:, 1] ** 2)


def regressor(**options):
    return SGDRegressor(**{"hidden_units": 8, "random_state": 0} | options)


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "modified_huber", "multinomial"])
@pytest.mark.parametrize("y", [XOR, XOR * (1 + (Z[:, 0] > 0))], ids=["two", "three"])
def test_xor_is_learnt_on_raw_columns(loss, y):
    model = SGDClassifier(loss, hidden_units=8, random_state=0).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.9
    assert len(model.history_["objective"]) == model.n_iter_ < model.max_iter


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_the_public_attributes_are_the_model(layout):
    Y = np.stack([WAVE, Z[:, 2] ** 2], axis=1)
    model = regressor(hidden_units=12).fit(layout(X), Y)
    hidden = np.tanh(X @ model.hidden_coef_.T + model.hidden_intercept_)
    expected = X @ model.coef_.T + model.intercept_ + hidden @ model.output_coef_.T
    assert_allclose(model.predict(layout(X)), expected, 1e-6, 1e-4)
    assert ((expected - Y).std(axis=0) < 0.2 * Y.std(axis=0)).all()
    assert not hasattr(model.set_params(hidden_units=0).fit(X, Y), "hidden_coef_")


def test_units_of_columns_and_targets_do_not_matter():
    model = regressor(penalty=None, max_iter=2, tol=None)
    raw, plain = clone(model).fit(X, WAVE), clone(model).fit(Z, WAVE / 1e5)
    assert_allclose(raw.predict(X) / 1e5, plain.predict(Z), atol=0.1)


def test_early_stopping_keeps_the_best_epoch():
    y = WAVE + np.random.default_rng(1).normal(0, 1e5, len(X))
    model = regressor(hidden_units=40).fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    scores = model.history_["validation_score"]
    assert model.score(X[60:], y[60:]) == pytest.approx(scores.max())
    assert scores.max() > scores[-1]
    assert regressor(early_stopping=True).fit(X, WAVE).score(X, WAVE) > 0.95


def test_a_callback_gets_the_model_of_each_epoch():
    model = regressor(max_iter=3, tol=None)
    monitor = ScoringMonitor(scoring="r2")
    model.set_callbacks(monitor).fit(X, WAVE)
    scores = [entry["r2"] for entry in monitor.get_logs().data if entry["task_name"] == "epoch"]
    assert scores[0] < scores[1] < scores[2] == pytest.approx(model.score(X, WAVE))


def test_an_unfinished_fit_warns_and_can_go_on():
    with pytest.warns(ConvergenceWarning):
        model = regressor(max_iter=3, warm_start=True).fit(X, WAVE)
    first = model.history_["objective"]
    assert model.set_params(tol=None).fit(X, WAVE).history_["objective"][0] < first[-1]
    before = model.score(X, WAVE)
    assert model.partial_fit(X, WAVE).score(X, WAVE) > before


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "multinomial"])
def test_a_wild_value_does_not_spoil_the_model(loss):
    y, wild = XOR * (1 + (Z[:, 0] > 0)), X.copy()
    wild[300, 0] = -9999
    assert SGDClassifier(loss, hidden_units=8, random_state=0).fit(wild, y).score(X, y) > 0.9


def test_classes_may_be_added():
    y = XOR * (1 + (Z[:, 0] > 0))
    model = SGDClassifier("log_loss", hidden_units=8, random_state=0)
    model.partial_fit(X[y < 2], y[y < 2], [0, 1])
    for _ in range(10):
        model.partial_fit(X, y, [0, 1, 2])
    assert (model.predict_proba(X).argmax(axis=1) == y).mean() > 0.9


@pytest.mark.parametrize(
    "name, value",
    [
        ("learning_rate", "constant"),
        ("eta0", 0.1),
        ("power_t", 0.5),
        ("positive", True),
        ("feature_map", RBFSampler()),
        ("loss", "perceptron"),
        ("n_jobs", 2),
        ("dropout", 1.0),
        ("hidden_units", -1),
        ("hidden_units", 0),
    ],
)
def test_what_cannot_go_with_a_layer_is_refused_by_name(name, value):
    model = SGDClassifier(hidden_units=2, dropout=0.1).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(X, XOR)
    with pytest.raises(ValueError, match=name):
        model.partial_fit(X, XOR, [False, True])


def test_a_refusal_leaves_the_model_as_it_was():
    model = regressor(warm_start=True).partial_fit(X, WAVE)
    before, bad = model.predict(X), np.where(Z > 0.99, np.nan, X)
    for train in (model.fit, model.partial_fit):
        for n_units in (0, 3):
            with pytest.raises(ValueError, match="hidden_units was 8"):
                model.set_params(hidden_units=n_units), train(X, WAVE)
        with pytest.raises(ValueError, match="NaN"):
            model.set_params(hidden_units=8), train(bad, WAVE)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(bad)
    assert_array_equal(model.predict(X), before)


def test_a_layer_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="65,536 hidden units"):
        regressor(hidden_units=2**16).fit(csr_array((2, 2**24)), [0, 1])


@pytest.mark.parametrize("train", ["fit", "partial_fit"])
def test_a_saved_model_predicts_and_learns_alike(here, train):
    model = getattr(regressor(dropout=0.2), train)(X, WAVE)
    hingeline.save(model, "model")
    loaded = hingeline.load("model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(*(each.partial_fit(X, WAVE).predict(X) for each in (loaded, model)))


@pytest.mark.parametrize("name", ["inputs", "weights", "output_squares", "scale"])
def test_a_file_with_an_unsound_layer_is_refused(here, name):
    hingeline.save(regressor().partial_fit(X, WAVE), "model")
    content, arrays = model_file.read("model")
    key = next(key for key in arrays if key.endswith(f"layer.{name}"))
    model_file.write("model", content, arrays | {key: arrays[key][1:]})
    with pytest.raises(InputError, match="sound"):
        hingeline.load("model")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SGDClassifier, SGDRegressor])
def test_scikit_learns_checks_pass(kind):
    reason = "the steps of a weighted row are not those of its copies"
    failures = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    check_estimator(kind(hidden_units=3, max_iter=20), expected_failed_checks=failures)


@pytest.mark.parametrize("name", ["boston", "abalone"])
def test_a_layer_beats_the_linear_model_on_real_data(real_data, name):
    data, splits = real_data(name), ShuffleSplit(5, test_size=0.2, random_state=0)
    layered, linear = (
        cross_val_score(regressor(hidden_units=n), data.X, data.y, cv=splits).mean() for n in (5, 0)
    )
    assert layered > linear
