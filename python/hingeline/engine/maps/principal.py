"""FTRL-Proximal with AdaGrad, a block at a step, along the principal axes of a bounded map.

Kernel features are strongly correlated, which slows any rule that treats columns one by one. Along
their principal axes they are not. A step needs only Z w and Z' a, so it runs in BLAS, and the turn
to the axes and a map's own mixing are paid once a block instead of once a row. For each axis j,
with g_j the block's sum of s a x_j, and T the weight of all rows so far:

    G_j += (g_j - l2 (the block's weight) w_j)^2,   sigma_j = scale_j sqrt(G_j) / eta,
    z_j += g_j + (new sigma_j - old sigma_j) w_j,   w_j = z_j / (l2 T + sigma_j).
"""

from dataclasses import replace

import numpy as np

from hingeline._core import Batch
from hingeline.engine import row_losses
from hingeline.engine.dual.geometry import Targets, survey
from hingeline.engine.dual.view import experience_of
from hingeline.engine.maps.expansion import MappedRows, spread, visiting_order
from hingeline.engine.problem import Experience, Weights, targets_and_weights
from hingeline.engine.settings import Objective, Settings

_MOST_COLUMNS = 2048  # the axes take their square in memory, and their cube in time
_ROWS_PER_COLUMN = 8  # in the sample that finds the axes
_LEAST_VARIANCE = 1e-2  # as a share of the mean: the sample misses what is rare
_FIRST_STEP = 6.0  # its change in a typical score, in standard deviations of the target
_UNPACKED_PRODUCTS = 10**6  # up to which OpenBLAS reads its operands where they lie
_STEPS_PER_EPOCH, _FEWEST_ROWS = 500, 256


def suits(mapped: MappedRows, settings: Settings) -> bool:
    """L1 and signs belong to the map's own columns, and Poisson's pull needs an implicit step."""
    objective = settings.objective
    plain = not (objective.thresholded or objective.intercept_cost)
    return (
        settings.rate == "auto"
        and plain
        and objective.loss.family != "poisson"
        and mapped.expansion.bounded
        and mapped.probe.n_columns <= _MOST_COLUMNS
    )


