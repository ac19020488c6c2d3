"""SGDClassifierCV and SGDRegressorCV against separate fits, and what held-out labels may do."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from models import assert_same_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from strategies import CSR, DENSE, LAYOUTS, make_rows, seeds

import hingeline
from hingeline import SGDClassifier, SGDClassifierCV, SGDRegressor, SGDRegressorCV, _core
from hingeline._core import Batch
from hingeline.engine import threads
from hingeline.engine.dual import finish, solve
from hingeline.engine.selection import path as selection
from hingeline.engine.selection.folds import Fold

N = 150
ALPHAS = [0.3, 0.02]
X = make_rows(N, 6, 0.7)
rng = np.random.default_rng(0)
SIGNALS = X @ rng.standard_normal((6, 3)) + rng.standard_normal((N, 3))
TARGETS = {
    "binary": SIGNALS[:, 0] > 0.5,
    "classes": np.array(["a", "b", "c"])[SIGNALS.argmax(axis=1)],
    "labels": (SIGNALS > 0.5).astype(int),
    "real": np.abs(SIGNALS[:, 0] + 3),
    "reals": np.abs(SIGNALS[:, :2] + 3),
}
WEIGHTS = rng.choice([0, 0.5, 1, 3], N)
GROUPS = np.arange(N) // 10
SPLITTERS = {
    "folds": ms.KFold(3, shuffle=True, random_state=0),
    "partial": ms.ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
    "time": ms.TimeSeriesSplit(2),
    "many": ms.RepeatedKFold(n_splits=3, n_repeats=4, random_state=0),
    "bootstrap": [(rng.integers(100, size=120), rng.integers(100, N, size=40)) for _ in range(2)],
    "mixed": [
        (GROUPS < 9, GROUPS >= 9),
        (np.r_[:80, :20], [-1, -2, 90]),
        (np.r_[40:N], np.r_[:60]),
    ],
}
CASES = [
    ("binary", {}),
    ("binary", {"loss": "log_loss", "class_weight": "balanced", "penalty": "elasticnet"}),
    ("binary", {"loss": "multinomial", "class_weight": "balanced"}),
    ("binary", {"loss": "squared_hinge", "fit_intercept": False}),
    ("classes", {"class_weight": "balanced"}),
    ("classes", {"loss": "multinomial", "class_weight": {"a": 3}}),
    ("labels", {"loss": "modified_huber", "class_weight": "balanced"}),
    ("real", {"penalty": "l1"}),
    ("real", {"loss": "epsilon_insensitive", "epsilon": 0.3}),
    ("real", {"loss": "poisson"}),
    ("reals", {"loss": "huber", "positive": True}),
]


def classes_for(task):
    regression = task.startswith("real")
    return (SGDRegressorCV, SGDRegressor) if regression else (SGDClassifierCV, SGDClassifier)


def listed(cv, n_rows=N):
    splits = cv.split(np.arange(n_rows)) if hasattr(cv, "split") else cv
    return [tuple(np.arange(n_rows)[rows] for rows in split) for split in splits]


def fold_models(search, X, y, **arguments):
    """Each lane's weights and intercepts, by alpha and then fold."""
    found = {}

    def record(model, X, y):
        weights = np.c_[np.atleast_2d(model.coef_), model.intercept_]
        found.setdefault(model.alpha, []).append(weights)
        return 0.0

    search.set_params(scoring=record, prune=False, random_state=0).fit(X, y, **arguments)
    return found


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # at such a tol
@given(
    case=st.sampled_from(CASES),
    splitter=st.sampled_from(sorted(SPLITTERS)),
    layout=st.sampled_from(LAYOUTS),
    weighted=st.booleans(),
    seed=seeds,
)
def test_each_folds_score_is_that_of_a_separate_fit(
    cpu_path, case, splitter, layout, weighted, seed
):
    (task, given), cv = case, SPLITTERS[splitter]
    (Search, Model), y, rows = classes_for(task), TARGETS[task], layout(X)
    given = given | {"tol": 1e-8, "random_state": seed % 2**32}
    weights = WEIGHTS + (splitter == "mixed") if weighted else np.ones(N)
    search = Search(alphas=ALPHAS, cv=cv, **given).fit(rows, y, weights if weighted else None)
    for k, (train, test) in enumerate(listed(cv)):
        models = [
            Model(alpha=alpha, **given).fit(rows[train], y[train], sample_weight=weights[train])
            for alpha in ALPHAS
        ]
        expected = [model.score(rows[test], y[test], weights[test]) for model in models]
        assert_allclose(search.cv_results_[f"split{k}_test_score"], expected, 2e-3, 2e-3)
    best = Model(**given | search.best_params_)
    assert_same_model(search, best.fit(rows, y, sample_weight=weights if weighted else None))


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("splitter", ["folds", "time", "bootstrap"])
@pytest.mark.parametrize(("task", "given"), CASES, ids=str)
def test_held_out_labels_leave_a_lanes_weights_alone(task, given, splitter, layout):
    cv, y = SPLITTERS[splitter], TARGETS[task]
    search = classes_for(task)[0](alphas=[0.3, 1e-3], cv=cv, **given)
    changed, (_, test) = y.copy(), listed(cv)[0]
    changed[test] = 5 * y[test] + 7 if task.startswith("real") else y[0]
    before, after = (fold_models(search, layout(X), t, sample_weight=WEIGHTS) for t in (y, changed))
    for alpha, lanes in before.items():
        assert_array_equal(after[alpha][0], lanes[0])
        assert splitter == "bootstrap" or not np.array_equal(after[alpha][1], lanes[1])


