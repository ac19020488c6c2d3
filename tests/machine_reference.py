"""Kernels and optimality conditions, written the slow and obvious way."""

from itertools import combinations

import numpy as np
from scipy import sparse


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def kernel_values(name, Z, X, gamma=1.0, degree=3, coef0=0.0):
    Z, X = dense(Z), dense(X)
    if name == "rbf":
        return np.exp(-gamma * ((Z[:, None] - X[None]) ** 2).sum(axis=2))
    inner = gamma * Z @ X.T + coef0
    return {"linear": Z @ X.T, "poly": inner**degree, "sigmoid": np.tanh(inner)}[name]


def violation(K, y, coef, lower, upper, epsilon=0.0):
    """The most that a unit moved between two coefficients would add to the dual objective."""
    assert (lower <= coef).all() and (coef <= upper).all()
    assert abs(coef.sum()) <= 1e-9 * (1 + abs(coef).sum())
    slope = y - K @ coef
    gains = [s - (epsilon if b >= 0 else -epsilon) for s, b in zip(slope, coef, strict=True)]
    losses = [s - (epsilon if b > 0 else -epsilon) for s, b in zip(slope, coef, strict=True)]
    best = np.max(gains, where=coef < upper, initial=-np.inf)
    return best - np.min(losses, where=coef > lower, initial=np.inf)


def model_violation(model, X, y, weights=None):
    """The worst over an SVC's pairs of classes, or an SVR's, from its public attributes."""
    K = kernel_values(model.kernel, X, X, model.gamma, model.degree, model.coef0)
    costs = model.C * (np.ones(len(y)) if weights is None else weights)
    coef = np.zeros((model.dual_coef_.shape[0], len(y)))
    coef[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        return violation(K, y, coef[0], -costs, costs, model.epsilon)
    codes, worst = model.classes_.searchsorted(y), -np.inf
    coef *= -1 if len(model.classes_) == 2 else 1
    for a, b in combinations(range(len(model.classes_)), 2):
        rows = np.isin(codes, [a, b])
        first = codes[rows] == a
        own = np.where(first, coef[b - 1, rows], coef[a, rows])
        bounds = np.where(first, 0, -costs[rows]), np.where(first, costs[rows], 0)
        worst = max(worst, violation(K[np.ix_(rows, rows)], 2.0 * first - 1, own, *bounds))
    return worst


def waves(n_rows, n_classes=None, n_columns=3, noise=0.1, seed=0):
    """Rows, and targets that no hyperplane explains."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), np.float32).astype(np.float64)
    y = np.cos(2 * X[:, 0]) + X[:, 0] * X[:, 1] + noise * rng.standard_normal(n_rows)
    return X, y if n_classes is None else y.argsort().argsort() * n_classes // n_rows
