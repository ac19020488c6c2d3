"""A fitted linear model: its weights, and the scores that they give."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from hingeline import _core
from hingeline._core import Batch, NotFinite, Unreadable
from hingeline.engine import scoring
from hingeline.engine.maps.expansion import MappedRows
from hingeline.engine.problem import Learner, Weights
from hingeline.engine.rows import Matrix, densified
from hingeline.engine.threads import FEWEST_ENTRIES
from hingeline.estimators.feature_map import expansion_of
from hingeline.estimators.inputs import (
    by_rows,
    check_finite,
    check_finite_quickly,
    packed,
    read_as_stored,
    read_rows,
)
from hingeline.estimators.interactions import Interactions, crossing
from hingeline.estimators.locks import lock_of
from hingeline.estimators.parameters import threads_of


class Reported:
    """An attribute that partial_fit leaves to be worked out when someone asks for it.

    Writing all of `coef_` after each batch would make a sparse row cost the whole model. Once
    read or assigned, the attribute is an ordinary one in the instance's dict.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        with lock_of(model):
            if model._learner is not None:
                for name, value in model._attributes(model._report(None)).items():
                    model.__dict__.setdefault(name, value)
            if self.name in model.__dict__:
                return model.__dict__[self.name]
        raise AttributeError(f"{type(model).__name__!r} object has no attribute {self.name!r}")


