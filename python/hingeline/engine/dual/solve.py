"""`fit` to the optimum: groups of lanes, and their epochs."""

import numpy as np

from hingeline import _core
from hingeline.engine.arrays import round_up
from hingeline.engine.dual.certificate import lower_bound
from hingeline.engine.dual.geometry import Geometry
from hingeline.engine.dual.solver import DualSolver, bytes_per_lane
from hingeline.engine.dual.stopping import StoppingTest
from hingeline.engine.dual.view import View
from hingeline.engine.limits import check_model_size
from hingeline.engine.monitor import BestEpoch, Observer, Validation, merge_history
from hingeline.engine.problem import Fit, Problem, Weights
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
    view = View(problem, settings)
    problem.batch, problem.start = batch, start = view.batch, view.start
    rows, geometry = view.rows, view.geometry
    groups = lane_groups(problem, settings, geometry)
    in_step = validation is not None or observer is not None
    lanes_held = n_lanes if in_step else groups[0].stop * min(problem.n_threads, len(groups))
    check_model_size(n_lanes, n_columns, model_bytes + lanes_held * bytes_per_lane(batch, geometry))
    result = Weights(np.empty((n_lanes, batch.n_columns)), np.empty(n_lanes))
    gradients, bounds, best = np.zeros(n_lanes), np.zeros(n_lanes), BestEpoch()
    finished_at_once: list[bool] = []

    def begin(group: slice) -> GroupRun:
        solver = DualSolver(
            batch,
            rows,
            problem.lanes,
            group,
            settings.objective,
            geometry,
            start,
            max(problem.n_threads // len(groups), 1),
        )
        run = GroupRun(solver, settings, problem, validation is not None)
        run.skips_epochs |= bool(view.near_copies) and run.test.may_finish
        return run

    def end(run: GroupRun) -> tuple[list[float], bool]:
        run.write(result)
        finished_at_once.append(run.skips_epochs and not run.test.values)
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
            return view.original(weights)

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
    fit = Fit(
        best.weights or view.original(result), len(history["objective"]), all(converged), history
    )
    if not all(finished_at_once):
        fit.near_copies = view.near_copies
    if settings.certify:
        fit.duality_gap = max(float(history["objective"][-1] - bounds.sum()), 0.0)
    else:
        fit.experience = view.experience(gradients)
    return fit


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
