"""From a reader's rows to batches, for training and for prediction alike."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.engine.arrays import physical_memory
from hingeline.features.slots import Slots
from hingeline.files.students import Scorer
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.rows import Rows, most_rows

_SMALLEST_WIDTH = 64


class Piece(NamedTuple):
    rows: Rows  # which still have keys
    order: np.ndarray  # in which to visit them
    places: np.ndarray  # where each visit's row stood in the whole


def pieces(rows: Rows, order: np.ndarray | None, task: Task) -> Iterator[Piece]:
    """The rows in that order, or in their own, so few at a time that their scores are small."""
    order = np.arange(len(rows), dtype=np.int32) if order is None else order
    if len(rows) <= (height := most_rows(len(task.outputs))):
        yield Piece(rows, order, order)
        return
    for start in range(0, len(rows), height):
        places = order[start : start + height]
        yield Piece(rows.take(places), np.arange(len(places), dtype=np.int32), places)


def scored(
    batches: Iterable[Rows], slots: Slots, task: Task, scorer: Scorer
) -> Iterator[tuple[Rows, np.ndarray]]:
    for batch in batches:
        for rows, _, _ in pieces(batch, None, task):
            scores = scorer(Batch(slots.find(rows), True))
            yield rows, scores if rows.base is None else scores + rows.base[:, None]


def labelled(rows: Rows, task: Task, labels: Labels) -> Batch:
    """A row without a label gets no weight."""
    targets = task.targets(rows.labels, labels)
    weights = rows.shares if np.isnan(rows.labels).any() else rows.weights
    return Batch(rows, True).label(targets, weights).offset(rows.base)


def room_for(slots: Slots, task: Task) -> int:
    """A student's width. It grows by halves, so that copying costs a few times its final size."""
    width = _SMALLEST_WIDTH
    while width < slots.width:
        width += width // 2
    if (needed := width * (64 + 32 * len(task.outputs))) > physical_memory():
        raise InputError(
            f"{slots.width:,} features for {len(task.outputs):,} classes need "
            f"{needed / 1e9:.0f} GB, more than there is. A smaller -b makes features share weights."
        )
    return width
