"""Estimators as the content and tensors of a model file. See docs/models.md.

Any class in `hingeline.estimators.__all__` is saved with its parameters and public attributes,
which may be other such estimators. A class that has more state, or attributes that must agree,
defines either or both of

    def _saved_state(self) -> dict[str, Any]     # under names that then never change
    def _restore_state(self, state) -> None      # raises ValueError if the parts do not fit

The second runs last, and the C core must be safe with whatever it lets through.
"""

import inspect
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from hingeline import estimators
from hingeline.estimators.saving.splitters import make_splitter, splitter_parameters
from hingeline.estimators.saving.training import restore_training, training_state
from hingeline.estimators.saving.values import Decoder, Encoder
from hingeline.estimators.training import TrainedModel
from hingeline.io.soundness import UNSOUND, cause_of, check_form, require, within

_FORM = {
    "class": str,
    "parameters": dict,
    "attributes": dict,
    "requests": dict[str, dict[str, bool | str]],
    "output": str | None,
}


def pack(model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    encoder = Encoder(_encode)
    content = {"kind": "estimator", "model": _encode(encoder, model, "model")}
    try:  # now, while there is still a model to mend
        unpack(content, encoder.tensors)
    except UNSOUND as error:
        name = type(model).__name__
        raise ValueError(f"This {name} cannot be saved: {cause_of(error)}") from error
    return content, encoder.tensors


def unpack(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> BaseEstimator:
    check_form(content, {"model": {"type": str}})
    require(content["model"]["type"] != "splitter", "a splitter is no model")
    return _decode(Decoder(arrays, _decode), content["model"])


def _class_named(name: str) -> Any:
    return getattr(estimators, name) if name in estimators.__all__ else None


def _is_attribute(cls: type, name: str) -> bool:
    """Public, and hiding no method or setting of the class."""
    return not name.startswith("_") and (name.endswith("_") or not hasattr(cls, name))


def _encode(encoder: Encoder, model: Any, path: str) -> dict[str, Any]:
    if type(model).__module__ == "hingeline.dask.estimators":
        model = model.to_local()
    cls = type(model)
    if (parameters := splitter_parameters(model)) is not None:
        named = encoder.named(parameters, path)
        return {"type": "splitter", "class": cls.__name__, "parameters": named}
    if cls is not _class_named(cls.__name__):
        raise TypeError(
            f"{path} cannot be saved: it is a {cls.__module__}.{cls.__qualname__}. A model file "
            "holds no code, only data and hingeline's own classes, without their subclasses."
        )
    parameters = model.get_params(deep=False)
    attributes = {
        name: value
        for name, value in vars(model).items()
        if not name.startswith("_") and name not in parameters
    }
    parts = {"parameters": parameters, "attributes": attributes}
    if isinstance(model, TrainedModel):
        parts["training"] = training_state(model)
    if hasattr(model, "_saved_state"):
        parts["state"] = model._saved_state()
    form = {"type": "estimator", "class": cls.__name__, "requests": _requests(model)}
    form["output"] = getattr(model, "_sklearn_output_config", {}).get("transform")
    for part, values in parts.items():
        form[part] = encoder.named(values, path if values is parameters else f"{path}.{part}")
    return form


def _requests(model: Any) -> dict[str, dict[str, bool | str]]:
    """What `set_fit_request` and its like were told, by method."""
    routing, requests = model.get_metadata_routing(), {}
    for setter in dir(type(model)):
        if setter.startswith("set_") and setter.endswith("_request"):
            method = setter.removeprefix("set_").removesuffix("_request")
            asked = getattr(routing, method).requests.items()
            requests[method] = {name: alias for name, alias in asked if alias is not None}
    return {method: aliases for method, aliases in requests.items() if aliases}


def _decode(decoder: Decoder, form: dict[str, Any]) -> Any:
    if form["type"] == "splitter":
        return make_splitter(form["class"], decoder.named(form["parameters"]))
    require(form["type"] == "estimator", f"the type {form['type']!r} is unknown")
    check_form(form, _FORM)
    cls = _class_named(form["class"])
    require(cls, f"this hingeline has no class {form['class']!r}; a newer one may")
    defaults = {name: item.default for name, item in inspect.signature(cls).parameters.items()}
    parameters, attributes = decoder.named(form["parameters"]), decoder.named(form["attributes"])
    for name in parameters:
        require(name in defaults, f"this {cls.__name__} has no parameter {name!r}; a newer one may")
    for name in attributes:
        require(_is_attribute(cls, name) and name not in defaults, f"{name} is no fitted attribute")
    # Without __init__, which only stores the parameters, and warns in the deprecated classes.
    model = cls.__new__(cls)
    vars(model).update(defaults | parameters | attributes)
    _check_features(attributes)
    with config_context(enable_metadata_routing=True):
        for method, aliases in form["requests"].items():
            getattr(model, f"set_{method}_request")(**aliases)
    if form["output"] is not None:
        model.set_output(transform=form["output"])
    if isinstance(model, TrainedModel):
        restore_training(model, decoder.named(form["training"]))
    if hasattr(model, "_restore_state"):
        with within("state"):
            model._restore_state(decoder.named(form.get("state", {})))
    return model


def _check_features(attributes: dict[str, Any]) -> None:
    n_features = attributes.get("n_features_in_", 0)
    require(isinstance(n_features, Integral), "n_features_in_ must be a whole number")
    if "feature_names_in_" in attributes:
        names = attributes["feature_names_in_"]
        fits = np.shape(names) == (n_features,) and all(isinstance(name, str) for name in names)
        require(fits, "feature_names_in_ must be n_features_in_ strings")
