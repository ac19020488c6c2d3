"""Adaptive SGD for streams. See csrc/adaptive.h."""

from typing import Any, Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine import threaded_stream
from hingeline.engine.arrays import aligned_copy, aligned_zeros, round_up
from hingeline.engine.problem import (
    Experience,
    Weights,
    check_model_size,
    check_range,
    check_square,
    without_repeated_columns,
)
from hingeline.engine.settings import Objective, Settings
from hingeline.engine.threads import fair_shards, map_parts

_N_SHARED = len(_core.COLUMN_FIELDS)
_Z, _ROOT = slice(_N_SHARED, None, 2), slice(_N_SHARED + 1, None, 2)  # each lane's fields
_FIELD = {name: index for index, name in enumerate(_core.COLUMN_FIELDS)}
_STREAM = {name: index for index, name in enumerate(_core.STREAM_SCALARS)}
_LANE = {name: index for index, name in enumerate(_core.STREAM_LANE_SCALARS)}
# A pass of less work ends before Ctrl-C would be missed, so it needs no copy to fall back on.
_BRIEF_WORK = 1 << 22
# A fit's optimum is worth several passes over its rows, and should be as hard to move.
_PASSES_IN_A_FIT = 4


def _keeps_weights(objective: Objective) -> bool:
    """As hl_keeps_weights."""
    return not (objective.thresholded or objective.l2)


def checked(batch: Batch, n_threads: int = 1) -> Batch:
    """The batch as the kernels need it: within range, and with no column twice in a row."""
    check_square("X", sum(map_parts(Batch.square_sum, batch, n_threads)))
    check_range(batch)
    return without_repeated_columns(batch, n_threads)


