"""`fit` through a feature map: at once if the result is small, or else mapping it every epoch."""

from dataclasses import replace

import numpy as np

from hingeline._core import Batch, NotFinite
from hingeline.engine import row_losses, scheduled
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.dual import solve
from hingeline.engine.dual.geometry import Targets, describe_targets
from hingeline.engine.limits import check_range
from hingeline.engine.maps import principal
from hingeline.engine.maps.expansion import MappedRows, spread, visiting_order
from hingeline.engine.monitor import BestEpoch, Observer, Validation, merge_history
from hingeline.engine.problem import Fit, Learner, Problem, Weights, targets_and_weights
from hingeline.engine.rows import take
from hingeline.engine.scheduled import Diverged, ScheduledLearner
from hingeline.engine.settings import Objective, Settings

HELD_BYTES = 144 << 20  # of mapped rows, up to which they are mapped once and kept
# Two models whose objectives differ by a share d are told apart by some multiple of 1 / d rows.
_ROWS_TIMES_TOL, _FEWEST_ROWS_TO_JUDGE = 64, 1 << 16
_USUAL_PATIENCE = 5
_LEAST_RATE = 1e-6  # below which "adaptive" stops instead of slowing down


def fit(
    mapped: MappedRows,
    problem: Problem,
    settings: Settings,
    validation: Validation | None,
    observer: Observer | None,
) -> Fit:
    checked, n_rows = mapped, mapped.batch.n_rows
    if validation is not None and validation.batch is not mapped.batch:
        checked = MappedRows(validation.batch, mapped.expansion, mapped.n_threads)
        n_rows += validation.batch.n_rows
    size, dtype = n_rows * mapped.row_bytes, None
    if size > HELD_BYTES and mapped.expansion.bounded and settings.rate == "auto":
        # Such features approximate their kernel far less well than float32 does them.
        size, dtype = n_rows * mapped.probe.n_columns * 4, np.float32
    if settings.certify:  # a duality gap takes the dual rule, which sweeps the rows many times
        what = f"Keeping {n_rows:,} rows of {mapped.probe.n_columns:,} mapped features"
        refuse_beyond_memory(size, what, "SGDClassifier and SGDRegressor map a block at a time.")
    elif size > HELD_BYTES:
        return _stream(mapped, checked, problem, settings, validation, observer)
    problem.batch = mapped.whole(dtype)
    if validation is not None:
        batch = problem.batch if checked is mapped else checked.whole(dtype)
        validation = replace(validation, batch=batch)
    rule = solve if settings.rate == "auto" else scheduled
    return rule.fit(problem, settings, validation, observer)


class _RowRule:
    """Epochs of the rule that partial_fit uses."""

    def __init__(self, mapped: MappedRows, problem: Problem, settings: Settings, rows: np.ndarray):
        self.mapped, self.lanes, self.rows, self.step = mapped, problem.lanes, rows, 1.0
        shape, by_column = (len(problem.lanes), mapped.probe.n_columns), mapped.probe.sparse
        self.learner: Learner = (
            AdaptiveLearner.starting_from(settings.objective, problem.start, shape, by_column, None)
            if settings.rate == "auto"
            else ScheduledLearner.starting_from(problem.start, *shape)
        )

    def epoch(self, settings: Settings, seed: int) -> None:
        if self.step > 1 and isinstance(self.learner, AdaptiveLearner):
            for block in self.mapped.blocks(visiting_order(self.rows, settings, seed)):
                self.learner.revisit(block, self.lanes)
        else:
            self.learner = self.mapped.sweep(
                self.learner, self.lanes, settings, self.rows, seed, self.step
            )
        self.step += len(self.rows)

    def weights(self) -> Weights:
        coef = np.empty(self.learner.shape)
        return Weights(coef, self.learner.report(coef))


