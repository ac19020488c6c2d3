"""`fit` under a named schedule, against scikit-learn with the same schedule and epochs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model

import hingeline
from bench.datasets import Matrix, load, synthetic_sparse
from bench.measure import Row, best_times

SETTINGS = {"learning_rate": "optimal", "max_iter": 5, "tol": None, "random_state": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "L1": {"penalty": "l1"},
    "elastic net": {"penalty": "elasticnet"},
    "averaged": {"average": True},
    "log loss": {"loss": "log_loss"},
    "modified Huber": {"loss": "modified_huber"},
}


def jobs(quick: bool) -> Iterator[tuple[str, Matrix, np.ndarray, float]]:
    if quick:  # needs no files
        rng = np.random.default_rng(0)
        X = rng.standard_normal((200_000, 54))
        yield "synthetic 200,000 x 54", X, X @ rng.standard_normal(54) > rng.normal(0, 3, len(X)), 4
        sparse = synthetic_sparse(100_000, 2**20)
        yield "synthetic 100,000 x 2^20", sparse.X, sparse.y, 2.5
        return
    data = load("covertype-std-binary")
    yield "Covertype float64", data.X, data.y, 4
    yield "Covertype float32", data.X.astype(np.float32), data.y, 5
    data = load("mnist-binary")
    yield "MNIST float32", data.X.astype(np.float32), data.y, 4.5
    for title, name in (
        ("IMDB", "imdb"),
        ("20 Newsgroups, binary", "20news-binary"),
        ("20 Newsgroups, 20 classes", "20news"),
    ):
        data = load(name)
        yield title, data.X, data.y, 2.5
    for bits in (20, 24):
        data = synthetic_sparse(1_000_000, 2**bits)
        yield f"synthetic 1M x 2^{bits}", data.X, data.y, 2.5


def read_once(X: Matrix) -> None:
    """One sequential read, by the quickest loop that NumPy has."""
    for array in (X.data, X.indices) if sp.issparse(X) else (X,):
        array.reshape(-1).view(np.uint32).max()


def run(quick: bool) -> Iterator[Row]:
    for title, X, y, target in jobs(quick):
        n_passes = 5 * (1 if (n_classes := len(np.unique(y))) == 2 else n_classes)
        for variant, parameters in {"": {}, **VARIANTS}.items():
            ours, peer, read = best_times(
                *(
                    partial(library.SGDClassifier(**SETTINGS, **parameters).fit, X, y)
                    for library in (hingeline, linear_model)
                ),
                partial(read_once, X),
            )
            goal = max(0.8 * target, 2) if variant else target
            note = f"{n_passes * read / ours:.0%} of the limit"
            yield Row(f"{title}, {variant}".rstrip(", "), ours, peer, goal, note)
