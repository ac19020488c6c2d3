"""SVR."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from hingeline._core import Batch
from hingeline.engine.machine import Examples
from hingeline.estimators.docstrings import documented
from hingeline.estimators.kernel_docstrings import SAMPLE_WEIGHT, SVM_ATTRIBUTES, described
from hingeline.estimators.kernel_model import costs_of, require_weight, row_weights
from hingeline.estimators.kernel_svm import RULES, KernelSVM, has_formula


@described(*SVM_ATTRIBUTES)
class SVR(RegressorMixin, KernelSVM):
    """A support vector regressor with a kernel; a drop-in for scikit-learn's.

    Time grows about with the square of the rows: beyond some 100,000, see `LocalSVR` or
    `partial_fit`.
    """

    _rules: ClassVar = RULES

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        budget: int | None = None,
        reprocess: int = 8,
    ):
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.budget = budget
        self.reprocess = reprocess

    @documented(sample_weight=SAMPLE_WEIGHT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve to `tol`."""
        with self._training():
            examples, weights = self._examples(self._rows_to_fit(X), y, sample_weight)
            require_weight(weights)
            self.n_iter_ = int(self._solve(examples, weights)[0])
        return self

    @available_if(has_formula)
    @documented(sample_weight=SAMPLE_WEIGHT)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows once, keeping at most `budget` support vectors."""
        with self._training():
            learner = self._learner()
            batch = self._read_rows(X, reset=learner is None)
            examples, weights = self._examples(batch, y, sample_weight)
            if learner is None:
                require_weight(weights)
            self.n_iter_ = int(self._learn(learner, examples, weights)[0])
        return self

    def _examples(self, batch: Batch, y: Any, sample_weight: Any) -> tuple[Examples, np.ndarray]:
        y, weights = self._read_targets(y, batch.n_rows), row_weights(sample_weight, batch.n_rows)
        return Examples(batch, y, costs_of(self.C, weights), 0), weights

    def predict(self, X: Any) -> np.ndarray:
        """The values of the fitted function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        with self._finite():
            return self._machine.predict(self._queries(X))
