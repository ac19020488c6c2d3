"""`fit` to the optimum: groups of lanes, and their epochs."""

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import round_up
from hingeline.engine.compaction import without_repeated_columns, without_unused_columns
from hingeline.engine.dual.certificate import lower_bound
from hingeline.engine.dual.geometry import Geometry, survey
from hingeline.engine.dual.solver import DualSolver, bytes_per_lane
from hingeline.engine.dual.stopping import StoppingTest
from hingeline.engine.limits import check_model_size, check_range
from hingeline.engine.monitor import BestEpoch, Observer, Validation, merge_history
from hingeline.engine.problem import Experience, Fit, Problem, Weights
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings
from hingeline.engine.threads import even_slices, fair_shards, map_jobs, useful_threads

# Bytes of per-lane state at any one time, unless one lane needs more or all are watched together.
LANE_MEMORY = 512 << 20
_MOST_LANES_TO_SKIP = 32  # more share the overhead of epochs, whereas each needs its own finish


class GroupRun:
    """The epochs of one group of lanes. Between them, the solver's w holds the epoch's result."""

    def __init__(self, solver: DualSolver, settings: Settings, problem: Problem, validated: bool):
        self.solver, self.settings, self.seed = solver, settings, int(problem.seeds[0])
        self.test = StoppingTest(solver, settings, validated)
        self.skips_epochs = self.test.skips_epochs and len(problem.lanes) <= _MOST_LANES_TO_SKIP
        self.objectives: list[float] = []
        self.start, self.behind = problem.start, np.zeros(len(solver.lanes), bool)
        self.start_value = np.inf if self.start is None else solver.objective_at(self.start)
        if self.start is None and settings.objective.intercept_cost:
            # On centred rows the one-class optimum is 0, and anything near it is rounding noise.
            self.start = Weights(np.zeros(solver.coef.shape), np.zeros(1))
            self.start_value = -1e-3 * self.test.floor

    @property
    def converged(self) -> bool:
        return not self.solver.lane.active.any()

    @property
    def finished(self) -> bool:
        return self.converged or len(self.objectives) == self.settings.max_epochs

    def advance(self) -> None:
        solver, settings = self.solver, self.settings
        if solver.batch.cancelled:
            raise KeyboardInterrupt
        if self.skips_epochs and not self.objectives:
            value = self.test.finish_at_once()
        if not self.converged:
            value = self._epoch()
        # The duals start from nothing, so the first epochs can be worse than the given weights.
        self.behind = value > self.start_value
        value = np.minimum(value, self.start_value) / solver.divisor
        self.objectives.append(
            float(value[0] if settings.objective.loss.couples_lanes else value.sum())
        )

    def _epoch(self) -> np.ndarray:
        solver, settings = self.solver, self.settings
        if self.objectives:
            solver.core.swap_mean()  # back, in the lanes that go on
        averaging = len(self.objectives) * solver.n_rows >= settings.average_from
        solver.epoch(self.seed, settings.shuffle, restart_mean=not averaging)
        solver.core.swap_mean()
        value, excess = solver.evaluate()
        if not np.isfinite(value).all():
            raise _core.NotFinite
        return value if settings.tol is None else self.test.apply(value, excess)

    def write(self, model: Weights) -> None:
        group = self.solver.group
        model.coef[group], model.intercept[group] = self.solver.coef, self.solver.intercept()
        if self.start is not None:
            for part, given in zip(model, self.start, strict=True):
                part[group][self.behind] = given[group][self.behind]


