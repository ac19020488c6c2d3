"""The rows of a pass, in the order of training: straight from the reader, or through a cache."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from hingeline._core import permutation
from hingeline.files.backlog import Backlog
from hingeline.files.display import Display
from hingeline.files.options import Goal, Passes
from hingeline.files.soundness import check_reading
from hingeline.files.task import Task
from hingeline.io import cache as caches
from hingeline.io.atomic import replacing
from hingeline.io.cache import Cache
from hingeline.io.errors import InputError
from hingeline.io.formats import restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.rows import Reader, Rows, joined
from hingeline.io.soundness import UNSOUND, require
from hingeline.io.sources import CACHE_SUFFIX, Path, Source

WINDOW = 32 << 20  # bytes of parsed rows, within which a pipe is shuffled
ROWS_WANTED, _MOST_DEFAULT_PASSES = 100_000, 20
_GOLDEN = (5**0.5 - 1) / 2


class Load(NamedTuple):
    rows: Rows
    order: np.ndarray  # of the rows to visit
    place: Any  # the number of the first row, or the blocks of the cache that the rows fill


@dataclass(frozen=True)
class HoldOut:
    """Every Nth row; or an even share that follows no period in the rows; or all after some."""

    period: int | None = None
    after: int | None = None
    share: float | None = None

    def mask(self, numbers: np.ndarray) -> np.ndarray:
        """Of rows that are counted from 0."""
        if self.period:
            return (numbers + 1) % self.period == 0
        if self.share:
            return (numbers + 1) * _GOLDEN % 1 < self.share
        return numbers >= self.after

    def describe(self) -> str:
        if self.after:
            return f"The rows after the first {self.after:,} are held out"
        return f"One row in {self.period or round(1 / (self.share or 1)):,} is held out"


def _order(count: int, seed: int | None, number: int) -> np.ndarray:
    """For the load of that number, from 1."""
    return np.arange(count, dtype=np.int32) if seed is None else permutation(count, seed, number)


def seed_of(passes: Passes, number: int) -> int | None:
    """For a model's pass of that number; None to keep the rows in order."""
    return passes.seed + (number % 2**32 << 32) if passes.shuffle else None


class Feed(ABC):
    """Rows for a trainer, and the task that their labels set."""

    shuffling: str  # in words
    hold_out: HoldOut | None = None

    def __init__(self, sources: list[Source], reader: Reader, labels: Labels, passes: Passes):
        self.sources, self.reader, self.labels, self.passes = sources, reader, labels, passes

    @abstractmethod
    def loads(self, seed: int | None) -> Iterator[Load]:
        """One pass. Held-out rows are there, without their labels."""

    @abstractmethod
    def row_numbers(self, load: Load) -> np.ndarray:
        """Counted from 0 in the sources."""

    @abstractmethod
    def settled_task(self, goal: Goal, earlier: Task | None) -> Task | None:
        """That of all the rows, if it can be known before the first load."""

    @abstractmethod
    def task_for(self, load: Load, goal: Goal, task: Task | None) -> Task | None:
        """That of the rows up to this load's; None before the first label."""

    @abstractmethod
    def release(self, load: Load, backlog: Backlog, task: Task | None) -> None:
        """Write such predictions as no later load can come before."""

    def held_out(self) -> Iterator[Rows]:
        return iter(())

    def default_passes(self) -> int:
        return 1

    def _follow_labels(self, goal: Goal, task: Task | None, n_rows: int) -> Task | None:
        labels, like_vw = self.labels, self.reader.format == "vw"
        if task is not None:
            return task.following(labels)
        seen = labels.spellings or labels.many
        return Task.decide(goal, labels, n_rows, like_vw, self.passes.exact) if seen else None

    def refuse_unlabelled(self, n_rows: int) -> NoReturn:
        touching = self.reader.format == "vw" and n_rows > 0
        raise InputError(
            f"There is nothing to learn from: {n_rows:,} rows, none with a label and a weight."
            + " A label needs a space between it and the |." * touching
        )


