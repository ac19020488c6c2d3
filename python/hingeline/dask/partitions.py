"""From Dask collections to shards: which rows belong together, and on which worker."""

from collections import defaultdict
from collections.abc import Callable
from numbers import Number
from typing import Any

import dask
import numpy as np
from dask import array as da
from distributed import Future, futures_of
from scipy import sparse

from hingeline.dask.workers import Workers, release


def in_rows(collection: Any) -> Any:
    """An array whose blocks hold whole rows, or a DataFrame or Series."""
    if not dask.is_dask_collection(collection) or not hasattr(collection, "ndim"):
        raise TypeError(f"X must be a Dask array or DataFrame, not {type(collection).__name__}.")
    if not isinstance(collection, da.Array) or collection.npartitions == collection.numblocks[0]:
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def _height(block: Any) -> int:
    return block.shape[0]


def _cut(block: Any, start: int, stop: int) -> Any:
    block = block.tocsr() if sparse.issparse(block) else block
    return getattr(block, "iloc", block)[start:stop]


class Blocks:
    """A persisted collection's blocks of rows. `held` lists the futures to be released."""

    def __init__(self, workers: Workers, collection: Any, held: list[Future]):
        self.workers, self.held = workers, held
        self.futures = sorted(futures_of(collection), key=lambda future: future.key[1])
        held += self.futures
        self._heights = collection.chunks[0] if isinstance(collection, da.Array) else (np.nan,)

    def _submit(self, function: Callable[..., Any], *values: Any) -> Future:
        self.held.append(self.workers.submit(function.__name__.strip("_"), function, *values))
        return self.held[-1]

    def bounds(self) -> np.ndarray:
        if np.isnan(self._heights).any():
            asked = [self._submit(_height, future) for future in self.futures]
            self._heights = self.workers.client.gather(asked)
        return np.cumsum([0, *self._heights])

    def between(self, bounds: np.ndarray, start: int, stop: int) -> list[Future]:
        first, end = bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)
        return [
            self.futures[k]
            if start <= bounds[k] and bounds[k + 1] <= stop
            else self._submit(_cut, self.futures[k], max(start - bounds[k], 0), stop - bounds[k])
            for k in range(first, end)
            if bounds[k] < bounds[k + 1]
        ]


def _pieces(name: str, given: Any, bounds: np.ndarray) -> Callable[[int, int], list[Any] | None]:
    """A function from a range of X's rows to the same rows of another argument."""
    if given is None:
        return lambda start, stop: None
    if isinstance(given, Number):
        return lambda start, stop: [given]
    if not isinstance(given, Blocks) and not hasattr(given, "shape"):
        given = np.asarray(given)
    own = given.bounds() if isinstance(given, Blocks) else np.array(given.shape[:1] or [0])
    if own[-1] != bounds[-1]:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {bounds[-1]} rows "
            f"and {name} has {own[-1]}."
        )
    if isinstance(given, Blocks):
        return lambda start, stop: given.between(own, start, stop)
    return lambda start, stop: [_cut(given, start, stop)]


def _dealt(homes: list[str], threads: dict[str, int], most: float) -> list[tuple[str, list[int]]]:
    """Each worker's partitions, in turn to its shards, so that these are alike if they can be."""
    held = defaultdict(list)
    for number, home in enumerate(homes):
        held[home].append(number)
    shards = []
    for home, numbers in held.items():
        n_shards = int(min(threads.get(home, 1), most, len(numbers)))
        shards += [(home, numbers[first::n_shards]) for first in range(n_shards)]
    return sorted(shards, key=lambda shard: shard[1])


def gather_shards(
    workers: Workers, make: Callable[..., Any], most: float, X: Any, **others: Any
) -> None:
    """Settle `make(partitions)` for at most so many shards on each worker.

    A partition is a list: a block of X, and for each other argument its pieces, or None.
    Partitions that are on the cluster stay where they are. Others are dealt to the workers in turn.
    """
    given = {"X": X} | others
    lazy = {name: in_rows(c) for name, c in given.items() if dask.is_dask_collection(c)}
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}.")
    held: list[Future] = []
    try:
        for arrays in True, False:  # together, to share work, but Dask cannot mix the two kinds
            if names := [name for name, c in lazy.items() if isinstance(c, da.Array) == arrays]:
                persisted = workers.client.persist([lazy[name] for name in names])
                given |= zip(names, [Blocks(workers, c, held) for c in persisted], strict=True)
        bounds = given["X"].bounds()
        if not len(filled := np.flatnonzero(np.diff(bounds))):
            raise ValueError("X has no rows.")
        pieces = [_pieces(name, given[name], bounds) for name in others]
        partitions: list[list[Any]] = [
            [given["X"].futures[k], *(of(*bounds[k : k + 2]) for of in pieces)] for k in filled
        ]
        threads = workers.threads()
        if futures_of(X):
            homes = workers.locate([partition[0] for partition in partitions])
        else:
            homes = [list(threads)[k % len(threads)] for k in range(len(partitions))]
        shards = _dealt(homes, threads, most)
        jobs = [(home, [[partitions[k] for k in numbers]]) for home, numbers in shards]
        workers.settle(make, jobs, dropping=held)
    finally:
        release(held)
