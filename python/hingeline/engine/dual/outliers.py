"""Finds weights that huge values hold still.

A sentinel such as 999999 sets its column's stiffness. If its rows end up safely classified, that
stiffness is far too high for the rows that matter: the weight barely moves, and the lane looks
converged, or crawls. So before a lane stops, and now and then if it does not, its columns are
measured on the rows that pull, and eased. If the sentinels are so many as to have drawn a column's
centre away too, it is first centred anew.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.engine.dual.frame import Moments, tally_pulls
from hingeline.engine.dual.solver import DualSolver

_HEAVY_KURTOSIS = 4  # of the non-zeros; a normal distribution has 3
_LEVEL_KURTOSIS = 1.001  # 1 if they are all of one size
_TOO_STIFF = 10
_FAR_TOO_STIFF = 300
_SAFE_CONDITION = 1e10  # a largest curvature, over that of L2, which the finish can take
_ROUNDING = 1e-13
_SAMPLE = 256  # rows, which clear most suspects
_BLOCK = 1 << 16  # values of X that are copied at a time


def may_hold(solver: DualSolver) -> bool:
    """Only a classifier can ignore large values, and only a proximal term can be too stiff."""
    objective = solver.objective
    classifies = objective.loss.signed_targets and not objective.intercept_cost
    return classifies and solver.geometry.moments is not None


class _Pulls(NamedTuple):
    """A lane's sums over the rows, with their pulls p, for some centred columns x."""

    gross: float  # |p|
    net: float  # p
    offsets: np.ndarray  # |p| x
    pushes: np.ndarray  # p x
    upwards: np.ndarray  # |p| x^2, where p x > 0
    downwards: np.ndarray


class _Held(NamedTuple):
    columns: np.ndarray
    easing: np.ndarray
    centres: np.ndarray | None = None  # better ones


class _DualsLost(Exception):
    """With the worker that had them."""


def release(solver: DualSolver, k: int, allowed: float) -> bool:
    """Free lane k's held weights that could gain more than `allowed`. Return whether it had any."""
    if _l2_bounds_the_gain(solver, k, allowed):
        return False
    try:
        held = _Check(solver, k, allowed).held()
    except _DualsLost:
        return True  # the lane has yet to be checked
    if held is not None:
        if held.centres is not None:
            solver.recentre(held.columns, held.centres)
        solver.ease(k, solver.geometry.frame.slots_of(held.columns), held.easing)
    return held is not None


def escapes_finish(solver: DualSolver, k: int, allowed: float) -> bool:
    """Whether a weight is still held: beside huge values, the finish loses the rest to rounding."""
    curvature = _moments(solver).square.max() * solver.geometry.targets.weight[solver.group][k]
    if curvature < _SAFE_CONDITION * solver.lane.l2[k]:
        return False
    held = _Check(solver, k, allowed).held()
    return held is not None and held.easing.min() < _SAFE_CONDITION**-0.5


