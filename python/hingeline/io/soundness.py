"""Checks of what a model file holds. Its checksum shows only that it is as it was written."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from numbers import Integral
from operator import call
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from hingeline.io.errors import InputError

# What comes of unpacking content whose parts are missing, of a wrong type or of an absurd size.
UNSOUND = (
    ArithmeticError, AttributeError, LookupError, MemoryError, RecursionError, TypeError, ValueError
)  # fmt: skip
_LANES_BY_COLUMNS = ("z", "w", "root", "mean", "v", "sums")
_NEVER_NEGATIVE = ("root", "scale", "non_zeros", "weight", "eta", "n_averaged")
_ADAPTIVE_NAMES = """
    root mean centre scale non_zeros sum squares lane.mean_intercept lane.intercept_root lane.weight
    lane.target_mean lane.target_squares lane.spread lane.eta stream.n_rows stream.weight
    stream.entries stream.n_centred stream.next_refresh stream.last_snapshot stream.next_snapshot
    stream.average_from stream.step_factor stream.is_compact
""".split()  # noqa: SIM905
_ROW_COUNTS = ("stream.n_rows", "stream.last_snapshot", "stream.next_snapshot")


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def cause_of(error: Exception) -> str:
    """One of UNSOUND, in words."""
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"
    if isinstance(error, MemoryError):
        return "it is too large for this machine's memory"
    return str(error) if isinstance(error, ValueError) else f"a value is malformed ({error})"


@contextmanager
def within(part: str) -> Iterator[None]:
    """Say where a fault lies."""
    try:
        yield
    except UNSOUND as error:
        raise ValueError(f"{part}: {cause_of(error)}") from error


@contextmanager
def soundly(path: Any) -> Iterator[None]:
    """Around the unpacking of a file's content."""
    try:
        yield
    except UNSOUND as error:
        raise InputError(f"{path} does not hold a sound model: {cause_of(error)}") from error


@cache
def _test_of(kind: Any) -> Callable[[Any], bool]:
    """For a class, or unions, lists, tuples and dicts of those. To JSON, a tuple is a list."""
    outer, tests = get_origin(kind), [*map(_test_of, get_args(kind))]
    if outer is UnionType:
        return lambda value: any(test(value) for test in tests)
    if outer is dict:
        return lambda value: (
            isinstance(value, dict)
            and all(map(tests[0], value))
            and all(map(tests[1], value.values()))
        )
    if outer is list:
        return lambda value: isinstance(value, list | tuple) and all(map(tests[0], value))
    if outer is tuple:
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(map(call, tests, value))
        )
    if kind is bool:
        return lambda value: isinstance(value, int | np.bool_) and value in (0, 1)
    return lambda value: isinstance(value, kind)


def check_form(value: Any, form: Any) -> None:
    """A form is an annotation, or a dict of the forms of the members that a dict must have."""
    kind = dict if isinstance(form, dict) else form
    if not _test_of(kind)(value):
        name = kind.__name__ if isinstance(kind, type) else kind
        raise ValueError(f"{reprlib.repr(value)} is not of the type {name}")
    for member, inner in form.items() if isinstance(form, dict) else ():
        require(member in value, f"{member!r} is missing")
        with within(member):
            check_form(value[member], inner)


def check_fields(record: Any) -> None:
    """Hold a dataclass to its annotations."""
    check_form(vars(record), {item.name: item.type for item in fields(record)})


def check_columns(columns: np.ndarray, n_columns: int) -> None:
    sound = columns.dtype.kind == "i" and columns.ndim == 1 and (columns[1:] > columns[:-1]).all()
    require(
        sound and (not len(columns) or 0 <= columns[0] <= columns[-1] < n_columns),
        f"the columns in use must rise, from 0 to under {n_columns}",
    )


def check_numbers(name: str, array: Any, shape: tuple[int, ...]) -> np.ndarray:
    sound = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.shape == shape
    require(sound and np.isfinite(array).all(), f"{name} must be {shape} finite doubles")
    return array


def check_learner(arrays: dict[str, np.ndarray], n_columns: int) -> int:
    """Check what a learner's `arrays` gave, and return the number of lanes."""
    require(isinstance(n_columns, Integral) and n_columns > 0, "n_columns must be positive")
    check_form(arrays, dict[str, np.ndarray])
    check_columns(arrays["columns"], n_columns)
    n_lanes, n_used = len(arrays["lane.intercept"]), len(arrays["columns"])
    require(n_lanes, "the training state has no lanes")
    if arrays.keys() & _ADAPTIVE_NAMES:
        check_form(arrays, dict.fromkeys([*_ADAPTIVE_NAMES, "w" if "w" in arrays else "z"], object))
    layer = {name[6:]: array for name, array in arrays.items() if name.startswith("layer.")}
    if layer:
        _check_layer(layer, n_lanes, n_columns)
    for name, array in arrays.items():
        if name.startswith("layer."):
            continue
        by_prefix = {"lane": (n_lanes,), "stream": ()}.get(name.partition(".")[0], (n_used,))
        never = name == "stream.average_from" and array.shape == () and array == np.inf
        if name != "columns" and not never:
            check_numbers(
                name, array, (n_lanes, n_used) if name in _LANES_BY_COLUMNS else by_prefix
            )
        if name.rpartition(".")[2] in _NEVER_NEGATIVE:
            require((array >= 0).all(), f"{name} must not be negative")
        if name in _ROW_COUNTS:
            require(0 <= array < 2**62, f"{name} is no count of rows")
    return n_lanes


def _check_layer(layer: dict[str, np.ndarray], n_lanes: int, n_columns: int) -> None:
    check_columns(layer["inputs"], n_columns + 1)
    n_inputs, n_units = len(layer["inputs"]), layer["outputs"].shape[-1]
    shapes: dict[tuple[str, ...], tuple[int, ...]] = {
        ("dropout",): (),
        ("centre", "scale", "squares", "decayed"): (n_inputs,),
        ("weights", "mean_weights"): (n_inputs, n_units),
        ("outputs", "mean_outputs", "output_squares"): (n_lanes, n_units),
    }
    for names, shape in shapes.items():
        for name in names:
            check_numbers(f"layer.{name}", layer[name], shape)
    for name in ("scale", "squares", "output_squares"):
        require((layer[name] >= 0).all(), f"layer.{name} must not be negative")
    require(0 <= layer["dropout"] < 1, "layer.dropout must be a share")
    seed = layer["seed"]
    require(seed.shape == () and 0 <= seed < 2**64, "layer.seed must be one whole number")
