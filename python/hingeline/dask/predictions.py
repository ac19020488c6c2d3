"""A local model's answers for a Dask collection: lazy, and left on the cluster."""

from functools import partial
from typing import Any

import dask
import numpy as np
from dask import array as da
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score

from hingeline.dask.labelling import check_order, joined_outputs, joined_weights
from hingeline.dask.partitions import gather_shards, in_rows
from hingeline.dask.workers import Workers
from hingeline.estimators.inputs import finite_doubles, read_outputs


def _answer(block: Any, model: Any, method: str, empty: np.ndarray) -> np.ndarray:
    return (
        getattr(model, method)(block).astype(empty.dtype, copy=False) if block.shape[0] else empty
    )


def _zero_row(model: Any, X: Any) -> Any:
    """Of X's kind, so that the model can refuse its columns at once."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}.")
    if not isinstance(X, da.Array):
        return X._meta.reindex([0]).fillna(0) if len(X.columns) else X._meta
    return np.zeros((1, model.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]), X.dtype)


def lazily(model: Any, method: str, X: Any) -> da.Array:
    X = in_rows(X)
    empty = getattr(model, method)(_zero_row(model, X))[:0]
    heights = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    sent, answer = dask.delayed(model, traverse=False), partial(_answer, method=method, empty=empty)
    if not isinstance(X, da.Array):
        X = X.map_partitions(_unchanged, meta=np.empty((0, len(X.columns))), enforce_metadata=False)
    chunks = tuple(heights), *((size,) for size in empty.shape[1:])
    dropped = [1] * (empty.ndim == 1)
    return da.map_blocks(answer, X, sent, chunks=chunks, drop_axis=dropped, meta=empty)


def _unchanged(block: Any) -> Any:
    return block


def _tallies(model: Any, partitions: list[list[Any]]) -> list[np.ndarray]:
    """By partition: the weight, and then the hits, or y's mean, squared deviations and errors."""
    tallies = []
    for X, pieces, sample_weight in partitions:
        check_order(X, pieces, "y")
        y = read_outputs(model, joined_outputs(pieces), X.shape[0])
        predicted, weights = model.predict(X), joined_weights(sample_weight, len(y))
        weights = np.ones(len(y)) if weights is None else weights
        if not (weight := weights.sum()):
            continue
        if is_classifier(model):
            tallies.append(np.array([weight, accuracy_score(y, predicted, sample_weight=weights)]))
            continue
        y = finite_doubles(y, "y").reshape(len(y), -1)
        mean = weights @ y / weight
        squares = weights @ (y - mean) ** 2, weights @ (y - predicted.reshape(y.shape)) ** 2
        tallies.append(np.array([np.full_like(mean, weight), mean, *squares]))
    return tallies


def score(workers: Workers, model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Accuracy or R2, from a few sums for each partition."""
    gather_shards(workers, partial(_tallies, model), np.inf, X, y=y, sample_weight=sample_weight)
    if not (tallies := [tally for shard in workers.ask(list) for tally in shard]):
        raise ValueError("Sample weights must contain at least one non-zero number.")
    weights, means, *squares = np.swapaxes(tallies, 0, 1)
    mean = np.average(means, 0, weights)
    if is_classifier(model):
        return float(mean)
    spread, errors = (squares[0] + weights * (means - mean) ** 2).sum(0), squares[1].sum(0)
    return float(np.mean(1 - np.divide(errors, spread, out=(errors > 0) * 1.0, where=spread > 0)))
