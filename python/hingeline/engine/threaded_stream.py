"""Adaptive SGD on threads, in rounds. csrc/adaptive_merge.c has the rule.

A shard learns from its own rows alone, so K of them are as good as one stream only when rows are
plentiful for the columns. A stream therefore starts on one thread, and a wide one stays there.
So do rows in their own order: shards would follow a drift more slowly, and each would get only its
own phase of any period, such as the alternating classes of a balanced file.
"""

from collections.abc import Callable

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.threads import FEWEST_ENTRIES, fair_shards, map_jobs

_ROUND = 1 / 6  # of the rows so far, over which the centres still hold
_STEPS_PER_WEIGHT = 32  # that a shard must make to pay for its copy and its merge


def count_shards(batch: Batch, n_lanes: int, n_past: float, n_rows: int, n_threads: int) -> int:
    """For a round of so many rows of the batch."""
    steps = n_rows * batch.n_entries / batch.n_rows * (1 + n_lanes)
    cost = FEWEST_ENTRIES / 2 + _STEPS_PER_WEIGHT * batch.n_columns * (1 + n_lanes)
    return min(n_threads, fair_shards(n_past, batch.n_columns), int(steps // cost))


def follow(
    model: _core.Adaptive,
    blank: Callable[[], _core.Adaptive],
    batch: Batch,
    lanes: np.ndarray,
    order: np.ndarray,
    scores: np.ndarray | None,
    bounds: tuple[float, float],
    revisits: bool,
    n_threads: int,
) -> None:
    """As `model.follow`. `blank` makes room for another such model."""
    shards: list[_core.Adaptive] = []

    def learn(learner: _core.Adaptive, rows: slice) -> None:
        listed = np.ascontiguousarray(order[rows])
        own = None if scores is None else np.empty((len(listed), len(lanes)))
        learner.follow(batch, lanes, listed, own, bounds, revisits)
        if scores is not None:
            scores[rows] = own

    def learn_shard(rows: slice) -> None:
        shard = shards[rows.start % rows.step]
        shard.fork(model, rows.step)
        learn(shard, rows)

    end = 0
    while (start := end) < len(order):
        n_past = model.n_rows
        # Rounds of equal length, so that the last is not too short to share.
        n_rounds = -(-(len(order) - start) // int(_ROUND * max(n_past, 8 * batch.n_columns) + 1))
        end = start + (len(order) - start) // n_rounds
        n_shards = count_shards(batch, len(lanes), n_past, end - start - 1, n_threads)
        # Only the model itself renews its centres, which it does as it takes a row.
        learn(model, slice(start, start + 1 if n_shards > 1 else end))
        if n_shards > 1:
            shards += [blank() for _ in range(n_shards - len(shards))]
            parts = [slice(start + 1 + k, end, n_shards) for k in range(n_shards)]
            map_jobs(learn_shard, parts, batch, n_shards)
            model.merge(shards[:n_shards])
