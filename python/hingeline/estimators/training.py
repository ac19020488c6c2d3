"""`fit`, as all the estimators share it: check, train, and change the model only on success."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from hingeline._core import Batch, NotFinite, same_objects
from hingeline.engine import scheduled
from hingeline.engine.dual import solve
from hingeline.engine.dual.collinear import describe_near_copies
from hingeline.engine.limits import OutOfRange
from hingeline.engine.losses import Loss
from hingeline.engine.maps import mapped
from hingeline.engine.maps.expansion import MappedRows
from hingeline.engine.monitor import Observer, Validation
from hingeline.engine.problem import Experience, Fit, Problem, Weights
from hingeline.engine.settings import Settings
from hingeline.estimators import randomness
from hingeline.estimators.feature_map import check_unchanged, fitted_clone
from hingeline.estimators.inputs import (
    check_finite,
    check_finite_quickly,
    finite_doubles,
    read_rows,
    read_weights,
)
from hingeline.estimators.interactions import check_room, choose_crosses
from hingeline.estimators.linear import LinearModel
from hingeline.estimators.locks import lock_of
from hingeline.estimators.parameters import Allowed, check_parameters, rules_of
from hingeline.estimators.progress import Progress


@dataclass
class Data:
    """The arguments of a call of fit."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    coef_init: Any = None
    intercept_init: Any = None
    X_val: Any = None
    y_val: Any = None
    sample_weight_val: Any = None
    qid: Any = None


