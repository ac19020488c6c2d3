"""SVC, SVR and LocalSVC, against scikit-learn and scikit-learn-intelex."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

import hingeline
from bench.datasets import load
from bench.measure import Row, seconds

COVERTYPE = {"C": 10, "gamma": 0.1}
LOCAL_ROWS, LOCAL_ACCURACY = 500_000, 0.94
# The data set, its rows to train on, whether to standardise it, and the parameters.
OTHERS: list[tuple[str, int, bool, dict[str, Any]]] = [
    ("a9a", 10_000, False, {}),
    ("letter", 15_000, True, {"C": 10}),
    ("mnist", 10_000, False, {"C": 10}),
    ("imdb", 4000, False, {}),
    ("california", 10_000, True, {"C": 3}),
]


@dataclass(frozen=True)
class Result:
    fit: float
    predict: float
    predictions: np.ndarray


def peers() -> dict[str, Any]:
    if not find_spec("sklearnex"):  # It has builds for x86-64 only.
        return {"scikit-learn": svm}
    import_module("daal4py").daalinit(1)
    return {"scikit-learn": svm, "intelex": import_module("sklearnex.svm")}


def measure(model: Any, X: Any, y: np.ndarray, queries: Any) -> Result:
    fit, results = seconds(partial(model.fit, X, y)), []
    predict = seconds(lambda: results.append(model.predict(queries)))
    return Result(fit, predict, results[0])


def shuffled(name: str, standardise: bool) -> tuple[Any, np.ndarray]:
    data = load(name)
    order = np.random.default_rng(0).permutation(len(data.y))
    y = scale(data.y) if data.task == "regression" else data.y
    return (scale(data.X) if standardise else data.X)[order], y[order]


def race(
    work: str,
    X: Any,
    y: np.ndarray,
    n_rows: int,
    parameters: dict[str, Any],
    targets: tuple[float, float] = (2, 2),
) -> Iterator[Row]:
    """The targets are for fit and predict against scikit-learn."""
    name = "SVR" if y.dtype.kind == "f" and (y % 1).any() else "SVC"
    data = X[:n_rows], y[:n_rows], X[n_rows : 2 * n_rows]
    ours = measure(getattr(hingeline, name)(**parameters), *data)
    for peer, library in peers().items():
        theirs = measure(getattr(library, name)(**parameters), *data)
        same = np.isclose(1.0 * ours.predictions, 1.0 * theirs.predictions, 0, 0.01).mean()
        for step, target in zip(("fit", "predict"), targets, strict=True):
            yield Row(
                f"{name} {step}, {work}, against {peer}",
                getattr(ours, step),
                getattr(theirs, step),
                target if library is svm else 2,
                f"{same:.2%} of predictions the same",
                same >= 0.995,
            )


def local(peer_seconds: float) -> Row:
    X, y = shuffled("covertype", standardise=False)
    model = hingeline.LocalSVC(random_state=0)
    ours = seconds(partial(model.fit, X[:LOCAL_ROWS], y[:LOCAL_ROWS]))
    accuracy = model.score(X[LOCAL_ROWS:], y[LOCAL_ROWS:])
    work = "LocalSVC fit, 500,000 raw Covertype rows, against scikit-learn's SVC on 20,000"
    return Row(work, ours, peer_seconds, 1, f"accuracy {accuracy:.4f}", accuracy >= LOCAL_ACCURACY)


def run(quick: bool) -> Iterator[Row]:
    if quick:
        X, y = make_classification(8000, 20, n_informative=8, n_classes=3, random_state=0)
        yield from race("4,000 synthetic rows", X, y, 4000, {})
        return
    X, y = shuffled("covertype", standardise=True)
    rows = list(race("20,000 Covertype rows", X, y, 20_000, COVERTYPE, targets=(5, 20)))
    yield from rows
    yield local(peer_seconds=rows[0].peer)
    for name, n_rows, standardise, parameters in OTHERS:
        yield from race(f"{n_rows:,} {name} rows", *shuffled(name, standardise), n_rows, parameters)
