"""Bad input raises a ValueError that names the cause, and leaves a fitted model as it was."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from models import SGD_TASKS, SUPERVISED, assert_unchanged, classifier, regressor, stream
from sklearn.exceptions import NotFittedError
from strategies import CSR, make_rows, make_targets, make_weights

X = make_rows(40)
ONES = np.ones(len(X))
BINARY, MULTICLASS, REGRESSION = SUPERVISED


def spoilt(array, value, dtype=None):
    array = np.array(array, dtype)
    array.flat[-1] = value
    return array


def broken(layout, name, change):
    matrix = sp.csr_array(X).asformat(layout)
    setattr(matrix, name, change(getattr(matrix, name)))
    return matrix


def assert_refused(task, cause, call, **parameters):
    y = task.targets(X)
    for model in (task.model(average=True).fit(X, y), stream(task.model(), X, y)):
        twin = copy.deepcopy(model)
        with pytest.raises(ValueError, match=cause):
            call(model.set_params(**parameters))
        assert_unchanged(model.set_params(**twin.get_params()), twin, X, y)


BAD_ROWS = {
    "nan": (spoilt(X, np.nan), "NaN"),
    "infinity": (spoilt(X, -np.inf, np.float32), "infinity"),
    "sparse-nan": (CSR(spoilt(X, np.nan)), "NaN"),
    "sparse-infinity": (CSR(spoilt(X, np.inf)), "infinity"),
    "frame-missing": (pd.DataFrame(spoilt(X, np.nan)).astype("Float64"), "NaN"),
    "no-rows": (X[:0], "0 sample"),
    "sparse-no-rows": (CSR(X[:0]), "0 sample"),
    "no-columns": (X[:, :0], "0 feature"),
    "vector": (X[:, 0].copy(), "2D"),
    "sparse-vector": (sp.coo_array(X[:, 0]), "2D"),
    "cube": (X[:, :, None], "dim 3"),
    "complex": (X + 1j, "Complex"),
    "text": (spoilt(X, "abc", object), "abc"),
    "coo-high-row": (broken("coo", "row", lambda a: spoilt(a, 10**6)), "index"),
    "coo-negative-column": (broken("coo", "col", lambda a: spoilt(a, -1)), "index"),
    "coo-short-data": (broken("coo", "data", lambda a: a[:-1]), "length"),
} | {
    f"{layout}-{fault}": (broken(layout, name, change), f"{layout.upper()}.*{name}")
    for layout in ("csr", "csc")
    for fault, name, change in [
        ("high-index", "indices", lambda a: spoilt(a, a.max() + 1)),
        ("negative-index", "indices", lambda a: spoilt(a, -1)),
        ("real-indices", "indices", lambda a: a.astype(float)),
        ("short-data", "data", lambda a: a[:-1]),
        ("short-indptr", "indptr", lambda a: a[:-1]),
        ("falling-indptr", "indptr", lambda a: spoilt(a, 0)),
        ("long-reach", "indptr", lambda a: spoilt(a, 10**6)),
        ("late-start", "indptr", lambda a: np.maximum(a, 1)),
    ]
}


@pytest.mark.parametrize("method", ["fit", "partial_fit", "predict"])
@pytest.mark.parametrize("fault", BAD_ROWS)
def test_bad_rows(fault, method):
    rows, cause = BAD_ROWS[fault]
    for task in (MULTICLASS, SGD_TASKS[-1]):
        arguments = (rows,) if method == "predict" else (rows, task.targets(X))
        assert_refused(task, cause, lambda model, a=arguments: getattr(model, method)(*a))


@pytest.mark.parametrize("task", SUPERVISED, ids=str)
def test_nan_is_found_in_rows_that_are_not_trained_on(task):
    y = task.targets(X)
    for row in range(len(X)):
        rows = X.copy()
        rows[row, 0] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            task.model(early_stopping=True).fit(rows, y, sample_weight=make_weights(len(X)))
    assert_refused(task, "X_val", lambda model: model.fit(X, y, X_val=rows, y_val=y))
    assert_refused(task, "NaN", lambda model: model.partial_fit(rows, y, sample_weight=0 * ONES))


@pytest.mark.parametrize("task", SGD_TASKS, ids=str)
def test_another_width(task):
    for rows in (X[:, :4].copy(), CSR(np.hstack([X, X]))):
        assert_refused(task, "features", lambda m, rows=rows: m.predict(rows))
        assert_refused(task, "features", lambda m, rows=rows: m.partial_fit(rows, task.targets(X)))


LABELS = make_targets(X, 2)
BAD_TARGETS = {
    "none": (None, "y is None"),
    "short": (LABELS[:-1], "inconsistent numbers of samples"),
    "scalar": (1, "1d array"),
    "cube": (LABELS[:, None, None], "dim 3"),
    "nan": (spoilt(LABELS, np.nan, float), "(?i)nan"),
    "infinity": (spoilt(LABELS, np.inf, float), "inf"),
    "complex": (LABELS + 1j, "Complex|label"),
    "missing": (spoilt(LABELS, None, object), "None|NaN|label"),
    "pandas-missing": (spoilt(LABELS, pd.NA, object), "NA|NaN|label"),
    "missing-text": (spoilt(np.array(["a", "b"])[LABELS], None, object), "None|'[ab]'"),
}


@pytest.mark.parametrize("task", [BINARY, REGRESSION], ids=str)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("fault", BAD_TARGETS)
def test_bad_targets(task, method, fault):
    y, cause = BAD_TARGETS[fault]
    assert_refused(task, cause, lambda model: getattr(model, method)(X, y))


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("one; got 1 class", lambda model: model.fit(X, 0 * LABELS)),
        ("continuous", lambda model: model.fit(X, X[:, 0])),
        ("only 0 and 1", lambda model: model.fit(X, np.c_[LABELS, 2 * LABELS])),
        ("shape", lambda model: model.partial_fit(X, np.c_[LABELS, LABELS])),
        ("label 7", lambda model: model.partial_fit(X, 7 * LABELS, classes=[0, 1, 2])),
        ("non-zero", lambda model: model.fit(X, LABELS, sample_weight=0 * ONES)),
        ("coef_init", lambda model: model.fit(X, LABELS, coef_init=np.ones(4))),
        ("coef_init", lambda model: model.fit(X, LABELS, coef_init=np.full(5, np.nan))),
        ("intercept_init", lambda model: model.fit(X, LABELS, intercept_init=[1, 2])),
        ("y_val", lambda model: model.fit(X, LABELS, X_val=X)),
    ],
)
def test_bad_arguments(cause, call):
    assert_refused(BINARY, cause, call)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "weights",
    [
        ONES[:-1],
        ONES[:, None],
        spoilt(ONES, np.nan),
        spoilt(ONES, np.inf),
        np.nan,
        np.ones((40, 1, 1)),
    ],
    ids=["short", "column", "nan", "infinity", "nan-scalar", "cube"],
)
def test_bad_sample_weights(method, weights):
    assert_refused(
        BINARY, "sample_weight", lambda m: getattr(m, method)(X, LABELS, sample_weight=weights)
    )


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "parameters",
    [
        *({"alpha": value} for value in (-1, np.nan, np.inf, "1")),
        *({"class_weight": value} for value in ("even", {5: 1}, {0: np.nan}, [1, 2])),
        *({"max_iter": value} for value in (0, 2.5)),
        {"alpha": 0, "learning_rate": "optimal"},
        {"average": 0},
        {"epsilon": -1},
        {"eta0": 0},
        {"fit_intercept": "yes"},
        {"l1_ratio": 1.5},
        {"l1_ratio": None, "penalty": "elasticnet"},
        {"learning_rate": "fast"},
        {"learning_rate": "pa1", "loss": "log_loss"},
        {"loss": "hinj"},
        {"n_iter_no_change": 0},
        {"n_jobs": 0},
        {"penalty": "l3"},
        {"power_t": np.nan},
        {"random_state": -1},
        {"tol": -1},
        {"validation_fraction": 1},
    ],
    ids=str,
)
def test_bad_parameters(parameters, method):
    cause = next(iter(parameters))
    assert_refused(BINARY, cause, lambda model: getattr(model, method)(X, LABELS), **parameters)


@pytest.mark.parametrize("n_lanes", [2, 4])
@pytest.mark.parametrize("method", ["predict", "partial_fit"])
def test_assigned_weights_must_have_a_row_for_each_class(n_lanes, method):
    y = make_targets(X, 3)
    model = classifier().fit(X, y)
    model.coef_, model.intercept_ = make_rows(n_lanes), np.zeros(n_lanes)
    with pytest.raises(ValueError, match="coef_"):
        model.predict(X) if method == "predict" else model.partial_fit(X, y)


def test_assigned_weights_must_not_be_transposed():
    model = classifier().fit(X, make_targets(X, 3))
    model.coef_ = model.coef_.T.copy()
    with pytest.raises(ValueError, match="coef_"):
        model.predict(X)


@pytest.mark.parametrize("n_rows", [1, 100])
def test_reshaped_weights_fare_alike_on_few_rows_and_on_many(n_rows):
    rows = make_rows(100, 4)
    model = classifier().fit(rows, rows[:, :3].argmax(axis=1))
    expected = model.decision_function(rows[:n_rows])
    model.intercept_ = model.intercept_[:, None]
    np.testing.assert_allclose(model.decision_function(rows[:n_rows]), expected)
    model.coef_ = model.coef_[None]
    with pytest.raises(ValueError, match="coef_ has the shape"):
        model.decision_function(rows[:n_rows])


@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_failed_first_call_leaves_the_model_unfitted(make):
    model, rows = make(), pd.DataFrame(spoilt(X, np.nan), columns=list("abcde"))
    for call in (model.fit, lambda X, y: stream(model, X, y)):
        with pytest.raises(ValueError, match="NaN"):
            call(rows, LABELS)
        assert vars(model) == vars(make())
        with pytest.raises(NotFittedError):
            model.predict(X)
