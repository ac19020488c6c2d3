"""Class probabilities from the decisions of pairs of classes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hingeline.engine.machine import Examples, optimise
from hingeline.engine.pairs import Pairing, pairing
from hingeline.engine.similarity import Kernel, sources_of
from hingeline.engine.smo.decomposition import Options

_FOLDS = 5
_LEAST_PROBABILITY = 1e-7


def calibrate(
    kernel: Kernel, examples: Examples, weights: np.ndarray, options: Options, seed: int
) -> np.ndarray:
    """Lines A and B, by pair: P(first class) = 1 / (1 + exp(A decision + B)) (Platt 1999)."""
    pairs, targets = pairing(examples.n_classes), examples.targets
    counted = np.random.default_rng(seed).permutation(np.flatnonzero(examples.costs))
    folds = np.full(len(targets), -1)
    folds[counted[np.argsort(targets[counted], kind="stable")]] = np.arange(len(counted)) % _FOLDS
    sources, goals = sources_of(kernel, examples.batch.matrix), pairs.goals(targets)
    decisions = np.zeros_like(goals)
    for fold in range(_FOLDS):
        # A row without a cost teaches nothing, but its slope y - Kb is still kept up.
        held, slopes = folds == fold, goals.copy()
        others = examples._replace(costs=np.where(held, 0, examples.costs))
        intercept = optimise(sources, others, np.zeros_like(goals), slopes, options).intercept
        decisions[held] = goals[held] - slopes[held] + intercept[pairs.pairs(targets[held])]
    weights = np.where(folds < 0, 0, weights)
    sigmoids = [
        fit_sigmoid(decisions[rows, terms], goals[rows, terms] > 0, weights[rows])
        for rows, terms in pairs.members(targets)
    ]
    return np.array(sigmoids).T.copy()


def fit_sigmoid(decisions: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt's targets stay short of 0 and 1, so that separable decisions have a finite fit."""
    if not weights.any():
        return np.zeros(2)
    n_negative, n_positive = np.bincount(positive[weights > 0], minlength=2)
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    shares = weights / weights.sum()
    mean = shares @ decisions
    spread = np.sqrt(shares @ (decisions - mean) ** 2) or 1.0
    design = np.stack([(decisions - mean) / spread, np.ones(len(decisions))])

    def loss(sigmoid: np.ndarray) -> tuple[float, np.ndarray]:
        z = sigmoid @ design
        value = shares @ (np.logaddexp(0, z) - (1 - targets) * z)
        return value, design @ (shares * (targets - expit(-z)))

    exact = {"gtol": 1e-9, "ftol": 0}
    a, b = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", options=exact).x
    return np.array([a / spread, b - a * mean / spread])


def probabilities(pairs: Pairing, decisions: np.ndarray, sigmoids: np.ndarray) -> np.ndarray:
    """The p that minimises sum_ab (r_ba p_a - r_ab p_b)^2, where r_ab = P(a | a or b).

    This is the second method of Wu, Lin and Weng (2004), solved exactly.
    """
    first = expit(-(sigmoids[0] * decisions + sigmoids[1]))
    first = first.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    k = pairs.n_classes
    if k == 2:
        return np.hstack([first, 1 - first])
    r = np.zeros((len(decisions), k, k))
    r[:, pairs.first, pairs.second], r[:, pairs.second, pairs.first] = first, 1 - first
    # At the optimum Qp is constant, so p is proportional to the solution of (Q + 11')p = 1.
    system = 1 - r * r.mT
    system[:, range(k), range(k)] += (r**2).sum(axis=1)
    p = np.maximum(np.linalg.solve(system, np.ones(k)), np.finfo(float).tiny)
    return p / p.sum(axis=1, keepdims=True)
