"""SVC and SVR, against the conditions for an optimum and against scikit-learn."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
from children import in_a_child
from machine_reference import dense, kernel_values, model_violation, waves
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.utils import estimator_checks as checks
from strategies import CSR, DENSE, LAYOUTS, make_weights

import hingeline
from hingeline import SVC, SVR, LocalSVC, LocalSVR, _core
from hingeline.engine import arrays, platt
from hingeline.engine.pairs import pairing
from hingeline.engine.smo import small_classes

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -1.0},
]
TASKS = [("SVC", 2), ("SVC", 4), ("SVR", None)]


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda k: k["kernel"])
@pytest.mark.parametrize(("name", "n_classes"), TASKS)
def test_the_model_is_scikit_learns(name, n_classes, kernel, layout):
    X, y = waves(150, n_classes, n_columns=6)
    y = y + np.sign(X[:, 2]) * (n_classes is None)
    ours, theirs = (
        getattr(library, name)(C=3, tol=1e-7, **kernel).fit(layout(X), y)
        for library in (hingeline, svm)
    )
    assert_allclose(outputs(ours, layout(X + 0.1)), outputs(theirs, layout(X + 0.1)), atol=2e-4)
    assert_allclose(ours.predict(layout(X)), theirs.predict(layout(X)), atol=2e-4)
    for attribute in "support_", "n_support_", "shape_fit_", "fit_status_":
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), strict=True)
    linear = ("coef_",) * (kernel["kernel"] == "linear")
    for attribute in "support_vectors_", "dual_coef_", "intercept_", *linear:
        actual, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert type(actual) is type(expected)
        assert_allclose(dense(actual), dense(expected), atol=5e-3, strict=True)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert hasattr(ours, "coef_") == bool(linear)


@pytest.mark.parametrize(
    ("n_columns", "options"),
    [(3, {}), (3, {"cache_size": 0.05, "shrinking": False}), (60, {"cache_size": 2})],
    ids=str,
)
@pytest.mark.parametrize(("name", "n_classes"), TASKS[::2])
def test_many_rounds_end_at_the_optimum(cpu_path, name, n_classes, n_columns, options):
    X, y = waves(1100 if n_columns == 3 else 500, n_classes, n_columns)
    weights = make_weights(len(y))
    model = getattr(hingeline, name)(C=4, gamma=1 / n_columns, **options).fit(X, y, weights)
    assert model_violation(model, X, y, weights) <= 1.0001e-3


@pytest.mark.parametrize(("cache_size", "largest"), [(200, 600), (3, 224)])
def test_support_vectors_throughout_get_all_of_k_if_it_fits(monkeypatch, cache_size, largest):
    (X, y), sizes, steps = waves(600, 2, 60), [], _core.pair_steps
    monkeypatch.setattr(_core, "pair_steps", lambda K, *a: sizes.append(len(K)) or steps(K, *a))
    model = SVC(gamma=0.1, cache_size=cache_size).fit(X, y)
    assert model_violation(model, X, y, np.ones(600)) <= 1.0001e-3
    assert max(sizes) == largest and (len(sizes) == 2) == (largest == 600)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_any_layout_trains_and_is_predicted(layout):
    X, y = waves(90, 3)
    reference, model = SVC().fit(X, y), SVC().fit(layout(X), y)
    for scores in outputs(model, X), outputs(model, CSR(X)), outputs(reference, layout(X)):
        assert_allclose(scores, outputs(reference, X), atol=1e-7)


@pytest.mark.parametrize("model", [SVC(), SVR(), LocalSVC(), LocalSVR()], ids=str)
def test_a_weight_acts_like_copies_in_scikit_learns_checks(model):
    checks.check_sample_weight_equivalence_on_dense_data(type(model).__name__, model)
    checks.check_sample_weight_equivalence_on_sparse_data(type(model).__name__, model)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5.0}])
def test_class_weights(class_weight):
    X, y = waves(120, 4)
    y = np.array(list("abcc"))[y]
    ours, theirs = (
        library.SVC(class_weight=class_weight, tol=1e-7, decision_function_shape="ovo").fit(X, y)
        for library in (hingeline, svm)
    )
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-5)


def test_a_class_without_weight_is_never_predicted():
    X, y = waves(90, 3)
    model = SVC(gamma=1.0).fit(X, y, sample_weight=y != 1)
    assert_array_equal(model.predict(X), SVC(gamma=1.0).fit(X[y != 1], y[y != 1]).predict(X))
    assert_array_equal(y[model.support_], np.repeat([0, 1, 2], model.n_support_))


def test_ties_go_to_the_first_class_or_to_the_margins():
    (X, y), queries = waves(60, 5, noise=1), waves(2000, seed=1)[0]
    results = []
    for break_ties in False, True:
        ours, theirs = (
            library.SVC(tol=1e-8, break_ties=break_ties).fit(X, y).predict(queries)
            for library in (hingeline, svm)
        )
        assert_array_equal(ours, theirs)
        results.append(ours)
    assert (results[0] != results[1]).any()


@pytest.mark.parametrize(("name", "n_classes"), TASKS)
def test_precomputed_and_callable_kernels(name, n_classes):
    (X, y), queries = waves(600, n_classes), waves(30, seed=1)[0]
    model = getattr(hingeline, name)(gamma=0.5, tol=1e-8, cache_size=1)

    def rbf(A, B):
        return kernel_values("rbf", A, B, 0.5)

    expected = outputs(model.fit(X, y), queries)
    model.set_params(kernel="precomputed").fit(rbf(X, X), y)
    assert_allclose(outputs(model, rbf(queries, X)), expected, atol=1e-5)
    model.set_params(kernel=rbf).fit(X.tolist(), y)
    assert_allclose(outputs(model, queries.tolist()), expected, atol=1e-5)
    assert model.support_vectors_.size == 0 and not hasattr(model, "partial_fit")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_near_scikit_learns(n_classes):
    (X, y), queries = waves(600, n_classes, noise=0.5), waves(300, seed=1)[0]
    ours, theirs = (
        library.SVC(probability=True, random_state=0).fit(X, y) for library in (hingeline, svm)
    )
    p = ours.predict_proba(queries)
    assert_allclose(p.sum(axis=1), 1)
    assert abs(p - theirs.predict_proba(queries)).mean() < 0.015
    assert_allclose(ours.probA_, theirs.probA_, rtol=0.2)
    assert_array_equal(clone(ours).fit(X, y).predict_log_proba(queries), np.log(p))
    assert not hasattr(SVC(**svm.SVC().get_params()).fit(X, y), "predict_proba")


def test_coupling_recovers_consistent_probabilities():
    p, pairs = np.random.default_rng(0).dirichlet(np.ones(5), 20), pairing(5)
    log_odds = np.log(p[:, pairs.first] / p[:, pairs.second])
    assert_allclose(platt.probabilities(pairs, log_odds, np.array([[-1.0], [0]])), p, atol=1e-9)


def test_stopping_short_warns_and_names_the_cause():
    X, y = waves(300, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter=7"):
        model = SVC(max_iter=7).fit(X, y)
    assert model.fit_status_ == 1 and (model.n_iter_ == 7).all()
    with pytest.warns(ConvergenceWarning, match="rounding"):
        SVR(tol=1e-300).fit(*waves(40))


def test_a_regression_without_support_vectors():
    X = waves(10)[0]
    for layout in DENSE, CSR:
        assert_allclose(SVR().fit(layout(X), np.full(10, 3.0)).predict(X), 3)


X, Y = waves(30, 2)
BAD_FITS = {
    "NaN": ({}, np.where(X > 1, np.nan, X), Y, None),
    "infinity": ({}, sparse.csr_array(np.where(X > 1, np.inf, X)), Y, None),
    "overflows": ({}, X * 1e300, Y, None),
    "inconsistent numbers": ({}, X, Y[1:], None),
    "1d array": ({}, X, np.c_[Y, Y], None),
    "zero or negative weights": ({}, X, Y, -np.ones(30)),
    "'C' parameter": ({"C": 0}, X, Y, None),
}


@pytest.mark.parametrize("message", BAD_FITS)
@pytest.mark.parametrize("cls", [SVC, SVR, LocalSVC, LocalSVR])
def test_bad_input_names_its_cause_and_changes_nothing(cls, message):
    parameters, *data = BAD_FITS[message]
    model = cls(C=1.0, gamma=1.0).fit(X[:, :2], Y)
    expected = outputs(model, X[:, :2])
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(*data)
    assert_array_equal(outputs(model, X[:, :2]), expected)
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[np.inf, 0]])


def test_a_problem_beyond_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(arrays, "physical_memory", lambda: 2**30)
    rows = np.zeros((20_000, 1))
    with pytest.raises(MemoryError, match=r"needs 3\.0 GB.*built-in kernel"):
        SVR(kernel=lambda A, B: pytest.fail("was called")).fit(rows, rows[:, 0])
    with pytest.raises(MemoryError, match=r"of 20,000 classes needs.*GB.*LocalSVC"):
        SVC().fit(rows, np.arange(20_000))
    with pytest.raises(MemoryError, match="cell_size"):
        LocalSVR().fit(sparse.eye_array(10, 2**30, format="csr"), np.arange(10))


def test_memory_follows_cache_size():
    X, y = waves(3000, 2, n_columns=60)
    tracemalloc.start()
    SVC(cache_size=4, tol=0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20  # all of K would be 69 MB


def interrupt(model, n_rows):
    X, y = waves(n_rows, 2, noise=9)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        model.fit(X, y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [
        (SVC(kernel="linear", C=1e9), 100),
        (SVC(kernel="linear", C=np.inf), 100),
        (SVC(C=1e9), 100_000),
        (LocalSVC(C=1e10, gamma=0.01, n_jobs=2), 9000),
    ],
    ids=str,
)
def test_ctrl_c_stops_an_endless_fit(model, n_rows):
    in_a_child(interrupt, model, n_rows, seconds=20)


def test_iris_scores_as_in_scikit_learn():
    ours, theirs = (
        cross_val_score(library.SVC(gamma=0.7), *load_iris(return_X_y=True), cv=20).mean()
        for library in (hingeline, svm)
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_boston_scores_as_in_scikit_learn(real_data):
    data = real_data("boston")
    models = (library.SVR(C=20, gamma=0.001, epsilon=1) for library in (hingeline, svm))
    ours, theirs = (
        cross_val_score(model, scale(data.X), data.y, scoring="neg_mean_squared_error").mean()
        for model in models
    )
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize("n_rows", [60, 700])
def test_a_lopsided_kernel_matrix_trains_as_its_symmetric_part(n_rows):
    X, y = waves(n_rows, 2)
    K, noise = X @ X.T, np.random.default_rng(0).random((n_rows, n_rows))
    model = SVC(kernel="precomputed", tol=1e-6, max_iter=10**6)
    actual = model.fit(K + noise - noise.T, y).decision_function(K)
    assert_allclose(actual, model.fit(K, y).decision_function(K), atol=1e-4)


@pytest.mark.parametrize("steps", [3, 4096])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize(("largest", "per_strip"), [(256, 1 << 18), (256, 5000), (8, 1)])
def test_many_small_classes_are_solved_together_as_apart(
    cpu_path, monkeypatch, kernel, steps, largest, per_strip
):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((90, 4)), random.permutation(np.arange(90) % 12 % 9)
    X = np.exp(X @ X.T / 4) if kernel == "precomputed" else X
    weights = random.integers(0, 3, 90) * (y != 5)
    model = SVC(kernel=kernel, tol=1e-9, probability=True, random_state=0)
    monkeypatch.setattr(small_classes, "_LARGEST_CLASS", 0)
    apart = clone(model).fit(X, y, weights)
    monkeypatch.setattr(small_classes, "_MOST_STEPS", steps)
    monkeypatch.setattr(small_classes, "_LARGEST_CLASS", largest)
    monkeypatch.setattr(small_classes, "_VALUES_IN_CACHE", per_strip)
    model.fit(X, y, weights)
    assert_allclose(model.dual_coef_, apart.dual_coef_, atol=1e-6)
    assert_allclose(model.intercept_, apart.intercept_, atol=1e-6)
    assert_allclose(model.predict_proba(X), apart.predict_proba(X), atol=1e-5)
