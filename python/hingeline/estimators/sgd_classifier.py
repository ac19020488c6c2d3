"""SGDClassifier."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from hingeline.engine import probabilities
from hingeline.engine.losses import CLASSIFICATION_LOSSES, make_loss
from hingeline.engine.settings import Settings
from hingeline.estimators.classification import OnlineClassifier
from hingeline.estimators.docstrings import documented
from hingeline.estimators.hidden import HiddenLayerModel
from hingeline.estimators.interactions import CoefNames
from hingeline.estimators.parameters import one_of
from hingeline.estimators.sgd import (
    LearningRate,
    SupervisedSGD,
    allowed_rates,
    choose_schedule,
    sgd_settings,
)


class WeightedClassifier(OnlineClassifier, SupervisedSGD):
    @documented()
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over a batch, going on from the model as it is."""
        return self._partial_fit(X, y, classes, sample_weight)


@documented(
    "intercept_",
    "classes_",
    "t_",
    "hidden_coef_",
    "hidden_intercept_",
    "output_coef_",
    "interactions_",
    "feature_map_",
    loss='str\n"hinge" (a linear SVM), "log_loss" (logistic regression), "multinomial" (softmax), '
    '"modified_huber", '
    '"squared_hinge", "perceptron", or a regression loss that then fits -1 and +1.',
)
class SGDClassifier(CoefNames, HiddenLayerModel, WeightedClassifier):
    """A linear classifier trained by stochastic updates; a drop-in for scikit-learn's."""

    loss_functions: ClassVar = (
        "hinge",
        "squared_hinge",
        "perceptron",
        "log_loss",
        "modified_huber",
        "squared_error",
        "huber",
        "epsilon_insensitive",
        "squared_epsilon_insensitive",
    )
    _losses: ClassVar = sorted({*CLASSIFICATION_LOSSES, *loss_functions} - {"crammer_singer"})
    _rules: ClassVar = {
        "loss": one_of(*_losses),
        "learning_rate": allowed_rates("pa1", "pa2"),
    }

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: LearningRate = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        positive: bool = False,
        hidden_units: int = 0,
        dropout: float = 0.0,
        interactions: Any = None,
        feature_map: Any = None,
    ):
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.positive = positive
        self.hidden_units = hidden_units
        self.dropout = dropout
        self.interactions = interactions
        self.feature_map = feature_map

    def _make_settings(self) -> Settings:
        loss = make_loss(self.loss, self.epsilon)
        return sgd_settings(self, loss, "hinge", **choose_schedule(self, "optimal", 0.5))

    def _gives_probabilities(self) -> bool:
        if self.loss not in probabilities.LOSSES:
            raise AttributeError(f"probability estimates are not available for loss={self.loss!r}")
        return True

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability, for the losses that give one.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Rows sum to 1, except after a multilabel y.
        """
        scores = self.decision_function(X)
        return probabilities.estimate(self.loss, scores, self._multilabel, overwrite=True)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Estimate the logarithm of each class's probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        scores = self.decision_function(X)
        return probabilities.estimate(self.loss, scores, self._multilabel, log=True, overwrite=True)
