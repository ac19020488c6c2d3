"""Solve one binary, regression or one-class problem, and bound the error by weak duality."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.interior_point import interior_point
from bench.newton import WIDE, newton
from bench.problem import Problem

TOLERANCE = 2e-6  # the relative duality gap at which to stop
_CURVATURE = {"squared_hinge": 0.5, "squared_error": 1.0, "squared_epsilon_insensitive": 0.5}


@dataclass(frozen=True, eq=False)
class Solution:
    coef: np.ndarray
    intercept: float
    lower_bound: float


def _merge_repeats(X: Any, y: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """Equal rows become one heavier row: two thirds of KDD Cup 99 are repeats."""
    n = len(y)
    if not sp.issparse(X):
        mix = np.random.default_rng(0).random(X.shape[1]) / (abs(X[::16]).max(0) + 1e-9)
        _, first, group = np.unique(X @ mix + y, return_index=True, return_inverse=True)
        if len(first) < 0.9 * n:
            twin = first[group]
            twin = np.where((X[twin] == X).all(1) & (y[twin] == y), twin, np.arange(n))
            kept, count = np.unique(twin, return_counts=True)
            return X[kept], y[kept], count / n
    return X, y, np.full(n, 1 / n)


def _problem(
    X: Any, y: np.ndarray, loss: str, l2: float, l1: float, intercept: str, epsilon: float
) -> tuple[Problem, np.ndarray]:
    """The problem, and the means taken off the columns to keep them apart from the intercept."""
    X, y, weight = _merge_repeats(X, y)
    (n, d), free = X.shape, intercept == "free"
    means = weight @ X if free and loss != "one_class" and not sp.issparse(X) else np.zeros(d)
    m = d + (intercept != "none")
    if sp.issparse(X):
        A = sp.hstack([X, sp.csr_matrix(np.ones((n, m - d)))], format="csr")
    else:
        A = np.ones((n, m))
        np.subtract(X, means, out=A[:, :d])
    penalised, linear = np.arange(m) < m - free, np.zeros(m)
    if loss == "one_class":  # with b = -rho, a hinge at 0 and the term nu b
        side, target, linear[-1] = np.ones(n), np.zeros(n), l2
    elif loss == "log_loss":
        side, target = y, np.zeros(n)
    elif loss.endswith("hinge"):
        side, target = y, y
    elif loss.endswith("insensitive") and epsilon:  # a hinge on each side of the tube
        A, weight = A[np.tile(np.arange(n), 2)], np.tile(weight, 2)
        side, target = np.repeat([1.0, -1.0], n), np.append(y - epsilon, y + epsilon)
    else:
        side, target = np.zeros(n), y
    curvature = _CURVATURE.get(loss, 0.0)
    # No row of the optimum costs more than all rows at x = 0, so a square's box is never reached.
    size = 2 * np.sqrt((weight @ target**2 + 1) / weight) / curvature if curvature else 1.0
    low, high = -1.0 * (side <= 0) * size, 1.0 * (side >= 0) * size
    rows = weight, target, low, high, np.full(len(side), curvature)
    columns = l2 * penalised, l1 * penalised, linear
    return Problem(A, *rows, *columns, free, loss == "log_loss"), means


def _working_set(p: Problem) -> Iterator[tuple]:
    """For a wide L1 problem: solve on a few columns, then add those that the dual pulls on."""
    kept = p.l1 == 0
    a, exact = np.clip(p.target, p.low, p.high), False
    for _ in range(30):
        pull = abs((p.weight * a) @ p.A) / np.where(p.l1 > 0, p.l1, 1.0)
        wanted = np.where(kept, 0, pull)
        if exact and wanted.max() <= 1:
            return
        exact = (wanted > 1).sum() < 100  # a rough solve is enough to choose columns
        kept &= (p.l1 == 0) | (pull > 0.8)
        added = np.argsort(-wanted)[: max(500, kept.sum())]
        kept[added[wanted[added] > 0.9]] = True
        part, x = p.on_columns(np.flatnonzero(kept)), np.zeros(len(kept))
        for point, a in interior_point(part):
            x[kept], value = point, part.primal(point)
            if value - part.dual(a) < (TOLERANCE / 4 if exact else 1e-3) * value:
                break
        yield x, a


def _with_stiffer_penalties(p: Problem) -> Iterator[tuple]:
    """Conjugate gradients stall on almost unpenalised columns: approach from easier problems."""
    square = np.where(p.l2 > 0, p.weight @ p.A.power(2), 0)
    if (square > 1e7 * p.l2).any():
        for cap in 10.0 ** np.arange(3, 7):
            yield from islice(newton(replace(p, l2=np.maximum(p.l2, square / cap))), 4)


def _iterates(p: Problem) -> Iterator[tuple]:
    narrow = p.A.shape[1] <= WIDE
    if not narrow and not p.l2.any():
        yield from _working_set(p)
        return
    if not narrow and sp.issparse(p.A):
        yield from _with_stiffer_penalties(p)
    yield from newton(p, 400 if narrow else 2000)
    if narrow and not p.logistic:  # slower, but it finishes where the multipliers crawl
        yield from interior_point(p)


def solve(
    X: Any,
    y: np.ndarray,
    loss: str,
    alpha: float,
    l1_ratio: float = 0.0,
    intercept: str = "free",
    epsilon: float = 0.0,
    seconds: float = np.inf,
) -> Solution:
    """Minimise `bench.objective.objective` for a real or +-1 target, in about `seconds` at most."""
    if loss == "log_loss" and l1_ratio:
        raise ValueError("log_loss is solved with the L2 penalty only.")
    if loss == "one_class" and (l1_ratio or intercept != "free"):
        raise ValueError("one_class is solved with the L2 penalty and a free intercept only.")
    deadline = time.monotonic() + seconds
    p, means = _problem(X, y, loss, alpha * (1 - l1_ratio), alpha * l1_ratio, intercept, epsilon)
    best = np.zeros(p.A.shape[1])
    upper, lower = p.primal(best), p.dual(0 * p.target)
    for x, a in _iterates(p):
        if (value := p.primal(x)) < upper:
            best, upper = x, value
        lower = max(lower, p.dual(a))
        if upper - lower <= TOLERANCE * abs(upper) or time.monotonic() > deadline:
            break
    coef = best[: len(means)]
    return Solution(coef, float(best[len(means) :].sum() - means @ coef), lower)
