"""What the displays draw, read back from their artists."""

import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.metrics import hinge_loss, log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeline import (
    SVC,
    LinearSVC,
    LocalSVC,
    RBFSampler,
    SGDClassifier,
    SGDOneClassSVM,
    SGDRegressor,
    files,
)
from hingeline.extras import require
from hingeline.plot import (
    DecisionBoundaryDisplay,
    RegularizationPathDisplay,
    TopWeightsDisplay,
    TrainingCurveDisplay,
    ValidationCurveDisplay,
)
from hingeline.plot.curves import draw_curves, save_curves

X, THREE = make_blobs(90, centers=[[0, 0], [4, 0], [1, 4]], random_state=0)
TWO = THREE == 1
ODD = [r"$\notmath{$", "_hidden"]  # the first cannot be drawn as mathtext; legends skip the second
FRAME = pd.DataFrame(X, columns=ODD)
ALPHAS = [1e-3, 1e-1, 10.0]


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


@pytest.fixture
def ax():
    return Figure(figsize=(3, 2), dpi=40).subplots()


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def bars(display):
    names = (label.get_text() for label in display.ax_.get_yticklabels())
    return dict(zip(names, (bar.get_width() for bar in display.bars_), strict=True))


def vertices(contours):
    return np.concatenate([path.vertices for c in contours for path in c.get_paths()])


def test_curves_reach_a_file_without_scikit_learn_or_pyplot(tmp_path):
    program = (
        "import sys; from hingeline.plot.curves import save_curves\n"
        "save_curves('c.png', {'a': ([1, 2], [3, 0])}, log_x=True, log_y=True)\n"
        "assert not {'sklearn', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'matplotlib.*pip install "hingeline\[plot\]"'):
        require("plot", "numpy", "matplotlib")


def test_a_failed_picture_leaves_the_old_file(tmp_path):
    (path := tmp_path / "c.png").write_bytes(b"old")
    with pytest.raises(ValueError, match="notmath"):
        save_curves(path, {"a": ([1], [1])}, line_kw={"marker": ODD[0]})
    assert path.read_bytes() == b"old"


def test_many_curves_name_the_best_and_keep_zeros_in_view(ax):
    curves = {str(k): ([1, 10], [k, k]) for k in range(30)}
    lines = draw_curves(ax, curves, log_x=True, log_y=True, best="29")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")
    assert legend(SimpleNamespace(ax_=ax)) == [*map(str, range(20)), "29"]
    assert lines[29].get_linewidth() > lines[0].get_linewidth()


def test_users_text_is_drawn_as_it_is():
    axes, y = iter(Figure(dpi=30).subplots(5)), np.array(ODD)[TWO * 1]
    model = SGDClassifier().fit(FRAME, y)
    searched = {"param_name": ODD[0], "params": [{ODD[0]: text} for text in ODD]}
    displays = [
        DecisionBoundaryDisplay.from_estimator(model, FRAME, y, grid_resolution=9, ax=next(axes)),
        RegularizationPathDisplay.from_estimator(
            model, FRAME, y, param_range=ALPHAS, ax=next(axes)
        ),
        TrainingCurveDisplay(steps=[1], scores=dict.fromkeys(ODD, [1])).plot(next(axes)),
        ValidationCurveDisplay(**searched, mean_scores=[1, 0], best_index=0).plot(next(axes)),
        TopWeightsDisplay.from_estimator(model, ax=next(axes)),
    ]
    displays[0].figure_.savefig(io.BytesIO())
    assert all(set(ODD) <= set(legend(display)) for display in displays[:3])


def test_without_axes_pyplot_gets_a_figure():
    from matplotlib import pyplot

    display = TopWeightsDisplay(weights=[1], names=["a"]).plot()
    assert display.ax_ is pyplot.gca() and display.figure_ is pyplot.gcf()
    pyplot.close(display.figure_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.coo_array, pd.DataFrame])
def test_training_curve_follows_the_rates_by_epoch_whatever_the_points(layout, ax):
    def curve(every):
        model = SGDRegressor(learning_rate=[0.01, 0, 0.002], shuffle=False)
        options = {"n_epochs": 3, "epoch_size": 50, "random_state": 0, "ax": ax}
        display = TrainingCurveDisplay.from_estimator(
            model, layout(X), THREE, param_grid={"alpha": [0.1, 1]}, every=every, **options
        )
        assert legend(display) == ["alpha=0.1", "alpha=1"]
        return dict(display.lines_[0].get_xydata().tolist())

    fine, coarse = curve(10), curve(40)
    assert list(coarse) == [40, 80, 120, 150]
    assert_allclose([fine[step] for step in coarse], list(coarse.values()))
    assert fine[40] != fine[50] == fine[100] != fine[110]  # the second epoch stands still


