"""Folds and candidates as lanes of the dual rule, all reading the one X.

Folds that resemble each other share solvers, in which a mask gives each lane its rows. Any other
fold has its own, in which the held-out rows have no weight. Either way, all that depends on labels
is worked out from the fold's own rows, and no lane starts from another's weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.dual.frame import Frame, Moments, measure
from hingeline.engine.dual.geometry import (
    Geometry,
    Survey,
    Targets,
    column_stiffness,
    describe_targets,
)
from hingeline.engine.dual.solve import GroupRun, lane_groups
from hingeline.engine.dual.solver import DualSolver, bytes_per_lane, lanes_in_cache
from hingeline.engine.losses import Loss
from hingeline.engine.problem import Problem
from hingeline.engine.settings import Objective, Settings

# A fold may share the centres of all the rows if it varies about them at least this much as all do.
_LEAST_VARIATION = 0.25


@dataclass
class Fold:
    number: int
    rows: np.ndarray  # to train on: rising, and of positive weight
    held_out: np.ndarray
    lanes: np.ndarray  # one for each output, with the fold's own class weights
    weights: np.ndarray | None  # of `rows`, unless they are those of the whole batch
    _targets: dict[Loss, Targets] = field(default_factory=dict)

    def within(self, whole: Batch) -> Batch:
        """The batch in which no other row has any weight."""
        weights = np.zeros(whole.n_rows)
        if self.weights is not None:
            weights[self.rows] = self.weights
        else:
            weights[self.rows] = 1.0 if whole.weights is None else whole.weights[self.rows]
        return Batch(whole.matrix, whole.sparse).label(whole.targets, weights)

    def targets(self, whole: Batch, objective: Objective) -> Targets:
        if objective.loss not in self._targets:
            described = describe_targets(self.within(whole), self.lanes, objective)
            self._targets[objective.loss] = described
        return self._targets[objective.loss]


@dataclass
class Bundle:
    """Folds that share each read of a row."""

    folds: list[Fold]
    survey: Survey
    easing: list[np.ndarray] | None = None  # by fold and column: own over shared stiffness

    @property
    def n_lanes(self) -> int:
        """For each candidate."""
        return len(self.folds) * len(self.folds[0].lanes)


def lane_capacity(batch: Batch) -> int:
    """How many lanes are worth training at once: beyond the cache, only one vector of them."""
    return min(max(lanes_in_cache(batch), _core.PADDING), _core.MOST_LANES)


def bundle_folds(batch: Batch, folds: list[Fold]) -> list[Bundle]:
    masked = [fold for fold in folds if fold.weights is None]
    size = max(lane_capacity(batch) // len(folds[0].lanes), 1)
    runs = [masked[start : start + size] for start in range(0, len(masked), size)]
    shared = [_shared(batch, run) for run in runs if len(run) > 1]
    bundles = [bundle for bundle in shared if len(bundle.folds) > 1]
    placed = {fold.number for bundle in bundles for fold in bundle.folds}
    alone = (fold for fold in folds if fold.number not in placed)
    return bundles + [Bundle([fold], Survey(fold.within(batch), fold.rows)) for fold in alone]


def _shared(batch: Batch, folds: list[Fold]) -> Bundle:
    """Of those folds for which the centres of all their rows will do.

    They will not for a column that is constant within a fold, or far off its centre as a date is:
    the fold's lanes could hardly tell it from the intercept.
    """
    uses = np.zeros(batch.n_rows, np.uint8)
    for fold in folds:
        uses[fold.rows] += 1
    survey = Survey(batch, np.flatnonzero(uses).astype(np.int32))
    frame, moments = survey.columns()
    suited, easing = [], []
    with np.errstate(all="ignore"):  # an X that is not finite is refused with its geometry
        stiffness, least = column_stiffness(moments), _LEAST_VARIATION * _variation(moments) - 1e-9
        for fold, own in zip(folds, _own_moments(batch, frame, folds, uses), strict=True):
            if not (_variation(own) < least).any():
                suited.append(fold)
                easing.append(np.where(own.square > 0, column_stiffness(own) / stiffness, 1.0))
    return Bundle(suited, survey, easing)


def _own_moments(batch: Batch, frame: Frame, folds: list[Fold], uses: np.ndarray) -> list[Moments]:
    """`uses` counts each row's folds. If just one leaves out each row, one read will do."""
    if not np.isin(uses, (0, len(folds) - 1)).all():
        return [measure(batch, frame, fold.rows) for fold in folds]
    totals, sums = np.empty(len(folds)), np.empty((len(folds), 4 * batch.n_columns))
    for k, fold in enumerate(folds):
        left_out = uses > 0
        left_out[fold.rows] = False
        rows = np.flatnonzero(left_out).astype(np.int32)
        totals[k] = len(rows) if batch.weights is None else batch.weights[rows].sum()
        sums[k] = totals[k] * np.ravel(measure(batch, frame, rows)) if len(rows) else 0
    # Adding up the other parts, and not subtracting one, leaves no trace of a held-out outlier.
    others = 1 - np.eye(len(folds))
    means = others / (others @ totals)[:, None] @ sums
    return [Moments(*mean.reshape(4, -1)) for mean in means]


