"""The matrix of a lane's interior-point problem, read from X in standardised blocks."""

import numpy as np

from hingeline.engine.dual.solver import DualSolver

_BLOCK = 1 << 19  # values of X that are made dense at a time
_NEEDED_CENTRE = 30  # in spreads


class Design:
    """See hl_design. The data's rows are standardised, and end in a 1."""

    def __init__(self, solver: DualSolver, rows: np.ndarray):
        batch, geometry, objective = solver.batch, solver.geometry, solver.objective
        assert geometry.moments is not None
        self.batch, self.rows = batch, rows
        (slots,) = (geometry.stiffness[:-1] > 0).nonzero()
        self.columns = geometry.frame.columns[slots] if batch.sparse else slots
        self.centres = geometry.frame.centre_by_column(batch.n_columns)[self.columns]
        spreads, offsets = np.sqrt(geometry.moments.square[self.columns]), np.abs(self.centres)
        self.scales = np.where(spreads > 1e-14 * offsets, spreads, offsets)
        # An anchor is so stiff that rounding hides all else in the columns where it is not 0.
        needless = (offsets < _NEEDED_CENTRE * spreads) & (not objective.free_intercept)
        self.dropped_centres = self.centres * needless
        self.centres = self.centres * ~needless
        self.origin = np.concatenate([-self.centres / self.scales, [1.0]])  # the row x = 0
        self.width = len(self.origin)
        self.height = min(max(_BLOCK // self.width, 1), len(rows))
        self.copies = 2 if objective.loss.epsilon else 1
        self.n_units = len(self.columns) if objective.thresholded else 0
        self.anchor = None if objective.free_intercept else self.origin
        self._latest = -1, np.empty((0, 0))

    def block(self, start: int) -> np.ndarray:
        if start != self._latest[0]:
            values = self._values(self.rows[start : start + self.height])
            block = np.ones((len(values), self.width))
            np.divide(values - self.centres, self.scales, out=block[:, :-1])
            self._latest = start, block
        return self._latest[1]

    def _values(self, rows: np.ndarray) -> np.ndarray:
        batch, matrix = self.batch, self.batch.matrix
        if batch.sparse and batch.n_rows * batch.n_columns > _BLOCK // 8:
            return matrix[rows][:, self.columns].toarray()
        return (matrix.toarray() if batch.sparse else matrix)[rows].take(self.columns, 1)

    def split(self, by_row: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The amounts of the data's rows, summed over the copies; the unit rows'; the anchor's."""
        end = self.copies * len(self.rows)
        data = by_row[:end] if self.copies == 1 else by_row[:end].reshape(self.copies, -1).sum(0)
        return data, by_row[end : end + self.n_units], by_row[end + self.n_units :]
