"""`learning_rate` as a sequence, with one rate for each epoch."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import hingeline
from hingeline import SGDClassifier, SGDOneClassSVM, SGDRegressor
from hingeline.engine.maps import mapped

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X @ [1, -2, 0.5] + 1
RATES = [0.05, 0.002, 0.02]
PLAIN = {"shuffle": False, "tol": None}


def reference(rates, n_epochs, alpha):
    w, b = np.zeros(3), 0.0
    for epoch in range(n_epochs):
        eta = rates[epoch] if epoch < len(rates) else rates[-1]
        for x, y in zip(X, Y, strict=True):
            pull = y - x @ w - b
            w, b = (1 - eta * alpha) * w + eta * pull * x, b + eta * pull
    return w, b


@given(
    rates=st.lists(st.just(0) | st.floats(1e-4, 0.05), min_size=1, max_size=5).filter(any),
    form=st.sampled_from([list, tuple, np.array]),
    fitted=st.integers(0, 6),
    streamed=st.integers(1, 3),
)
def test_each_epoch_has_its_rate_and_the_last_holds(rates, form, fitted, streamed):
    model = SGDRegressor(alpha=0.1, learning_rate=form(rates), max_iter=fitted or 1, **PLAIN)
    if fitted:
        model.fit(X, Y)
    for _ in range(streamed):
        model.partial_fit(X, Y)
    w, b = reference(rates, fitted + streamed, 0.1)
    assert_allclose(model.coef_, w, atol=1e-12)
    assert_allclose(model.intercept_, b, atol=1e-12)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier(penalty="elasticnet", average=True),
        SGDClassifier(early_stopping=True, validation_fraction=0.3),
        SGDOneClassSVM(),
    ],
)
def test_equal_rates_are_the_constant_schedule(model, layout):
    y, model = np.digitize(Y, [0, 2]), clone(model).set_params(random_state=0)
    constant = clone(model).set_params(learning_rate="constant", eta0=0.03).fit(layout(X), y)
    listed = clone(model.set_params(learning_rate=np.full(2, 0.03))).fit(layout(X), y)
    assert listed.n_iter_ == constant.n_iter_
    assert_array_equal(listed.coef_, constant.coef_)


def test_rows_that_are_mapped_anew_each_epoch_follow_the_rates(monkeypatch):
    model = SGDRegressor(learning_rate=RATES, interactions=[(0, 1)], max_iter=4, **PLAIN)
    held = clone(model).fit(X, Y)
    monkeypatch.setattr(mapped, "HELD_BYTES", 0)
    assert_allclose(model.fit(X, Y).coef_, held.coef_)


def test_fit_starts_again_and_sees_an_edited_list():
    model = SGDRegressor(alpha=0, learning_rate=(rates := list(RATES)), max_iter=1, **PLAIN)
    model.partial_fit(X, Y).partial_fit(X, Y)
    rates[0] = 0.01
    assert_allclose(model.fit(X, Y).partial_fit(X, Y).coef_, reference(rates, 2, 0)[0])


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_a_copy_keeps_its_place_and_a_failed_call_uses_no_rate(form, tmp_path):
    model = SGDRegressor(alpha=0, learning_rate=form(RATES), **PLAIN).partial_fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, Y)
    hingeline.save(model, tmp_path / "m")
    for copy in hingeline.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert type(copy.learning_rate) is type(model.learning_rate)
        assert_allclose(copy.partial_fit(X, Y).coef_, reference(RATES, 2, 0)[0])


@pytest.mark.parametrize(
    "rates",
    [[], [0, 0], [0.1, -0.1], [np.nan], [np.inf], ["0.1"], [True], np.ones((2, 1)), np.array(1.0)]
    + [0.1, {0.1}, iter([0.1])],
)
def test_bad_rates_are_refused(rates):
    with pytest.raises(ValueError, match="'learning_rate' parameter .* each epoch's rate"):
        SGDClassifier(learning_rate=rates).fit(X, Y > 1)


@pytest.mark.parametrize("other", [{"hidden_units": 2}, {"loss": "multinomial"}])
def test_what_needs_the_default_rule_says_so(other):
    with pytest.raises(ValueError, match="learning_rate.*'auto'"):
        SGDClassifier(learning_rate=np.array(RATES), **other).fit(X, np.digitize(Y, [0, 2]))
