"""Mehrotra's predictor-corrector method, for problems of up to a few thousand columns.

With u = a - low and v = high - a, it follows mu to 0 along

    l2 x + linear = A'(weight a),   target - A x - curvature a + zu - zv = 0,   u zu = v zv = mu.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve

from bench.problem import Problem


def interior_point(problem: Problem, max_steps: int = 200) -> Iterator[tuple]:
    """Yield primal and dual points (x, a), from when they are worth evaluating."""
    p = problem.with_l1_as_rows()
    n, weight = len(problem.weight), p.weight
    reach = np.where(p.curvature > 0, p.spread, 1.0)
    a = (np.maximum(p.low, -reach) + np.minimum(p.high, reach)) / 2
    x = np.zeros(p.A.shape[1])
    slack = np.array([a - p.low, p.high - a])
    first_mu = p.spread * reach.max()
    z = first_mu / slack
    residual = p.target.copy()
    for _ in range(max_steps):
        mu = (slack * z).sum(0) @ weight / (2 * weight.sum())
        if mu < 1e-4 * first_mu:
            yield x, a[:n]
        if not mu > 1e-18 * first_mu:
            return
        ratio = z / slack
        give = 1 / (p.curvature + ratio[0] + ratio[1])
        factor = p.factor_hessian(weight * give)
        aim = np.zeros_like(slack)  # the wanted products over the slacks
        for corrector in (False, True):
            da = give * (residual - p.curvature * a + aim[0] - aim[1])
            dx = cho_solve(factor, (weight * (a + da)) @ p.A - p.l2 * x - p.linear)
            move = p.A @ dx
            da -= give * move
            dslack = np.array([da, -da])
            dz = aim - z - ratio * dslack
            step = -1 / min((dslack / slack).min(), (dz / z).min(), -0.99)
            if not corrector:
                products = (slack + step * dslack) * (z + step * dz)
                centring = (products.sum(0) @ weight / (2 * weight.sum() * mu)) ** 2
                # After a short step the full second-order term is a poor guess.
                aim = (centring * mu - min(1, 2 * step) * dslack * dz) / slack
        step *= 0.99
        x, a, residual = x + step * dx, a + step * da, residual - step * move
        slack += step * dslack
        z += step * dz
    yield x, a[:n]
