"""Predict Covertype's seven kinds of forest: from small samples, and from all of the rows.

Needs pandas.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from data_files import find
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hingeline import SVC, LocalSVC, files

ORIGIN = "The UCI Machine Learning Repository publishes Blackard's Covertype data."
N_TRAIN, N_TEST, N_SAMPLE = 561_012, 20_000, 5_000


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_parquet(path).to_numpy(np.float32)
    return table[:, :-1], table[:, -1].astype(int)


def averaged_svcs(count: int) -> np.ndarray:
    """One pass fills a reservoir. It is in random order, so its parts are random samples too."""
    files.sample(train, train=sample, train_rows=count * N_SAMPLE)
    (X, y), scores = read(sample), np.zeros((N_TEST, 7))
    for rows in np.split(np.arange(len(y)), count):
        model = make_pipeline(StandardScaler(), SVC(C=250, gamma=0.0025)).fit(X[rows], y[rows])
        scores += model.decision_function(X_test) / count
    return model.classes_[scores.argmax(axis=1)]


def streamed(**options: Any) -> np.ndarray:
    return files.train(train, target=55, **options).predict(test)


def local() -> np.ndarray:
    return LocalSVC(n_jobs=-1, random_state=0).fit(*read(train)).predict(X_test)


MODELS: dict[str, Callable[[], np.ndarray]] = {
    "SVC on 5,000 rows (published: 0.752)": lambda: averaged_svcs(1),
    "average of five such SVCs": lambda: averaged_svcs(5),
    "linear, streamed": streamed,
    "all pairs crossed, streamed": lambda: streamed(quadratic="::"),
    "local SVCs, in memory": local,
}

with TemporaryDirectory() as folder:
    train, test, sample = (Path(folder, f"{name}.parquet") for name in ("train", "test", "sample"))
    data = find("covtype.data.gz", ORIGIN)
    files.sample(data, train=train, train_rows=N_TRAIN, test=test, test_rows=N_TEST)
    X_test, y_test = read(test)
    print(f"{'model':36}  accuracy  seconds to read, train and predict")
    for name, predict in MODELS.items():
        start = time.perf_counter()
        accuracy = np.mean(predict() == y_test)
        print(f"{name:36}  {accuracy:8.3f}  {time.perf_counter() - start:7.1f}", flush=True)
