"""What skl2onnx asks of a class: its outputs, their types, and its nodes."""

from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx.common import data_types as types
from sklearn.base import ClassifierMixin

from hingeline import estimators
from hingeline.files import FileModel
from hingeline.onnx import graph
from hingeline.onnx.predictors import Predictor, predictor_of

OWN_CLASSES = (FileModel, *(getattr(estimators, name) for name in estimators.__all__))

_OLDEST_OPSET = 13
_EITHER = [False, True]
_CLASSIFIER_OPTIONS = {
    "raw_scores": _EITHER,
    "nocl": _EITHER,
    "output_class_labels": _EITHER,
    "zipmap": [*_EITHER, "columns"],
}
_LABEL_TYPES = {
    "i": types.Int64TensorType,
    "u": types.UInt64TensorType,
    "f": types.DoubleTensorType,
    "U": types.StringTensorType,
}


def register() -> None:
    """Those that are not linear too, so that they are refused with the reason."""
    for cls in OWN_CLASSES:
        how: dict[str, Any] = {}
        if issubclass(cls, ClassifierMixin):
            how = {"options": _CLASSIFIER_OPTIONS}
        elif cls is FileModel:
            how = {"options": {"raw_scores": _EITHER}, "parser": _parse_file_model}
        update_registered_converter(cls, f"Hingeline{cls.__name__}", _set_types, _convert, **how)


def _parse_file_model(scope: Any, model: FileModel, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(get_model_alias(FileModel), model)
    operator.inputs = inputs
    for name in ("label", "probabilities") if model.task.predicts_classes else ("variable",):
        operator.outputs.append(scope.declare_local_variable(name, types.FloatTensorType()))
    return operator.outputs


def _labels(operator: Any, model: Predictor) -> np.ndarray:
    """As in skl2onnx, booleans and whole numbers are int64. What is no number is a string."""
    owner, classes = operator.raw_operator, model.classes
    scope = operator.scope_inst
    if isinstance(owner, ClassifierMixin) and scope.get_options(owner, {"nocl": False})["nocl"]:
        return np.arange(len(classes))
    classes = np.array(classes.tolist()) if classes.dtype == object else classes
    if classes.dtype.kind not in "biuf":
        return classes.astype(str)
    if all(-(2**63) <= label < 2**63 and label % 1 == 0 for label in classes.tolist()):
        return classes.astype(np.int64)
    return classes.astype(np.float64) if classes.dtype.kind == "f" else classes


def _inputs(operator: Any, model: Predictor) -> list[Any]:
    """The variables that make up X. Those of a frame are found by name, as the model finds them."""
    inputs, owner = list(operator.inputs), type(operator.raw_operator).__name__
    named = {variable.raw_name: variable for variable in inputs}
    if model.names and named.keys() >= set(model.names):
        inputs = [named[name] for name in model.names]
    elif named.keys() & set(model.names) and len(inputs) > 1:
        raise ValueError(f"The input lacks the columns {sorted(set(model.names) - named.keys())}.")
    for variable in inputs:
        if isinstance(variable.type, types.StringTensorType):
            raise ValueError(f"{owner} takes numbers, but the input {variable.raw_name} has text.")
    widths = [(variable.type.shape or [None])[-1] for variable in inputs]
    if all(isinstance(width, int) for width in widths):
        width = sum(widths)
        if width < model.width or (width > model.width and model.columns is None):
            raise ValueError(f"The input has {width} columns, but {owner} needs {model.width}.")
    return inputs


def _gives_doubles(operator: Any, inputs: list[Any]) -> bool:
    """If it is given any, unless its numbers go on to a ZipMap, which takes only floats."""
    zipped = any(
        other.type == "SklearnZipMap" and other.inputs[-1] is operator.outputs[-1]
        for other in operator.scope_inst.operators.values()
    )
    return not zipped and any(isinstance(item.type, types.DoubleTensorType) for item in inputs)


def _set_types(operator: Any) -> None:
    model = predictor_of(operator.raw_operator)
    inputs = _inputs(operator, model)
    real = types.DoubleTensorType if _gives_doubles(operator, inputs) else types.FloatTensorType
    n_rows, n_lanes = inputs[0].get_first_dimension(), len(model.coef)
    if model.kind == "quantity":
        outputs = [real([n_rows, n_lanes])]
    elif model.kind == "labels":
        outputs = [types.Int64TensorType([n_rows, n_lanes]), real([n_rows, n_lanes])]
    else:
        shape = [n_rows] if model.kind == "outlier" else [n_rows, len(model.classes)]
        outputs = [_LABEL_TYPES[_labels(operator, model).dtype.kind]([n_rows]), real(shape)]
    for variable, kind in zip(operator.outputs, outputs, strict=True):
        variable.set_type(kind)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < _OLDEST_OPSET:
        raise ValueError(f"hingeline's models need a target_opset of at least {_OLDEST_OPSET}.")
    node, model = graph.Graph(scope, container), predictor_of(operator.raw_operator)
    inputs = _inputs(operator, model)
    X = inputs[0].full_name
    if len(inputs) > 1:
        X = node("Concat", *(node.doubles(variable.full_name) for variable in inputs), axis=1)
    scores = graph.scores(node, model, X)

    if model.kind == "quantity":
        numbers = graph.quantities(node, model, scores)
    elif model.kind == "outlier":
        numbers = graph.flat(node, scores)
    else:
        raw = container.get_options(operator.raw_operator, {"raw_scores": False})["raw_scores"]
        numbers = graph.by_class(node, model, scores, raw)
    real = TensorProto.DOUBLE if _gives_doubles(operator, inputs) else TensorProto.FLOAT
    node("Cast", numbers, to=real, out=operator.outputs[-1].full_name)

    if model.kind != "quantity":
        chosen, out = graph.choices(node, model, scores), operator.outputs[0].full_name
        if model.kind == "labels":
            node("Identity", chosen, out=out)
        else:
            node("Gather", _labels(operator, model), chosen, out=out)
