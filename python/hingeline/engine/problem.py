"""What a fit is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from hingeline._core import Batch
from hingeline.engine.settings import Settings

# The columns of an array of lanes, as in hl_lane.
OUTPUT, POSITIVE_WEIGHT, NEGATIVE_WEIGHT = range(3)


def make_lanes(outputs: range) -> np.ndarray:
    """One unweighted lane for each class code, or column of targets."""
    lanes = np.ones((len(outputs), 3))
    lanes[:, OUTPUT] = outputs
    return lanes


def lane_targets(batch: Batch, lane: np.ndarray) -> np.ndarray:
    """The y that a lane sees in each row."""
    if batch.targets is None:
        return np.ones(batch.n_rows)
    if batch.targets.dtype == np.int32:
        return (batch.targets == int(lane[OUTPUT])) * 2.0 - 1.0
    return batch.targets.reshape(batch.n_rows, -1)[:, int(lane[OUTPUT])]


def lane_weights(batch: Batch, lane: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The weight that a lane gives each row, whose targets are y; None if all are 1."""
    if lane[POSITIVE_WEIGHT] == lane[NEGATIVE_WEIGHT] == 1:
        return batch.weights
    weights = np.where(y > 0, lane[POSITIVE_WEIGHT], lane[NEGATIVE_WEIGHT])
    return weights if batch.weights is None else weights * batch.weights


def lane_pulls(batch: Batch, lane: np.ndarray, duals: np.ndarray) -> np.ndarray:
    """A lane's duals, times its weights for their rows."""
    weights = lane_weights(batch, lane, lane_targets(batch, lane))
    return duals if weights is None else duals * weights


def targets_and_weights(
    batch: Batch, lanes: np.ndarray, rows: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Both are rows by lanes, and the weights are read-only."""
    outputs = lanes[:, OUTPUT].astype(np.int32)
    if batch.targets is None:
        y = np.ones((batch.n_rows, len(lanes)))[rows]
    elif batch.targets.dtype == np.int32:
        y = (batch.targets[rows, None] == outputs) * 2.0 - 1.0
    else:
        y = batch.targets.reshape(batch.n_rows, -1)[rows, outputs]
    weights = np.ones(1) if batch.weights is None else batch.weights[rows, None]
    if (lanes[:, POSITIVE_WEIGHT:] != 1).any():
        weights = weights * np.where(y > 0, lanes[:, POSITIVE_WEIGHT], lanes[:, NEGATIVE_WEIGHT])
    return y, np.broadcast_to(weights, y.shape)


class Weights(NamedTuple):
    coef: np.ndarray  # lanes x columns
    intercept: np.ndarray

    def within(self, settings: Settings) -> "Weights":
        """The nearest that are allowed. A named schedule keeps an intercept that it may not fit."""
        coef = np.maximum(self.coef, 0) if settings.objective.positive else self.coef
        kept = settings.objective.fit_intercept or settings.rate != "auto"
        return Weights(coef, self.intercept * kept)


@dataclass
class Problem:
    batch: Batch
    lanes: np.ndarray
    seeds: np.ndarray  # one per lane
    start: Weights | None = None
    held_out: np.ndarray | None = None  # a mask of rows not to train on
    n_threads: int = 1


class Learner(Protocol):
    """The state that lets training go on, batch after batch."""

    @property
    def shape(self) -> tuple[int, int]:
        """Lanes by columns."""

    def update(
        self,
        batch: Batch,
        lanes: np.ndarray,
        settings: Settings,
        seeds: np.ndarray | None,
        step: float,
    ) -> Self:
        """Return the state after one pass. If that fails, this state is unchanged."""

    def report(self, coef: np.ndarray, batch: Batch | None = None) -> np.ndarray:
        """Write the weights of the batch's columns, or of all, and return the intercepts."""

    def with_weights(self, weights: Weights) -> Self:
        """Return a state that goes on from these weights."""

    def with_lanes(self, sources: np.ndarray, signs: np.ndarray) -> Self:
        """Return a state whose lane k is signs[k] times lane sources[k]; 0 makes a new lane."""


@dataclass
class Experience:
    """What a fit learnt of its data, from which a stream can carry on. Sums are weighted."""

    n_rows: int
    weight: float
    entries: float  # per row
    used: np.ndarray | slice  # the columns that `columns` describes
    columns: np.ndarray | None  # rows of centres, counts of non-zeros, sums and squares
    lanes: np.ndarray  # columns of weight, target mean, target variance and squared gradients


@dataclass
class Fit:
    weights: Weights
    n_epochs: int
    converged: bool
    history: dict[str, np.ndarray]
    learner: Learner | None = None  # None if the weights say all there is to know
    experience: Experience | None = None
    duality_gap: float | None = None
    near_copies: Sequence[int] = ()  # columns whose differences may have gone unlearnt
