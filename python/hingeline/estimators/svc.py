"""SVC."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline._core import Batch
from hingeline.engine import platt
from hingeline.engine.machine import Examples
from hingeline.engine.pairs import Pairing, pairing
from hingeline.estimators.docstrings import documented
from hingeline.estimators.kernel_docstrings import SAMPLE_WEIGHT, SVM_ATTRIBUTES, described
from hingeline.estimators.kernel_model import (
    costs_of,
    draw_seed,
    require_weight,
    row_weights,
    weights_by_class,
)
from hingeline.estimators.kernel_svm import RULES, KernelSVM, has_formula
from hingeline.estimators.labels import Labels, find_classes
from hingeline.estimators.parameters import BOOLEAN, one_of
from hingeline.io.soundness import check_numbers


def _calibrates(model: "SVC") -> bool:
    return bool(model.probability) and model.probability != "deprecated"


def _has_probability(model: "SVC") -> bool:
    if not _calibrates(model):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _learns_online(model: "SVC") -> bool:
    if _calibrates(model):
        raise AttributeError("partial_fit needs probability=False: it holds no rows out.")
    return has_formula(model)


@described(
    *SVM_ATTRIBUTES,
    "classes_",
    "class_weight_",
    "probA_",
    "probB_",
    probability="bool\nAlso fit Platt's sigmoids by five-fold cross-validation, for "
    "`predict_proba`.",
    decision_function_shape='"ovr" or "ovo"\nA score for each class, or for each pair of classes.',
    break_ties="bool\nGive a tied vote to the class with the best margins, instead of the first.",
    random_state="int, RandomState or None\nSeeds the folds of `probability`.",
    probA_="ndarray of shape (n_pairs,)\nSlope of each sigmoid; empty without `probability`.",
    probB_="ndarray of shape (n_pairs,)\nOffset of each sigmoid; empty without `probability`.",
)
class SVC(ClassifierMixin, KernelSVM):
    """A support vector classifier with a kernel; a drop-in for scikit-learn's.

    It solves one problem for each pair of classes, and the pairs vote. Time grows about with the
    square of the rows: beyond some 100,000, see `LocalSVC` or `partial_fit`.
    """

    _rules: ClassVar = RULES | {
        "probability": BOOLEAN | one_of("deprecated"),  # scikit-learn's default, meaning False
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
    }
    _sigmoids = np.empty((2, 0))
    _class_counts: np.ndarray

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        budget: int | None = None,
        reprocess: int = 8,
    ):
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.budget = budget
        self.reprocess = reprocess

    @documented(sample_weight=SAMPLE_WEIGHT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve to `tol`."""
        with self._training():
            batch = self._rows_to_fit(X)
            y, weights = self._read_y(y, batch.n_rows), row_weights(sample_weight, batch.n_rows)
            self.classes_ = find_classes(y)
            self._class_counts = np.zeros(len(self.classes_))
            examples = self._examples(batch, y, weights)
            require_weight(examples.costs, examples.targets)
            self.n_iter_ = self._solve(examples, weights)
            self._sigmoids = SVC._sigmoids
            if _calibrates(self):
                kernel, seed = self._machine.kernel, draw_seed(self.random_state)
                self._sigmoids = platt.calibrate(kernel, examples, weights, self._options(), seed)
        return self

    @available_if(_learns_online)
    @documented(sample_weight=SAMPLE_WEIGHT)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows once, keeping at most `budget` support vectors."""
        with self._training():
            learner = self._learner()
            batch = self._read_rows(X, reset=learner is None)
            y, weights = self._read_y(y, batch.n_rows), row_weights(sample_weight, batch.n_rows)
            if learner is None:
                if classes is None:
                    raise ValueError("classes must be passed on the first call to partial_fit.")
                self.classes_ = find_classes(np.asarray(classes))
                self._class_counts = np.zeros(self._count_classes())
                require_weight(weights)
            elif classes is not None and len(codes := self._grow(classes)) < len(self.classes_):
                learner = learner.with_classes(codes, len(self.classes_))
            self.n_iter_ = self._learn(learner, self._examples(batch, y, weights), weights)
            self._sigmoids = SVC._sigmoids
        return self

    def _grow(self, classes: Any) -> np.ndarray:
        """Adopt a list of classes that has all the old ones, and return their new codes."""
        old, self.classes_ = self.classes_, find_classes(np.asarray(classes))
        if not set(old.tolist()) <= set(self.classes_.tolist()):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
                f"{old!r}. Classes can be added, but not taken away."
            )
        codes = Labels(self.classes_).encode(old)
        self._class_counts = np.bincount(codes, self._class_counts, len(self.classes_))
        return codes

    def _examples(self, batch: Batch, y: np.ndarray, weights: np.ndarray) -> Examples:
        codes, n_classes = Labels(self.classes_).encode(y), len(self.classes_)
        self._class_counts = self._class_counts + np.bincount(codes, weights, n_classes)
        self.class_weight_ = weights_by_class(self.class_weight, self.classes_, self._class_counts)
        costs = costs_of(self.C, weights * self.class_weight_[codes])
        return Examples(batch, codes, costs, n_classes)

    def _apply(self, X: Any, finish: Callable[[Pairing, np.ndarray], np.ndarray]) -> np.ndarray:
        machine = self._machine
        with self._finite():
            parts = machine.decisions(self._queries(X))
            return np.concatenate([finish(pairing(machine.n_classes), part) for part in parts])

    def decision_function(self, X: Any) -> np.ndarray:
        """Signed distances from the boundary, or scores that rank the classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            For two classes; for "ovr"; and for "ovo", where a pair favours its first class.
        """
        if self._machine.n_classes == 2:
            return self._apply(X, lambda _, decisions: -decisions[:, 0])
        if self.decision_function_shape == "ovo":
            return self._apply(X, lambda _, decisions: decisions)
        return self._apply(X, Pairing.class_scores)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        n_classes = self._machine.n_classes
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and n_classes > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[self._apply(X, Pairing.predictions)]

    @available_if(_has_probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, whose largest is not always the class that `predict` gives.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        p : ndarray of shape (n_samples, n_classes)
        """
        if not self.probA_.size:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._apply(X, lambda pairs, part: platt.probabilities(pairs, part, self._sigmoids))

    @available_if(_has_probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        log_p : ndarray of shape (n_samples, n_classes)
        """
        return np.log(self.predict_proba(X))

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        return state and state | {"sigmoids": self._sigmoids, "class_counts": self._class_counts}

    def _restore_state(self, state: dict[str, Any]) -> None:
        super()._restore_state(state)
        if state:
            n_sigmoids = len(self._machine.intercept) if state["sigmoids"].size else 0
            self._sigmoids = check_numbers("sigmoids", state["sigmoids"], (2, n_sigmoids))
            self._class_counts = check_numbers("counts", state["class_counts"], self.classes_.shape)

    @property
    def probA_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._sigmoids[0].copy()

    @property
    def probB_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._sigmoids[1].copy()
