"""Accuracy against time for each kind of model on Covertype: `python -m bench.non_linear`."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from bench.datasets import CACHE, load
from bench.measure import seconds
from hingeline import SVC, LocalSVC, Nystroem, RBFSampler, SGDClassifier

N_TRAIN, N_TEST = 500_000, 40_000
sgd = partial(SGDClassifier, random_state=0)
mapped = partial(sgd, alpha=1e-6, max_iter=3, tol=None)
# By kind: a note, a model, and the rows that it trains on.
MODELS: dict[str, list[tuple[str, Any, int]]] = {
    "linear": [("", sgd(), N_TRAIN)],
    "crosses": [(f"degree {d}", mapped(interactions=d), N_TRAIN) for d in (2,)],
    "Fourier features": [
        (f"{n:,}", mapped(feature_map=RBFSampler(gamma=0.05, n_components=n)), N_TRAIN)
        for n in (300, 1000)
    ],
    "Nystroem features": [
        (f"{n:,}", mapped(feature_map=Nystroem(gamma=0.05, n_components=n)), N_TRAIN)
        for n in (300, 1000)
    ],
    "hidden layer": [(f"{k} units", mapped(hidden_units=k), N_TRAIN) for k in (16, 64)],
    "SVC": [(f"{n:,} rows", SVC(C=10, gamma=0.1), n) for n in (5000, 20_000, 50_000)],
    "LocalSVC": [("", LocalSVC(random_state=0), N_TRAIN)],
}


def main() -> None:
    data = load("covertype-std")
    order = np.random.default_rng(0).permutation(len(data.y))
    X, y = data.X[order], data.y[order]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    print("| Model | Seconds to fit | Test accuracy |\n| --- | --: | --: |")
    for kind, models in MODELS.items():
        points = []
        for note, model, n_rows in models:
            taken = seconds(partial(model.fit, X[:n_rows], y[:n_rows]))
            points.append((taken, accuracy := model.score(X[-N_TEST:], y[-N_TEST:])))
            offset = (4, 6) if kind in ("hidden layer", "Fourier features") else (4, -11)
            axes.annotate(note, points[-1], offset, textcoords="offset points", fontsize=8)
            print(f"| {kind}{', ' * bool(note)}{note} | {taken:.1f} | {accuracy:.3f} |", flush=True)
        axes.semilogx(*np.transpose(points), "o-", label=kind)
    axes.set(xlabel="seconds to fit, on one thread", ylabel="test accuracy", title="Covertype")
    axes.margins(0.1)
    axes.legend(loc="upper left")
    (CACHE / "results").mkdir(parents=True, exist_ok=True)
    figure.savefig(CACHE / "results" / "non-linear.png", dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
