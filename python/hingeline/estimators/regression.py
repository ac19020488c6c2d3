"""What every linear regressor does with targets: one lane for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from hingeline._core import Batch
from hingeline.engine.losses import Loss, make_loss
from hingeline.engine.problem import Fit, make_lanes
from hingeline.estimators import randomness
from hingeline.estimators.inputs import finite_doubles, read_outputs
from hingeline.estimators.linear import Reported
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.training import TrainedModel


class Regressor(RegressorMixin, TrainedModel):
    intercept_ = Reported()
    loss: str
    _flat_coef = True
    _lanes: np.ndarray | None = None
    _log_link: bool | None = None  # as trained; None if the weights were only assigned

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's target, or targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        scores = self._scores(X)
        if self._has_log_link():
            np.exp(scores, out=scores)
        return scores.ravel() if scores.shape[1] == 1 and self._flat_coef else scores

    def _has_log_link(self) -> bool:
        return self.loss == "poisson" if self._log_link is None else self._log_link

    def _has_lanes(self, n_lanes: int) -> bool:
        return self._lanes is None or n_lanes == len(self._lanes)

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        y = read_outputs(self, y, batch.n_rows)
        self._lanes = make_lanes(range(y.size // len(y)))
        batch.label(self._encode(y, batch.n_rows), weights)
        return self._lanes

    def _encode(self, y: Any, n_rows: int) -> np.ndarray:
        y = finite_doubles(read_outputs(self, y, n_rows), "y")
        assert self._lanes is not None
        if y.size != n_rows * len(self._lanes):
            raise ValueError(f"y has {y.size // n_rows} targets, but the model {len(self._lanes)}.")
        self._log_link = self.loss == "poisson"
        if self._log_link and y.min() < 0:
            raise ValueError(f"loss='poisson' needs y >= 0, but y has the value {y.min()}.")
        return y

    def _adopt(self, fit: Fit, batch: Batch) -> None:
        self.__dict__.pop("_flat_coef", None)  # as from_sklearn may have set it
        super()._adopt(fit, batch)

    def _deviance(self) -> Loss:
        # R2 would choose the epoch nearest to the mean, which these two do not aim at.
        if self.loss in ("quantile", "poisson"):
            return self._settings().objective.loss
        return make_loss("squared_error")

    def _draw(self, n_lanes: int, split: Callable[[], None] | None = None) -> np.ndarray:
        if split:
            split()
        random = randomness.generator(self.random_state)
        seeds = randomness.draw_seeds(random, 1).repeat(n_lanes)
        randomness.skip_draw(random)
        return seeds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class OnlineRegressor(Regressor, OnlineModel):
    def _continue(
        self, batch: Batch, y: Any, weights: np.ndarray | None, classes: Any, first: bool
    ) -> np.ndarray:
        if first or self._lanes is None:
            return self._begin(batch, y, weights)
        batch.label(self._encode(y, batch.n_rows), weights)
        return self._lanes
