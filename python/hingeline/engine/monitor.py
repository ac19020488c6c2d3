"""What happens between epochs: validation, history, and the caller's say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hingeline._core import Batch, winners
from hingeline.engine.losses import Loss
from hingeline.engine.problem import Weights, lane_targets
from hingeline.engine.scoring import scores

# Takes the objective, the validation score and a way to get the model; True stops the fit.
Observer = Callable[[float, float | None, Callable[[], Weights]], bool]


@dataclass
class Validation:
    """Scores a model on rows that it does not train on. Higher is better."""

    batch: Batch
    rows: np.ndarray | None  # None for the whole batch
    n_lanes: int
    deviance: Loss | None  # a regression is scored by the share of this that it explains

    def score(self, weights: Weights, lanes: np.ndarray) -> float:
        chosen = slice(None) if self.rows is None else self.rows
        weight = None if self.batch.weights is None else self.batch.weights[chosen]
        predicted = scores(self.batch, *weights, self.rows)
        if self.batch.targets.dtype == np.int32 and len(lanes) == self.n_lanes > 1:
            right = winners(predicted) == self.batch.targets[chosen]
            return float(np.average(right, weights=weight))
        return float(
            np.mean(
                [
                    self._score_lane(lane_targets(self.batch, lane)[chosen], f, weight)
                    for lane, f in zip(lanes, predicted.T, strict=True)
                ]
            )
        )

    def _score_lane(self, y: np.ndarray, f: np.ndarray, weight: np.ndarray | None) -> float:
        if self.deviance is None:
            return float(np.average((f > 0) == (y > 0), weights=weight))
        constant = np.average(y, weights=weight)
        if self.deviance.family == "poisson":
            constant = np.log(max(constant, np.finfo(float).tiny))
        left, total = (
            np.average(self.deviance.apply("value", y, guess), weights=weight)
            for guess in (f, constant)
        )
        return float(1 - left / total if total > 0 else left == 0)


def merge_history(
    objectives: Sequence[Sequence[float]], validation_scores: Sequence[Sequence[float]]
) -> dict[str, np.ndarray]:
    """Join the curves of lanes that stopped at different epochs; a stopped lane stays put."""

    def total(curves: Sequence[Sequence[float]]) -> np.ndarray:
        result = np.zeros(max(map(len, curves)))
        for curve in curves:
            result[: len(curve)] += curve
            result[len(curve) :] += curve[-1]
        return result

    history = {"objective": total(objectives)}
    if len(validation_scores[0]):
        history["validation_score"] = total(validation_scores) / len(validation_scores)
    return history


class BestEpoch:
    """Remembers the validation scores, and the weights that scored highest."""

    def __init__(self) -> None:
        self.scores: list[float] = []
        self.weights: Weights | None = None

    def offer(self, score: float, weights: Weights) -> None:
        if not self.scores or score >= max(self.scores):
            self.weights = weights
        self.scores.append(score)

    def stalled(self, tol: float, patience: int) -> bool:
        """Has each of the last epochs failed to beat the best before it by tol?"""
        last = len(self.scores)
        return last > patience and all(
            self.scores[epoch] < max(self.scores[:epoch]) + tol
            for epoch in range(last - patience, last)
        )
