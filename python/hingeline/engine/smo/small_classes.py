"""Classes of few rows, or a small regression, which would cost more to set up than to solve."""

import numpy as np

from hingeline._core import PADDING, Batch, SmallClasses
from hingeline.engine.arrays import aligned, round_up
from hingeline.engine.similarity import Sources
from hingeline.engine.smo.decomposition import Options

_LARGEST_CLASS = 256
_POLISHED_CLASSES, _POLISHED_ROWS = 5, 256  # so few pairs so small take a millisecond each
_MOST_STEPS = 4096  # a pair that needs more is left to the usual solver
_VALUES_IN_CACHE = 1 << 18


def solve(
    sources: Sources,
    batch: Batch,
    targets: np.ndarray,
    costs: np.ndarray,
    n_classes: int,
    coef: np.ndarray,
    slopes: np.ndarray,
    report: tuple[np.ndarray, np.ndarray, np.ndarray],
    options: Options,
) -> None:
    """Improve the pairs of small classes in place, and report on them, if that pays."""
    if options.most_steps < _MOST_STEPS and len(targets) > _LARGEST_CLASS:
        return  # so few steps need only a part of K
    codes = targets if n_classes else np.zeros(len(targets), np.int32)
    counts = np.bincount(codes)
    small = (counts > 0) & (counts <= _LARGEST_CLASS)
    listed = small.nonzero()[0].astype(np.int32)
    if len(listed) < (2 if n_classes else 1):
        return
    rows, sizes = codes.argsort(kind="stable").astype(np.int32), counts[listed]
    rows, starts = rows[small[codes[rows]]], np.zeros(len(listed) + 1, np.int32)
    starts[1:] = sizes.cumsum()
    most_polished = _POLISHED_ROWS * (options.polish and len(listed) <= _POLISHED_CLASSES)
    limits = min(options.most_steps, _MOST_STEPS), most_polished
    pairs = SmallClasses(
        listed, starts, rows, costs, coef, slopes, report, options, not n_classes, *limits
    )

    # Each value of K is computed once, in a strip of a few classes against all the later ones.
    per_strip = max(_VALUES_IN_CACHE // (len(rows) * int(sizes.max())), 1)
    for first in reversed(range(0, len(listed), per_strip)):
        if options.cancelled():
            raise KeyboardInterrupt
        last = min(first + per_strip, len(listed))
        own, later = rows[starts[first] : starts[last]], rows[starts[first] :]
        strip = aligned(np.empty, len(own), round_up(len(later), PADDING))
        sources.write(own, batch, later, strip)
        pairs.solve(first, last, strip)
