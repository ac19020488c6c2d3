"""Memory over a million one-row calls: `python -m bench.endurance [--quick]`. Linux only."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hingeline import SGDClassifier

SLACK = 1 << 18  # bytes. A leak of the smallest block in each call would be 16 MB.


def resident_bytes() -> int:
    """Without the pages of files, whose eviction could hide a leak."""
    resident, of_files = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE")


def growth(call: Callable[[Any, Any], Any], rows: list[tuple[Any, Any]], n_calls: int) -> int:
    """From the end of one round over the rows, which fills every cache, to the end of all."""
    for row in rows:
        call(*row)
    before = resident_bytes()
    for _ in range(n_calls // len(rows)):
        for row in rows:
            call(*row)
    return resident_bytes() - before


def run(n_calls: int) -> Iterator[tuple[str, int]]:
    X = np.random.default_rng(0).standard_normal((1000, 20))
    y = X[:, :3].argmax(axis=1)
    models = {
        "default, dense": (SGDClassifier(), X),
        "default, CSR": (SGDClassifier(), sparse.csr_array(X)),
        "named schedule, dense": (SGDClassifier(learning_rate="optimal"), X),
        "hidden layer, dense": (SGDClassifier(hidden_units=8), X),
    }
    for name, (model, matrix) in models.items():
        rows = [(matrix[[i]], y[[i]]) for i in range(len(y))]
        model.partial_fit(matrix, y, classes=[0, 1, 2])
        yield name, growth(lambda x, y, m=model: m.partial_fit(x, y).predict(x), rows, n_calls)  # type: ignore[misc]


if __name__ == "__main__":
    n_calls, worst = 20_000 if "--quick" in sys.argv else 1_000_000, 0
    for name, grown in run(n_calls):
        print(f"{name}: {grown:+,} bytes in {n_calls:,} calls of partial_fit and of predict")
        worst = max(worst, grown)
    sys.exit(worst > SLACK)
