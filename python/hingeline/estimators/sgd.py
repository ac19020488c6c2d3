"""The methods and parameters that SGDClassifier, Perceptron and SGDRegressor share."""

from typing import Any, Self

from hingeline.engine.losses import make_loss
from hingeline.engine.settings import Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.online import OnlineModel, penalised
from hingeline.estimators.training import Data

SCHEDULES = ("optimal", "invscaling", "constant", "adaptive")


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


def sgd_settings(model: Any, aggressive_loss: str) -> Settings:
    """The settings of an SGDClassifier or SGDRegressor."""
    if model.learning_rate in ("pa1", "pa2") and model.loss != aggressive_loss:
        raise ValueError(
            f"learning_rate={model.learning_rate!r} only works with loss={aggressive_loss!r}."
        )
    objective = penalised(
        make_loss(model.loss, model.epsilon),
        model.penalty,
        model.alpha,
        model.l1_ratio,
        fit_intercept=model.fit_intercept,
    )
    return model._sgd_settings(
        objective, model.learning_rate, alpha=model.alpha, eta0=model.eta0, power_t=model.power_t
    )
