"""The `feature_map` parameter: from a scikit-learn transformer to the engine's expansion."""

from inspect import unwrap
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from hingeline._core import Batch
from hingeline.engine.maps.expansion import Expansion
from hingeline.engine.rows import Matrix
from hingeline.estimators.inputs import packed_matrix
from hingeline.estimators.randomness import generator
from hingeline.estimators.sampler import Sampler


def fitted_clone(transformer: Any, batch: Batch, y: Any, random_state: Any) -> Any:
    """The model's `random_state` seeds those parts of the transformer that have no seed."""
    fitted = clone(transformer)
    unseeded = [name for name, value in _recipe(fitted).items() if _is_unseeded(name, value)]
    if unseeded and random_state is not None:
        seeds = generator(random_state).randint(2**31 - 1, size=len(unseeded)).tolist()
        fitted.set_params(**dict(zip(unseeded, seeds, strict=True)))
    fitted.fit(batch.matrix, y)
    return fitted


def check_unchanged(transformer: Any, fitted: Any) -> None:
    """Weights mean nothing behind another map than their own. Either may be None."""
    if type(transformer) is type(fitted):
        wanted, used = _recipe(transformer), _recipe(fitted)
        if wanted.keys() == used.keys() and all(
            value == used[name] or _is_unseeded(name, value) for name, value in wanted.items()
        ):
            return
    raise ValueError(
        "feature_map has changed since the model was trained, so training cannot go on from its "
        "weights. Set it back, or call fit without warm_start."
    )


def _recipe(transformer: Any) -> dict[str, Any]:
    return {} if transformer is None else _comparable(transformer.get_params())


def _comparable(value: Any) -> Any:
    """A parameter in a form that its copies share. Of other objects, only the name counts."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_comparable(item) for item in value]
    if isinstance(value, np.ndarray):
        return _comparable(value.tolist())
    if value is None or isinstance(value, (Number, str)):
        return value if value == value else "NaN"
    return getattr(value, "__qualname__", type(value))


def _is_unseeded(name: str, value: Any) -> bool:
    return value is None and name.rpartition("__")[2] == "random_state"


def expansion_of(fitted: Any, batch: Batch) -> Expansion:
    inner = fitted.estimator if isinstance(fitted, FrozenEstimator) else fitted
    if isinstance(inner, Sampler) and unwrap(type(inner).transform) is unwrap(Sampler.transform):
        inner._check_layout(batch.matrix)
        if getattr(inner, "n_features_in_", None) == batch.n_columns:
            return inner._expansion()

    def features(block: Batch) -> Matrix:
        # A copy, in case the transformer works in place.
        result = fitted.transform(block.matrix.copy())
        result = check_array(
            result, "csr", dtype=[np.float64, np.float32], input_name="the output of feature_map"
        )
        if result.shape[0] != block.n_rows:
            raise ValueError(f"feature_map turned {block.n_rows} rows into {result.shape[0]}.")
        return packed_matrix(result)

    return Expansion(features)