class DirectFeed(Feed):
    """One pass, learnt as it is read."""

    shuffling = (
        f"shuffled within windows of {WINDOW >> 20} MiB.\n"
        "If the stream is sorted, give --cache_file or --passes to shuffle it all"
    )

    def loads(self, seed: int | None) -> Iterator[Load]:
        batches, first = self.reader.read(self.sources, self.labels, learn=True), 0
        for number, rows in enumerate(batches if seed is None else _windows(batches), 1):
            yield Load(rows, _order(len(rows), seed, number), first)
            first += len(rows)

    def row_numbers(self, load: Load) -> np.ndarray:
        return np.arange(load.place, load.place + len(load.rows))

    def settled_task(self, goal: Goal, earlier: Task | None) -> None:
        return None

    def task_for(self, load: Load, goal: Goal, task: Task | None) -> Task | None:
        return self._follow_labels(goal, task, len(load.rows))

    def release(self, load: Load, backlog: Backlog, task: Task | None) -> None:
        backlog.note(load.rows)
        if task is not None:
            backlog.drain(task)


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


def _options_of(reader: Reader) -> tuple[object, ...]:
    """What reading does not change."""
    return reader.format, reader.features, sorted(reader.groups)


def cache_path(passes: Passes, sources: list[Source]) -> Path | None:
    if passes.cache_file or not passes.cache or sources[0].is_pipe:
        return passes.cache_file
    return sources[0].path + CACHE_SUFFIX


class CachedFeed(Feed):
    """Reads everything first, so that the labels are known and any block can come next."""

    shuffling = "shuffled"

    def open(
        self,
        layout: Layout,
        stack: ExitStack,
        display: Display,
        onlooker: Callable[[Rows], None] | None = None,
    ) -> None:
        """`onlooker` is shown each batch of the sources, which are then read in any case."""
        sources, path = self.sources, cache_path(self.passes, self.sources)
        if self.passes.holds_out:
            self.hold_out = HoldOut(self.passes.holdout_period, self.passes.holdout_after)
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
            size = sum(source.size for source in sources) // 2  # parsed rows are seldom smaller
            self.cache = Cache(stack.enter_context(caches.scratch_file(size)), "The cache")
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
            try:
                labels = Labels.from_state(cache.notes["labels"])
                check_reading(reader := restored_reader(cache.notes["reader"], layout), labels)
                unread = restored_reader(self.reader.state(), layout)  # with tuples for lists
                require(_options_of(reader) == _options_of(unread), "the options differ")
                reader.n_skipped = int(cache.notes["skipped"])
            except UNSOUND:
                return False
            stack.push(attempt.pop_all())
        self.cache, self.labels, self.reader = cache, labels, reader
        return True

    def row_numbers(self, load: Load) -> np.ndarray:
        return self.cache.row_numbers(load.place)

    def settled_task(self, goal: Goal, earlier: Task | None) -> Task:
        n_rows = self.cache.n_rows
        task = self._follow_labels(goal, earlier, n_rows) or self.refuse_unlabelled(n_rows)
        task.check_complete()
        return task

    def task_for(self, load: Load, goal: Goal, task: Task | None) -> Task | None:
        return task

    def release(self, load: Load, backlog: Backlog, task: Task | None) -> None:
        """Any row may come last."""

    def default_passes(self) -> int:
        """One pass over a small file is too few steps, but is what Vowpal Wabbit's users expect."""
        if self.reader.format == "vw" or not self.passes.shuffle:
            return 1
        return min(-(-ROWS_WANTED // self.cache.n_rows), _MOST_DEFAULT_PASSES)

    def loads(self, seed: int | None) -> Iterator[Load]:
        buffers = self.cache.buffers(seed)
        for number, buffer in enumerate(buffers, 1):
            rows = self.cache.read(buffer)
            rows.done = number / len(buffers)
            if self.hold_out:
                rows.labels[self.hold_out.mask(self.cache.row_numbers(buffer))] = np.nan
            yield Load(rows, _order(len(rows), seed, number), buffer)

    def held_out(self) -> Iterator[Rows]:
        if not self.hold_out:
            return
        for buffer in self.cache.buffers(None, self.hold_out.after or 0):
            if len(rows := np.flatnonzero(self.hold_out.mask(self.cache.row_numbers(buffer)))):
                yield self.cache.read(buffer).take(rows)
