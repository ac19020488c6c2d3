"""A memory-mapped matrix with over 2^31 non-zeros: `python -m bench.huge_matrix [--quick]`.

It takes 26 GB in TMPDIR while it runs. The last rows lie wholly beyond entry 2^31, and have columns
that no other row has. So an offset that wraps round can neither learn nor score them.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

from hingeline import SGDClassifier

PER_ROW, BLOCK = 4096, 2048  # entries in a row, and rows in a block
SIGNAL = 0.2  # the mean of a row's values, with its label's sign


def make_block(first_column: int) -> tuple[sparse.csr_array, np.ndarray]:
    rng = np.random.default_rng(first_column)
    signs = rng.choice([-1, 1], BLOCK)
    values = (rng.standard_normal((BLOCK, PER_ROW)) + SIGNAL * signs[:, None]).astype(np.float32)
    indices = np.tile(np.arange(first_column, first_column + PER_ROW), BLOCK)
    parts = values.ravel(), indices, np.arange(BLOCK + 1) * PER_ROW
    return sparse.csr_array(parts, (BLOCK, 2 * PER_ROW)), signs


def stacked(blocks: list[sparse.csr_array], folder: Path) -> sparse.csr_array:
    # Filled in afterwards, since the constructor would read the indices and might narrow them.
    X = sparse.csr_array((len(blocks) * BLOCK, 2 * PER_ROW), dtype=np.float32)
    X.indptr = np.arange(X.shape[0] + 1, dtype=np.int64) * PER_ROW
    for name, dtype in ("data", np.float32), ("indices", np.int64):
        with open(folder / name, "wb") as file:
            file.writelines(np.asarray(getattr(block, name), dtype).data for block in blocks)
        setattr(X, name, np.memmap(folder / name, dtype, "r"))
    return X


def timed(work: str, call: Callable[[], Any]) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{work}: {wall:.0f} s, of which {cpu:.0f} s on the CPU", flush=True)
    return result


def main(n_entries: int) -> None:
    (usual, signs), (last, last_signs) = make_block(0), make_block(PER_ROW)
    count = n_entries // usual.nnz
    y = np.concatenate([np.tile(signs, count), last_signs])
    with TemporaryDirectory() as folder:
        X = timed("writing", lambda: stacked([usual] * count + [last], Path(folder)))
        print(f"{X.shape[0]:,} rows, {X.nnz:,} non-zeros")
        fitted, streamed = (SGDClassifier(max_iter=1, tol=None, random_state=0) for _ in range(2))
        timed("fit", lambda: fitted.fit(X, y))
        timed("partial_fit", lambda: streamed.partial_fit(X, y, classes=[-1, 1]))
        for name, model in ("fit", fitted), ("partial_fit", streamed):
            scores = last.astype(float) @ model.coef_[0] + model.intercept_
            accuracy = np.mean(np.sign(scores) == last_signs)
            print(f"After {name}, {accuracy:.1%} of the last rows are right", flush=True)
            assert accuracy > 0.99
        predicted = timed("predict", lambda: streamed.predict(X))
        np.testing.assert_array_equal(predicted[-BLOCK:], np.sign(scores))
        print(f"predict agrees with SciPy on those, and is right on {np.mean(predicted == y):.1%}")


if __name__ == "__main__":
    main(2**24 if "--quick" in sys.argv else 2**31)
