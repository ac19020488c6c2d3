"""What the defaults learn: test accuracy, streams, ranking and the hard cases.

Run it as `python -m bench.learning`.
"""

import time
import warnings

import numpy as np
from sklearn import svm
from sklearn.metrics import ndcg_score
from sklearn.model_selection import train_test_split

from bench.cases import HARD, Case
from bench.datasets import load, mq2008
from bench.quality import estimator, excess_of
from hingeline import SGDClassifier, SGDRanker


def one_pass_excess(name: str) -> float:
    """The median over five orders, in batches of 1,000 rows."""
    case, excesses = Case(name, "hinge"), []
    X, y = case.data()
    for seed in range(5):
        model, classes = SGDClassifier(random_state=seed), np.unique(y)
        for rows in np.array_split(np.random.default_rng(seed).permutation(len(y)), len(y) // 1000):
            model.partial_fit(X[rows], y[rows], classes)
        excesses.append(excess_of(model, case, X, y))
    return float(np.median(excesses))


def ranking_scores() -> list[float]:
    """NDCG@10 on MQ2008 of SGDRanker, and of scikit-learn's LinearSVC on all explicit pairs."""
    data = mq2008()
    better, worse = np.nonzero((data.qid[:, None] == data.qid) & (data.y[:, None] > data.y))
    signs = np.resize([1, -1], len(better))
    pairs = (data.X[better] - data.X[worse]) * signs[:, None]
    queries = [data.qid_test == qid for qid in np.unique(data.qid_test)]
    return [
        float(np.mean([ndcg_score([data.y_test[q]], [scores[q]], k=10) for q in queries]))
        for scores in (
            SGDRanker(random_state=0).fit(data.X, data.y, data.qid).predict(data.X_test),
            svm.LinearSVC(fit_intercept=False).fit(pairs, signs).decision_function(data.X_test),
        )
    ]


def hard_case(case: Case) -> str:
    """No optimum is certified for these, so a run four times as long stands in for it."""
    X, X_test, y, y_test = train_test_split(*case.data(), test_size=0.2, random_state=0)
    cells = []
    for options in ({}, {"max_iter": 4000, "tol": 1e-6}):
        model, start = estimator(case, len(y), random_state=0, **options), time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(X, y)
        cells.append(
            f"accuracy {model.score(X_test, y_test):.4f}, objective "
            f"{model.history_['objective'][-1]:.5g}, {model.n_iter_} epochs, "
            f"{time.perf_counter() - start:.0f} s{', warned' * bool(caught)}"
        )
    return "; longer: ".join(cells)


def main() -> None:
    adult = load("adult")
    accuracy = SGDClassifier(random_state=0).fit(adult.X, adult.y).score(adult.X_test, adult.y_test)
    print(f"Raw Adult: test accuracy {accuracy:.4f}")
    for name in ("adult", "covertype-binary", "covertype", "imdb", "kdd"):
        print(f"One pass over {name}: excess {one_pass_excess(name):.2%}")
    print("MQ2008 NDCG@10: {:.4f}; LinearSVC on all pairs {:.4f}".format(*ranking_scores()))
    for case in HARD:
        if case.dataset == "imdb":
            print(f"{case.name}: {hard_case(case)}", flush=True)


if __name__ == "__main__":
    main()
