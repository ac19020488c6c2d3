"""Centres for the features of text files, ahead of their crosses.

Products of numbers far from zero are nearly proportional to each other, so that a stream is slow to
tell them apart. Products of their deviations are not.
"""

from dataclasses import replace

import numpy as np

from hingeline import _core
from hingeline.io.rows import Rows


def measure(rows: Rows) -> list[tuple[int, float]]:
    """The keys whose mean outweighs their spread, unless they only mark presence, and that mean."""
    keys, first, which = np.unique(rows.indices, return_index=True, return_inverse=True)
    values = rows.data.astype(np.float64)
    means = np.bincount(which, values, len(keys)) / len(rows)
    absent = len(rows) - np.bincount(which, minlength=len(keys))
    squares = np.bincount(which, (values - means[which]) ** 2, len(keys)) + absent * means**2
    spreads = np.sqrt(squares / len(rows))
    varies = np.bincount(which, values != values[first][which], len(keys)) > 0
    chosen = varies & (np.abs(means) > spreads) & (spreads > 0)
    # Names show the centre, so it has no more digits than the spread calls for.
    digits = (1 - np.floor(np.log10(spreads[chosen]))).astype(int).tolist()
    return [*zip(keys[chosen].tolist(), map(round, means[chosen].tolist(), digits), strict=True)]


def subtract(rows: Rows, centres: list[tuple[int, float]]) -> Rows:
    """A feature that a row lacks is 0 there, and so gets an entry."""
    if not centres:
        return rows
    keys, values = (np.tile(column, len(rows)) for column in zip(*centres, strict=True))
    added = len(centres) * np.arange(len(rows) + 1, dtype=np.int32)
    parts = [
        (added, keys.astype(np.int32), -values.astype(np.float64)),
        (rows.indptr, rows.indices, rows.data.astype(np.float64, copy=False)),
    ]
    indptr, keys, data = _core.assemble(parts, len(rows), False)
    size = _core.sum_repeats(indptr, keys, data)
    data = data[:size].astype(rows.data.dtype, copy=False)
    return replace(rows, indptr=indptr, indices=keys[:size], data=data)
