"""What the dual rule needs to know about a problem before its first step."""

from dataclasses import dataclass

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual.frame import Frame, Moments, centred_frame, measure, plain_frame
from hingeline.engine.limits import check_square
from hingeline.engine.problem import (
    NEGATIVE_WEIGHT,
    OUTPUT,
    POSITIVE_WEIGHT,
    lane_targets,
    lane_weights,
)
from hingeline.engine.settings import Objective
from hingeline.engine.threads import map_parts

# A kinked loss pulls equally hard near and far, so it needs shorter steps than a smooth one.
_KINK_STIFFNESS = 8.0
# On wide sparse rows, a proximal term only costs time while q is at most this under L2 alone.
_MOST_ENTRIES_PER_COLUMN = 1000
_LONGEST_PLAIN_STEP = 4.0
# Below this, one sweep all but solves the problem, whatever the shape of the sparse rows.
SHORT_STEP = 0.05
# In that case, the intercept's share of q.
_INTERCEPT_SHARE = 0.01


@dataclass
class Targets:
    """One number per lane."""

    weight: np.ndarray  # of all its rows
    mean: np.ndarray
    variance: np.ndarray
    constant_loss: np.ndarray  # roughly the summed loss of the best constant


@dataclass
class Geometry:
    frame: Frame
    moments: Moments | None  # None if L2 alone holds the steps, so that no column has a slot
    stiffness: np.ndarray  # D / kappa by slot, and last the intercept's
    targets: Targets
    divisor: np.ndarray  # by lane: turns a sum of weighted losses into the objective's units
    kappa: np.ndarray  # by lane, to start with
    plain_step: float = np.inf  # the typical q under L2 alone, if no column has a slot


def describe_targets(batch: Batch, lanes: np.ndarray, objective: Objective) -> Targets:
    loss = objective.loss
    if batch.targets is not None and batch.targets.dtype == np.int32:
        outputs = lanes[:, OUTPUT].astype(np.intp)
        totals = np.bincount(batch.targets, batch.weights, outputs.max() + 1)
        positive = totals[outputs] * lanes[:, POSITIVE_WEIGHT]
        negative = np.maximum(totals.sum() - totals[outputs], 0) * lanes[:, NEGATIVE_WEIGHT]
        weight = positive + negative
        mean = (positive - negative) / np.maximum(weight, np.finfo(float).tiny)
        rarer = np.minimum(positive, negative)
        return Targets(weight, mean, 1 - mean**2, np.where(rarer > 0, rarer, weight))
    described = []
    for lane in lanes:
        y = lane_targets(batch, lane)
        weights = lane_weights(batch, lane, y)
        weight = float(len(y) if weights is None else weights.sum())

        def average(values: np.ndarray, weights=weights, weight=weight) -> float:  # type: ignore[no-untyped-def]
            return float(values.sum() if weights is None else values @ weights) / (weight or 1)

        mean = average(y)
        constant = np.log(max(mean, 1e-300)) if loss.family == "poisson" else mean
        constant_loss = weight * average(loss.apply("value", y, constant))
        if np.ptp(y if weights is None else y[weights > 0] if weight else 0) == 0:
            constant_loss = weight  # a constant fits exactly, so the data sets no unit
        described.append((weight, mean, average((y - mean) ** 2), constant_loss))
    return Targets(*np.array(described).T)


class Survey:
    """Measures X over `rows`, those of positive weight, once and only as far as is needed."""

    def __init__(self, batch: Batch, rows: np.ndarray, n_threads: int = 1):
        self.batch, self.rows, self.n_threads = batch, rows, n_threads
        # Not cached properties, which in Python 3.11 make all threads share one lock.
        self._square_sum: float | None = None
        self._columns: tuple[Frame, Moments] | None = None

    def square_sum(self) -> float:
        if self._square_sum is None:
            self._square_sum = sum(map_parts(Batch.square_sum, self.batch, self.n_threads))
        check_square("X", self._square_sum)
        return self._square_sum

    def columns(self) -> tuple[Frame, Moments]:
        if self._columns is None:
            if len(self.rows) < self.batch.n_rows:  # or else the moments see every value
                self.square_sum()
            with np.errstate(all="ignore"):
                frame = centred_frame(self.batch, self.rows)
                self._columns = frame, measure(self.batch, frame, self.rows, self.n_threads)
        return self._columns

    def geometry(
        self, targets: Targets, n_rows: int, objective: Objective, needs_slots: bool
    ) -> Geometry:
        """For lanes that learn these targets from so many of the rows."""
        batch = self.batch
        wide = batch.n_entries < _MOST_ENTRIES_PER_COLUMN * batch.n_columns
        plain = not (needs_slots or objective.thresholded or objective.intercept_cost)
        if batch.sparse and plain and objective.l2 > 0:
            divisor, mean_weight = _units(targets, n_rows, objective)
            pull = pull_scale(objective, targets, None)
            q = mean_weight * self.square_sum() / batch.n_rows / (objective.l2 * divisor)
            if 0 < (step := (q * pull).max()) <= (_LONGEST_PLAIN_STEP if wide else SHORT_STEP):
                kappa = mean_weight / np.maximum(_INTERCEPT_SHARE * q, n_rows**-0.5 / pull)
                return Geometry(plain_frame(batch), None, np.ones(1), targets, divisor, kappa, step)
        return geometry_of(*self.columns(), targets, n_rows, objective)


