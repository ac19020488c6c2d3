"""The passive-aggressive algorithms of Crammer et al. (2006)."""

import warnings
from typing import Any, ClassVar, Self

from hingeline.engine.losses import Loss, make_loss
from hingeline.engine.settings import Objective, Settings
from hingeline.estimators.classification import OnlineClassifier
from hingeline.estimators.docstrings import documented
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.parameters import one_of
from hingeline.estimators.regression import OnlineRegressor
from hingeline.estimators.training import Data


class PassiveAggressive(OnlineModel):
    C: float
    loss: str
    fit_intercept: bool

    @documented()
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Train afresh."""
        return self._fit(Data(X, y, None, coef_init, intercept_init))

    def _warn_as_upstream(self, successor: str) -> None:
        warnings.warn(
            f"Class {type(self).__name__} is deprecated in scikit-learn. The same model is "
            f'{successor}, penalty=None, learning_rate="pa1", eta0=C).',
            FutureWarning,
            stacklevel=3,
        )

    def _aggressive_settings(self, loss: Loss) -> Settings:
        rate = "pa2" if self.loss.startswith("squared") else "pa1"
        objective = Objective(loss, fit_intercept=self.fit_intercept)
        return self._sgd_settings(objective, rate, eta0=self.C)


@documented("intercept_", "classes_", "t_", loss='str\n"hinge" is PA-I, "squared_hinge" PA-II.')
class PassiveAggressiveClassifier(OnlineClassifier, PassiveAggressive):
    """Steps just far enough to give each row its margin; a drop-in for scikit-learn's."""

    _rules: ClassVar = {"loss": one_of("hinge", "squared_hinge")}

    def __init__(
        self,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        verbose: int = 0,
        loss: str = "hinge",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        class_weight: Any = None,
        average: bool | int = False,
    ):
        self.C = C
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.verbose = verbose
        self.loss = loss
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.average = average
        self._warn_as_upstream('SGDClassifier(loss="hinge"')

    def _make_settings(self) -> Settings:
        return self._aggressive_settings(make_loss("hinge"))

    @documented()
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Make one pass over a batch, going on from the model as it is."""
        return self._partial_fit(X, y, classes, None)


@documented(
    "intercept_",
    "t_",
    loss='str\n"epsilon_insensitive" is PA-I, "squared_epsilon_insensitive" PA-II.',
)
class PassiveAggressiveRegressor(OnlineRegressor, PassiveAggressive):
    """Steps just far enough to fit each row within epsilon; a drop-in for scikit-learn's."""

    _rules: ClassVar = {"loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")}

    def __init__(
        self,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        verbose: int = 0,
        loss: str = "epsilon_insensitive",
        epsilon: float = 0.1,
        random_state: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
    ):
        self.C = C
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.verbose = verbose
        self.loss = loss
        self.epsilon = epsilon
        self.random_state = random_state
        self.warm_start = warm_start
        self.average = average
        self._warn_as_upstream('SGDRegressor(loss="epsilon_insensitive"')

    def _make_settings(self) -> Settings:
        return self._aggressive_settings(make_loss("epsilon_insensitive", self.epsilon))

    @documented()
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Make one pass over a batch, going on from the model as it is."""
        return self._partial_fit(X, y, None, None)
