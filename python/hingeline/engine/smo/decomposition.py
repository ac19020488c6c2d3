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
from hingeline._core import PADDING, Batch, NotFinite, Violators
from hingeline.engine.arrays import aligned, aligned_zeros, round_up
from hingeline.engine.similarity import Sources
from hingeline.engine.smo.row_cache import RowCache

COEF, SLOPE, LOWER, UPPER = range(4)  # the lines of a state
_PROGRESS = 20  # a round divides its block's violation by this; more would be undone by other rows
_SMALL_BLOCK, _LARGEST_BLOCK = 512, 4096  # a small one costs about as much as a round's overhead
_NEARLY_ALL = 0.9
_ROUNDING = 16 * np.finfo(float).eps
_WORK_PER_CALL = 1 << 27  # steps times rows, between chances for Ctrl-C


@dataclass(frozen=True)
class Options:
    epsilon: float = 0.0
    tol: float = 1e-3  # for the highest gain less the lowest loss
    most_steps: int = 2**62
    shrinking: bool = True
    cache_bytes: float = 200 * 2**20
    polish: bool = True  # solve a tiny problem far beyond tol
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


def _choose(violators: Violators, n_rows: int, most: int) -> np.ndarray:
    """The free rows, if they leave room, and some of the others."""
    n_free, fewest = violators.n_free, min(max(n_rows // 16, _SMALL_BLOCK // 4), _SMALL_BLOCK)
    size = min(n_free + max(3 * n_free // 2, fewest), most)
    if n_rows <= min(max(2 * size, _SMALL_BLOCK), most):  # All of K saves further rounds.
        return np.arange(n_rows)
    with_free = n_free <= 0.75 * size
    return violators.choose(with_free, (size - with_free * n_free) // 2, 1 / _PROGRESS)


def _may_take_all(sources: Sources, state: np.ndarray, options: Options) -> bool:
    """Is K dear, does it fit with shrinking's first copy, and is the first block a sample?"""
    n_rows = state.shape[1]
    fits = 12 * n_rows**2 <= options.cache_bytes and n_rows <= options.most_steps
    return sources.worth_caching and fits and not state[COEF].any()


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
    sampling, take_all = _may_take_all(sources, state, options), False
    while True:
        if options.cancelled():
            raise KeyboardInterrupt
        violators = Violators(state, options.epsilon)
        gap = violators.gap
        if gap <= max(options.tol, resolution) or n_steps >= options.most_steps:
            return Outcome(violators.intercept, n_steps, gap <= options.tol)

        if len(chosen) < len(rows):
            chosen = np.arange(len(rows)) if take_all else _choose(violators, len(rows), most)
            size = round_up(len(chosen), PADDING)
            block = memory[: size * size].reshape(size, size)
            block[len(chosen) :] = 0
            cache.write_block(chosen, block[: len(chosen)])
        whole, part = len(chosen) == len(rows), aligned_zeros(4, size)
        part[:, : len(chosen)] = state[:, chosen]
        progress = _PROGRESS**2 if size <= _SMALL_BLOCK else _PROGRESS  # where steps are cheap
        tolerance = max(options.tol if whole else max(options.tol / 2, gap / progress), resolution)
        allowed = min(_WORK_PER_CALL // max(size, 256), options.most_steps - n_steps)
        n_steps += _core.pair_steps(
            block, part, options.epsilon, tolerance, allowed, options.shrinking
        )

        coef, slopes = solved = part[: SLOPE + 1, : len(chosen)]
        if not np.isfinite(solved).all():
            raise NotFinite
        changes = coef - state[COEF, chosen]
        (moved,) = changes.nonzero()
        if sampling and not whole and len(moved) > _NEARLY_ALL * len(chosen):
            # Nearly every row of K will be needed, and by its symmetry all of it costs half.
            cache, sampling, take_all = RowCache(sources, batch, rows, 0), False, True
            memory = aligned(np.empty, 1, round_up(len(rows), PADDING) ** 2)[0]
            continue
        sampling = False
        if whole:
            state[SLOPE] = slopes
        else:
            state[SLOPE] -= cache.times(chosen[moved], changes[moved])
        state[COEF, chosen] = coef
        # Slopes cannot be told apart more finely than their largest term is rounded.
        largest_term = abs(part[COEF] * block.diagonal()).max() + abs(slopes).max()
        resolution = _ROUNDING * largest_term if len(moved) else np.inf
