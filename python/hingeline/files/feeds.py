"""The rows of a pass, in the order of training: straight from the reader, or through a cache."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from hingeline._core import permutation
from hingeline.files.display import Display
from hingeline.files.options import Passes
from hingeline.io import cache as caches
from hingeline.io.atomic import replacing
from hingeline.io.cache import Cache
from hingeline.io.formats import restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.rows import Reader, Rows, joined
from hingeline.io.sources import CACHE_SUFFIX, Path, Source

WINDOW = 32 << 20  # bytes of parsed rows, within which a pipe is shuffled


class Load(NamedTuple):
    rows: Rows
    order: np.ndarray  # of the rows to visit
    place: Any = None  # the blocks of the cache that the rows fill


def _order(count: int, seed: int | None, number: int) -> np.ndarray:
    """For the load of that number, from 1."""
    return np.arange(count, dtype=np.int32) if seed is None else permutation(count, seed, number)


def seed_of(passes: Passes, number: int) -> int | None:
    """For a model's pass of that number; None to keep the rows in order."""
    return passes.seed + (number % 2**32 << 32) if passes.shuffle else None


class DirectFeed:
    """One pass, learnt as it is read."""

    def __init__(self, sources: list[Source], reader: Reader, labels: Labels):
        self.sources, self.reader, self.labels = sources, reader, labels

    def row_numbers(self, load: Load) -> np.ndarray:
        """Counted from the load's first row."""
        return np.arange(len(load.rows))

    def loads(self, seed: int | None) -> Iterator[Load]:
        batches = self.reader.read(self.sources, self.labels, learn=True)
        for number, rows in enumerate(batches if seed is None else _windows(batches), 1):
            yield Load(rows, _order(len(rows), seed, number))


def _windows(batches: Iterable[Rows]) -> Iterator[Rows]:
    parts: list[Rows] = []
    size = 0
    for rows in batches:
        parts.append(rows)
        size += rows.indices.nbytes + rows.data.nbytes + 32 * len(rows)
        if size >= WINDOW:
            window, parts, size = joined(parts), [], 0
            yield window
    if parts:
        yield joined(parts)


def cache_path(passes: Passes, sources: list[Source]) -> Path | None:
    if passes.cache_file or not passes.cache or sources[0].is_pipe:
        return passes.cache_file
    return sources[0].path + CACHE_SUFFIX


class CachedFeed:
    """Reads everything first, so that the labels are known and any block can come next."""

    def __init__(self, reader: Reader, labels: Labels, passes: Passes):
        self.reader, self.labels, self.passes = reader, labels, passes

    def open(
        self,
        sources: list[Source],
        layout: Layout,
        stack: ExitStack,
        display: Display,
        onlooker: Callable[[Rows], None] | None = None,
    ) -> None:
        """`onlooker` is shown each batch of the sources, which are then read in any case."""
        path = cache_path(self.passes, sources)
        states = self.reader.state(), self.labels.state(), asdict(layout)
        key = [[source.fingerprint() for source in sources], *states]
        if path and os.path.exists(path):
            caches.check_replaceable(path, self.passes.kill_cache)
        if path and os.path.exists(path) and not self.passes.kill_cache:
            if not onlooker and self._reopen(path, key, layout, stack):
                return display.say(f"Using the cache {path}.")
            display.say(f"Rebuilding the cache {path}, which is not for these files and options.")

        def batches() -> Iterator[Rows]:
            for rows in self.reader.read(sources, self.labels, learn=True):
                display.progress("reading", rows.done)
                if onlooker:
                    onlooker(rows)
                yield rows

        if not path:
            self.cache = Cache(stack.enter_context(caches.scratch_file()), "The cache")
            return self.cache.fill(batches())
        with replacing(path, durable=False) as file:
            self.cache = Cache(file, os.fspath(path), is_kept=True)
            self.cache.fill(batches())
            self.cache.notes = {"reader": self.reader.state(), "labels": self.labels.state()}
            self.cache.notes["skipped"] = self.reader.n_skipped
            self.cache.seal(key)
        self.cache.file = stack.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115

    def _reopen(self, path: Path, key: Any, layout: Layout, stack: ExitStack) -> bool:
        with ExitStack() as attempt:
            cache = Cache.reopen(attempt.enter_context(open(path, "rb", buffering=0)), key)
            if cache is None:
                return False
            stack.push(attempt.pop_all())
        self.cache, self.labels = cache, Labels.from_state(cache.notes["labels"])
        self.reader = restored_reader(cache.notes["reader"], layout)
        self.reader.n_skipped = cache.notes["skipped"]
        return True

    def row_numbers(self, load: Load) -> np.ndarray:
        return self.cache.row_numbers(load.place)

    def _is_held_out(self, buffer: np.ndarray) -> np.ndarray:
        numbers, passes = self.cache.row_numbers(buffer) + 1, self.passes
        if passes.holdout_period:
            return numbers % passes.holdout_period == 0
        return numbers > passes.holdout_after

    def loads(self, seed: int | None) -> Iterator[Load]:
        """Held-out rows are there, without their labels."""
        buffers = self.cache.buffers(seed)
        for number, buffer in enumerate(buffers, 1):
            rows = self.cache.read(buffer)
            rows.done = number / len(buffers)
            if self.passes.holds_out:
                rows.labels[self._is_held_out(buffer)] = np.nan
            yield Load(rows, _order(len(rows), seed, number), buffer)

    def held_out(self) -> Iterator[Rows]:
        for buffer in self.cache.buffers(None, self.passes.holdout_after or 0):
            if len(rows := np.flatnonzero(self._is_held_out(buffer))):
                yield self.cache.read(buffer).take(rows)
