"""What every reader yields, and what it offers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from hingeline.io.labels import Labels
from hingeline.io.options import Features
from hingeline.io.sources import Source

_MOST_SCORES = 1 << 21


@dataclass
class Rows:
    """A CSR matrix with at least one row, and what else its lines said.

    A reader's indices are *keys*: int32, and distinct within a row. Values are finite and within
    float32's range. Whoever takes the rows may change the arrays.
    """

    indptr: np.ndarray  # int32
    indices: np.ndarray
    data: np.ndarray  # float32 or float64, the same for all of a reader's rows
    labels: np.ndarray  # float64, as Labels.encode gives them
    weights: np.ndarray | None = None
    base: np.ndarray | None = None  # added to the score
    tags: bytes | None = None  # a line for each row
    done: float = 0.0  # the share of the input that has been read with these rows, if known
    width: int = 0  # set once the keys have become columns

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def take(self, rows: np.ndarray) -> "Rows":
        """A copy of the listed rows."""
        sizes = self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.cumsum(np.append(0, sizes), dtype=np.int32)
        entries = np.arange(indptr[-1]) + np.repeat(self.indptr[rows] - indptr[:-1], sizes)
        taken = Rows(indptr, self.indices[entries], self.data[entries], self.labels[rows])
        taken.weights, taken.base = (a if a is None else a[rows] for a in (self.weights, self.base))
        taken.done, taken.width = self.done, self.width
        if self.tags:
            taken.tags = b"".join(map(self.tags.splitlines(True).__getitem__, rows.tolist()))
        return taken

    @property
    def shares(self) -> np.ndarray:
        """The weights, with 0 for a row that has no label."""
        return np.where(np.isnan(self.labels), 0.0, 1.0 if self.weights is None else self.weights)

    def trimmed(self) -> Self:
        """Without weights that are all 1, or a base that is all 0."""
        if self.weights is not None and (self.weights == 1).all():
            self.weights = None
        if self.base is not None and not self.base.any():
            self.base = None
        return self


def most_rows(n_lanes: int) -> int:
    """To score at once."""
    return 1 + _MOST_SCORES // n_lanes


def joined(parts: list[Rows]) -> Rows:
    """The parts' rows, one after another."""
    if len(parts) == 1:
        return parts[0]

    def column(name: str, default: float = 0) -> np.ndarray:
        arrays = ((getattr(part, name), len(part)) for part in parts)
        return np.concatenate([np.full(n, default) if a is None else a for a, n in arrays])

    indptr = np.cumsum(np.concatenate([[0], *(np.diff(p.indptr) for p in parts)]), dtype=np.int32)
    rows = Rows(indptr, column("indices"), column("data"), column("labels"), done=parts[-1].done)
    rows.weights, rows.base = column("weights", 1.0), column("base", 0.0)
    if any(part.tags for part in parts):
        rows.tags = b"".join(part.tags or b"\n" * len(part) for part in parts)
    return rows.trimmed()


class Reader(Protocol):
    """Turns sources into rows. Its state, which a model keeps, says what the keys mean."""

    format: str  # "vw", "svmlight" or "table"
    bits: int  # hashed keys are below 2^bits
    n_skipped: int  # bad lines
    groups: dict[str, int]  # see io/groups.py

    @property
    def features(self) -> Features:
        """The options that it was made with."""

    @property
    def is_centred(self) -> bool:
        """Might its values be deviations from some centre?"""

    def expect_crosses(self, names: list[str], may_centre: bool) -> None:
        """Before any reading. These namespaces or columns get groups of their own."""

    def read(self, sources: list[Source], labels: Labels | None, learn: bool) -> Iterator[Rows]:
        """Rows in the files' order, in batches that depend on nothing but the files.

        Without `labels` there need be no target, and all labels are NaN. Only with `learn` may the
        state change. The state and `labels` change only within `next`, in the caller's thread, and
        only by the rows that it returns.
        """

    def read_data(self, data: Any, labels: Labels | None) -> Iterator[Rows]:
        """The same for a DataFrame or a matrix, from which nothing is learnt."""

    def names(self, keys: np.ndarray, sources: list[Source], thorough: bool) -> dict[int, str]:
        """What features are called. Hashed ones are sought in the sources, or in their heads."""

    def is_hashed(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the keys that several features might share."""

    def describe(self) -> list[str]:
        """Sentences on what has been decided about the input."""

    def state(self) -> dict[str, Any]:
        """A copy, as JSON values, with "format" among them."""
