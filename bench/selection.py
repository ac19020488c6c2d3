"""8 alphas x 5 folds and the refit, against GridSearchCV over scikit-learn's SGDClassifier."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, train_test_split

import hingeline
from bench.datasets import load
from bench.measure import Row, best_times, seconds

ALPHAS = np.logspace(-7, 0, 8)
_MOST_ACCURACY_LOST = 0.002
_MOST_SINGLE_FITS = 8
# Covertype is standardised, without which scikit-learn's default fit does not converge.
JOBS = (("Covertype binary", "covertype-std-binary", 30), ("IMDB tf-idf", "imdb", 10))


def run(quick: bool) -> Iterator[Row]:
    for title, name, target in JOBS:
        data = load(name)
        n_training = min(20_000, len(data.y) // 4) if quick else 0.8
        X, X_test, y, y_test = train_test_split(
            data.X, data.y, train_size=n_training, random_state=0
        )
        ours = hingeline.SGDClassifierCV(alphas=ALPHAS, cv=5, random_state=0)
        peer = GridSearchCV(linear_model.SGDClassifier(random_state=0), {"alpha": ALPHAS}, cv=5)
        single = hingeline.SGDClassifier(random_state=0)
        search_time, single_time = best_times(partial(ours.fit, X, y), partial(single.fit, X, y))
        peer_time = seconds(partial(peer.fit, X, y))  # once, as it can take many minutes
        accuracy, peer_accuracy = ours.score(X_test, y_test), peer.score(X_test, y_test)
        note = (
            f"test accuracy {accuracy:.2%} against {peer_accuracy:.2%}; "
            f"{ours.cv_results_['dropped'].sum()} alphas dropped"
        )
        valid = accuracy >= peer_accuracy - _MOST_ACCURACY_LOST
        yield Row(title, search_time, peer_time, target, note, valid)
        if name.startswith("covertype"):
            note = f"the search costs {search_time / single_time:.1f} of them"
            yield Row(
                f"{title}, against our own fit",
                search_time,
                single_time,
                1 / _MOST_SINGLE_FITS,
                note,
            )
