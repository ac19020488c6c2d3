"""What a fit is given, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.settings import Settings
from hingeline.engine.threads import map_parts

# The columns of an array of lanes, as in hl_lane.
OUTPUT, POSITIVE_WEIGHT, NEGATIVE_WEIGHT = range(3)
_SMALL_MODEL = 1 << 24  # bytes, far fewer than Python and NumPy have already taken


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


def without_repeated_columns(batch: Batch, n_threads: int = 1) -> Batch:
    """The batch itself, or a copy in which each row's repeated columns are summed."""
    if not batch.sparse or not any(map_parts(Batch.repeats_a_column, batch, n_threads)):
        return batch
    matrix = batch.matrix.copy()
    matrix.has_canonical_format = matrix.has_sorted_indices = False
    matrix.sum_duplicates()
    return Batch(matrix, True).label(batch.targets, batch.weights).pair(batch.pairs)


def without_unused_columns(batch: Batch) -> tuple[Batch, np.ndarray | slice]:
    """A narrower batch if most columns are empty, as after hashing; and the columns that it has."""
    if not batch.sparse or batch.n_entries > 8 * batch.n_columns or batch.n_columns < 1 << 14:
        return batch, slice(None)
    matrix, present = batch.matrix, np.zeros(batch.n_columns, bool)
    indices = matrix.indices[: batch.n_entries]
    present[indices] = True
    used = np.flatnonzero(present)
    if not 0 < 2 * len(used) < batch.n_columns:
        return batch, slice(None)
    positions = np.zeros(batch.n_columns, indices.dtype)
    positions[used] = np.arange(len(used))
    narrow = type(matrix)((batch.n_rows, len(used)), dtype=matrix.dtype)
    narrow.data, narrow.indices, narrow.indptr = matrix.data, positions[indices], matrix.indptr
    return Batch(narrow, True).label(batch.targets, batch.weights), used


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


class OutOfRange(ValueError):
    """The input is beyond what the scale-free rules can square, or is not finite."""


def check_range(batch: Batch) -> None:
    """Refuse targets and weights that the adaptive and dual rules cannot take."""
    if batch.targets is not None and batch.targets.itemsize == 8:
        check_square("y", _core.square_sum(batch.targets))
    if batch.weights is not None:
        check_square("sample_weight", _core.square_sum(batch.weights))
        if 0 < batch.weights.max() < 1e-100:
            raise OutOfRange("sample_weight is too small: its largest must be at least 1e-100.")
        if batch.weights.min() < 0:
            raise ValueError("sample_weight must not be negative under learning_rate='auto'.")


def check_square(name: str, square_sum: float) -> None:
    if not square_sum <= 1e100:
        raise OutOfRange(f"{name} is too large: its squares may sum to at most 1e100.")


def check_model_size(n_lanes: int, n_columns: int, n_bytes: int) -> None:
    """Refuse a model whose training takes at least so many bytes, if there are not that many."""
    if n_bytes > _SMALL_MODEL:
        what = f"Training a model of {n_lanes:,} x {n_columns:,} weights"
        refuse_beyond_memory(n_bytes, what, "Use fewer columns, or fewer classes or targets.")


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
