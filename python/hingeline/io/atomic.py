"""Writing a file so that no failure, kill -9 and a full disk included, harms the one before it."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from hingeline.io.errors import InputError
from hingeline.io.sources import COMPRESSED, Path, Source


def _descriptor(path: Path) -> int | None:
    """The open file that a name stands for. To open it anew would empty it."""
    named = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}.get(os.fspath(path))
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", os.fspath(path))
    return int(numbered[1]) if numbered else named


def _is_device(path: Path) -> bool:
    """Or a pipe: something to write into, and not to replace."""
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or _descriptor(path) is not None


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which takes its place if the block ends well.

    `durable` waits for the disk, so that a power cut too leaves one of the two whole.
    """
    if _is_device(path):
        descriptor = _descriptor(path)
        sys.stdout.flush()
        with open(
            path if descriptor is None else descriptor, "wb", closefd=descriptor is None
        ) as file:
            yield file
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.partial")
    try:
        with open(temporary, "x+b") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and (
            error.filename == temporary
            or (error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT) and not error.filename)
        ):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """As `replacing`, for text: compressed if the name ends in .gz, .zst, .bz2 or .xz."""
    suffix = os.path.splitext(path)[1]
    with replacing(path, durable=False) as file:
        if suffix not in COMPRESSED:
            yield file
            return
        from xopen import xopen

        with xopen(file, "wb", threads=0, format=suffix[1:]) as packed:  # type: ignore[call-overload]
            yield packed


def check_outputs(outputs: Iterable[Path | None], inputs: list[Source]) -> None:
    """Refuse, before any work is done, what could not be written or would destroy an input."""
    taken = {os.path.realpath(source.path): "an input" for source in inputs}
    for path in (path for path in outputs if path is not None and not _is_device(path)):
        target = os.path.realpath(path)
        with suppress(OSError):
            if any(s.path == "-" for s in inputs) and os.path.samestat(
                os.fstat(0), os.stat(target)
            ):
                taken[target] = "stdin"
        if target in taken:
            raise InputError(f"{path} is also {taken[target]}, and would be overwritten.")
        taken[target] = "another output"
        if os.path.isdir(target):
            raise InputError(f"{path} is a folder.")
        if not os.access(os.path.dirname(target), os.W_OK | os.X_OK):
            raise InputError(f"{path} cannot be written: its folder is missing or read-only.")
