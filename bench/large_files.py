"""Memory, sorted files and `--exact`, beyond the buffers. Run it as `python -m bench.large_files`.

It keeps 11 GB of generated text in the cache folder.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from bench import datasets
from bench.file_data import text_file
from bench.processes import hingeline, python
from hingeline import LinearSVC, dump_svmlight_file, load


def memory_and_order(model: Path) -> None:
    test = text_file("numbers.vw", 0.1, seed=1)
    for size, by_label, options in (
        (0.5, False, ["--no-shuffle"]),
        (5, False, ["--no-shuffle"]),
        (0.5, False, []),
        (5, False, []),
        (5, True, []),
    ):
        data = text_file("numbers.vw", size, by_label=by_label)
        run = python(*hingeline("train", data, "-f", model, *options))
        print(
            f"{size} GB{', sorted by label' * by_label} {' '.join(options)}: {run.seconds:.1f} s, "
            f"peak {run.megabytes:.0f} MB, accuracy {load(model).evaluate(test)['accuracy']:.4f}",
            flush=True,
        )


def exact(folder: Path) -> None:
    data = datasets.load("covertype")
    order = np.argsort(data.y, kind="stable")
    X, classes = sparse.csr_array(data.X[order]), data.y[order]
    for title, y in ("2 classes", (classes == 2).astype(int)), ("7 classes", classes):
        dump_svmlight_file(X, y, folder / "data")
        for loss in "squared_hinge", "hinge":
            options = "--exact", "--loss_function", loss, "-f", folder / "model"
            run = python(*hingeline("train", folder / "data", *options))
            summary = load(folder / "model").summary
            best = LinearSVC(loss=loss, tol=1e-5).fit(X, y).history_["objective"][-1] / len(y)
            print(
                f"--exact on raw Covertype sorted by label, {title}, {loss}: excess "
                f"{summary['objective'] / best - 1:.4%}, {summary['passes']} epochs, "
                f"{run.seconds:.1f} s, peak {run.megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        memory_and_order(Path(folder, "model"))
        exact(Path(folder))
