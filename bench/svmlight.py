"""`load_svmlight_file` and `dump_svmlight_file`, against scikit-learn's, on uncompressed files."""

import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import datasets

import hingeline
from bench.datasets import _find
from bench.file_data import text_file
from bench.measure import Row, best_times

REAL = {
    "a9a": ["a9a.gz"],
    "w8a": ["w8a.gz"],
    "ijcnn1": ["ijcnn1.gz"],
    "MQ2008": [f"mq2008-S{part}.txt.gz" for part in range(1, 6)],
}


def files(quick: bool, folder: Path) -> Iterator[tuple[str, Path]]:
    synthetic = text_file("numbers.svm", 0.01 if quick else 0.25)
    yield "synthetic text vectors", synthetic
    X, y = hingeline.load_svmlight_file(synthetic)
    rows, path = slice(5_000 if quick else 50_000), folder / "source"
    datasets.dump_svmlight_file(X[rows] / np.pi, y[rows], str(path))
    yield "16 digits, written by scikit-learn", path
    for title, names in {} if quick else REAL.items():
        path.write_bytes(b"".join(gzip.decompress(_find(name).read_bytes()) for name in names))
        yield title, path


def same(first: tuple, second: tuple) -> bool:
    (X, y), (other_X, other_y) = first, second
    return X.shape == other_X.shape and not (other_X != X).nnz and np.array_equal(y, other_y)


def run(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for title, path in files(quick, Path(folder)):
            megabytes = path.stat().st_size / 1e6
            title, rounds = f"{title}, {megabytes:.0f} MB", 3 if megabytes > 10 else 7
            loads = [partial(library.load_svmlight_file, path) for library in (hingeline, datasets)]
            ours, peer = best_times(*loads, rounds=rounds)
            data = loads[0]()
            note = f"{megabytes / ours:.0f} MB/s"
            yield Row(f"load {title}", ours, peer, 20, note, same(data, loads[1]()))

            outputs = {hingeline: f"{folder}/ours", datasets: f"{folder}/theirs"}
            ours, peer = best_times(
                *(partial(side.dump_svmlight_file, *data, out) for side, out in outputs.items())
            )
            written = datasets.load_svmlight_file(outputs[hingeline], zero_based=True)
            yield Row(f"dump {title}", ours, peer, 2, valid=same(data, written))
