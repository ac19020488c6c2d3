"""All that it takes to predict with a linear model, from an estimator or a model of files."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector

from hingeline.engine import probabilities
from hingeline.estimators.classification import Classifier
from hingeline.estimators.exchange import plain_weights
from hingeline.estimators.regression import Regressor
from hingeline.files import FileModel
from hingeline.io.errors import shown
from hingeline.io.formats import restored_reader
from hingeline.io.options import Layout, flag
from hingeline.io.table import TableReader, numbers, schema


@dataclass
class Gaps:
    """How a table's model reads numbers: from their centres, and with weights for the missing."""

    centres: np.ndarray
    coef: np.ndarray
    markers: list[float]  # which are missing too, besides NaN


@dataclass
class Predictor:
    """The scores are X[:, columns] coef' + intercept."""

    coef: np.ndarray
    intercept: np.ndarray
    width: int  # of X
    columns: np.ndarray | None = None  # None for all; otherwise X may be wider
    names: list[str] = field(default_factory=list)
    gaps: Gaps | None = None

    kind: str = "quantity"  # or "class", "labels" or "outlier"
    classes: np.ndarray = field(default_factory=lambda: np.array([-1, 1]))
    threshold: float = 0.0  # above which a lone score means the second class
    probability_loss: str | None = None
    log_link: bool = False
    log_target: bool = False


def predictor_of(model: Any) -> Predictor:
    if isinstance(model, FileModel):
        return _from_files(model)
    return _from_estimator(getattr(model, "best_estimator_", model))


def _from_estimator(model: Any) -> Predictor:
    coef, intercept = plain_weights(model, "ONNX")
    names = list(getattr(model, "feature_names_in_", ()))
    predictor = Predictor(coef, intercept, coef.shape[1], names=names)
    if isinstance(model, Classifier):
        predictor.kind = "labels" if model._multilabel else "class"
        predictor.classes = np.asarray(model.classes_)
        if hasattr(model, "predict_proba"):
            predictor.probability_loss = model.get_params()["loss"]
    elif isinstance(model, Regressor):
        predictor.log_link = model._has_log_link()
    elif is_outlier_detector(model):
        predictor.kind = "outlier"
    return predictor


def _refusal(cause: str) -> ValueError:
    return ValueError(f"This model of files cannot be exported to ONNX: {cause}.")


def _from_files(model: FileModel) -> Predictor:
    task, goal = model.task, model.task.goal
    if not goal.is_linear or goal.quadratic or goal.cubic:
        options = ("nn", "ksvm", "feature_map", "quadratic", "cubic")
        asked = " and ".join(flag(name) for name in options if getattr(goal, name))
        raise _refusal(f"with {asked} it is not linear in its input")
    reader = restored_reader(model.reader_state, Layout())
    if isinstance(reader, TableReader):
        predictor = _from_table(model, reader)
    elif reader.format == "vw":
        raise _refusal("it hashes the names in Vowpal Wabbit text")
    elif model.reader_state["folded"]:
        raise _refusal(f"it folds svmlight indices into {reader.bits} bits. Train with a larger -b")
    else:
        columns = model.slots.keys[1:].astype(np.int64) - model.reader_state["base"]
        coef, intercept = model.arrays["coef"][:, 1:], model.arrays["intercept"]
        predictor = Predictor(coef, intercept, int(columns.max(initial=0)) + 1, columns)

    is_poisson = task.loss_name == "poisson"
    if not task.predicts_classes:
        predictor.log_link, predictor.log_target = is_poisson, goal.log_target
        return predictor
    predictor.kind = "labels" if task.kind == "multilabel" else "class"
    predictor.classes = model.classes_
    if task.kind == "regression":
        middle = sum(task.values) / 2
        predictor.threshold = np.log(middle) if is_poisson else middle
    elif task.loss_name in probabilities.LOSSES:
        predictor.probability_loss = task.loss_name
    return predictor


def _from_table(model: FileModel, reader: TableReader) -> Predictor:
    columns = [column for column in reader.columns if column.role == "feature" and column.kind]
    if others := [f"{shown(c.name)} ({c.kind})" for c in columns if c.kind != "number"]:
        raise _refusal(f"only columns of numbers can be, and it has {schema.listed(others)}")
    coef, intercept = model.arrays["coef"], model.arrays["intercept"]
    slots = {key: slot for slot, key in enumerate(model.slots.keys.tolist()) if slot}
    found = {named: coef[:, slots[key]] for key, named in reader.named().items() if key in slots}

    def weights(part: str) -> np.ndarray:
        absent = np.zeros(len(coef))
        return np.stack([found.get((column.name, part), absent) for column in columns], axis=1)

    scales = np.array([column.scale or np.inf for column in columns])
    centres = np.array([column.centre or 0.0 for column in columns])
    if_present = weights(" is present")
    values = (numbers.parse(str(word).strip(), ".") for word in reader.layout.missing)
    markers = [value for value in values if np.isfinite(value)]
    return Predictor(
        weights("") / scales,
        intercept + if_present.sum(axis=1),
        len(columns),
        names=[column.name for column in columns],
        gaps=Gaps(centres, weights(" is missing") - if_present, markers),
    )
