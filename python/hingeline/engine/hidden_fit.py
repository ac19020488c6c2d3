"""`fit` with a hidden layer: epochs of the streaming rule, until they stop paying."""

from dataclasses import replace
from functools import partial

import numpy as np

from hingeline import _core
from hingeline._core import Batch, NotFinite
from hingeline.engine import row_losses
from hingeline.engine.adaptive import checked
from hingeline.engine.dual.geometry import describe_targets
from hingeline.engine.hidden import HiddenLearner, Network
from hingeline.engine.maps.expansion import spread
from hingeline.engine.monitor import Observer, Validation, merge_history
from hingeline.engine.problem import Fit, Problem, Weights, targets_and_weights
from hingeline.engine.settings import Objective, Settings

_MOST_ROWS_TO_JUDGE = 1 << 16
# A layer may take some thousands of steps to leave a plateau, however few rows they go over.
_FEWEST_STEPS_TO_STALL = 5000


class Snapshot(Weights):
    """The linear weights after an epoch, with the learner that has the rest of the model."""

    learner: HiddenLearner

    @classmethod
    def of(cls, learner: HiddenLearner) -> "Snapshot":
        snapshot = cls(*learner.weights())
        snapshot.learner = learner.copy()
        return snapshot


def fit(
    learner: HiddenLearner,
    problem: Problem,
    settings: Settings,
    validation: Validation | None,
    observer: Observer | None,
) -> Fit:
    """Trains `learner` in place. With validation, the result is its best epoch."""
    batch, lanes = checked(problem.batch), problem.lanes
    trained = np.ones(batch.n_rows, bool) if problem.held_out is None else ~problem.held_out
    rows = np.flatnonzero(trained & (batch.weights is None or batch.weights > 0)).astype(np.int32)
    gauge = _Gauge(batch, spread(rows, _MOST_ROWS_TO_JUDGE), lanes, settings.objective)
    patience = max(settings.patience, _FEWEST_STEPS_TO_STALL // len(rows))
    objectives: list[float] = []
    scores: list[float] = []
    records: list[float] = []  # the best merit so far, by epoch
    best, converged, stop = learner, False, False
    learner.average_from(settings.average_from)
    while not (converged or stop) and (epoch := len(objectives)) < settings.max_epochs:
        order = rows
        if settings.shuffle:
            order = rows[_core.permutation(len(rows), int(problem.seeds[0]), epoch)]
        learner.follow(batch, lanes, order, revisits=epoch > 0)
        network = learner.network()
        objectives.append(gauge.objective(network))
        score = None if validation is None else _score(validation, network, lanes)
        merit = -objectives[-1] / gauge.constant if score is None else score
        records.append(max([merit, *records[-1:]]))
        if score is not None:
            scores.append(score)
            best = learner.copy() if score == records[-1] else best
        if settings.tol is not None and epoch >= patience:
            converged = records[-1] - records[-1 - patience] <= settings.tol
        if observer is not None:
            stop = observer(objectives[-1], score, partial(Snapshot.of, learner))
    history = merge_history([objectives], [scores])
    return Fit(best.weights(), len(objectives), converged, history, best)


def _labels_of(batch: Batch, rows: np.ndarray | None, values: np.ndarray) -> Batch:
    """A batch of these values, with the targets and weights of the listed rows."""
    chosen = slice(None) if rows is None else rows
    weights = None if batch.weights is None else batch.weights[chosen]
    return Batch(values, False).label(batch.targets[chosen], weights)


def _score(judge: Validation, network: Network, lanes: np.ndarray) -> float:
    scores = _labels_of(judge.batch, judge.rows, network.scores(judge.batch, judge.rows))
    as_they_are = Weights(np.eye(len(lanes)), np.zeros(len(lanes)))
    return replace(judge, batch=scores, rows=None).score(as_they_are, lanes)


class _Gauge:
    """Measures the objective, always on the same rows."""

    def __init__(self, batch: Batch, rows: np.ndarray, lanes: np.ndarray, goal: Objective):
        self.batch, self.goal = batch, goal
        self.rows = None if len(rows) == batch.n_rows else rows
        labels = _labels_of(batch, rows, np.zeros((len(rows), 1)))
        self.y, weights = targets_and_weights(labels, lanes)
        targets = describe_targets(labels, lanes, goal)
        totals = np.where(targets.weight > 0, targets.weight, 1.0)
        self.shares = weights / totals
        self.constant = float((targets.constant_loss / totals).sum()) or 1.0

    def objective(self, network: Network) -> float:
        losses = row_losses.values(self.goal.loss, self.y, network.scores(self.batch, self.rows))
        value = float(np.vdot(self.shares, losses))
        for weights in (network.linear.coef, network.layer.outputs):
            value += self.goal.l1 * np.abs(weights).sum() + self.goal.l2 / 2 * (weights**2).sum()
        if not np.isfinite(value):
            raise NotFinite
        return value
