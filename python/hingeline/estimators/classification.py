"""What every linear classifier does with labels: one lane for two classes, else one per class."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from hingeline._core import Batch, winners
from hingeline.engine.problem import Weights, make_lanes
from hingeline.engine.settings import Settings
from hingeline.estimators import randomness
from hingeline.estimators.inputs import is_single, read_outputs
from hingeline.estimators.labels import (
    Labels,
    accuracy,
    class_weights,
    find_classes,
    indicator_signs,
    weigh_lanes,
)
from hingeline.estimators.linear import Reported
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.training import TrainedModel


class Classifier(ClassifierMixin, TrainedModel):
    intercept_ = Reported()
    class_weight: Any
    classes_: np.ndarray
    _labels: Labels | None = None
    _multilabel = False
    _counts: np.ndarray | None = None  # rows by class, so far; kept for "balanced" only

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row against each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, a positive score means `classes_[1]`.
        """
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return scores.ravel()
        return scores.astype(np.float32) if self._single_precision and is_single(X) else scores

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class or, after a 2-D y, its 0/1 labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        scores = self._scores(X)
        if self._multilabel:
            return (scores > 0).astype(np.int64)
        return np.asarray(self.classes_)[winners(scores)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,) or None

        Returns
        -------
        accuracy : float
        """
        return accuracy(y, self.predict(X), sample_weight)

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        coef, intercept = weights
        if len(intercept) > 1 or self._learner_averages():
            intercept = intercept.astype(coef.dtype, copy=False)
        return {"coef_": coef, "intercept_": intercept}

    def _has_lanes(self, n_lanes: int) -> bool:
        n_classes = len(self.classes_)
        return n_lanes == (1 if n_classes == 2 and not self._multilabel else n_classes)

    def _learner_averages(self) -> bool:
        return getattr(self._learner, "sums", None) is not None

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        y = read_outputs(self, y, batch.n_rows)
        self._multilabel, self._counts = y.ndim == 2, None
        self._set_classes(np.arange(y.shape[1]) if self._multilabel else find_classes(y))
        return self._label(batch, y, weights)

    def _set_classes(self, classes: np.ndarray) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {len(classes)} class."
            )
        self.classes_, self._labels = classes, Labels(classes)

    def _known_labels(self) -> Labels:
        if self._labels is None or self._labels.classes is not self.classes_:
            self._set_classes(np.asarray(self.classes_))
        assert self._labels is not None
        return self._labels

    def _encode(self, y: Any, n_rows: int) -> np.ndarray:
        y = read_outputs(self, y, n_rows)
        expected = (len(self.classes_),) if self._multilabel else ()
        if y.shape[1:] != expected:
            raise ValueError(
                f"y has the shape {y.shape}, but the model needs {(n_rows, *expected)}."
            )
        return indicator_signs(y) if self._multilabel else self._known_labels().encode(y)

    def _label(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        targets = self._encode(y, batch.n_rows)
        labels = self._known_labels()
        lanes = make_lanes(range(len(labels.listed))) if self._multilabel else labels.lanes
        if self.class_weight is not None:
            if isinstance(self.class_weight, str):
                counts = self._count(targets, weights)
                self._counts = counts if self._counts is None else self._counts + counts
            names = [0, 1] if self._multilabel else labels.listed
            by_class = class_weights(self.class_weight, names, self._counts)
            settings = self._settings()
            if settings.rate == "auto" and not 0 <= by_class.min() <= by_class.max() <= 1e50:
                raise ValueError("class_weight must lie between 0 and 1e50.")
            if settings.objective.loss.couples_lanes and not self._multilabel:
                weights = by_class[targets] * (1.0 if weights is None else weights)
            else:
                lanes = weigh_lanes(lanes, by_class)
        batch.label(targets, weights)
        return lanes

    def _settings_for(self, settings: Settings, n_lanes: int) -> Settings:
        family = settings.objective.loss.family
        if family not in ("multinomial", "crammer_singer"):
            return settings
        if self._multilabel:
            raise ValueError(f"{family!r} chooses one class per row, so y must be 1-D.")
        if n_lanes > 1 and settings.rate != "auto":
            raise ValueError(
                f"loss={family!r} needs learning_rate='auto', without eta0 or power_t: the named "
                "schedules train each class apart."
            )
        return settings if n_lanes > 1 else settings.for_two_classes

    def _count(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Rows by class. As in scikit-learn, the named schedules count them unweighted."""
        if self._settings().rate != "auto":
            weights = None
        if not self._multilabel:
            return np.bincount(targets, weights, len(self.classes_)).astype(np.float64)
        weights = np.ones(len(targets)) if weights is None else weights
        return np.stack([weights @ (targets < 0), weights @ (targets > 0)], axis=1)

    def _draw(self, n_lanes: int, split: Callable[[], None] | None = None) -> np.ndarray:
        random = randomness.generator(self.random_state)
        if n_lanes == 1:
            randomness.skip_draw(random)
        if split:
            split()
        return randomness.draw_seeds(random, n_lanes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _listed_classes(classes: Any) -> np.ndarray:
    return find_classes(np.ravel(list(classes) if isinstance(classes, Set) else classes))


class OnlineClassifier(Classifier, OnlineModel):
    def _continue(
        self, batch: Batch, y: Any, weights: np.ndarray | None, classes: Any, first: bool
    ) -> np.ndarray:
        if first:
            y = read_outputs(self, y, batch.n_rows)
            if y.ndim == 2:
                return self._begin(batch, y, weights)
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._set_classes(_listed_classes(classes))
        elif classes is not None and not self._multilabel:
            listed = classes.tolist() if type(classes) is np.ndarray else classes
            if type(listed) is not list or listed != self._known_labels().listed:
                self._grow(_listed_classes(classes))
        return self._label(batch, y, weights)

    def _grow(self, classes: np.ndarray) -> None:
        """Give each new class a lane of its own, and keep what the others have learnt."""
        old = self._known_labels()
        new = classes.tolist()
        if not set(new).issuperset(old.listed):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
                f"{old.classes!r}. Classes may be added, but not dropped."
            )
        if len(new) == len(old.listed):
            return
        known = np.array([label in old.codes for label in new])
        codes = np.array([old.codes.get(label, 0) for label in new])
        sources, signs = codes, known.astype(np.float64)
        if len(old.listed) == 2:  # one lane served both classes
            sources, signs = np.zeros_like(codes), signs * (2 * codes - 1)
            if self._settings().objective.loss.couples_lanes:  # as the difference of their scores
                signs /= 2
        assert self._learner is not None
        self._learner, self._coef = self._learner.with_lanes(sources, signs), None
        if self._counts is not None:
            self._counts = self._counts[codes] * known
        self._set_classes(classes)
