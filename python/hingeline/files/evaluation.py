"""How well a model predicts labelled rows, from sums that take no memory to speak of."""

from collections import defaultdict
from typing import Any

import numpy as np

from hingeline.files import roc
from hingeline.files.task import Task, list_members
from hingeline.io.errors import InputError, shortlist, shown
from hingeline.io.labels import Labels, loosely
from hingeline.io.rows import Rows


class Evaluation:
    def __init__(self, task: Task, trained_on: Labels, allow_unseen_labels: bool):
        self.task, self.allow_unseen = task, allow_unseen_labels
        self.exactly = trained_on.alike == "keep"
        # Read as words, "1" and "1.0" can still be matched, and "x" be named as unseen.
        self.numeric = trained_on.kind == "numbers"
        kind = "words" if task.kind == "classification" and not self.numeric else trained_on.kind
        self.labels = Labels(kind, numbers_may_be_words=True, alike="keep")
        self.sums: dict[str, Any] = defaultdict(float)
        self.loose: dict[str, str] = {}
        self.unseen: set[str] = set()
        self.codes: dict[float, int] = {}
        self.first_label: float | None = None
        self.margins = roc.Scores(), roc.Scores()  # by class, if there are two

    def _code(self, value: float, word: str) -> int:
        """The class that a label stands for; one past the last if the model has never seen it."""
        task = self.task
        if task.kind == "multilabel":
            for member in set(list_members(word)) - task.codes.keys():
                self._unseen(member)
            return len(set(list_members(word)) - task.codes.keys())
        if self.numeric:
            return task.values.index(value) if value in task.values else self._unseen(word)
        if word in task.codes:
            return task.codes[word]
        alike = [name for name in task.classes if loosely(name) == loosely(word)]
        if len(alike) != 1 or self.exactly:
            return self._unseen(word)
        self.loose[word] = alike[0]
        return task.codes[alike[0]]

    def _unseen(self, word: str) -> int:
        if not self.allow_unseen:
            known = shortlist(map(shown, self.task.classes), 5)
            raise InputError(
                f"The model has never seen the label {shown(word)}; it knows {known}. "
                "--allow-unseen-labels counts such rows as errors."
            )
        self.unseen.add(word)
        return len(self.task.classes)

    def codes_for(self, values: np.ndarray) -> np.ndarray:
        """For lists, how many of each one's members are unseen."""
        distinct, rows = np.unique(values, return_inverse=True)
        for value in set(distinct.tolist()) - self.codes.keys():
            self.codes[value] = self._code(value, self.labels.spellings.get(value, f"{value:g}"))
        return np.array([self.codes[value] for value in distinct.tolist()], np.intp)[rows]

    def add(self, rows: Rows, scores: np.ndarray) -> None:
        task, sums, labelled = self.task, self.sums, ~np.isnan(rows.labels)
        sums["unlabelled"] += len(rows) - labelled.sum()
        values, scores = rows.labels[labelled], scores[labelled]
        if not len(values):
            return
        weights = np.ones(len(values)) if rows.weights is None else rows.weights[labelled]
        sums["rows"] += len(values)
        sums["weight"] += weights.sum()
        if task.kind == "multilabel":
            truth, chosen = task.targets(values, self.labels) > 0, task.choices(scores)
            wrong = (truth != chosen).sum(axis=1) + self.codes_for(values)
            sums["right"] += weights @ (wrong == 0)
            sums["wrong"] += weights @ wrong
            sums["found"] += weights @ (truth & chosen).sum(axis=1)
            return
        if task.classes:
            codes, chosen = self.codes_for(values), task.choices(scores)
            size = len(task.classes) + 1
            sums["true"] += np.bincount(codes, weights, size)
            sums["chosen"] += np.bincount(chosen, weights, size)
            sums["right"] += np.bincount(codes, weights * (codes == chosen), size)
        if len(task.classes) == 2:
            margins = scores[:, 0] if task.has_one_lane else scores[:, 1] - scores[:, 0]
            for code, kept in enumerate(self.margins):
                members = np.flatnonzero(codes == code)
                kept.add(margins[members], weights[members])
        if task.kind == "regression":
            self._add_errors(values, task.quantities(scores), weights)
        if not task.counts_errors:
            targets = task.targets(values, self.labels) if task.kind == "regression" else codes
            sums["loss"] += weights @ task.costs(scores, targets)

    def _add_errors(self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        # About the first label, so that a large mean does not swamp the variance.
        self.first_label = float(y[0]) if self.first_label is None else self.first_label
        with np.errstate(all="ignore"):
            logs = (np.log1p(np.maximum(predicted, 0)) - np.log1p(y)) ** 2
            parts = {"square": (predicted - y) ** 2, "absolute": np.abs(predicted - y)}
            parts |= {"y": y - self.first_label, "yy": (y - self.first_label) ** 2}
            for name, amounts in (parts | {"log": np.where(y < 0, np.nan, logs)}).items():
                self.sums[name] += weights @ amounts

    def result(self) -> dict[str, Any]:
        task, sums, weight = self.task, self.sums, self.sums["weight"]
        if not weight > 0:
            raise InputError("There is no labelled row to evaluate on.")
        figures = {"accuracy": np.sum(sums["right"]) / weight} if task.classes else {}
        if task.kind == "multilabel":
            figures["hamming_loss"] = sums["wrong"] / weight / len(task.classes)
            figures["micro_f1"] = 2 * sums["found"] / (2 * sums["found"] + sums["wrong"] or 1)
        elif task.classes:
            present, sizes = sums["true"] > 0, sums["true"] + sums["chosen"]
            figures["balanced_accuracy"] = np.mean(sums["right"][present] / sums["true"][present])
            figures["macro_f1"] = np.mean(2 * sums["right"][sizes > 0] / sizes[sizes > 0])
            figures["roc_auc"] = roc.area(*self.margins)
        if task.kind == "regression":
            figures["rmse"] = np.sqrt(sums["square"] / weight)
            figures["mae"] = sums["absolute"] / weight
            figures["rmsle"] = np.sqrt(sums["log"] / weight)
            if (spread := sums["yy"] - sums["y"] ** 2 / weight) > 0:
                figures["r2"] = 1 - sums["square"] / spread
        if "loss" in sums:
            figures["loss"] = sums["loss"] / weight
        remarks = {"unlabelled_rows": int(sums["unlabelled"]), "labels_matched_loosely": self.loose}
        remarks["unseen_labels"] = sorted(self.unseen)
        return (
            {"rows": int(sums["rows"])}
            | {name: float(value) for name, value in figures.items() if not np.isnan(value)}
            | {name: value for name, value in remarks.items() if value}
        )
