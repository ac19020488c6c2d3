"""Feature crosses: in memory against scikit-learn, and from a file against Vowpal Wabbit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, scale

import hingeline
from bench import processes
from bench.calls import extra_bytes
from bench.datasets import load
from bench.feature_maps import MOST_BYTES
from bench.files import vw
from bench.measure import Row, seconds
from hingeline.io.writing import entry_lines, side_by_side, split

N_NUMBERS = 10  # Covertype's first columns. The rest are one-hot.


def in_memory(X: np.ndarray, y: np.ndarray, n_train: int) -> Row:
    """Both sides have their defaults. The peer needs its numbers standardised, and runs once."""
    X = np.hstack([scale(X[:, :N_NUMBERS]), X[:, N_NUMBERS:]])
    ours = hingeline.SGDClassifier(interactions=2, random_state=0)
    peer = make_pipeline(
        PolynomialFeatures(include_bias=False), linear_model.SGDClassifier(random_state=0)
    )
    fits = [partial(model.fit, X[:n_train], y[:n_train]) for model in (ours, peer)]
    memory, (mine, theirs) = extra_bytes(fits[0]), map(seconds, fits)
    scores = [model.score(X[n_train:], y[n_train:]) for model in (ours, peer)]
    note = f"accuracy {scores[0]:.4f} against {scores[1]:.4f}; {memory / 1e6:.0f} MB beyond X"
    valid = scores[0] >= scores[1] and memory <= MOST_BYTES
    return Row(f"fit, {n_train:,} rows, quadratic", mine, theirs, 10, note, valid)


def from_a_file(X: np.ndarray, y: np.ndarray, n_train: int, least: float, folder: Path) -> Row:
    train, test, out = folder / "train.vw", folder / "test.vw", folder / "predictions"
    for path, rows in (train, slice(n_train)), (test, slice(n_train, None)):
        part = sparse.csr_array(X[rows])
        entries = split(entry_lines(part.indptr, part.indices, part.data, 1))
        path.write_bytes(side_by_side([b"%d |n" % label for label in y[rows]], entries))
    options = "--ect", 7, "--cubic", "nnn", "-f"
    ours, peer = processes.best_runs(
        processes.hingeline("train", train, *options, folder / "ours"),
        vw(train, *options, folder / "theirs"),
        rounds=2,
    )
    processes.python(*vw(test, "-t", "-i", folder / "theirs", "-p", out))
    mine = hingeline.load(folder / "ours").evaluate(test)["accuracy"]
    theirs = np.mean(np.loadtxt(out) == y[n_train:])
    note, valid = f"accuracy {mine:.4f} against {theirs:.4f}", mine >= max(theirs, least)
    return Row(f"one pass, {n_train:,} lines, cubic", ours.seconds, peer.seconds, 4, note, valid)


def run(quick: bool) -> Iterator[Row]:
    covertype = load("covertype")
    order = np.random.default_rng(0).permutation(len(covertype.y))[: 20_000 if quick else None]
    X, y, n_train = covertype.X[order], covertype.y[order], 10_000 if quick else 500_000
    with TemporaryDirectory() as folder:
        yield from_a_file(X, y, n_train, 0 if quick else 0.78, Path(folder))
    yield in_memory(X, y, n_train)
