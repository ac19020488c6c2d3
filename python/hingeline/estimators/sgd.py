"""The methods and parameters that SGDClassifier, Perceptron and SGDRegressor share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hingeline.engine.losses import Loss
from hingeline.engine.settings import Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.online import OnlineModel, penalised
from hingeline.estimators.parameters import RATE_BY_EPOCH, Allowed, one_of
from hingeline.estimators.training import Data

RATES = ("auto", "optimal", "invscaling", "constant", "adaptive")
LearningRate = str | Sequence[float] | np.ndarray


def allowed_rates(*more: str) -> Allowed:
    return one_of(*RATES, *more) | RATE_BY_EPOCH


class SupervisedSGD(OnlineModel):
    @documented()
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train afresh."""
        return self._fit(
            Data(X, y, sample_weight, coef_init, intercept_init, X_val, y_val, sample_weight_val)
        )


def choose_schedule(model: Any, usual_rate: str, usual_power: float) -> dict[str, Any]:
    """The rate and its numbers. Giving a number asks for scikit-learn's default schedule."""
    rate, eta0, power_t = model.learning_rate, model.eta0, model.power_t
    if not isinstance(rate, str):
        return {"rate": "constant", "rates": rate}
    # The perceptron's optimum is w = 0: only its path is of any use.
    perceptron = getattr(model, "loss", None) == "perceptron"
    if rate == "auto" and (eta0 is not None or power_t is not None or perceptron):
        rate = usual_rate
    return {
        "rate": rate,
        "eta0": 0.01 if eta0 is None else eta0,
        "power_t": usual_power if power_t is None else power_t,
    }


def sgd_settings(model: Any, loss: Loss, aggressive_loss: str, **schedule: Any) -> Settings:
    """The settings of an SGDClassifier or SGDRegressor."""
    if schedule["rate"] in ("pa1", "pa2") and model.loss != aggressive_loss:
        raise ValueError(
            f"learning_rate={model.learning_rate!r} only works with loss={aggressive_loss!r}."
        )
    objective = penalised(
        loss,
        model.penalty,
        model.alpha,
        model.l1_ratio,
        fit_intercept=model.fit_intercept,
        positive=model.positive,
    )
    return model._sgd_settings(objective, alpha=model.alpha, **schedule)