def test_held_out_labels_do_not_reach_the_second_order_finish(monkeypatch):
    finished, original = [], finish.finish
    monkeypatch.setattr(finish, "finish", lambda *args: finished.extend(args[1]) or original(*args))
    search = SGDClassifierCV(alphas=[1e-3], cv=ms.KFold(3), penalty="l1", tol=1e-9, max_iter=30)
    y = TARGETS["binary"]
    before, after = (fold_models(search, X, t)[1e-3] for t in (y, y ^ (np.arange(N) < N / 3)))
    assert len(finished) >= 6
    assert_array_equal(after[0], before[0])


def test_the_classifiers_grid_ignores_the_labels():
    y = TARGETS["binary"]
    one, other = (SGDClassifierCV(cv=2, penalty="l1").fit(X, t) for t in (y, np.arange(N) < 5))
    assert one.cv_results_["params"] == other.cv_results_["params"]


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("oddity", ["outlier", "constant", "trend"])
def test_held_out_rows_of_x_do_not_hold_a_fold_back(oddity, layout):
    rows, y = make_rows(3000, 4), np.random.default_rng(1).standard_normal(3000)
    y += rows.sum(axis=1)
    if oddity == "outlier":
        rows[0, 0] = 1e6
    else:
        rows[:1000, 0] = 500 + (oddity == "trend") * rows[:1000, 0]
        rows[1000:, 0] = 100 + (oddity == "trend") * rows[1000:, 0]
    lanes = fold_models(SGDRegressorCV(alphas=[1e-4], cv=3), layout(rows), y)[1e-4]
    alone = SGDRegressor(tol=1e-8).fit(rows[1000:], y[1000:])
    assert_allclose(lanes[0][0, :-1], alone.coef_, atol=0.1)
    assert oddity != "constant" or lanes[0][0, 0] == 0


