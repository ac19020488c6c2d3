"""Carrying on: across calls, pickles, changes of parameters and edits of the weights."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from models import (
    SGD_TASKS,
    SUPERVISED,
    TASKS,
    assert_same_model,
    assert_unchanged,
    classifier,
    intercept_name,
    regressor,
    stream,
)
from numpy.testing import assert_allclose, assert_array_equal
from strategies import CSR, DENSE, Layout, make_rows, make_targets

X = make_rows(density=0.8)
every_sgd_task = pytest.mark.parametrize("task", SGD_TASKS, ids=str)
either_average = pytest.mark.parametrize("average", [False, True])
either_start = pytest.mark.parametrize(
    "train", [lambda model, X, y: model.fit(X, y), stream], ids=["fitted", "streamed"]
)


@every_sgd_task
@pytest.mark.parametrize("average", [True, 50, 200])
def test_averaged_calls_equal_one_fit(task, average):
    y, model = task.targets(X), task.model(average=average, shuffle=False)
    for _ in range(model.max_iter):
        stream(model, X, y, 40)
    assert_same_model(model, task.model(average=average, shuffle=False).fit(X, y), 1e-10)


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("layout", [DENSE, Layout(np.float32, np.int64)], ids=str)
@pytest.mark.parametrize(
    "pause",
    [
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: (model.coef_, model)[1],
        lambda model: model.sparsify(),
        lambda model: pickle.loads(pickle.dumps(model.sparsify().densify())),
    ],
    ids=["pickle", "look", "sparsify", "all"],
)
def test_pausing_equals_not_stopping(task, layout, pause):
    options = {"average": 30, "penalty": "elasticnet"}
    options = {name: options[name] for name in options.keys() & task.model().get_params()}
    rows, y = layout(X), task.targets(X)
    paused, steady = (stream(task.model(**options), rows, y, 50) for _ in range(2))
    assert_same_model(stream(pause(paused), rows, y, 50), stream(steady, rows, y, 50))


@every_sgd_task
@either_average
@either_start
def test_a_memory_mapped_model_learns_and_leaves_its_file_alone(task, average, train, tmp_path):
    y, path = task.targets(X), tmp_path / "model"
    model = train(task.model(average=average), X, y)
    joblib.dump(model, path)
    content = path.read_bytes()
    loaded = joblib.load(path, mmap_mode="r")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_same_model(stream(loaded, X, y), stream(model, X, y), 1e-12)
    assert path.read_bytes() == content


@every_sgd_task
@pytest.mark.parametrize("dtypes", [(np.float32, np.float64), (np.float64, np.float32)])
def test_batches_may_change_dtype(task, dtypes):
    y, mixed, plain = task.targets(X), task.model(), task.model()
    for dtype in dtypes:
        stream(mixed, X.astype(dtype), y)
        stream(plain, X, y)
    assert_same_model(mixed, plain, 1e-12)


@every_sgd_task
def test_averaging_may_be_switched_on_and_off(task):
    y = task.targets(X)
    model, planned, plain = task.model(), task.model(average=len(X) + 1), task.model()
    for each in (model, planned, plain):
        stream(each, X, y)
        model.set_params(average=True)
        stream(each, X, y)
    assert_same_model(model, planned, 1e-12)
    assert_same_model(stream(model.set_params(average=False), X, y), stream(plain, X, y), 1e-12)


@pytest.mark.parametrize("task", SUPERVISED, ids=str)
@either_average
@either_start
def test_a_batch_that_overflows_changes_nothing(task, average, train):
    rows, y = X.astype(np.float32), task.targets(X)
    model = train(task.model(loss="squared_error", average=average), rows, y)
    twin = copy.deepcopy(model)
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(rows * 1e30, y)
    assert_unchanged(model, twin, rows, y)


@every_sgd_task
@either_start
def test_a_batch_of_weight_zero_changes_nothing(task, train):
    y = task.targets(X)
    model = train(task.model(average=True), X, y)
    twin = copy.deepcopy(model)
    model.partial_fit(X, y, sample_weight=np.zeros(len(X)))
    assert_unchanged(model, twin, X, y)


def test_a_zero_target_after_fit_is_not_mistaken_for_a_blow_up():
    y = make_targets(X)
    parameters = {"learning_rate": "constant", "eta0": 0.05, "shuffle": False, "max_iter": 1}
    fitted, streamed = regressor(**parameters).fit(X, y), stream(regressor(**parameters), X, y)
    for model in (streamed, fitted):
        model.partial_fit(np.full((1, 5), 3.0), [0.0])
    assert_same_model(fitted, streamed, 1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_balanced_weights_follow_the_running_counts(n_classes):
    y = np.where(np.arange(len(X)) % 3, make_targets(X, n_classes), 0)
    balanced, by_hand = classifier(class_weight="balanced"), classifier()
    for end in (40, 80, 120):
        weights = end / (n_classes * np.bincount(y[:end]))
        by_hand.set_params(class_weight=dict(enumerate(weights)))
        for model in (balanced, by_hand):
            stream(model, X[end - 40 : end], y[end - 40 : end])
    assert_same_model(balanced, by_hand, 1e-12)


@either_average
@either_start
@pytest.mark.parametrize("known", [[0, 3], [0, 2, 3]], ids=str)
def test_more_classes_grow_the_model_and_keep_what_it_knows(known, train, average):
    y = make_targets(X, 4)
    seen = np.isin(y, known)
    model = train(classifier(average=average, shuffle=False), X[seen], y[seen])
    before = copy.deepcopy(model).coef_
    model.set_params(eta0=1e-12).partial_fit(X[:1], y[:1], classes=[3, 2, 1, 0])
    assert_array_equal(model.classes_, range(4))
    kept = np.vstack([-before, before]) if len(known) == 2 else before
    assert_allclose(model.coef_[known], kept, atol=0.02 if average else 1e-9)
    assert_allclose(model.coef_[1], 0, atol=1e-9)
    with pytest.raises(ValueError, match="label 4"):
        model.partial_fit(X[:1], [4])
    with pytest.raises(ValueError, match="not dropped"):
        model.partial_fit(X[:1], [0], classes=known)


def edit_coef_in_place(model):
    model.coef_[..., 1] = 3


def edit_intercept_in_place(model):
    getattr(model, intercept_name(model))[:] = 2


def assign_coef_unseen(model):
    model.coef_ = np.ones(copy.deepcopy(model).coef_.shape)


def assign_intercept_unseen(model):
    setattr(
        model, intercept_name(model), np.full(len(np.atleast_2d(copy.deepcopy(model).coef_)), 2.0)
    )


def assign_integer_intercept(model):
    setattr(model, intercept_name(model), getattr(model, intercept_name(model)).astype(int))


@every_sgd_task
@either_start
@pytest.mark.parametrize(
    "edit",
    [
        edit_coef_in_place,
        edit_intercept_in_place,
        assign_coef_unseen,
        assign_intercept_unseen,
        assign_integer_intercept,
    ],
)
def test_edited_weights_are_used_to_predict_and_to_go_on(task, train, edit):
    y, parameters = task.targets(X), {"learning_rate": "constant", "max_iter": 1}
    model = train(task.model(**parameters), X, y)
    edit(model)
    seen = copy.deepcopy(model)
    coef, intercept = seen.coef_, getattr(seen, intercept_name(seen))
    sign = -1 if intercept_name(seen) == "offset_" else 1
    scores = getattr(model, "decision_function", model.predict)(X)
    assert_allclose(scores, np.squeeze(X @ coef.T + sign * intercept), atol=1e-12)
    expected = task.model(**parameters).fit(X, y, coef, intercept)
    assert_same_model(stream(model, X, y), expected, 1e-12)


@every_sgd_task
@either_average
def test_predictions_between_sparse_rows_use_the_current_weights(task, average):
    dense = make_rows(30, 200, density=0.05)
    rows, y = CSR(dense), task.targets(dense)
    model = stream(task.model(average=average), rows, y)
    for i in range(1, 10):
        model.partial_fit(rows[[i]], y[[i]])
        published = copy.deepcopy(model).densify()
        method = "decision_function" if hasattr(model, "decision_function") else "predict"
        ours, expected = (getattr(each, method)(rows[[-i]]) for each in (model, published))
        assert_allclose(ours, expected, atol=1e-12)
