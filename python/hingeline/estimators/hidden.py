"""The `hidden_units` and `dropout` parameters of SGDClassifier and SGDRegressor."""

from typing import Any

import numpy as np

from hingeline._core import Batch, NotFinite
from hingeline.engine import hidden_fit
from hingeline.engine.hidden import USUAL_DROPOUT, Design, HiddenLearner, LayerWeights, Network
from hingeline.engine.monitor import Observer, Validation
from hingeline.engine.problem import Fit, Learner, Problem, Weights
from hingeline.engine.settings import Objective, Settings
from hingeline.estimators.inputs import check_finite, read_rows
from hingeline.estimators.locks import lock_of
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.training import Data

# The parameters that cannot go with a layer, and the values at which they ask for nothing.
_INERT: dict[str, tuple[Any, ...]] = {
    "learning_rate": ("auto",),
    "eta0": (None,),
    "power_t": (None,),
    "positive": (False,),
    "feature_map": (None,),
    "interactions": (None,),
    "n_jobs": (None, 1),
}


class HiddenLayerModel(OnlineModel):
    """The layer lives in the learner, and its public attributes are views of that."""

    hidden_units: int
    dropout: float

    @property
    def hidden_coef_(self) -> np.ndarray:
        return self._layer("hidden_coef_").coef

    @property
    def hidden_intercept_(self) -> np.ndarray:
        return self._layer("hidden_intercept_").intercept

    @property
    def output_coef_(self) -> np.ndarray:
        return self._layer("output_coef_").outputs

    def _layer(self, name: str) -> LayerWeights:
        if not isinstance(self._learner, HiddenLearner):
            raise AttributeError(f"{name} exists only after training with hidden_units.")
        with lock_of(self):
            return self._learner.layer_weights()

    def _sgd_settings(self, objective: Objective, rate: str, **schedule: Any) -> Settings:
        if self.dropout and not self.hidden_units:
            raise ValueError("dropout leaves out hidden units, and so needs hidden_units.")
        if self.hidden_units:
            for name, inert in _INERT.items():
                value = getattr(self, name, None)
                if not (value is None or (np.isscalar(value) and value in inert)):
                    raise ValueError(
                        f"hidden_units cannot be combined with {name}={value!r}. "
                        f"Leave {name} at {inert[0]!r}."
                    )
            if rate != "auto":
                raise ValueError("hidden_units cannot be combined with loss='perceptron'.")
        return super()._sgd_settings(objective, rate, **schedule)

    @property
    def _dropout(self) -> float:
        return USUAL_DROPOUT if self.dropout == 1 else float(self.dropout)  # True is 1

    def _resumed(self) -> HiddenLearner | None:
        """The layer to go on from, if there is one."""
        if not isinstance(learner := self._learner, HiddenLearner):
            return None
        n_units, dropout, _ = learner.layer.design
        if n_units != self.hidden_units:
            raise ValueError(
                f"hidden_units was {n_units} when the model was trained, so training cannot go on "
                f"with {self.hidden_units}. Set it back, or call fit without warm_start."
            )
        return learner if dropout == self._dropout else learner.with_dropout(self._dropout)

    def _fresh(
        self, settings: Settings, start: Weights | None, shape: tuple[int, int], batch: Batch
    ) -> HiddenLearner:
        design = Design(int(self.hidden_units), self._dropout, int(self._draw(1)[0]))
        learner = HiddenLearner.fresh(design, settings.objective, shape, batch.sparse)
        return learner if start is None else learner.with_weights(start)

    def _train(self, data: Data, watched: bool) -> None:
        self._settings()
        if self.warm_start:
            self._learner = self._resumed() or self._learner
        super()._train(data, watched)

    def _solve(
        self,
        data: Data,
        problem: Problem,
        settings: Settings,
        validation: Validation | None,
        observer: Observer | None,
    ) -> Fit:
        if not self.hidden_units:
            return super()._solve(data, problem, settings, validation, observer)
        batch, start, old = problem.batch, problem.start, self._learner
        shape = len(problem.lanes), batch.n_columns
        if self.warm_start and start and isinstance(old, HiddenLearner) and old.shape == shape:
            learner = old.restarted(settings, batch.sparse)
            if not self._reports(old, self._public_weights()) or not (
                data.coef_init is None and data.intercept_init is None
            ):
                learner = learner.with_weights(start)
        else:
            learner = self._fresh(settings, start, shape, batch)
        return hidden_fit.fit(learner, problem, settings, validation, observer)

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        attributes = super()._attributes(weights)
        if isinstance(weights, hidden_fit.Snapshot):  # for a callback's copy of the model
            attributes["_learner"] = weights.learner
        return attributes

    def _learn_batch(self, X: Any, y: Any, extra: Any, sample_weight: Any) -> bool:
        if type(self._learner) is HiddenLearner:
            self._settings()
            self._learner = self._resumed()
        return super()._learn_batch(X, y, extra, sample_weight)

    def _rule_fits(self, settings: Settings) -> bool:
        if self.hidden_units:
            return type(self._learner) is HiddenLearner
        return super()._rule_fits(settings)

    def _new_learner(
        self, settings: Settings, start: Weights | None, shape: tuple[int, int], batch: Batch
    ) -> Learner:
        if not self.hidden_units:
            return super()._new_learner(settings, start, shape, batch)
        self._experience = None
        return self._fresh(settings, start, shape, batch)

    def _scores(self, X: Any) -> np.ndarray:
        if type(self._learner) is not HiddenLearner:
            return super()._scores(X)
        batch = read_rows(self, X, reset=False)
        published = self._is_published()
        linear = self._public_weights(batch.n_columns) if published else self._report(batch)
        try:
            return Network(linear, self._layer("hidden_coef_")).scores(batch)
        except NotFinite:
            check_finite(self, batch)
            raise ValueError("The scores overflowed: X is extreme in size.") from None