class _Check:
    """Measures one lane's columns on the rows that pull."""

    def __init__(self, solver: DualSolver, k: int, allowed: float):
        self.solver, self.k, self.allowed = solver, k, allowed
        frame, moments = solver.geometry.frame, _moments(solver)
        self.columns = columns = np.flatnonzero(moments.square > 0)
        self.moments = Moments(*(moment[columns] for moment in moments))
        self.centres = frame.centre_by_column(solver.batch.n_columns)[columns]
        sums = self._sum(tally_pulls, frame, columns)
        self.pulls = _Pulls(sums[0], sums[1], *sums[2:].reshape(4, -1))
        # The curvature behind the stiffness.
        self.uneased = self.pulls.gross * self.moments.square
        self.assumed = self.uneased * solver.easing(k, frame.slots_of(columns))

    def held(self) -> _Held | None:
        return (self._too_stiff() or self._off_centre()) if self.pulls.gross else None

    def _sum(self, tally: Callable[..., np.ndarray], *values: Any) -> np.ndarray:
        if (sums := self.solver.sum_pulls(tally, self.k, *values)) is None:
            raise _DualsLost
        return sums

    def _too_stiff(self) -> _Held | None:
        pulls, (density, _, square, fourth) = self.pulls, self.moments
        slope = self._slope(slice(None), pulls.pushes, self.centres)
        resisting = pulls.upwards * (slope < 0) + pulls.downwards * (slope > 0)
        kurtosis, l2 = fourth * density / (square**2 + 1e-300), self.solver.lane.l2[self.k]
        held = (kurtosis > _HEAVY_KURTOSIS) & (_TOO_STIFF * resisting < self.assumed)
        held |= (kurtosis > _LEVEL_KURTOSIS) & (_FAR_TOO_STIFF * (resisting + l2) < self.assumed)
        held &= (resisting > 0) & self._promising(slope, resisting)
        easing = resisting[held] / self.uneased[held]
        return _Held(self.columns[held], easing) if held.any() else None

    def _off_centre(self) -> _Held | None:
        """Judges by the *bulk* of the rows that pull: a smooth loss never lets go of a sentinel."""
        if not self.solver.can_recentre:
            return None
        pulls = self.pulls
        mean, about_centre = pulls.offsets / pulls.gross, pulls.upwards + pulls.downwards
        size = np.maximum(self.uneased, about_centre)
        narrow = _TOO_STIFF * (about_centre - pulls.offsets * mean) < size
        chosen = np.flatnonzero(narrow & self._may_have_a_bulk())
        mean, radius = mean + self.centres, np.sqrt(size / (_TOO_STIFF * pulls.gross))
        for most_rows in (_SAMPLE, np.inf):
            if not len(chosen):
                return None
            window = self.columns[chosen], mean[chosen], radius[chosen]
            sums = self._sum(_tally_bulk, *window, most_rows)
            gross, total, spread = sums[:3]
            varied = gross * spread > (_ROUNDING * total) ** 2
            kept = varied & (_FAR_TOO_STIFF * spread < self.assumed[chosen])
            chosen, sums = chosen[kept], sums[:, kept]
        gross, total, spread, pushes, upwards, downwards = sums
        slope = self._slope(chosen, pushes, centres := total / gross)
        resisting = spread + upwards * (slope < 0) + downwards * (slope > 0)
        held = _FAR_TOO_STIFF * resisting < self.assumed[chosen]
        held &= self._promising(slope, spread)  # another column may hold the sentinels safe
        easing = resisting[held] / self.uneased[chosen[held]]
        return _Held(self.columns[chosen[held]], easing, centres[held]) if held.any() else None

    def _may_have_a_bulk(self) -> np.ndarray:
        """Not a column of 0 and 1, nor one that is mostly 0 and so is centred on its bulk."""
        density, mean, square, _ = self.moments
        raw_mean, variance = self.centres + mean, square - mean**2
        binary = np.abs(raw_mean * (1 - raw_mean) - variance) <= 1e-6 * variance
        return ~binary & ((density > 1 / 8) | (self.centres != 0))

    def _slope(
        self, chosen: np.ndarray | slice, pushes: np.ndarray, centres: np.ndarray
    ) -> np.ndarray:
        """What the anchor, the penalty and the sign leave of the pushes, on weights all but 0."""
        solver, k = self.solver, self.k
        w, lane = solver.coef[k, self.columns[chosen]], solver.lane
        slope = pushes - lane.anchor_dual[k] * centres - lane.l2[k] * w
        slope -= np.clip(slope, -lane.l1[k], lane.l1[k])
        if solver.objective.positive:
            slope[(w == 0) & (slope < 0)] = 0
        return slope

    def _promising(self, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        return slope**2 > 2 * self.allowed * (self.solver.lane.l2[self.k] + curvature)


def _moments(solver: DualSolver) -> Moments:
    assert solver.geometry.moments is not None
    return solver.geometry.moments


def _l2_bounds_the_gain(solver: DualSolver, k: int, allowed: float) -> bool:
    """Also for a column measured from another centre, where the net pull adds to its slope."""
    lane = solver.lane
    net_square = lane.b_residual[k] * lane.kappa[k] * solver.geometry.stiffness[-1]
    return (
        lane.penalty_gap[k] <= allowed
        and net_square * _moments(solver).square.max() <= 2 * lane.l2[k] * allowed
    )


def _tally_bulk(
    batch: Batch,
    pulls: np.ndarray,
    columns: np.ndarray,
    middles: np.ndarray,
    radii: np.ndarray,
    most_rows: float,
) -> np.ndarray:
    """The bulk lies within the radius of the middle. With u = x less its mean, sum |p|, |p| x,
    |p| u^2 and p u over it, and `upwards` and `downwards` over the rest.

    Each part of the rows takes its own mean. A sample is of rows that pull hard.
    """
    sizes, sums = np.abs(pulls), np.zeros((6, len(columns)))
    rows = np.flatnonzero(sizes > (sizes.mean() / 2 if most_rows < np.inf else 0))
    rows = rows[:: 1 + int(len(rows) / most_rows)]
    for part in np.array_split(rows, 1 + len(rows) * len(columns) // _BLOCK):
        x = _values(batch, part, columns)
        p, size, within = pulls[part], sizes[part], np.abs(x - middles) <= radii
        gross, total = size @ within, size @ (x * within)
        u = x - np.divide(total, gross, out=middles.copy(), where=gross > 0)
        near, far, upwards = u * within, u**2 * ~within, p[:, None] * u > 0
        sums[:4] += gross, total, size @ near**2, p @ near
        sums[4:] += size @ (far * upwards), size @ (far * ~upwards)
    return sums


def _values(batch: Batch, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """X[rows][:, columns], dense. Rows from a file are no SciPy matrix."""
    matrix = batch.matrix
    if not batch.sparse:
        return matrix[np.ix_(rows, columns)]
    from scipy.sparse import csr_array

    parts = matrix.data, matrix.indices, matrix.indptr
    return csr_array(parts, (batch.n_rows, batch.n_columns))[rows][:, columns].toarray()
