"""Between Arrow and NumPy by their buffers, since Arrow's own conversions import pandas."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


def is_number(array: pa.Array) -> bool:
    return pa.types.is_integer(array.type) or pa.types.is_floating(array.type)


def plain(array: pa.Array) -> pa.Array:
    """As numbers, booleans or strings. Instants are taken in UTC, and durations in seconds."""
    kind = array.type
    if is_number(array) or kind in (pa.string(), pa.bool_()):
        return array
    if pa.types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if pa.types.is_duration(kind):
        per_second = 1000 ** ("s", "ms", "us", "ns").index(kind.unit)
        return from_numpy(doubles(array.view(pa.int64())) / per_second)
    if pa.types.is_timestamp(kind):
        array = array.view(pa.timestamp(kind.unit))
    return array.cast(pa.string())


def nulls(array: pa.Array) -> np.ndarray:
    if not array.null_count:
        return np.zeros(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)] == 0


def _items(array: pa.Array, dtype: type, more: int = 0) -> np.ndarray:
    if not len(array):
        return np.zeros(more, dtype)
    count = array.offset + len(array) + more
    return np.frombuffer(array.buffers()[1], dtype, count)[array.offset :]


def doubles(array: pa.Array) -> np.ndarray:
    """With NaN for null. The result may be the array's own memory, and is not to be written."""
    array = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    values = _items(array, np.float64)
    return np.where(nulls(array), np.nan, values) if array.null_count else values


def numbers(array: pa.Array) -> np.ndarray:
    """As `doubles`, but int32 stays as it is if it has no nulls."""
    if array.type != pa.int32():
        return doubles(array)
    values = _items(array, np.int32)
    return np.where(nulls(array), np.nan, values) if array.null_count else values


def strings(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Offsets from 0, and the bytes that they cut up."""
    offsets = _items(array, np.int32, 1)
    text = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    return offsets - offsets[0], text[offsets[0] : offsets[-1]]


def from_numpy(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def whole(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks > 1:
        return column.combine_chunks()
    return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)


def take(array: pa.Array, rows: np.ndarray) -> pa.Array:
    return array.take(from_numpy(rows))


class Distinct(NamedTuple):
    """A column as its distinct spellings, trimmed and with "" for null, and each row's index."""

    words: list[str]
    codes: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.words))

    def spelt(self) -> list[str]:
        return np.array(self.words, object)[self.codes].tolist()


def distinct(array: pa.Array) -> Distinct:
    encoded = array.dictionary_encode(null_encoding="encode")
    words = [(word or "").strip() for word in encoded.dictionary.cast(pa.string()).to_pylist()]
    if pa.types.is_floating(array.type):
        words = ["" if word == "nan" else word for word in words]
    return Distinct(words, _items(encoded.indices, np.int32))
