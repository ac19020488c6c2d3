"""The values that each parameter may take, checked when training begins."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import inf
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from hingeline._core import MOST_FACTORS
from hingeline.engine.hidden import MOST_UNITS


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type."""


@dataclass(frozen=True)
class Allowed:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*names: str) -> Allowed:
    listed = ", ".join(map(repr, names))
    return Allowed(f"a str among {{{listed}}}", lambda v: isinstance(v, str) and v in names)


def between(low: float, high: float, brackets: str = "[)") -> Allowed:
    closed = [end for end, bracket in zip((low, high), brackets, strict=True) if bracket in "[]"]
    return Allowed(
        f"a float in the range {brackets[0]}{low}, {high}{brackets[1]}",
        lambda v: isinstance(v, (float, int, Real)) and (low < float(v) < high or v in closed),
    )


def integer(low: float, high: float = inf) -> Allowed:
    return Allowed(
        f"an int in the range [{low}, {high})",
        lambda v: isinstance(v, (int, Integral)) and low <= int(v) < high,
    )


def list_of(item: Allowed) -> Allowed:
    def accepts(value: Any) -> bool:
        listed = value.tolist() if isinstance(value, np.ndarray) else value
        return isinstance(listed, (list, tuple)) and bool(listed) and all(map(item.accepts, listed))

    return Allowed(f"a non-empty list, each item {item.description}", accepts)


def _are_rates(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    return (
        isinstance(values, (list, tuple))
        and all(NON_NEGATIVE.accepts(value) and not isinstance(value, bool) for value in values)
        and any(values)
    )


NONE = Allowed("None", lambda value: value is None)
BOOLEAN = Allowed("a bool", lambda value: isinstance(value, (bool, np.bool_)))
POSITIVE = between(0, inf, "()")
NON_NEGATIVE = between(0, inf)
FINITE = between(-inf, inf, "()")
RATE_BY_EPOCH = Allowed(
    "a list, tuple or 1-D array of each epoch's rate: finite, not negative and not all zero",
    _are_rates,
)
_RANDOM_STATE = Allowed("a RandomState", lambda value: isinstance(value, np.random.RandomState))
_LIST = Allowed("a list of tuples of columns", lambda value: isinstance(value, (list, tuple)))
_TRANSFORMER = Allowed(
    "an instance of a scikit-learn transformer",
    lambda v: (
        not isinstance(v, type) and all(hasattr(v, m) for m in ("get_params", "fit", "transform"))
    ),
)

# A parameter means the same in every estimator that has it, unless the estimator says otherwise.
SHARED_RULES = {
    "C": POSITIVE,
    "alpha": NON_NEGATIVE,
    "average": BOOLEAN | integer(1),
    "class_weight": NONE | one_of("balanced") | Allowed("a dict", lambda v: isinstance(v, Mapping)),
    "dropout": between(0, 1) | BOOLEAN,
    "dual": one_of("auto") | BOOLEAN,
    "early_stopping": BOOLEAN,
    "epsilon": NON_NEGATIVE,
    "eta0": POSITIVE | NONE,
    "feature_map": NONE | _TRANSFORMER,
    "fit_intercept": BOOLEAN,
    "hidden_units": integer(0, MOST_UNITS + 1),
    "interactions": NONE | integer(1, MOST_FACTORS + 1) | _LIST,
    "intercept_scaling": POSITIVE | NONE,
    "l1_ratio": between(0, 1, "[]") | NONE,
    "max_iter": integer(1),
    "n_components": integer(1, 2**31),
    "n_iter_no_change": integer(1, 2**63),
    "n_jobs": NONE | integer(1) | integer(-inf, 0),
    "penalty": one_of("l2", "l1", "elasticnet") | NONE,
    "positive": BOOLEAN,
    "power_t": FINITE | NONE,
    "quantile": between(0, 1, "()"),
    "random_state": NONE | integer(0, 2**32) | _RANDOM_STATE,
    "shuffle": BOOLEAN,
    "tol": NON_NEGATIVE | NONE,
    "validation_fraction": between(0, 1, "()"),
    "verbose": integer(0) | BOOLEAN,
    "warm_start": BOOLEAN,
}


@cache
def rules_of(cls: Any) -> tuple[dict[str, Allowed], Callable[[Any], Any]]:
    """The rules of a class's parameters, and a quick way to read their values."""
    owner = next(base for base in cls.__mro__ if "_rules" in vars(base))
    names = list(inspect.signature(owner).parameters)
    return {name: (SHARED_RULES | cls._rules)[name] for name in names}, attrgetter(*names)


def threads_of(model: Any) -> int:
    """Prediction uses `n_jobs` too, and it may have been set since training checked it."""
    check_parameters(type(model).__name__, {"n_jobs": SHARED_RULES["n_jobs"]}, (model.n_jobs,))
    return effective_n_jobs(model.n_jobs)  # type: ignore[no-any-return]


def check_parameters(owner: str, rules: Mapping[str, Allowed], values: tuple[Any, ...]) -> None:
    for (name, allowed), value in zip(rules.items(), values, strict=True):
        if not allowed.accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {allowed.description}. "
                f"Got {value!r} instead."
            )
