"""SGDOneClassSVM."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from hingeline._core import Batch, winners
from hingeline.engine.losses import make_loss
from hingeline.engine.problem import Weights, make_lanes
from hingeline.engine.settings import Objective, Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.inputs import finite_doubles
from hingeline.estimators.interactions import CoefNames
from hingeline.estimators.linear import Reported
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.parameters import between
from hingeline.estimators.sgd import LearningRate, allowed_rates, choose_schedule
from hingeline.estimators.training import Data

_ONE_LANE = make_lanes(range(1))
_VERDICTS = np.array([1, -1], np.int32)


@documented(
    "offset_",
    "t_",
    "interactions_",
    "feature_map_",
    nu="float\nShare of the training rows to flag as outliers, in (0, 1].",
)
class SGDOneClassSVM(CoefNames, OutlierMixin, OnlineModel):
    """A linear one-class SVM for outlier detection; a drop-in for scikit-learn's.

    It minimises ``nu |w|^2 / 2 - nu offset + mean max(0, offset - w.x)``.
    """

    offset_ = Reported()
    _intercept_name = "offset_"
    _flat_coef = True
    _rules: ClassVar = {"nu": between(0, 1, "(]"), "learning_rate": allowed_rates()}

    def __init__(
        self,
        nu: float = 0.5,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        random_state: Any = None,
        learning_rate: LearningRate = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        *,
        n_jobs: int | None = None,
        interactions: Any = None,
        feature_map: Any = None,
    ):
        self.nu = nu
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.warm_start = warm_start
        self.average = average
        self.n_jobs = n_jobs
        self.interactions = interactions
        self.feature_map = feature_map

    def _make_settings(self) -> Settings:
        objective = Objective(
            make_loss("perceptron"),
            l2=self.nu,
            intercept_cost=self.nu,
            fit_intercept=self.fit_intercept,
        )
        return self._sgd_settings(objective, alpha=self.nu, **choose_schedule(self, "optimal", 0.5))

    @documented()
    def fit(
        self,
        X: Any,
        y: Any = None,
        coef_init: Any = None,
        offset_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train afresh."""
        if offset_init is not None:
            offset_init = -finite_doubles(np.atleast_1d(offset_init), "offset_init")
        return self._fit(Data(X, None, sample_weight, coef_init, offset_init))

    @documented()
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over a batch, going on from the model as it is."""
        return self._partial_fit(X, None, None, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row against the offset: negative for an outlier.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        decisions : ndarray of shape (n_samples,)
        """
        return self._scores(X).ravel()

    def score_samples(self, X: Any) -> np.ndarray:
        """Score each row as ``w.x``: the lower, the stranger.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Tell inliers (+1) from outliers (-1).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        verdicts : ndarray of shape (n_samples,)
        """
        return _VERDICTS.take(winners(-self._scores(X)))

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        return {"coef_": self._shaped(weights.coef), "offset_": 0.0 - weights.intercept}

    def _intercept(self) -> Any:
        return np.negative(self.offset_)

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        batch.label(None, weights)
        return _ONE_LANE

    def _continue(
        self, batch: Batch, y: Any, weights: np.ndarray | None, classes: Any, first: bool
    ) -> np.ndarray:
        return self._begin(batch, y, weights)
