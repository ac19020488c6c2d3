"""Many classes of few rows each, whose pairs cost more to set up one by one than to solve."""

from collections.abc import Iterator

import numpy as np

from hingeline import _core
from hingeline._core import PADDING, Batch
from hingeline.engine.arrays import round_up
from hingeline.engine.decomposition import (
    COEF,
    SLOPE,
    Options,
    Outcome,
    gains_and_losses,
    intercept_of,
)
from hingeline.engine.rows import slices
from hingeline.engine.similarity import Sources

_FEWEST_CLASSES, _LARGEST_CLASS = 6, 128
_MOST_STEPS = 4096  # a pair that needs more is left to the usual solver
_VALUES_IN_CACHE = 1 << 17


def solve(
    sources: Sources,
    batch: Batch,
    codes: np.ndarray,
    costs: np.ndarray,
    coef: np.ndarray,
    slopes: np.ndarray,
    options: Options,
) -> Iterator[Outcome]:
    """Improve every pair in place, in their order, over one K. Or none, if that would not pay."""
    counts = np.bincount(codes, minlength=(n_classes := coef.shape[1] + 1))
    height = round_up(int(counts.max()), PADDING // 2)
    n_places = n_classes * height
    if (
        n_classes < _FEWEST_CLASSES
        or options.most_steps < Options.most_steps
        or height > _LARGEST_CLASS
        or n_places > 4 * len(codes)
        or 8 * n_places**2 > options.cache_bytes
    ):
        return
    # Each class has a line of rows, filled up with stand-ins that have no cost.
    real = np.arange(height) < counts[:, None]
    members = np.zeros(real.shape, np.int32)
    members[real] = np.argsort(codes, kind="stable")
    gram = sources.values(members.ravel(), batch, members.ravel()).reshape(*real.shape, *real.shape)
    bounds, size = np.where(real, costs[members], 0), 2 * height
    pairs = np.transpose(np.triu_indices(n_classes, 1))
    for part in slices(len(pairs), 1 + _VALUES_IN_CACHE // size**2):
        if options.cancelled():
            raise KeyboardInterrupt
        sides = pairs[part]
        blocks = gram[sides[:, :, None], :, sides[:, None, :]].swapaxes(2, 3).reshape(-1, size**2)
        rows = members[sides]
        terms = np.broadcast_to((sides[:, ::-1] - np.array([1, 0]))[:, :, None], rows.shape)
        used, lower, upper = real[sides], -bounds[sides], bounds[sides]
        lower[:, 0] = upper[:, 1] = 0
        states = np.stack([coef[rows, terms] * used, slopes[rows, terms], lower, upper], axis=1)
        lines = states.reshape(-1, 4, size)
        steps = [
            _core.pair_steps(block, state, 0, options.tol, _MOST_STEPS, options.shrinking)
            for block, state in zip(blocks, lines, strict=True)
        ]
        if not np.isfinite(states[:, : SLOPE + 1]).all():
            raise _core.NotFinite
        written = rows[used], terms[used]
        coef[written], slopes[written] = states[:, COEF][used], states[:, SLOPE][used]
        gains, losses = gains_and_losses(lines.swapaxes(0, 1), 0)
        converged = gains.max(axis=1) - losses.min(axis=1) <= options.tol
        yield from map(Outcome, map(intercept_of, gains, losses), steps, converged)