@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        *(("classes", name) for name in ("accuracy", "neg_log_loss", "f1_macro", "roc_auc_ovr")),
        ("binary", "roc_auc"),
        ("labels", "accuracy"),
        *(
            (task, f"neg_{name}_error")
            for task in ("real", "reals")
            for name in ("mean_squared", "root_mean_squared", "mean_absolute")
        ),
        ("reals", "r2"),
    ],
)
def test_results_are_those_of_grid_search(task, scoring):
    (Search, Model), y = classes_for(task), TARGETS[task]
    losses = ["squared_error", "poisson"] if Model is SGDRegressor else ["log_loss"]
    given, searched = {"tol": 1e-9, "penalty": "elasticnet"}, {"cv": 3, "scoring": scoring}
    ours = Search(alphas=ALPHAS, losses=losses, l1_ratios=[0, 0.5], **given, **searched)
    grid = {"alpha": ALPHAS, "loss": losses, "l1_ratio": [0.0, 0.5]}
    theirs = ms.GridSearchCV(Model(**given), grid, **searched).fit(X, y, sample_weight=WEIGHTS)
    ours.fit(X, y, sample_weight=WEIGHTS)
    for name, expected in theirs.cv_results_.items():
        if name.endswith("_time"):
            continue
        assert type(actual := ours.cv_results_[name]) is type(expected)
        if name.startswith(("param", "rank")):
            assert_array_equal(actual, expected, strict=True)
        else:
            assert_allclose(actual, expected, 1e-3, 1e-4)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), 1e-3)


def test_epsilons_multiply_only_the_losses_that_have_one():
    search = SGDRegressorCV(
        alphas=[0.1], losses=["squared_error", "huber"], epsilons=[0.5, 2], l1_ratios=[0.5]
    ).fit(X, TARGETS["real"])
    assert search.cv_results_["param_epsilon"].tolist() == [None, 0.5, 2]
    assert len(set(search.cv_results_["mean_test_score"])) == 3
    assert search.best_params_["penalty"] == search.best_estimator_.penalty == "elasticnet"


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_scorer_gets_the_frames_rows_and_the_metadata_that_it_names(library):
    frame, y, seen = (
        library.DataFrame(dict(zip("abcdef", X.T, strict=True))),
        TARGETS["classes"],
        [],
    )

    def scorer(model, rows, y, groups, sample_weight):
        seen.append((type(rows), np.asarray(rows), groups, sample_weight))
        return model.score(rows, y)

    cv = ms.GroupKFold(3)
    search = SGDClassifierCV(alphas=[0.1], cv=cv, scoring=scorer).fit(
        frame, y, WEIGHTS, groups=GROUPS
    )
    for (kind, *parts), (_, test) in zip(seen, cv.split(X, y, GROUPS), strict=True):
        assert kind is type(frame)
        for part, whole in zip(parts, (X, GROUPS, WEIGHTS), strict=True):
            assert_array_equal(part, whole[test])
    assert_array_equal(search.feature_names_in_, list("abcdef"))


def test_a_metric_without_weights_is_not_given_any():
    search = SGDRegressorCV(alphas=[0.1], scoring=get_scorer("neg_max_error"))
    assert search.fit(X, TARGETS["real"], WEIGHTS).best_score_ < 0


def test_groups_are_routed_through_a_pipeline():
    search, y = SGDRegressorCV(alphas=ALPHAS, cv=ms.LeaveOneGroupOut()), TARGETS["real"]
    with sklearn.config_context(enable_metadata_routing=True):
        make_pipeline(StandardScaler(), search.set_fit_request(groups=True)).fit(
            X, y, groups=GROUPS
        )
    assert search.n_splits_ == 15


def test_mostly_empty_columns_are_back_in_place_for_the_scorer():
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices * 3000, narrow.indptr), (N, 1 << 15))
    search = SGDRegressorCV(alphas=ALPHAS, tol=1e-8, scoring="explained_variance")
    scores = [search.fit(rows, TARGETS["real"]).best_score_ for rows in (narrow, wide)]
    assert scores[0] == pytest.approx(scores[1], 1e-3)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(("n_jobs", "memory"), [(3, 1 << 29), (1, 1), (2, 40_000)])
