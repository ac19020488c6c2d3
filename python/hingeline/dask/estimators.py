"""The linear estimators, for Dask arrays and DataFrames. Other input they treat as ever."""

from copy import deepcopy
from functools import partial, wraps
from inspect import cleandoc
from typing import Any, Self

import numpy as np
from dask import is_dask_collection
from distributed import Client, get_client
from scipy import sparse
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline import estimators as local
from hingeline._core import Batch, NotFinite
from hingeline.dask import predictions
from hingeline.dask.labelling import Outline, Unlabelled
from hingeline.dask.partitions import gather_shards
from hingeline.dask.workers import Workers
from hingeline.engine.dual import cluster
from hingeline.engine.limits import OutOfRange
from hingeline.engine.problem import Problem
from hingeline.engine.settings import Settings
from hingeline.estimators.labels import class_weights
from hingeline.estimators.progress import Progress
from hingeline.estimators.training import Data, TrainedModel

_ONLY_LOCAL = ("early_stopping", "hidden_units", "interactions", "feature_map")


def _client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "Dask collections need a cluster. Start a distributed.Client first."
        ) from None


def _in_common(outlines: list[Outline]) -> Outline:
    first = outlines[0]
    for other in outlines:
        if other.n_columns != first.n_columns or not np.array_equal(other.names, first.names):
            raise ValueError("The partitions of X have different columns.")
        if other.y.shape[1:] != first.y.shape[1:]:
            raise ValueError("The partitions of y have different columns.")
    n_rows, _, _, is_sparse, is_single, y, weights = zip(*outlines, strict=True)
    if len({part.dtype.kind in "OUS" for part in y}) > 1:
        raise ValueError("Some partitions of y hold text, and others numbers.")
    layout = any(is_sparse), all(is_single), np.concatenate(y), np.concatenate(weights)
    return Outline(sum(n_rows), first.n_columns, first.names, *layout)


