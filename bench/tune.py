"""`tune` with 16 candidates against one `train` on the same file: whole processes, on all cores."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.file_data import text_file
from bench.measure import Row
from bench.processes import best_runs, hingeline
from hingeline import load

_TARGET = 1 / 3


def write_table(path: Path, n_rows: int, seed: int) -> Path:
    """Twelve numbers and four categories, with an effect of one product."""
    random, truth = np.random.default_rng(seed), np.random.default_rng(99)
    X, codes = random.standard_normal((n_rows, 12)), random.integers(0, 30, (n_rows, 4))
    y = X @ truth.standard_normal(12) + truth.standard_normal(30)[codes].sum(axis=1)
    y += X[:, 0] * X[:, 1] + random.standard_normal(n_rows)
    header = ",".join(["y", *(f"x{j}" for j in range(12)), *(f"c{j}" for j in range(4))])
    form = ",".join(["%.3f"] * 13 + ["k%d"] * 4)
    np.savetxt(path, np.column_stack([y, X, codes]), form, header=header, comments="")
    return path


def compare(work: str, data: Path, test: Path, folder: Path, *options: object) -> Row:
    commands = (hingeline(name, data, *options, "-f", folder / name) for name in ("tune", "train"))
    tuned, plain = best_runs(*commands)
    ours, theirs = (load(folder / name).evaluate(test) for name in ("tune", "train"))
    if "rmse" in ours:
        name, mine, usual = "RMSE", ours["rmse"], theirs["rmse"]
    else:
        name, mine, usual = "error rate", 1 - ours["accuracy"], 1 - theirs["accuracy"]
    note = f"test {name} {mine:.4f} against {usual:.4f}"
    return Row(work, tuned.seconds, plain.seconds, _TARGET, note, mine <= 1.01 * usual)


def run(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for style in "numbers.svm", "words.vw":
            data, test = text_file(style, 0.05 if quick else 1), text_file(style, 0.02, seed=1)
            yield compare(style, data, test, folder)
        yield compare("words.vw, 5 passes", data, test, folder, "--passes", 5)
        data = write_table(folder / "train.csv", 100_000 if quick else 2_000_000, 0)
        test = write_table(folder / "test.csv", 20_000, 1)
        yield compare("CSV", data, test, folder, "--target", "y")
        yield compare("CSV, all pairs", data, test, folder, "--target", "y", "-q", "::")
