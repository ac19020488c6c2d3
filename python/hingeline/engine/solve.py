"""`fit` to the optimum: groups of lanes, their epochs, and when to stop."""

from dataclasses import dataclass, field

import numpy as np

from hingeline import _core
from hingeline._core import Batch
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
_FEWEST_EPOCHS = 3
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


def _run(
    solver: DualSolver,
    settings: Settings,
    seed: int,
    model: Weights,
    validation: Validation | None,
    observer: Observer | None,
) -> _Outcome:
    """Train the solver's lanes, and write them into the model. A lane stops when it is optimal."""
    lane, group, outcome = solver.lane, solver.group, _Outcome()
    coupled = settings.objective.loss.couples_lanes
    floor = solver.geometry.targets.constant_loss[group] / 1000
    needed = 1 + max(settings.patience - _USUAL_PATIENCE, 0) * (validation is None)
    previous, streak = np.full(len(floor), np.inf), np.zeros(len(floor))

    def publish(weights: Weights) -> Weights:
        model.coef[group], model.intercept[group] = weights
        return model

    for epoch in range(1, settings.max_epochs + 1):
        if solver.batch.cancelled:
            raise KeyboardInterrupt
        averaging = (epoch - 1) * len(solver.order) >= settings.average_from
        solver.epoch(settings.shuffle, seed + (epoch << 32), restart_mean=not averaging)
        solver.core.swap_mean()
        value, excess = solver.evaluate()
        if not np.isfinite(value).all():
            raise _core.NotFinite
        outcome.objectives.append(float((value / solver.divisor)[: 1 if coupled else None].sum()))
        if settings.tol is not None:
            unit = np.maximum(np.abs(value), floor.sum() if coupled else floor)
            allowed = max(settings.tol, _ROUNDING) * unit
            optimal = excess <= allowed
            if solver.geometry.moments is not None:  # the excess is then partly a guess
                optimal &= np.abs(previous - value) <= 2 * allowed
            if _DEBUG:
                print(
                    epoch,
                    outcome.objectives[-1],
                    (excess / unit).max(),
                    (lane.loss_gap / unit).max(),
                    lane.kappa[:3] / solver.geometry.kappa[:3],
                    lane.visits[:3] / len(solver.order),
                )
            previous, streak = value, (streak + 1) * optimal
            if epoch >= _FEWEST_EPOCHS:
                lane.active[streak >= needed] = 0
        stop = outcome.converged = not lane.active.any()

        score = None
        if validation is not None:
            weights = solver.weights()
            outcome.best.offer(score := validation.score(weights, solver.lanes), weights)
            if settings.tol is not None and outcome.best.stalled(settings.tol, settings.patience):
                stop = outcome.converged = True
        if observer is not None:
            stop |= observer(
                outcome.objectives[-1],
                score,
                lambda: Weights(*map(np.copy, publish(solver.weights()))),
            )
        if stop or epoch == settings.max_epochs:
            break
        solver.core.swap_mean()  # back, in the lanes that go on
    publish(outcome.best.weights or Weights(solver.coef, solver.intercept()))
    return outcome


import os
_DEBUG = os.environ.get('DBG')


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
