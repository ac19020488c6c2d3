"""A covering sample of calls, sizes, layouts and labels, and the data for each."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from bench.datasets import load, yeast

SIZES = 100, 10_000, 1_000_000
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "CSR": sparse.csr_matrix,
    "CSC": sparse.csc_matrix,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "Polars": lambda X: pl.DataFrame(np.asfortranarray(X)),
}
_TRAINING = "fit", "partial_fit"
_CLASSIFYING = "predict", "decision_function", "score"
CLASSIFIERS = {
    "SGDClassifier": (*_TRAINING, *_CLASSIFYING, "predict_proba", "predict_log_proba"),
    "LinearSVC": ("fit", "predict"),
    "Perceptron": (*_TRAINING, "score"),
    "PassiveAggressiveClassifier": (*_TRAINING, "predict"),
    "SGDRanker": (*_TRAINING, "decision_function"),
    "SVC": ("fit", *_CLASSIFYING, "predict_proba"),
    "LocalSVC": ("fit", "predict"),
}
REGRESSORS = {
    "SGDRegressor": (*_TRAINING, "predict", "score"),
    "LinearSVR": ("fit", "predict"),
    "PassiveAggressiveRegressor": (*_TRAINING, "predict"),
    "SVR": ("fit", "predict"),
    "LocalSVR": ("fit", "predict"),
}
UNSUPERVISED = {
    "SGDOneClassSVM": (*_TRAINING, "predict", "score_samples"),
    "RBFSampler": ("fit", "transform"),
    "Nystroem": ("fit", "transform"),
    "AdditiveChi2Sampler": ("transform",),
    "SkewedChi2Sampler": ("transform",),
    "PolynomialCountSketch": ("transform",),
}
SEARCHES = {"SGDClassifierCV": ("fit",), "SGDRegressorCV": ("fit",)}
KERNEL_MACHINES = "SVC", "SVR", "LocalSVC", "LocalSVR"


class Job(NamedTuple):
    estimator: str
    method: str
    n_rows: int
    data: str
    layout: str
    n_classes: int  # 0 without classes
    labels: str

    @property
    def trains(self) -> bool:
        return self.method in _TRAINING and "transform" not in UNSUPERVISED.get(self.estimator, ())

    def __str__(self) -> str:
        classes = f", {self.n_classes:,} {self.labels} classes" if self.n_classes else ""
        rows = f"{self.n_rows:,} of {self.data}, {self.layout}"
        return f"{self.estimator}.{self.method}, {rows}{classes}"


def _is_feasible(job: Job) -> bool:
    """Both libraries take it, within a few seconds and a gigabyte or two."""
    is_sparse, large = job.layout in ("CSR", "CSC"), job.n_rows == SIZES[-1]
    kernel = job.estimator in KERNEL_MACHINES
    refusals = (
        job.data == "agnews" and not is_sparse,
        is_sparse and job.data not in ("agnews", "kdd") and job.estimator not in REGRESSORS,
        is_sparse and job.estimator == "SkewedChi2Sampler",
        job.estimator.endswith("Chi2Sampler") and job.data in ("higgs", "yeast"),  # negative values
        job.estimator == "SGDRanker" and (job.n_classes > 2 or job.labels == "string"),
        job.n_classes > job.n_rows / 5,
        job.estimator in SEARCHES and (large or job.n_classes > 2),
        job.n_classes > 20 and (large or job.data in ("agnews", "kdd")),
        # Half a million pairs vote on each row, also in LocalSVC's search for its settings.
        job.n_classes > 20 and kernel and job[:2] != ("SVC", "fit"),
        job.n_classes > 2 and large and job.method == "fit" and job.estimator != "SGDClassifier",
        large and (kernel or job.data in ("kdd", "yeast") or job.method == "transform"),
        large and job.data == "agnews" and job.n_classes > 2 and job.trains,
    )
    return not any(refusals)


def jobs() -> Iterator[Job]:
    """Each call at each size, with the other factors in the pairings that were rarest so far."""
    met: Counter[tuple[object, ...]] = Counter()

    def pairings(job: Job) -> list[tuple[object, ...]]:
        return list(combinations(enumerate(job), 2))

    for estimator, methods in (CLASSIFIERS | REGRESSORS | UNSUPERVISED | SEARCHES).items():
        sets = ["higgs", "kdd", "agnews", "yeast", "millionsong"]
        labels = list(product((2, 20, 1000), ("integer", "string")))
        if estimator not in (*CLASSIFIERS, "SGDClassifierCV"):
            labels, sets = [(0, "")], sets if estimator in UNSUPERVISED else ["millionsong"]
        for method, n_rows in product(methods, SIZES):
            cells = product(sets, LAYOUTS, labels)
            grid = [Job(estimator, method, n_rows, *cell[:2], *cell[2]) for cell in cells]
            feasible = list(filter(_is_feasible, grid))
            # The flagship is worth a second look.
            for _ in range(
                bool(feasible) * (1 + (estimator == "SGDClassifier" and n_rows < 10**6))
            ):
                job = min(feasible, key=lambda job: sum(met[pair] for pair in pairings(job)))
                met.update(pairings(job))
                yield job


@cache
def source(name: str) -> tuple[Any, np.ndarray]:
    """At most 20,000 rows, shuffled."""
    data = yeast() if name == "yeast" else load(name)
    order = np.random.default_rng(0).permutation(len(data.y))[:20_000]
    return data.X[order], data.y[order]


def _relabelled(X: Any, n_classes: int) -> np.ndarray:
    """Equally likely classes, by the highest of as many noisy random projections."""
    rng = np.random.default_rng(0)
    if not sparse.issparse(X):
        X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    scores = X @ rng.standard_normal((X.shape[1], n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return (scores + 0.3 * rng.standard_normal(scores.shape)).argmax(axis=1)


def examples(job: Job, n_rows: int, held_out: bool = False) -> tuple[Any, Any]:
    """A tenth of the rows is held out. The others are repeated as often as the size needs."""
    X, y = source(job.data)
    if job.n_classes > 2:
        y = _relabelled(X, job.n_classes)
    elif job.n_classes and len(np.unique(y)) > 2:
        y = (y > np.median(y)).astype(int)
    split = len(y) // 10
    rows = np.resize(np.arange(split) if held_out else np.arange(split, len(y)), n_rows)
    if job.labels == "string":
        names = np.array([f"class {code}" for code in range(job.n_classes)])
        y = (names.astype(object) if job.layout == "CSC" else names)[y]
    if job.layout in ("CSR", "CSC"):
        X = sparse.csr_matrix(X)
    column = {"pandas": pd.Series, "Polars": pl.Series}.get(job.layout, np.asarray)
    return LAYOUTS[job.layout](X[rows]), column(y[rows])
