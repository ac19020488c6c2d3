"""The dual problem of one kernel machine, solved block by block.

    maximise y.b - epsilon |b|_1 - b'Kb / 2,  with lower <= b <= upper and sum(b) = 0

Each round takes the free coefficients and some of the violators, improves them in C over their own
block of K, and then corrects every row's slope y - Kb for the net changes. Those corrections are
most of the work, and in bulk they run at the speed of a matrix product.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from math import isqrt
from typing import NamedTuple

import numpy as np

from hingeline import _core
from hingeline._core import PADDING, Batch, NotFinite
from hingeline.engine.arrays import aligned, aligned_zeros, round_up
from hingeline.engine.rows import spans
from hingeline.engine.similarity import Sources

COEF, SLOPE, LOWER, UPPER = range(4)  # the lines of a state
_PROGRESS = 20  # a round divides its block's violation by this; more would be undone by other rows
_SMALL_BLOCK, _LARGEST_BLOCK = 512, 4096  # a small one costs about as much as a round's overhead
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_WORK_PER_CALL = 1 << 27  # steps times rows, between chances for Ctrl-C
_TINY_PROBLEM, _POLISHING_STEPS = 256, 4096  # solved far beyond tol, in under a millisecond


@dataclass(frozen=True)
class Options:
    epsilon: float = 0.0
    tol: float = 1e-3  # for the highest gain less the lowest loss
    most_steps: int = 2**62
    shrinking: bool = True
    cache_bytes: float = 200 * 2**20
    cancelled: Callable[[], bool] = bool
    _scratch: threading.local = field(default_factory=threading.local)

    def scratch(self, size: int) -> np.ndarray:
        """This thread's room for a block. Fresh pages would cost as much as their values."""
        if len(getattr(self._scratch, "memory", ())) < size:
            self._scratch.memory = aligned(np.empty, 1, size)[0]
        return self._scratch.memory


class Outcome(NamedTuple):
    intercept: float
    n_steps: int
    converged: bool


