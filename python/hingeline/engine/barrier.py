"""A primal-dual interior-point method with Mehrotra's corrector, for

min over x of   x.(ridge x) / 2 + cost.x
    + sum_r max over low_r <= a <= high_r of  a (target_r - A_r x) - smoothing_r a^2 / 2.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

_MOST_STEPS = 200
_SIDES = np.array([[1.0], [-1.0]])


class Rows(Protocol):
    """The matrix A."""

    def times(self, x: np.ndarray) -> np.ndarray: ...
    def transposed_times(self, a: np.ndarray) -> np.ndarray: ...
    def gram(self, weights: np.ndarray) -> np.ndarray:
        """At least the upper triangle of A' diag(weights) A."""


class Terms(NamedTuple):
    """One number for each row of A. `size` is the order of magnitude of its dual."""

    target: np.ndarray
    smoothing: np.ndarray
    low: np.ndarray
    high: np.ndarray
    size: np.ndarray


def _factorise(hessian: np.ndarray) -> np.ndarray | None:
    """Cholesky, with as little damping as collinear columns allow."""
    diagonal = hessian.diagonal().copy()
    for damping in (1e-13, 1e-10, 1e-7):
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        factor, failed = dpotrf(hessian, clean=False)
        if not failed:
            return factor
    return None


def minimise(
    rows: Rows, terms: Terms, ridge: np.ndarray, cost: np.ndarray, unit: float, tol: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return x and the duals, within tol of the larger of the objective and `unit`; or None."""
    target, smoothing = terms.target, terms.smoothing
    bounds = np.stack([terms.low, terms.high])
    bounded = np.isfinite(bounds)
    n_bounds = max(int(np.count_nonzero(bounded)), 1)
    a = (np.maximum(terms.low, -terms.size) + np.minimum(terms.high, terms.size)) / 2
    slack = np.where(bounded, _SIDES * (a - bounds), 1.0)
    prices = bounded * (1e5 * unit / n_bounds) / slack
    x, infeasible = np.zeros(len(ridge)), 1.0
    fitted = np.zeros(len(a))

    for _ in range(_MOST_STEPS):
        gap = np.vdot(slack, prices)
        value = a @ (target - smoothing / 2 * a) - x @ (ridge * x) / 2
        if gap <= tol * max(abs(value), unit) and infeasible <= tol:
            return x, a
        pressure = prices / slack
        give = 1 / (smoothing + pressure[0] + pressure[1])
        factor = _factorise(rows.gram(give) + np.diag(ridge))
        if factor is None:
            return None
        residual, penalty = target - fitted - smoothing * a, ridge * x + cost
        aim = np.zeros_like(slack)  # the prices that would put every product on target
        for correcting in (False, True):
            da = give * (residual + aim[0] - aim[1])
            dx = dpotrs(factor, rows.transposed_times(a + da) - penalty)[0]
            dfitted = rows.times(dx)
            da -= give * dfitted
            dslack = bounded * _SIDES * da
            dprices = aim - prices - pressure * dslack
            worst = min((dslack / slack).min(), (dprices / (prices + ~bounded)).min())
            step = 1.0 if worst > -0.995 else -0.995 / worst
            if not correcting and gap:
                left = np.vdot(slack + step * dslack, prices + step * dprices) / gap
                aim = bounded * (left**3 * gap / n_bounds - dslack * dprices) / slack
        if not np.isfinite(step * dx).all():
            return None
        x, a, fitted = x + step * dx, a + step * da, fitted + step * dfitted
        slack, prices = slack + step * dslack, prices + step * dprices
        infeasible *= 1 - step
    return None
