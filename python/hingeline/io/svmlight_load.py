"""scikit-learn's loaders of svmlight files."""

import io
import os
from collections.abc import Generator, Iterable
from contextlib import closing, nullcontext
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn import get_config

from hingeline import _core
from hingeline.io import lines
from hingeline.io.errors import InputError, shown
from hingeline.io.sources import Source, Stream

_INT32_MAX = np.iinfo(np.int32).max
# Bytes parsed at once. A short file must not pay for long buffers, nor a long one for many calls.
_SHORT_CHUNK, _LONG_CHUNK = 192 << 10, 1 << 20


class _Growing:
    """An array that is filled piece by piece, and so never stands in memory twice."""

    def __init__(self, dtype: DTypeLike):
        self.array, self.size = np.empty(0, dtype), 0

    def append(self, piece: np.ndarray, done: float = 0) -> None:
        """`done` is the share of the whole that is then in, if known."""
        end = self.size + len(piece)
        if end > len(self.array):
            # Pages that are never written cost nothing, and `finish` gives them back. The very
            # start of a compressed file can be far from typical, and is no ground for a forecast.
            forecast = int(1.25 * end / done) if done > 0.01 else 0
            larger = np.empty(max(2 * end, forecast), self.array.dtype)
            larger[: self.size] = self.array[: self.size]
            self.array = larger
        self.array[self.size : end], self.size = piece, end

    def finish(self) -> np.ndarray:
        self.array.resize(self.size, refcheck=False)
        return self.array


class _Span(io.RawIOBase):
    """The lines of a stream that start in (offset, offset + length], and at 0 too."""

    def __init__(self, file: Any, offset: int, length: int):
        self.file, self.left = file, length if length > 0 else None
        if offset:
            file.seek(offset)
            skipped = len(file.readline())
            self.left = None if self.left is None else self.left - skipped

    def readinto(self, buffer: Any) -> int:
        if self.left is None or self.left > 0:
            text = self.file.read(min(len(buffer), self.left or len(buffer)))
        else:  # the rest of the last line, which may start just here
            text = self.file.readline(len(buffer)) if self.left == 0 else b""
        if isinstance(text, str):
            raise TypeError("The file must be opened in binary mode.")
        if self.left is not None:
            self.left -= len(text) if self.left > 0 else text.endswith(b"\n")
        buffer[: len(text)] = text
        return len(text)


