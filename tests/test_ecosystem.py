"""The estimators inside scikit-learn's checks, pipelines and meta-estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from models import TASKS, assert_same_model, classifier, scheduled
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from strategies import CSR, make_rows, make_targets, make_weights

import hingeline.estimators

X = make_rows()
y = make_targets(X, 3)
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "SGD depends on the order of the rows"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", hingeline.estimators.__all__)
def test_defaults_pass_scikit_learns_checks(name):
    results = check_estimator(
        getattr(hingeline, name)(),
        expected_failed_checks=EXPECTED_FAILURES,
        on_skip=None,
        on_fail=None,
    )
    assert len(results) > 30
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"alpha": [10, 1e-3], "penalty": ["l1", "l2"]}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: BaggingClassifier(model, n_estimators=3, random_state=0),
    ],
    ids=["pipeline", "grid-search", "calibration", "bagging"],
)
def test_meta_estimators_give_what_they_give_with_scikit_learns_class(wrap):
    ours, theirs = (
        wrap(scheduled("SGDClassifier", library, loss="log_loss")).fit(X, y)
        for library in (hingeline, linear_model)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert ours.score(X, y) > 0.6


def test_sample_weights_are_routed():
    weights = make_weights(len(X))
    with sklearn.config_context(enable_metadata_routing=True):
        model = classifier().set_fit_request(sample_weight="importance")
        model.set_partial_fit_request(sample_weight=True, classes=True)
        make_pipeline(model).fit(X, y, importance=weights)
    assert_same_model(model, classifier().fit(X, y, sample_weight=weights))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_feature_names_are_kept_checked_and_forgotten(library):
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    model = classifier().fit(frame, y)
    assert_array_equal(model.feature_names_in_, list("abcde"))
    for call in (model.predict, lambda rows: model.partial_fit(rows, y)):
        with pytest.raises(ValueError, match="same order"):
            call(frame[list("edcba")])
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            call(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_sparsify_and_densify_leave_predictions_alone(task):
    model = task.model().fit(X, task.targets(X))
    coef, predicted = model.coef_.copy(), model.predict(X)
    assert sp.issparse(model.sparsify().coef_)
    for rows in (X, CSR(X)):
        assert_allclose(model.predict(rows), predicted, atol=1e-12, strict=True)
    assert type(model.densify().coef_) is np.ndarray
    assert_array_equal(model.coef_, coef, strict=True)
