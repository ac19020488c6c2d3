"""Fitted linear models, to and from scikit-learn's classes. Both ways copy, and neither trains."""

import inspect
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from hingeline import estimators
from hingeline.engine.problem import Weights
from hingeline.estimators.classification import Classifier
from hingeline.estimators.linear import LinearModel
from hingeline.estimators.regression import Regressor

_INPUT = ("n_features_in_", "feature_names_in_")
_PROGRESS = ("n_iter_", "t_")
# By parameter, the fitted attribute that shows a model to be more than a hyperplane.
_NOT_LINEAR = {
    "hidden_units": "hidden_coef_",
    "interactions": "interactions_",
    "feature_map": "feature_map_",
}
# The values that leave a choice to hingeline. They become scikit-learn's defaults.
_OUR_DEFAULTS = {"learning_rate": "auto", "eta0": None, "power_t": None, "intercept_scaling": None}
# scikit-learn's classes that have no namesake here, and the model that predicts like each.
_STAND_INS = {
    linear_model.LogisticRegression: ("SGDClassifier", "multinomial"),
    linear_model.LinearRegression: ("SGDRegressor", "squared_error"),
    linear_model.Ridge: ("SGDRegressor", "squared_error"),
    linear_model.Lasso: ("SGDRegressor", "squared_error"),
    linear_model.ElasticNet: ("SGDRegressor", "squared_error"),
    linear_model.HuberRegressor: ("SGDRegressor", "huber"),
    linear_model.QuantileRegressor: ("SGDRegressor", "quantile"),
    linear_model.PoissonRegressor: ("SGDRegressor", "poisson"),
}
_UNIVERSAL = ("fit_intercept", "class_weight", "positive", "quantile")  # mean the same in those


def plain_weights(model: Any, destination: str) -> Weights:
    """The weights of a model that is linear in X itself. Any other is refused."""
    refusal = f"{type(model).__name__} cannot be exported to {destination}"
    if not isinstance(model, LinearModel):
        raise ValueError(f"{refusal}: only the linear models can.")
    check_is_fitted(model)
    for parameter, attribute in _NOT_LINEAR.items():
        if hasattr(model, attribute):
            raise ValueError(f"{refusal}: with {parameter} it is not linear in X.")
    return model._public_weights(getattr(model, "n_features_in_", None))


def _namesake(name: str) -> Any:
    return getattr(svm if name.startswith("LinearSV") else linear_model, name, None)


def _copy_attributes(source: Any, target: Any, names: tuple[str, ...]) -> None:
    for name in names:
        if hasattr(source, name):
            setattr(target, name, deepcopy(getattr(source, name)))


def _parameters_for(cls: type, model: BaseEstimator, by_namesake: bool) -> dict[str, Any]:
    names = inspect.signature(cls).parameters.keys() & model.get_params().keys()
    return {
        name: deepcopy(getattr(model, name)) for name in names if by_namesake or name in _UNIVERSAL
    }


# ---- To scikit-learn ----


def to_sklearn(model: LinearModel) -> BaseEstimator:
    coef, intercept = plain_weights(model, "scikit-learn")
    is_multilabel = isinstance(model, Classifier) and model._multilabel
    if not is_multilabel and (len(coef) == 1 or is_classifier(model)):
        return _fitted(model, coef, intercept, getattr(model, "classes_", None))
    # scikit-learn's classes have one output, and a wrapper holds one of them for each.
    wrapper = (OneVsRestClassifier if is_multilabel else MultiOutputRegressor)(_unfitted(model))
    lanes = zip(coef[:, None], intercept[:, None], strict=True)
    wrapper.estimators_ = [_fitted(model, *lane, np.arange(2)) for lane in lanes]
    if is_multilabel:
        wrapper.label_binarizer_ = LabelBinarizer().fit(np.eye(len(coef), dtype=np.int64))
    _copy_attributes(model, wrapper, (*_INPUT, "classes_"))
    return wrapper


