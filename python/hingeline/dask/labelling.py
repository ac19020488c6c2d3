"""What a worker does with its partitions: check and join them, and later label them."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from hingeline._core import Batch
from hingeline.engine.arrays import realigned
from hingeline.engine.compaction import without_repeated_columns
from hingeline.engine.dual.remote_shard import MemoryShard
from hingeline.engine.limits import check_range
from hingeline.engine.rows import in_precision, stacked
from hingeline.estimators.inputs import (
    check_finite_quickly,
    packed_matrix,
    read_outputs,
    read_rows,
    read_weights,
)
from hingeline.estimators.labels import Labels, find_classes
from hingeline.estimators.linear_svm import LinearSVM


class Outline(NamedTuple):
    """All that the coordinator learns of a shard before training."""

    n_rows: int
    n_columns: int
    names: Any  # of the columns, or None
    sparse: bool
    single_precision: bool
    y: np.ndarray  # each class once, or else a row of zeros
    weights: np.ndarray  # of all the rows that each of those stands for


def joined_outputs(pieces: list[Any]) -> np.ndarray:
    return np.concatenate([p.toarray() if sparse.issparse(p) else np.asarray(p) for p in pieces])


def check_order(X: Any, pieces: list[Any], name: str) -> None:
    """Rows are matched by position, but Dask may shuffle two columns of one frame differently."""
    if len(pieces) == 1 and hasattr(X, "iloc") and hasattr(pieces[0], "iloc"):
        own, other = X.index, pieces[0].index
        if not own.equals(other) and own.sort_values().equals(other.sort_values()):
            raise ValueError(
                f"X and {name} have the same index in different orders. Persist the DataFrame "
                "before selecting them from it."
            )


def joined_weights(pieces: list[Any] | None, n_rows: int) -> np.ndarray | None:
    if pieces is None:
        return None
    return read_weights(pieces[0] if np.isscalar(pieces[0]) else joined_outputs(pieces), n_rows)


def _as_csr(batch: Batch) -> Batch:
    return batch if batch.sparse else Batch(packed_matrix(sparse.csr_array(batch.matrix)), True)


class Unlabelled:
    """A shard's partitions as one matrix, within which a sweep can shuffle all their rows."""

    def __init__(self, model: Any, partitions: list[list[Any]]):
        model, batches, outputs, weights = copy(model), list[Batch](), [], list[Any]()
        for X, y, sample_weight in partitions:
            batches.append(batch := read_rows(model, X, reset=not batches))
            check_finite_quickly(model, batch)
            check_order(X, y, "y")
            check_order(X, sample_weight or [], "sample_weight")
            outputs.append(read_outputs(model, joined_outputs(y), batch.n_rows))
            weights.append(joined_weights(sample_weight, batch.n_rows))
        if any(batch.sparse for batch in batches):
            batches = list(map(_as_csr, batches))
        self.y, dtype = np.concatenate(outputs), np.result_type(*{b.matrix.dtype for b in batches})
        self.matrix = without_repeated_columns(stacked(iter(batches), len(self.y), dtype)).matrix
        self.weights = None if weights[0] is None else np.concatenate(weights)
        if self.weights is not None and isinstance(model, LinearSVM):
            self.weights = np.maximum(self.weights, 0)
        self.names = vars(model).get("feature_names_in_")
        self.has_classes = is_classifier(model) and self.y.ndim == 1
        check_range(self._batch().label(None, self.weights))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: realigned(value) for name, value in state.items()})

    def _batch(self) -> Batch:
        return Batch(self.matrix, sparse.issparse(self.matrix))

    def outline(self) -> Outline:
        y, codes = np.zeros((1, *self.y.shape[1:])), np.zeros(len(self.y), np.int32)
        if self.has_classes:
            codes = Labels(y := find_classes(self.y)).encode(self.y)
        layout = sparse.issparse(self.matrix), self.matrix.dtype == np.float32
        weights = np.bincount(codes, self.weights).astype(np.float64)
        return Outline(*self.matrix.shape, self.names, *layout, y, weights)  # type: ignore[call-arg]

    def label(
        self, number: int, model: Any, like: Outline, by_class: np.ndarray | None
    ) -> MemoryShard:
        """In the layout of all shards, and with any class weights that go to the rows."""
        batch = _as_csr(self._batch()) if like.sparse else self._batch()
        batch = in_precision(batch, np.float32 if like.single_precision else np.float64)
        targets, weights = copy(model)._encode(self.y, batch.n_rows), self.weights
        if by_class is not None:
            weights = by_class[targets] * (1.0 if weights is None else weights)
        check_range(batch.label(targets, weights))
        return MemoryShard(number, batch)
