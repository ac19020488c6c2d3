"""From a reader's rows to batches, for training and for prediction alike."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch, NotFinite
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.features.slots import Slots
from hingeline.files.crossing import Crosses, crosses_for
from hingeline.files.students.kinds import Scorer
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.rows import Reader, Rows, most_rows

_SMALLEST_WIDTH = 64
CROSSES_AT_ONCE = 1 << 20


class Piece(NamedTuple):
    rows: Rows  # which still have keys
    order: np.ndarray  # in which to visit them
    places: np.ndarray  # where each visit's row stood in the whole
    plain: Rows  # without their crosses


def cuts(sizes: np.ndarray, most: int) -> list[int]:
    """Bounds of runs that pass `most` in all by no more than their first item."""
    runs = (np.cumsum(sizes) - 1).clip(0) // most
    return [0, *(np.flatnonzero(np.diff(runs)) + 1).tolist(), len(sizes)]


def pieces(
    rows: Rows, order: np.ndarray | None, task: Task, crosses: Crosses | None
) -> Iterator[Piece]:
    """The rows in that order, or in their own, so few at a time that all made of them is small."""
    order = np.arange(len(rows), dtype=np.int32) if order is None else order
    if len(rows) <= (height := most_rows(len(task.outputs))) and not crosses:
        yield Piece(rows, order, order, rows)
        return
    bounds = {*range(0, len(rows), height), len(rows)}
    if crosses:
        bounds.update(cuts(crosses.sizes(rows)[order], CROSSES_AT_ONCE))
    for start, end in pairwise(sorted(bounds)):
        plain = rows.take(places := order[start:end])
        visits = np.arange(len(places), dtype=np.int32)
        yield Piece(crosses(plain) if crosses else plain, visits, places, plain)


@contextmanager
def overflow_named() -> Iterator[None]:
    try:
        yield
    except NotFinite:
        raise InputError("The scores overflowed: values are extreme in size.") from None


def scored(
    batches: Iterable[Rows], reader: Reader, slots: Slots, task: Task, scorer: Scorer
) -> Iterator[tuple[Rows, np.ndarray]]:
    for batch in batches:
        for rows, *_ in pieces(batch, None, task, crosses_for(task.goal, reader)):
            with overflow_named():
                scores = scorer(Batch(slots.find(rows), True))
            yield rows, scores if rows.base is None else scores + rows.base[:, None]


def labelled(rows: Rows, task: Task, labels: Labels) -> Batch:
    """A row without a label gets no weight."""
    targets = task.targets(rows.labels, labels)
    weights = rows.shares if np.isnan(rows.labels).any() else rows.weights
    return Batch(rows, True).label(targets, weights).offset(rows.base)


def room_for(slots: Slots, task: Task, n_students: int = 1) -> int:
    """A student's width. It grows by halves, so that copying costs a few times its final size."""
    width = _SMALLEST_WIDTH
    while width < slots.width:
        width += width // 2
    refuse_beyond_memory(
        n_students * width * (64 + 32 * len(task.outputs)),
        f"A model of {slots.width:,} features for {len(task.outputs):,} classes"
        + f" and {n_students} candidates" * (n_students > 1),
        "A smaller -b makes features share weights.",
        InputError,
    )
    return width