class TrainedModel(CallbackSupportMixin, LinearModel):
    _rules: ClassVar[dict[str, Allowed]]  # those that are not shared
    _plan: tuple[tuple[Any, ...], Settings] | None = None
    _experience: Experience | None = None
    _unconverged: ClassVar[str] = (
        "Maximum number of iteration reached before convergence. Consider increasing max_iter to "
        "improve the fit."
    )
    # What a class without these parameters behaves like.
    early_stopping: bool = False
    warm_start: bool = False
    validation_fraction: float
    random_state: Any

    def _make_settings(self) -> Settings:
        """Translate the parameters, each of which is valid by itself."""
        raise NotImplementedError

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        """Learn what the outputs are, label the batch, and return the lanes."""
        raise NotImplementedError

    def _encode(self, y: Any, n_rows: int) -> np.ndarray | None:
        """The targets of further rows."""
        raise NotImplementedError

    def _deviance(self) -> Loss | None:
        """See Validation."""
        return None

    def _draw(self, n_lanes: int, split: Callable[[], None] | None = None) -> np.ndarray:
        """Draw the lanes' seeds, and let `split` draw when scikit-learn's would."""
        if split:
            split()
        return randomness.draw_seeds(randomness.generator(self.random_state), n_lanes)

    def _settings(self) -> Settings:
        """The checked parameters, worked out anew only after one has been replaced."""
        rules, read_values = rules_of(self.__class__)  # type: ignore[arg-type]
        values = read_values(self)
        if self._plan is None or not same_objects(values, self._plan[0]):
            check_parameters(type(self).__name__, rules, values)
            self._plan = values, self._make_settings()
        return self._plan[1]

    def _fit(self, data: Data) -> Self:
        before = self.__dict__.copy()
        try:
            watched = Progress.is_wanted(self)
            (with_callbacks(type(self)._train) if watched else type(self)._train)(
                self, data, watched
            )
        except BaseException:
            self._roll_back(before)
            raise
        return self

    def _roll_back(self, before: dict[str, Any]) -> None:
        self.__dict__.update(before)
        for name in self.__dict__.keys() - before.keys():
            del self.__dict__[name]

    def _train(self, data: Data, watched: bool) -> None:
        settings = self._settings()
        if settings.power_t < 0:
            message = "Negative values for `power_t` are deprecated. Use values from 0 upwards."
            warnings.warn(message, FutureWarning, stacklevel=4)
        previous = (
            self._public_weights() if self.warm_start and self.__sklearn_is_fitted__() else None
        )
        batch = read_rows(self, data.X, reset=True)
        weights = read_weights(data.sample_weight, batch.n_rows)
        problem = Problem(batch, self._begin(batch, data.y, weights), np.empty(0))
        settings = self._settings_for(settings, len(problem.lanes))
        rows = self._choose_map(batch, data.y, resumes=previous is not None)
        check_room(self, len(problem.lanes))
        n_columns = (rows.probe if rows else batch).n_columns
        problem.start = self._start(data, previous, len(problem.lanes), n_columns)
        if problem.start is not None:
            problem.start = problem.start.within(settings)
        if self.n_jobs != 1:
            problem.n_threads = effective_n_jobs(self.n_jobs)
        validation = self._prepare_validation(data, problem)
        if batch.weights is not None and not batch.weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")

        progress = None
        if watched:
            names = ("sample_weight", "X_val", "y_val", "sample_weight_val")
            metadata = {name: value for name in names if (value := vars(data)[name]) is not None}
            progress = Progress(self, settings.max_epochs, data.X, data.y, metadata)
        try:
            if rows is None:
                fit = self._solve(data, problem, settings, validation, progress)
            else:
                fit = mapped.fit(rows, problem, settings, validation, progress)
        except (scheduled.Diverged, NotFinite, OutOfRange) as error:
            if data.X_val is not None and validation is not None:
                check_finite(self, validation.batch, "X_val")
            self._explain(error, batch)
        with lock_of(self):
            self._adopt(fit, batch)
        if progress:
            progress.finish()
        if settings.tol is not None and not (progress and progress.stopped):
            self._warn_unless_optimal(fit)

    def _warn_unless_optimal(self, fit: Fit) -> None:
        if not fit.converged:
            warnings.warn(self._unconverged, ConvergenceWarning, stacklevel=5)
        if fit.near_copies:
            message = describe_near_copies(f"Columns {fit.near_copies}")
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _choose_map(self, batch: Batch, y: Any, resumes: bool) -> MappedRows | None:
        """Fit the feature map, unless training goes on from weights that belong to the last."""
        crosses = choose_crosses(self, resumes)
        if resumes:
            check_unchanged(self.feature_map, self.__dict__.get("feature_map_"))
        elif self.feature_map is None:
            self.__dict__.pop("feature_map_", None)
        else:
            check_finite_quickly(self, batch)
            self.feature_map_ = fitted_clone(self.feature_map, batch, y, self.random_state)
        return self._mapped(batch) if crosses or self.feature_map is not None else None

    def _settings_for(self, settings: Settings, n_lanes: int) -> Settings:
        """The settings, now that the outputs are known."""
        return settings

    def _solve(
        self,
        data: Data,
        problem: Problem,
        settings: Settings,
        validation: Validation | None,
        observer: Observer | None,
    ) -> Fit:
        rule = solve if settings.rate == "auto" else scheduled
        return rule.fit(problem, settings, validation, observer)

    def _prepare_validation(self, data: Data, problem: Problem) -> Validation | None:
        """Also draws the problem's seeds, since the hold-out may share their generator."""
        batch, n_lanes = problem.batch, len(problem.lanes)

        def split() -> None:
            coded = batch.targets is not None and batch.targets.dtype == np.int32
            problem.held_out = randomness.hold_out(
                batch.n_rows,
                batch.targets if coded else None,
                batch.weights,
                self.validation_fraction,
                self.random_state,
            )

        if data.X_val is None and (data.y_val is not None or data.sample_weight_val is not None):
            raise ValueError("y_val and sample_weight_val need X_val.")
        splits = self.early_stopping and data.X_val is None
        problem.seeds = self._draw(n_lanes, split if splits else None)
        if problem.held_out is not None:
            rows = np.flatnonzero(problem.held_out).astype(np.int32)
            return Validation(batch, rows, n_lanes, self._deviance())
        if data.X_val is None:
            return None
        if data.y_val is None:
            raise ValueError("X_val needs y_val.")
        other = read_rows(self, data.X_val, reset=False)
        if self.feature_map is not None or self.interactions is not None:
            check_finite_quickly(self, other, "X_val")
        weights = read_weights(data.sample_weight_val, other.n_rows, "sample_weight_val")
        if weights is not None and not weights.sum() > 0:
            raise ValueError("sample_weight_val must have a positive sum.")
        other.label(self._encode(data.y_val, other.n_rows), weights)
        return Validation(other, None, n_lanes, self._deviance())

    def _start(
        self, data: Data, previous: Weights | None, n_lanes: int, n_columns: int
    ) -> Weights | None:
        """The first weights: those given, else those of a warm start, else zeros."""
        if previous is None and data.coef_init is None and data.intercept_init is None:
            return None

        def choose(name: str, given: Any, index: int, shape: tuple[int, ...]) -> np.ndarray:
            if given is None and previous is None:
                return np.zeros(shape)
            if given is None and previous is not None:
                given, name = previous[index], f"{name} (from warm_start)"
            values = finite_doubles(np.atleast_1d(given), name)
            if values.shape != shape and not (n_lanes == 1 and values.size == shape[-1]):
                raise ValueError(
                    f"Provided {name} does not match dataset: its shape is {values.shape}, "
                    f"not {shape}."
                )
            return values.reshape(shape)

        return Weights(
            choose("coef_init", data.coef_init, 0, (n_lanes, n_columns)),
            choose(f"{self._intercept_name}init", data.intercept_init, 1, (n_lanes,)),
        )

    def _adopt(self, fit: Fit, batch: Batch) -> None:
        dtype = np.float32 if self._single_precision else np.float64
        self._coef = self._shaped(fit.weights.coef.astype(dtype, copy=False))
        self._learner, self._experience = fit.learner, fit.experience
        self.n_iter_, self.history_ = fit.n_epochs, fit.history
        self.__dict__.update(self._attributes(Weights(self._coef, fit.weights.intercept)))

    def _explain(self, error: Exception, batch: Batch) -> NoReturn:
        """The core met a number that is not finite: blame the input if it has one."""
        check_finite(self, batch)
        if isinstance(error, OutOfRange):
            raise ValueError(*error.args) from None
        if not isinstance(error, scheduled.Diverged):
            raise ValueError(
                "The objective overflowed: X, y or the weights are extreme in size."
            ) from None
        epoch = error.args[0]
        raise ValueError(
            f"Floating-point under-/overflow occurred at epoch #{epoch}. Scaling input data with "
            "StandardScaler or MinMaxScaler might help. The steps are too long for this data: "
            "a smaller eta0 or rate shortens them, and learning_rate='auto' finds its own."
        ) from None
