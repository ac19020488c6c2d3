"""Finding the model, its weights and their names, inside pipelines and searches."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def unwrapped(estimator: Any) -> tuple[list[Pipeline], Any]:
    """The fitted transformers that the rows pass through, and the model at the end."""
    heads = []
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        if not isinstance(estimator, Pipeline):
            estimator = estimator.best_estimator_
            continue
        if len(estimator) > 1:
            heads.append(estimator[:-1])
        estimator = estimator[-1]
    check_is_fitted(estimator)
    return heads, estimator


def dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, float)


def has_pairs(model: Any) -> bool:
    """Is there a machine for each pair of several classes?"""
    return hasattr(model, "decision_function_shape") and len(model.classes_) > 2


def weights_of(model: Any) -> np.ndarray:
    if not hasattr(model, "coef_"):
        raise ValueError(f"This {type(model).__name__} has no coef_: it is not a linear model.")
    return np.atleast_2d(dense(model.coef_))


class NamedWeights(NamedTuple):
    coef: np.ndarray  # outputs by features
    outputs: list[Any]  # for two classes, the one that a positive weight favours
    features: np.ndarray


def named_weights(estimator: Any, feature_names: Any) -> NamedWeights:
    """`feature_names` are those of the columns that reach the model."""
    heads, model = unwrapped(estimator)
    coef = weights_of(model)
    if feature_names is None:
        for head in heads:
            try:
                feature_names = head.get_feature_names_out(feature_names)
            except AttributeError:  # hashed columns, for one, have no names
                feature_names = None
    if hasattr(model, "get_coef_names"):
        feature_names = model.get_coef_names(feature_names)
    elif feature_names is None:
        numbered = (f"x{column}" for column in range(coef.shape[1]))
        feature_names = getattr(model, "feature_names_in_", numbered)
    features = np.array([*map(str, feature_names)], object)
    if len(features) != coef.shape[1]:
        raise ValueError(f"feature_names has {len(features)} names for {coef.shape[1]} weights.")
    return NamedWeights(coef, _outputs(model, len(coef)), features)


def _outputs(model: Any, count: int) -> list[Any]:
    if not hasattr(model, "classes_"):
        return list(range(count)) if count > 1 else [None]
    classes = np.asarray(model.classes_).tolist()
    if has_pairs(model):
        return [f"{first} against {second}" for first, second in combinations(classes, 2)]
    return classes[-count:]


def chosen_outputs(outputs: list[Any], output: Any) -> list[int]:
    """The positions of all outputs, or of the one that was asked for."""
    if output is None:
        return list(range(len(outputs)))
    if str(output) not in (names := [*map(str, outputs)]):
        raise ValueError(f"output={output!r} is none of those that have weights: {outputs}.")
    return [names.index(str(output))]


def weight_names(features: Any, outputs: Any) -> list[str]:
    return [f"{feature} → {output}" for feature, output in zip(features, outputs, strict=True)]


def weight_label(outputs: list[Any]) -> str:
    is_one = len(outputs) == 1 and outputs[0] is not None
    return f"weight for {outputs[0]}" if is_one else "weight"
