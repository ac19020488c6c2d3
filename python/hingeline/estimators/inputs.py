"""From whatever the user passes to arrays that the core reads in place."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    column_or_1d,
    validate_data,
)

from hingeline._core import MOST_ROWS, Batch, Unreadable, same_objects
from hingeline.engine.rows import Matrix, batch_of, csr_of, stored_values
from hingeline.estimators.containers import plain_numbers
from hingeline.io.matrices import check_structure

_IS_SPARSE = {np.ndarray: False, np.memmap: False, sparse.csr_matrix: True, sparse.csr_array: True}


def read_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Batch:
    """X as a batch, converted only if it must be. The core finds NaN and infinity as it goes."""
    X = read_as_stored(estimator, X, reset=reset)
    return X if type(X) is Batch else by_rows(X)


def read_as_stored(estimator: BaseEstimator, X: Any, *, reset: bool) -> Batch | Matrix:
    """A batch; or, if X is stored by columns, a Fortran array or a CSC matrix of floats."""
    fitted = estimator.__dict__
    is_sparse = _IS_SPARSE.get(type(X))
    if is_sparse is not None and "feature_names_in_" not in fitted:
        try:
            batch = Batch(X, is_sparse)
        except Unreadable:
            pass
        else:
            if reset:
                fitted["n_features_in_"] = batch.n_columns
            if batch.n_columns == fitted.get("n_features_in_"):
                return batch
    X = _validated(estimator, X, reset)
    if X.shape[0] > MOST_ROWS:
        raise ValueError(f"X has {X.shape[0]} rows, and one call takes at most {MOST_ROWS}.")
    if sparse.issparse(X):
        return X if X.format == "csc" else by_rows(X)
    return X if X.flags.fnc and X.flags.aligned and X.dtype.isnative else by_rows(X)


def by_rows(X: Matrix) -> Batch:
    return batch_of(packed_matrix(X.tocsr() if sparse.issparse(X) else X))


def _validated(estimator: BaseEstimator, X: Any, reset: bool) -> Matrix:
    """scikit-learn's checks take longer than a small fit, so they get only the unusual cases."""
    if (plain := plain_numbers(X)) is None:
        if sparse.issparse(X):
            check_structure(X, "X")
        return validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse=["csr", "csc"],
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )
    (matrix, names), fitted = plain, estimator.__dict__
    if reset:
        fitted.pop("feature_names_in_", None)
        fitted["n_features_in_"] = matrix.shape[1]
        if names:
            fitted["feature_names_in_"] = np.array(names, object)
    known = list(fitted.get("feature_names_in_", ()))
    if names != known or matrix.shape[1] != fitted.get("n_features_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return matrix


def packed_matrix(X: Any) -> Any:
    """An array or a CSR matrix of floats, as the core reads it."""
    if not sparse.issparse(X):
        return packed(X)
    index = np.promote_types(np.promote_types(X.indices.dtype, X.indptr.dtype), np.int32)
    parts = packed(X.data), packed(X.indices, index), packed(X.indptr, index)
    return (
        X
        if same_objects(parts, (X.data, X.indices, X.indptr)) and type(X) in _IS_SPARSE
        else csr_of(*parts, X.shape[1])
    )


def is_single(X: Any) -> bool:
    """Is X, which may be a pandas frame, float32 throughout?"""
    return all(dtype == np.float32 for dtype in getattr(X, "dtypes", [getattr(X, "dtype", None)]))


def packed(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """The array as the core reads it: C-ordered, aligned and in native byte order."""
    dtype = dtype or array.dtype.newbyteorder("=")
    return np.array(array, dtype, order="C", copy=None if array.flags.aligned else True)


def check_finite(estimator: BaseEstimator, batch: Batch, name: str = "X") -> None:
    values = stored_values(batch)
    with np.errstate(all="ignore"):
        assert_all_finite(values, input_name=name, estimator_name=type(estimator).__name__)


def check_finite_quickly(estimator: BaseEstimator, batch: Batch, name: str = "X") -> None:
    """Ahead of a feature map, behind which NaN and infinity might not show."""
    if not batch.square_sum() < np.inf:
        check_finite(estimator, batch, name)


def read_outputs(estimator: BaseEstimator, y: Any, n_rows: int) -> np.ndarray:
    """y as a vector, or as a matrix of several columns."""
    if type(y) is not np.ndarray:
        if y is None:
            raise ValueError(
                f"{type(estimator).__name__} requires y to be passed, but the target y is None."
            )
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim != 1 and not (y.ndim == 2 and y.shape[1] > 1):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and y has {len(y)}."
        )
    return y


def finite_doubles(values: Any, name: str) -> np.ndarray:
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        values = packed(values, np.float64)
        # One row is common in partial_fit, where a NumPy reduction would double the time.
        if values.item() * 0 == 0 if values.size == 1 else np.isfinite(values).all():
            return values
    try:
        return packed(check_array(values, dtype=np.float64, ensure_2d=False, input_name=name))
    except TypeError as error:  # such as pandas' NA
        raise ValueError(f"{name} holds a value that is missing or not a number: {error}") from None


def read_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = finite_doubles(sample_weight, name)
    if weights.shape != (n_rows,):
        raise ValueError(f"{name}.shape == {weights.shape}, expected {(n_rows,)}!")
    return weights
