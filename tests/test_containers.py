"""Frames, Fortran arrays and CSC matrices give what the same rows in C order give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from strategies import make_rows

from hingeline import SGDClassifier

X = (10 * make_rows(40, 5, density=0.8)).round()
NAMES = list("abcde")


def polars(rows, names=NAMES):
    return pytest.importorskip("polars").DataFrame(rows, names, orient="row")


def pandas(rows, names=NAMES):
    return pd.DataFrame(rows, columns=names)


FLOATS = {
    "Fortran": np.asfortranarray,
    "strided": lambda rows: rows.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda rows: np.asfortranarray(rows, ">f8"),
    "CSC": sparse.csc_array,
    "pandas": pandas,
    "unnamed": pd.DataFrame,
    "Polars": polars,
}
CONTAINERS = FLOATS | {
    "integers": lambda rows: np.asfortranarray(rows, np.int16),
    "integer CSC": lambda rows: sparse.csc_array(rows.astype(int)),
    "mixed pandas": lambda rows: pandas(rows).astype({"a": "i1", "b": "f4"}),
    "nullable pandas": lambda rows: pandas(rows).astype("Int64"),
    "integer Polars": lambda rows: polars(rows.astype(int)),
}
every_lane_count = pytest.mark.parametrize("n_classes", [2, 5])


@every_lane_count
@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_container_changes_no_score(kind, n_classes):
    y, model = np.arange(len(X)) % n_classes, SGDClassifier(random_state=0)
    held = CONTAINERS[kind](X)
    other = clone(model).fit(held, y)
    assert_allclose(
        other.decision_function(held), X @ other.coef_.T.squeeze() + other.intercept_, atol=1e-12
    )
    assert_allclose(other.coef_, model.fit(X, y).coef_, atol=1e-3)
    assert other.n_features_in_ == 5
    assert list(getattr(other, "feature_names_in_", [])) == NAMES * (
        "pandas" in kind or "Polars" in kind
    )


@every_lane_count
@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_nan_and_infinity_are_refused_even_against_zero_weights(kind, n_classes, value, word):
    model = SGDClassifier().fit(FLOATS[kind](X), np.arange(len(X)) % n_classes)
    model.coef_[:, 3], rows = 0, X.copy()
    rows[7, 3] = value
    with pytest.raises(ValueError, match=word):
        model.predict(FLOATS[kind](rows))


@pytest.mark.parametrize("frame", [pandas, polars])
def test_the_columns_must_be_those_of_fit(frame):
    model = SGDClassifier().fit(frame(X), y := X[:, 0] > 0)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(X, NAMES[::-1]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(np.asfortranarray(X))
    model.fit(np.asfortranarray(X), y)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(frame(X))
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.predict(np.asfortranarray(X[:, :4]))


def test_a_malformed_csc_matrix_is_refused():
    model, broken = SGDClassifier().fit(X, X[:, 0] > 0), sparse.csc_array(X)
    broken.indices[3] = len(X)
    with pytest.raises(ValueError, match="malformed CSC"):
        model.predict(broken)


@pytest.mark.parametrize("names", [[3, 9], [False, True], [1.0, 2.0], ["a", "bb"]], ids=str)
@pytest.mark.parametrize("column", [np.array, list, pd.Series])
def test_score_is_the_accuracy(names, column):
    y = column([names[i % 2] for i in range(len(X))])
    model = SGDClassifier().fit(X, y)
    for weights in (None, np.arange(len(X))):
        expected = accuracy_score(y, model.predict(X), sample_weight=weights)
        assert model.score(X, y, weights) == expected
    with pytest.raises(ValueError, match="Mix of label|mix of"):
        model.score(X, X[:, 0] + 0.5)
