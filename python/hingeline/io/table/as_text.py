"""A table's rows as lines of Vowpal Wabbit or svmlight text."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from hingeline.io.errors import InputError
from hingeline.io.rows import Rows
from hingeline.io.table.reader import TableReader
from hingeline.io.writing import entry_lines, number_lines, side_by_side, split

_UNSAFE = re.compile(r"[\x00-\x20\x7f|:%\\]|^\d+$")


def _numbers(values: np.ndarray) -> list[bytes]:
    return split(number_lines(values[:, None]))


def _escaped(name: str) -> bytes:
    """With %XX for what would end a name, and for a first digit that would make an index of it."""
    return _UNSAFE.sub(lambda m: f"%{ord(m[0][0]):02X}{m[0][1:]}", name).encode()


def vw_lines(reader: TableReader) -> Callable[[Rows], bytes]:
    def spelt(column: str, part: str) -> bytes:
        # The parts of dates and the marks of missing values are our own words.
        return _escaped(column + (part.replace(" ", "_") if part[:1] == " " else part))

    named = {key: spelt(*name) for key, name in reader.named().items()}

    def lines(rows: Rows) -> bytes:
        keys, codes = np.unique(rows.indices, return_inverse=True)
        words = reader.words or {}
        names = [named.get(key) or spelt(*words[key]) for key in keys.tolist()]
        entries, valued = np.array(names, object)[codes], np.flatnonzero(rows.data != 1)
        entries[valued] += np.array(split(number_lines(rows.data[valued, None], [b":"])), object)
        bounds, listed = rows.indptr.tolist(), entries.tolist()
        features = [b" ".join(listed[a:b]) for a, b in pairwise(bounds)]
        heads = _numbers(np.nan_to_num(rows.labels))
        if rows.weights is not None:
            heads = split(side_by_side(heads, _numbers(rows.weights)))
        for row in np.flatnonzero(np.isnan(rows.labels)).tolist():
            heads[row] = b""
        return side_by_side(heads, [b"|"] * len(rows), features)

    return lines


def svmlight_lines(reader: TableReader) -> Callable[[Rows], bytes]:
    n_named, first_named = reader.encoder.n_named, 1 << reader.bits

    def lines(rows: Rows) -> bytes:
        if rows.weights is not None:
            raise InputError("svmlight text has no weights. Leave out --weight, or give --to vw.")
        if reader.has_target and np.isnan(rows.labels).any():
            raise InputError("Some rows have no label, which svmlight text needs. Give --to vw.")
        keys = rows.indices.astype(np.int64)
        indices = np.where(keys >= first_named, keys - first_named, keys + n_named)
        order = np.lexsort([indices, np.repeat(np.arange(len(rows)), np.diff(rows.indptr))])
        entries = split(entry_lines(rows.indptr, indices[order], rows.data[order], 1))
        return side_by_side(_numbers(np.nan_to_num(rows.labels)), entries)

    return lines
