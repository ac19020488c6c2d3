"""Every estimator, method and command against its peer: `python -m bench.wide [PATTERN]`.

Parameters are the defaults. The data sets are repeated to reach a size, and relabelled by random
projections for 20 and 1,000 classes. Calls are given in CPU time, and commands in elapsed time.
"""

import argparse
import multiprocessing
import os
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from sklearn import kernel_approximation, linear_model, svm
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import hingeline
from bench import report
from bench.measure import Row
from bench.wide_commands import commands, functions
from bench.wide_grid import KERNEL_MACHINES, SEARCHES, SIZES, Job, examples, jobs, source

_NEAREST_PEER = {"SGDRanker": "SGDClassifier", "LocalSVC": "SVC", "LocalSVR": "SVR"}
_PATIENCE, _LEAST_WAIT = 3, 0.3  # a peer is cut off at so many times our time, or seconds
_ROUNDS, _ENOUGH, _LONG = 25, 0.15, 2  # seconds, after which no further round begins
_CUT_OFF = 3  # an exit status
_TAUGHT_ROWS = 2000  # for a model that is to predict


def _models(job: Job) -> list[Any]:
    if job.estimator in SEARCHES:
        plain = getattr(linear_model, job.estimator.removesuffix("CV"))(random_state=0)
        ours = getattr(hingeline, job.estimator)(random_state=0)
        return [ours, GridSearchCV(plain, {"alpha": np.logspace(-7, 0, 8)})]
    name = _NEAREST_PEER.get(job.estimator, job.estimator)
    home = next(home for home in (linear_model, svm, kernel_approximation) if hasattr(home, name))
    models = [getattr(hingeline, job.estimator)(), getattr(home, name)()]
    wanted: dict[str, Any] = {"random_state": 0}
    if job.method.endswith("proba"):
        wanted |= {"loss": "log_loss", "probability": True}
    if job.method != "fit" and job.estimator not in KERNEL_MACHINES:
        wanted["max_iter"] = 2  # the weights' values do not change the time
    return [
        m.set_params(**{k: v for k, v in wanted.items() if k in m.get_params()}) for m in models
    ]


def _call(job: Job, model: Any, X: Any, y: Any) -> Callable[[], object]:
    method = getattr(model, job.method)
    if job.method == "partial_fit" and hasattr(model, "class_weight"):
        return partial(method, X, y, classes=np.unique(list(set(np.asarray(y).tolist()))))
    if job.method in ("fit", "partial_fit"):
        return partial(method, X, y)
    model.fit(*examples(job, max(_TAUGHT_ROWS, 5 * job.n_classes)))
    return partial(method, X, y) if job.method == "score" else partial(method, X)


def _quality(job: Job, model: Any) -> str:
    X, y = examples(job, 200, held_out=True)
    if job.estimator == "SGDOneClassSVM":
        return f"outliers {np.mean(model.predict(X) < 0):.2f}"
    if job.estimator == "SGDRanker":
        return f"AUC {roc_auc_score(y, model.decision_function(X)):.3f}"
    return f"{'accuracy' if job.n_classes else 'R2'} {model.score(X, y):.3g}"


def _watch(deadline: float, done: threading.Event) -> None:
    """A timer of the system's would coarsen the CPU clock to its ticks."""
    while not done.wait(0.05):
        if time.process_time() > deadline:
            os._exit(_CUT_OFF)


def _race(job: Job, pipe: Connection) -> None:
    """Send a side, its time and its quality, by turns."""
    X, y = examples(job, job.n_rows)
    models = _models(job)
    calls, spent = [_call(job, model, X, y) for model in models], 0.0
    for turn in range(2 * _ROUNDS):
        side = turn % 2
        # A first call may pay for fresh pages, so all but the longest are repeated.
        if not side and spent > (_LONG if turn == 2 else _ENOUGH):
            return
        done = threading.Event()
        if turn == 1:
            deadline = time.process_time() + max(_PATIENCE * spent, _LEAST_WAIT)
            threading.Thread(target=_watch, args=(deadline, done), daemon=True).start()
        start = time.process_time()
        calls[side]()
        spent += (seconds := time.process_time() - start)
        done.set()
        # Half a million pairs would take longer to vote than to train.
        judged = job.trains and turn < 2 and not (job.estimator == "SVC" and job.n_classes > 20)
        pipe.send((side, seconds, _quality(job, models[side]) if judged else ""))


def measure(job: Job) -> Row:
    source(job.data)  # once, for all the children
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_race, args=(job, theirs))
    child.start()
    child.join()
    if child.exitcode not in (0, _CUT_OFF):
        raise RuntimeError(f"{job} failed.")
    times, notes = [np.inf, np.inf], []
    while ours.poll():
        side, seconds, quality = ours.recv()
        times[side] = min(times[side], seconds)
        notes += [quality] * bool(quality)
    note = " against ".join(notes[:1] + [re.sub(r"^\S+ ", "", other) for other in notes[1:]])
    if child.exitcode:
        times[1] = max(_PATIENCE * times[0], _LEAST_WAIT)
        note = f"more than: the peer was cut off; {note}".rstrip("; ")
    return Row(str(job), times[0], times[1], 2 if job.trains else 1, note)


def run(quick: bool, pattern: str = "") -> Iterator[Row]:
    sizes = SIZES[:1] if quick else SIZES
    hingeline.SVC  # noqa: B018 - imported once, for all the children
    for job in jobs():
        if job.n_rows in sizes and re.search(pattern, str(job)):
            yield measure(job)
    for n_rows in sizes:
        for group in commands, functions:
            if re.search(pattern, f"{group.__name__}, {n_rows:,} rows"):
                yield from group(n_rows)


def summary(rows: list[Row]) -> str:
    worst = sorted(rows, key=lambda row: row.ratio / row.target)[:10]
    title = f"{sum(row.met for row in rows)} of {len(rows)} meet their target. The ten worst:"
    return "\n".join([title, "", report.HEADER, *map(report.table_line, worst)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the work")
    warnings.simplefilter("ignore")
    rows = []
    print(report.HEADER)
    with threadpool_limits(1):
        for row in run(False, parser.parse_args().pattern):
            rows.append(row)
            print(report.table_line(row), flush=True)
    print(f"\n{summary(rows)}")


if __name__ == "__main__":
    main()
