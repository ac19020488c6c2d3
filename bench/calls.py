"""Small calls, prediction, streams, data frames and memory, against scikit-learn."""

import itertools
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import linear_model

import hingeline
from bench.datasets import load, synthetic_sparse
from bench.measure import Row, best_times
from bench.scheduled import SETTINGS


def pair(**parameters: Any) -> list[Any]:
    """Ours, and scikit-learn's."""
    return [library.SGDClassifier(**parameters) for library in (hingeline, linear_model)]


def race(work: str, calls: list[Any], target: float, times: int = 1, note: str = "") -> Row:
    ours, peer = best_times(*calls, rounds=7, times=times)
    return Row(work, ours, peer, target, note)


def cycling(call: Callable[..., object], batches: list[tuple[Any, ...]]) -> Callable[[], object]:
    """Each call gets the next batch, so that no row stays in the nearest cache."""
    endless = itertools.cycle(batches)
    return lambda: call(*next(endless))


def extra_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    if quick:
        X, sparse = rng.standard_normal((100_000, 54)), synthetic_sparse(20_000, 2**16).X
        y, y_sparse = X[:, :7].argmax(axis=1), rng.integers(20, size=sparse.shape[0])
    else:
        covertype, news = load("covertype-std"), load("20news")
        order = rng.permutation(len(covertype.y))
        X, y, sparse, y_sparse = covertype.X[order], covertype.y[order], news.X, news.y
    binary = (y == 2).astype(int)

    for name, settings in (("5 epochs", SETTINGS), ("defaults", {"random_state": 0})):
        fits = [partial(model.fit, X[:100], binary[:100]) for model in pair(**settings)]
        yield race(f"100-row fit, {name}", fits, 3 if settings is SETTINGS else 2, 50)

    for layout, rows, labels in (("dense", X, binary), ("CSR", sparse, y_sparse % 2)):
        singles = [(rows[[i]], labels[[i]]) for i in rng.choice(len(labels), 200)]
        for name, settings in (("optimal", SETTINGS), ("defaults", {"random_state": 0})):
            models = [m.partial_fit(rows, labels, classes=[0, 1]) for m in pair(**settings)]
            calls = [cycling(model.partial_fit, singles) for model in models]
            yield race(f"one-row partial_fit, {layout}, {name}", calls, 40, 400)
        models = [model.fit(rows, labels) for model in pair(**SETTINGS)]
        calls = [cycling(model.predict, [(row,) for row, _ in singles]) for model in models]
        yield race(f"one-row predict, {layout}", calls, 40, 400)

    for layout, rows, labels, target in (
        ("dense, 2 classes", X, binary, 1),
        ("dense, 7 classes", X, y, 1),
        ("dense float32, 7 classes", X.astype(np.float32), y, 1),
        ("DataFrame, 7 classes", pd.DataFrame(X), y, 1),
        ("CSR, 2 classes", sparse, y_sparse % 2, 1),
        ("CSR, 20 classes", sparse, y_sparse, 2),
    ):
        models = pair(**SETTINGS)
        note = f"fit needs {extra_bytes(partial(models[0].fit, rows, labels)) / 2**20:.1f} MB"
        models[1].fit(rows, labels)
        yield race(
            f"predict, {layout}", [partial(m.predict, rows) for m in models], target, 1, note
        )
        if isinstance(rows, pd.DataFrame):
            yield race(f"fit, {layout}", [partial(m.fit, rows, labels) for m in models], 2)
            continue
        models = [m.partial_fit(rows, labels, np.unique(labels)) for m in pair(random_state=0)]
        batches = [(rows[at : at + 1000], labels[at : at + 1000]) for at in range(0, 10_000, 1000)]
        calls = [cycling(model.partial_fit, batches) for model in models]
        yield race(f"1,000-row partial_fit, defaults, {layout}", calls, 2, 10)
