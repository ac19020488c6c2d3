"""Writing a file so that no failure, kill -9 and a full disk included, harms the one before it."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from xopen import xopen

from hingeline.io.errors import InputError
from hingeline.io.sources import Path, Source


def _is_device(path: Path) -> bool:
    """Or a pipe: something to write into, and not to replace."""
    return os.fspath(path) in ("-", "/dev/stdout") or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which takes its place if the block ends well.

    `durable` waits for the disk, so that a power cut too leaves one of the two whole.
    """
    if _is_device(path):
        to_stdout = os.fspath(path) in ("-", "/dev/stdout")
        sys.stdout.flush()
        with open(1 if to_stdout else path, "wb", closefd=not to_stdout) as file:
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
    suffix = os.path.splitext(path)[1][1:]
    with replacing(path, durable=False) as file:
        if suffix not in ("gz", "zst", "bz2", "xz"):
            yield file
            return
        with xopen(file, "wb", threads=0, format=suffix) as packed:  # type: ignore[call-overload]
            yield packed


def check_outputs(outputs: list[Path | None], inputs: list[Source]) -> None:
    """Refuse, before any work is done, what could not be written or would destroy an input."""
    taken = {os.path.realpath(source.path): "an input" for source in inputs}
    for path in (path for path in outputs if path is not None and not _is_device(path)):
        target = os.path.realpath(path)
        if target in taken:
            raise InputError(f"{path} is also {taken[target]}, and would be overwritten.")
        taken[target] = "another output"
        if os.path.isdir(target):
            raise InputError(f"{path} is a folder.")
        if not os.access(os.path.dirname(target), os.W_OK | os.X_OK):
            raise InputError(f"{path} cannot be written: its folder is missing or read-only.")
