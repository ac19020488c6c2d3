"""Allocation for the C core."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np


@cache
def _container_limit(root: Path = Path("/")) -> float:
    """The least limit of our control group and those around it, in either version of those."""
    limits = [np.inf]
    with suppress(OSError):
        listed = (root / "proc/self/cgroup").read_text()
        for first_version, group in re.findall(r"(?m)^\d+:(memory)?:/(.*)", listed):
            name = "memory.limit_in_bytes" if first_version else "memory.max"
            for folder in Path(group), *Path(group).parents:
                with suppress(OSError, ValueError):  # not mounted here, or "max"
                    file = root / "sys/fs/cgroup" / first_version / folder / name
                    limits.append(int(file.read_text()))
    return min(limits)


def physical_memory() -> float:
    """The machine's, or less under a container's limit or `ulimit -v`."""
    if sys.platform == "win32":
        return np.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(machine, _container_limit(), cap if cap >= 0 else np.inf)


def refuse_beyond_memory(
    n_bytes: float, what: str, alternative: str, error: type[Exception] = MemoryError
) -> None:
    """Before the work starts: an allocation that large may succeed, and the process be killed."""
    if n_bytes > physical_memory():
        raise error(
            f"{what} needs {n_bytes / 2**30:,.1f} GB, and this process may use "
            f"{physical_memory() / 2**30:,.1f} GB. {alternative}"
        )


def round_up(n: int, unit: int) -> int:
    return -(-n // unit) * unit


def aligned(make: Callable[[int], np.ndarray], n_rows: int, n_columns: int) -> np.ndarray:
    """Doubles that start on a cache line, so that no vector straddles two."""
    memory = make(n_rows * n_columns + 7)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def aligned_zeros(n_rows: int, n_columns: int) -> np.ndarray:
    return aligned(np.zeros, n_rows, n_columns)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


def realigned(value: Any) -> Any:
    """An array, a CSR matrix or None that was unpickled as a view, which may start at any byte."""
    if hasattr(value, "indptr"):
        value.data, value.indices, value.indptr = map(
            realigned, (value.data, value.indices, value.indptr)
        )
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value
