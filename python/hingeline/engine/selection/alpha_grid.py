"""The range of alphas over which a penalty goes from crushing the weights to hardly mattering."""

from math import ceil, floor, log10, sqrt

import numpy as np

from hingeline.engine.dual.geometry import Survey, Targets, pull_scale
from hingeline.engine.settings import Objective

# Shares of the penalty that just tells against the noise of n rows.
_WEAKEST_L2, _WEAKEST_L1 = 0.01, 0.1
_STRONGEST = 3.0


def alpha_grid(survey: Survey, targets: Targets, unit: Objective, count: int) -> list[float]:
    """Falling geometrically, between two powers of ten. `unit` is the objective at alpha = 1.

    Class labels play no part. Of real targets, only the order of magnitude does.
    """
    _, moments = survey.columns()
    with np.errstate(all="ignore"):  # an X that is not finite is refused with its geometry
        variances = moments.variance
        variances = variances[(variances > 1e-9 * moments.square) & (variances < 1e100)]
    if not len(variances):
        variances = np.ones(1)
    n_rows = len(survey.rows)
    curvatures = pull_scale(unit, targets, None)
    pulls = curvatures * _score_spread(targets, unit)
    # The largest columns set the strong end, and typical ones the weak end.
    total, typical = float(variances.sum()), float(np.median(variances))
    strong, weak = [], []
    if unit.l2:
        strong.append(curvatures.max() * _STRONGEST * total / sqrt(n_rows) / unit.l2)
        size = min(total, typical * len(variances))
        weak.append(curvatures.min() * _WEAKEST_L2 * size / n_rows / unit.l2)
    if unit.l1:
        strong.append(pulls.max() * sqrt(variances.max()) / unit.l1)
        weak.append(pulls.min() * _WEAKEST_L1 * sqrt(typical / n_rows) / unit.l1)
    ends = np.clip([min(strong), min(weak)], 1e-200, 1e200)
    exponents = np.linspace(ceil(log10(ends[0])), floor(log10(ends[1])), count)
    return [float(f"{10**exponent:.4g}") for exponent in exponents]


def _score_spread(targets: Targets, objective: Objective) -> np.ndarray:
    spread = np.sqrt(np.maximum(targets.variance, 0))
    if objective.loss.family == "poisson":
        spread = spread / np.maximum(targets.mean, 1e-100)
    return np.where(spread > 0, spread, 1.0)
