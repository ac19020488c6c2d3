"""SGDRegressor."""

from typing import Any, ClassVar, Self

from hingeline.engine.losses import REGRESSION_LOSSES, make_loss
from hingeline.engine.settings import Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.hidden import HiddenLayerModel
from hingeline.estimators.interactions import CoefNames
from hingeline.estimators.parameters import one_of
from hingeline.estimators.regression import OnlineRegressor
from hingeline.estimators.sgd import (
    LearningRate,
    SupervisedSGD,
    allowed_rates,
    choose_schedule,
    sgd_settings,
)


@documented(
    "intercept_",
    "t_",
    "hidden_coef_",
    "hidden_intercept_",
    "output_coef_",
    "interactions_",
    "feature_map_",
    loss='str\n"squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive", '
    '"quantile", or "poisson", whose predictions are exp(w.x + b).',
)
class SGDRegressor(CoefNames, HiddenLayerModel, OnlineRegressor, SupervisedSGD):
    """A linear regressor trained by stochastic updates; a drop-in for scikit-learn's."""

    loss_functions: ClassVar = (
        "squared_error",
        "huber",
        "epsilon_insensitive",
        "squared_epsilon_insensitive",
    )
    _rules: ClassVar = {
        "loss": one_of(*REGRESSION_LOSSES),
        "learning_rate": allowed_rates("pa1", "pa2"),
    }

    def __init__(
        self,
        loss: str = "squared_error",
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
        random_state: Any = None,
        learning_rate: LearningRate = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        positive: bool = False,
        quantile: float = 0.5,
        hidden_units: int = 0,
        dropout: float = 0.0,
        n_jobs: int | None = None,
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
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.positive = positive
        self.quantile = quantile
        self.hidden_units = hidden_units
        self.dropout = dropout
        self.n_jobs = n_jobs
        self.interactions = interactions
        self.feature_map = feature_map

    def _make_settings(self) -> Settings:
        loss = make_loss(self.loss, self.epsilon, self.quantile)
        schedule = choose_schedule(self, "invscaling", 0.25)
        return sgd_settings(self, loss, "epsilon_insensitive", **schedule)

    @documented()
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over a batch, going on from the model as it is."""
        return self._partial_fit(X, y, None, sample_weight)
