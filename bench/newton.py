"""Newton's method inside the method of multipliers.

A loss with a kink is smoothed by subtracting mu (a - centre)^2 / 2 inside its maximum. Each round
minimises the smoothed objective, moves the centre to the maximiser and lowers mu. Only rows inside
the rounded kink enter the Hessian, so a step is far cheaper than an interior-point step.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from bench.problem import Problem

WIDE = 1000  # beyond this many columns, conjugate gradients replace Cholesky

Slopes = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _logistic(p: Problem, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sign = p.low + p.high
    chance = expit(sign * r)
    return sign * chance, p.weight * chance * (1 - chance)


def _smoothed(p: Problem, centre: np.ndarray, mu: float) -> Slopes:
    """Residuals -> the losses' derivatives, and their weighted second derivatives."""
    if p.logistic:
        return partial(_logistic, p)
    kinked = p.curvature == 0
    gain, shift = 1 / np.where(kinked, mu, p.curvature), kinked * centre
    bend = p.weight * gain

    def slopes(r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        free = r * gain + shift
        a = np.minimum(np.maximum(free, p.low), p.high)
        return a, bend * (a == free)

    return slopes


def _direction(p: Problem, bend: np.ndarray, descent: np.ndarray) -> np.ndarray:
    m = len(descent)
    if m <= WIDE or not sp.issparse(p.A):
        return cho_solve(p.factor_hessian(bend), descent)
    rows = np.flatnonzero(bend)
    B, bend = p.A[rows], bend[rows]
    diagonal = p.l2 + np.bincount(B.indices, B.data**2 * np.repeat(bend, np.diff(B.indptr)), m)
    ridge = np.where(diagonal > 0, p.l2, 1.0)  # with no row in a kink, the intercept is flat
    diagonal = ridge + 0.01 * diagonal  # all of it would scatter the many eigenvalues at l2
    H = LinearOperator((m, m), lambda v: ridge * v + B.T @ (bend * (B @ v)), dtype=float)
    M = LinearOperator((m, m), lambda v: v / diagonal, dtype=float)
    return cg(H, descent, rtol=0.03, maxiter=300, M=M)[0]


def _line_search(
    p: Problem, slopes: Slopes, x: np.ndarray, dx: np.ndarray, r: np.ndarray, first: float
) -> tuple:
    """Bracketed Newton on the slope along dx, which starts at -first."""
    move = p.A @ dx
    weighted, squared = p.weight * move, move**2
    slope0, bend0 = (p.l2 * x + p.linear) @ dx, p.l2 @ dx**2
    below, above, trial = 0.0, np.inf, 1.0
    for _ in range(40):
        step, moved = trial, r - trial * move
        a, bend = slopes(moved)
        slope = slope0 + step * bend0 - weighted @ a
        if abs(slope) < 0.05 * first:
            break
        below, above = (step, above) if slope < 0 else (below, step)
        trial = step - slope / (bend0 + squared @ bend + 1e-100)
        if not below < trial < min(above, 10 * step):
            trial = 4 * step if above == np.inf else (below + above) / 2 if below else step / 8
    return x + step * dx, moved, a, bend


def newton(problem: Problem, max_steps: int = 300) -> Iterator[tuple]:
    """Yield primal and dual points (x, a), one pair a round."""
    p = problem.with_l1_as_rows()
    x, a, r = np.zeros(p.A.shape[1]), np.zeros_like(p.target), p.target
    mu, steps = 2 * p.spread, 0
    kinked = not p.logistic and not p.curvature.all()
    for round_ in range(30):
        slopes = _smoothed(p, a, mu)
        a, bend = slopes(r)
        size = abs(p.primal(x))
        for _ in range(40):
            descent = (p.weight * a) @ p.A - p.l2 * x - p.linear
            dx = _direction(p, bend, descent)
            decrement, steps = descent @ dx, steps + 1
            if not decrement > 0:
                break
            x, r, a, bend = _line_search(p, slopes, x, dx, r, decrement)
            if decrement < size * max(1e-3 * (0.15 if kinked else 0.01) ** round_, 1e-13):
                break
        yield x, a[: len(problem.weight)]
        if steps > max_steps:
            return
        mu = max(mu / 3, 1e-4 * p.spread)
