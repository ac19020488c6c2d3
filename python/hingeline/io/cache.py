"""Parsed rows in a binary file, from which passes read blocks in any order.

The file is a magic string, the rows' arrays, an index of blocks, JSON, and the sizes and the CRC of
those two. It is no format to keep: whatever does not match is rebuilt.
"""

import json
import os
import re
import struct
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, Self

import numpy as np

from hingeline._core import permutation
from hingeline.io.errors import InputError
from hingeline.io.rows import Rows
from hingeline.io.soundness import UNSOUND
from hingeline.io.sources import Path

MAGIC = b"hingeline cache\n"
VERSION = 2
IN_MEMORY = 64 << 20  # bytes of a temporary cache, beyond which it goes to disk
BLOCK_SIZE = 128 << 10
# A buffer takes a block from each of this many stretches of the file, and so mirrors all of it.
BLOCKS_IN_A_BUFFER = 96

_HEAD = np.dtype([("label", "<f8"), ("weight", "<f8"), ("base", "<f8"), ("size", "<i8")])
_FIRST_ROW, _N_ROWS, _N_ENTRIES, _HEADS_AT, _INDICES_AT, _DATA_AT, _SUM = range(7)
_TRAILER = struct.Struct("<3q")


def _checksums(
    heads: np.ndarray, rows: Rows, n_rows: np.ndarray, n_entries: np.ndarray
) -> np.ndarray:
    """For each block, the sum of its 32-bit words: it finds damage at the speed of memory."""
    sums = np.zeros(len(n_rows), np.uint32)
    for array, counts in (heads, n_rows), (rows.indices, n_entries), (rows.data, n_entries):
        starts, used = (counts.cumsum() - counts) * (array.itemsize // 4), counts > 0
        sums[used] += np.add.reduceat(array.view(np.uint32), starts[used], dtype=np.uint32)
    return sums


def _is_intact(blocks: np.ndarray, heads: np.ndarray, rows: Rows) -> bool:
    """A sum is blind to words that have changed places, so the rows are checked too."""
    n_rows, n_entries, sizes = blocks[:, _N_ROWS], blocks[:, _N_ENTRIES], heads["size"]
    return bool(
        (_checksums(heads, rows, n_rows, n_entries) == blocks[:, _SUM]).all()
        and 0 <= sizes.min() <= sizes.max() <= len(rows.indices)
        and (np.add.reduceat(sizes, n_rows.cumsum() - n_rows) == n_entries).all()
        and rows.indices.min(initial=0) >= 0
        and not any((abs(heads[name]) > 1e39).any() for name in ("label", "weight", "base"))
    )


class Cache:
    def __init__(self, file: IO[bytes], name: str, is_kept: bool = False):
        self.file, self.name, self.is_kept = file, name, is_kept
        self.blocks = np.empty((0, _SUM + 1), np.int64)
        self.unchecked: set[int] = set()  # blocks from an earlier run, until they are first read
        self.dtype, self.n_rows = np.dtype(np.float32), 0
        self.notes: dict[str, Any] = {}  # whatever the writer wants back

    @property
    def size(self) -> int:
        """Of the rows, in bytes."""
        n_entries = int(self.blocks[:, _N_ENTRIES].sum())
        return self.n_rows * _HEAD.itemsize + n_entries * (4 + self.dtype.itemsize)

    def fill(self, batches: Iterator[Rows]) -> None:
        self.file.write(MAGIC)
        self.blocks = np.concatenate([self.blocks, *map(self._append, batches)])

    def _append(self, rows: Rows) -> np.ndarray:
        heads = np.empty(len(rows), _HEAD)
        heads["label"], heads["size"] = rows.labels, np.diff(rows.indptr)
        heads["weight"] = 1 if rows.weights is None else rows.weights
        heads["base"] = 0 if rows.base is None else rows.base
        starts = []
        for array in heads, rows.indices, rows.data:
            starts.append(self.file.tell())
            self.file.write(array.view(np.uint8).data)

        entries = rows.indptr.astype(np.int64)
        size = entries * (4 + rows.data.itemsize) + np.arange(len(entries)) * _HEAD.itemsize
        cuts = np.linspace(0, size[-1], 2 + size[-1] // BLOCK_SIZE)
        cuts = size.searchsorted(cuts)
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        first, entry = cuts[:-1], entries[cuts[:-1]]
        offsets = starts + np.stack(
            [first * _HEAD.itemsize, entry * 4, entry * rows.data.itemsize], 1
        )
        counts = np.diff(cuts), np.diff(entries[cuts])
        sums = _checksums(heads, rows, *counts) if self.is_kept else np.zeros_like(first)
        blocks = np.column_stack([first + self.n_rows, *counts, offsets, sums])
        self.dtype, self.n_rows = rows.data.dtype, self.n_rows + len(rows)
        return blocks

    def seal(self, key: Any) -> None:
        """Finish a file that is to be used again by runs with the same key."""
        about = {"key": [VERSION, key], "dtype": self.dtype.str, "notes": self.notes}
        text = json.dumps(about).encode()
        tail = self.blocks.tobytes() + text
        self.file.write(tail + _TRAILER.pack(len(self.blocks), len(text), zlib.crc32(tail)))

    @classmethod
    def reopen(cls, file: IO[bytes], key: Any) -> Self | None:
        """None if the file is stale or cut short, or its index is damaged."""
        cache = cls(file, file.name)
        try:
            end = file.seek(-_TRAILER.size, os.SEEK_END)
            n_blocks, n_bytes, crc = _TRAILER.unpack(file.read())
            if min(n_blocks, n_bytes) < 0 or (start := end - n_bytes - 56 * n_blocks) < 0:
                return None
            file.seek(start)
            if zlib.crc32(tail := file.read(end - start)) != crc:
                return None
            cache.blocks = np.frombuffer(tail, np.int64, 7 * n_blocks).reshape(-1, _SUM + 1)
            about = json.loads(tail[56 * n_blocks :])
            if about["key"] != json.loads(json.dumps([VERSION, key])):
                return None
            cache.dtype, cache.notes = np.dtype(about["dtype"]), about["notes"]
        except (OSError, *UNSOUND):
            return None
        cache.n_rows = int(cache.blocks[:, _N_ROWS].sum())
        cache.unchecked = set(range(n_blocks))
        return cache if cache._fits_within(start) else None

    def _fits_within(self, n_bytes: int) -> bool:
        places, heights = self.blocks[:, :_SUM], self.blocks[:, _N_ROWS]
        return bool(
            self.dtype in (np.float32, np.float64)
            and ((places >= 0) & (places <= n_bytes)).all()
            and (self.blocks[:, _FIRST_ROW] == heights.cumsum() - heights).all()
            and heights.all()
            and len(MAGIC) + self.size == n_bytes
        )

    def buffers(self, seed: int | None, from_row: int = 0) -> list[np.ndarray]:
        """The blocks of one pass, in groups to be read together: as written, or shuffled."""
        numbers = np.flatnonzero(self.blocks[:, _FIRST_ROW] + self.blocks[:, _N_ROWS] > from_row)
        count = -(-len(numbers) // BLOCKS_IN_A_BUFFER)
        if seed is None or not count:
            return np.array_split(numbers, count) if count else []
        stretches = np.arange(len(numbers)) // count
        dealt = numbers[np.lexsort([permutation(len(numbers), seed), stretches])]
        return [dealt[start::count] for start in range(count)]

    def heights(self, buffer: np.ndarray) -> np.ndarray:
        """The rows in each of a buffer's blocks."""
        return self.blocks[buffer, _N_ROWS]

    def row_numbers(self, buffer: np.ndarray) -> np.ndarray:
        """Of a buffer's rows, counted from 0 in the source."""
        first, count = self.blocks[buffer, _FIRST_ROW], self.blocks[buffer, _N_ROWS]
        return np.arange(count.sum()) + np.repeat(first - count.cumsum() + count, count)

    def read(self, buffer: np.ndarray) -> Rows:
        blocks = self.blocks[buffer]
        heads = self._gather(blocks[:, _HEADS_AT], blocks[:, _N_ROWS], _HEAD)
        indices = self._gather(blocks[:, _INDICES_AT], blocks[:, _N_ENTRIES], np.dtype(np.int32))
        data = self._gather(blocks[:, _DATA_AT], blocks[:, _N_ENTRIES], self.dtype)
        indptr = np.zeros(len(heads) + 1, np.int32)
        np.cumsum(heads["size"], out=indptr[1:])
        labels, weights, base = (heads[name].copy() for name in ("label", "weight", "base"))
        rows = Rows(indptr, indices, data, labels, weights, base)
        if not self.unchecked.isdisjoint(numbers := buffer.tolist()):
            if not _is_intact(blocks, heads, rows):
                raise InputError(f"The cache {self.name} is damaged. -k rebuilds it.")
            self.unchecked.difference_update(numbers)
        return rows.trimmed()

    def _gather(self, offsets: np.ndarray, counts: np.ndarray, dtype: np.dtype) -> np.ndarray:
        array = np.empty(counts.sum(), dtype)
        rest = array.view(np.uint8).data
        for offset, size in zip(offsets.tolist(), (counts * dtype.itemsize).tolist(), strict=True):
            self.file.seek(offset)
            if self.file.readinto(rest[:size]) != size:  # type: ignore[attr-defined]
                raise InputError(f"{self.name} has been cut short. -k rebuilds it.")
            rest = rest[size:]
        return array


class _Scratch(tempfile.SpooledTemporaryFile[bytes]):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = f"a temporary file in {tempfile.gettempdir()} (TMPDIR)"
            raise


def scratch_file(expected_size: int = 0) -> IO[bytes]:
    """A file without a name, in memory while it is small and is expected to stay so."""
    return _Scratch(IN_MEMORY if expected_size <= IN_MEMORY else 1)


def check_replaceable(path: Path, kills: bool) -> None:
    """Only a cache may be overwritten by one; Vowpal Wabbit's, only on request."""
    start = b"a device"
    if os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(len(MAGIC))
    theirs = re.match(rb"(?s).\0{7}\d+\.\d+\.", start)  # a length, and then a version
    if not (MAGIC.startswith(start) or (theirs and kills)):
        cure = "-k replaces it." if theirs else "Name another, or delete it."
        raise InputError(f"{path} is not a cache of hingeline's. {cure}")


class RowStore:
    """Some doubles for each of a cache's rows, at first all 0, in a file."""

    def __init__(self, cache: Cache, file: IO[bytes], width: int):
        self.cache, self.file, self.width = cache, file, width

    def _pieces(self, buffer: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
        start = 0
        for first, count in self.cache.blocks[buffer, : _N_ROWS + 1].tolist():
            self.file.seek(8 * first * self.width)
            yield values[start : start + count].reshape(-1).view(np.uint8)
            start += count

    def read(self, buffer: np.ndarray) -> np.ndarray:
        values = np.zeros((self.cache.blocks[buffer, _N_ROWS].sum(), self.width))
        for piece in self._pieces(buffer, values):
            self.file.readinto(piece)  # type: ignore[attr-defined]
        return values

    def write(self, buffer: np.ndarray, values: np.ndarray) -> None:
        for piece in self._pieces(buffer, values):
            self.file.write(piece.data)
