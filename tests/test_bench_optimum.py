"""The benchmarks' reference solver, held to SciPy and scikit-learn on small problems."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM

from bench import cases, datasets, optimum
from bench.objective import constant_loss, objective
from bench.solve import solve

N, ALPHA = 200, 0.01
C = 1 / (N * ALPHA)
TIGHT = {"tol": 1e-9, "max_iter": 1_000_000}
LIBLINEAR = {"C": C, "random_state": 0, **TIGHT}
SQUARED_TUBE = "squared_epsilon_insensitive"

# The loss, our settings, and an estimator with the same objective.
PEERS = [
    ("hinge", {}, SVC(kernel="linear", C=C, **TIGHT)),
    ("hinge", {"intercept": "penalised"}, LinearSVC(loss="hinge", **LIBLINEAR)),
    ("squared_hinge", {"intercept": "none"}, LinearSVC(fit_intercept=False, **LIBLINEAR)),
    ("squared_hinge", {"intercept": "penalised", "l1_ratio": 1}, LinearSVC("l1", **LIBLINEAR)),
    ("log_loss", {}, LogisticRegression(C=C, **TIGHT)),
    ("squared_error", {"l1_ratio": 0.15}, ElasticNet(ALPHA, l1_ratio=0.15, **TIGHT)),
    ("epsilon_insensitive", {}, SVR(kernel="linear", C=C, epsilon=0, **TIGHT)),
    ("epsilon_insensitive", {"epsilon": 0.3}, SVR(kernel="linear", C=C, epsilon=0.3, **TIGHT)),
    (
        SQUARED_TUBE,
        {"intercept": "penalised", "epsilon": 0.3},
        LinearSVR(loss=SQUARED_TUBE, epsilon=0.3, **LIBLINEAR),
    ),
]


def generate(loss, wide=False):
    rng = np.random.default_rng(0)
    if wide:
        X = sp.random(N, 1200, density=0.02, format="csr", random_state=0)
    else:
        X = rng.standard_normal((N, 6)) + 0.5
        X[-50:] = X[:50]  # repeated rows take a path of their own
    y = X @ rng.standard_normal(X.shape[1]) + np.resize(rng.standard_normal(N - 50), N)
    return X, np.sign(y) if "hinge" in loss or loss == "log_loss" else y


def assert_optimal(value, lower_bound, reference):
    assert value == pytest.approx(reference, rel=1e-5)
    assert value - 1e-5 * abs(value) <= lower_bound <= reference + 1e-9 * abs(reference)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("loss", "settings", "peer"), PEERS)
def test_agrees_with_scikit_learn(loss, settings, peer, wide):
    X, y = generate(loss, wide)
    ours = solve(X, y, loss, ALPHA, **settings)
    peer.fit(X.toarray() if wide else X, y)
    penalised = settings.get("intercept") == "penalised"
    terms = loss, ALPHA, settings.get("l1_ratio", 0), penalised, settings.get("epsilon", 0)
    value = objective(X, y, ours.coef, ours.intercept, *terms)
    assert_optimal(value, ours.lower_bound, objective(X, y, peer.coef_, peer.intercept_, *terms))


@pytest.mark.parametrize("nu", [0.1, 0.5])
def test_one_class_agrees_with_libsvm(nu):
    X, y = generate("one_class")
    X += 3
    ours = solve(X, y, "one_class", nu)
    peer = OneClassSVM(kernel="linear", nu=nu, **TIGHT).fit(X)
    reference = objective(X, y, peer.coef_ / (nu * N), peer.intercept_ / (nu * N), "one_class", nu)
    value = objective(X, y, ours.coef, ours.intercept, "one_class", nu)
    assert_optimal(value, ours.lower_bound, reference)


def test_l1_hinge_on_badly_scaled_columns_agrees_with_a_linear_program():
    X, y = generate("hinge")
    scale = np.logspace(-6, 6, X.shape[1])
    ours = solve(X * scale, y, "hinge", ALPHA, l1_ratio=1)
    # The program keeps the unscaled columns and has the scales in its costs.
    margin, cost = y[:, None] * np.c_[X, np.ones(N)], np.append(ALPHA / scale, 0)
    program = linprog(
        np.r_[cost, cost, np.full(N, 1 / N)], -np.c_[margin, -margin, np.eye(N)], -np.ones(N)
    )
    value = objective(X * scale, y, ours.coef, ours.intercept, "hinge", ALPHA, 1)
    assert_optimal(value, ours.lower_bound, program.fun)


def test_constant_loss():
    y = np.array([0, 0, 0, 1, 2, 9])
    assert constant_loss(y, "squared_error") == pytest.approx(y.var() / 2)
    assert constant_loss(y, "epsilon_insensitive") == pytest.approx(2)
    assert constant_loss(y > 1, "hinge") == pytest.approx(2 / 3)
    assert constant_loss(y > 0, "log_loss") == pytest.approx(np.log(2))
    assert constant_loss(y, "hinge") == pytest.approx(2)  # summed over the four classes


def test_a_shifted_multiclass_case_shares_the_cached_optimum(tmp_path, monkeypatch):
    X, score = generate("squared_error")
    y = np.digitize(score, [-1, 1])
    toy = datasets.Dataset
    monkeypatch.setattr(cases, "load", lambda name: toy(name, "classification", X.copy(), y))
    monkeypatch.setattr(optimum, "CACHE", tmp_path)
    plain = optimum.optimum(cases.Case("toy", "hinge"))
    case = cases.Case("toy", "hinge", variation="shifted")
    assert plain.trusted
    assert optimum.is_cached(case)
    shifted = optimum.optimum(case)
    value = optimum.case_objective(case, *case.data(), shifted.coef, shifted.intercept)
    assert value == pytest.approx(plain.objective)


def test_case_names_are_unique():
    assert len({case.name for case in cases.ALL}) == len(cases.ALL)


def test_missing_data_names_the_file_and_its_publisher(tmp_path, monkeypatch):
    monkeypatch.setenv("HINGELINE_DATA", str(tmp_path))
    monkeypatch.setattr(datasets, "CACHE", tmp_path)
    with pytest.raises(datasets.MissingData, match=r"adult\.data\.gz.*Kohavi"):
        datasets.load("adult")
