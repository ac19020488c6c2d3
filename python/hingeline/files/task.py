"""What the labels ask for: regression, classes or lists of them; and the lanes that follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hingeline._core import winners
from hingeline.engine.losses import CLASSIFICATION_LOSSES, Loss, make_loss
from hingeline.engine.problem import make_lanes
from hingeline.engine.settings import Objective, Settings
from hingeline.files.options import Goal
from hingeline.io.errors import InputError, shortlist, shown
from hingeline.io.labels import MOST_CLASSES, Labels

MOST_INFERRED_CLASSES = 20  # more whole numbers than this are taken for a quantity
_WITH_EPSILON = {"huber": 0.1, "epsilon_insensitive": 0.0, "squared_epsilon_insensitive": 0.0}


def new_labels(goal: Goal) -> Labels:
    kind = {"regression": "numbers", "multilabel": "lists"}.get(goal.task or "")
    alike = {None: "refuse", "loose": "merge", "exact": "keep"}[goal.label_spelling]
    alike = "keep" if goal.task == "multilabel" else alike
    return Labels(kind, goal.task == "classification", alike)


def list_members(spelling: str) -> list[str]:
    return [member for part in spelling.split(",") if (member := part.strip())]


def _look_like_classes(labels: Labels, n_rows: int) -> bool:
    count, whole = len(labels.spellings), all(map(float.is_integer, labels.spellings))
    few = count == 2 or (whole and count <= min(MOST_INFERRED_CLASSES, max(n_rows / 2, 1)))
    return few and not labels.many


@dataclass(frozen=True)
class Task:
    goal: Goal
    kind: str
    loss_name: str
    like_vw: bool  # trained on Vowpal Wabbit text, whose conventions it follows
    inferred: bool  # from numbers that looked like classes
    # Sorted. Regression has classes too, while it has met exactly two numbers.
    classes: tuple[str, ...] = ()
    values: tuple[float, ...] = ()  # of the classes, unless these are members of lists

    @classmethod
    def decide(cls, goal: Goal, labels: Labels, n_rows: int, like_vw: bool, exact: bool) -> Self:
        """`like_vw` takes numbers for quantities, unless an option says otherwise."""
        loss, numbers = goal.loss_function, labels.kind == "numbers"
        wants_classes = loss in CLASSIFICATION_LOSSES or goal.oaa or goal.probabilities
        if goal.task or labels.kind == "lists":
            kind, inferred = goal.task or "multilabel", False
        elif wants_classes or not numbers or (goal.binary and (exact or goal.ksvm)):
            kind, inferred = "classification", False
        elif loss or goal.log_target or (like_vw and not exact and not goal.ksvm):
            kind, inferred = "regression", False
        else:
            inferred = _look_like_classes(labels, n_rows)
            kind = "classification" if inferred else "regression"

        if goal.ksvm and (
            kind == "multilabel" or loss not in (None, "hinge", "epsilon_insensitive")
        ):
            raise InputError("--ksvm has the hinge and epsilon_insensitive losses, and no lists.")
        if kind == "regression":
            loss = loss or ("epsilon_insensitive" if exact or goal.ksvm else "squared_error")
            if wants_classes:
                raise InputError("Regression takes no --oaa, --probabilities or loss for classes.")
        else:
            loss = loss or (
                "log_loss" if goal.probabilities else "squared_hinge" if exact else "hinge"
            )
            if goal.log_target or loss not in (*CLASSIFICATION_LOSSES, "squared_error"):
                option = "--log-target" if goal.log_target else f"The loss {loss}"
                raise InputError(f"{option} is for regression, but the labels are classes.")
            if kind == "multilabel" and (loss == "multinomial" or goal.oaa):
                raise InputError(
                    "--oaa and the multinomial loss need one label in a row, not lists."
                )
        if goal.epsilon is not None and loss not in _WITH_EPSILON:
            raise InputError(f"--epsilon does not apply to the loss {loss}.")
        return cls(goal, kind, loss, like_vw, inferred).following(labels)

    def following(self, labels: Labels) -> Self:
        """With the classes that the labels now have."""
        if self.kind == "multilabel":
            members = {part for word in labels.spellings.values() for part in list_members(word)}
            if len(members) > MOST_CLASSES:
                raise InputError(f"The lists have more labels than the limit of {MOST_CLASSES:,}.")
            by_size = all(map(str.isdigit, members))
            return replace(
                self, classes=tuple(sorted(members, key=lambda m: (by_size * len(m), m)))
            )
        numbers = labels.kind == "numbers"
        values = sorted(labels.spellings, key=lambda v: v if numbers else labels.spellings[v])
        if self.kind == "regression":
            values = values if len(values) == 2 and not self.goal.log_target else []
        elif labels.many or (self.inferred and not _look_like_classes(labels, 1 << 60)):
            cause = (
                "The first labels looked like classes, but later ones do not"
                if self.inferred
                else f"The labels are more than the limit of {MOST_CLASSES:,} classes"
            )
            raise InputError(f"{cause}. Give --task regression or --task classification.")
        elif len(values) > 2 and not self.goal.task and not all(map(float.is_integer, values)):
            odd = next(labels.spellings[value] for value in values if not value.is_integer())
            raise InputError(
                f"The options ask for classes, but labels such as {shown(odd)} look like "
                "quantities. If they are classes, give --task classification."
            )
        if len(values) > (self.goal.oaa or MOST_CLASSES):
            raise InputError(f"--oaa says {self.goal.oaa} classes, but there are {len(values)}.")
        classes = tuple(labels.spellings[value] for value in values)
        if classes == self.classes:
            return self
        return replace(self, classes=classes, values=tuple(values))

    def check_complete(self) -> None:
        if self.kind == "classification" and len(self.classes) < 2:
            raise InputError(f"All labels are {shown(self.classes[0])}; two classes are needed.")
        if self.goal.binary and (len(self.classes) != 2 or self.kind == "multilabel"):
            raise InputError("--binary needs exactly two labels.")

    # ---- Lanes ----

    @cached_property
    def outputs(self) -> range:
        """The class that each lane takes as positive. A lone class may yet get a partner."""
        if self.kind == "regression":
            return range(1)
        if self.kind == "multilabel" or self.goal.oaa or len(self.classes) > 2:
            return range(len(self.classes))
        return range(1) if len(self.classes) == 1 and self.values[0] > 0 else range(1, 2)

    @property
    def lanes(self) -> np.ndarray:
        return make_lanes(self.outputs)

    @property
    def has_one_lane(self) -> bool:
        return len(self.outputs) == 1 and self.kind != "multilabel"

    def lanes_from(self, old: "Task") -> tuple[np.ndarray, np.ndarray]:
        """The sources and signs that turn an earlier task's lanes into these."""
        lanes = {old.classes[c]: k for k, c in enumerate(old.outputs) if c < len(old.classes)}

        def origin(name: str) -> tuple[int, float]:
            if name in lanes:
                return lanes[name], 1
            if name in old.classes:
                return 0, -1
            return 0, (-1 if lanes else 1) if self.has_one_lane else 0

        sources, signs = np.array([origin(self.classes[c]) for c in self.outputs], float).T
        halved = self.loss.couples_lanes and old.has_one_lane  # that lane was a difference of two
        return sources.astype(np.intp), signs / (2 if halved else 1)

    @cached_property
    def loss(self) -> Loss:
        goal, name = self.goal, self.loss_name
        epsilon = _WITH_EPSILON.get(name, 0.0) if goal.epsilon is None else goal.epsilon
        name = "log_loss" if name == "multinomial" and self.has_one_lane else name
        return make_loss(name, epsilon, 0.5 if goal.quantile_tau is None else goal.quantile_tau)

    @cached_property
    def settings(self) -> Settings:
        goal = self.goal
        objective = Objective(self.loss, goal.l1 or 0.0, goal.l2 or 0.0, not goal.noconstant)
        return Settings(objective, "auto", 1, None)

    # ---- Targets and answers ----

    def targets(self, values: np.ndarray, labels: Labels) -> np.ndarray:
        """As a batch takes them. Those of rows without a label are of no meaning."""
        if self.kind == "classification":
            order = np.argsort(self.values).astype(np.int32)
            return order.take(np.searchsorted(self.values, values, sorter=order), mode="clip")
        if self.kind == "multilabel":
            lists, rows = np.unique(values, return_inverse=True)
            signs, codes = np.full((len(lists), len(self.classes)), -1.0), self.codes
            for signs_of_list, value in zip(signs, lists.tolist(), strict=True):
                members = list_members(labels.spellings.get(value, ""))
                signs_of_list[[codes[member] for member in members if member in codes]] = 1
            return signs[rows]
        values = np.where(np.isnan(values), 0.0, values)
        if self.goal.log_target and values.min() <= -1:
            raise InputError(f"--log-target needs labels above -1, but one is {values.min():g}.")
        values = np.log1p(values) if self.goal.log_target else values
        if self.loss_name == "poisson" and values.min() < 0:
            raise InputError(
                f"The Poisson loss needs labels from 0 up, but one is {values.min():g}."
            )
        return values

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.classes)}

    def quantities(self, scores: np.ndarray) -> np.ndarray:
        """Regression's predictions."""
        with np.errstate(over="ignore"):
            means = (
                np.exp(scores[:, 0]) if self.loss_name == "poisson" else self.clipped(scores)[:, 0]
            )
            return np.expm1(means) if self.goal.log_target else means

    @property
    def bounds(self) -> tuple[float, float]:
        """Vowpal Wabbit's default, regression on two labels, never predicts beyond them."""
        if self.kind == "regression" and self.predicts_classes and self.loss_name != "poisson":
            return self.values[0], self.values[1]
        return -np.inf, np.inf

    def clipped(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self.bounds)

    @property
    def predicts_classes(self) -> bool:
        by_default = self.like_vw and not self.goal.task
        return self.kind != "regression" or bool(self.classes and (by_default or self.goal.binary))

    def choices(self, scores: np.ndarray) -> np.ndarray:
        """The codes of the predicted classes or, for lists, a mask of them."""
        if self.kind == "multilabel":
            return scores > 0
        if self.kind == "regression":
            return (self.quantities(scores) > sum(self.values) / 2).astype(np.intp)
        if len(self.classes) > 1:
            return winners(scores)
        return (scores[:, 0] > 0) ^ (self.outputs[0] == 0)

    @property
    def counts_errors(self) -> bool:
        return not self.has_one_lane or (self.goal.binary and len(self.classes) == 2)

    def costs(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """What progressive validation and hold-out report by row, in Vowpal Wabbit's units."""
        if self.counts_errors:
            return self.errors(scores, targets)
        y = targets if self.kind == "regression" else self.signs(targets)
        losses = self.loss.apply("value", y, self.clipped(scores)[:, 0])
        return 2 * losses if self.loss_name == "squared_error" else losses

    def errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The wrong labels in each row."""
        wrong = self.choices(scores) != self.codes_of(targets)
        return wrong.sum(axis=1, dtype=float) if wrong.ndim == 2 else wrong.astype(float)

    def signs(self, codes: np.ndarray) -> np.ndarray:
        return (codes == self.outputs[0]) * 2.0 - 1

    def codes_of(self, targets: np.ndarray) -> np.ndarray:
        if self.kind == "classification":
            return targets
        return targets > (0 if self.kind == "multilabel" else sum(self.values) / 2)

    @property
    def cost_name(self) -> str:
        if self.counts_errors:
            return "wrong labels" if self.kind == "multilabel" else "error rate"
        name = self.loss_name.replace("_", " ")
        return name if name.endswith(("loss", "error")) else f"{name} loss"

    def describe(self) -> str:
        names = shortlist(self.classes, 12)
        if self.kind != "regression":
            what = f"{self.kind.capitalize()} with {len(self.classes)} classes ({names})"
        elif self.classes:
            what = f"Regression on two labels ({names}), which also classifies"
        else:
            what = "Regression" + " on log(1 + target)" * self.goal.log_target
        return f"{what}; loss {self.loss_name}." + " (--task overrides.)" * self.inferred
