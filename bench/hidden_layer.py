"""A hidden layer: the command line against Vowpal Wabbit, and fit against scikit-learn's MLP."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import ShuffleSplit, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.datasets import load
from bench.files import vw
from bench.measure import Row, seconds
from bench.processes import best_runs, hingeline
from hingeline import SGDClassifier, SGDRegressor, files
from hingeline import load as load_model

LAYERS: dict[str, dict[str, Any]] = {"--nn 5": {"nn": 5}, "--dropout": {"nn": 5, "dropout": True}}
MODELS: dict[str, dict[str, Any]] = {**LAYERS, "linear": {}}


def lines_of(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    def line(row: list[float], label: float) -> str:
        return f"{label:.9g} |n " + " ".join(f"x{j}:{x:.9g}" for j, x in enumerate(row) if x)

    return np.array([*map(line, X.tolist(), y.tolist())], object)


def write(path: Path, lines: np.ndarray) -> Path:
    path.write_text("\n".join(lines) + "\n")
    return path


def peer_predictions(train: Path, test: np.ndarray, flags: str, passes: int) -> np.ndarray:
    """In this process, since ten splits of several models would otherwise time Python's start."""
    from vowpalwabbit import Workspace

    model = train.with_suffix(".peer")
    cache = f"--passes {passes} --holdout_off -k --cache_file {train}.cache" * (passes > 1)
    Workspace(f"-d {train} -f {model} --quiet {flags} {cache}").finish()
    peer = Workspace(f"-i {model} -t --quiet")
    predictions = np.array([peer.predict(line) for line in test])
    peer.finish()
    return predictions


def hold_out_errors(name: str, n_splits: int, passes: int | None, folder: Path) -> tuple[str, bool]:
    """RMSEs, and whether our better layer beats both the linear model and the peer's better one."""
    data = load(name)
    errors: dict[str, list[float]] = {}
    lines = lines_of(data.X, data.y)
    for train, test in ShuffleSplit(n_splits, test_size=0.2, random_state=0).split(lines):
        taught, asked = write(folder / "train.vw", lines[train]), folder / "test.vw"
        write(asked, lines[test])
        guesses = {
            label: files.train(taught, passes=passes, **options).predict(asked)
            for label, options in MODELS.items()
        }
        for label, flags in zip(LAYERS, ("--nn 5", "--nn 5 --dropout"), strict=True):
            guesses[f"VW {label}"] = peer_predictions(taught, lines[test], flags, passes or 1)
        for label, guess in guesses.items():
            errors.setdefault(label, []).append(np.sqrt(np.mean((guess - data.y[test]) ** 2)))
    means = {label: np.mean(values) for label, values in errors.items()}
    note = ", ".join(f"{label} {value:.4g}" for label, value in means.items())
    return f"RMSE: {note}", min(means, key=means.__getitem__) in LAYERS


def regression(name: str, n_splits: int, passes: int | None, folder: Path) -> Row:
    note, valid = hold_out_errors(name, n_splits, passes, folder)
    options = ["--nn", 5, "-f", folder / "model"]
    if passes:
        options += ["--passes", passes, "--holdout_off", "-k", "--cache_file", folder / "cache"]
    data = folder / "train.vw"
    ours, peer = best_runs(hingeline("train", data, *options), vw(data, *options), rounds=2)
    # One pass over files this small is mostly the start of Python and NumPy.
    work = f"{name}, --nn 5, {passes or 'default'} passes"
    return Row(work, ours.seconds, peer.seconds, 2, note, valid)


def one_pass(n_rows: int, folder: Path) -> Iterator[Row]:
    data = load("covertype")
    rows = np.random.default_rng(0).permutation(len(data.y))[:n_rows]
    path = write(folder / "covertype.vw", lines_of(data.X[rows], (data.y[rows] == 2) * 2 - 1))
    for n_units in (5, 32):
        options = "--nn", n_units, "--loss_function", "logistic", "-f"
        ours, peer = best_runs(
            hingeline("train", path, "--passes", 1, "--no-shuffle", *options, folder / "ours"),
            vw(path, *options, folder / "theirs"),
            rounds=2,
        )
        mine = load_model(folder / "ours").summary["progressive_loss"]
        theirs = float(re.findall(r"average loss = (\S+)", peer.output)[0])
        note = f"progressive loss {mine:.4f} against {theirs:.4f}"
        work = f"covertype, {n_rows:,} rows, --nn {n_units}"
        yield Row(work, ours.seconds, peer.seconds, 2, note, mine <= theirs)


def fit(name: str, n_rows: int, n_units: int) -> Row:
    """Both stop by their defaults. The peer needs its columns and targets standardised."""
    data = load(name)
    size = min(n_rows, len(data.y) * 4 // 5)
    X, X_test, y, y_test = train_test_split(data.X, data.y, train_size=size, random_state=0)
    options = {"hidden_layer_sizes": (n_units,), "activation": "tanh", "random_state": 0}
    if data.task == "regression":
        ours = SGDRegressor(hidden_units=n_units, random_state=0)
        network = TransformedTargetRegressor(MLPRegressor(**options), transformer=StandardScaler())
    else:
        ours = SGDClassifier("multinomial", hidden_units=n_units, random_state=0)
        network = MLPClassifier(**options)
    models = ours, make_pipeline(StandardScaler(), network)
    times = [seconds(partial(model.fit, X, y)) for model in models]
    mine, theirs = (model.score(X_test, y_test) for model in models)
    note = f"{'R2' if data.task == 'regression' else 'accuracy'} {mine:.4f} against {theirs:.4f}"
    work = f"fit, {name}, {size:,} rows, {n_units} units"
    return Row(work, times[0], times[1], 2, note, mine >= theirs)


def run(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for name, n_splits in [("boston", 10), ("california", 1), ("bike", 1)][: 1 if quick else 3]:
            for passes in (None, 20):
                yield regression(name, n_splits, passes, Path(folder))
        yield from one_pass(50_000 if quick else 500_000, Path(folder))
    for name in ("california", "bike", "covertype"):
        yield fit(name, 3000 if quick else 30_000, 32)