def test_threads_and_a_memory_limit_change_no_lane(n_jobs, memory, layout, monkeypatch):
    search, y = (
        SGDClassifierCV("log_loss", alphas=[1, 0.1, 0.01], cv=4, tol=1e-10),
        TARGETS["classes"],
    )
    expected = fold_models(search, layout(X), y)
    monkeypatch.setattr(solve, "LANE_MEMORY", memory)
    for alpha, lanes in fold_models(search.set_params(n_jobs=n_jobs), layout(X), y).items():
        assert_allclose(lanes, expected[alpha], atol=1e-4)


def test_threads_share_the_lanes_of_large_dense_rows(monkeypatch):
    monkeypatch.setattr(threads, "FEWEST_ENTRIES", 100)
    monkeypatch.setattr(threads, "_ROWS_PER_COLUMN", 1)
    rounds, run = [], selection.map_jobs
    monkeypatch.setattr(selection, "map_jobs", lambda *a: rounds.append(list(a[1])) or run(*a))
    SGDClassifierCV(alphas=[0.01, 0.001], n_jobs=2).fit(X, X[:, 0] > np.median(X[:, 0]))
    # The sharded core knows nothing of the masks that keep held-out rows from a lane.
    assert [type(run.solver.core) for run in rounds[0]] == [_core.Dual] * 2


def test_the_best_model_goes_to_scikit_learn():
    search = SGDRegressorCV(alphas=2, cv=2).fit(X, TARGETS["real"])
    assert_allclose(search.to_sklearn().predict(X), search.predict(X))


def test_x_is_not_copied():
    rows = make_rows(4000, 600)
    search = SGDClassifierCV(alphas=[1, 0.1], max_iter=2, tol=None)
    tracemalloc.start()
    search.fit(rows, rows[:, 0] > 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes / 8


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-4, 1), (1e3, 1e5)])
@pytest.mark.parametrize("given", [{}, {"penalty": "l1"}, {"loss": "quantile"}], ids=str)
def test_the_grid_brackets_the_best_alpha_in_any_units(given, x_unit, y_unit):
    rows = make_rows(80, 40)
    y = rows[:, :3].sum(axis=1) + np.random.default_rng(1).standard_normal(80)
    search = SGDRegressorCV(cv=3, random_state=0, **given).fit(rows * x_unit, y * y_unit)
    assert 0 < search.best_index_ < 9
    assert search.best_score_ > search.cv_results_["mean_test_score"][[0, -1]].max() + 0.05


@pytest.mark.parametrize("scoring", [None, "explained_variance"])
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_alphas_that_overfit_are_dropped_and_the_others_are_untouched(layout, scoring, monkeypatch):
    monkeypatch.setattr(selection, "FEWEST_ENTRIES_TO_PRUNE", 0)
    rows = make_rows(400, 300, 0.2)
    y = rows.sum(axis=1) + 6 * np.random.default_rng(1).standard_normal(400)
    pruned, whole = (
        SGDRegressorCV(alphas=np.logspace(1, -4, 6), scoring=scoring, prune=prune, random_state=0)
        .fit(layout(rows), y)
        .cv_results_
        for prune in (True, False)
    )
    dropped, means = pruned["dropped"], pruned["mean_test_score"]
    assert dropped[-1] and not whole["dropped"].any()
    assert_array_equal(means[~dropped], whole["mean_test_score"][~dropped])
    assert pruned["rank_test_score"].argmin() == whole["rank_test_score"].argmin()
    assert np.isnan(means[dropped][1:]).all()
    assert (pruned["n_iter"][dropped] < whole["n_iter"][dropped]).all()


def test_a_class_too_rare_for_the_sample_of_training_rows_is_added_to_it():
    codes = np.array([0, 1, 2] + [0, 1] * 10, np.int32)
    batch = Batch(X[:23], False).label(codes, None)
    fold = Fold(0, np.arange(20, dtype=np.int32), np.arange(20, 23), np.empty(0), None)
    assert selection._training_sample(batch, fold).tolist() == [0, 6, 12, 18, 2]