def _unfitted(model: Any) -> Any:
    loss = getattr(model, "loss", None)
    if isinstance(model, Regressor) and model._has_log_link():
        cls = linear_model.PoissonRegressor
    elif loss in ("quantile", "multinomial"):
        cls = next(cls for cls, (_, its_loss) in _STAND_INS.items() if its_loss == loss)
    elif isinstance(model, estimators.SGDRanker):
        return linear_model.LinearRegression(fit_intercept=False)
    else:
        names = [base.__name__ for base in type(model).__mro__]
        usual = "SGDClassifier" if is_classifier(model) else "SGDRegressor"
        cls = next(filter(None, map(_namesake, [*names, usual])))
    chosen = _parameters_for(cls, model, by_namesake=cls not in _STAND_INS)
    if not isinstance(chosen.get("learning_rate", ""), str):  # a rate for each epoch
        del chosen["learning_rate"]
    return cls(**{k: v for k, v in chosen.items() if _OUR_DEFAULTS.get(k, ...) != v})


def _fitted(model: LinearModel, coef: np.ndarray, intercept: np.ndarray, classes: Any) -> Any:
    copy, coef, intercept = _unfitted(model), coef.copy(), intercept.copy()
    if isinstance(copy, linear_model.PoissonRegressor):
        copy.fit([[0.0]], [1.0])  # which is what sets up its link
    copy.n_features_in_ = coef.shape[1]
    _copy_attributes(model, copy, _INPUT if type(copy) in _STAND_INS else _INPUT + _PROGRESS)
    if is_classifier(copy):
        # Its partial_fit needs the intercepts of several classes in the precision of the weights.
        copy.intercept_ = intercept.astype(coef.dtype) if len(coef) > 1 else intercept
        copy.coef_, copy.classes_ = coef, np.array(classes)
    elif is_outlier_detector(copy):
        copy.coef_, copy.offset_ = coef[0], -intercept
    else:
        copy.coef_, copy.intercept_ = coef[0], intercept
    if sparse.issparse(model.coef_) and is_classifier(copy):
        copy.sparsify()
    return copy


# ---- From scikit-learn ----


def from_sklearn(model: BaseEstimator) -> Any:
    """Copy a fitted linear model of scikit-learn's into the class of hingeline's that matches it.

    Parameters
    ----------
    model : estimator
        A linear class that hingeline has too, whose parameters are kept. Or else a
        LogisticRegression, LinearRegression, Ridge, Lasso, ElasticNet, HuberRegressor,
        QuantileRegressor or PoissonRegressor, whose penalty is not.

    Returns
    -------
    model : estimator
        It predicts alike, and its `partial_fit` or warm start goes on from these weights.

    Raises
    ------
    TypeError
        If the model is of any other class.
    """
    copy = _counterpart(model)
    check_is_fitted(model)
    _copy_attributes(model, copy, (*_INPUT, "classes_", "coef_", "intercept_", "offset_"))
    if isinstance(model, tuple(_STAND_INS)):
        copy.intercept_ = copy._public_weights().intercept
        if isinstance(copy, Regressor) and np.shape(copy.coef_)[:-1] == (1,):  # y was one column
            copy._flat_coef = False
    else:
        _copy_attributes(model, copy, _PROGRESS)
    copy._single_precision = hasattr(copy, "partial_fit") and model.coef_.dtype == np.float32
    return copy


def _counterpart(model: BaseEstimator) -> Any:
    for base in type(model).__mro__:
        if base in _STAND_INS:
            name, loss = _STAND_INS[base]
            cls = getattr(estimators, name)
            return cls(loss=loss, **_parameters_for(cls, model, by_namesake=False))
        if base is _namesake(base.__name__) and base.__name__ in estimators.__all__:
            cls = getattr(estimators, base.__name__)
            return cls(**_parameters_for(cls, model, by_namesake=True))
    others = ", ".join(cls.__name__ for cls in _STAND_INS)
    raise TypeError(
        f"{type(model).__module__}.{type(model).__name__} cannot be copied. from_sklearn takes "
        f"scikit-learn's versions of hingeline's linear classes, and its {others}."
    )
