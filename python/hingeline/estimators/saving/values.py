"""Parameters and attributes as JSON values and tensors. docs/models.md lists the forms."""

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from math import isfinite, prod
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.soundness import check_columns, check_form, require, within

# The types that go as text: how each is written, and read.
_AS_TEXT: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    Fraction: (str, Fraction),
    datetime.date: (datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.datetime: (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
}
_FROM_TEXT = {kind.__name__.lower(): read for kind, (_, read) in _AS_TEXT.items()}
_SPARSE = {
    kind.__name__: kind
    for kind in (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)
}
# Tensors hold only numbers, so these kinds of array go as their characters or ticks.
_UNITS = {"U": "<u4", "S": "u1", "M": "<i8", "m": "<i8"}
_LAST_CHARACTER = 0x10FFFF
_FEWEST_TO_THIN = 64  # columns


def _unit(dtype: np.dtype) -> np.dtype | None:
    """The type of the tensor for an array of this type, if there is one."""
    if dtype.kind in "biuf" and dtype.itemsize <= 8:
        return dtype.newbyteorder("<")
    return np.dtype(_UNITS[dtype.kind]) if dtype.kind in _UNITS else None


class Encoder:
    """Collects the tensors that its JSON values name. `other` takes any type that is not here."""

    def __init__(self, other: Callable[["Encoder", Any, str], Any]):
        self.other = other
        self.tensors: dict[str, np.ndarray] = {}

    def named(self, values: Mapping[str, Any], path: str) -> dict[str, Any]:
        return {name: self.value(value, f"{path}.{name}") for name, value in values.items()}

    def value(self, value: Any, path: str) -> Any:
        """`path` names the value in errors, and its tensors in the file."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and isfinite(value)):
            return value
        if kind in _AS_TEXT:
            return {"type": kind.__name__.lower(), "text": _AS_TEXT[kind][0](value)}
        if kind is list:
            return self._items(value, path)
        if kind is tuple:
            return {"type": "tuple", "items": self._items(value, path)}
        if isinstance(value, Mapping):
            items = [
                [self.value(key, f"{path}.key"), self.value(item, f"{path}.{key}")]
                for key, item in value.items()
            ]
            return {"type": "dict", "items": items}
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            form = "scalar" if isinstance(value, np.generic) else "array"
            return {"type": form} | self._array(np.asarray(value), path)
        if kind is np.ma.MaskedArray:
            parts = {"data": value.data, "mask": np.ma.getmaskarray(value)}
            return {"type": "masked"} | self.named(parts, path)
        if kind in _SPARSE.values():
            parts = {name: getattr(value, name) for name in ("data", "indices", "indptr")}
            shape = list(map(int, value.shape))
            return {"type": kind.__name__, "shape": shape} | self.named(parts, path)
        if kind is np.random.RandomState and (state := _twister_state(value)):
            return {"type": "random_state"} | self.named(state, path)
        return self.other(self, value, path)

    def _items(self, items: Any, path: str) -> list[Any]:
        return [self.value(item, f"{path}.{at}") for at, item in enumerate(items)]

    def _tensor(self, tensor: np.ndarray, path: str) -> str:
        name = path.encode("ascii", "backslashreplace").decode()
        name += f"#{len(self.tensors)}" * (name in self.tensors)
        self.tensors[name] = tensor
        return name

    def _array(self, array: np.ndarray, path: str) -> dict[str, Any]:
        dtype = array.dtype
        form: dict[str, Any] = {"dtype": dtype.str, "shape": list(array.shape)}
        if dtype.kind in "OT":
            return form | {"dtype": dtype.kind, "items": self._items(array.ravel().tolist(), path)}
        if (unit := _unit(dtype)) is None:
            raise TypeError(f"{path} cannot be saved: it has the dtype {dtype}.")
        if dtype.kind == "f" and array.ndim and array.size and array.shape[-1] >= _FEWEST_TO_THIN:
            used = np.asarray(array.any(axis=tuple(range(array.ndim - 1))))
            used[0] = True  # so that the tensor's size vouches for the other axes
            if 4 * np.count_nonzero(used) < len(used):
                columns = np.flatnonzero(used)
                array, form["columns"] = array[..., columns], self._tensor(columns, f"{path}.at")
        tensor = np.asarray(array, dtype.newbyteorder("<"), order="C")
        if dtype.kind in _UNITS:
            tensor = tensor.reshape(-1).view(unit)
        return form | {"tensor": self._tensor(tensor, path)}


def _twister_state(random: np.random.RandomState) -> dict[str, Any] | None:
    state: Any = random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return None
    gauss = state["gauss"] if state["has_gauss"] else None
    return {"key": state["state"]["key"], "position": state["state"]["pos"], "gauss": gauss}


class Decoder:
    """The reverse of `Encoder`, which trusts nothing that it reads."""

    def __init__(
        self, tensors: dict[str, np.ndarray], other: Callable[["Decoder", dict[str, Any]], Any]
    ):
        self.tensors, self.other = tensors, other

    def named(self, forms: dict[str, Any]) -> dict[str, Any]:
        check_form(forms, dict)
        values = {}
        for name, form in forms.items():
            with within(name):
                values[name] = self.value(form)
        return values

    def value(self, form: Any) -> Any:
        if isinstance(form, list):
            return [self.value(item) for item in form]
        if not isinstance(form, dict):
            return form
        match kind := form["type"]:
            case "tuple":
                return tuple(self.value(form["items"]))
            case "dict":
                return dict(self.value(form["items"]))
            case "array":
                return self._array(form)
            case "scalar":
                return self._array(form).reshape(())[()]
            case "masked":
                data, mask = self._array(form["data"]), self._array(form["mask"])
                require(mask.dtype == bool and mask.shape == data.shape, "a mask does not fit")
                return np.ma.MaskedArray(data, mask)
            case "random_state":
                return _twister(*(self.value(form[name]) for name in ("key", "position", "gauss")))
        if kind in _FROM_TEXT:
            return _FROM_TEXT[kind](form["text"])
        return self._sparse(form) if kind in _SPARSE else self.other(self, form)

    def _array(self, form: dict[str, Any]) -> np.ndarray:
        check_form(form, {"dtype": str, "shape": list[int]})
        dtype, shape = np.dtype(form["dtype"]), tuple(form["shape"])
        require(min(shape, default=0) >= 0, f"an array has the shape {shape}")
        if dtype.kind in "OT":
            items = self.value(form["items"])
            require(len(items) == prod(shape), f"{len(items)} items do not make the shape {shape}")
            return np.fromiter(items, object, len(items)).astype(dtype).reshape(shape)
        name, unit = form["tensor"], _unit(dtype)
        tensor = self.tensors[name]
        require(unit is not None and tensor.dtype == unit, f"{name} is not of the type {dtype}")
        if dtype.kind in _UNITS:
            require(dtype.kind != "U" or (tensor <= _LAST_CHARACTER).all(), f"{name} is not text")
            return tensor.view(dtype.newbyteorder("<")).reshape(shape).astype(dtype)
        if "columns" not in form:
            require(tensor.shape == shape, f"{name} does not have the shape {shape}")
            return tensor.astype(dtype, copy=False)
        columns = self.tensors[form["columns"]]
        check_columns(columns, shape[-1])
        fits = tensor.size and tensor.shape == (*shape[:-1], len(columns))
        require(fits, f"{name} does not match its columns")
        array = np.zeros(shape, dtype)
        array[..., columns] = tensor
        return array

    def _sparse(self, form: dict[str, Any]) -> Any:
        data, indices, indptr = (self._array(form[name]) for name in ("data", "indices", "indptr"))
        require(indices.dtype.kind == indptr.dtype.kind == "i", "indices must be integers")
        require((indptr[1:] >= indptr[:-1]).all(), "indptr must never decrease")
        matrix = _SPARSE[form["type"]]((data, indices, indptr), tuple(form["shape"]))
        matrix.check_format(full_check=True)
        return matrix


def _twister(key: np.ndarray, position: int, gauss: float | None) -> np.random.RandomState:
    # NumPy takes the position on trust, and a key of zeros would draw nothing else for ever.
    sound = key.dtype == np.uint32 and key.shape == (624,) and key[1:].any()
    require(sound and 0 <= position <= 624, "the random state is impossible")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", key, position, gauss is not None, gauss or 0.0))
    return random
