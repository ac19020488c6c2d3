"""Scores the models of a fold: all at once for the usual metrics, else through the scorer."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing  # public, despite its name

from hingeline._core import Batch, winners
from hingeline.engine.dual.collinear import Rotation
from hingeline.engine.problem import Fit, Weights
from hingeline.engine.scoring import scores
from hingeline.engine.selection.path import Judge

_BLOCK = 1 << 16  # scores that are held at a time

# The size of an error; and from its mean and the variance of y, each output's score.
_REGRESSION_METRICS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "r2": (np.square, lambda error, variance: _r2(error, variance)),
    "neg_mean_squared_error": (np.square, lambda error, _: -error),
    "neg_root_mean_squared_error": (np.square, lambda error, _: -np.sqrt(error)),
    "neg_mean_absolute_error": (np.abs, lambda error, _: -error),
}


def _r2(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(variance == 0, error == 0, 1 - error / variance)


def accepted(scorer: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    """Those of the metadata that are given, and that the scorer takes."""
    if hasattr(scorer, "set_score_request"):
        requests = scorer.get_metadata_routing().score.requests
        names = {name for name, request in requests.items() if request is not False}
    else:
        parameters = inspect.signature(scorer).parameters
        open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        names = {*parameters, *["sample_weight"] * open_ended}
    return {name: value for name, value in metadata.items() if name in names and value is not None}


@dataclass
class Examination:
    """The arguments of fit as the user gave them, and the rows as the lanes see them."""

    scoring: Any
    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    batch: Batch
    used: np.ndarray | slice  # the columns of X that the batch has
    rotation: Rotation | None = None  # of those

    def judge(self, blank: Any, path: Sequence[dict[str, Any]]) -> Judge:
        """`blank` is a model of this path that knows its inputs and outputs, but has no weights."""
        name = self.scoring or ("accuracy" if is_classifier(blank) else "r2")
        if is_classifier(blank) and name == "accuracy":
            return lambda _, weights, rows: self._accuracy(weights, rows)
        if not is_classifier(blank) and isinstance(name, str) and name in _REGRESSION_METRICS:
            return lambda _, weights, rows: self._regression(name, blank._log_link, weights, rows)
        scorer = check_scoring(blank, self.scoring)
        metadata = accepted(scorer, {"sample_weight": self.batch.weights, "groups": self.groups})

        def judge(positions: Sequence[int], weights: Weights, rows: np.ndarray) -> np.ndarray:
            X, y = _safe_indexing(self.X, rows), self.y[rows]
            others = {name: values[rows] for name, values in metadata.items()}
            given = []
            for position, coef, intercept in zip(positions, *weights, strict=True):
                model = self._model(blank, coef, intercept).set_params(**path[position])
                if not isinstance(score := scorer(model, X, y, **others), Real):
                    raise ValueError(f"scoring must return one number, and not {score!r}.")
                given.append(score)
            return np.array(given, np.float64)

        return judge

    def _model(self, blank: Any, coef: np.ndarray, intercept: np.ndarray) -> Any:
        wide = np.zeros((len(coef), blank.n_features_in_))
        wide[:, self.used] = coef if self.rotation is None else self.rotation.undo(coef)
        model = copy.copy(blank)
        model._adopt(Fit(Weights(wide, intercept.copy()), 0, True, {}), self.batch)
        return model

    def _mean(
        self, weights: Weights, rows: np.ndarray, amounts: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """Over the rows, of a function of their targets and of scores by row, model and output."""
        batch, shape = self.batch, weights.intercept.shape
        coef = np.ascontiguousarray(weights.coef).reshape(-1, batch.n_columns)
        intercept = weights.intercept.flatten()
        # Each block lays out the weights anew, so it is no smaller than they are.
        height, total = max(_BLOCK // len(coef), batch.n_columns), np.zeros(())
        for start in range(0, len(rows), height):
            block = rows[start : start + height]
            f = scores(batch, coef, intercept, block).reshape(-1, *shape)
            weight = np.ones(len(block)) if batch.weights is None else batch.weights[block]
            total = total + np.tensordot(weight, amounts(batch.targets[block], f), 1)
        return total / (len(rows) if batch.weights is None else batch.weights[rows].sum())

    def _accuracy(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        def right(y: np.ndarray, f: np.ndarray) -> np.ndarray:
            if y.ndim == 2:
                return ((f > 0) == (y[:, None] > 0)).all(axis=2)
            return winners(f.reshape(-1, f.shape[2])).reshape(f.shape[:2]) == y[:, None]

        return self._mean(weights, rows, right)

    def _regression(
        self, name: str, log_link: bool, weights: Weights, rows: np.ndarray
    ) -> np.ndarray:
        size, metric = _REGRESSION_METRICS[name]

        def errors(y: np.ndarray, f: np.ndarray) -> np.ndarray:
            with np.errstate(over="ignore"):
                return size((np.exp(f) if log_link else f) - y.reshape(len(y), 1, -1))

        if name == "r2" and len(rows) < 2:
            raise ValueError(
                "R2 needs at least two held-out rows in each fold, but one has 1 sample. Use fewer "
                "folds, or scoring='neg_mean_squared_error'."
            )
        y = self.batch.targets[rows].reshape(len(rows), -1)
        weight = None if self.batch.weights is None else self.batch.weights[rows]
        variance = np.average((y - np.average(y, 0, weight)) ** 2, 0, weight)
        return metric(self._mean(weights, rows, errors), variance).mean(axis=1)
