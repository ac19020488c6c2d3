"""Objects that stay on the workers, and calls on all of them that outlive a worker's death."""

import pickle
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import count
from typing import Any, Self
from uuid import uuid4

from distributed import Client, Future, wait

FAN_IN = 4  # messages that one node of the tree merges
_MOST_BYTES_IN_TASKS = 1 << 20  # beyond which the workers hand a message on to each other


def _call(resident: Any, message: bytes) -> Any:
    method, values = pickle.loads(message)
    with getattr(resident, "lock", None) or nullcontext():
        return method(resident, *values)


def _merge(merge: Callable[[Any], Any], *parts: Any) -> Any:
    return merge(parts)


def release(futures: Iterable[Future]) -> None:
    for future in futures:
        future.release()


class Workers(ExitStack):
    """An engine.cluster.Cluster. On exit, nothing of it is left on the workers.

    A resident is the result of a task, so Dask makes it anew if its worker dies. The calls change
    it in place and are then forgotten, so that the scheduler's memory does not grow with them.
    """

    def __init__(self, client: Client):
        super().__init__()
        self.client, self.residents, self.homes = client, list[Future](), list[str]()
        self._keys = map(f"{uuid4().hex}-{{}}".format, count())

    def __enter__(self) -> Self:
        self.callback(lambda: release(self.residents))
        return self

    def threads(self) -> dict[str, int]:
        """By worker, once there is one."""
        while not (threads := self.client.nthreads()):
            self.client.wait_for_workers(1)
        return dict(sorted(threads.items()))

    def submit(self, name: str, function: Callable[..., Any], *values: Any, **where: Any) -> Future:
        key = f"hingeline-{name}", next(self._keys)
        return self.client.submit(function, *values, key=key, **where)

    def settle(
        self,
        make: Callable[..., Any],
        jobs: Iterable[tuple[str, Sequence[Any]]],
        dropping: Sequence[Future] = (),
    ) -> None:
        """Replace the residents. A job is a worker, and the arguments for `make` there."""
        old = [*self.residents, *dropping]
        self.residents = [
            self.submit("shard", make, *values, workers=home, allow_other_workers=True)
            for home, values in jobs
        ]
        release(old)
        self.homes = self.locate(self.residents)

    def advance(self, make: Callable[..., Any], values: dict[int, Sequence[Any]]) -> None:
        """Make new residents from the present ones of these numbers, and drop the others."""
        self.settle(make, [(self.homes[k], (self.residents[k], *values[k])) for k in values])

    def locate(self, futures: list[Future]) -> list[str]:
        """Wait for each, and name a worker that holds it."""
        while True:
            try:
                wait(futures)
            except CancelledError as error:
                raise RuntimeError(
                    "Some rows are gone from the cluster, and Dask cannot make them anew: they "
                    "were cancelled, or scattered to a worker that has died."
                ) from error
            for future in futures:
                if future.status == "error":
                    future.result()
            holders = self.client.who_has(futures)
            if all(holders.get(future.key) for future in futures):
                return [min(holders[future.key]) for future in futures]
            time.sleep(0.05)  # until the client too has heard of the loss

    def ask(self, method: Callable[..., Any], *values: Any) -> list[Any]:
        """Each resident's own answer."""
        return self._run(None, method, values)

    def reduce(self, merge: Callable[[Any], Any], method: Callable[..., Any], *values: Any) -> Any:
        return merge(self._run(merge, method, values))

    def _run(self, merge: Any, method: Callable[..., Any], values: Any) -> list[Any]:
        message = pickle.dumps((method, values), protocol=5)
        while True:
            made: list[Future] = []
            try:
                results = self._await(self._start(merge, method.__name__, message, made))
            except CancelledError:  # the message, or some rows, went down with a worker
                results, self.homes = None, self.locate(self.residents)
            finally:
                release(made)
            if results is not None:
                return results

    def _start(self, merge: Any, name: str, message: Any, made: list[Future]) -> list[Future]:
        if len(message) * len(self.residents) > _MOST_BYTES_IN_TASKS:
            made.append(message := self.client.scatter(message, hash=False))
        # Bound to their workers, since Dask would otherwise move rows to even out the load.
        for resident, home in zip(self.residents, self.homes, strict=True):
            made.append(self.submit(name, _call, resident, message, workers=home))
        level = made[-len(self.residents) :]
        while merge and len(level) > FAN_IN:
            groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            made += (level := [self.submit("merge", _merge, merge, *group) for group in groups])
        return level

    def _await(self, futures: list[Future]) -> list[Any] | None:
        """None if a resident has left its home, for its call would then wait for ever."""
        client, seconds = self.client, 1.0
        while True:
            try:
                wait(futures, timeout=seconds)
                gather = partial(client.gather, futures, asynchronous=True)
                return client.sync(gather, callback_timeout=seconds)
            except TimeoutError:
                if any(future.status == "error" for future in futures):
                    return client.gather(futures)
                seconds *= 2  # so that a slow transfer gets through in the end
            holders = client.who_has(self.residents)
            places = zip(self.residents, self.homes, strict=True)
            if any(home not in holders.get(resident.key, ()) for resident, home in places):
                self.homes = self.locate(self.residents)
                return None
