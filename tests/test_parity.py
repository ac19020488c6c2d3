"""With one seed and a named schedule, the model is scikit-learn's."""

import inspect

import numpy as np
import pytest
from models import SGD_TASKS, SUPERVISED, TASKS, Task, assert_same_model, stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler
from strategies import CSR, DENSE, Layout, make_rows, make_weights

import hingeline

X = make_rows(density=0.8)
BINARY, MULTICLASS, REGRESSION = SUPERVISED
METHODS = ["predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples"]
both_layouts = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)


def pair(task, **parameters):
    return task.model(**parameters), task.model(library=linear_model, **parameters)


def assert_alike(ours, theirs, rows):
    assert_same_model(ours, theirs, 1e-9)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    for method in METHODS:
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            with np.errstate(divide="ignore"):
                expected = getattr(theirs, method)(rows)
            assert_allclose(getattr(ours, method)(rows), expected, 1e-8, 1e-8, strict=True)


def assert_fits_alike(task, layout, arguments=None, **parameters):
    models = pair(task, **parameters)
    for model in models:
        model.fit(layout(X), task.targets(X), **arguments or {})
    assert_alike(*models, layout(X))


@both_layouts
@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
@pytest.mark.parametrize("calls", ["fit", "stream", "fit stream fit"])
def test_every_class_gives_the_same_model(task, layout, seed, calls):
    models, rows, y = pair(task), layout(X), task.targets(X)
    for model in models:
        model.set_params(random_state=seed(7))
        for call in calls.split():
            model.fit(rows, y) if call == "fit" else stream(model, rows, y, 59 + (seed is int))
    assert_alike(*models, rows)


@both_layouts
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
@pytest.mark.parametrize("loss", linear_model.SGDClassifier.loss_functions)
def test_every_loss_and_penalty(loss, penalty, layout):
    assert_fits_alike(MULTICLASS, layout, loss=loss, penalty=penalty, alpha=0.01)
    if loss in linear_model.SGDRegressor.loss_functions:
        assert_fits_alike(REGRESSION, layout, loss=loss, penalty=penalty, alpha=0.01)


@both_layouts
@pytest.mark.parametrize("task", SGD_TASKS, ids=str)
@pytest.mark.parametrize(
    "parameters",
    [
        {"learning_rate": "optimal"},
        {"learning_rate": "constant"},
        {"learning_rate": "adaptive"},
        {"power_t": 0.7},
        {"average": True},
        {"average": 150},
        {"fit_intercept": False},
        {"shuffle": False},
    ],
    ids=str,
)
def test_schedules_and_options_with_sample_weights(task, layout, parameters):
    bounded = {"loss": "huber"} if task == REGRESSION else {}
    arguments = {"sample_weight": make_weights(len(X))}
    assert_fits_alike(task, layout, arguments, **bounded, **parameters)


@both_layouts
@pytest.mark.parametrize("rate", ["pa1", "pa2"])
def test_passive_aggressive_rates_and_losses(rate, layout):
    prefix = "squared_" * (rate == "pa2")
    for task, name, loss in [
        (BINARY, "PassiveAggressiveClassifier", "hinge"),
        (REGRESSION, "PassiveAggressiveRegressor", "epsilon_insensitive"),
    ]:
        assert_fits_alike(task, layout, loss=loss, learning_rate=rate, eta0=0.3)
        assert_fits_alike(Task(name, task.n_classes), layout, loss=prefix + loss, C=0.3)


@pytest.mark.parametrize("task", [BINARY, MULTICLASS], ids=str)
@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0}, {0: 0.5, 1: 2}], ids=str)
def test_class_weights(task, class_weight):
    y = np.where(np.arange(len(X)) % 3, task.targets(X), 0)
    assert_alike(*(model.fit(X, y) for model in pair(task, class_weight=class_weight)), X)


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_warm_start(task):
    y = task.targets(X)
    assert_alike(*(model.fit(X, y).fit(X, y) for model in pair(task, warm_start=True)), X)


@pytest.mark.parametrize("task", SGD_TASKS, ids=str)
@pytest.mark.parametrize("rate", ["invscaling", "adaptive"])
def test_stops_at_the_same_epoch(task, rate):
    assert_fits_alike(task, DENSE, learning_rate=rate, tol=1e-3, max_iter=1000)


@both_layouts
@pytest.mark.parametrize("task", SUPERVISED, ids=str)
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_early_stopping_holds_out_the_same_rows(task, layout, seed):
    models = pair(task, early_stopping=True, penalty=None, tol=1e-3, max_iter=1000)
    for model in models:
        model.set_params(random_state=seed(3)).fit(layout(X), task.targets(X))
    assert_alike(*models, layout(X))


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_single_precision_gives_the_same_types(task):
    rows = Layout(np.float32)(X)
    ours, theirs = (model.fit(rows, task.targets(X)) for model in pair(task))
    assert_same_model(ours, theirs, 1e-4)
    for name in vars(theirs).keys() & {"coef_", "intercept_", "offset_"}:
        assert getattr(ours, name).dtype == getattr(theirs, name).dtype
    for method in filter(lambda name: hasattr(theirs, name), METHODS):
        assert getattr(ours, method)(rows).dtype == getattr(theirs, method)(rows).dtype


@pytest.mark.parametrize("name", ["adult", "a9a"])
def test_real_data_gives_the_same_model(real_data, name):
    data = real_data(name)
    rows = StandardScaler(with_mean=name == "adult").fit_transform(data.X)
    ours, theirs = (model.fit(rows, data.y) for model in pair(BINARY, loss="log_loss", eta0=0.01))
    assert_same_model(ours, theirs, 1e-9)
    assert_array_equal(ours.predict(rows), theirs.predict(rows))


@pytest.mark.parametrize("name", sorted({task.name for task in TASKS}))
@pytest.mark.parametrize("method", ["__init__", "fit", "partial_fit"])
def test_calls_written_for_scikit_learn_mean_the_same(name, method):
    ours, theirs = (
        inspect.signature(getattr(getattr(library, name), method)).parameters
        for library in (hingeline, linear_model)
    )
    assert [key for key in ours if key in theirs] == list(theirs)
    may_differ = {"learning_rate", "eta0", "power_t"} if name.startswith("SGD") else set()
    for key, parameter in ours.items():
        if key not in theirs:
            assert parameter.kind == parameter.KEYWORD_ONLY
            assert parameter.default is not parameter.empty
        else:
            assert parameter.kind == theirs[key].kind
            assert key in may_differ or parameter.default == theirs[key].default
