"""Where each column is centred, and how large it is: what makes training blind to units."""

from dataclasses import dataclass, field
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import round_up
from hingeline.engine.threads import map_slices, useful_threads

_SAMPLE, _SAMPLE_VALUES = 256, 1 << 14
# Centring adds entries to sparse rows, so it waits until offsets outweigh variances this much.
_WORST_OFFSETS = 100


@dataclass
class Frame:
    """See hl_frame. Without `slots`, the rows are dense and each column is its own slot."""

    centres: np.ndarray
    n_centred: int
    columns: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    slots: np.ndarray | None = None

    @property
    def centred_columns(self) -> np.ndarray | slice:
        return slice(self.n_centred) if self.slots is None else self.columns[: self.n_centred]

    @property
    def slot_columns(self) -> np.ndarray | slice:
        """Picks the slots' entries from an array by column."""
        return slice(None) if self.slots is None else self.columns

    def slots_of(self, columns: np.ndarray) -> np.ndarray:
        return columns if self.slots is None else self.slots[columns]

    def offset(self, coef: np.ndarray) -> np.ndarray:
        """How much greater each lane's intercept is for centred rows."""
        return (coef[:, self.centred_columns] * self.centres[: self.n_centred]).sum(axis=1)

    def centre_by_column(self, n_columns: int) -> np.ndarray:
        centres = np.zeros(n_columns)
        centres[self.centred_columns] = self.centres[: self.n_centred]
        return centres

    def with_slots(self, wanted: np.ndarray) -> "Frame":
        """A sparse frame with slots for the centred columns and then those of the mask."""
        centred = self.columns[: self.n_centred]
        wanted = wanted.copy()
        wanted[centred] = False
        columns = np.concatenate([centred, np.flatnonzero(wanted)])
        slots = np.full(len(wanted), len(columns), np.int32)
        slots[columns] = np.arange(len(columns))
        return Frame(self.centres, self.n_centred, columns, slots)

    def recentred(self, columns: np.ndarray, centres: np.ndarray) -> "Frame":
        """With other centres for these columns. A sparse frame's slots may change places."""
        by_column = self.centre_by_column(len(self.centres if self.slots is None else self.slots))
        by_column[columns] = centres
        if self.slots is None:
            return Frame(by_column, self.n_centred)
        centred = np.union1d(self.columns[: self.n_centred], columns)
        frame = Frame(by_column[centred], len(centred), centred, self.slots)
        return frame.with_slots(self.slots < len(self.columns))


class Moments(NamedTuple):
    """Weighted means over the rows of the centred x != 0, x, x^2 and x^4."""

    density: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    fourth: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        """Rounding may leave it a little below 0."""
        return self.square - self.mean**2


def plain_frame(batch: Batch) -> Frame:
    if batch.sparse:
        return Frame(np.empty(0), 0, slots=np.zeros(batch.n_columns, np.int32))
    return Frame(np.zeros(round_up(batch.n_columns, _core.PADDING)), batch.n_columns)


def column_sums(
    batch: Batch, frame: Frame, rows: np.ndarray, pulls: np.ndarray | None = None
) -> np.ndarray:
    """The four sums of csrc/kernels/moments.h, by column."""
    sums = np.zeros(4 * round_up(batch.n_columns, _core.PADDING))
    _core.column_moments(batch, frame, rows, sums, pulls)
    return (sums.reshape(-1, 4).T if batch.sparse else sums.reshape(4, -1))[:, : batch.n_columns]


def tally_pulls(batch: Batch, pulls: np.ndarray, frame: Frame, columns: np.ndarray) -> np.ndarray:
    """The sums of |p| and of p, and then the four of csrc/kernels/moments.h for these columns."""
    pulls = np.ascontiguousarray(pulls)
    sums = column_sums(batch, frame, np.flatnonzero(pulls).astype(np.int32), pulls)
    return np.append([np.abs(pulls).sum(), pulls.sum()], sums[:, columns])


def measure(batch: Batch, frame: Frame, rows: np.ndarray, n_threads: int = 1) -> Moments:
    n_threads = useful_threads(batch, n_threads, 4 * batch.n_columns)
    parts = map_slices(
        lambda part: column_sums(batch, frame, rows[part]), len(rows), batch, n_threads
    )
    sums = reduce(iadd, parts)
    sums /= len(rows) if batch.weights is None else batch.weights[rows].sum()
    return Moments(*sums)


def centred_frame(batch: Batch, rows: np.ndarray) -> Frame:
    """Centres need only be near the bulk of the values, so a sample of the rows decides them."""
    if not batch.sparse:
        frame = plain_frame(batch)
        size = min(max(_SAMPLE_VALUES // batch.n_columns, 32), _SAMPLE)
        values = np.sort(
            batch.matrix[rows[:: -(-len(rows) // size)]].T.astype(np.float64, order="C")
        )
        # A trimmed mean, which ignores outliers and is exact where one value is all but constant.
        bulk = values[:, values.shape[1] // 8 : values.shape[1] - values.shape[1] // 8]
        above = (bulk - bulk[:, :1]).sum(axis=1) / bulk.shape[1]
        frame.centres[: batch.n_columns] = bulk[:, 0] + above
        return frame
    return sparse_frame(batch, sample_moments(batch, rows))


def sample_moments(batch: Batch, rows: np.ndarray) -> Moments:
    return measure(batch, plain_frame(batch), rows[:: -(-len(rows) // _SAMPLE)].copy())


def sparse_frame(batch: Batch, sample: Moments) -> Frame:
    frame = plain_frame(batch)
    common = np.flatnonzero(sample.density > 0.5)
    share = sample.mean[common] ** 2 / (sample.square[common] + 1e-300)
    if (share / (1 + 1e-9 - share)).sum() > _WORST_OFFSETS:
        frame.columns = common[share > 0.5]
    frame.n_centred = len(frame.columns)
    # Sparse rows are centred in their own precision.
    frame.centres = sample.mean[frame.columns].astype(batch.matrix.data.dtype).astype(np.float64)
    return frame.with_slots(np.zeros(batch.n_columns, bool)) if frame.n_centred else frame
