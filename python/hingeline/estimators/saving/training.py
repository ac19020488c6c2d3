"""What a linear model keeps beyond its public attributes, under the names of docs/models.md."""

from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.hidden import HiddenLearner
from hingeline.engine.losses import Loss
from hingeline.engine.problem import Experience, Learner, make_lanes
from hingeline.engine.scheduled import ScheduledLearner
from hingeline.engine.settings import Objective
from hingeline.estimators.classification import Classifier
from hingeline.estimators.interactions import check_saved
from hingeline.estimators.online import OnlineModel
from hingeline.estimators.regression import Regressor
from hingeline.estimators.sampler import Sampler
from hingeline.estimators.training import TrainedModel
from hingeline.io.soundness import (
    check_columns,
    check_form,
    check_learner,
    check_numbers,
    require,
    within,
)

_BY_COLUMN = ("centre", "non_zeros", "sum", "squares")
_BY_LANE = ("lane.weight", "lane.target_mean", "lane.target_variance", "lane.squared_gradients")


def training_state(model: TrainedModel) -> dict[str, Any]:
    state: dict[str, Any] = {"single_precision": bool(model._single_precision)}
    if isinstance(model, Classifier):
        state |= {"multilabel": model._multilabel, "class_counts": model._counts}
    if isinstance(model, Regressor):
        n_targets = None if model._lanes is None else len(model._lanes)
        state |= {"n_targets": n_targets, "log_link": model._log_link}
        state |= {} if model._flat_coef else {"keeps_column": True}
    learner = model._learner
    if isinstance(learner, AdaptiveLearner):
        state |= {"adaptive": learner.arrays(), "objective": asdict(learner.objective)}
    if isinstance(learner, ScheduledLearner):
        state["scheduled"] = learner.arrays()
    if learner is not None:
        state["n_columns"] = learner.shape[1]
    if isinstance(model, OnlineModel) and model._experience is not None:
        state["experience"] = _named_experience(model._experience)
    if isinstance(model, OnlineModel) and model._rates_used:
        state["rates_used"] = model._rates_used
    return state


def _named_experience(past: Experience) -> dict[str, Any]:
    named: dict[str, Any] = {"n_rows": past.n_rows, "weight": past.weight, "entries": past.entries}
    named |= zip(_BY_LANE, past.lanes.T, strict=True)
    if past.columns is not None:
        named |= zip(_BY_COLUMN, past.columns, strict=True)
    return named if isinstance(past.used, slice) else named | {"columns": past.used}


def restore_training(model: TrainedModel, state: dict[str, Any]) -> None:
    """Take the state on, and refuse a model whose parts do not fit together."""
    check_form(state, {"single_precision": bool})
    model._single_precision = bool(state["single_precision"])
    if isinstance(model, Classifier):
        check_form(state, {"multilabel": bool})
        model._multilabel, model._counts = bool(state["multilabel"]), state["class_counts"]
    with within("the learner"):
        model._learner = _learner(state)
    if not model.__sklearn_is_fitted__():
        require("n_features_in_" not in vars(model), "the weights are missing")
        return
    n_lanes, n_columns = _shape(model)
    if isinstance(model, Classifier):
        _check_classes(model)
    if isinstance(model, Regressor):
        require(state["n_targets"] in (None, n_lanes), "the weights do not match the targets")
        model._lanes = state["n_targets"] and make_lanes(range(n_lanes))
        model._log_link = None if state["log_link"] is None else bool(state["log_link"])
        if state.get("keeps_column"):
            model._flat_coef = False
    require(model._has_lanes(n_lanes), "the weights do not match the outputs")
    n_features = vars(model).get("n_features_in_", n_columns)
    if "interactions_" in vars(model):
        check_saved(model.interactions_, n_features, n_columns)
    elif "feature_map_" in vars(model):
        _check_map(model.feature_map_, n_features, n_columns)
    else:
        require(n_features == n_columns, "the weights do not match n_features_in_")
    if "t_" in vars(model) or model._learner is not None:
        step = vars(model).get("t_")
        require(isinstance(step, Real) and 0 <= float(step) < 2**63, "t_ must count steps")
    if isinstance(model, OnlineModel) and "rates_used" in state:
        model._rates_used = used = state["rates_used"]
        require(type(used) is int and used >= 0, "rates_used must count epochs")
    if "experience" in state:
        with within("experience"):
            model._experience = _experience(state["experience"], n_columns)


