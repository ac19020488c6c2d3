"""Lines of text from columns of text."""

import numpy as np

from hingeline import _core


def number_lines(values: np.ndarray, prefixes: list[bytes] | None = None) -> bytes:
    """A line for each row, in the fewest digits that read back the same."""
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return _core.write_table(np.ascontiguousarray(values, dtype), prefixes or [b""])


def entry_lines(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, base: int) -> bytes:
    """A line of `index:value` pairs for each CSR row."""
    dtype = np.float32 if data.dtype == np.float32 else np.float64
    parts = indptr.astype(np.int32), indices.astype(np.int64), np.ascontiguousarray(data, dtype)
    return _core.write_entries(*parts, base)


def split(lines: bytes) -> list[bytes]:
    return lines.split(b"\n")[:-1]


def side_by_side(*columns: list[bytes]) -> bytes:
    """A line for each row, with a space between the columns."""
    return b"\n".join([*map(b" ".join, zip(*columns, strict=True)), b""])
