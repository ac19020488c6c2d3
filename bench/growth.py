"""Ten times the rows, columns or classes: `python -m bench.growth [--quick]`.

Each figure is the larger job's CPU time, or its peak of allocated memory, over the smaller's. The
epochs are fixed, so that ten times the size is ten times the job. C's scratch is not counted.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import hingeline
from hingeline import RBFSampler, SGDClassifier

BASE = {"rows": 10_000, "columns": 40, "classes": 4}
MOST_TIME, MOST_MEMORY = 15, 11  # Over several passes, the smaller job gains from the caches.
Call = Callable[[], object]


def linear(**parameters: Any) -> SGDClassifier:
    return SGDClassifier(max_iter=3, tol=None, random_state=0, **parameters)


def on_file(X: Any, y: np.ndarray) -> Call:
    hingeline.dump_svmlight_file(X, y, path := Path(FOLDER.name, "rows.svm"))
    return partial(hingeline.files.train, path, passes=2, threads=1)


def thinned(X: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(X * (abs(X) > 1.3))


FOLDER = TemporaryDirectory()
JOBS: dict[str, Callable[[np.ndarray, np.ndarray], Call]] = {
    "fit": lambda X, y: partial(linear().fit, X, y),
    "fit, CSR": lambda X, y: partial(linear().fit, thinned(X), y),
    "fit, named schedule": lambda X, y: partial(linear(learning_rate="optimal").fit, X, y),
    "partial_fit": lambda X, y: lambda: linear().partial_fit(X, y, np.unique(y)),
    "predict": lambda X, y: partial(linear().fit(X[:1000], y[:1000]).predict, X),
    "hidden layer": lambda X, y: partial(linear(hidden_units=8).fit, X, y),
    "feature map": lambda X, y: partial(linear(feature_map=RBFSampler(n_components=64)).fit, X, y),
    "train on a file": lambda X, y: on_file(thinned(X), y),
}


def make_data(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    centres = rng.standard_normal((classes, columns)) * 2 / columns**0.5
    return rng.standard_normal((rows, columns)) + centres[y], y


def cost(call: Call, rounds: int) -> np.ndarray:
    """The least CPU seconds, and the peak of bytes."""
    tracemalloc.start()
    call()
    peak, seconds = tracemalloc.get_traced_memory()[1], []
    tracemalloc.stop()
    for _ in range(rounds):
        np.ones(1 << 24).sum()  # or else only the smaller job would find X in the caches
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return np.array([min(seconds), peak])


def main(quick: bool) -> bool:
    """Return whether all grew no faster than the job."""
    base, sound = BASE | {"rows": BASE["rows"] // (5 if quick else 1)}, True
    small = make_data(**base)
    large = [make_data(**base | {name: 10 * size}) for name, size in base.items()]
    print("| Time, memory | " + " | ".join(f"{10 * n:,} {name}" for name, n in base.items()) + " |")
    print("| --- | --: | --: | --: |")
    for name, job in JOBS.items():
        job(*small)()  # imports are no part of the job
        first, cells = cost(job(*small), 3), [name]
        for data in large:
            slower, larger = cost(job(*data), 2) / first
            sound &= (met := slower <= MOST_TIME and larger <= MOST_MEMORY)
            cells.append(f"{slower:.1f}x, {larger:.1f}x" + ", **too much**" * (not met))
        print(f"| {' | '.join(cells)} |", flush=True)
    return bool(sound)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        sys.exit(not main("--quick" in sys.argv))