@pytest.mark.parametrize(
    ("model", "y", "scoring", "expected"),
    [
        (SGDClassifier(), TWO, "loss", lambda m, y: hinge_loss(y, m.decision_function(X))),
        (SGDClassifier("multinomial"), THREE, "loss", lambda m, y: log_loss(y, m.predict_proba(X))),
        (SGDClassifier("multinomial"), TWO, "loss", lambda m, y: log_loss(y, m.predict_proba(X))),
        (SGDRegressor(), THREE, "loss", lambda m, y: mean_squared_error(y, m.predict(X)) / 2),
        (SGDOneClassSVM(), None, "loss", lambda m, y: -m.decision_function(X).clip(None, 0).mean()),
        (SGDRegressor(), THREE, "r2", lambda m, y: m.score(X, y)),
        (SGDClassifier(), np.c_[TWO, THREE == 0], "accuracy", lambda m, y: m.score(X, y)),
        (SVC(), THREE.astype(str), "accuracy", lambda m, y: m.score(X, y)),
    ],
)
def test_training_curve_scores(model, y, scoring, expected, ax):
    def last(scoring):
        seeded = clone(model).set_params(random_state=0)
        options = {"n_epochs": 1, "every": 45, "random_state": 0, "ax": ax}
        display = TrainingCurveDisplay.from_estimator(seeded, X, y, scoring=scoring, **options)
        return display.lines_[0].get_ydata()

    assert_allclose(last(scoring), last(lambda m, _, y: expected(m, y)), rtol=1e-6)


def test_validation_curve_has_a_line_for_each_setting_of_the_rest(ax):
    grid = {"alpha": ALPHAS[::-1], "penalty": ["l1", "l2"], "tol": [0.01]}
    search = GridSearchCV(SGDClassifier(), grid, cv=2, scoring=["accuracy", "f1"], refit="f1")
    pipeline = make_pipeline(StandardScaler(), search).fit(X, TWO)
    display = ValidationCurveDisplay.from_estimator(pipeline, ax=ax)
    best = f"best: alpha={search.best_params_['alpha']:g}"
    assert legend(display) == ["penalty=l1", "penalty=l2", best]
    assert ax.get_xscale() == "log"
    expected = search.cv_results_["mean_test_f1"][1::2][::-1]
    assert_array_equal(display.lines_[1].get_xydata(), np.c_[ALPHAS, expected])


def test_validation_curve_marks_those_that_dropped_out(ax):
    search = HalvingGridSearchCV(SGDClassifier(), {"alpha": ALPHAS}, cv=2, min_resources=30)
    display = ValidationCurveDisplay.from_estimator(search.fit(X, TWO), ax=ax)
    alpha, scores = display.lines_[0].get_data()
    assert alpha[np.isfinite(scores)].tolist() == [search.best_params_["alpha"]]
    assert "dropped out" in legend(display)

    means = np.array([np.nan, 0.5, 0.7])
    results = {"params": [{"alpha": a} for a in ALPHAS], "mean_test_score": means}
    search = SimpleNamespace(cv_results_=results | {"std_test_score": means / 10})
    assert legend(ValidationCurveDisplay.from_estimator(search, ax=ax)) == [
        "dropped out",
        "best: alpha=10",
    ]
    search.cv_results_["dropped"] = np.array([True, False, True])
    display = ValidationCurveDisplay.from_estimator(search, ax=ax)
    assert_array_equal(display.lines_[0].get_ydata(), [np.nan, 0.5, np.nan])
    assert display.best_index == 1


def test_path_has_the_weights_of_separate_fits(ax):
    pipeline = make_pipeline(StandardScaler(), LinearSVC(random_state=0))
    display = RegularizationPathDisplay.from_estimator(
        pipeline, FRAME, THREE, param_range=ALPHAS, output=2, ax=ax
    )
    assert not hasattr(pipeline[0], "mean_")
    fits = [clone(pipeline).set_params(linearsvc__C=C).fit(X, THREE)[-1] for C in ALPHAS]
    assert (legend(display), ax.get_xlabel()) == (ODD[::-1], "C")
    assert_allclose(display.lines_[0].get_ydata(), [fit.coef_[2, 1] for fit in fits])


def test_top_weights_of_crosses_classes_and_pairs(ax):
    frame = pd.DataFrame(X, columns=["a", "b"])
    crossed = SGDRegressor(interactions=2, alpha=0).fit(frame, frame.a * frame.b - 3 * frame.b)
    shown = bars(TopWeightsDisplay.from_estimator(crossed, top=2, ax=ax))
    assert shown == pytest.approx({"a b": 1, "b": -3}, abs=0.02)
    model = SGDClassifier().fit(frame, THREE).sparsify()
    assert bars(TopWeightsDisplay.from_estimator(model, ax=ax))["b → 2"] == model.coef_[2, 1]
    pairs = SVC(kernel="linear").fit(frame, THREE)
    assert bars(TopWeightsDisplay.from_estimator(pairs, ax=ax))["a → 1 against 2"] == pytest.approx(
        pairs.coef_[2, 0]
    )


