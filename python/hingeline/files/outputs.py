"""Predictions as lines of text: one for each row, with the row's tag."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from hingeline.engine import probabilities as rules
from hingeline.files.options import LINKS, require_one_of
from hingeline.files.task import Task
from hingeline.io.atomic import writing
from hingeline.io.errors import InputError
from hingeline.io.sources import Path
from hingeline.io.writing import number_lines, side_by_side, split

FORMS = ("labels", "scores", "probabilities")


@dataclass(frozen=True)
class Outputs:
    """Where predictions go. "-" is stdout."""

    predictions: Path | None = None
    raw_predictions: Path | None = None


def probabilities(task: Task, scores: np.ndarray) -> np.ndarray:
    if task.loss_name not in rules.LOSSES:
        raise InputError(
            f"A model with the loss {task.loss_name} gives no probabilities. Train it with "
            "--loss_function logistic."
        )
    scores = scores[:, 0] if task.has_one_lane else scores
    return rules.estimate(task.loss_name, scores, task.kind == "multilabel")


def _linked(link: str | None, scores: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        if link == "logistic":
            return 1 / (1 + np.exp(-scores))
        if link == "poisson":
            return np.exp(scores)
    return np.tanh(scores / 2) if link == "glf1" else scores


def _one_line(label: str) -> bytes:
    return label.encode(errors="surrogateescape").replace(b"\n", b"\\n").replace(b"\r", b"\\r")


class Writer:
    def __init__(
        self,
        outputs: Outputs,
        stack: ExitStack,
        form: str | None = None,
        link: str | None = None,
        binary: bool = False,
    ):
        require_one_of("form", form, FORMS)
        require_one_of("link", link, LINKS)
        self.form, self.link, self.binary = form, link, binary
        self.main, self.raw = (
            None if path is None else stack.enter_context(writing(path))
            for path in (outputs.predictions, outputs.raw_predictions)
        )

    def write(self, task: Task, scores: np.ndarray, tags: bytes | None) -> None:
        if self.main:
            _write_tagged(self.main, self._lines(task, scores), tags)
        if self.raw:
            _write_tagged(self.raw, _numbers(task, scores), tags)

    def _lines(self, task: Task, scores: np.ndarray) -> bytes:
        goal = task.goal
        link, binary = self.link or goal.link, self.binary or (goal.binary and not self.link)
        if self.form or self.binary or self.link:
            form = self.form or ("labels" if binary else "scores")
        elif goal.probabilities:
            form = "probabilities"
        else:
            numbers = (task.like_vw or link) and task.has_one_lane and not goal.log_target
            form = "scores" if numbers and not binary else "labels"
        if form == "probabilities" and len(task.classes) == 1:  # so far, in a stream
            return _numbers(task, np.ones((len(scores), 1)), paired=True)
        if form == "probabilities":
            return _numbers(task, probabilities(task, scores))
        if form == "scores":
            return _numbers(task, _linked(link, task.clipped(scores)))
        if not (task.predicts_classes or (binary and task.classes)):
            return number_lines(task.quantities(scores))
        names, choices = np.array(list(map(_one_line, task.classes)), object), task.choices(scores)
        if task.kind == "multilabel":
            return side_by_side([b",".join(names[mask]) for mask in choices])
        return b"\n".join([*names.take(choices, mode="clip").tolist(), b""])


def _numbers(task: Task, values: np.ndarray, paired: bool = False) -> bytes:
    """One number by itself, and several as `class:number` pairs."""
    if values.shape[1] == 1 and not paired:
        return number_lines(values)
    names = enumerate(map(_one_line, task.classes))
    return number_lines(values, [b" " * (k > 0) + name + b":" for k, name in names])


def _write_tagged(file: IO[bytes], lines: bytes, tags: bytes | None) -> None:
    file.write(side_by_side(split(lines), split(tags)).replace(b" \n", b"\n") if tags else lines)