def fit(
    problem: Problem, settings: Settings, validation: Validation | None, observer: Observer | None
) -> Fit:
    n_lanes, n_columns = len(problem.lanes), problem.batch.n_columns
    check_model_size(n_lanes, n_columns, model_bytes := 8 * n_lanes * n_columns)
    batch, used = without_unused_columns(_training_batch(problem))
    problem.batch = batch
    if problem.start is not None:
        problem.start = Weights(problem.start.coef[:, used], problem.start.intercept)
    rows = np.arange(batch.n_rows, dtype=np.int32)
    if batch.weights is not None:
        rows = rows[batch.weights > 0]
    if not settings.objective.l2 and settings.shuffle:
        rows = _by_content(batch, rows)
    needs_slots = problem.start is not None or settings.average_from < np.inf
    geometry = survey(
        batch, rows, problem.lanes, settings.objective, needs_slots, problem.n_threads
    )
    groups = lane_groups(problem, settings, geometry)
    in_step = validation is not None or observer is not None
    lanes_held = n_lanes if in_step else groups[0].stop * min(problem.n_threads, len(groups))
    check_model_size(n_lanes, n_columns, model_bytes + lanes_held * bytes_per_lane(batch, geometry))
    result = Weights(np.empty((n_lanes, batch.n_columns)), np.empty(n_lanes))
    gradients, bounds, best = np.zeros(n_lanes), np.zeros(n_lanes), BestEpoch()

    def widen(weights: Weights) -> Weights:
        if isinstance(used, slice):
            return weights
        coef = np.zeros((n_lanes, n_columns))
        coef[:, used] = weights.coef
        return Weights(coef, weights.intercept)

    def begin(group: slice) -> GroupRun:
        solver = DualSolver(
            batch,
            rows,
            problem.lanes,
            group,
            settings.objective,
            geometry,
            problem.start,
            max(problem.n_threads // len(groups), 1),
        )
        return GroupRun(solver, settings, problem, validation is not None)

    def end(run: GroupRun) -> tuple[list[float], bool]:
        run.write(result)
        gradients[run.solver.group] = run.solver.lane.dual_square
        if settings.certify:
            bounds[run.solver.group] = lower_bound(run.solver) / run.solver.divisor
        return run.objectives, run.converged

    def train_alone(group: slice) -> tuple[list[float], bool]:
        run = begin(group)
        while not run.finished:
            run.advance()
        return end(run)

    def train_in_step(runs: list[GroupRun]) -> list[tuple[list[float], bool]]:
        def model() -> Weights:
            weights = Weights(*map(np.empty_like, result))
            for run in runs:
                run.write(weights)
            return widen(weights)

        stop = stalled = False
        while not stop and (going := [run for run in runs if not run.finished]):
            map_jobs(GroupRun.advance, going, batch, problem.n_threads)
            score = None
            if validation is not None:
                best.offer(score := validation.score(weights := model(), problem.lanes), weights)
                stop = stalled = settings.tol is not None and best.stalled(
                    settings.tol, settings.patience
                )
            if observer is not None:
                stop |= observer(sum(run.objectives[-1] for run in runs), score, model)
        return [(objectives, converged or stalled) for objectives, converged in map(end, runs)]

    if in_step:
        outcomes = train_in_step([begin(group) for group in groups])
    else:
        outcomes = map_jobs(train_alone, groups, batch, problem.n_threads)
    curves, converged = zip(*outcomes, strict=True)
    history = merge_history(curves, [best.scores])
    fit = Fit(best.weights or widen(result), len(history["objective"]), all(converged), history)
    if settings.certify:
        fit.duality_gap = max(float(history["objective"][-1] - bounds.sum()), 0.0)
    else:
        weight = float(len(rows) if batch.weights is None else batch.weights.sum())
        fit.experience = experience_of(batch, used, len(rows), weight, geometry, gradients)
    return fit


def _training_batch(problem: Problem) -> Batch:
    """Held-out rows simply have no weight."""
    batch = without_repeated_columns(problem.batch, problem.n_threads)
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


def lane_groups(
    problem: Problem, settings: Settings, geometry: Geometry, shares_rows: bool = True
) -> list[slice]:
    n_lanes = len(problem.lanes)
    if settings.objective.loss.couples_lanes:
        return [slice(0, n_lanes)]
    affordable = LANE_MEMORY // (problem.n_threads * bytes_per_lane(problem.batch, geometry))
    n_groups = -(-n_lanes // min(max(affordable, 1), _core.MOST_LANES))
    # A vector steps several lanes of a dense row as soon as one, so threads had better share rows.
    batch, n_threads = problem.batch, problem.n_threads
    n_shards = min(fair_shards(batch.n_rows, batch.n_columns), useful_threads(batch, n_threads))
    if batch.sparse or n_shards < n_threads or not shares_rows:
        n_groups = min(max(n_groups, n_threads), n_lanes)
    elif n_groups > 1:
        n_groups = min(round_up(n_groups, n_threads), n_lanes)
    return even_slices(n_lanes, n_groups)


def experience_of(
    batch: Batch,
    used: np.ndarray | slice,
    n_rows: int,
    weight: float,
    geometry: Geometry,
    gradients: np.ndarray,
) -> Experience:
    targets, moments = geometry.targets, geometry.moments
    squared_gradients = gradients * targets.weight / n_rows
    lanes = np.stack([targets.weight, targets.mean, targets.variance, squared_gradients], axis=1)
    if moments is None:
        return Experience(n_rows, weight, batch.n_entries / batch.n_rows, used, None, lanes)
    centres = geometry.frame.centre_by_column(batch.n_columns)
    density = np.where(centres != 0, 1, moments.density)
    columns = np.stack([centres, weight * density, weight * moments.mean, weight * moments.square])
    return Experience(n_rows, weight, float(density.sum()), used, columns, lanes)
