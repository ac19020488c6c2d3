"""A fuzzer's input as edits to a file's parts. Bytes at random would seldom leave it readable."""

import pickle
import struct
from contextlib import suppress

import numpy as np

EDIT = struct.Struct("<BHH")  # what to do, where, and a number to do it with
LONGEST = 1 + 4 * EDIT.size  # with more edits, nearly all files are refused
NUMBERS = (0, 1, -1, 2, 3, 31, 64, 2**16, 2**31 - 1, 2**31, 2**40, 2**63 - 1, -(2**63), 2**70)
REALS = (0.0, 0.5, -1.0, 5e-324, 1e-300, 1e38, 1e300, -1e308, np.inf, -np.inf, np.nan)
OTHERS = (None, True, False, "", "a", "\ud800", [], [0], [[]], {}, {"a": 1})


def pick(choices, number):
    return choices[number % len(choices)]


def _copy(value):
    return pickle.loads(pickle.dumps(value))  # several times as fast as deepcopy


def parse(data):
    """The number of the file to edit, and the edits."""
    edits = data[1:LONGEST]
    return sum(data[:1]), list(EDIT.iter_unpack(edits[: len(edits) - len(edits) % EDIT.size]))


def seeds(n_files, each=3):
    random = np.random.default_rng(0)
    return [bytes([n]) + random.bytes(k * EDIT.size) for n in range(n_files) for k in range(each)]


def places(value):
    """Every container within a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def _edit_json(content, how, where, number):
    if not (found := list(places(content))):
        return
    parent, key = pick(found, where)
    alike = [other[at] for other, at in found if type(other[at]) is type(parent[key])]
    if how == 0:
        del parent[key]
    elif how == 1 and type(parent[key]) in (int, float):
        parent[key] += number % 9 - 4
    else:
        parent[key] = _copy(pick(alike if how < 3 else NUMBERS + REALS + OTHERS, number))


def _edited_array(array, how, number):
    if how == 0:
        flat = array.reshape(-1)
        return pick([flat, flat[:0], flat[:1], array[None], array.T], number)
    if how == 1:
        return array.astype(pick("bBiIqfd?", number))
    if how == 2 and array.ndim:
        return pick([array[1:], array[..., 1:], array[::-1], np.r_[array, array]], number)
    array, value = array.copy(), pick(REALS if array.dtype.kind == "f" else NUMBERS, number)
    with suppress(OverflowError):
        at = (number >> 4) % max(array.size, 1)
        array.flat[slice(None) if how == 3 else slice(at, at + 1)] = value
    return array


def edited(content, arrays, edits):
    """Copies of both. A description of a tensor goes on matching it."""
    content, arrays = _copy(content), dict(arrays)
    for what, where, number in edits:
        if what % 2:
            _edit_json(content, what // 2 % 5, where, number)
            continue
        name = pick(sorted(arrays), where)
        array = arrays[name] = _edited_array(arrays[name], what // 2 % 7, number)
        for form, key in list(places(content)):
            if key == "tensor" and form[key] == name and "columns" not in form:
                form.update(dtype=array.dtype.str, shape=list(array.shape))
    return content, arrays
