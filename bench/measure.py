"""Timing that is fair to both sides, and the rows of a result table."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: float  # seconds
    peer: float
    target: float  # for peer / ours
    note: str = ""
    valid: bool = True  # False if ours was quicker only by being worse

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def met(self) -> bool:
        return self.valid and self.ratio >= self.target


def seconds(call: Callable[[], object], times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def best_times(*calls: Callable[[], object], rounds: int = 3, times: int = 1) -> list[float]:
    """The least time of each call. They take turns, so that a slow spell hits them alike."""
    measured = [[seconds(call, times) for call in calls] for _ in range(rounds)]
    return [min(column) for column in zip(*measured, strict=True)]
