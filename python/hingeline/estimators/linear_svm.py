"""LinearSVC and LinearSVR."""

from typing import Any, ClassVar, Self

import numpy as np

from hingeline._core import Batch
from hingeline.engine.losses import Loss, make_loss
from hingeline.engine.problem import Fit, Weights
from hingeline.engine.settings import Settings
from hingeline.estimators.classification import Classifier
from hingeline.estimators.docstrings import documented
from hingeline.estimators.online import penalised
from hingeline.estimators.parameters import POSITIVE, integer, one_of
from hingeline.estimators.regression import Regressor
from hingeline.estimators.training import Data, TrainedModel

_DESCRIPTIONS = {
    "C": "float\nWeight of the summed loss against the penalty.",
    "dual": '"auto" or bool\nAccepted for compatibility. Both forms have the same optimum, and one '
    "solver finds it.",
    "feature_map": "transformer or None\nA sampler such as `RBFSampler`, or any transformer that "
    "treats each row by itself. The model is linear in its output, all of which `fit` keeps.",
    "intercept_scaling": "float or None\nNone leaves the intercept unpenalised. A number penalises "
    "it as the weight of a column of that value, as LIBLINEAR does.",
    "tol": "float\nThe relative excess over the optimal objective at which to stop.",
    "random_state": "int, RandomState or None\nSeeds the row order.",
}
_RULES = {"tol": POSITIVE, "max_iter": integer(1)}


class LinearSVM(TrainedModel):
    C: float
    tol: float
    max_iter: int
    fit_intercept: bool
    intercept_scaling: float | None
    # The last sentence is scikit-learn's, which users' warning filters look for.
    _unconverged = (
        "The objective is not yet within tol of its optimum. In scikit-learn's words: \"Liblinear "
        'failed to converge, increase the number of iterations."'
    )

    @documented(sample_weight="array-like or None\nWeight of each row; at most 0 drops the row.")
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve to `tol`."""
        return self._fit(Data(X, y, sample_weight))

    def _svm_settings(self, loss: Loss, penalty: str) -> Settings:
        objective = penalised(
            loss,
            penalty,
            1.0,
            None,
            fit_intercept=self.fit_intercept,
            loss_weight=float(self.C),
            intercept_scaling=self.intercept_scaling if self.fit_intercept else None,
        )
        return Settings(objective, "auto", int(self.max_iter), self.tol, certify=True)

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        return super()._begin(batch, y, None if weights is None else np.maximum(weights, 0))

    def _adopt(self, fit: Fit, batch: Batch) -> None:
        super()._adopt(fit, batch)
        self.duality_gap_ = fit.duality_gap

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        return super()._attributes(weights) | ({} if self.fit_intercept else {"intercept_": 0.0})


@documented(
    "intercept_",
    "classes_",
    "duality_gap_",
    "feature_map_",
    penalty='"l2" or "l1"\nThe regulariser: half the squared norm, or the sum of absolute values.',
    loss='"squared_hinge" or "hinge"\nThe loss of each class against the rest.',
    multi_class='"ovr" or "crammer_singer"\nOne problem per class, or one joint hinge loss, which '
    "then replaces `loss`.",
    **_DESCRIPTIONS,
)
class LinearSVC(LinearSVM, Classifier):
    """A linear support vector classifier, solved to its optimum; a drop-in for scikit-learn's.

    It minimises ``R(w) + C sum_i s_i L(y_i, w.x_i + b)``.
    """

    _rules: ClassVar = _RULES | {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        feature_map: Any = None,
    ):
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.feature_map = feature_map

    def _make_settings(self) -> Settings:
        loss = make_loss(self.loss if self.multi_class == "ovr" else self.multi_class)
        return self._svm_settings(loss, self.penalty)


@documented(
    "intercept_",
    "duality_gap_",
    "feature_map_",
    epsilon="float\nErrors up to this size cost nothing.",
    loss='"epsilon_insensitive" or "squared_epsilon_insensitive"\nThe loss.',
    **_DESCRIPTIONS,
)
class LinearSVR(LinearSVM, Regressor):
    """A linear support vector regressor, solved to its optimum; a drop-in for scikit-learn's.

    It minimises ``|w|^2 / 2 + C sum_i s_i L(y_i, w.x_i + b)``.
    """

    _rules: ClassVar = _RULES | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        feature_map: Any = None,
    ):
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.feature_map = feature_map

    def _make_settings(self) -> Settings:
        return self._svm_settings(make_loss(self.loss, self.epsilon), "l2")