class _OnCluster(TrainedModel):
    def to_local(self) -> Any:
        """Make a copy in hingeline's ordinary class of this name, which needs no Dask.

        Returns
        -------
        model : estimator
        """
        cls = next(c for c in type(self).__mro__ if c is getattr(local, c.__name__, None))
        model = cls.__new__(cls)
        state = {name: value for name, value in vars(self).items() if "_callback" not in name}
        vars(model).update(deepcopy(state))
        return model

    def _refuse_local_features(self, data: Data, settings: Settings) -> None:
        given = [name for name in _ONLY_LOCAL if getattr(self, name, None) not in (None, 0)]
        if settings.rate != "auto":
            usual: dict[str, Any] = {"learning_rate": "auto", "eta0": None, "power_t": None}
            given += [n for n, v in usual.items() if not np.array_equal(getattr(self, n), v)]
            given = given or ["loss"]
        if given:
            raise ValueError(
                f"{given[0]}={getattr(self, given[0])!r} is not available on a cluster, where "
                "only a linear model is solved to its optimum."
            )
        for name in ("X_val", "y_val", "sample_weight_val"):
            if getattr(data, name) is not None:
                raise ValueError(f"{name} is not available on a cluster.")
        self._require(data.y)

    def _require(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )

    def _train(self, data: Data, watched: bool) -> None:
        if not is_dask_collection(data.X):
            return super()._train(data, watched)
        self._refuse_local_features(data, settings := self._settings())
        warm = self.warm_start and self.__sklearn_is_fitted__()
        previous = self._public_weights() if warm else None
        if warm and vars(self).keys() & {"feature_map_", "interactions_"}:
            raise ValueError("warm_start cannot take a feature map or interactions to a cluster.")
        self._choose_map(None, None, resumes=False)  # type: ignore[arg-type]
        with Workers(_client()) as workers:
            problem, n_rows = self._place(workers, data)
            batch, n_lanes = problem.batch, len(problem.lanes)
            settings = self._settings_for(settings, n_lanes)
            if start := self._start(data, previous, n_lanes, batch.n_columns):
                problem.start = start.within(settings)
            progress = Progress(self, None, data.X, data.y, {}) if watched else None

            def observe(epoch: int, objective: float, model: Any) -> bool:
                return bool(progress and progress(objective, None, model))

            try:
                fit = cluster.fit(workers, problem, settings, observe)
            except (NotFinite, OutOfRange) as error:
                self._explain(error, batch)
        self._adopt(fit, batch)
        if "t_" in vars(self):
            self.t_ = 1.0 + fit.n_epochs * n_rows
        if progress:
            progress.finish()
        if settings.tol is not None and not (progress and progress.stopped):
            self._warn_unless_optimal(fit)

    def _place(self, workers: Workers, data: Data) -> tuple[Problem, int]:
        """Make the shards, and learn the columns and the outputs. Also count the rows."""
        most = self.n_jobs if self.n_jobs and self.n_jobs > 0 else np.inf
        make = partial(Unlabelled, self._blank())
        gather_shards(workers, make, most, data.X, y=data.y, sample_weight=data.sample_weight)
        whole = _in_common(outlines := workers.ask(Unlabelled.outline))
        self.n_features_in_ = whole.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if whole.names is not None:
            self.feature_names_in_ = whole.names

        # A row for each class of each shard, with the weight of them all, gives the same lanes.
        stand_in = Batch(np.zeros((len(whole.y), 1)), False)
        lanes = self._begin(stand_in, whole.y, whole.weights)
        class_weight, by_class = getattr(self, "class_weight", None), None
        if whole.y.ndim == 2 and isinstance(class_weight, str):
            raise ValueError("class_weight='balanced' needs a 1-D y on a cluster.")
        if class_weight and whole.y.ndim == 1 and self._settings().objective.loss.couples_lanes:
            by_class = class_weights(class_weight, self.classes_.tolist(), self._counts)
        assert stand_in.weights is not None
        ends = np.cumsum([len(outline.y) for outline in outlines])
        if not (weighty := [k for k, w in enumerate(np.split(stand_in.weights, ends)) if w.any()]):
            raise ValueError("Sample weights must contain at least one non-zero number.")
        model = self._blank("classes_", "_multilabel", "_lanes")
        workers.advance(Unlabelled.label, {k: (k, model, whole, by_class) for k in weighty})

        row = np.zeros((1, whole.n_columns), np.float32 if whole.single_precision else np.float64)
        batch = Batch(sparse.csr_array(row) if whole.sparse else row, whole.sparse)
        batch.label(stand_in.targets[:1], None)
        return Problem(batch, lanes, self._draw(len(lanes))), whole.n_rows

    def _blank(self, *attributes: str) -> Any:
        """A local model with the parameters, and with only these of what has been fitted."""
        model, kept = self.to_local(), {*self.get_params(deep=False), *attributes}
        model.__dict__ = {name: value for name, value in vars(model).items() if name in kept}
        return model

    def _partial_fit(self, X: Any, y: Any, extra: Any, sample_weight: Any) -> Self:
        if is_dask_collection(X):
            raise ValueError("partial_fit takes no Dask collection. Use fit, with warm_start=True.")
        return super()._partial_fit(X, y, extra, sample_weight)  # type: ignore[misc]

    def _answer(self, method: str, X: Any) -> Any:
        if not is_dask_collection(X):
            return getattr(super(), method)(X)
        check_is_fitted(self)
        return predictions.lazily(self.to_local(), method, X)

    def predict(self, X: Any) -> Any:
        """Predict each row's class or target.

        Parameters
        ----------
        X : Dask array or DataFrame, or local data

        Returns
        -------
        y : Dask array, which is lazy; or an ndarray for local data
        """
        return self._answer("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy, or R2 for a regressor, where the rows are.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        score : float
        """
        if not is_dask_collection(X):
            return super().score(X, y, sample_weight)  # type: ignore[misc]
        check_is_fitted(self)
        self._require(y)
        with Workers(_client()) as workers:
            return predictions.score(workers, self.to_local(), X, y, sample_weight)


def _lazy(name: str) -> Any:
    """The local classifiers' method, which gives a Dask collection a lazy Dask array."""

    @wraps(getattr(local.SGDClassifier, name), updated=())
    def method(self: _OnCluster, X: Any) -> Any:
        return self._answer(name, X)

    return method


_if_probable = available_if(local.SGDClassifier._gives_probabilities)


def _described(cls: Any) -> Any:
    """Add the local class's parameters and attributes to the docstring."""
    _, heading, rest = cleandoc(cls.__bases__[-1].__doc__ or "").partition("\n\nParameters\n")
    cls.__doc__ = (cls.__doc__ or "") + heading + rest
    return cls


@_described
class SGDClassifier(_OnCluster, local.SGDClassifier):
    """`hingeline.SGDClassifier`, which also trains and predicts on a Dask cluster."""

    decision_function = _lazy("decision_function")
    predict_proba = _if_probable(_lazy("predict_proba"))
    predict_log_proba = _if_probable(_lazy("predict_log_proba"))


@_described
class SGDRegressor(_OnCluster, local.SGDRegressor):
    """`hingeline.SGDRegressor`, which also trains and predicts on a Dask cluster."""


@_described
class LinearSVC(_OnCluster, local.LinearSVC):
    """`hingeline.LinearSVC`, which also trains and predicts on a Dask cluster."""

    decision_function = _lazy("decision_function")


@_described
class LinearSVR(_OnCluster, local.LinearSVR):
    """`hingeline.LinearSVR`, which also trains and predicts on a Dask cluster."""
