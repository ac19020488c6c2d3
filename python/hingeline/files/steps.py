"""From a feed's rows to batches that the learner can take as they are."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.features.slots import Slots
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.rows import Rows, most_rows

_SMALLEST_WIDTH = 64


class Step(NamedTuple):
    batch: Batch
    order: np.ndarray


def labelled(rows: Rows, task: Task, labels: Labels) -> Batch:
    """A row without a label gets no weight."""
    weights, unlabelled = rows.weights, np.isnan(rows.labels)
    if unlabelled.any():
        weights = np.where(unlabelled, 0.0, 1.0 if weights is None else weights)
    try:
        batch = Batch(rows, True)
    except TypeError:
        raise InputError("The cache is damaged. -k rebuilds it.") from None
    return batch.label(task.targets(rows.labels, labels), weights).offset(rows.base)


def steps(rows: Rows, order: np.ndarray, task: Task, labels: Labels) -> Iterator[Step]:
    """Between them, they visit the rows in that order."""
    n_lanes = len(task.outputs)
    if len(rows) <= most_rows(n_lanes):
        yield Step(labelled(rows, task, labels), order)
        return
    for piece in rows.pieces(n_lanes, order):
        yield Step(labelled(piece, task, labels), np.arange(len(piece), dtype=np.int32))


def room_for(slots: Slots, task: Task) -> int:
    """The learner's width. It grows by halves, so that copying costs a few times its final size."""
    width = _SMALLEST_WIDTH
    while width < slots.width:
        width += width // 2
    needed = width * (64 + 32 * len(task.outputs))
    if needed > _memory():
        raise InputError(
            f"{slots.width:,} features for {len(task.outputs):,} classes need "
            f"{needed / 1e9:.0f} GB, more than there is. A smaller -b makes features share weights."
        )
    return width


def _memory() -> Any:
    sysconf = getattr(os, "sysconf", None)
    return sysconf("SC_PAGE_SIZE") * sysconf("SC_PHYS_PAGES") if sysconf else np.inf
