"""`partial_fit`, as all the SGD estimators share it, and their common parameters."""

from dataclasses import replace
from math import inf
from sys import getrefcount
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs

from hingeline._core import Batch, NotFinite
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.limits import OutOfRange
from hingeline.engine.losses import Loss
from hingeline.engine.problem import Fit, Learner, Weights
from hingeline.engine.scheduled import Diverged, ScheduledLearner
from hingeline.engine.settings import Objective, Settings
from hingeline.engine.threads import FEWEST_ENTRIES
from hingeline.estimators.inputs import check_finite, read_rows, read_weights
from hingeline.estimators.interactions import check_room
from hingeline.estimators.locks import lock_of
from hingeline.estimators.training import TrainedModel


def penalised(
    loss: Loss, penalty: str | None, alpha: float, l1_ratio: float | None, **others: Any
) -> Objective:
    """The objective that scikit-learn's penalty parameters describe."""
    if penalty is None:
        return Objective(loss, **others)
    share = {"l2": 0.0, "l1": 1.0}.get(penalty, l1_ratio)
    if share is None:
        raise ValueError("l1_ratio must be set when penalty is 'elasticnet'")
    return Objective(loss, float(alpha) * float(share), float(alpha) * (1 - float(share)), **others)


class OnlineModel(TrainedModel):
    max_iter: int
    tol: float | None
    shuffle: bool
    n_iter_no_change: int = 5
    average: bool | int = False
    t_: float
    _rates_used = 0  # epochs trained under a sequence of learning rates

    def _sgd_settings(self, objective: Objective, rate: str, **schedule: Any) -> Settings:
        if rate == "optimal" and not schedule["alpha"]:
            raise ValueError(
                "alpha must be > 0 since learning_rate is 'optimal', which divides by it."
            )
        return Settings(
            objective,
            rate,
            int(self.max_iter),
            self.tol,
            int(self.n_iter_no_change),
            bool(self.shuffle),
            float(self.average) or inf,
            **schedule,
        )

    def _adopt(self, fit: Fit, batch: Batch) -> None:
        self._single_precision, self.t_ = batch.single_precision, 1.0 + fit.n_epochs * batch.n_rows
        self._rates_used = 0 if self._settings().rates is None else fit.n_epochs
        super()._adopt(fit, batch)

    def _continue(
        self, batch: Batch, y: Any, weights: np.ndarray | None, extra: Any, first: bool, /
    ) -> np.ndarray | None:
        """Label a batch of partial_fit, and return the lanes; None if it can teach nothing.

        `extra` is the estimator's own argument, such as `classes`.
        """
        raise NotImplementedError

    def _partial_fit(self, X: Any, y: Any, extra: Any, sample_weight: Any) -> Self:
        with lock_of(self):
            before = self.__dict__.copy()
            try:
                if not self._learn_batch(X, y, extra, sample_weight):
                    self._roll_back(before)
            except BaseException:
                self._roll_back(before)
                raise
            del before
            # Whoever still holds an earlier `coef_` sees it change and may edit it, as upstream.
            if self._coef is not None and getrefcount(self._coef) > 2:
                self.coef_  # noqa: B018
        return self

    def _learn_batch(self, X: Any, y: Any, extra: Any, sample_weight: Any) -> bool:
        """Return whether there was anything to learn."""
        settings = self._settings()
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        published = self._is_published()
        first = self._learner is None and not published
        batch = read_rows(self, X, reset=first)
        weights = read_weights(sample_weight, batch.n_rows)
        rows, seen = None, batch  # `seen` has the width and the layout that the learner meets
        crosses = self.interactions is not None or "interactions_" in self.__dict__
        if crosses or self.feature_map is not None or "feature_map_" in self.__dict__:
            rows = self._choose_map(batch, y, resumes=not first)
            seen = rows.probe if rows else batch
        if published or not (first or self._rule_fits(settings)):
            self._take_up_public_weights(seen, settings)
        lanes = self._continue(batch, y, weights, extra, first)
        if lanes is None:
            check_finite(self, batch)
            return False
        settings = self._settings_for(settings, len(lanes))
        if first:
            check_room(self, len(lanes))
            self._learner = self._new_learner(settings, None, (len(lanes), seen.n_columns), seen)
            self._single_precision, self.t_ = batch.single_precision, 1.0
        elif self._single_precision and not batch.single_precision:
            self._single_precision, self._coef = False, None
        if batch.weights is not None and not batch.weights.any():
            check_finite(self, batch)
            if first:
                raise ValueError("Sample weights must contain at least one non-zero number.")
            return False

        if settings.rates is not None:
            settings = settings.for_epoch(self._rates_used)
            self._rates_used += 1
        if batch.n_entries >= FEWEST_ENTRIES:
            settings = replace(settings, n_threads=effective_n_jobs(self.n_jobs))
        # One row has one order; only a generator that the user holds can tell that it went unused.
        needs_seeds = batch.n_rows > 1 or type(self.random_state) is np.random.RandomState
        seeds = self._draw(len(lanes)) if needs_seeds else None
        assert self._learner is not None
        try:
            if rows is None:
                self._learner = self._learner.update(batch, lanes, settings, seeds, self.t_)
            else:
                self._learner = rows.teach(self._learner, lanes, settings, seeds, self.t_)
        except (Diverged, NotFinite, OutOfRange) as error:
            self._explain(error, batch)
        self.n_iter_ = 1
        self.t_ += batch.n_rows
        return True

    def _rule_fits(self, settings: Settings) -> bool:
        return type(self._learner) is (
            AdaptiveLearner if settings.rate == "auto" else ScheduledLearner
        )

    def _new_learner(
        self, settings: Settings, start: Weights | None, shape: tuple[int, int], batch: Batch
    ) -> Learner:
        experience, self._experience = self._experience, None
        if settings.rate != "auto":
            return ScheduledLearner.starting_from(start, *shape)
        if experience is not None and len(experience.lanes) != shape[0]:
            experience = None
        return AdaptiveLearner.starting_from(
            settings.objective, start, shape, batch.sparse, experience
        )

    def _take_up_public_weights(self, batch: Batch, settings: Settings) -> None:
        """Go on from the learner, unless there is none or the user has changed the weights."""
        public = self._public_weights(batch.n_columns)
        if not all(np.isfinite(part).all() for part in public):
            raise ValueError(f"coef_ or {self._intercept_name} holds NaN or infinity.")
        shape, allowed = (len(public.coef), batch.n_columns), public.within(settings)
        if self._learner is None or self._learner.shape != shape or not self._rule_fits(settings):
            settings = self._settings_for(settings, shape[0])
            self._learner = self._new_learner(settings, allowed, shape, batch)
        elif not self._reports(self._learner, public):
            self._learner = self._learner.with_weights(allowed)
        self._single_precision = public.coef.dtype == np.float32
        if self.__dict__.pop("coef_", None) is not self._coef:
            self._coef = None
        self.__dict__.pop(self._intercept_name, None)
        self.__dict__.setdefault("t_", 1.0)

    def _reports(self, learner: Learner, public: Weights) -> bool:
        coef = np.empty_like(public.coef)
        intercept = learner.report(coef)
        shown = np.float32 if np.asarray(self._intercept()).dtype == np.float32 else np.float64
        return np.array_equal(coef, public.coef) and np.array_equal(
            intercept.astype(shown), public.intercept
        )
