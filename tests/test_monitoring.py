"""Validation, history, printing and callbacks."""

import pickle

import numpy as np
import pytest
from models import SCHEDULE, assert_same_model, default
from numpy.testing import assert_allclose
from optimum import Problem, targets_for
from sklearn.base import clone
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from strategies import CSR, DENSE, make_rows, make_targets, make_weights

from hingeline import LinearSVC, LinearSVR, SGDRanker
from hingeline.engine.dual import solve

pytestmark = pytest.mark.usefixtures("by_epochs")

X = make_rows(260, 30, density=0.8)
NOISY = X + make_rows(*X.shape, seed=3)
y = make_targets(NOISY, 3)
either_rule = pytest.mark.parametrize("rule", [{}, SCHEDULE], ids=["auto", "named"])
every_model = pytest.mark.parametrize(
    "model",
    [
        *map(default, ["hinge", "multinomial", "squared_error"]),
        default("hinge", **SCHEDULE),
        LinearSVC(random_state=0),
        LinearSVR(random_state=0),
        SGDRanker(random_state=0),
    ],
    ids=["hinge", "multinomial", "regressor", "named", "svc", "svr", "ranker"],
)


class Recorder:
    """Notes each hook, and asks to stop after so many epochs."""

    def __init__(self, limit=None):
        self.limit, self.events, self.models = limit, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append("end")
        if context.task_name == "epoch":
            self.models.append(fitted_estimator)
        return len(self.models) == self.limit


@either_rule
@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_validation_rows_choose_the_best_epoch(rule, layout, n_classes):
    y, weights = make_targets(NOISY, n_classes), make_weights(200)
    model = default("hinge" if n_classes else "squared_error", **rule)
    model.fit(layout(X[:60]), y[:60], X_val=layout(X[60:]), y_val=y[60:], sample_weight_val=weights)
    scores = model.history_["validation_score"]
    assert len(scores) == len(model.history_["objective"]) == model.n_iter_
    assert np.ptp(scores) > 0
    assert model.score(X[60:], y[60:], weights) == pytest.approx(scores.max())


def test_the_best_epoch_is_of_all_the_classes_when_lanes_train_in_groups(monkeypatch):
    monkeypatch.setattr(solve, "LANE_MEMORY", 1)
    model = default("hinge").fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    assert model.score(X[60:], y[60:]) == pytest.approx(model.history_["validation_score"].max())


@pytest.mark.parametrize("loss", ["hinge", "multinomial", "squared_error", "poisson", "quantile"])
def test_early_stopping_ends_sooner_than_solving(loss):
    model = default(loss, tol=1e-9, early_stopping=True, n_iter_no_change=2).fit(X, y)
    assert len(model.history_["validation_score"]) == model.n_iter_
    assert model.n_iter_ < default(loss, tol=1e-9).fit(X, y).n_iter_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_val": X}, "y_val"),
        ({"y_val": y}, "X_val"),
        ({"X_val": X[:, :3], "y_val": y}, "features"),
        ({"X_val": X, "y_val": y[:5]}, "samples|rows"),
        ({"X_val": X * np.nan, "y_val": y}, "NaN"),
        ({"X_val": X, "y_val": y + 1}, "label"),
        ({"X_val": X, "y_val": y, "sample_weight_val": 0 * y}, "sample_weight_val"),
    ],
)
def test_bad_validation_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        default("hinge").fit(X, y, **arguments)


@pytest.mark.parametrize(
    "model",
    [*map(default, ["hinge", "poisson", "one_class"]), LinearSVC("l1", C=0.3), LinearSVR(C=3)],
    ids=repr,
)
def test_history_holds_the_objective_of_each_epochs_model(model):
    model, recorder, rows = clone(model).set_params(random_state=0), Recorder(), X[:, :5] + 2
    y, weights = targets_for(model, rows), make_weights(len(X))
    model.set_callbacks(recorder).fit(rows, y, sample_weight=weights)
    values = map(Problem(model, rows, y, weights).value_of, recorder.models)
    assert list(model.history_) == ["objective"]
    assert_allclose(model.history_["objective"], list(values), 1e-7)


@every_model
def test_watching_changes_nothing_and_each_epoch_is_told_of_once(model, capsys):
    quiet, recorder = clone(model).fit(X, y), Recorder()
    assert not capsys.readouterr().out
    watched = clone(model).set_params(verbose=1).set_callbacks(recorder).fit(X, y)
    assert_allclose(watched.coef_, quiet.coef_, 1e-12)
    assert len(capsys.readouterr().out.splitlines()) == quiet.n_iter_
    assert recorder.events == [
        "setup",
        "begin",
        *["begin", "end"] * quiet.n_iter_,
        "end",
        "teardown",
    ]


@every_model
def test_a_callback_stops_the_fit_at_the_model_that_it_saw(model):
    recorder = Recorder(limit=2)
    stopped = clone(model).set_callbacks(recorder).fit(X, y)
    assert stopped.n_iter_ == 2
    assert_allclose(stopped.predict(X), recorder.models[1].predict(X))
    assert (recorder.models[0].coef_ != stopped.coef_).any()


def test_callbacks_see_whole_models_when_lanes_train_in_groups(monkeypatch):
    monkeypatch.setattr(solve, "LANE_MEMORY", 1)
    recorder = Recorder()
    model = default("log_loss").set_callbacks(recorder).fit(X, y)
    assert_same_model(recorder.models[-1], model)
    stopped = default("log_loss").set_callbacks(Recorder(limit=2)).fit(X, y)
    assert stopped.coef_.any(axis=1).all()


def test_a_callback_that_raises_is_torn_down_and_leaves_the_model_unfitted():
    class Failing(Recorder):
        def on_fit_task_end(self, estimator, context):
            raise LookupError

    model = default("hinge").set_callbacks(failing := Failing())
    with pytest.raises(LookupError):
        model.fit(X, y)
    assert failing.events[-1] == "teardown"
    assert not hasattr(model, "coef_")


@either_rule
def test_scoring_monitor_follows_the_epochs_inside_a_pipeline(rule):
    monitor = ScoringMonitor(scoring="accuracy")
    model = default("log_loss", **rule).set_callbacks(monitor)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
    scores = [row["accuracy"] for row in monitor.get_logs().data if row["task_name"] == "epoch"]
    assert len(scores) == model.n_iter_
    assert scores[-1] == pipeline.score(X, y)
    assert_same_model(pickle.loads(pickle.dumps(model)), model)


def test_a_callback_stops_every_fit_of_a_search():
    class Impatient(Recorder):
        def on_fit_task_end(self, estimator, context):
            return True

    model = default("log_loss").set_callbacks(Impatient())
    search = GridSearchCV(model, {"alpha": [0.1, 1]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.n_iter_ == 1


@pytest.mark.parametrize(
    "wrap", [clone, lambda model: make_pipeline(model)], ids=["alone", "piped"]
)
def test_the_progress_bar_runs_to_its_end(wrap, capsys):
    pytest.importorskip("rich")
    wrap(default("log_loss")).set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert any("SGDClassifier" in line and "100%" in line for line in lines)
