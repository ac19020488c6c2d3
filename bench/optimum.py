"""The optimum of each case, kept on disk. `python -m bench.optimum` fills in what is missing."""

import argparse
import io
import re
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from bench.cases import GROUPS, SHIFT, Case
from bench.datasets import CACHE, Matrix, MissingData, write_atomically
from bench.objective import constant_loss, objective, targets
from bench.solve import solve

__all__ = ["Optimum", "case_objective", "constant_loss", "is_cached", "objective", "optimum"]

TRUSTED_GAP = 1e-5


@dataclass(frozen=True, eq=False)
class Optimum:
    objective: float  # of coef and intercept, so never below the true optimum
    lower_bound: float  # a feasible dual point's value, so never above it
    constant_loss: float
    coef: np.ndarray  # (models, columns)
    intercept: np.ndarray  # (models,)

    @property
    def unit(self) -> float:
        """What errors are relative to: the optimum, unless that is near zero."""
        return max(abs(self.objective), self.constant_loss / 1000, np.finfo(float).tiny)

    @property
    def gap(self) -> float:
        return (self.objective - self.lower_bound) / self.unit

    @property
    def trusted(self) -> bool:
        return self.gap <= TRUSTED_GAP

    def excess(self, value: float) -> float:
        return (value - self.objective) / self.unit


def case_objective(
    case: Case, X: Matrix, y: np.ndarray, coef: np.ndarray, intercept: np.ndarray | float
) -> float:
    """The objective of a model, on the X and y of `case.data()`."""
    alpha, penalised = case.alpha_for(len(y)), case.intercept == "penalised"
    return objective(X, y, coef, intercept, case.loss, alpha, case.l1_ratio, penalised)


def _unshifted(case: Case) -> Case:
    """A free intercept absorbs a shift, so the two cases have one optimum."""
    same = case.variation == "shifted" and case.intercept == "free" and case.loss != "one_class"
    return replace(case, variation="") if same else case


def _path(case: Case) -> Path:
    return CACHE / "optima" / f"{_unshifted(case).name}.npz"


def is_cached(case: Case) -> bool:
    return _path(case).exists()


def _compute(case: Case, seconds: float) -> Optimum:
    X, y = case.data()
    settings = case.loss, case.alpha_for(len(y)), case.l1_ratio, case.intercept
    models = [solve(X, target, *settings, seconds=seconds) for target in targets(y, case.loss)]
    coef, intercept = np.array([m.coef for m in models]), np.array([m.intercept for m in models])
    value, bound = case_objective(case, X, y, coef, intercept), sum(m.lower_bound for m in models)
    return Optimum(value, bound, constant_loss(y, case.loss), coef, intercept)


def optimum(case: Case, seconds: float = 600.0, redo: bool = False) -> Optimum:
    """Read the optimum, first solving for it, in about `seconds` a class at most, if need be."""
    plain = _unshifted(case)
    if redo or not is_cached(case):
        content = io.BytesIO()
        np.savez_compressed(content, **asdict(_compute(plain, seconds)))
        write_atomically(_path(case), content.getvalue())
    with np.load(_path(case)) as file:
        found = Optimum(**{key: value[()] for key, value in file.items()})
    if plain == case:
        return found
    return replace(found, intercept=found.intercept - SHIFT * found.coef[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression on case names")
    parser.add_argument("--group", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seconds", type=float, default=600.0, help="rough limit for each class")
    parser.add_argument("--redo", action="store_true", help="solve doubtful cases again")
    parser.add_argument("--list", action="store_true", help="report, and solve nothing")
    options = parser.parse_args()
    for case in (case for group in options.group for case in GROUPS[group]):
        if not re.search(options.pattern, case.name):
            continue
        if options.list and not is_cached(case):
            print(f"{case.name:68} MISSING")
            continue
        start = time.monotonic()
        redo = options.redo and not options.list and is_cached(case) and not optimum(case).trusted
        try:
            found = optimum(case, options.seconds, redo)
        except MissingData as error:
            print(f"{case.name:68} {error}")
            continue
        report = f"{found.objective:15.9g}  gap {found.gap:8.1e} {time.monotonic() - start:6.1f} s"
        print(f"{case.name:68} {report}{'' if found.trusted else '  DOUBTFUL'}", flush=True)


if __name__ == "__main__":
    main()