def test_top_weights_of_words(ax, tmp_path):
    texts, labels = ["good film", "bad film", "good play", "bad play"] * 5, ["yes", "no"] * 10
    pipeline = make_pipeline(CountVectorizer(), SGDClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"sgdclassifier__alpha": [0.1]}, cv=2).fit(texts, labels)
    assert list(bars(TopWeightsDisplay.from_estimator(search, top=2, ax=ax))) == ["good", "bad"]
    assert ax.get_xlabel() == "weight for yes"

    hashed = make_pipeline(HashingVectorizer(n_features=64), SGDClassifier()).fit(texts, labels)
    first = next(iter(bars(TopWeightsDisplay.from_estimator(hashed, ax=ax))))
    assert first == f"x{hashed[-1].coef_.argmax()}"

    lines = (f"{1 - 2 * (at % 2)} |w {text}" for at, text in enumerate(texts))
    (tmp_path / "a.vw").write_text("\n".join(lines))
    display = TopWeightsDisplay.from_estimator(files.train(tmp_path / "a.vw"), top=2, ax=ax)
    assert list(bars(display)) == ["w^good", "w^bad"]


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        SVC(C=10),
        LocalSVC(C=10, gamma=0.5),
        SGDClassifier(alpha=0.01, feature_map=RBFSampler(gamma=0.2), random_state=0),
        make_pipeline(StandardScaler(), SVC()),
    ],
)
def test_lines_lie_where_the_decision_is_zero_and_one(model, ax):
    model = clone(model).fit(X, TWO)
    display = DecisionBoundaryDisplay.from_estimator(model, X, TWO, grid_resolution=80, ax=ax)
    assert_allclose(model.decision_function(vertices(display.boundaries_)), 0, atol=0.02)
    decisions = model.decision_function(vertices(display.margins_))
    assert_allclose(abs(decisions), 1, atol=0.02)
    assert decisions.min() < 0 < decisions.max()
    margins = model.decision_function(X) * np.where(TWO, 1, -1)
    ringed = (X[:, None] == display.support_vectors).all(axis=2).any(axis=1)
    assert ringed[margins < 0.99].all() and not ringed[margins > 1.05].any()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("model", "n_margins"),
    [
        (SGDClassifier(), 3),
        (LinearSVC(multi_class="crammer_singer"), 3),
        (SVC(), 3),
        (SGDClassifier("log_loss"), 0),
        (LocalSVC(C=1, gamma=1), 0),
        (SGDOneClassSVM(), 0),
    ],
)
def test_regions_are_the_predictions(model, n_margins, frame, ax):
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    model = clone(model).fit(table, np.array(["p", "q", "r"])[THREE])
    before = model.get_params()
    display = DecisionBoundaryDisplay.from_estimator(model, table, grid_resolution=20, ax=ax)
    expected = model.predict(frame({"a": display.xx0.ravel(), "b": display.xx1.ravel()}))
    assert_array_equal(np.array(display.classes)[display.winners.ravel()], expected)
    assert (len(display.margins_), model.get_params()) == (n_margins, before)


def test_mistakes_are_named(ax):
    linear, kernel = SGDClassifier().fit(X, THREE), SVC().fit(X, TWO)
    for display, arguments, options, message in [
        (TopWeightsDisplay, [kernel], {}, "not a linear model"),
        (TopWeightsDisplay, [SGDClassifier()], {}, "not fitted"),
        (TopWeightsDisplay, [linear], {"output": 7}, "output=7"),
        (TopWeightsDisplay, [linear], {"feature_names": ["a"]}, "1 names"),
        (ValidationCurveDisplay, [linear], {}, "no cv_results_"),
        (DecisionBoundaryDisplay, [linear, np.c_[X, X]], {}, "2 columns, not 4"),
        (DecisionBoundaryDisplay, [SGDRegressor().fit(X, THREE), X], {}, "no classes"),
        (RegularizationPathDisplay, [linear, X, TWO], {"param_range": 5}, "param_range"),
        (TrainingCurveDisplay, [LinearSVC(), X, TWO], {}, "needs partial_fit"),
        (TrainingCurveDisplay, [kernel, X, TWO], {}, "Name a scorer"),
        (TrainingCurveDisplay, [linear, X, TWO], {"X_val": X}, "y_val"),
        (TrainingCurveDisplay, [linear, X, TWO], {"epoch_size": 91}, "epoch_size"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            display.from_estimator(*arguments, ax=ax, **options)
