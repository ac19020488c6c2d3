"""LinearSVC and LinearSVR against LIBLINEAR, Snap ML and Cyanure: time to 0.1% of the optimum.

All solve one objective, with C = 1 and the intercept penalised like a column of ones. Each gets the
loosest tolerance that takes it there. An attempt is cut off once it cannot be the fastest.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cyanure.estimators
import numpy as np
import scipy.sparse as sp
import snapml
from matplotlib.figure import Figure
from sklearn import svm

import hingeline
from bench.cases import LIBLINEAR_RACES, Case
from bench.datasets import CACHE, Matrix
from bench.measure import Row, seconds
from bench.optimum import case_objective, optimum
from bench.quality import estimator

GOAL = 1e-3
TOLERANCES = 10 ** np.arange(0.5, -9, -0.5)
PATIENCE = 20  # times our own, after which no peer is waited for
DATA = [
    "a9a",
    "w8a",
    "ijcnn1",
    "imdb",
    "20news",
    "mammography",
    "letter",
    "adult",
    "boston",
    "california",
    "bike",
    "covertype-std-binary",
    "covertype-std",
    "covertype",
    "kdd",
    "mnist",
]

Curve = list[tuple[float, float]]  # seconds and excess, by tolerance
# Takes the tolerance; returns a model, the X to fit it on, and how to read its weights.
Entrant = Callable[[float], tuple[Any, Matrix, Callable[[Any], tuple[np.ndarray, Any]]]]


def entrants(case: Case, X: Matrix, n_rows: int) -> Iterator[tuple[str, Entrant]]:
    def usual(model: Any) -> tuple[np.ndarray, Any]:
        return np.reshape(model.coef_, (-1, X.shape[1])), model.intercept_

    def like_scikit_learn(library: Any, **others: Any) -> Entrant:
        return lambda tol: (
            estimator(case, n_rows, library, tol=tol, max_iter=10**6, random_state=0, **others),
            X,
            usual,
        )

    yield "hingeline", like_scikit_learn(hingeline)
    if case.loss == "squared_hinge":
        yield "LIBLINEAR primal", like_scikit_learn(svm, dual=False)
    yield "LIBLINEAR dual", like_scikit_learn(svm, dual=True)
    if case.loss == "epsilon_insensitive":
        return
    # Both halve the squared hinge, which is the same as doubling the penalty's weight.
    strength = 0.5 if case.loss == "squared_hinge" else 1.0
    snap = {"loss": case.loss, "regularizer": strength, "fit_intercept": True, "max_iter": 10**6}
    yield "Snap ML", lambda tol: (snapml.SupportVectorMachine(tol=tol, **snap), X, usual)
    if case.loss != "squared_hinge":
        return
    # Cyanure cannot penalise its intercept, so it gets the column of ones, off the clock.
    ones = np.ones((n_rows, 1))
    wider = sp.hstack([X, ones], format="csr") if sp.issparse(X) else np.hstack([X, ones])

    def split(model: Any) -> tuple[np.ndarray, Any]:
        weights = np.reshape(model.coef_, (X.shape[1] + 1, -1)).T
        return weights[:, :-1], weights[:, -1]

    options: dict[str, Any] = {
        "lambda_1": strength / n_rows,
        "fit_intercept": False,
        "verbose": False,
    }
    options |= {"n_threads": 1, "max_iter": 10**5, "multi_class": "ovr"}
    yield (
        "Cyanure",
        lambda tol: (
            cyanure.estimators.Classifier("sqhinge", tol=tol, **options),
            wider,
            split,
        ),
    )


def attempt(entrant: Entrant, tol: float, limit: float, judge: Any, y: np.ndarray) -> Any:
    """Seconds and excess, from a child process that can be killed; None if it took too long."""
    receiver, sender = multiprocessing.Pipe(False)

    def child() -> None:
        times: list[float] = []
        while len(times) < 5 and sum(times) < 0.5:
            model, X, read = entrant(tol)
            times.append(seconds(lambda: model.fit(X, y)))  # noqa: B023
            if len(times) == 1:
                sender.send(None)
        sender.send((min(times), judge(*read(model))))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    result = None
    if receiver.poll(1.2 * limit + 0.2):
        receiver.recv()
        result = receiver.recv()
    process.kill()
    process.join()
    return result


def race(case: Case) -> tuple[Row, dict[str, Curve]]:
    X, y = case.data()
    best = optimum(case)
    curves: dict[str, Curve] = {}
    finishes: dict[str, float] = {}

    def judge(coef: np.ndarray, intercept: Any) -> float:
        return float(best.excess(case_objective(case, X, y, coef, intercept)))

    limit = 120.0
    for name, entrant in entrants(case, X, len(y)):
        curves[name] = []
        for tol in TOLERANCES:
            if not (result := attempt(entrant, float(tol), limit, judge, y)):
                break
            curves[name].append(result)
            if result[1] <= GOAL:
                finishes[name] = result[0]
                limit = PATIENCE * result[0] if name == "hingeline" else min(limit, result[0])
                break
    ours = finishes.pop("hingeline")
    winner = min(finishes, key=finishes.__getitem__, default=None)
    work = f"{case.dataset}, {case.loss.replace('_', ' ')}"
    if winner is None:
        return Row(work, ours, PATIENCE * ours, 3, "no peer finished in this time"), curves
    return Row(work, ours, finishes[winner], 3, winner), curves


def draw(races: dict[str, dict[str, Curve]], path: Path) -> None:
    n_rows = -(-len(races) // 4)
    figure = Figure(figsize=(13, 2.3 * n_rows + 0.5), layout="constrained")
    names = list(dict.fromkeys(name for curves in races.values() for name in curves))
    lines = {}
    for index, (work, curves) in enumerate(races.items()):
        axes = figure.add_subplot(n_rows, 4, index + 1)
        for name, curve in curves.items():
            times, excesses = np.reshape(curve, (-1, 2)).T
            style = f"C{names.index(name)}o-"
            (lines[name],) = axes.loglog(times, np.clip(excesses, 1e-5, 1e2), style, markersize=4)
        axes.axhline(GOAL, color="grey", linestyle=":")
        axes.set_title(work, fontsize=10)
        axes.tick_params(labelsize=7)
        axes.locator_params(axis="x", subs=(1, 3))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
    figure.supxlabel("seconds; one point for each tolerance")
    figure.supylabel("excess of the objective over its optimum")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=80)


def run(quick: bool) -> Iterator[Row]:
    races = {}
    for name in DATA[: 4 if quick else None]:
        for case in (case for case in LIBLINEAR_RACES if case.dataset == name):
            row, races_curves = race(case)
            races[row.work] = races_curves
            yield row
    draw(races, CACHE / "results" / "race-curves.png")
