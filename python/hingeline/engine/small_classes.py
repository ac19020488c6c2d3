"""Many classes of few rows each, whose pairs cost more to set up one by one than to solve."""

import numpy as np

from hingeline._core import PADDING, Batch, SmallClasses
from hingeline.engine.arrays import aligned, round_up
from hingeline.engine.decomposition import Options
from hingeline.engine.similarity import Sources

_FEWEST_CLASSES, _LARGEST_CLASS = 6, 256
_MOST_STEPS = 4096  # a pair that needs more is left to the usual solver
_VALUES_IN_CACHE = 1 << 18


def solve(
    sources: Sources,
    batch: Batch,
    codes: np.ndarray,
    costs: np.ndarray,
    coef: np.ndarray,
    slopes: np.ndarray,
    report: tuple[np.ndarray, np.ndarray, np.ndarray],
    options: Options,
) -> None:
    """Improve the pairs of small classes in place, and report on them, if that pays."""
    counts = np.bincount(codes, minlength=coef.shape[1] + 1)
    small = (counts > 0) & (counts <= _LARGEST_CLASS)
    listed = np.flatnonzero(small).astype(np.int32)
    if len(listed) < _FEWEST_CLASSES or options.most_steps < _MOST_STEPS:
        return
    rows = np.argsort(codes, kind="stable").astype(np.int32)
    rows, starts = rows[small[codes[rows]]], np.zeros(len(listed) + 1, np.int32)
    starts[1:] = counts[listed].cumsum()
    pairs = SmallClasses(listed, starts, rows, costs, coef, slopes, report, options, _MOST_STEPS)

    # Each value of K is computed once, in a strip of a few classes against all the later ones.
    per_strip = max(_VALUES_IN_CACHE // (len(rows) * int(counts[listed].max())), 1)
    for first in reversed(range(0, len(listed), per_strip)):
        if options.cancelled():
            raise KeyboardInterrupt
        last = min(first + per_strip, len(listed))
        own, later = rows[starts[first] : starts[last]], rows[starts[first] :]
        strip = aligned(np.empty, len(own), round_up(len(later), PADDING))
        sources.write(own, batch, later, strip)
        pairs.solve(first, last, strip)
