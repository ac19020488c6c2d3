"""What a fit is given, and what it returns."""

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


class Weights(NamedTuple):
    coef: np.ndarray  # lanes x columns
    intercept: np.ndarray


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

    def with_lanes(self, sources: np.ndarray, signs: np.ndarray) -> Self:
        """Return a state whose lane k is signs[k] times lane sources[k]; 0 makes a new lane."""


@dataclass
class Fit:
    weights: Weights
    n_epochs: int
    converged: bool
    history: dict[str, np.ndarray]
    learner: Learner | None = None  # None if the weights say all there is to know
