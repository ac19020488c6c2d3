"""How far the default estimators end from the optimum: `python -m bench.quality [pattern]`."""

import argparse
import re
import time
import warnings
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import ConvergenceWarning

import hingeline
from bench.cases import GROUPS, Case
from bench.datasets import TASKS
from bench.optimum import case_objective, optimum


def estimator(case: Case, n_rows: int, library: Any = hingeline, **others: Any) -> Any:
    """The estimator whose defaults are the case, apart from its variation."""
    regression = TASKS[case.dataset] == "regression"
    if case.loss == "one_class":
        return library.SGDOneClassSVM(nu=case.alpha, **others)
    if is_svm(case):
        others["C"] = 1 / (case.alpha_for(n_rows) * n_rows)
        if case.intercept == "penalised":
            others["intercept_scaling"] = 1
        if regression:
            return library.LinearSVR(**others)
        return library.LinearSVC("l1" if case.l1_ratio else "l2", case.loss, **others)
    kind = library.SGDRegressor if regression else library.SGDClassifier
    penalty = {0: "l2", 1: "l1"}.get(case.l1_ratio, "elasticnet")  # type: ignore[call-overload]
    return kind(case.loss, penalty=penalty, alpha=case.alpha, l1_ratio=case.l1_ratio, **others)


def is_svm(case: Case) -> bool:
    return case.alpha is None or case.loss in ("squared_hinge", "epsilon_insensitive")


def excess_of(model: Any, case: Case, X: Any, y: Any) -> float:
    intercept = -model.offset_ if case.loss == "one_class" else model.intercept_
    return float(optimum(case).excess(case_objective(case, X, y, model.coef_, intercept)))


@dataclass
class Result:
    excess: float
    target: float
    epochs: int
    seconds: float
    warned: bool

    @property
    def met(self) -> bool:
        return self.excess <= self.target and not self.warned


def run(case: Case, seed: int) -> Result:
    X, y = case.data()
    model = estimator(case, len(y), random_state=seed)
    if case.l1_ratio and isinstance(model, hingeline.LinearSVR):  # it has no L1: the same in SGD
        model = hingeline.SGDRegressor(
            case.loss,
            epsilon=0,
            penalty="l1",
            alpha=case.alpha_for(len(y)),
            tol=1e-4,
            random_state=seed,
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    target = 1e-3 if is_svm(case) else 5e-3
    return Result(excess_of(model, case, X, y), target, model.n_iter_, seconds, bool(caught))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression on case names")
    parser.add_argument("--group", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for group in options.group:
        results = []
        for case in GROUPS[group]:
            if re.search(options.pattern, case.name):
                results.append(result := run(case, options.seed))
                note = "  WARNED" * result.warned + "  MISSED" * (result.excess > result.target)
                print(
                    f"{case.name:66} {result.excess:8.1e} {result.epochs:4} epochs "
                    f"{result.seconds:7.3f} s{note}",
                    flush=True,
                )
        if results:
            print(
                f"== {group}: {sum(r.met for r in results)} of {len(results)} met, worst excess "
                f"{max(r.excess for r in results):.1e}, {sum(r.seconds for r in results):.1f} s"
            )


if __name__ == "__main__":
    main()
