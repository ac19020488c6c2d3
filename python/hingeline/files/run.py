"""The state of a run of `train`: all that a checkpoint holds, and that becomes the model."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from hingeline.features.slots import Slots
from hingeline.files.model import FileModel
from hingeline.files.progressive import Tally
from hingeline.files.students.kinds import Arrays, Student, kind_of
from hingeline.files.task import Task
from hingeline.io import model_file
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.soundness import check_fields, soundly
from hingeline.io.sources import Path


@dataclass
class Position:
    """How far a run has come. All are JSON values."""

    passes_before: int = 0  # of the model that it started from
    rows_before: int = 0
    passes: int = 0
    loads: int = 0  # of the present pass
    rows_read: int = 0  # in the first pass
    shards: int = 1  # the most threads that learn, which a resumed run keeps
    holdout_rows: int = 0
    holdout_losses: list[float] = field(default_factory=list)

    @property
    def best_pass(self) -> int:
        return int(np.argmin(self.holdout_losses)) + 1


@dataclass
class Reading:
    """What the reading side knew at some moment. It runs ahead, and may know more by now."""

    reader_state: dict[str, Any]
    labels: Labels
    keys: np.ndarray
    n_skipped: int


@dataclass
class Run:
    rows_key: str  # a digest of what decides the rows that are learnt
    key: str  # and of all that a resumed run must share with this one
    slots: Slots = field(default_factory=Slots)
    task: Task | None = None  # None before the first label
    student: Student | None = None
    best: Arrays = field(default_factory=dict)  # the student's, after its best pass on a hold-out
    position: Position = field(default_factory=Position)
    tally: Tally = field(default_factory=Tally)

    def start_from(self, model: FileModel) -> None:
        self.slots, self.task = Slots(model.slots.keys), model.task
        with soundly("The file of the earlier model"):
            kind = kind_of(model.task.goal)
            self.student = kind.restored(model.arrays, model.task, model.slots.width)
        self.position = Position(model.summary["passes"], model.summary["rows_learnt"])

    def resume(self, path: Path) -> None:
        content, arrays = model_file.read(path)
        if content.get("run", {}).get("key") != self.key:
            raise InputError(
                f"{path} is not a checkpoint of these files and options. To train on from it, "
                "give it to -i; to start afresh, leave out --resume."
            )
        with soundly(path):
            self.start_from(FileModel.unpack(content, arrays))
            self.position = Position(**content["run"]["position"])
            self.tally = Tally(**content["run"]["tally"])
            check_fields(self.position)
            check_fields(self.tally)
        self.best = model_file.from_section(arrays, "best")

    def checkpoint(self, path: Path, reading: Reading) -> None:
        assert self.student is not None
        arrays = self.student.arrays(len(reading.keys))
        content, arrays = self.model(reading, arrays, self.position.passes).pack()
        content["run"] = {
            "key": self.key,
            "position": asdict(self.position),
            "tally": asdict(self.tally),
        }
        model_file.write(path, content, arrays | model_file.section("best", self.best))

    def result(self, reading: Reading) -> FileModel:
        if self.best:
            return self.model(reading, self.best, self.position.best_pass)
        assert self.student is not None
        return self.model(reading, self.student.arrays(len(reading.keys)), self.position.passes)

    def model(self, reading: Reading, arrays: Arrays, n_passes: int) -> FileModel:
        task, position, tally = self.task, self.position, self.tally
        assert task is not None
        summary: dict[str, Any] = {
            "rows": position.rows_read,
            "rows_learnt": position.rows_before + tally.rows,
            "passes": position.passes_before + n_passes,
            "skipped_lines": reading.n_skipped,
            "rows_key": self.rows_key,
            "measure": task.cost_name,
        }
        if tally.rows:
            summary["progressive_loss"] = tally.loss
            summary["constant_loss"] = tally.constant_loss(task)
        if position.holdout_losses:
            summary["holdout_rows"] = position.holdout_rows
            summary["holdout_loss"] = min(position.holdout_losses)
        slots = Slots(reading.keys)
        return FileModel(reading.reader_state, reading.labels, task, slots, arrays, summary)