def _stream(
    mapped: MappedRows,
    checked: MappedRows,
    problem: Problem,
    settings: Settings,
    validation: Validation | None,
    observer: Observer | None,
) -> Fit:
    batch, lanes, named = mapped.batch, problem.lanes, settings.rate != "auto"
    rows = mapped.rows() if problem.held_out is None else mapped.rows()[~problem.held_out]
    if not named:
        check_range(batch)
        rows = rows if batch.weights is None else rows[batch.weights[rows] > 0]
    targets = describe_targets(_labels(batch, rows), lanes, settings.objective)
    rule: principal.PrincipalRule | _RowRule = (
        principal.PrincipalRule(mapped, rows, lanes, settings.objective, targets, problem.start)
        if principal.suits(mapped, settings)
        else _RowRule(mapped, problem, settings, rows)
    )
    gauge = _Gauge(mapped, rows, lanes, settings, targets)
    objectives: list[float] = []
    best, converged, stop, calm_since = BestEpoch(), False, False, 0
    while not (converged or stop) and len(objectives) < settings.max_epochs:
        epoch = len(objectives)
        try:
            rule.epoch(settings.for_epoch(epoch), int(problem.seeds[0]) + (epoch << 32))
        except Diverged:
            raise Diverged(epoch + 1) from None
        weights = rule.weights()
        objectives.append(gauge.objective(weights))
        score = None if validation is None else _score(checked, validation, weights, lanes)
        best.offer(-objectives[-1] if score is None else score, weights)
        if settings.tol is not None and (named or validation is not None):
            waited = len(objectives) - calm_since >= settings.patience
            converged = waited and best.stalled(settings.tol, settings.patience)
        elif settings.tol is not None:
            converged = gauge.has_levelled(objectives, settings)
        if converged and settings.rate == "adaptive" and settings.eta0 > _LEAST_RATE:
            settings = replace(settings, eta0=settings.eta0 / 5)
            converged, calm_since = False, len(objectives)
        stop = observer is not None and observer(objectives[-1], score, rule.weights)

    if validation is not None and not (named and problem.held_out is not None):
        weights = best.weights or weights
    elif problem.start and not named and gauge.objective(problem.start) < objectives[-1]:
        weights = Weights(*map(np.array, problem.start))
    history = merge_history([objectives], [[] if validation is None else best.scores])
    result = Fit(weights, len(objectives), converged, history)
    if isinstance(rule, _RowRule):
        result.learner = rule.learner
    else:
        result.experience = rule.experience()
    return result


def _labels(batch: Batch, rows: np.ndarray) -> Batch:
    """The targets and weights of these rows, without their values."""
    blank = Batch(np.zeros((batch.n_rows, 1), np.float32), False)
    return take(blank.label(batch.targets, batch.weights), rows)


def _score(mapped: MappedRows, judge: Validation, weights: Weights, lanes: np.ndarray) -> float:
    """To the judge, the scores are rows and the model is the identity."""
    rows = mapped.rows() if judge.rows is None else judge.rows
    labels = _labels(mapped.batch, rows)
    scores = Batch(mapped.scores(weights, rows), False).label(labels.targets, labels.weights)
    identity = Weights(np.eye(len(lanes)), np.zeros(len(lanes)))
    return replace(judge, batch=scores, rows=None).score(identity, lanes)


class _Gauge:
    """Measures the objective on as many of the rows as tol needs, always the same ones."""

    def __init__(
        self,
        mapped: MappedRows,
        rows: np.ndarray,
        lanes: np.ndarray,
        settings: Settings,
        targets: Targets,
    ):
        self.mapped, self.lanes, self.goal = mapped, lanes, settings.objective
        needed = 0 if settings.tol is None else _ROWS_TIMES_TOL / max(settings.tol, 1e-12)
        if mapped.batch.weights is not None:  # uneven weights are worth fewer rows
            weights = np.abs(mapped.batch.weights[rows])
            needed *= np.mean(np.square(weights / weights.mean()))
        self.rows = spread(rows, max(int(needed), _FEWEST_ROWS_TO_JUDGE))
        weight = np.where(targets.weight > 0, targets.weight, 1.0)
        self.divisor = weight * len(self.rows) / len(rows)
        self.floor = float((targets.constant_loss / weight).sum()) / 1000

    def objective(self, weights: Weights) -> float:
        losses = np.zeros(len(self.lanes))
        for block, f in self.mapped.scored_blocks(weights, self.rows):
            y, shares = targets_and_weights(block, self.lanes)
            losses += np.einsum("ik,ik->k", shares, row_losses.values(self.goal.loss, y, f))
        value = float((losses / self.divisor).sum() + _penalty(self.goal, weights))
        if not np.isfinite(value):
            raise NotFinite
        return value

    def has_levelled(self, objectives: list[float], settings: Settings) -> bool:
        """If the excess falls as 1 / epochs, what is left is what the later half has gained."""
        last = len(objectives)
        first = last - max(settings.patience - _USUAL_PATIENCE, 0)
        allowed = (settings.tol or 0) * max(abs(objectives[-1]), self.floor)
        return first >= 2 and all(
            np.ptp(objectives[epoch // 2 - 1 : epoch]) <= allowed
            for epoch in range(first, last + 1)
        )


def _penalty(objective: Objective, weights: Weights) -> float:
    coef, intercept = weights
    norms = objective.l1 * np.abs(coef).sum() + objective.l2 / 2 * np.vdot(coef, coef)
    return float(norms + objective.intercept_cost * intercept.sum())
