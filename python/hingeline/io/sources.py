"""Where bytes come from: files, globs, pipes and stdin, compressed or not."""

import glob
import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, TypeAlias

from hingeline.io.errors import InputError

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

HEAD_SIZE = 1 << 20
CACHE_SUFFIX = ".hingeline-cache"
COMPRESSED = {".gz": b"\x1f", ".zst": b"(", ".bz2": b"B", ".xz": b"\xfd"}  # with the first byte


def suffix_of(path: Path) -> str:
    """In lower case, and before any compression's."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED else suffix


class Source:
    """One file, or "-" for stdin. A pipe can be read only once, unless it is spooled first."""

    def __init__(self, path: Path):
        self.path = os.fspath(path)
        self.name = "stdin" if self.path == "-" else self.path
        status = None if self.path == "-" else os.stat(self.path)
        if status and stat.S_ISDIR(status.st_mode):
            raise InputError(f"{self.name} is a folder. Name its files, as in '{self.name}/*'.")
        self.is_pipe = not (status and stat.S_ISREG(status.st_mode))
        self.size = 0 if self.is_pipe else os.path.getsize(self.path)
        self._pipe: tuple[IO[bytes], IO[bytes]] | None = None

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @cached_property
    def head(self) -> bytes:
        """The first HEAD_SIZE bytes, decompressed. A pipe gives them again when it is opened."""
        if self.is_pipe:
            with self._naming_errors():
                self._pipe = self._open()
                return self._pipe[1].read(HEAD_SIZE)
        with self.open() as stream:
            return stream.read(HEAD_SIZE)

    def _open(self) -> tuple[IO[bytes], IO[bytes]]:
        raw = open(0 if self.path == "-" else self.path, "rb", closefd=self.path != "-")  # noqa: SIM115
        if raw.peek(1)[:1] not in COMPRESSED.values() and not self.path.endswith((*COMPRESSED,)):
            return raw, raw
        from xopen import xopen  # late, as it imports every decompressor

        return raw, xopen(raw, "rb", threads=0)

    @contextmanager
    def open(self) -> Iterator["Stream"]:
        with self._naming_errors():
            head = self.head if self.is_pipe else b""
            raw, stream = self._pipe or self._open()
            with raw, stream:
                yield Stream(stream, head, None if self.is_pipe else raw)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Each decompressor has errors of its own, none of which names the file.
            if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} cannot be read: {error}") from error

    def spool(self) -> None:
        """Copy a pipe to a temporary file, which can be read again and has a path."""
        if not self.is_pipe:
            return
        descriptor, path = tempfile.mkstemp(prefix="hingeline-")
        weakref.finalize(self, os.unlink, path)
        with open(descriptor, "wb") as copy, self.open() as stream:
            shutil.copyfileobj(stream, copy, HEAD_SIZE)
        self.path, self.size, self.is_pipe, self._pipe = path, os.path.getsize(path), False, None

    def fingerprint(self) -> list[Any]:
        """Differs once the file has changed. Unlike the mtime, the ctime cannot be set back."""
        if self.is_pipe:
            return [os.urandom(16).hex()]
        status = os.stat(self.path)
        return [os.path.realpath(self.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Stream:
    """Decompressed bytes. A read comes up short only at the end."""

    def __init__(self, stream: Any, head: bytes = b"", raw: IO[bytes] | None = None):
        self.file, self._head, self._raw = stream, head, raw

    def readinto(self, buffer: memoryview) -> int:
        size = min(len(self._head), len(buffer))
        buffer[:size], self._head = self._head[:size], self._head[size:]
        while size < len(buffer) and (more := self.file.readinto(buffer[size:])):
            size += more
        return size

    def read(self, size: int = HEAD_SIZE) -> bytes:
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.readinto(buffer)])

    @property
    def position(self) -> int:
        """In the file as it is stored, for a progress bar."""
        return self._raw.tell() if self._raw else 0


def find_sources(paths: Paths) -> list[Source]:
    """In the order given. A pattern stands for its matches, sorted, unless a file has that name."""
    if hasattr(paths, "columns"):  # whose names would pass for paths
        raise InputError(
            f"Give files here, and not a {type(paths).__name__}. Save it first, as Parquet or CSV."
        )
    sources: list[Source] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(given)
        exists = path == "-" or os.path.exists(path)
        if not (matches := [path] if exists else sorted(glob.glob(path, recursive=True))):
            raise InputError(f"{path}: no such file.")
        sources += (Source(match) for match in matches if not match.endswith(CACHE_SUFFIX))
    if not sources:
        raise InputError("No file was named.")
    if sum(source.path == "-" for source in sources) > 1:
        raise InputError("stdin can be read only once.")
    return sources
