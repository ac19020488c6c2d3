"""X as the dual rule sees it: which rows count, and the columns in their handiest form."""

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.compaction import without_repeated_columns, without_unused_columns
from hingeline.engine.dual.collinear import find_rotation, has_room_to_rotate
from hingeline.engine.dual.geometry import Geometry, survey
from hingeline.engine.limits import check_range
from hingeline.engine.problem import Experience, Problem, Weights
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings


class View:
    """`near_copies` lists any columns that needed a rotation, and could not have it."""

    def __init__(self, problem: Problem, settings: Settings):
        objective, self._n_columns = settings.objective, problem.batch.n_columns
        batch, self._used = without_unused_columns(_training_batch(problem))
        self.batch, self.start = batch, problem.start
        if self.start is not None:
            self.start = Weights(self.start.coef[:, self._used], self.start.intercept)
        self.rows = np.arange(batch.n_rows, dtype=np.int32)
        if batch.weights is not None:
            self.rows = self.rows[batch.weights > 0]
        if not objective.l2 and settings.shuffle:
            self.rows = _by_content(batch, self.rows)
        needs_slots = problem.start is not None or settings.average_from < np.inf

        def surveyed() -> Geometry:
            lanes, n_threads = problem.lanes, problem.n_threads
            return survey(self.batch, self.rows, lanes, objective, needs_slots, n_threads)

        self.geometry = surveyed()
        self._unrotated, self._rotation = (batch, self.geometry), None
        self.near_copies: list[int] = []
        moments = self.geometry.moments
        if moments is None or (rotation := find_rotation(batch, self.rows, moments)) is None:
            return
        # L1 and a sign depend on the axes.
        if objective.thresholded or not has_room_to_rotate(batch):
            self.near_copies = sorted(
                np.arange(self._n_columns)[self._used][rotation.columns].tolist()
            )
            return
        self._rotation, self.batch = rotation, rotation.of_batch(batch)
        if self.start is not None:
            self.start = Weights(rotation.of_coef(self.start.coef), self.start.intercept)
        self.geometry = surveyed()

    def original(self, weights: Weights) -> Weights:
        """The same model, for the caller's columns."""
        if self._rotation is not None:
            weights = Weights(self._rotation.undo(weights.coef), weights.intercept)
        if isinstance(self._used, slice):
            return weights
        coef = np.zeros((len(weights.coef), self._n_columns))
        coef[:, self._used] = weights.coef
        return Weights(coef, weights.intercept)

    def experience(self, gradients: np.ndarray) -> Experience:
        (batch, geometry), n_rows = self._unrotated, len(self.rows)
        weight = float(n_rows if batch.weights is None else batch.weights.sum())
        return experience_of(batch, self._used, n_rows, weight, geometry, gradients)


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
