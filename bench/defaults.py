"""Default `fit` against scikit-learn's default `fit`, with the objective that each reaches."""

from collections.abc import Iterator
from functools import partial

from sklearn import linear_model

import hingeline
from bench.cases import Case
from bench.measure import Row, best_times, seconds
from bench.quality import excess_of

JOBS = (
    ("IMDB", "imdb", 2.5),
    ("20 Newsgroups, 20 classes", "20news", 6),
    ("Covertype, binary", "covertype-std-binary", 6),
    ("Covertype, 7 classes", "covertype-std", 25),
    ("MNIST, 10 classes", "mnist", 20),
)


def run(quick: bool) -> Iterator[Row]:
    """Sums over three seeds, since the number of epochs varies with the seed on both sides."""
    for title, name, target in JOBS[: 2 if quick else None]:
        case = Case(name, "hinge")
        X, y = case.data()
        times, excesses = [0.0, 0.0], [0.0, 0.0]
        for seed in range(3):
            for side, library in enumerate((hingeline, linear_model)):
                model = library.SGDClassifier(random_state=seed)
                taken = seconds(fit := partial(model.fit, X, y))
                times[side] += (taken if taken > 2 else min(taken, *best_times(fit, rounds=2))) / 3
                excesses[side] += excess_of(model, case, X, y) / 3
        note = f"excess {excesses[0]:.2%} against {excesses[1]:.2%}"
        yield Row(title, times[0], times[1], target, note, excesses[0] <= excesses[1] + 1e-3)
