"""The numbers in an array, a CSC matrix or a data frame that needs no closer look."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from hingeline._core import Batch, Unreadable
from hingeline.engine.rows import BareCSR, Matrix


def plain_numbers(X: Any) -> tuple[Matrix, list[str]] | None:
    """A matrix of floats that is not empty, and any names of its columns; or None."""
    if type(X) in (sparse.csc_matrix, sparse.csc_array):
        try:
            Batch(BareCSR(X.data, X.indices, X.indptr, X.shape[::-1]), True)  # checks the structure
        except Unreadable:
            return None
        return X, []
    names: list[str] = []
    if type(X) is not np.ndarray:
        if not _is_numeric_frame(X):
            return None
        names = X.columns if type(X.columns) is list else X.columns.tolist()
        kinds = set(map(type, names))
        if kinds not in ({str}, {int}) or len(set(names)) < len(names):
            return None
        X, names = X.to_numpy(), names if kinds == {str} else []
    if X.ndim != 2 or not X.size or X.dtype.kind not in "fiub":
        return None
    return X if X.dtype == np.float32 else X.astype(np.float64, copy=False), names


def _is_numeric_frame(X: Any) -> bool:
    """Would `to_numpy` give numbers? A library that is not imported has made no frames."""
    if (pandas := sys.modules.get("pandas")) and type(X) is pandas.DataFrame:
        return all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(X.dtypes.tolist()))
    if (polars := sys.modules.get("polars")) and type(X) is polars.DataFrame:
        return all(t.is_float() or t.is_integer() for t in {t.__class__ for t in X.dtypes})
    return False
