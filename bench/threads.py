"""Two threads against one, and against Snap ML on two: time to within 0.1% of the optimum.

The optimum is the lowest objective that any entrant reached, ours at a far smaller `tol` included.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import snapml
from threadpoolctl import threadpool_limits

import hingeline
from bench.datasets import Dataset, load, synthetic_sparse
from bench.measure import Row, best_times, seconds
from bench.objective import objective

GOAL, ALPHA = 1e-3, 1e-4
PATIENCE = 20  # times our own, after which Snap ML gets no smaller tolerance


def time_to_goal(
    make: Callable[..., Any], data: Dataset, excess: Callable[[Any], float], limit: float
) -> tuple[Callable[[], Any], float]:
    """The fit with the loosest tolerance that gets there, and its excess."""
    for tol in 10 ** np.arange(-1, -8, -0.5):
        model = make(tol=float(tol))
        taken = seconds(fit := partial(model.fit, data.X, data.y))
        if (left := excess(model)) <= GOAL or taken > limit:
            break
    return fit, left


def race(title: str, data: Dataset, alpha: float) -> Iterator[Row]:
    """Hinge loss, with the intercept penalised as Snap ML has it."""
    n_rows = len(data.y)
    ours = partial(
        hingeline.LinearSVC,
        loss="hinge",
        C=1 / (alpha * n_rows),
        intercept_scaling=1,
        random_state=0,
    )
    snap = partial(
        snapml.SupportVectorMachine,
        regularizer=alpha * n_rows,
        fit_intercept=True,
        max_iter=10**4,
        n_jobs=2,
    )

    def value(model: Any) -> float:
        return objective(data.X, data.y, model.coef_, model.intercept_, "hinge", alpha, 0, True)

    best = value(ours(tol=1e-5).fit(data.X, data.y))

    def excess(model: Any) -> float:
        return value(model) / best - 1

    one, two = (time_to_goal(partial(ours, n_jobs=n), data, excess, np.inf)[0] for n in (1, 2))
    alone, together = best_times(one, two, rounds=5)
    yield Row(f"{title}: against one thread", together, alone, 1.6)
    with threadpool_limits(2):
        peer, left = time_to_goal(snap, data, excess, PATIENCE * together)
        note = f"it had {left:.2%} to go" if left > GOAL else ""
        yield Row(f"{title}: against Snap ML", together, best_times(peer, rounds=2)[0], 2, note)


def twice(title: str, model: Any, call: Callable[[Any], Any], target: float) -> Row:
    together, alone = best_times(
        *(lambda n=n: call(model.set_params(n_jobs=n)) for n in (2, 1)),  # type: ignore[misc]
        rounds=5,
    )
    return Row(f"{title}: against one thread", together, alone, target)


def run(quick: bool) -> Iterator[Row]:
    covertype, sparse = load("covertype-std-binary"), synthetic_sparse(10**6, 47_236, 75)
    yield from race("Covertype", covertype, ALPHA)
    yield from race("1M sparse rows", sparse, ALPHA)
    if quick:
        return
    yield from race("1M sparse rows, C = 1", sparse, 1 / len(sparse.y))
    model, classes, text = hingeline.SGDClassifier(random_state=0), load("covertype"), load("imdb")
    for title, data in ("Covertype", covertype), ("1M sparse rows", sparse), ("IMDB", text):
        yield twice(f"{title}, default fit", model, lambda m: m.fit(data.X, data.y), 1.6)  # noqa: B023
        yield twice(f"{title}, predict", model, lambda m: m.predict(data.X), 1.6)  # noqa: B023
    yield twice("Covertype, 7 classes", model, lambda m: m.fit(classes.X, classes.y), 1.6)

    def stream(model: Any) -> None:
        model.partial_fit(classes.X, classes.y)

    yield twice("Covertype, 7 classes, partial_fit", model, stream, 1.6)
