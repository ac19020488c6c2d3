"""A cluster without machines, which counts its messages. The counts depend on no clock."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.dask.workers import FAN_IN
from hingeline.engine.dual import cluster
from hingeline.engine.dual.remote_shard import MemoryShard
from hingeline.engine.problem import Fit, Problem
from hingeline.engine.rows import take


class InProcess:
    """The shards of a local estimator's problem, divided at these rows."""

    def __init__(self, model: Any, X: Any, y: Any, cuts: Any, weights: np.ndarray | None = None):
        batch = Batch(X, sparse.issparse(X))
        lanes = model._begin(batch, y, weights)
        self.settings = model._settings_for(model._settings(), len(lanes))
        self.problem = Problem(take(batch, slice(1)), lanes, model._draw(len(lanes)))
        parts = map(slice, [0, *cuts], [*cuts, len(y)])
        self.shards = [MemoryShard(k, take(batch, rows)) for k, rows in enumerate(parts)]
        self.n_bytes = 0

    def _send(self, value: Any) -> Any:
        self.n_bytes += len(message := pickle.dumps(value, protocol=5))
        return pickle.loads(message)

    def reduce(self, merge: Callable[[Any], Any], method: Callable[..., Any], *values: Any) -> Any:
        level = [self._send(method(shard, *self._send(values))) for shard in self.shards]
        while len(level) > FAN_IN:
            level = [self._send(merge(level[k : k + FAN_IN])) for k in range(0, len(level), FAN_IN)]
        return merge(level)

    def fit(self, observer: Callable[..., bool | None] = lambda *_: None) -> Fit:
        return cluster.fit(self, self.problem, self.settings, observer)
