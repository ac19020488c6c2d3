"""The values of K among the rows of one problem, kept if they are dear."""

import numpy as np

from hingeline._core import Batch
from hingeline.engine.rows import slices, spans
from hingeline.engine.similarity import Sources

_STRIP = 504  # rows; at a power of two, a column's values would compete for one set of the cache


class RowCache:
    """Whole rows of K, for the coefficients that changed most recently."""

    def __init__(self, sources: Sources, batch: Batch, rows: np.ndarray, n_bytes: float):
        self.sources, self.batch, self.rows = sources, batch, rows
        n_slots = int(min(n_bytes / 8 / len(rows), len(rows))) if sources.worth_caching else 0
        self.lines = np.empty((n_slots, len(rows)))
        self.owners, self.last_used = np.full(n_slots, -1), np.zeros(n_slots, np.int64)
        self.slots = np.full(len(rows) + 1, -1)  # the last takes the writes for "no owner"
        self.clock = self.n_filled = 0

    def times(self, changed: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """K[:, changed] @ changes."""
        if not len(self.lines):
            return self.sources.sums(self.rows[changed], self.batch, self.rows, changes)[0]
        self._admit(changed)
        slots = self.slots[changed]
        held, by_slot = slots >= 0, np.zeros(self.n_filled)
        by_slot[slots[held]] = changes[held]
        rest = self.sources.sums(self.rows[changed[~held]], self.batch, self.rows, changes[~held])
        return by_slot @ self.lines[: self.n_filled] + rest[0]

    def write_block(self, chosen: np.ndarray, out: np.ndarray) -> None:
        rows, slots = self.rows[chosen], self.slots[chosen]
        missing = slots < 0
        if missing.all():
            return self._write_anew(rows, out)
        out[:, len(rows) :] = 0
        for line in np.flatnonzero(~missing):
            self.lines[slots[line]].take(chosen, out=out[line, : len(rows)], mode="clip")
        if missing.any():
            block = out[: len(rows), : len(rows)]
            block[missing] = block[:, missing].T
            block[np.ix_(missing, missing)] = self.sources.values(
                rows[missing], self.batch, rows[missing]
            )

    def _admit(self, wanted: np.ndarray) -> None:
        self.clock += 1
        slots = self.slots[wanted]
        self.last_used[slots[slots >= 0]] = self.clock
        idle = np.argsort(self.last_used, kind="stable")[: (self.last_used < self.clock).sum()]
        new = wanted[slots < 0][: len(idle)]
        if not len(new):
            return
        idle = idle[: len(new)]
        self.slots[self.owners[idle]] = -1
        self.slots[new], self.owners[idle], self.last_used[idle] = idle, new, self.clock
        self.n_filled = max(self.n_filled, idle.max() + 1)
        for part in spans(len(self.rows), len(new)):
            self.lines[idle, part] = self.sources.values(
                self.rows[new], self.batch, self.rows[part]
            )

    def _write_anew(self, rows: np.ndarray, out: np.ndarray) -> None:
        if not self.sources.worth_caching or len(rows) <= 2 * _STRIP:
            return self.sources.write(rows, self.batch, rows, out)
        out[:, len(rows) :] = 0
        for strip in slices(len(rows), _STRIP):  # Mirroring a dear value beats computing it.
            upper = self.sources.values(rows[: strip.stop], self.batch, rows[strip])
            out[: strip.stop, strip], out[strip, : strip.start] = upper, upper[: strip.start].T