def _principal_axes(
    mapped: MappedRows, rows: np.ndarray, centred: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, the axes as columns, and the root mean square along each."""
    width = mapped.probe.n_columns
    rows = spread(rows, max(_ROWS_PER_COLUMN * width, 4096))
    origin = mapped.probe.matrix.mean(axis=0, dtype=np.float64) * centred
    mean, moments = np.zeros(width), np.zeros((width, width))
    for block in mapped.blocks(rows):
        x = block.matrix - origin
        mean += x.sum(axis=0) * (centred / len(rows))
        moments += x.T @ x
    variances, axes = np.linalg.eigh(moments / len(rows) - np.outer(mean, mean))
    # The rows are about 1 long, so what varies much less than this is mostly rounding error.
    least = max(_LEAST_VARIANCE * variances.mean(), np.finfo(mapped.probe.matrix.dtype).eps)
    return origin + mean, axes, np.sqrt(np.maximum(variances, 0) + least)


def _strips(matrix: np.ndarray, n_lanes: int) -> list[slice]:
    """With few lanes, BLAS would spend more on packing a whole matrix than on multiplying it."""
    height = _UNPACKED_PRODUCTS // (matrix.shape[1] * n_lanes)
    height = height if height >= 32 else len(matrix)
    return [slice(start, start + height) for start in range(0, len(matrix), height)]


def _times(matrix: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """matrix @ thin"""
    thin = np.ascontiguousarray(thin, matrix.dtype)
    return np.concatenate([matrix[rows] @ thin for rows in _strips(matrix, thin.shape[1])])


def _combine(thin: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """thin' @ matrix, in float64."""
    thin = np.ascontiguousarray(thin, matrix.dtype)
    parts = [thin[rows].T @ matrix[rows] for rows in _strips(matrix, thin.shape[1])]
    return np.array(parts, np.float64).sum(axis=0)


class PrincipalRule:
    """Its arrays are lanes by axes. The last axis is the intercept of the centred rows."""

    def __init__(
        self,
        mapped: MappedRows,
        rows: np.ndarray,
        lanes: np.ndarray,
        objective: Objective,
        targets: Targets,
        start: Weights | None,
    ):
        self.mapped, self.rows, self.lanes, self.targets = mapped, rows, lanes, targets
        self.objective, fits_intercept = objective, objective.fit_intercept
        centre, self.axes, scales = _principal_axes(mapped, rows, fits_intercept)
        mixing, self.centre = mapped.expansion.mixing, centre @ self.axes
        self.to_axes = self.axes if mixing is None else mixing @ self.axes
        self.l2 = np.append(np.full(len(scales), objective.l2), 0)

        self.w, self.z, self.squares, self.sigma = np.zeros((4, len(lanes), len(self.l2)))
        unit = np.ones(len(lanes))
        if not objective.loss.signed_targets:
            self.w[:, -1] = targets.mean * fits_intercept
            unit = np.sqrt(targets.variance + (0 if fits_intercept else targets.mean**2))
        if start is not None:
            self.w[:, :-1] = start.coef @ self.axes
            self.w[:, -1] = start.intercept + self.w[:, :-1] @ self.centre
        eta = _FIRST_STEP * np.where(unit > 0, unit, 1) / np.sqrt(len(self.l2))
        self.stiffness = np.append(scales, 1) / eta[:, None]
        self.mean, self.mean_weight = self.w.copy(), 0.0
        self.weight, self.squared_pulls = np.zeros((2, len(lanes)))
        self.n_rows = 0

    def epoch(self, settings: Settings, seed: int) -> None:
        rows = visiting_order(self.rows, settings, seed)
        height = min(max(len(rows) // _STEPS_PER_EPOCH, _FEWEST_ROWS), 2 * self.mapped.height)
        height = -(-len(rows) // -(-len(rows) // height))  # so that the last block is no scrap
        self.squared_pulls[:] = 0
        for block in self.mapped.blocks(rows, height, unmixed=True):
            self._step(*self._gradient(block))
            self._average(block.n_rows, settings.average_from)

    def _gradient(self, block: Batch) -> tuple[np.ndarray, np.ndarray]:
        """g, and each lane's weight of rows."""
        x, w = block.matrix, self.w[:, :-1]
        f = _times(x, _times(self.to_axes, w.T)) + (self.w[:, -1] - w @ self.centre)
        y, weights = targets_and_weights(block, self.lanes)
        pulls = row_losses.pulls(self.objective.loss, y, f)
        weighted = weights * pulls
        self.squared_pulls += np.einsum("ik,ik->k", weighted, pulls)
        total = weighted.sum(axis=0)
        size = np.abs(weighted).max() or 1.0  # taken out, so that float32 can hold the rest
        along = _combine(_combine(weighted / size, x).T, self.to_axes)
        along = along * size - np.outer(total, self.centre)
        return np.column_stack([along, total * self.objective.fit_intercept]), weights.sum(axis=0)

    def _step(self, g: np.ndarray, weight: np.ndarray) -> None:
        self.weight += weight
        self.squares += (g - np.outer(weight, self.l2) * self.w) ** 2
        sigma = self.stiffness * np.sqrt(self.squares)
        self.z += g + (sigma - self.sigma) * self.w
        self.sigma = sigma
        np.divide(self.z, np.outer(self.weight, self.l2) + sigma, out=self.w, where=sigma > 0)

    def _average(self, n_rows: int, plain_from: float) -> None:
        """Later iterates count for more, unless a plain mean has begun."""
        before, self.n_rows = self.n_rows, self.n_rows + n_rows
        if before < plain_from <= self.n_rows:
            self.mean_weight = 0.0
        weight = n_rows * (1.0 if self.n_rows >= plain_from else float(self.n_rows) ** 2)
        self.mean_weight += weight
        self.mean += (self.w - self.mean) * (weight / self.mean_weight)

    def weights(self) -> Weights:
        w = self.mean[:, :-1]
        return Weights(w @ self.axes.T, self.mean[:, -1] - w @ self.centre)

    def experience(self) -> Experience:
        """What partial_fit needs to go on, with the columns' sizes taken from one block."""
        block = next(self.mapped.blocks(spread(self.rows, self.mapped.height)))
        rows = np.arange(block.n_rows, dtype=np.int32)
        geometry = survey(block, rows, self.lanes, self.objective, needs_slots=True)
        weights = self.mapped.batch.weights
        weight = float(len(self.rows) if weights is None else weights.sum())
        geometry = replace(geometry, targets=self.targets)
        return experience_of(
            block, slice(None), len(self.rows), weight, geometry, self.squared_pulls
        )
