"""Work on a stream's next items while the caller uses this one."""

import _thread
import os
import threading
from collections.abc import Callable, Generator, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The items, drawn on another thread."""
    return map_ahead(lambda item: item, items, 1)


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Generator[Result, None, None]:
    """`map(work, items)` on other threads: in order, and at most n_threads + 1 items ahead.

    The threads take turns at drawing the items too. They are never waited for, since
    one may be reading from a pipe that stays silent.
    """
    source, drawing, stopped = iter(items), threading.Lock(), threading.Event()
    permits = threading.Semaphore(n_threads + 1)
    outcomes: SimpleQueue[SimpleQueue[Any]] = SimpleQueue()  # each gets a result and an error

    def produce() -> None:
        outcome: SimpleQueue[Any] = SimpleQueue()
        try:
            with drawing:
                outcomes.put(outcome)
                item = next(source)
            outcome.put((work(item), None))
        except BaseException as error:
            outcome.put((None, error))

    def run() -> None:
        while permits.acquire() and not stopped.is_set():
            produce()
        with drawing:
            if isinstance(source, Generator):
                source.close()

    for _ in range(n_threads):
        # A Thread object has a finaliser, which would now and then swallow a Ctrl-C.
        _thread.start_new_thread(run, ())
    try:
        while True:
            result, error = outcomes.get().get()
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            permits.release()
            yield result
    finally:
        stopped.set()
        permits.release(n_threads)
