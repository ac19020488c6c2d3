"""What a search tries, and its results in the layout of GridSearchCV's."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from hingeline.engine.selection.path import Outcome

Parameters = dict[str, Any]

_USE_EPSILON = ("huber", "epsilon_insensitive", "squared_epsilon_insensitive")


def variants(model: Any) -> list[Parameters]:
    """The combinations of all that is searched besides alpha. Each has a path of alphas."""
    if model.l1_ratios is not None and model.penalty == "l1":
        raise ValueError("l1_ratios searches the elastic net, and cannot go with penalty='l1'.")
    losses = [model.loss] if model.losses is None else list(model.losses)
    if model.epsilons is not None and not any(loss in _USE_EPSILON for loss in losses):
        raise ValueError(f"epsilons needs a loss that has an epsilon: one of {_USE_EPSILON}.")

    def choices(name: str, values: Any, kind: type) -> list[Parameters]:
        return [{}] if values is None else [{name: kind(value)} for value in values]

    elastic = model.l1_ratios is not None and model.penalty != "elasticnet"
    penalty = {"penalty": "elasticnet"} if elastic else {}
    combinations: list[Parameters] = []
    for epsilon, ratio, loss in product(
        choices("epsilon", model.epsilons, float),
        choices("l1_ratio", model.l1_ratios, float),
        choices("loss", model.losses, str),
    ):
        used = loss.get("loss", model.loss) in _USE_EPSILON
        if (combination := (epsilon if used else {}) | ratio | loss | penalty) not in combinations:
            combinations.append(combination)
    return combinations


def tabulate(candidates: Sequence[Parameters], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name in sorted({name for candidate in candidates for name in candidate}):
        values = [candidate.get(name, 0.0) for candidate in candidates]
        missing = [name not in candidate for candidate in candidates]
        kind = object if isinstance(values[0], str) else float
        results[f"param_{name}"] = np.ma.MaskedArray(values, missing, kind)
    results["params"] = list(candidates)
    scores = np.array([outcome.scores for outcome in outcomes])
    results |= {f"split{k}_test_score": column.copy() for k, column in enumerate(scores.T)}
    with np.errstate(invalid="ignore"):
        means, deviations = scores.mean(axis=1), scores.std(axis=1)
    # Ties share the best of their ranks, and a candidate without a score comes last.
    order = -means
    return results | {
        "mean_test_score": means,
        "std_test_score": deviations,
        "rank_test_score": (np.sort(order).searchsorted(order) + 1).astype(np.int32),
        "n_iter": np.array([outcome.n_epochs for outcome in outcomes]),
        "dropped": np.array([not outcome.finished for outcome in outcomes]),
    }
