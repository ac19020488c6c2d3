"""SGDClassifierCV and SGDRegressorCV."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from hingeline.engine import probabilities
from hingeline.engine.losses import REGRESSION_LOSSES
from hingeline.estimators.docstrings import with_sections
from hingeline.estimators.parameters import (
    NONE,
    list_of,
    one_of,
)
from hingeline.estimators.selection.searched_model import (
    ATTRIBUTES,
    ENTRIES,
    RULES,
    SearchedModel,
    of_the_best,
)
from hingeline.estimators.sgd_classifier import SGDClassifier
from hingeline.estimators.sgd_regressor import SGDRegressor

# The perceptron's optimum is w = 0 under any alpha.
_CLASSIFIER_LOSS = one_of(*(loss for loss in SGDClassifier._losses if loss != "perceptron"))
_REGRESSOR_LOSS = one_of(*REGRESSION_LOSSES)


@with_sections(
    (*ATTRIBUTES, "classes_"),
    ENTRIES | {"loss": 'str\nAs in `SGDClassifier`, but not "perceptron".'},
)
class SGDClassifierCV(ClassifierMixin, SearchedModel):
    """An SGDClassifier that chooses alpha by cross-validation, for the price of a few fits."""

    _base = SGDClassifier
    _rules: ClassVar = RULES | {
        "loss": _CLASSIFIER_LOSS,
        "losses": NONE | list_of(_CLASSIFIER_LOSS),
    }
    classes_ = of_the_best("classes_")
    score = SearchedModel.score

    def __init__(
        self,
        loss: str = "hinge",
        *,
        alphas: Any = 10,
        l1_ratios: Any = None,
        losses: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        prune: bool = True,
        penalty: str = "l2",
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        average: bool | int = False,
        positive: bool = False,
    ):
        self.loss = loss
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.losses = losses
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.prune = prune
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.average = average
        self.positive = positive

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row with the best model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._best.decision_function(X)

    def _gives_probabilities(self) -> bool:
        """Before fit, whether any candidate does."""
        if self.__sklearn_is_fitted__():
            return self.best_estimator_._gives_probabilities()
        losses = [self.loss] if self.losses is None else self.losses
        return any(loss in probabilities.LOSSES for loss in losses)

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The best model's probabilities, if its loss gives any.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._best.predict_proba(X)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        logarithms : ndarray of shape (n_samples, n_classes)
        """
        return self._best.predict_log_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@with_sections(ATTRIBUTES, ENTRIES | {"loss": "str\nAs in `SGDRegressor`."})
class SGDRegressorCV(RegressorMixin, SearchedModel):
    """An SGDRegressor that chooses alpha by cross-validation, for the price of a few fits."""

    _base = SGDRegressor
    _rules: ClassVar = RULES | {"loss": _REGRESSOR_LOSS, "losses": NONE | list_of(_REGRESSOR_LOSS)}
    score = SearchedModel.score

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        alphas: Any = 10,
        l1_ratios: Any = None,
        losses: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        prune: bool = True,
        penalty: str = "l2",
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        n_iter_no_change: int = 5,
        average: bool | int = False,
        positive: bool = False,
        quantile: float = 0.5,
    ):
        self.loss = loss
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.losses = losses
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.prune = prune
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.average = average
        self.positive = positive
        self.quantile = quantile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
