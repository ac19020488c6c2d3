"""to_sklearn and from_sklearn."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from export_helpers import CASES, NOT_LINEAR, fit_briefly, fitted, raw_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hingeline

X, YS = raw_data()
SCALED = (X - X.mean(axis=0)) / X.std(axis=0)


def assert_predict_alike(original, copy, X):
    for method in "predict", "decision_function", "predict_proba", "score_samples":
        if not hasattr(original, method) or (
            method == "decision_function" and isinstance(original, hingeline.SGDRanker)
        ):
            continue
        expected, found = getattr(original, method)(X), getattr(copy, method)(X)
        if expected.dtype.kind == "f":
            assert_allclose(found, expected, 1e-8, 1e-8, err_msg=method)
        else:
            assert_array_equal(found, expected, method)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_scikit_learn_predicts_alike_without_hingeline(case, dtype):
    model, _ = fitted(case, dtype)
    packed = pickle.dumps(model.to_sklearn())
    assert b"hingeline" not in packed
    assert_predict_alike(model, pickle.loads(packed), X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_copy_has_parameters_that_scikit_learn_accepts(case):
    clone(fitted(case)[0].to_sklearn()).fit(SCALED[:60], YS[CASES[case][2]][:60])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", ["hinge-binary", "log_loss-classes", "regressor", "one-class"])
def test_scikit_learn_trains_on_and_leaves_the_original(case, dtype):
    model, rows = fitted(case, dtype)
    before = deepcopy(model)
    copy = model.to_sklearn().partial_fit(SCALED.astype(dtype), YS[CASES[case][2]])
    assert copy.t_ == model.t_ + len(rows)
    assert_array_equal(model.predict(rows), before.predict(rows))
    assert_array_equal(model.coef_, before.coef_)


def test_parameters_names_and_sparsity_survive_both_ways():
    frame = pd.DataFrame(SCALED, columns=[*"abcdef"])
    parameters = {"alpha": 0.01, "penalty": "l1", "class_weight": {"no": 2, "yes": 1}}
    model = fit_briefly("SGDClassifier", parameters, frame, YS["binary"]).sparsify()
    theirs = model.to_sklearn()
    back = hingeline.SGDClassifier.from_sklearn(theirs)
    assert type(theirs) is linear_model.SGDClassifier
    for copy in theirs, back:
        assert copy.get_params().items() >= parameters.items()
        assert copy.coef_.format == "csr" and list(copy.feature_names_in_) == list(frame)
        assert_predict_alike(model, copy, frame)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("make", "task"),
    [
        (lambda: linear_model.SGDClassifier("modified_huber", average=True), "classes"),
        (linear_model.SGDRegressor, "target"),
        (linear_model.SGDOneClassSVM, "target"),
        (linear_model.Perceptron, "binary"),
        (svm.LinearSVC, "classes"),
        (lambda: svm.LinearSVR(fit_intercept=False), "target"),
        (linear_model.LogisticRegression, "binary"),
        (linear_model.LogisticRegression, "classes"),
        (linear_model.LinearRegression, "targets"),
        (lambda: linear_model.Ridge(fit_intercept=False), "targets"),
        (lambda: linear_model.Lasso(0.1, positive=True), "target"),
        (linear_model.ElasticNet, "target"),
        (linear_model.HuberRegressor, "target"),
        (lambda: linear_model.QuantileRegressor(quantile=0.2, alpha=0), "target"),
        (linear_model.PoissonRegressor, "counts"),
    ],
)
def test_from_sklearn_predicts_alike_saves_and_trains_on(make, task, tmp_path):
    theirs = make().fit(SCALED, YS[task])
    coef, ours = theirs.coef_.copy(), hingeline.from_sklearn(theirs)
    hingeline.save(ours, tmp_path / "model")
    for model in ours, hingeline.load(tmp_path / "model"):
        assert_predict_alike(theirs, model, SCALED)
    getattr(ours, "partial_fit", ours.fit)(SCALED, YS[task])
    assert not np.array_equal(ours.coef_, coef)
    assert_array_equal(theirs.coef_, coef)


def test_a_column_of_targets_is_predicted_as_one_until_the_next_fit(tmp_path):
    theirs = linear_model.LinearRegression().fit(SCALED, y := YS["target"][:, None])
    hingeline.save(ours := hingeline.from_sklearn(theirs), tmp_path / "model")
    for model in ours, hingeline.load(tmp_path / "model"):
        assert_allclose(model.predict(SCALED), theirs.predict(SCALED), strict=True)
        assert model.partial_fit(SCALED, y.ravel()).predict(SCALED).shape == y.shape
        assert model.fit(SCALED, y.ravel()).predict(SCALED).shape == (len(y),)


def test_a_stream_goes_on_as_it_would_have_in_scikit_learn():
    theirs = linear_model.SGDRegressor(random_state=0).partial_fit(SCALED[:99], YS["target"][:99])
    ours = hingeline.from_sklearn(theirs)
    for model in ours, theirs:
        model.partial_fit(SCALED[99:], YS["target"][99:])
    assert_predict_alike(theirs, ours, SCALED)


@pytest.mark.parametrize("name", NOT_LINEAR)
def test_what_is_not_linear_is_refused_by_name(name):
    model = fit_briefly("SGDRegressor", NOT_LINEAR[name], SCALED, YS["target"])
    with pytest.raises(ValueError, match=f"exported to scikit-learn: with {name}"):
        model.to_sklearn()


def test_other_refusals():
    with pytest.raises(NotFittedError):
        hingeline.SGDClassifier().to_sklearn()
    with pytest.raises(NotFittedError):
        hingeline.from_sklearn(linear_model.SGDClassifier())
    for other in svm.SVC(), linear_model.GammaRegressor(), fitted("svc")[0], None:
        with pytest.raises(TypeError, match=f"{type(other).__name__} cannot be copied"):
            hingeline.from_sklearn(other)
    with pytest.raises(TypeError, match="becomes LinearSVC, and not SGDRegressor"):
        hingeline.SGDRegressor.from_sklearn(fitted("svc")[0].to_sklearn())
