"""Four Dask workers against dask-ml's Incremental; and, run by itself, rounds and bytes by shards.

`python -m bench.cluster [--quick]` prints the counts of docs/clusters.md.
"""

import logging
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.base import clone

import hingeline
from bench.datasets import load
from bench.measure import Row, best_times, seconds
from bench.shards_in_process import InProcess

N_WORKERS, N_PARTITIONS = 4, 16
NEAR = 5e-3  # of the single machine's objective
ACCURACY_SLACK = 1e-3
MOST_PASSES = 40
MOST_ROWS = 150_000  # for the counts
COUNTED = [
    ("covertype-binary", "shuffled"),
    ("covertype-binary", "file order"),
    ("covertype-binary", "sorted by label"),
    ("adult", "shuffled"),
    ("adult", "sorted by label"),
    ("california", "sorted by label"),
    ("sms", "shuffled"),
]


def race(client: Any, name: str, quick: bool) -> Iterator[Row]:
    """Each side makes as few passes as reach the optimum's accuracy on rows that it did not see.

    The rows are shuffled and standardised, which only the peer needs, and lie on the workers.
    """
    from dask import array as da
    from dask_ml.wrappers import Incremental
    from distributed import wait

    from hingeline.dask import SGDClassifier

    data = load(name)
    order = np.random.default_rng(0).permutation(len(data.y))[: 50_000 if quick else None]
    train, test = np.split(order, [len(order) * 6 // 7])
    X_test, y_test, classes = data.X[test], data.y[test], np.unique(data.y)
    alone = hingeline.SGDClassifier(random_state=0).fit(data.X[train], data.y[train])
    goal = alone.score(X_test, y_test) - ACCURACY_SLACK

    def placed(array: np.ndarray) -> Any:
        parts = np.array_split(array, N_PARTITIONS)
        homes = sorted(client.nthreads()) * N_PARTITIONS
        sent = (client.scatter(p, workers=home) for p, home in zip(parts, homes, strict=False))
        blocks = map(da.from_delayed, sent, [p.shape for p in parts], [array.dtype] * len(parts))
        return client.persist(da.concatenate(list(blocks)))

    wait(rows := (placed(data.X[train]), placed(data.y[train])))
    for n_rounds in range(1, MOST_PASSES + 1):
        ours = SGDClassifier(max_iter=n_rounds, tol=None, random_state=0).fit(*rows)
        if (accuracy := ours.score(X_test, y_test)) >= goal:
            break
    (mine,) = best_times(partial(ours.fit, *rows))
    default = SGDClassifier(random_state=0)
    converged = seconds(partial(default.fit, *rows))

    peer = Incremental(linear_model.SGDClassifier(random_state=0), random_state=0)
    # The workers import it now. With the same seed, Dask would later reuse this pass's result.
    clone(peer).set_params(estimator__random_state=1).partial_fit(*rows, classes=classes)
    times, scores = list[float](), [0.0]
    while scores[-1] < goal and len(times) < (5 if quick else MOST_PASSES):
        times.append(seconds(partial(peer.partial_fit, *rows, classes=classes)))
        scores.append(peer.estimator_.score(X_test, y_test))
    theirs = sum(times)
    note = (
        f"accuracy {accuracy:.4f} after {n_rounds} rounds, against {max(scores):.4f} after "
        f"{len(times)} passes ({scores[1]:.4f} after one)"
    )
    yield Row(f"{name}, to the optimum's accuracy", mine, theirs, 10, note, accuracy >= goal)
    excess = default.history_["objective"][-1] / alone.history_["objective"][-1] - 1
    note = f"{default.n_iter_} rounds; objective {excess:+.3%} from one machine's"
    yield Row(f"{name}, until ours stops by itself", converged, theirs, 1, note, excess < NEAR)


def run(quick: bool) -> Iterator[Row]:
    from distributed import Client, LocalCluster

    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
    options["silence_logs"] = logging.ERROR
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP port
    with (
        LocalCluster(n_workers=N_WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        for name in ("covertype-std", "covertype-std-binary")[: 1 if quick else 2]:
            yield from race(client, name, quick)


def counts(name: str, order: str, shard_counts: list[int], quick: bool) -> Iterator[str]:
    """For each count of shards: rounds to come near, rounds to stop, and all bytes."""
    data = load(name)
    rows = {
        "shuffled": np.random.default_rng(0).permutation(len(data.y)),
        "file order": np.arange(len(data.y)),
        "sorted by label": np.argsort(data.y, kind="stable"),
    }[order][:: -(-len(data.y) // (5_000 if quick else MOST_ROWS))]
    X, y = data.X[rows], data.y[rows]
    kind = hingeline.SGDRegressor if data.task == "regression" else hingeline.SGDClassifier
    model = kind(random_state=0)
    best = clone(model).fit(X, y).history_["objective"][-1]
    for n_shards in shard_counts:
        shards = InProcess(model, X, y, len(y) * np.arange(1, n_shards) // n_shards)
        fit = shards.fit()
        excess = fit.history["objective"] / best - 1
        near = np.argmax(excess < NEAR) + 1 if excess[-1] < NEAR else f"{excess[-1]:+.1%}"
        stop = f"{fit.n_epochs}{'' if fit.converged else '+'}"
        yield f"{near} / {stop} / {float(f'{shards.n_bytes / 1e6:.2g}'):,g}"


def main(quick: bool) -> None:
    shard_counts = [2, 4, 8, 16, 32, 64]
    print("| Data | Rows", *shard_counts, sep=" | ", end=" |\n")
    print("| --- | ---", *["--:"] * len(shard_counts), sep=" | ", end=" |\n")
    for name, order in COUNTED:
        cells = counts(name, order, shard_counts, quick)
        print(f"| {name} | {order}", *cells, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    main("--quick" in sys.argv)