class RowCache:
    """Whole rows of K, for the coefficients that changed most recently."""

    def __init__(self, sources: Sources, batch: Batch, rows: np.ndarray, n_bytes: float):
        self.sources, self.batch, self.rows = sources, batch, rows
        n_slots = int(min(n_bytes / 8 / len(rows), len(rows))) if sources.worth_caching else 0
        self.lines = np.empty((n_slots, len(rows)))
        self.owners, self.last_used = np.full(n_slots, -1), np.zeros(n_slots, np.int64)
        self.slots = np.full(len(rows) + 1, -1)  # the last takes the writes for "no owner"
        self.clock = self.n_filled = 0

    def times(self, changed: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """K[:, changed] @ changes."""
        if not len(self.lines):
            return self.sources.sums(self.rows[changed], self.batch, self.rows, changes)[0]
        self._admit(changed)
        slots = self.slots[changed]
        held, by_slot = slots >= 0, np.zeros(self.n_filled)
        by_slot[slots[held]] = changes[held]
        rest = self.sources.sums(self.rows[changed[~held]], self.batch, self.rows, changes[~held])
        return by_slot @ self.lines[: self.n_filled] + rest[0]

    def write_block(self, chosen: np.ndarray, out: np.ndarray) -> None:
        rows, slots = self.rows[chosen], self.slots[chosen]
        missing = slots < 0
        if missing.all():
            return self.sources.write(rows, self.batch, rows, out)
        out[:, len(rows) :] = 0
        for line in np.flatnonzero(~missing):
            self.lines[slots[line]].take(chosen, out=out[line, : len(rows)], mode="clip")
        if missing.any():
            block = out[: len(rows), : len(rows)]
            block[missing] = block[:, missing].T
            block[np.ix_(missing, missing)] = self.sources.values(
                rows[missing], self.batch, rows[missing]
            )

    def _admit(self, wanted: np.ndarray) -> None:
        self.clock += 1
        slots = self.slots[wanted]
        self.last_used[slots[slots >= 0]] = self.clock
        idle = np.argsort(self.last_used, kind="stable")[: (self.last_used < self.clock).sum()]
        new = wanted[slots < 0][: len(idle)]
        if not len(new):
            return
        idle = idle[: len(new)]
        self.slots[self.owners[idle]] = -1
        self.slots[new], self.owners[idle], self.last_used[idle] = idle, new, self.clock
        self.n_filled = max(self.n_filled, idle.max() + 1)
        for part in spans(len(self.rows), len(new)):
            self.lines[idle, part] = self.sources.values(
                self.rows[new], self.batch, self.rows[part]
            )


def gains_and_losses(state: np.ndarray, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """What raising each coefficient would gain per unit, and what lowering it would lose."""
    coef, slope, lower, upper = state
    gains = slope - np.where(coef >= 0, epsilon, -epsilon) if epsilon else slope
    losses = slope - np.where(coef > 0, epsilon, -epsilon) if epsilon else slope
    return np.where(coef < upper, gains, -np.inf), np.where(coef > lower, losses, np.inf)


def intercept_of(gains: np.ndarray, losses: np.ndarray) -> float:
    """At the optimum every gain is at most the intercept, and every loss at least."""
    if len(free := gains[gains == losses]):
        return float(free.sum() / len(free))
    ends = [end for end in (gains.max(), losses.min()) if np.isfinite(end)]
    return float(sum(ends) / max(len(ends), 1))


def _choose(gains: np.ndarray, losses: np.ndarray, luck: np.ndarray, most: int) -> np.ndarray:
    """The free rows and the worst pair, a sample of the other violators, then the nearest misses.

    The worst violators alone would be outliers, which pull each round too far their way.
    """
    free = gains == losses
    n_free, intercept = int(free.sum()), intercept_of(gains, losses)
    fewest = min(max(len(free) // 16, _SMALL_BLOCK // 4), _SMALL_BLOCK)
    size = min(n_free + max(3 * n_free // 2, fewest), most)
    if len(free) <= min(max(2 * size, _SMALL_BLOCK), most):  # All of K saves further rounds.
        return np.arange(len(free))
    chosen = free if n_free <= 0.75 * size else np.zeros_like(free)
    per_side = max((size - int(chosen.sum())) // 2, 1)
    for excess in (gains - intercept, intercept - losses):
        excess[chosen], worst = -np.inf, excess.max()
        ranks = np.where(excess > worst / _PROGRESS, abs(worst) * luck, excess)
        ranks[excess.argmax()] = np.inf
        first = np.argpartition(-ranks, per_side)[:per_side]
        chosen[first[excess[first] > -np.inf]] = True
    return np.flatnonzero(chosen)


def solve(
    sources: Sources, batch: Batch, rows: np.ndarray, state: np.ndarray, options: Options
) -> Outcome:
    """Improve the state of these rows in place. Row i of the batch is source i."""
    share = options.cache_bytes / (4 if sources.worth_caching else 1)
    # Shrinking copies parts of the block, which come to less than as much again.
    most = isqrt(int(min(share / 16, _LARGEST_BLOCK**2)))
    most = max(min(most, 2 * options.most_steps + 64), PADDING)
    cache = RowCache(sources, batch, rows, options.cache_bytes - share)
    memory = options.scratch(round_up(most, PADDING) ** 2)
    chosen, n_steps, resolution = rows[:0], 0, 0.0
    luck = 1 + np.arange(len(rows)) * _GOLDEN_RATIO % 1  # spreads a sample evenly over the rows
    polish = len(rows) <= _TINY_PROBLEM
    while True:
        if not np.isfinite(state[: SLOPE + 1]).all():
            raise NotFinite
        if options.cancelled():
            raise KeyboardInterrupt
        gains, losses = gains_and_losses(state, options.epsilon)
        gap = gains.max() - losses.min()
        if gap <= max(options.tol, resolution) or n_steps >= options.most_steps:
            return Outcome(intercept_of(gains, losses), n_steps, bool(gap <= options.tol))

        if len(chosen) < len(rows):
            chosen = _choose(gains, losses, luck, most)
            size = round_up(len(chosen), PADDING)
            block = memory[: size * size].reshape(size, size)
            block[len(chosen) :] = 0
            cache.write_block(chosen, block[: len(chosen)])
        whole, part = len(chosen) == len(rows), aligned_zeros(4, size)
        part[:, : len(chosen)] = state[:, chosen]
        progress = _PROGRESS**2 if size <= _SMALL_BLOCK else _PROGRESS  # where steps are cheap
        tolerance = max(options.tol if whole else max(options.tol / 2, gap / progress), resolution)
        allowed = _WORK_PER_CALL // max(size, 256)
        if polish:
            polish, tolerance, allowed = False, min(tolerance, 1e-12 * gap), _POLISHING_STEPS
        allowed = min(allowed, options.most_steps - n_steps)
        n_steps += _core.pair_steps(
            block, part, options.epsilon, tolerance, allowed, options.shrinking
        )

        changes = part[COEF, : len(chosen)] - state[COEF, chosen]
        if not np.isfinite(part[: SLOPE + 1]).all():
            raise NotFinite
        if whole:
            state[SLOPE] = part[SLOPE, : len(rows)]
        else:
            state[SLOPE] -= cache.times(chosen[changes != 0], changes[changes != 0])
        state[COEF, chosen] = part[COEF, : len(chosen)]
        # Slopes cannot be told apart more finely than their largest term is rounded.
        largest_term = abs(part[COEF] * block.diagonal()).max() + abs(part[SLOPE]).max()
        resolution = 16 * np.finfo(float).eps * largest_term if changes.any() else np.inf
