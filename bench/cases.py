"""The problems that the solvers are held to."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp

from bench.datasets import HELD_BACK, SPARSE, TASKS, Matrix, load

SHIFT = 1e6  # what the "shifted" variation adds to column 0


@dataclass(frozen=True)
class Case:
    dataset: str
    loss: str  # a key of bench.objective.LOSSES; epsilon is 0
    alpha: float | None = 1e-4  # None is C = 1, that is 1 / n; for one_class this is nu
    l1_ratio: float = 0.0
    intercept: Literal["free", "penalised", "none"] = "free"
    variation: Literal["", "scaled", "shifted"] = ""

    @property
    def name(self) -> str:
        strength = "nu" if self.loss == "one_class" else "alpha"
        parts = [
            self.dataset,
            self.loss,
            "C=1" if self.alpha is None else f"{strength}={self.alpha:g}",
            f"l1={self.l1_ratio:g}" if self.l1_ratio else "",
            "" if self.intercept == "free" else f"intercept={self.intercept}",
            self.variation,
        ]
        return ",".join(filter(None, parts))

    @property
    def held_back(self) -> bool:
        return self.dataset in HELD_BACK

    def alpha_for(self, n_rows: int) -> float:
        return 1 / n_rows if self.alpha is None else self.alpha

    def data(self) -> tuple[Matrix, np.ndarray]:
        dataset = load(self.dataset)
        X = dataset.X
        if self.variation == "scaled":
            factors = column_factors(X.shape[1])
            if sp.issparse(X):
                X.data *= factors[X.indices]
            else:
                X *= factors
        elif self.variation == "shifted":
            X[:, 0] += SHIFT
        return X, dataset.y


def column_factors(n_columns: int) -> np.ndarray:
    """The factors of the "scaled" variation, log-uniform from 1e-6 to 1e6."""
    return 10 ** np.random.default_rng(0).uniform(-6, 6, n_columns)


def _sgd(name: str) -> Case:
    return Case(name, "squared_error" if TASKS[name] == "regression" else "hinge")


def _svm(name: str) -> Case:
    loss = "epsilon_insensitive" if TASKS[name] == "regression" else "squared_hinge"
    return Case(name, loss, alpha=None)


def _variations(case: Case, *l1_ratios: float) -> list[Case]:
    varied = [replace(case, alpha=alpha) for alpha in (1e-6, 1e-2, 1.0)]
    varied += [replace(case, l1_ratio=l1_ratio) for l1_ratio in l1_ratios]
    if case.dataset not in SPARSE:
        varied += [replace(case, variation="scaled"), replace(case, variation="shifted")]
    return varied


_EASY = [name for name in TASKS if name != "mnist-raw-binary"]
# The large multiclass sets are varied in their binary forms only, to keep the cost down.
_UNVARIED = ("covertype", "covertype-std", "covertype-std-binary", "mnist", "20news")
_VARIED = [name for name in _EASY if name not in _UNVARIED]

SGD_DEFAULTS = [_sgd(name) for name in _EASY]
SVM_DEFAULTS = [_svm(name) for name in _EASY]
LIBLINEAR_RACES = [replace(case, intercept="penalised") for case in SVM_DEFAULTS] + [
    Case(name, "hinge", None, intercept="penalised")
    for name in _EASY
    if TASKS[name] == "classification"
]
SGD_VARIATIONS = [case for name in _VARIED for case in _variations(_sgd(name), 1.0, 0.15)]
SVM_VARIATIONS = [case for name in _VARIED for case in _variations(_svm(name), 1.0)]
LOGISTIC = [
    Case(name, "log_loss")
    for name in ("adult", "covertype-binary", "a9a", "w8a", "imdb", "kdd", "mammography", "bank")
]
ONE_CLASS = [
    Case(name, "one_class", nu)
    for name in ("adult", "a9a", "letter", "boston", "california", "higgs")
    for nu in (0.1, 0.5)
]
HARD = [
    _sgd("mnist-raw-binary"),
    _svm("mnist-raw-binary"),
    Case("imdb", "hinge", variation="scaled"),
    Case("imdb", "hinge", 1e-5, l1_ratio=1.0),
]

GROUPS = {
    "sgd": SGD_DEFAULTS,
    "svm": SVM_DEFAULTS,
    "logistic": LOGISTIC,
    "one-class": ONE_CLASS,
    "sgd-variations": SGD_VARIATIONS,
    "svm-variations": SVM_VARIATIONS,
    "races": LIBLINEAR_RACES,
    "hard": HARD,
}
ALL = [case for group in GROUPS.values() for case in group]