def test_a_dip_that_is_not_overfitting_does_not_end_the_path(monkeypatch):
    monkeypatch.setattr(selection, "FEWEST_ENTRIES_TO_PRUNE", 0)
    rows, by_alpha = make_rows(60, 600), {1: 0.5, 0.1: 0.4, 0.01: 0.9}
    search = SGDRegressorCV(alphas=[*by_alpha], scoring=lambda model, X, y: by_alpha[model.alpha])
    assert search.fit(rows, rows[:, 0]).alpha_ == 0.01


@pytest.mark.parametrize(
    "cv", [3, ms.PredefinedSplit(GROUPS % 3), *SPLITTERS.values()], ids=lambda cv: type(cv).__name__
)
def test_saving_pickling_and_cloning(cv, tmp_path):
    y = TARGETS["classes"]
    search = SGDClassifierCV(alphas=np.array([0.1]), losses=["log_loss"], cv=cv, random_state=0)
    hingeline.save(search.fit(X, y), tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    for twin in loaded, pickle.loads(pickle.dumps(search)), clone(loaded).fit(X, y):
        assert_array_equal(twin.predict_proba(X), search.predict_proba(X))
        assert pd.DataFrame(twin.cv_results_).equals(pd.DataFrame(search.cv_results_))


def test_unconverged_folds_warn():
    with pytest.warns(ConvergenceWarning) as caught:
        SGDClassifierCV(alphas=ALPHAS, max_iter=1).fit(X, TARGETS["binary"])
    assert "2 of 2 candidates" in str(caught[0].message)


def with_value(value):
    rows = X.copy()
    rows[-1, 0] = value
    return rows


@pytest.mark.parametrize(
    ("given", "arguments", "message"),
    [
        ({"alphas": []}, {}, "'alphas'"),
        ({"alphas": [0.1, 0]}, {}, "'alphas'"),
        ({"losses": ["perceptron"]}, {}, "'losses'"),
        ({"penalty": None}, {}, "'penalty'"),
        ({"scoring": ["accuracy", "f1"]}, {}, "'scoring'"),
        ({"scoring": lambda *_: {"a": 1}}, {}, "one number"),
        ({"scoring": lambda *_: np.nan}, {}, "NaN for every candidate"),
        ({"epsilons": [0.1]}, {}, "epsilons needs a loss"),
        ({"l1_ratios": [0.1], "penalty": "l1"}, {}, "l1_ratios"),
        ({"cv": []}, {}, "no splits"),
        ({"cv": [([0, 1], [N])]}, {}, "test rows of split 0 must be"),
        ({"cv": [([], [1])]}, {}, "training rows of split 0 are empty"),
        ({"cv": ms.KFold(3)}, {"sample_weight": GROUPS > 4}, "sample weight of zero"),
        ({}, {"sample_weight": WEIGHTS - 0.1}, "negative"),
        ({}, {"groups": GROUPS[1:]}, "groups has the shape"),
        ({}, {"X": with_value(np.nan)}, "NaN"),
        ({"alphas": [1], "cv": ms.TimeSeriesSplit()}, {"X": CSR(with_value(np.inf))}, "infinity"),
        ({}, {"X": with_value(1e200)}, "too large"),
        ({"losses": ["hinge", "multinomial"]}, {"y": TARGETS["labels"]}, "1-D"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(given, arguments, message):
    search = SGDClassifierCV(alphas=3, cv=2).fit(X[:, :3], TARGETS["binary"])
    before = dict(vars(search.set_params(**given)))
    with pytest.raises(ValueError, match=message):
        search.fit(**{"X": X, "y": TARGETS["classes"]} | arguments)
    assert vars(search).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(search).items())
    assert search.n_features_in_ == 3
