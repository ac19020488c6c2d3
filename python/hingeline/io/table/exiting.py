"""A thread that reads ahead would abort the process, were Python to end under Arrow or DuckDB."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_CALLS = 64
_running = threading.Semaphore(_MOST_CALLS)


@contextmanager
def awaited() -> Iterator[None]:
    """Python does not end within this. As a decorator, it also covers the locals' destructors."""
    with _running:
        yield


@atexit.register
def _wait() -> None:
    for _ in range(_MOST_CALLS):
        _running.acquire(timeout=5)
