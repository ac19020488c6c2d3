"""A shard that stays on another machine: its rows, their duals, and all that may be asked of it.

Every answer has the size of the model. The duals change in place, so each state of them has a
*stamp*. A shard that lacks the expected stamp has been rebuilt, or has already done the work, and
answers None.
"""

import threading
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from hingeline._core import Batch
from hingeline.engine.arrays import realigned
from hingeline.engine.dual.blocks import Block, Census, Store, census_of, joint_census
from hingeline.engine.dual.certificate import Duals
from hingeline.engine.dual.frame import Frame, centred_frame, sample_moments
from hingeline.engine.dual.shards import Plan, Replica, Rows, Sums
from hingeline.engine.problem import lane_pulls
from hingeline.engine.settings import Objective


class RemoteShard:
    """A subclass says where the rows and the duals are kept."""

    def __init__(self, number: int, n_rows: int):
        self.number, self.n_rows = number, n_rows  # of positive weight
        self.stamp: int | None = 0
        self.store: Store | None = None
        self.lanes = np.empty(0)  # whose duals are in the store
        # A call that has been given up may still be running when the next arrives.
        self.lock = threading.Lock()

    def blocks(self, seed: int) -> Iterator[Block]:
        raise NotImplementedError

    def new_store(self, width: int) -> Store:
        raise NotImplementedError

    @property
    def say(self) -> float:
        """Its share in the merge is in proportion to this.

        A shard's steps are damped by 1 / share, and the root makes that least for the average row.
        """
        return self.n_rows**0.5

    def _store_for(self, model: Replica) -> Store:
        if self.store is None or not np.array_equal(self.lanes, model.lanes):
            self.store = None
            self.store, self.lanes, self.stamp = self.new_store(len(model.lanes)), model.lanes, 0
        return self.store

    def _rows(self, model: Replica) -> Iterator[Rows]:
        store = self._store_for(model)
        return (Rows(batch, rows, store.read(place)) for batch, rows, place in self.blocks(0))

    def _has(self, model: Replica, stamp: int) -> bool:
        self._store_for(model)
        return self.stamp == stamp

    def sample(self) -> Sums:
        """The say; and that times the centres of dense rows, or the moments of sparse ones."""
        batch, rows, _ = next(self.blocks(0))
        with np.errstate(all="ignore"):
            seen = (
                sample_moments(batch, rows) if batch.sparse else centred_frame(batch, rows).centres
            )
            return [np.array([self.say]), self.say * np.array(seen)]

    def census(self, frame: Frame, lanes: np.ndarray, objective: Objective) -> Census:
        return joint_census(census_of(block, frame, lanes, objective) for block in self.blocks(0))

    def sweep(self, model: Replica, plan: Plan, all_say: float, stamp: int) -> Sums | None:
        """Its term of the merge, and then of the replicas' mean square move."""
        if not self._has(model, stamp):
            return None
        store, share, self.stamp = self._store_for(model), self.say / all_say, None

        def visited() -> Iterator[Rows]:
            for batch, rows, place in self.blocks(plan.seed):
                yield Rows(batch, rows.copy(), duals := store.read(place))
                store.write(place, duals)

        term = model.sweep_stream(visited(), share, plan, self.number)
        self.stamp = stamp + 1
        return [*term, share * model.distance(term, share)]

    def evaluate(self, model: Replica) -> Sums:
        return model.evaluate(self._rows(model))

    def sum_pulls(
        self, model: Replica, stamp: int, tally: Callable[..., np.ndarray], k: int, *values: Any
    ) -> Sums | None:
        if not self._has(model, stamp):
            return None
        parts = ((b, lane_pulls(b, model.lanes[k], a[:, k])) for b, _, a in self._rows(model))
        return [sum((tally(*part, *values) for part in parts), np.zeros(()))]

    def imbalance(self, model: Replica, stamp: int) -> Sums | None:
        if not self._has(model, stamp):
            return None
        parts = (Duals(b, a, model.lanes, model.objective) for b, _, a in self._rows(model))
        return [sum(map(Duals.imbalance, parts), np.zeros(1))]

    def pulls(self, model: Replica, stamp: int, imbalance: np.ndarray | None) -> Sums | None:
        """What `Duals.weigh` gives, and X' pulls. The duals stay as they are."""
        if not self._has(model, stamp):
            return None
        sums = np.zeros((3, len(model.lanes)))

        def weighed() -> Iterator[Rows]:
            for batch, rows, values in self._rows(model):
                duals = Duals(batch, values.copy(), model.lanes, model.objective)
                if imbalance is not None:
                    duals.balance(imbalance)
                sums[:] += duals.weigh()
                yield Rows(batch, rows, duals.values)

        return [sums, model.combine(weighed())]

    def restamp(self, model: Replica, stamp: int) -> Sums | None:
        """Go on from whatever duals there are, and say what they pull."""
        self._store_for(model)
        self.stamp = stamp
        return self.pulls(model, stamp, None)


class ArrayStore:
    def __init__(self, n_rows: int, width: int):
        self.values = np.zeros((n_rows, width))

    def read(self, place: None) -> np.ndarray:
        return self.values

    def write(self, place: None, values: np.ndarray) -> None:
        """They were changed in place."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.values = np.require(state["values"], requirements=["A", "W"])


class MemoryShard(RemoteShard):
    def __init__(self, number: int, batch: Batch):
        rows = np.arange(batch.n_rows, dtype=np.int32)
        self.block = Block(batch, rows if batch.weights is None else rows[batch.weights > 0], None)
        super().__init__(number, len(self.block.rows))

    def blocks(self, seed: int) -> Iterator[Block]:
        return iter([self.block])

    def new_store(self, width: int) -> Store:
        return ArrayStore(self.block.batch.n_rows, width)

    def __getstate__(self) -> tuple[Any, ...]:
        """Dask copies a shard to move it or to spill it to disk, perhaps during a sweep."""
        batch = self.block.batch
        with self.lock:
            progress = self.stamp, self.lanes, deepcopy(self.store)
        return self.number, batch.sparse, (batch.matrix, batch.targets, batch.weights), progress

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        number, sparse, arrays, progress = state
        matrix, targets, weights = map(realigned, arrays)
        MemoryShard.__init__(self, number, Batch(matrix, sparse).label(targets, weights))
        self.stamp, self.lanes, self.store = progress
