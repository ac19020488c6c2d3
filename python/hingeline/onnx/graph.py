"""A predictor's formulas as ONNX nodes, from opset 13 up.

They work in float64, as the core does. On raw data, terms of 1e6 may cancel to a score of 1, of
which float32 would leave a digit or two. That rules out LinearClassifier and LinearRegressor.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from hingeline.onnx.predictors import Predictor


class Graph:
    """Adds nodes to skl2onnx's container. A string is a tensor's name, and all else a constant."""

    def __init__(self, scope: Any, container: Any):
        self.scope, self.container = scope, container

    def __call__(self, operation: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        out = out or self.scope.get_unique_variable_name(operation.lower())
        name = self.scope.get_unique_operator_name(operation)
        self.container.add_node(operation, names, [out], name=name, **attributes)
        return out

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), self.scope.get_unique_variable_name("constant")
        if array.dtype.kind == "U":
            words = [word.encode() for word in array.tolist()]
            self.container.add_initializer(name, TensorProto.STRING, array.shape, words)
        else:
            tensor = numpy_helper.from_array(array)
            self.container.add_initializer(name, tensor.data_type, array.shape, tensor)
        return name

    def doubles(self, tensor: str) -> str:
        return self("Cast", tensor, to=TensorProto.DOUBLE)


def scores(node: Graph, model: Predictor, X: str) -> str:
    """Rows by lanes."""
    offsets: np.ndarray | str = model.intercept
    if model.columns is not None:
        X = node("Gather", X, model.columns, axis=1)
    X = node.doubles(X)
    if model.gaps:
        missing = node("Not", node("Equal", X, X))
        for marker in model.gaps.markers:
            missing = node("Or", missing, node("Equal", X, marker))
        offsets = node("Add", node("MatMul", node.doubles(missing), model.gaps.coef.T), offsets)
        X = node("Where", missing, 0.0, node("Sub", X, model.gaps.centres))
    return node("Add", node("MatMul", X, model.coef.T.astype(np.float64)), offsets)


def quantities(node: Graph, model: Predictor, scores: str) -> str:
    means = node("Exp", scores) if model.log_link else scores
    return node("Sub", node("Exp", means), 1.0) if model.log_target else means


def choices(node: Graph, model: Predictor, scores: str) -> str:
    """Each row's place among the classes or, for lists of labels, a mask."""
    if model.kind == "class" and len(model.coef) > 1:
        return node("ArgMax", scores, axis=1, keepdims=0)
    test = "GreaterOrEqual" if model.kind == "outlier" else "Greater"
    above = node("Cast", node(test, scores, model.threshold), to=TensorProto.INT64)
    return above if model.kind == "labels" else flat(node, above)


def flat(node: Graph, column: str) -> str:
    return node("Reshape", column, [-1])


def by_class(node: Graph, model: Predictor, scores: str, raw: bool) -> str:
    """Probabilities as in engine/probabilities.py, or else scores. A lone score s is (-s, s)."""
    loss, shares_one = model.probability_loss, model.kind == "class" and len(model.coef) > 1
    if model.kind == "class" and not shares_one:
        scores = node("Mul", scores, [-1.0, 1.0])
    if raw or loss is None:
        return scores
    if loss != "modified_huber":
        logs = scores if loss == "multinomial" and shares_one else _log_expit(node, scores)
        return node("Softmax", logs, axis=1) if shares_one else node("Exp", logs)
    shares = node("Div", node("Add", node("Clip", scores, -1.0, 1.0), 1.0), 2.0)
    if not shares_one:
        return shares
    total = node("ReduceSum", shares, [1])
    return node("Where", node("Equal", total, 0.0), 1 / len(model.coef), node("Div", shares, total))


def _log_expit(node: Graph, s: str) -> str:
    """min(s, 0) - log(1 + exp(-|s|)), which does not underflow."""
    tail = node("Log", node("Add", node("Exp", node("Neg", node("Abs", s))), 1.0))
    return node("Sub", node("Min", s, 0.0), tail)
