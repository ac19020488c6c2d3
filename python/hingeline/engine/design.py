"""The matrix of a lane's interior-point problem, read from X in standardised blocks."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dsyrk

from hingeline.engine.dual import DualSolver

_BLOCK = 1 << 19  # values of X that are made dense at a time


class Design:
    """The standardised rows with a column of ones, `copies` times; then any extra rows."""

    def __init__(self, solver: DualSolver, rows: np.ndarray, copies: int):
        batch, geometry = solver.batch, solver.geometry
        assert geometry.moments is not None
        self.batch, self.rows, self.copies = batch, rows, copies
        slots = np.flatnonzero(geometry.stiffness[:-1] > 0)
        self.columns = geometry.frame.columns[slots] if batch.sparse else slots
        self.centres = geometry.frame.centre_by_column(batch.n_columns)[self.columns]
        spreads = np.sqrt(geometry.moments.square[self.columns])
        self.scales = np.where(
            spreads > 1e-14 * np.abs(self.centres), spreads, np.abs(self.centres)
        )
        self.origin = np.append(-self.centres / self.scales, 1.0)  # the row x = 0
        self.width = len(self.columns) + 1
        self.unit_rows = 0  # one for each weight, if L1 or a sign acts on them
        self.anchor = np.empty((0, self.width))  # the origin, if the intercept is not free
        self.whole = None
        if len(rows) * self.width <= _BLOCK:
            self.whole = list(self.blocks())

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        if self.whole is not None:
            yield from self.whole
            return
        height = max(_BLOCK // self.width, 1)
        for start in range(0, len(self.rows), height):
            part = slice(start, min(start + height, len(self.rows)))
            values = self.batch.matrix[self.rows[part]]
            values = (
                values[:, self.columns].toarray()
                if self.batch.sparse
                else values.take(self.columns, 1)
            )
            block = np.ones((len(values), self.width))
            np.subtract(values, self.centres, out=block[:, :-1])
            block[:, :-1] /= self.scales
            yield part, block

    def split(self, by_row: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The amounts of the data's rows, summed over the copies; the unit rows'; the anchor's."""
        end = self.copies * len(self.rows)
        data = by_row[:end] if self.copies == 1 else by_row[:end].reshape(self.copies, -1).sum(0)
        return data, by_row[end : end + self.unit_rows], by_row[end + self.unit_rows :]

    def times(self, x: np.ndarray) -> np.ndarray:
        scores = [block @ x for _, block in self.blocks()]
        return np.concatenate([*scores * self.copies, x[: self.unit_rows], self.anchor @ x])

    def transposed_times(self, a: np.ndarray) -> np.ndarray:
        data, units, anchor = self.split(a)
        total = anchor @ self.anchor
        total[: self.unit_rows] += units
        for part, block in self.blocks():
            total += data[part] @ block
        return total

    def gram(self, weights: np.ndarray) -> np.ndarray:
        data, units, anchor = self.split(weights)
        total = (self.anchor.T * anchor) @ self.anchor
        total.reshape(-1)[:: self.width + 1][: self.unit_rows] += units
        for part, block in self.blocks():
            rooted = block * np.sqrt(data[part])[:, None]
            # SciPy's BLAS, as in the factorisation: two pools of threads would fight for the cores.
            total = dsyrk(1.0, rooted.T, 1.0, total, overwrite_c=True)
        return total
