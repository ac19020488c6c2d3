"""Class labels as codes, and class weights as lanes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite

from hingeline.engine.problem import NEGATIVE_WEIGHT, POSITIVE_WEIGHT, make_lanes

_FEW_LABELS = 64  # below this, a dict beats NumPy's overhead
_WIDEST_TABLE = 1 << 16


def find_classes(y: np.ndarray) -> np.ndarray:
    """The sorted distinct labels."""
    if y.dtype.kind in "iub":
        return _distinct_integers(y)
    if y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
        classes = np.unique(y)
        if (classes == np.floor(classes)).all():
            return classes
    elif y.dtype.kind == "U":
        return np.unique(y)
    elif y.dtype.kind == "O":
        distinct = set(y.tolist())
        if all(isinstance(label, str) for label in distinct):
            return np.array(sorted(distinct), dtype=object)
        if any(isinstance(label, str) for label in distinct):
            stray = next(label for label in distinct if not isinstance(label, str))
            raise ValueError(f"y mixes text labels with {stray!r}, which is missing or not text.")
    check_classification_targets(y)
    return np.unique(y)


def _distinct_integers(y: np.ndarray) -> np.ndarray:
    """np.unique hashes each one, which would be the slowest step that threads do not share."""
    if y.size > _WIDEST_TABLE and (highest := int(y.max())) < _WIDEST_TABLE:
        if highest - (lowest := int(y.min())) < 2:
            return np.arange(lowest, highest + 1).astype(y.dtype)
        if lowest >= 0:
            return np.flatnonzero(np.bincount(y.astype(np.intp, copy=False).ravel())).astype(
                y.dtype
            )
    return np.unique(y)


class Labels:
    """Turns labels into their positions among the classes."""

    def __init__(self, classes: np.ndarray):
        self.classes = classes
        self.listed = classes.tolist()
        self.codes = {label: code for code, label in enumerate(self.listed)}
        self.lanes = make_lanes(range(len(classes) == 2, len(classes)))

    def encode(self, y: np.ndarray) -> np.ndarray:
        if len(y) > _FEW_LABELS and y.dtype.kind == self.classes.dtype.kind != "O":
            codes = self._search(y)
            if (self.classes.take(codes, mode="clip") == y).all():
                return codes
        try:
            return np.array(list(map(self.codes.__getitem__, y.tolist())), np.int32)
        except KeyError as error:
            raise ValueError(
                f"y has the label {error.args[0]!r}, which is not among the classes "
                f"{self.classes!r}. Pass every label in `classes`."
            ) from None

    def _search(self, y: np.ndarray) -> np.ndarray:
        if len(self.classes) == 2:
            return (y == self.classes[1]).astype(np.int32)
        if y.dtype.kind == "i" and self.listed[0] >= 0 and self.listed[-1] < _WIDEST_TABLE:
            table = np.zeros(self.listed[-1] + 1, np.int32)
            table[self.classes] = np.arange(len(self.classes))
            return table.take(y, mode="clip")
        return self.classes.searchsorted(y).astype(np.int32)


def accuracy(y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
    """As accuracy_score, which sorts the labels several times to learn what kind they are."""
    if sample_weight is None and predicted.ndim == 1 and not sparse.issparse(y):
        labels = np.asarray(y)
        if labels.shape == predicted.shape and _kind(labels) == _kind(predicted) is not None:
            return float(np.count_nonzero(labels == predicted) / len(labels))
    return accuracy_score(y, predicted, sample_weight=sample_weight)


def _kind(y: np.ndarray) -> type | None:
    if y.dtype.kind == "O":
        return str if set(map(type, y.tolist())) == {str} else None
    return {"i": int, "u": int, "b": int, "U": str}.get(y.dtype.kind)


def indicator_signs(y: np.ndarray) -> np.ndarray:
    """A multilabel indicator matrix as +-1."""
    present = y == 1
    if not (present | (y == 0)).all():
        raise ValueError(
            "A 2-D y means multilabel, and must hold only 0 and 1. For several multiclass "
            "targets, use sklearn.multioutput.MultiOutputClassifier."
        )
    return np.ascontiguousarray(present) * 2.0 - 1.0


def class_weights(class_weight: Any, classes: list[Any], counts: Any) -> np.ndarray:
    """One weight per class, along the last axis of the counts."""
    if not isinstance(class_weight, Mapping):
        seen = counts > 0
        share = counts.sum(-1, keepdims=True) / np.maximum(seen.sum(-1, keepdims=True), 1)
        return np.divide(share, counts, out=np.ones(counts.shape), where=seen)
    unweighted = [label for label in classes if label not in class_weight]
    if unweighted and len(classes) - len(unweighted) != len(class_weight):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight")
    weights = np.array([class_weight.get(label, 1.0) for label in classes], np.float64)
    assert_all_finite(weights, input_name="class_weight")
    return weights


def weigh_lanes(lanes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Among more than two classes, only a lane's own class is weighted, as in scikit-learn."""
    lanes = lanes.copy()
    if weights.shape[-1] == 2:
        lanes[:, NEGATIVE_WEIGHT], lanes[:, POSITIVE_WEIGHT] = weights.T
    else:
        lanes[:, POSITIVE_WEIGHT] = weights
    return lanes