def _learner(state: dict[str, Any]) -> Learner | None:
    if "adaptive" in state:
        check_learner(arrays := state["adaptive"], state["n_columns"])
        kind = HiddenLearner if "layer.inputs" in arrays else AdaptiveLearner
        return kind.from_arrays(arrays, _objective(state["objective"]), state["n_columns"], True)
    if "scheduled" in state:
        check_learner(state["scheduled"], state["n_columns"])
        return ScheduledLearner.from_arrays(state["scheduled"], state["n_columns"])
    return None


def _objective(named: Any) -> Objective:
    objective = Objective(**named | {"loss": Loss(**named["loss"])})
    sound = 0 <= objective.l1 < np.inf and 0 <= objective.l2 < np.inf
    require(sound, "the penalties must be finite, and not negative")
    return objective


def _shape(model: TrainedModel) -> tuple[int, int]:
    """Lanes by columns, of the public weights and of a learner that stands in for any."""
    public = vars(model)
    shapes: set[tuple[int, ...]] = set()
    names = {name for name in ("coef_", model._intercept_name) if hasattr(type(model), name)}
    has_layer = isinstance(model._learner, HiddenLearner)
    if model._learner is not None and (has_layer or not names <= public.keys()):
        shapes.add(model._learner.shape)
    if "coef_" in public:
        coef = public["coef_"] if sparse.issparse(public["coef_"]) else np.asarray(public["coef_"])
        require(coef.dtype.kind in "biuf" and coef.ndim in (1, 2), "coef_ must be a real matrix")
        shapes.add((1, *coef.shape)[-2:])
    n_lanes, n_columns = shapes.pop()
    require(not shapes and n_lanes and n_columns, "coef_ does not match the training state")
    if model._learner is None or model._intercept_name in public:
        require(names <= public.keys(), f"{model._intercept_name} is missing")
        intercept = np.asarray(model._intercept())
        fits = intercept.dtype.kind in "biuf" and intercept.shape in ((), (1,), (n_lanes,))
        require(fits, f"{model._intercept_name} does not match coef_")
    return n_lanes, n_columns


def _check_map(fitted: Any, n_features: int, n_columns: int) -> None:
    require(isinstance(fitted, Sampler), "feature_map_ must be a sampler")
    fits = (fitted.n_features_in_, fitted._n_features_out) == (n_features, n_columns)
    require(fits, "feature_map_ does not lead from n_features_in_ to the weights")


def _check_classes(model: Classifier) -> None:
    classes = np.asarray(vars(model).get("classes_"))
    distinct = classes.ndim == 1 and 2 <= len(set(classes.tolist())) == len(classes)
    require(distinct, "classes_ must list two or more different labels")
    if model._counts is not None:
        shape = (len(classes), 2) if model._multilabel else classes.shape
        check_numbers("class_counts", model._counts, shape)


def _experience(named: dict[str, Any], n_columns: int) -> Experience:
    used, columns = named.get("columns", slice(None)), None
    if "columns" in named:
        check_columns(used, n_columns)
    n_rows, weight, entries = int(named["n_rows"]), float(named["weight"]), float(named["entries"])
    counts = 0 < n_rows < 2**53 and 0 < weight < np.inf and 0 <= entries < np.inf
    require(counts, "the experience has impossible counts")
    lanes = np.stack([named[name] for name in _BY_LANE], axis=1)
    check_numbers("the experience by lane", lanes, (len(lanes), len(_BY_LANE)))
    if named.keys() & _BY_COLUMN:
        columns = np.stack([named[name] for name in _BY_COLUMN])
        shape = len(_BY_COLUMN), len(used) if "columns" in named else n_columns
        check_numbers("the experience by column", columns, shape)
    return Experience(n_rows, weight, entries, used, columns, lanes)
