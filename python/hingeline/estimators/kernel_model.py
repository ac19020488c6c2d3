"""What all the kernel estimators share: checking parameters, and reading examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from hingeline._core import Batch, NotFinite
from hingeline.estimators.inputs import (
    check_finite_quickly,
    finite_doubles,
    read_outputs,
    read_rows,
    read_weights,
)
from hingeline.estimators.labels import class_weights
from hingeline.estimators.parameters import Allowed, check_parameters, rules_of
from hingeline.estimators.randomness import generator


class KernelModel(BaseEstimator):
    _rules: ClassVar[dict[str, Allowed]]  # those that are not shared
    classes_: np.ndarray
    n_features_in_: int

    def _check_parameters(self) -> None:
        rules, read_values = rules_of(self.__class__)  # type: ignore[arg-type]
        check_parameters(type(self).__name__, rules, read_values(self))

    @contextmanager
    def _training(self) -> Iterator[None]:
        """After an error or Ctrl-C, the model is as it was."""
        self._check_parameters()
        before = self.__dict__.copy()
        try:
            with self._finite("The dual coefficients or intercepts"):
                yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    @contextmanager
    def _finite(self, what: str = "The decision values") -> Iterator[None]:
        try:
            yield
        except NotFinite:
            raise ValueError(
                f"{what} are not finite: the kernel overflows. Scale the data down, or lower "
                "gamma or degree."
            ) from None

    def _read_rows(self, X: Any, *, reset: bool) -> Batch:
        batch = read_rows(self, X, reset=reset)
        check_finite_quickly(self, batch)  # An infinite distance would not show in an RBF value.
        return batch

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        y = read_outputs(self, y, n_rows)
        return y if y.ndim == 1 else column_or_1d(y)

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        return finite_doubles(self._read_y(y, n_rows), "y")

    def _count_classes(self) -> int:
        """Regression has 0."""
        if not is_classifier(self):
            return 0
        if self.classes_.ndim != 1 or len(self.classes_) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {len(self.classes_)} class."
            )
        return len(self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = read_weights(sample_weight, n_rows)
    return np.ones(n_rows) if weights is None else np.maximum(weights, 0)


def require_weight(weights: np.ndarray, codes: np.ndarray | None = None) -> None:
    """The messages start with scikit-learn's."""
    if not weights.any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. Sample weights must "
            "contain at least one non-zero number."
        )
    if codes is not None and not np.ptp(codes[weights > 0]):
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class. The "
            "number of classes has to be greater than one; got 1 class."
        )


def costs_of(C: float, weights: np.ndarray) -> np.ndarray:
    """C may be infinite."""
    with np.errstate(over="ignore"):
        return np.where(weights > 0, inf, 0) if inf == C else float(C) * weights


def weights_by_class(class_weight: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    weights = class_weights(class_weight, classes.tolist(), counts)
    if weights.min() < 0:
        raise ValueError(f"class_weight must not be negative. Got {class_weight!r} instead.")
    return weights


def draw_seed(random_state: Any) -> int:
    return int(generator(random_state).randint(2**31 - 1))
