"""Every command, and the functions on files, against what a user would otherwise run."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from sklearn import datasets, linear_model

import hingeline
from bench import processes
from bench.files import vw
from bench.measure import Row, best_times
from bench.wide_grid import SIZES, source

_CANDIDATES = 16  # of `tune`, each of which Vowpal Wabbit would need a run for
_SAMPLE = """import sys, duckdb
data, out, count = sys.argv[1:]
duckdb.sql(f"FROM read_csv($1) USING SAMPLE {int(count)} ROWS", params=[data]).write_csv(out)"""
_CONVERT = """import sys, pandas, sklearn.datasets
table = pandas.read_csv(sys.argv[1])
sklearn.datasets.dump_svmlight_file(table.drop(columns="y"), table["y"], sys.argv[2])"""


def _write(path: Path, header: str, lines: list[str], n_rows: int) -> Path:
    with path.open("w") as file:
        file.write(header)
        file.writelines(islice(cycle(lines), n_rows))
    return path


def _higgs_files(folder: Path, n_rows: int) -> tuple[Path, Path]:
    """As Vowpal Wabbit text and as CSV."""
    X, y = source("higgs")
    rows = [[f"{value:g}" for value in row] for row in X[:n_rows]]
    text = [
        f"{2 * label - 1} | {' '.join(f'{j}:{value}' for j, value in enumerate(row))}\n"
        for row, label in zip(rows, y, strict=False)
    ]
    table = [f"{label},{','.join(row)}\n" for row, label in zip(rows, y, strict=False)]
    header = f"y,{','.join(f'x{j}' for j in range(X.shape[1]))}\n"
    return _write(folder / "d.vw", "", text, n_rows), _write(
        folder / "d.csv", header, table, n_rows
    )


def commands(n_rows: int) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        text, table = _higgs_files(Path(name), n_rows)
        ours, theirs, out = (Path(name, part) for part in ("ours", "theirs", "out"))
        part, converted, count = out.with_suffix(".csv"), out.with_suffix(".svm"), n_rows // 10
        for command, options, peer_command in (
            ("train", [text, "-f", ours], vw(text, "-f", theirs)),
            ("predict", [text, "-i", ours, "-p", out], vw(text, "-t", "-i", theirs, "-p", out)),
            ("eval", [text, "-i", ours], vw(text, "-t", "-i", theirs)),
            ("inspect", [ours, text], vw(text, "-t", "-i", theirs, "--invert_hash", out)),
            ("tune", [text, "-f", out], vw(text, "-f", out)),
            (
                "sample",
                [table, "--train", part, "--train-rows", count],
                ["-c", _SAMPLE, table, part, count],
            ),
            ("convert", [table, "--target", "y", "-o", converted], ["-c", _CONVERT, table, out]),
        ):
            rounds = 1 if (n_rows, command) == (SIZES[-1], "convert") else 3
            mine, peer = processes.best_runs(
                processes.hingeline(command, *options), peer_command, rounds=rounds
            )
            seconds, note = peer.seconds, ""
            if command == "train":
                loss = hingeline.load(ours).summary["progressive_loss"]
                peer_loss = re.findall(r"average loss = (\S+)", peer.output)[0]
                note = f"progressive loss {loss:.4f} against {float(peer_loss):.4f}"
            elif command == "tune":
                seconds, note = _CANDIDATES * seconds, f"against {_CANDIDATES} times one run"
            target = 2 if command in ("train", "tune") else 1
            yield Row(
                f"command {command}, {n_rows:,} of higgs", mine.seconds, seconds, target, note
            )


def functions(n_rows: int) -> Iterator[Row]:
    """Of a million rows, a tenth: scikit-learn writes slowly."""
    X, y = source("agnews")
    rows = np.resize(np.arange(len(y)), min(n_rows, SIZES[-1] // 10))
    X, y = X[rows], y[rows]
    with TemporaryDirectory() as name:
        text, ours, theirs = (f"{name}/{part}" for part in ("d.svm", "ours", "theirs"))
        model, peer = (
            library.SGDClassifier(max_iter=2).fit(X, y) for library in (hingeline, linear_model)
        )
        for function, arguments in (
            ("dump_svmlight_file", (X, y, text)),
            ("load_svmlight_file", [text]),
        ):
            calls = (partial(getattr(home, function), *arguments) for home in (hingeline, datasets))
            mine, usual = best_times(*calls, rounds=2)
            yield Row(f"function {function}, {len(y):,} of agnews", mine, usual, 1)
        for function, call, peer_call in (
            ("save", partial(hingeline.save, model, ours), partial(joblib.dump, peer, theirs)),
            ("load", partial(hingeline.load, ours), partial(joblib.load, theirs)),
        ):
            mine, usual = best_times(call, peer_call, rounds=5)
            work = f"function {function}, a model of {len(y):,} of agnews"
            yield Row(work, mine, usual, 1, "against joblib, which neither syncs nor checks")