def survey(
    batch: Batch,
    rows: np.ndarray,
    lanes: np.ndarray,
    objective: Objective,
    needs_slots: bool,
    n_threads: int = 1,
) -> Geometry:
    """`rows` are those of positive weight."""
    targets = describe_targets(batch, lanes, objective)
    return Survey(batch, rows, n_threads).geometry(targets, len(rows), objective, needs_slots)


def column_stiffness(moments: Moments) -> np.ndarray:
    """A rare column gets longer steps than its size alone would give it, but not in proportion."""
    with np.errstate(all="ignore"):
        return np.where(moments.density > 0, moments.square / np.sqrt(moments.density), 0)


def _units(targets: Targets, n_rows: int, objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """By lane, the divisor and a row's mean weight."""
    weight, given = np.where(targets.weight > 0, targets.weight, 1.0), objective.loss_weight
    return weight if given is None else np.full(len(weight), 1 / given), weight / n_rows


def geometry_of(
    frame: Frame, moments: Moments, targets: Targets, n_rows: int, objective: Objective
) -> Geometry:
    divisor, mean_weight = _units(targets, n_rows, objective)
    with np.errstate(all="ignore"):
        check_square("X", moments.square.sum() + frame.centres @ frame.centres)
    stiffness = column_stiffness(moments)
    # What centring leaves of a constant column is rounding error. A free intercept makes its weight
    # useless, but otherwise it is the anchor's to move.
    centres = frame.centre_by_column(len(stiffness))
    constant = moments.square <= (1e-14 * centres) ** 2
    idle = objective.free_intercept and not objective.intercept_cost
    stiffness[constant] = 0 if idle else centres[constant] ** 2
    if objective.intercept_cost:
        scale = _one_class_scale(frame, moments)
        targets.constant_loss = objective.intercept_cost * targets.weight * scale[1]
    if frame.slots is not None:
        frame = frame.with_slots(stiffness > 0)
        stiffness = stiffness[frame.columns]
    stiffness = np.append(stiffness, 1.0) * (moments.density.sum() + 1)
    kappa = (
        2
        * mean_weight
        * pull_scale(objective, targets, scale[0] if objective.intercept_cost else None)
    )
    if objective.loss.kinked:
        kappa *= _KINK_STIFFNESS
    if objective.loss.couples_lanes:
        kappa[:] = kappa.mean()
    return Geometry(frame, moments, stiffness, targets, divisor, kappa)


def pull_scale(objective: Objective, targets: Targets, score_spread: float | None) -> np.ndarray:
    """A typical pull over a typical score: the loss's curvature, or what stands in for it."""
    loss = objective.loss
    if loss.family == "poisson":
        return np.maximum(targets.mean, 1e-100)
    spread = np.ones(len(targets.mean))
    if score_spread is not None:
        spread *= score_spread
    elif not loss.signed_targets:
        spread = np.sqrt(targets.variance + (0 if objective.free_intercept else targets.mean**2))
    spread = np.where(spread > 0, spread, 1.0)
    if loss.kinked:
        return 1 / spread
    return np.minimum(1, max(loss.upper, 1e-100) / spread)


def _one_class_scale(frame: Frame, moments: Moments) -> tuple[float, float]:
    """The spread of the scores at w = the mean row, and the square of a small w."""
    mean = frame.centre_by_column(len(moments.mean)) + moments.mean
    variance = np.maximum(moments.variance, 0)
    small = float(variance[variance > 0].min()) if variance.any() else 0.0
    return float(np.sqrt((mean**2 + variance) @ variance)), small
