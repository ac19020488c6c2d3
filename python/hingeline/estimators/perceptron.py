"""Perceptron."""

from typing import Any, ClassVar

from hingeline.engine.losses import make_loss
from hingeline.engine.settings import Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.online import penalised
from hingeline.estimators.parameters import POSITIVE, between
from hingeline.estimators.sgd_classifier import WeightedClassifier


@documented("intercept_", "classes_", "t_", eta0="float\nThe constant learning rate.")
class Perceptron(WeightedClassifier):
    """Rosenblatt's perceptron, which steps on mistakes only; a drop-in for scikit-learn's."""

    _rules: ClassVar = {"l1_ratio": between(0, 1, "[]"), "eta0": POSITIVE}

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
    ):
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start

    def _make_settings(self) -> Settings:
        objective = penalised(
            make_loss("perceptron"),
            self.penalty,
            self.alpha,
            self.l1_ratio,
            fit_intercept=self.fit_intercept,
        )
        return self._sgd_settings(objective, "constant", eta0=self.eta0)