def _variation(moments: Moments) -> np.ndarray:
    """The share of each column's square that is not offset; NaN for a column of zeros."""
    return 1 - moments.mean**2 / moments.square


@dataclass
class Layout:
    """A bundle's lanes for some candidates, which differ only in the size of the penalty."""

    bundle: Bundle
    candidates: Sequence[Settings]
    problem: Problem
    # By lane: the candidate, the position of the fold in the bundle, and the output.
    candidate: np.ndarray
    fold: np.ndarray
    output: np.ndarray


@dataclass
class Group:
    """The lanes of one solver, which takes no memory until it begins."""

    layout: Layout
    geometry: Geometry
    lanes: slice

    @property
    def n_bytes(self) -> int:
        n_lanes = self.lanes.stop - self.lanes.start
        batch = self.layout.problem.batch
        return n_lanes * bytes_per_lane(batch, self.geometry) + 44 * batch.n_rows

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By lane: the candidate, the number of the fold, and the output."""
        layout, lanes = self.layout, self.lanes
        numbers = np.array([fold.number for fold in layout.bundle.folds])
        return layout.candidate[lanes], numbers[layout.fold[lanes]], layout.output[lanes]

    def begin(self) -> GroupRun:
        layout = self.layout
        return GroupRun(FoldSolver(self), layout.candidates[0], layout.problem, validated=False)


class FoldSolver(DualSolver):
    """Each lane has its own penalty and, among several folds, its own rows and stiffness."""

    def __init__(self, group: Group):
        layout, geometry = group.layout, group.geometry
        bundle, problem, folds = layout.bundle, layout.problem, layout.fold[group.lanes]
        objectives = [layout.candidates[c].objective for c in layout.candidate[group.lanes]]
        if len(bundle.folds) > 1:
            bits = np.uint64(1) << np.arange(len(folds), dtype=np.uint64)
            members = np.zeros(problem.batch.n_rows, np.uint64)
            for position, fold in enumerate(bundle.folds):
                members[fold.rows] |= bits[folds == position].sum()
            self.members = members.view(np.int64)
        rows = bundle.survey.rows
        super().__init__(
            problem.batch, rows, problem.lanes, group.lanes, objectives[0], geometry, None
        )
        self.lane.l1[:] = [objective.l1 for objective in objectives] * self.divisor
        self.lane.l2[:] = [objective.l2 for objective in objectives] * self.divisor
        if geometry.moments is None:
            self.lane.plain_h[:] = 1 / self.lane.l2
        elif bundle.easing is not None:
            slots = np.arange(len(self.stiffness) - 1)
            columns = geometry.frame.columns if self.batch.sparse else slots
            for k, position in enumerate(folds):
                self.ease(k, slots, bundle.easing[position][columns])


def plan_groups(
    bundle: Bundle, candidates: Sequence[Settings], seed: int, n_threads: int
) -> Iterator[Group]:
    """A candidate's lanes lie together, so that whole vectors fall idle when it stops."""
    survey, n_outputs = bundle.survey, len(bundle.folds[0].lanes)
    units = []
    for candidate, settings in enumerate(candidates):
        for position, fold in enumerate(bundle.folds):
            objective, needs_slots = settings.objective, settings.average_from < inf
            targets = fold.targets(survey.batch, objective)
            geometry = survey.geometry(targets, len(fold.rows), objective, needs_slots)
            units.append((candidate, position, geometry))
    units.sort(key=lambda unit: unit[2].moments is not None)
    by_unit, positions, geometries = zip(*units, strict=True)
    lanes = np.concatenate([bundle.folds[position].lanes for position in positions])
    layout = Layout(
        bundle,
        candidates,
        Problem(survey.batch, lanes, np.array([seed])),
        np.repeat(by_unit, n_outputs),
        np.repeat(positions, n_outputs),
        np.tile(np.arange(n_outputs), len(units)),
    )
    by_lane = {
        "targets": Targets(*np.hstack([[*vars(g.targets).values()] for g in geometries])),
        "divisor": np.concatenate([geometry.divisor for geometry in geometries]),
        "kappa": np.concatenate([geometry.kappa for geometry in geometries]),
    }
    # Lanes that L2 alone holds cannot share a solver with those that need the proximal term.
    n_plain = n_outputs * sum(geometry.moments is None for geometry in geometries)
    for start, stop in (0, n_plain), (n_plain, len(lanes)):
        if start < stop:
            geometry = replace(geometries[start // n_outputs], **by_lane)  # type: ignore[arg-type]
            part = replace(layout.problem, lanes=lanes[start:stop], n_threads=n_threads)
            for group in lane_groups(part, candidates[0], geometry, shares_rows=False):
                yield Group(layout, geometry, slice(start + group.start, start + group.stop))
