"""One form for every objective, with its primal and dual values.

    P(x) = sum_i weight_i loss_i(target_i - A_i.x) + l2.x^2/2 + l1.|x| + linear.x
    loss_i(r) = max over low_i <= a <= high_i of (a r - curvature_i a^2/2)

The logistic loss has the entropy of |a| in place of the square.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.special import entr


@dataclass(frozen=True, eq=False)
class Problem:
    A: Any  # dense or CSR; an intercept is its last column
    weight: np.ndarray
    target: np.ndarray
    low: np.ndarray
    high: np.ndarray
    curvature: np.ndarray
    l2: np.ndarray
    l1: np.ndarray
    linear: np.ndarray
    free_intercept: bool
    logistic: bool

    @cached_property
    def spread(self) -> float:
        """The size of a typical residual."""
        if self.linear.any():  # one class, where w is a mean of rows
            return float(np.sum((self.weight @ self.A) ** 2))
        return float(np.sqrt(self.weight @ self.target**2)) or 1.0

    def primal(self, x: np.ndarray) -> float:
        r = self.target - self.A @ x
        if self.logistic:
            loss = np.logaddexp(0, (self.low + self.high) * r)
        else:
            a = np.clip(r / np.maximum(self.curvature, 1e-200), self.low, self.high)
            loss = a * (r - self.curvature * a / 2)
        return float(self.weight @ loss + self.l2 @ x**2 / 2 + self.l1 @ abs(x) + self.linear @ x)

    def dual(self, a: np.ndarray) -> float:
        """A lower bound on the optimum, from any `a`: it is first made feasible."""
        a = np.clip(a, self.low, self.high)
        d = self.A.shape[1] - self.free_intercept
        if self.free_intercept:  # demands sum(weight a) = linear[-1]: shrink the heavier sign
            excess = self.weight @ a - self.linear[-1]
            heavy = np.where(a * excess > 0, a, 0)
            if self.linear[-1]:  # one class, where all of `a` has one sign
                heavy = a - self.low if excess > 0 else a - self.high
            if excess:
                a = a - heavy * (excess / (self.weight @ heavy))
        pull, l2, l1 = abs((self.weight * a) @ self.A)[:d], self.l2[:d], self.l1[:d]
        if l2.all():
            conjugate = np.sum(np.maximum(pull - l1, 0) ** 2 / l2) / 2
        else:
            a, conjugate = a / np.max(pull / l1, initial=1.0), 0.0
        if self.logistic:
            return float(self.weight @ (entr(abs(a)) + entr(1 - abs(a))) - conjugate)
        return float(self.weight @ (a * (self.target - self.curvature * a / 2)) - conjugate)

    def with_l1_as_rows(self) -> "Problem":
        """The same objective: l1_j |x_j| is the absolute loss of one more row."""
        columns = np.flatnonzero(self.l1)
        k = len(columns)
        if not k:
            return self
        rows = sp.diags(self.l1 * k, format="csr")[columns]
        if sp.issparse(self.A):
            A = sp.vstack([self.A, rows], format="csr")
        else:
            A = np.vstack([self.A, rows.toarray()])
        added = {"weight": 1 / k, "target": 0.0, "low": -1.0, "high": 1.0, "curvature": 0.0}
        longer: dict = {f: np.append(getattr(self, f), np.full(k, v)) for f, v in added.items()}
        return replace(self, A=A, l1=0 * self.l1, **longer)

    def on_columns(self, kept: np.ndarray) -> "Problem":
        l2, l1, linear = self.l2[kept], self.l1[kept], self.linear[kept]
        return replace(self, A=self.A[:, kept], l2=l2, l1=l1, linear=linear)

    def factor_hessian(self, row_weight: np.ndarray) -> tuple:
        """The Cholesky factor of A' diag(row_weight) A + diag(l2)."""
        rows = np.flatnonzero(row_weight)
        H = np.diag(self.l2)
        sparse = sp.issparse(self.A)
        thin = sparse and self.A.nnz < 0.025 * np.prod(self.A.shape)  # else BLAS is faster
        size = len(self.weight) if thin else 2048  # a dense block stays in cache
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            B, root = self.A[block], np.sqrt(row_weight[block])
            if thin:
                B = sp.diags(root) @ B
                H += (B.T @ B).toarray()
            else:
                B = B.toarray() if sparse else B
                B *= root[:, None]
                H += B.T @ B
        # Cholesky does not mind column scales, so neither must the cure for collinear columns.
        diagonal = np.where(H.diagonal() > 0, H.diagonal(), 1.0)
        for jitter in 10.0 ** np.arange(-15, 0):
            np.fill_diagonal(H, diagonal * (1 + jitter))
            try:
                return scipy.linalg.cho_factor(H, check_finite=False)
            except np.linalg.LinAlgError:
                continue
        raise FloatingPointError("The Hessian is not finite.")
