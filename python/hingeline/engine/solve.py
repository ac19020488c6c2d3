"""`fit` to the optimum: groups of lanes, their epochs, and when to stop."""

from dataclasses import dataclass, field

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine import finish
from hingeline.engine.certificate import lower_bound
from hingeline.engine.dual import DualSolver, bytes_per_lane
from hingeline.engine.geometry import Geometry, survey
from hingeline.engine.monitor import BestEpoch, Observer, Validation, merge_history
from hingeline.engine.problem import (
    Experience,
    Fit,
    Problem,
    Weights,
    check_range,
    without_repeated_columns,
)
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings
from hingeline.engine.threads import map_jobs

LANE_MEMORY = 512 << 20  # bytes of per-lane state at any one time, unless one lane needs more
_FEWEST_EPOCHS_TO_LEVEL = 6
_FEWEST_EPOCHS_TO_FINISH = 10
_VISITS_OF_OVERHEAD = 2000  # an epoch's Python, in visits to a row
_ROUNDING = 1e-13
_USUAL_PATIENCE = 5


@dataclass
class _Outcome:
    objectives: list[float] = field(default_factory=list)
    best: BestEpoch = field(default_factory=BestEpoch)
    converged: bool = False
    duality_gap: float = 0.0


def fit(
    problem: Problem, settings: Settings, validation: Validation | None, observer: Observer | None
) -> Fit:
    batch = _training_batch(problem)
    problem.batch, n_lanes = batch, len(problem.lanes)
    rows = np.arange(batch.n_rows, dtype=np.int32)
    if batch.weights is not None:
        rows = rows[batch.weights > 0]
    if not settings.objective.l2 and settings.shuffle:
        rows = _by_content(batch, rows)
    needs_slots = problem.start is not None or settings.average_from < np.inf
    geometry = survey(batch, rows, problem.lanes, settings.objective, needs_slots)
    if validation is not None or observer is not None:
        problem.n_threads = 1  # they judge all the lanes together
    weights = Weights(np.zeros((n_lanes, batch.n_columns)), np.zeros(n_lanes))
    gradients = np.zeros(n_lanes)

    def solve(group: slice) -> _Outcome:
        solver = DualSolver(
            batch, rows, problem.lanes, group, settings.objective, geometry, problem.start
        )
        outcome = _run(solver, settings, int(problem.seeds[0]), weights, validation, observer)
        gradients[group] = solver.lane.dual_square
        if settings.certify:
            bound = (lower_bound(solver) / solver.divisor).sum()
            outcome.duality_gap = max(outcome.objectives[-1] - bound, 0.0)
        return outcome

    outcomes = map_jobs(solve, _groups(problem, settings, geometry), problem)
    history = merge_history([o.objectives for o in outcomes], [o.best.scores for o in outcomes])
    return Fit(
        weights,
        len(history["objective"]),
        all(outcome.converged for outcome in outcomes),
        history,
        experience=None if settings.certify else _experience(batch, len(rows), geometry, gradients),
        duality_gap=sum(o.duality_gap for o in outcomes) if settings.certify else None,
    )


def _training_batch(problem: Problem) -> Batch:
    """Held-out rows simply have no weight."""
    batch = without_repeated_columns(problem.batch)
    check_range(batch)
    if problem.held_out is None:
        return batch
    weights = np.where(problem.held_out, 0.0, 1.0 if batch.weights is None else batch.weights)
    return Batch(batch.matrix, batch.sparse).label(batch.targets, weights)


def _by_content(batch: Batch, rows: np.ndarray) -> np.ndarray:
    """Without L2 the optimum need not be unique. Which is found should not depend on row order."""
    direction = np.sin(np.arange(1.0, batch.n_columns + 1))
    try:
        keys = scores(batch, direction, np.zeros(1), rows).ravel()
    except _core.NotFinite:
        return rows  # the survey names the cause
    if batch.targets is not None:
        keys += batch.targets.reshape(batch.n_rows, -1)[rows, 0]
    return rows[np.argsort(keys)]