class AdaptiveLearner:
    layer: Any = None  # see engine/hidden.py

    def __init__(self, objective: Objective, n_lanes: int, n_columns: int, by_column: bool):
        self.objective, self.by_column = objective, by_column
        self.keeps_weights = _keeps_weights(objective)
        shape = [round_up(n, _core.PADDING) for n in (_N_SHARED + 2 * n_lanes, n_columns + 1)]
        self.table = aligned_zeros(*(shape[::-1] if by_column else shape))
        self.means = np.zeros((n_lanes, n_columns))
        self.centred = np.zeros(n_columns, np.int32)
        self.stream = np.zeros(len(_STREAM))
        self.stream[_STREAM["average_from"]], self.stream[_STREAM["step_factor"]] = np.inf, 1
        self.scalars = np.zeros((n_lanes, len(_LANE)))
        self.core = _core.Adaptive(self, True)

    @classmethod
    def starting_from(
        cls,
        objective: Objective,
        start: Weights | None,
        shape: tuple[int, int],
        by_column: bool,
        experience: Experience | None,
    ) -> Self:
        check_model_size(*shape, 8 * (_N_SHARED + 4 * shape[0]) * shape[1])  # with its report
        learner = cls(objective, *shape, by_column)
        if experience is not None:
            learner._recall(experience)
        if start is not None:
            learner.core.assign(np.ascontiguousarray(start.coef, np.float64), start.intercept)
        return learner

    def _recall(self, past: Experience) -> None:
        """Take on the state of a stream that has gone over the fit's rows."""
        fields = self.fields
        weight, n_rows = _PASSES_IN_A_FIT * past.weight, _PASSES_IN_A_FIT * past.n_rows
        self.stream[: _STREAM["entries"] + 1] = n_rows, weight, weight * past.entries
        self.stream[_STREAM["last_snapshot"]] = n_rows
        lane_weight, mean, variance, squared_gradients = past.lanes.T
        self.scalars[:, _LANE["weight"]] = _PASSES_IN_A_FIT * lane_weight
        self.scalars[:, _LANE["target_mean"]] = mean
        self.scalars[:, _LANE["target_squares"]] = _PASSES_IN_A_FIT * lane_weight * variance
        roots = np.sqrt(_PASSES_IN_A_FIT * squared_gradients)
        self.scalars[:, _LANE["intercept_root"]] = roots
        if past.columns is not None:
            fields[_FIELD["centre"], past.used] = past.columns[0]
            for name, sums in zip(("non_zeros", "sum", "squares"), past.columns[1:], strict=True):
                fields[_FIELD[name], past.used] = _PASSES_IN_A_FIT * sums
        self.core.refresh()
        if past.columns is not None:
            sizes = np.sqrt(fields[_FIELD["squares"], past.used] / weight)
            learning = self.scalars[:, _LANE["eta"]] > 0
            fields[_ROOT, past.used] = np.outer(roots * learning, sizes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape  # type: ignore[return-value]

    @property
    def n_rows(self) -> float:
        return self.stream[_STREAM["n_rows"]]

    @property
    def fields(self) -> np.ndarray:
        """Fields by columns, however they are stored: the shared ones, then each lane's z and root.

        If the learner `keeps_weights`, it has w in place of z, which would be w times sigma.
        """
        n_lanes, n_columns = self.shape
        table = self.table.T if self.by_column else self.table
        return table[: _N_SHARED + 2 * n_lanes, :n_columns]

    def _sigmas(self) -> np.ndarray:
        """Lanes by columns; 1 until a weight's first gradient, as it is z itself until then."""
        roots, eta = self.fields[_ROOT], self.scalars[:, _LANE["eta"], None]
        sigmas = self.fields[_FIELD["scale"]] * roots / np.where(eta > 0, eta, np.inf)
        return np.where(roots > 0, np.maximum(sigmas, 1e-300), 1)

    def _convert(self, given_weights: bool) -> None:
        """Turn what has been written in the places of z into what this learner keeps there."""
        if given_weights != self.keeps_weights:
            with np.errstate(over="ignore"):  # only from a z that L2 held, which is then replaced
                self.fields[_Z] *= self._sigmas() ** (1 if given_weights else -1)

    def update(
        self,
        batch: Batch,
        lanes: np.ndarray,
        settings: Settings,
        seeds: np.ndarray | None,
        step: float,
    ) -> Self:
        batch = checked(batch, settings.n_threads)
        long = batch.n_entries * self._work_per_entry() > max(_BRIEF_WORK, self.table.size)
        learner = self
        if long or not self.core.writable or self.by_column != batch.sparse:
            learner = self._copy(batch.sparse)
        if settings.objective is not self.objective and settings.objective != self.objective:
            learner = learner.with_objective(settings)
        learner.objective = settings.objective
        learner.average_from(settings.average_from)
        seed = 0 if seeds is None else seeds[0]
        if long and settings.shuffle and learner._may_shard(batch, settings.n_threads):
            order = _core.permutation(batch.n_rows, seed, int(learner.n_rows))
            learner.follow(batch, lanes, order, n_threads=settings.n_threads)
        else:
            learner.core.train(batch, lanes, settings.shuffle, seed, long)
        return learner

    def revisit(self, batch: Batch, lanes: np.ndarray) -> None:
        """Step in place through rows that `update` has had, and so are checked and measured."""
        order = np.arange(batch.n_rows, dtype=np.int32)
        self.follow(without_repeated_columns(batch), lanes, order, revisits=True)

    def _may_shard(self, batch: Batch, n_threads: int) -> bool:
        plain = n_threads > 1 and self.layer is None and batch.pairs is None
        return plain and fair_shards(self.n_rows + batch.n_rows, batch.n_columns) > 1

    def follow(
        self,
        batch: Batch,
        lanes: np.ndarray,
        order: np.ndarray,
        scores: np.ndarray | None = None,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        revisits: bool = False,
        n_threads: int = 1,
    ) -> None:
        """Learn these rows in place, and write the scores that each had before its own step.

        Several threads need a random order.
        """

        def blank() -> _core.Adaptive:
            return AdaptiveLearner(self.objective, *self.shape, self.by_column).core

        plan = batch, lanes, order, scores, bounds, revisits
        if self._may_shard(batch, n_threads):
            threaded_stream.follow(self.core, blank, *plan, n_threads)
        else:
            self.core.follow(*plan)

    def average_from(self, row: float) -> None:
        self.stream[_STREAM["average_from"]] = row

    def _work_per_entry(self) -> int:
        return len(self.scalars)

    def report(self, coef: np.ndarray, batch: Batch | None = None) -> np.ndarray:
        return self.core.report(batch, coef, np.empty(len(self.scalars)))

    def weights(self) -> Weights:
        coef = np.empty(self.shape)
        return Weights(coef, self.report(coef))

    def with_objective(self, settings: Settings) -> Self:
        learner = self._copy(self.by_column, settings.objective)
        if self.n_rows:
            learner.core.refresh()
        learner.core.assign(*self.weights().within(settings))
        return learner

    def use_compact_columns(self, step_factor: float) -> None:
        """For a stream whose width grows, which must then not affect the result."""
        changed = self.stream[_STREAM["step_factor"]] != step_factor
        self.stream[_STREAM["step_factor"]], self.stream[_STREAM["is_compact"]] = step_factor, 1
        if changed and self.n_rows:
            self.core.refresh()

    def copy(self) -> Self:
        return self._copy(self.by_column)

    def with_width(self, n_columns: int) -> Self:
        """Add new columns, or drop the last, which must be unused."""
        return self._copy(self.by_column, n_columns=n_columns)

    def with_weights(self, weights: Weights) -> Self:
        learner = self.copy()
        learner.core.assign(np.ascontiguousarray(weights.coef, np.float64), weights.intercept)
        return learner

    def with_lanes(self, sources: np.ndarray, signs: np.ndarray) -> Self:
        learner = type(self)(self.objective, len(sources), self.shape[1], self.by_column)
        learner.stream[:], learner.centred[:] = self.stream, self.centred
        learner.fields[:_N_SHARED] = self.fields[:_N_SHARED]
        learner.fields[_Z] = self.fields[_Z][sources] * signs[:, None]
        learner.fields[_ROOT] = self.fields[_ROOT][sources] * (signs != 0)[:, None]
        learner.means[:] = self.means[sources] * signs[:, None]
        learner.scalars[:] = self.scalars[sources]
        for name in "intercept", "mean_intercept", "target_mean":
            learner.scalars[:, _LANE[name]] *= signs
        learner.scalars[signs == 0, _LANE["intercept_root"]] = 0
        return learner

    def _copy(
        self, by_column: bool, objective: Objective | None = None, n_columns: int = 0
    ) -> Self:
        n_lanes, n_columns = self.shape[0], n_columns or self.shape[1]
        learner = type(self)(objective or self.objective, n_lanes, n_columns, by_column)
        kept = slice(min(n_columns, self.shape[1]))
        learner.fields[:, kept], learner.means[:, kept] = self.fields[:, kept], self.means[:, kept]
        learner.centred[kept], learner.stream[:] = self.centred[kept], self.stream
        learner.scalars[:] = self.scalars
        learner._convert(self.keeps_weights)
        return learner

    def arrays(self) -> dict[str, np.ndarray]:
        """The state as a model file holds it: by name, and only for the columns in use."""
        fields = self.fields
        used = (fields[_FIELD["non_zeros"]] > 0) | self.means.any(axis=0)
        columns = np.flatnonzero(used | fields[_Z].any(axis=0))
        fields = fields.T[columns].T
        arrays = {"columns": columns, "mean": self.means[:, columns]}
        arrays["w" if self.keeps_weights else "z"] = fields[_Z]
        arrays["root"] = fields[_ROOT]
        arrays |= {name: fields[at] for name, at in _FIELD.items() if name != "mark"}
        arrays |= {f"lane.{name}": self.scalars[:, at].copy() for name, at in _LANE.items()}
        return arrays | {
            f"stream.{name}": np.array(self.stream[at]) for name, at in _STREAM.items()
        }

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, np.ndarray], objective: Objective, n_columns: int, by_column: bool
    ) -> Self:
        kept, columns = arrays["w" if "w" in arrays else "z"], arrays["columns"]
        learner = cls(objective, len(kept), n_columns, by_column)
        fields = np.zeros((len(learner.fields), len(columns)))
        fields[_Z], fields[_ROOT] = kept, arrays["root"]
        for name in _FIELD.keys() - {"mark"}:
            fields[_FIELD[name]] = arrays[name]
        centred = np.flatnonzero(fields[_FIELD["centre"]])
        learner.fields.T[columns], learner.means[:, columns] = fields.T, arrays["mean"]
        learner.scalars[:] = np.transpose([arrays[f"lane.{name}"] for name in _LANE])
        learner.stream[:] = [arrays[f"stream.{name}"] for name in _STREAM]
        learner.centred[: len(centred)] = columns[centred]
        learner.stream[_STREAM["n_centred"]] = len(centred)
        learner._convert("w" in arrays)
        learner.core = _core.Adaptive(learner, True)  # which checks them
        return learner

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "core"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, keeps_weights=_keeps_weights(state["objective"]))
        if self.keeps_weights and not state.get("keeps_weights"):
            self.table = aligned_copy(self.table)
            self._convert(False)
        self.core = _core.Adaptive(self, self._is_writable())

    def _is_writable(self) -> bool:
        arrays = (value for value in vars(self).values() if isinstance(value, np.ndarray))
        return all(array.flags.writeable for array in arrays)