def _chunks(f: Any, offset: int, length: int) -> Generator[lines.Chunk, None, None]:
    whole, since = not offset and length <= 0, f" from byte {offset}" * bool(offset)
    if isinstance(f, str | os.PathLike):
        source = Source(f)
        with source.open() as stream:
            if whole:
                total = source.size or 1
                size = min(max(total // 32, _SHORT_CHUNK), _LONG_CHUNK)
                yield from lines.cut(stream, source.name, lambda: stream.position / total, size)
            else:
                part = Stream(_Span(stream.file, offset, length))
                yield from lines.cut(part, source.name + since, size=_SHORT_CHUNK)
    elif isinstance(f, Integral) or hasattr(f, "read"):
        with nullcontext(f) if hasattr(f, "read") else open(f, "rb", closefd=False) as file:
            name = name if isinstance(name := getattr(f, "name", None), str) else "the file"
            yield from lines.cut(
                Stream(_Span(file, offset, length)), name + since, size=_SHORT_CHUNK
            )
    else:
        raise TypeError(f"f must be a path, a file descriptor or a binary file, not {f!r}.")


class _Loaded:
    def __init__(self, chunks: Iterable[lines.Chunk], dtype: np.dtype, multi: bool, qids: bool):
        data, indices, indptr = _Growing(dtype), _Growing(np.int32), _Growing(np.int64)
        y, qid = _Growing(np.float64), _Growing(np.int64)
        lists: list[tuple[float, ...]] = []
        indptr.append(np.zeros(1))
        self.first_zero, self.highest = "", -1  # where the index 0 stands, if anywhere
        self._has_qids: bool | None = None
        parser = _core.Parser(False, any_magnitude=True, single_precision=dtype == np.float32)
        for piece in lines.parse(chunks, parser):
            parsed, done = piece.parsed, piece.chunk.done
            self._note_range(piece)
            if self.highest >= _INT32_MAX and indices.array.itemsize == 4:
                indices.array = indices.finish().astype(np.int64)
            indptr.append(parsed.indptr[1:] + np.int64(data.size), done)
            data.append(parsed.data, done)
            indices.append(parsed.indices, done)
            if multi:
                words = lines.split_lines(parsed.labels)
                read = {w: tuple(sorted(map(float, w.split(",")))) if w else () for w in set(words)}
                lists += map(read.__getitem__, words)
            else:
                y.append(_single_labels(piece), done)
            if qids and len(parsed.heads):
                qid.append(self._qids(piece), done)
        self.data, self.indices, self.indptr = data.finish(), indices.finish(), indptr.finish()
        self.y, self.qid = lists if multi else y.finish(), qid.finish()

    def _note_range(self, piece: lines.Piece) -> None:
        """Rows are sorted, so only their ends need be looked at."""
        indices, bounds = piece.parsed.indices, piece.parsed.indptr
        if len(indices):
            self.highest = max(self.highest, int(indices.take(bounds - 1).max()))
            if not self.first_zero and not indices.take(bounds, mode="clip").all():
                self.first_zero = piece.where(
                    int(bounds.searchsorted(indices.argmin(), "right")) - 1
                )

    def _qids(self, piece: lines.Piece) -> np.ndarray:
        heads, count = piece.parsed.heads, piece.parsed.n_qids
        if self._has_qids is None:
            self._has_qids = count > 0
        if count != len(heads) * self._has_qids:
            last = piece.first_line + heads["line"][-1]
            raise InputError(
                f"{piece.chunk.name}: up to line {last}, some lines have a qid and some have none."
            )
        return heads["qid"][:count]

    def matrix(self, n_features: int) -> Any:
        csr = (
            sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
        )
        index = np.int32 if max(n_features, len(self.data)) <= _INT32_MAX else np.int64
        parts = self.data, self.indices.astype(index, copy=False), self.indptr.astype(index)
        X = csr(parts, (len(self.indptr) - 1, n_features))
        X.has_canonical_format = True
        return X


def _single_labels(piece: lines.Piece) -> np.ndarray:
    labels = piece.parsed.heads["label"]
    if len(unread := np.flatnonzero(np.isnan(labels))):
        words = lines.split_lines(piece.parsed.labels)
        for row in unread.tolist():
            if not words[row] or "," in words[row]:
                raise InputError(
                    f"{piece.where(row)}: the label {shown(words[row])} is not one number. For "
                    "lists of labels, pass multilabel=True."
                )
    return labels


def load_svmlight_files(
    files: Iterable[Any],
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> list[Any]:
    """Load several svmlight files, such as a training and a test set, with the same columns.

    Parameters
    ----------
    files : list of paths, file descriptors or binary files
    n_features, dtype, multilabel, zero_based, query_id, offset, length
        As in `load_svmlight_file`. "auto" decides once, for all the files.

    Returns
    -------
    [X1, y1, ..., Xn, yn] or, with `query_id`, [X1, y1, qid1, ..., Xn, yn, qidn]
    """
    if isinstance(files, str | os.PathLike):
        raise TypeError("files must be a list; for one file there is load_svmlight_file.")
    if zero_based not in (True, False, "auto"):
        raise ValueError(f"zero_based must be True, False or 'auto', not {zero_based!r}.")
    for name, value, least in (
        ("n_features", 1 if n_features is None else n_features, 1),
        ("offset", offset, 0),
        ("length", length, -(2**63)),
    ):
        if not (isinstance(value, Integral) and least <= int(value) < 2**63):
            raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")
    offset, length = int(offset), int(length)
    if offset or length > 0:
        if n_features is None:
            raise ValueError("n_features is required when offset or length is specified.")
        zero_based = bool(zero_based)  # one part of a file cannot tell
    loaded = []
    for f in files:
        with closing(_chunks(f, offset, length)) as chunks:
            loaded.append(_Loaded(chunks, np.dtype(dtype), multilabel, query_id))
    zeros = [part.first_zero for part in loaded if part.first_zero]
    if zeros and not zero_based:
        raise InputError(f"{zeros[0]}: Invalid index 0, with zero_based=False.")
    base = int(not zeros if zero_based == "auto" else not zero_based)
    needed = max([1, *(part.highest + 1 - base for part in loaded)])
    if n_features is not None and n_features < needed:
        raise ValueError(f"n_features was set to {n_features}, but the data has {needed} features.")
    results = []
    for part in loaded:
        if base:
            part.indices -= 1
        results += [part.matrix(n_features or needed), part.y, part.qid][: 2 + bool(query_id)]
    return results


def load_svmlight_file(
    f: Any,
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> tuple[Any, ...]:
    """Load a file in the svmlight or LIBSVM format into a CSR matrix.

    A line's indices may come in any order. A malformed line raises a ValueError with its number.

    Parameters
    ----------
    f : path, file descriptor or binary file
        A path may be compressed by gzip, zstd, bzip2 or xz. An open file is left open.
    n_features : int, default=None
        The width of X; by default, what the highest index needs.
    dtype : data type, default=np.float64
        Of X. Values are rounded correctly to float32 or float64.
    multilabel : bool, default=False
        Read labels as comma-separated lists.
    zero_based : bool or "auto", default="auto"
        Whether the file counts columns from 0. "auto" says so if the index 0 occurs.
    query_id : bool, default=False
        Also return each row's qid.
    offset, length : int, default=0 and -1
        Read only the lines that start after byte `offset` and, if `length` is positive, at or
        before `offset + length`. This needs `n_features`, and "auto" then means zero-based.

    Returns
    -------
    X : CSR matrix of shape (n_samples, n_features)
        Its indices are int32 where they fit, and otherwise int64.
    y : ndarray of shape (n_samples,), or a list of tuples with `multilabel`
    qid : ndarray of shape (n_samples,)
        Only with `query_id`.
    """
    return tuple(
        load_svmlight_files(
            [f],
            n_features=n_features,
            dtype=dtype,
            multilabel=multilabel,
            zero_based=zero_based,
            query_id=query_id,
            offset=offset,
            length=length,
        )
    )
