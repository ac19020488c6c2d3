"""Adaptive SGD with one hidden tanh layer beside the linear term. See csrc/layer.h."""

from typing import Any, NamedTuple, Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine import scoring
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.arrays import aligned_zeros, refuse_beyond_memory, round_up
from hingeline.engine.problem import Weights
from hingeline.engine.settings import Objective, Settings

MOST_UNITS = 1 << 16
USUAL_DROPOUT = 0.5
_CENTRE, _SCALE = map(_core.INPUT_FIELDS.index, ("centre", "scale"))
_BY_INPUT, _BY_LANE = ("weights", "mean_weights"), ("outputs", "mean_outputs", "output_squares")
_BLOCK = 1 << 17  # activations at a time, which then stay in the cache


class Design(NamedTuple):
    n_units: int
    dropout: float  # the share of the units that each step leaves out
    seed: int


class LayerWeights(NamedTuple):
    """A layer that adds tanh(X coef' + intercept) outputs' to the scores of raw rows."""

    coef: np.ndarray  # units x columns
    intercept: np.ndarray
    outputs: np.ndarray  # lanes x units

    def scores(self, batch: Batch, rows: np.ndarray | None = None) -> np.ndarray:
        """Of the listed rows, or all. NaN or infinity in X raises NotFinite."""
        n_rows, size = batch.n_rows if rows is None else len(rows), 1 + _BLOCK // len(self.coef)
        result = np.empty((n_rows, len(self.outputs)))
        many = batch.sparse and batch.n_entries > batch.n_columns
        scorer = scoring.Scorer(Weights(self.coef, self.intercept)) if many else None
        for start in range(0, n_rows, size):
            part = slice(start, min(start + size, n_rows))
            listed = np.arange(start, part.stop, dtype=np.int32) if rows is None else rows[part]
            if scorer is not None:
                sums = scorer(batch, listed)
            elif batch.sparse:
                sums = scoring.scores(batch, self.coef, self.intercept, listed)
            else:
                block = batch.matrix[part if rows is None else listed].astype(float, copy=False)
                sums = scoring.scores(Batch(block, False), self.coef, self.intercept)
            np.matmul(np.tanh(sums, out=sums), self.outputs.T, out=result[part])
        return result


class Network(NamedTuple):
    linear: Weights
    layer: LayerWeights

    def scores(self, batch: Batch, rows: np.ndarray | None = None) -> np.ndarray:
        return scoring.scores(batch, *self.linear, rows) + self.layer.scores(batch, rows)


class Layer:
    """The arrays of an hl_layer."""

    # The bound of a unit's first sum; the step of that sum; the step of a score, in spreads; and
    # the share of L2 that the input weights feel.
    sizes = 1.5, 2.0, 2.0, 0.2

    def __init__(self, design: Design, n_lanes: int, n_columns: int):
        self.design, stride = design, round_up(design.n_units, _core.PADDING)
        refuse_beyond_memory(
            3 * 8 * stride * (n_columns + 1 + 2 * n_lanes),  # with the reported weights
            f"A layer of {design.n_units:,} hidden units on {n_columns:,} features",
            "Use fewer units, or hash the features into fewer columns.",
        )
        self.inputs = np.zeros((n_columns + 1, len(_core.INPUT_FIELDS)))
        self.weights, self.mean_weights = (aligned_zeros(n_columns + 1, stride) for _ in _BY_INPUT)
        self.outputs, self.mean_outputs, self.output_squares = (
            aligned_zeros(n_lanes, stride) for _ in _BY_LANE
        )

    def copy(self, n_columns: int, sources: np.ndarray, signs: np.ndarray) -> "Layer":
        """Lane k is signs[k] times lane sources[k]."""
        layer, used = Layer(self.design, len(sources), n_columns), self.used(n_columns)
        for name in ("inputs", *_BY_INPUT):
            getattr(layer, name)[used] = getattr(self, name)[used]
        for name, factor in zip(_BY_LANE, (signs, signs, signs != 0), strict=True):
            getattr(layer, name)[:] = getattr(self, name)[sources] * factor[:, None]
        return layer

    def used(self, n_columns: int) -> np.ndarray:
        """The inputs that have weights, among the constant and so many columns."""
        return np.flatnonzero(self.inputs[: n_columns + 1, _SCALE])


