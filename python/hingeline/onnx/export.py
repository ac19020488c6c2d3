"""`to_onnx`: skl2onnx's function of that name, with the types found from the model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import skl2onnx
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from hingeline.files import FileModel
from hingeline.onnx import converters
from hingeline.onnx.predictors import predictor_of

_TENSOR_TYPES = {"float32": FloatTensorType, "float64": DoubleTensorType}

converters.register()


def to_onnx(
    model: Any,
    X: Any = None,
    *,
    dtype: Any = None,
    raw_scores: bool = False,
    target_opset: int | None = None,
) -> onnx.ModelProto:
    """Convert a fitted linear model, or a pipeline that holds one.

    Parameters
    ----------
    model : estimator, Pipeline or FileModel
    X : array, sparse matrix, pandas DataFrame, list of str or None, default=None
        An example of the input. A frame gives the graph an input for each column. Otherwise it has
        one, named "X": a dense matrix, or the strings for a pipeline that reads text.
    dtype : float32, float64 or None, default=None
        Of that matrix, and of the outputs. None is the type of `X`, and float64 without one.
    raw_scores : bool, default=False
        Give a classifier's scores, even if it has probabilities.
    target_opset : int or None, default=None
        From 13 up. None is the newest that skl2onnx supports.

    Returns
    -------
    graph : onnx.ModelProto
        A classifier has the outputs "label" and "probabilities", an outlier detector "label" and
        "scores", and any other model "variable".

    Raises
    ------
    ValueError
        If the model is not linear in its input. The message names the part that is not.
    """
    options: dict[int, dict[str, bool]] = {}
    if isinstance(model, FileModel):
        options[id(model)] = {"raw_scores": bool(raw_scores)}
    else:
        check_is_fitted(model)
        for part in _way_to_classifier(model):
            options[id(part)] = {"zipmap": False} | ({"raw_scores": True} if raw_scores else {})
    is_frame = hasattr(X, "select_dtypes")
    if is_frame and dtype is not None:
        X = X.astype(dict.fromkeys(X.select_dtypes("number"), dtype))
    types = None if is_frame else [("X", _input_type(model, X, dtype))]
    return skl2onnx.to_onnx(
        model, X, initial_types=types, options=options, target_opset=target_opset
    )


def _way_to_classifier(model: Any) -> Iterator[Any]:
    """skl2onnx does not hand every option down through pipelines and searches."""
    while model is not None and is_classifier(model):
        yield model
        model = (
            model[-1] if isinstance(model, Pipeline) else getattr(model, "best_estimator_", None)
        )


def _input_type(model: Any, X: Any, dtype: Any) -> Any:
    if X is not None and np.ndim(X) == 1 and isinstance(next(iter(X), None), str):
        return StringTensorType([None])  # documents, for a vectoriser
    if dtype is None:
        dtype = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
    if np.dtype(dtype).name not in _TENSOR_TYPES:
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    if X is not None and len(np.shape(X)) != 2:
        raise ValueError(f"X must be a matrix or a data frame, but has the shape {np.shape(X)}.")
    if X is not None:
        width = np.shape(X)[1]
    elif hasattr(model, "n_features_in_"):
        width = model.n_features_in_
    elif type(model) in converters.OWN_CLASSES:
        width = predictor_of(model).width
    else:
        raise ValueError(f"This {type(model).__name__} needs X, an example of its input.")
    return _TENSOR_TYPES[np.dtype(dtype).name]([None, width])
