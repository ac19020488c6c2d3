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
    """Always a matrix, since Dask turns a DataFrame into an array if asked to drop an axis."""
    if not block.shape[0]:
        return empty
    return getattr(model, method)(block).astype(empty.dtype, copy=False).reshape(block.shape[0], -1)


def _numeric(frame: Any) -> dict[Any, Any]:
    """The columns' types, which decide the precision of the answers."""
    return {name: dtype for name, dtype in frame.dtypes.items() if dtype.kind in "biuf"}


def _zero_row(model: Any, X: Any) -> Any:
    """Of X's kind, so that the model can refuse its columns at once."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}.")
    if not isinstance(X, da.Array):
        return type(X._meta)(np.zeros((1, len(X.columns))), columns=X.columns).astype(_numeric(X))
    return np.zeros((1, model.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]), X.dtype)


def lazily(model: Any, method: str, X: Any) -> da.Array:
    X = in_rows(X)
    example = getattr(model, method)(_zero_row(model, X))
    empty = example.reshape(1, -1)[:0]
    heights = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    sent, answer = dask.delayed(model, traverse=False), partial(_answer, method=method, empty=empty)
    if not isinstance(X, da.Array):
        X = X.map_partitions(_unchanged, meta=np.empty((0, len(X.columns))), enforce_metadata=False)
    answers = da.map_blocks(answer, X, sent, chunks=(tuple(heights), empty.shape[1:]), meta=empty)
    return answers if example.ndim == 2 else answers[:, 0]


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
