"""What the kernel approximations share: checks, and the way to their map in `features`."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.maps.expansion import Expansion
from hingeline.estimators.docstrings import INPUT_ATTRIBUTES, documented, with_sections
from hingeline.estimators.inputs import by_rows, check_finite_quickly, read_as_stored, read_rows
from hingeline.estimators.parameters import Allowed, check_parameters, rules_of
from hingeline.io.soundness import require


def documented_sampler(*attributes: str, **own: str) -> Any:
    shared = {
        "n_components": "int\nNumber of output columns.",
        "random_state": "int, RandomState or None\nSeeds the map, as it would scikit-learn's.",
        "random_weights_": "ndarray of shape (n_features, n_components)\nThe frequencies.",
        "random_offset_": "ndarray of shape (n_components,)\nThe phases.",
    }
    return with_sections((*attributes, *INPUT_ATTRIBUTES), shared | own)


def check_fitted_array(name: str, array: Any, shape: tuple[int, ...]) -> None:
    values = array.data if sparse.issparse(array) else array
    sound = array.shape == shape and min(shape) > 0 and values.dtype in (np.float32, np.float64)
    require(sound and np.isfinite(values).all(), f"{name} must be {shape} finite floats")


def check_indices(name: str, array: np.ndarray, bound: float) -> None:
    sound = array.dtype.kind == "i" and 0 <= array.min() <= array.max() < bound
    require(sound, f"{name} must be integers from 0 to under {bound}")


class Sampler(TransformerMixin, BaseEstimator):
    _rules: ClassVar[dict[str, Allowed]]
    _takes_sparse: ClassVar = True
    _gives_dense: ClassVar = True  # whatever it takes

    def _learn(self, batch: Batch) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _expansion(self) -> Expansion:
        """The map that the public attributes now describe."""
        raise NotImplementedError

    def _check_fitted_attributes(self) -> None:
        """Raise ValueError unless they fit together."""

    def _restore_state(self, state: dict[str, Any]) -> None:
        if any(name.endswith("_") for name in self.__dict__):
            self._check_fitted_attributes()

    def _check_parameters(self) -> None:
        rules, read_values = rules_of(self.__class__)  # type: ignore[arg-type]
        check_parameters(type(self).__name__, rules, read_values(self))

    def _check_layout(self, X: Any) -> None:
        if sparse.issparse(X) and not self._takes_sparse:
            raise TypeError(f"{type(self).__name__} needs dense data, not sparse: use X.toarray().")

    def _read(self, X: Any, reset: bool) -> Batch:
        self._check_layout(X)
        batch = read_rows(self, X, reset=reset)
        check_finite_quickly(self, batch)
        return batch

    def _needs_rows(self) -> bool:
        """Does `_learn` look at more than the width and the precision?"""
        return True

    def _glance(self, X: Any) -> Batch:
        """Check all of X, but turn only its first row into a batch if it is stored by columns."""
        self._check_layout(X)
        X = read_as_stored(self, X, reset=True)
        check_finite_quickly(self, X if type(X) is Batch else by_rows(X.T))
        return X if type(X) is Batch else by_rows(X[:1])

    @documented(y="None\nIgnored.")
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the map for rows like these."""
        self._check_parameters()
        before = self.__dict__.copy()
        try:
            self._learn(self._read(X, reset=True) if self._needs_rows() else self._glance(X))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def transform(self, X: Any) -> Any:
        """Map each row, so that dot products approximate the kernel.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        features : {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            float32 if X, and the rows given to `fit`, are.
        """
        if "n_features_in_" not in self.__dict__:
            check_is_fitted(self)
        batch = self._read(X, reset=False)
        if self._gives_dense:
            refuse_beyond_memory(
                batch.n_rows * int(self._n_features_out) * batch.matrix.dtype.itemsize,
                f"The map of {batch.n_rows:,} rows",
                "As the feature_map of an SGD estimator, the sampler maps a block at a time.",
            )
        features = self._expansion().features(batch)
        if sparse.issparse(features) and get_config()["sparse_interface"] != "sparray":
            return sparse.csr_matrix(features)
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