def _groups(problem: Problem, settings: Settings, geometry: Geometry) -> list[slice]:
    n_lanes = len(problem.lanes)
    if settings.objective.loss.couples_lanes:
        return [slice(0, n_lanes)]
    affordable = LANE_MEMORY // (problem.n_threads * bytes_per_lane(problem.batch, geometry))
    n_groups = -(-n_lanes // min(max(affordable, 1), _core.MOST_LANES))
    n_groups = min(max(n_groups, problem.n_threads), n_lanes)
    return [slice(g * n_lanes // n_groups, (g + 1) * n_lanes // n_groups) for g in range(n_groups)]


class _StoppingTest:
    """Stops each lane once its objective is within tol of the optimum."""

    def __init__(self, solver: DualSolver, settings: Settings, validated: bool):
        self.solver, self.tol = solver, max(settings.tol or 0, _ROUNDING)
        self.floor = solver.shared(solver.geometry.targets.constant_loss[solver.group]) / 1000
        self.values: list[np.ndarray] = []
        self.streak = np.zeros(len(self.floor))
        self.needed = 1 if validated else 1 + max(settings.patience - _USUAL_PATIENCE, 0)
        # Early stopping and averaging ask for a point on the path, not for its end.
        may_finish = not validated and settings.average_from == np.inf
        self.finish_at = np.full(
            len(self.floor), finish.cost_in_visits(solver) if may_finish else np.inf
        )
        self.last_chance = max(settings.max_epochs // 2, _FEWEST_EPOCHS_TO_FINISH)
        self.spent = np.zeros(len(self.floor))

    def apply(self, epoch: int, value: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """Return the objective, which finishing a lane may have lowered."""
        solver, lane = self.solver, self.solver.lane
        allowed = self.tol * np.maximum(np.abs(value), self.floor)
        optimal = excess <= allowed
        self.values.append(value)
        if solver.geometry.moments is not None:
            # The excess is then partly a guess. A large last gain shows it up; and it is too gloomy
            # if the whole second half of the epochs has gained next to nothing.
            optimal &= epoch > 1 and np.abs(self.values[-2] - value) <= 10 * allowed
            if epoch >= _FEWEST_EPOCHS_TO_LEVEL:
                levelled = np.abs(self.values[epoch // 2 - 1] - value) <= allowed
                optimal |= levelled & (excess <= 30 * allowed)
        self.streak = (self.streak + 1) * optimal
        lane.active[self.streak >= self.needed] = 0
        # Switching when the steps have cost as much as a finish would is never far from the best.
        self.spent += lane.visits + len(solver.order) + _VISITS_OF_OVERHEAD
        if epoch < _FEWEST_EPOCHS_TO_FINISH:
            return value
        due = self.finish_at < (np.inf if epoch >= self.last_chance else self.spent)
        due &= (lane.active > 0) & ~optimal
        self.finish_at[due] = np.inf
        done = [
            k
            for k in np.flatnonzero(due).tolist()
            if finish.finish(solver, k, self.floor[k], min(self.tol, 1e-8))
        ]
        if done:
            value, _ = solver.evaluate()
            lane.active[done] = 0
        return value


def _run(
    solver: DualSolver,
    settings: Settings,
    seed: int,
    model: Weights,
    validation: Validation | None,
    observer: Observer | None,
) -> _Outcome:
    """Train the solver's lanes, and write them into the model."""
    outcome, test = _Outcome(), _StoppingTest(solver, settings, validation is not None)
    n_problems = 1 if settings.objective.loss.couples_lanes else len(solver.lanes)

    def publish(weights: Weights) -> Weights:
        model.coef[solver.group], model.intercept[solver.group] = weights
        return model

    def snapshot() -> Weights:
        coef, intercept = publish(solver.weights())
        return Weights(coef.copy(), intercept.copy())

    for epoch in range(1, settings.max_epochs + 1):
        if solver.batch.cancelled:
            raise KeyboardInterrupt
        averaging = (epoch - 1) * len(solver.order) >= settings.average_from
        solver.epoch(seed, settings.shuffle, restart_mean=not averaging)
        solver.core.swap_mean()
        value, excess = solver.evaluate()
        if not np.isfinite(value).all():
            raise _core.NotFinite
        if settings.tol is not None:
            value = test.apply(epoch, value, excess)
        outcome.objectives.append(float((value / solver.divisor)[:n_problems].sum()))
        stop = outcome.converged = not solver.lane.active.any()

        score = None
        if validation is not None:
            weights = solver.weights()
            outcome.best.offer(score := validation.score(weights, solver.lanes), weights)
            if settings.tol is not None and outcome.best.stalled(settings.tol, settings.patience):
                stop = outcome.converged = True
        if observer is not None:
            stop |= observer(outcome.objectives[-1], score, snapshot)
        if stop or epoch == settings.max_epochs:
            break
        solver.core.swap_mean()  # back, in the lanes that go on
    publish(outcome.best.weights or Weights(solver.coef, solver.intercept()))
    return outcome


def _experience(batch: Batch, n_rows: int, geometry: Geometry, gradients: np.ndarray) -> Experience:
    weight = float(n_rows if batch.weights is None else batch.weights.sum())
    targets, moments = geometry.targets, geometry.moments
    squared_gradients = gradients * targets.weight / n_rows
    lanes = np.stack([targets.weight, targets.mean, targets.variance, squared_gradients], axis=1)
    if moments is None:
        return Experience(n_rows, weight, batch.n_entries / batch.n_rows, None, lanes)
    columns = np.stack([geometry.frame.centre_by_column(batch.n_columns), *moments])
    columns[1:] *= weight
    return Experience(n_rows, weight, float(moments.density.sum()), columns, lanes)
