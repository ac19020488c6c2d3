"""What a worker does with its files: parse them into a cache, and make a shard of that."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from hingeline.engine.dual.blocks import Block, Store
from hingeline.engine.dual.remote_shard import MemoryShard, RemoteShard
from hingeline.features.slots import Slots
from hingeline.files.agreement import Knowledge, Translation
from hingeline.files.crossing import Origins
from hingeline.files.display import Display
from hingeline.files.exact import ExactRows
from hingeline.files.feeds import CachedFeed, Load
from hingeline.files.options import Goal, Passes
from hingeline.files.task import Task
from hingeline.io import cache as caches
from hingeline.io.formats import restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.sources import Source


class _Remade:
    """Open files cannot be pickled, so a copy is made as the original was."""

    def __new__(cls, *arguments: Any) -> Any:
        made: Any = super().__new__(cls)
        made.arguments = arguments
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), vars(self)["arguments"]

    def _closed_with_it(self) -> ExitStack:
        weakref.finalize(self, (stack := ExitStack()).close)
        return stack


class Findings(NamedTuple):
    knowledge: Knowledge
    n_rows: int
    n_skipped: int
    scaled_in: dict[int, str]  # see TableReader


class Parsed(_Remade):
    def __init__(self, paths: list[str], layout: Layout, start: Knowledge):
        self.paths, self.layout = paths, layout
        reader, labels = restored_reader(start.reader, layout), Labels.from_state(start.labels)
        feed = CachedFeed(list(map(Source, paths)), reader, labels, Passes())
        feed.open(layout, self._closed_with_it(), Display(False))
        self.reader, self.cache = reader, feed.cache
        self.knowledge = Knowledge(reader.state(), labels.state())

    def findings(self) -> Findings:
        scaled_in = getattr(self.reader, "scaled_in", {})
        return Findings(self.knowledge, self.cache.n_rows, self.reader.n_skipped, scaled_in)

    def agreeing(self, agreed: Knowledge) -> "Parsed":
        again = self.knowledge.contradicts(agreed)
        return Parsed(self.paths, self.layout, agreed) if again else self


class _TranslatedFeed(CachedFeed):
    def __init__(self, parsed: Parsed, agreed: Knowledge):
        reader = restored_reader(agreed.reader, parsed.layout)
        super().__init__([], reader, Labels.from_state(agreed.labels), Passes())
        self.cache, self.translation = parsed.cache, Translation(parsed.knowledge, agreed)

    def loads(self, seed: int | None) -> Iterator[Load]:
        for load in super().loads(seed):
            self.translation.apply(load.rows)
            yield load


class Stock(NamedTuple):
    """Of some shards."""

    keys: np.ndarray  # sorted
    origins: Origins
    weights: list[float]
    n_learnt: int


def joint_stock(parts: list[Stock]) -> Stock:
    keys, origins, weights, counts = zip(*parts, strict=True)
    first_origins = {key: value for part in reversed(origins) for key, value in part.items()}
    return Stock(np.unique(np.concatenate(keys)), first_origins, sum(weights, []), sum(counts))


class Keyed(_Remade):
    def __init__(self, parsed: Parsed, agreed: Knowledge, goal: Goal):
        self.origins: Origins = {}
        self.rows = ExactRows(_TranslatedFeed(parsed, agreed), goal, Slots(), self.origins)

    def stock(self) -> Stock:
        rows = self.rows
        return Stock(np.sort(rows.slots.keys[1:]), self.origins, [rows.weight], rows.n_learnt)

    def with_columns(self, keys: np.ndarray) -> ExactRows:
        rows = copy(self.rows)
        rows.slots = Slots(keys)
        return rows

    def shard(self, number: int, keys: np.ndarray, task: Task) -> RemoteShard:
        batch = self.with_columns(keys).whole(task)
        return MemoryShard(number, batch) if batch else _CachedShard(self, number, keys, task)


class _CachedShard(_Remade, RemoteShard):
    """Rows and duals lie on the worker's disk."""

    def __init__(self, keyed: Keyed, number: int, keys: np.ndarray, task: Task):
        self.rows, self.task, self.stack = keyed.with_columns(keys), task, self._closed_with_it()
        super().__init__(number, self.rows.n_learnt)

    def blocks(self, seed: int) -> Iterator[Block]:
        return self.rows.blocks(self.task, seed)

    def new_store(self, width: int) -> Store:
        self.stack.close()
        file = self.stack.enter_context(caches.scratch_file())
        return caches.RowStore(self.rows.feed.cache, file, width)
