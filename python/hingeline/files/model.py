"""A model that was trained on files, and knows how to read more of them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from hingeline.engine.problem import Weights
from hingeline.features.slots import Slots
from hingeline.files import inspection, soundness
from hingeline.files.evaluation import Evaluation
from hingeline.files.options import Goal, grouped
from hingeline.files.outputs import Outputs, Writer, probabilities
from hingeline.files.steps import scored
from hingeline.files.students.kinds import Arrays, Scorer, kind_of
from hingeline.files.task import Task
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.formats import restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.rows import Reader, Rows
from hingeline.io.soundness import check_form, within
from hingeline.io.sources import Path, Paths, find_sources


def _is_paths(data: Any) -> bool:
    if isinstance(data, Iterator):  # as from Path.glob
        return True
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike)


@dataclass(eq=False, repr=False)
class FileModel:
    """What `hingeline.files.train` returns, and `hingeline.load` for a model of the command line.

    Its methods take `data`: a path, a glob, a list of those, or "-" for stdin; a pandas, Polars or
    Arrow table if it was trained on tables; a matrix if on svmlight files. Their other keyword
    arguments say how a file is written, as in `train`: `header`, `separator`, `missing` and so on.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted: numbers if that loses none of their spelling, and otherwise strings.
    summary : dict
        What training measured: rows, passes, progressive and hold-out loss.
    history : list of dict
        The rows of the tables that `train` prints, by their headings. A model file lacks them.
    """

    reader_state: dict[str, Any]
    labels: Labels
    task: Task
    slots: Slots
    arrays: Arrays  # the student's
    summary: dict[str, Any]
    names: dict[int, str] = field(default_factory=dict)  # of some hashed keys
    history: list[dict[str, float]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<FileModel for {self.reader_state['format']} files. {self.task.describe()}>"

    @property
    def classes_(self) -> np.ndarray:
        words = self.task.classes
        if self.task.kind == "multilabel" or self.labels.kind == "numbers":
            for kind in int, float:
                with suppress(ValueError):
                    if all(str(kind(word)) == word.removeprefix("+") for word in words):
                        return np.array([kind(word) for word in words])
        return np.array(words)

    @property
    def weights(self) -> Weights | None:
        """Those of the linear term, by slot, if the model has one."""
        linear = "coef" in self.arrays
        return Weights(self.arrays["coef"], self.arrays["intercept"]) if linear else None

    @cached_property
    def _scorer(self) -> Scorer:
        return kind_of(self.task.goal).scorer(self.arrays, self.task)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.unpack, self.pack()

    def _reader(self, options: dict[str, Any]) -> Reader:
        return restored_reader(self.reader_state, *grouped(options, Layout))

    def _scored(
        self, data: Any, reader: Reader, labels: Labels | None
    ) -> Iterator[tuple[Rows, np.ndarray]]:
        if _is_paths(data):
            batches = reader.read(find_sources(data), labels, learn=False)
        else:
            batches = reader.read_data(data, labels)
        return scored(batches, reader, self.slots, self.task, self._scorer)

    def _scores(self, data: Any, options: dict[str, Any]) -> np.ndarray:
        parts = [scores for _, scores in self._scored(data, self._reader(options), None)]
        return np.concatenate([np.empty((0, len(self.task.outputs))), *parts])

    def decision_function(self, data: Any, **layout: Any) -> np.ndarray:
        """Score each row.

        Parameters
        ----------
        data : paths, table or matrix
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        scores : ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        scores = self._scores(data, layout)
        return scores[:, 0] if self.task.has_one_lane else scores

    def predict(self, data: Any, **layout: Any) -> np.ndarray:
        """Predict each row's class, its quantity, or a 0/1 mask of its labels.

        Parameters
        ----------
        data : paths, table or matrix
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        y : ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        task, scores = self.task, self._scores(data, layout)
        if task.kind == "multilabel":
            return task.choices(scores).astype(np.int64)
        if not task.predicts_classes:
            return task.quantities(scores)
        return self.classes_[task.choices(scores)] if len(scores) else self.classes_[:0]

    def predict_proba(self, data: Any, **layout: Any) -> np.ndarray:
        """Give each class a probability. This needs a logistic, multinomial or modified Huber loss.

        Parameters
        ----------
        data : paths, table or matrix
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
        """
        return probabilities(self.task, self._scores(data, layout))

    def evaluate(
        self, data: Any, *, allow_unseen_labels: bool = False, **layout: Any
    ) -> dict[str, Any]:
        """Measure the model on labelled rows, as `hingeline eval` does.

        Parameters
        ----------
        data : paths, table or matrix
        allow_unseen_labels : bool, default=False
            Count a label that the model does not know as an error, instead of refusing it.
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        figures : dict
            "rows", then "accuracy" or "rmse", and more, such as "roc_auc" for two classes.
        """
        reader = self._reader(layout)
        evaluation = Evaluation(self.task, self.labels, allow_unseen_labels)
        for rows, scores in self._scored(data, reader, evaluation.labels):
            evaluation.add(rows, scores)
        return evaluation.result() | _skipped(reader)

    def write_predictions(
        self,
        paths: Paths,
        predictions: Path | None = "-",
        *,
        raw_predictions: Path | None = None,
        form: str | None = None,
        link: str | None = None,
        binary: bool = False,
        evaluate: bool = False,
        allow_unseen_labels: bool = False,
        **layout: Any,
    ) -> dict[str, Any]:
        """Write a line for each row, in constant memory, as `hingeline predict` does.

        Parameters
        ----------
        paths : paths
        predictions, raw_predictions : path or None
            "-" is stdout. Raw predictions are the scores, without any link.
        form : "labels", "scores", "probabilities" or None
            By default labels, or for one score on Vowpal Wabbit input, that score.
        link : "identity", "logistic", "glf1", "poisson" or None
        binary : bool, default=False
            Write the nearer of two labels.
        evaluate, allow_unseen_labels : bool, default=False
            Also return what `evaluate` would, if any row has a label.
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        figures : dict
        """
        reader, sources, task = self._reader(layout), find_sources(paths), self.task
        check_outputs([predictions, raw_predictions], sources)
        if binary and len(task.classes) != 2:
            raise InputError("--binary needs a model of exactly two labels.")
        evaluation, count = Evaluation(task, self.labels, allow_unseen_labels), 0
        batches = reader.read(sources, evaluation.labels if evaluate else None, learn=False)
        with ExitStack() as stack:
            outputs = Outputs(predictions, raw_predictions)
            writer = Writer(outputs, stack, form, link, binary)
            for rows, scores in scored(batches, reader, self.slots, self.task, self._scorer):
                writer.write(task, scores, rows.tags)
                count += len(rows)
                if evaluate:
                    evaluation.add(rows, scores)
        figures = evaluation.result() if evaluation.sums["weight"] else {"rows": count}
        return figures | _skipped(reader)

    def write_weights(self, path: Path, paths: Paths = (), **layout: Any) -> None:
        """Write lines of `name:index:weight`, as `--invert_hash` does.

        Parameters
        ----------
        path : path
        paths : paths, default=()
            Files in which to look for the names of hashed features.
        **layout
            How the files are written, as in `train`.
        """
        sources = find_sources(paths) if paths else []
        check_outputs([path], sources)
        inspection.write_weights(self, self._reader(layout), sources, path)

    def inspect(self, paths: Paths = (), top: int = 10, **layout: Any) -> dict[str, Any]:
        """Report the settings, largest weights and hash load, as `hingeline inspect` does.

        Parameters
        ----------
        paths : paths, default=()
            Files in which to look for the names of hashed features. The model itself knows those
            that stood near the start of its training data.
        top : int, default=10
            Weights to list for each class.
        **layout
            How the files are written, as in `train`.

        Returns
        -------
        report : dict
        """
        return inspection.report(
            self, self._reader(layout), find_sources(paths) if paths else [], top
        )

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The content and the tensors of its model file."""
        content = {
            "kind": "files",
            "reader": self.reader_state,
            "labels": self.labels.state(),
            "task": asdict(self.task),
            "summary": self.summary,
            "names": list(self.names.items()),
        }
        return content, self.arrays | {"keys": self.slots.keys}

    @classmethod
    def unpack(cls, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """Check and rebuild a model.

        Parameters
        ----------
        content, arrays : dict
            As from `pack`.
        """
        check_form(content, soundness.FORM)
        with within("goal"):
            parts = content["task"] | {"goal": Goal(**content["task"]["goal"])}
        task = Task(**parts | {name: tuple(parts[name]) for name in ("classes", "values")})
        labels, slots = Labels.from_state(content["labels"]), Slots(arrays["keys"])
        own = {name: a for name, a in arrays.items() if name.split(".")[0] not in ("keys", "best")}
        summary, names = content["summary"], dict(content["names"])
        model = cls(content["reader"], labels, task, slots, own, summary, names)
        soundness.check(model)
        return model


def _skipped(reader: Reader) -> dict[str, int]:
    return {"skipped_lines": reader.n_skipped} if reader.n_skipped else {}