class LinearModel(BaseEstimator):
    coef_ = Reported()
    feature_map_: Any
    interactions_: Interactions
    # What a class without these parameters behaves like.
    feature_map: Any = None
    interactions: Any = None
    n_jobs: int | None = None
    _intercept_name = "intercept_"
    _learner: Learner | None = None
    _coef: np.ndarray | None = None  # what the learner reports into, and `coef_` then is
    _single_precision = False
    _flat_coef = False  # with one lane, is `coef_` a vector?

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        """The weights in the shapes, types and names that users see."""
        return {"coef_": self._shaped(weights.coef), "intercept_": weights.intercept}

    def _shaped(self, coef: np.ndarray) -> np.ndarray:
        return coef[0] if self._flat_coef and coef.ndim == 2 and len(coef) == 1 else coef

    def _has_lanes(self, n_lanes: int) -> bool:
        """Could this model have so many rows of weights?"""
        return n_lanes == 1

    def _intercept(self) -> Any:
        return self.intercept_

    def _is_published(self) -> bool:
        """Might the user have seen, and so changed, the weights?"""
        return "coef_" in self.__dict__ or self._intercept_name in self.__dict__

    def _report(self, batch: Batch | None) -> Weights:
        with lock_of(self):
            if self._learner is None:  # another thread has just ended a fit
                return self._public_weights()
            if self._coef is None or not self._coef.flags.writeable:
                dtype = np.float32 if self._single_precision else np.float64
                self._coef = self._shaped(np.empty(self._learner.shape, dtype))
            return Weights(self._coef, self._learner.report(self._coef, batch))

    def _public_weights(self, n_columns: int | None = None) -> Weights:
        """Whatever is in the public attributes, as arrays that the core can read."""
        coef = np.asarray(densified(self.coef_))
        coef = packed(coef, np.float32 if coef.dtype == np.float32 else np.float64)
        coef = np.atleast_2d(coef)
        if (
            coef.ndim > 2
            or n_columns not in (None, coef.shape[1])
            or not self._has_lanes(len(coef))
        ):
            raise ValueError(
                f"coef_ has the shape {coef.shape}, which fits neither X nor the outputs."
            )
        return Weights(coef, np.full(len(coef), np.ravel(self._intercept()), np.float64))

    def _mapped(self, batch: Batch) -> MappedRows:
        check_finite_quickly(self, batch)
        n_threads = threads_of(self)
        if "interactions_" in self.__dict__:
            return MappedRows(batch, crossing(self.interactions_, batch), n_threads)
        return MappedRows(batch, expansion_of(self.feature_map_, batch), n_threads)

    def _scores(self, X: Any) -> np.ndarray:
        """Rows by lanes."""
        fitted = self.__dict__
        if "coef_" not in fitted and self._learner is None:
            check_is_fitted(self)
        if "feature_map_" in fitted or "interactions_" in fitted:
            rows = self._mapped(read_rows(self, X, reset=False))
            return rows.scores(self._public_weights(rows.probe.n_columns))
        X, coef = read_as_stored(self, X, reset=False), fitted.get("coef_")
        if type(X) is not Batch:
            return self._scores_by_columns(X)
        # A few served rows would spend most of their time on the choice of a route.
        if type(coef) is np.ndarray and coef.ndim < 3 and X.n_rows < scoring.FEWEST_ROWS:
            intercept = self._intercept()
            if type(intercept) is np.ndarray and self._has_lanes(intercept.size):
                intercept = intercept if intercept.itemsize == 8 else intercept.astype(float)
                try:
                    return _core.scores(X, coef, intercept)
                except (Unreadable, NotFinite):
                    pass
        return self._scores_by_rows(X)

    def _scores_by_columns(self, X: Matrix) -> np.ndarray:
        if self._is_published() and not sparse.issparse(self.coef_):
            scores = scoring.scores_by_columns(X, *self._public_weights(X.shape[1]))
            if scores is not None:
                return scores
        return self._scores_by_rows(by_rows(X))

    def _scores_by_rows(self, batch: Batch) -> np.ndarray:
        published = self._is_published()
        if published and sparse.issparse(self.coef_):
            check_finite(self, batch)
            product = densified(batch.matrix @ self.coef_.T)
            return np.ascontiguousarray(product + np.ravel(self._intercept()), np.float64)
        weights = self._public_weights(batch.n_columns) if published else self._report(batch)
        n_threads = 1 if batch.n_entries < FEWEST_ENTRIES else threads_of(self)
        try:
            return scoring.scores(batch, *weights, None, n_threads)
        except NotFinite as error:
            check_finite(self, batch)
            return error.args[0]

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which saves memory after an L1 penalty.

        Returns
        -------
        self : object
        """
        check_is_fitted(self)
        csr = (
            sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
        )
        self.coef_, self._coef = csr(self._public_weights().coef), None
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again.

        Returns
        -------
        self : object
        """
        check_is_fitted(self)
        if sparse.issparse(self.coef_):
            self.coef_ = self._shaped(self._public_weights().coef)
        return self

    def to_sklearn(self) -> BaseEstimator:
        """Copy the fitted model into a class of scikit-learn's that predicts alike.

        Returns
        -------
        model : estimator
            Of the same name, unless that class lacks the loss or the several outputs.
        """
        from hingeline.estimators.exchange import to_sklearn

        return to_sklearn(self)

    @classmethod
    def from_sklearn(cls, model: BaseEstimator) -> Self:
        """Copy a fitted linear model of scikit-learn's, as `hingeline.from_sklearn` does.

        Parameters
        ----------
        model : estimator

        Returns
        -------
        model : object
        """
        from hingeline.estimators.exchange import from_sklearn

        if type(copy := from_sklearn(model)) is not cls:
            raise TypeError(
                f"scikit-learn's {type(model).__name__} becomes {type(copy).__name__}, and not "
                f"{cls.__name__}. Use hingeline.from_sklearn."
            )
        return copy

    def __getstate__(self) -> dict[str, Any]:
        caches = ("_coef", "_plan")
        return {name: value for name, value in super().__getstate__().items() if name not in caches}

    def __sklearn_is_fitted__(self) -> bool:
        return self._learner is not None or "coef_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self.feature_map, "__sklearn_tags__"):
            taken = get_tags(self.feature_map).input_tags
            tags.input_tags.sparse, tags.input_tags.pairwise = taken.sparse, taken.pairwise
            tags.input_tags.positive_only = taken.positive_only
        return tags
