"""partial_fit of SVC and SVR, and the model files of all the kernel estimators."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from machine_reference import kernel_values, waves
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from strategies import CSR, DENSE

import hingeline
from hingeline import SVC, SVR, LocalSVC, LocalSVR
from hingeline.engine.machine import Examples
from hingeline.engine.online_machine import OnlineMachine
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import batch_of
from hingeline.engine.similarity import Kernel
from hingeline.engine.smo.decomposition import Options
from hingeline.estimators.saving import models as saving

TASKS = [(SVC, 2), (SVC, 4), (SVR, None)]


def stream(model, X, y, size, n_classes=None):
    classes = (range(n_classes),) if n_classes else ()
    for at in range(0, len(y), size):
        model.partial_fit(X[at : at + size], y[at : at + size], *classes)
    return model


def outputs(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def assert_sound(learner):
    """Feasible, and with slopes that are still y - Kb."""
    pool, pairs = learner.pool, pairing(learner.pool.n_classes)
    K = kernel_values("rbf", pool.vectors, pool.vectors, pool.kernel.gamma)
    goals = pairs.goals(pool.targets)
    for rows, terms in pairs.members(pool.targets):
        coef, y = pool.coef[rows, terms], goals[rows, terms]
        assert abs(coef.sum()) < 1e-9 and (abs(coef) <= pool.costs[rows]).all()
        assert not pool.n_classes or (coef * y >= 0).all()
        assert_allclose(learner.slopes[rows, terms], y - K[np.ix_(rows, rows)] @ coef, atol=1e-9)


@pytest.mark.parametrize(("n_rows", "size"), [(150, 1), (1200, 100), (1200, 1200)])
@pytest.mark.parametrize(("cls", "n_classes"), TASKS)
def test_one_pass_comes_near_fit(cls, n_classes, n_rows, size):
    X, y = waves(n_rows + 1000, n_classes)
    online = stream(cls(C=3, gamma=0.5), X[:n_rows], y[:n_rows], size, n_classes)
    exact = clone(online).fit(X[:n_rows], y[:n_rows])
    assert online.score(X[n_rows:], y[n_rows:]) > exact.score(X[n_rows:], y[n_rows:]) - 0.015
    assert_array_equal(online.support_vectors_, X[online.support_])
    assert_sound(online._trained)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(("cls", "n_classes"), TASKS)
def test_the_budget_holds_and_the_model_stays_useful(cls, n_classes, layout):
    X, y = waves(3000, n_classes, n_columns=2)
    model = stream(cls(C=10, gamma=1.0, budget=120), layout(X), y, 500, n_classes)
    assert len(model.support_) <= len(model._trained.slopes) <= 120
    assert model.score(X, y) > 0.7
    assert_sound(model._trained)


def test_a_stream_sorted_by_class_forgets_none():
    X, y = waves(1500, 3, n_columns=2)
    order = np.argsort(y, kind="stable")
    model = stream(SVC(C=10, gamma=1.0), X[order], y[order], 100, 3)
    assert model.score(X, y) > clone(model).fit(X, y).score(X, y) - 0.05


def test_iris_in_one_pass():
    X, y = load_iris(return_X_y=True)
    scores = [
        stream(SVC(gamma=0.7), X[train], y[train], 50, 3).score(X[test], y[test])
        for train, test in StratifiedKFold(20).split(X, y)
    ]
    assert np.mean(scores) > cross_val_score(SVC(gamma=0.7), X, y, cv=20).mean() - 0.03


@pytest.mark.parametrize(("cls", "n_classes"), TASKS)
def test_it_goes_on_from_fit(cls, n_classes):
    X, y = waves(400, n_classes)
    model = cls(gamma=0.5).fit(X[:300], y[:300])
    before = outputs(model, X)
    assert_allclose(outputs(model.partial_fit(X, y, sample_weight=0), X), before)
    assert (model.partial_fit(X[300:], y[300:]).support_ < 300).sum() > 30
    assert_sound(model._trained)


def test_classes_can_be_added():
    X, y = waves(400, 4)
    early = np.isin(y, [1, 3])
    grown = SVC(gamma=0.5).partial_fit(X[early], y[early], [1, 3])
    before = grown.predict(X)
    assert_array_equal(grown.partial_fit(X, y, range(4), sample_weight=0).predict(X), before)
    assert_sound(grown._trained)
    assert grown.partial_fit(X[~early], y[~early]).score(X, y) > 0.7


def test_a_bad_batch_changes_nothing():
    X, y = waves(600, 2)
    with pytest.raises(ValueError, match="classes must be passed"):
        SVC().partial_fit(X, y)
    model = SVC(kernel="poly", class_weight="balanced").partial_fit(X, y, [0, 1])
    before = pickle.dumps(model)
    for message, arguments in {
        "overflows": (np.r_[X[:-1], X[-1:] * 1e200], y),
        "not among the classes": (X, y + 1),
        "not taken away": (X, y, [1, 2]),
        "features": (X[:, :2], y),
    }.items():
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
        assert pickle.dumps(model) == before


def test_the_engine_follows_a_sparse_stream_that_widens():
    X, y = waves(200)
    X[:100, 2] = 0
    early, late = batch_of(CSR(X[:100, :2])), batch_of(CSR(X[100:]))
    learner = OnlineMachine.empty(Kernel("rbf", 0.5), 0, early)
    learner, _ = learner.update(Examples(early, y[:100], np.ones(100), 0), Options(), 500, 8)
    learner = learner.widened(3)
    learner, _ = learner.update(Examples(late, y[100:], np.ones(100), 0), Options(), 500, 8)
    expected = stream(SVR(gamma=0.5, epsilon=0), CSR(X), y, 100).predict(X[100:])
    assert_allclose(learner.machine.predict(late), expected)


def test_the_engine_needs_no_scikit_learn():
    code = "import sys, hingeline.engine.online_machine; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("model", "n_classes"), [(SVC(class_weight="balanced", budget=80), 3), (SVR(budget=80), None)]
)
def test_partial_fit_resumes_exactly(model, n_classes, start, layout, tmp_path):
    X, y = waves(500, n_classes)
    X, model = layout(X), clone(model)
    if start == "fit":
        model.fit(X[:200], y[:200])
    else:
        stream(model, X[:200], y[:200], 100, n_classes)
    hingeline.save(model, tmp_path / "model")
    twins = hingeline.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    stream(model, X[200:], y[200:], 150)
    for twin in twins:
        assert_array_equal(outputs(stream(twin, X[200:], y[200:], 150), X), outputs(model, X))
        assert_array_equal(twin.support_, model.support_)


X, Y = waves(200, 3)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SVC(probability=True), X),
        (SVC(kernel="precomputed"), X @ X.T),
        (SVR(epsilon=9), CSR(X)),
        (SVR(kernel="linear"), CSR(X)),
        (LocalSVC(cell_size=10), X),
        (LocalSVR(cell_size=50), CSR(X)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_loaded_model_answers_alike(model, rows, tmp_path):
    hingeline.save(model.fit(rows, Y), tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    for method in "predict", "decision_function", "predict_proba":
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))


def test_a_callable_kernel_cannot_be_saved(tmp_path):
    with pytest.raises(TypeError, match="kernel"):
        hingeline.save(SVC(kernel=lambda A, B: A @ B.T).fit(X, Y), tmp_path / "model")


@pytest.mark.parametrize("local", [False, True])
def test_an_altered_state_is_refused(local):
    model = LocalSVC(C=1.0, gamma=1.0, cell_size=150, random_state=0) if local else SVC()
    content, tensors = saving.pack(model.fit(X, Y) if local else stream(model, X, Y, 200, 3))
    names = [name for name in tensors if ".state." in name and tensors[name].size]
    assert len(names) > 7
    for name in names:
        tensor = tensors[name]
        with pytest.raises(ValueError):
            wrong = np.full_like(tensor, np.nan if tensor.dtype.kind == "f" else -1)
            saving.unpack(content, tensors | {name: wrong})
