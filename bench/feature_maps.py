"""The samplers' transform, and fit through a feature map, against scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import kernel_approximation, linear_model
from sklearn.pipeline import make_pipeline

import hingeline
from bench.calls import extra_bytes
from bench.datasets import load, synthetic_sparse
from bench.measure import Row, best_times, seconds

GAMMA, WIDTH, MOST_BYTES = 0.05, 1000, 200e6
SEEDED = {"n_components": WIDTH, "random_state": 0}
SAMPLERS: dict[str, dict[str, Any]] = {
    "RBFSampler": SEEDED | {"gamma": GAMMA},
    "Nystroem": SEEDED | {"gamma": GAMMA},
    "SkewedChi2Sampler": SEEDED,
    "AdditiveChi2Sampler": {},
    "PolynomialCountSketch": SEEDED,
}


def transforms(dense: np.ndarray, sparse: Any) -> Iterator[Row]:
    layouts = {"float64": dense, "float32": dense.astype(np.float32)}
    layouts |= {"CSR float64": sparse, "CSR float32": sparse.astype(np.float32)}
    for name, parameters in SAMPLERS.items():
        for layout, X in layouts.items():
            if name == "SkewedChi2Sampler" and "CSR" in layout:
                continue
            samplers = [
                getattr(library, name)(**parameters).fit(X)
                for library in (hingeline, kernel_approximation)
            ]
            target = 2 if name == "RBFSampler" and "float64" in layout else 1
            # scikit-learn's sketch of sparse rows loops over the columns, and takes seconds.
            slow = name == "PolynomialCountSketch" and "CSR" in layout
            for rows, times in ((X[:1], 20), (X, 1)):
                calls = [partial(sampler.transform, rows) for sampler in samplers]
                ours, peer = best_times(*calls, rounds=1 if slow else 3, times=1 if slow else times)
                yield Row(
                    f"{name}, {layout}, {rows.shape[0]:,} x {X.shape[1]:,}", ours, peer, target
                )


def fit(name: str, X: np.ndarray, y: np.ndarray, n_train: int) -> Row:
    """Both sides have their defaults and the same features. The peer runs once: it is slow."""
    ours = hingeline.SGDClassifier(
        feature_map=getattr(hingeline, name)(**SAMPLERS[name]), random_state=0
    )
    peer = make_pipeline(
        getattr(kernel_approximation, name)(**SAMPLERS[name]),
        linear_model.SGDClassifier(random_state=0),
    )
    fits = [partial(model.fit, X[:n_train], y[:n_train]) for model in (ours, peer)]
    memory = extra_bytes(fits[0])
    times = [seconds(call) for call in fits]
    accuracy, peers = (model.score(X[n_train:], y[n_train:]) for model in (ours, peer))
    note = f"accuracy {accuracy:.4f} against {peers:.4f}; {memory / 1e6:.0f} MB beyond X"
    valid = accuracy >= peers and memory <= MOST_BYTES
    return Row(f"fit, {n_train:,} rows, {WIDTH:,} of {name}", times[0], times[1], 5, note, valid)


def run(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    if quick:
        X = rng.standard_normal((30_000, 54)) / np.arange(1, 55)
        y, n_train = np.digitize((X**2).sum(axis=1), [0.8, 1.8]), 20_000
    else:
        covertype = load("covertype-std")
        order = rng.permutation(len(covertype.y))
        X, y, n_train = covertype.X[order], covertype.y[order], 500_000
    n_rows = 2000 if quick else 5000
    yield from transforms(np.abs(X[:n_rows]), abs(synthetic_sparse(n_rows, 2**12).X))
    for name in ("RBFSampler", "Nystroem"):
        yield fit(name, X, y, n_train)