class HiddenLearner(AdaptiveLearner):
    """What it inherits, such as `weights`, speaks of the linear term alone."""

    layer: Layer
    _reported: tuple[float, LayerWeights] | None = None  # and after how many rows

    @classmethod
    def fresh(
        cls, design: Design, objective: Objective, shape: tuple[int, int], by_column: bool
    ) -> Self:
        return cls(objective, *shape, by_column)._holding(Layer(design, *shape))

    def _holding(self, layer: Layer) -> Self:
        self.layer = layer
        self.core = _core.Adaptive(self, True)
        return self

    def _work_per_entry(self) -> int:
        return self.shape[0] + self.layer.design.n_units // _core.PADDING

    def _copy(
        self, by_column: bool, objective: Objective | None = None, n_columns: int = 0
    ) -> Self:
        learner, lanes = super()._copy(by_column, objective, n_columns), np.arange(self.shape[0])
        return learner._holding(self.layer.copy(learner.shape[1], lanes, np.ones(len(lanes))))

    def with_lanes(self, sources: np.ndarray, signs: np.ndarray) -> Self:
        layer = self.layer.copy(self.shape[1], sources, signs)
        return super().with_lanes(sources, signs)._holding(layer)

    def with_dropout(self, dropout: float) -> Self:
        learner = self.copy()
        learner.layer.design = self.layer.design._replace(dropout=dropout)
        return learner._holding(learner.layer)

    def restarted(self, settings: Settings, by_column: bool) -> Self:
        """A copy that can learn from rows of this layout, under these settings."""
        learner = self._copy(by_column)
        return learner if settings.objective == self.objective else learner.with_objective(settings)

    def layer_weights(self) -> LayerWeights:
        """The mean weights, for raw rows. They are read-only, and kept until the next step."""
        if self._reported is None or self._reported[0] != self.n_rows:
            self._reported = self.n_rows, self._mean_layer()
            for array in self._reported[1]:
                array.flags.writeable = False
        return self._reported[1]

    def _mean_layer(self) -> LayerWeights:
        layer, share, units = self.layer, self.core.current_share, slice(self.layer.design.n_units)
        n_columns = self.shape[1]

        def mean(now: np.ndarray, before: np.ndarray) -> np.ndarray:
            return before + share * (now - before)

        used = layer.used(n_columns)
        used = used[used > 0]
        weights = mean(layer.weights[used, units], layer.mean_weights[used, units])
        weights /= layer.inputs[used, _SCALE, None]
        coef = np.zeros((units.stop, n_columns))
        coef[:, used - 1] = weights.T
        biases = mean(layer.weights[0, units], layer.mean_weights[0, units])
        outputs = mean(layer.outputs[:, units], layer.mean_outputs[:, units])
        outputs[layer.outputs[:, units] == 0] = 0  # a mean would blur the zeros of L1
        return LayerWeights(coef, biases - layer.inputs[used, _CENTRE] @ weights, outputs)

    def network(self) -> Network:
        return Network(self.weights(), self.layer_weights())

    def arrays(self) -> dict[str, np.ndarray]:
        layer, used = self.layer, self.layer.used(self.shape[1])
        units = slice(layer.design.n_units)
        own = {"inputs": used, "dropout": np.array(layer.design.dropout, float)}
        own |= {"seed": np.array(layer.design.seed, np.int64)}
        own |= zip(_core.INPUT_FIELDS, layer.inputs[used].T, strict=True)
        own |= {name: getattr(layer, name)[used, units] for name in _BY_INPUT}
        own |= {name: getattr(layer, name)[:, units].copy() for name in _BY_LANE}
        return super().arrays() | {f"layer.{name}": array for name, array in own.items()}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, np.ndarray], objective: Objective, n_columns: int, by_column: bool
    ) -> Self:
        learner = super().from_arrays(arrays, objective, n_columns, by_column)
        n_units, used = arrays["layer.outputs"].shape[1], arrays["layer.inputs"]
        design = Design(n_units, float(arrays["layer.dropout"]), int(arrays["layer.seed"]))
        layer = Layer(design, *learner.shape)
        layer.inputs[used] = np.transpose([arrays[f"layer.{name}"] for name in _core.INPUT_FIELDS])
        for name in (*_BY_INPUT, *_BY_LANE):
            rows = used if name in _BY_INPUT else slice(None)
            getattr(layer, name)[rows, :n_units] = arrays[f"layer.{name}"]
        return learner._holding(layer)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_reported": None}

    def _is_writable(self) -> bool:
        arrays = (getattr(self.layer, name) for name in ("inputs", *_BY_INPUT, *_BY_LANE))
        return super()._is_writable() and all(array.flags.writeable for array in arrays)
