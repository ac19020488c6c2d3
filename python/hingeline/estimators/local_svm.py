"""LocalSVC and LocalSVR."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from hingeline import _core
from hingeline.engine.local_machines import Layout, LocalMachines, train_locally
from hingeline.engine.local_search import Choice, Setting
from hingeline.engine.machine import Examples
from hingeline.engine.smo.decomposition import Options
from hingeline.estimators.docstrings import documented
from hingeline.estimators.kernel_docstrings import SAMPLE_WEIGHT, described
from hingeline.estimators.kernel_model import (
    KernelModel,
    draw_seed,
    require_weight,
    row_weights,
    weights_by_class,
)
from hingeline.estimators.labels import Labels, find_classes
from hingeline.estimators.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    POSITIVE,
    integer,
    one_of,
    threads_of,
)
from hingeline.io.saved_machines import local_state, restore_local

_RULES = {
    "C": one_of("auto") | POSITIVE,
    "gamma": one_of("auto") | POSITIVE,
    "epsilon": one_of("auto") | NON_NEGATIVE,
    "cell_size": integer(2),
    "scale": BOOLEAN,
    "tol": POSITIVE,
}
_DESCRIPTIONS = {
    "C": '"auto" or float\nWeight of the summed loss against the penalty, in each cell. "auto" '
    "chooses it on held-out rows of a few cells.",
    "gamma": '"auto" or float\nFactor of the squared distance between scaled rows. "auto" chooses '
    "a multiple of 1 / (the cell's total variance) in the same way.",
    "epsilon": '"auto" or float\nErrors up to this size cost nothing. "auto" chooses it with C.',
    "cell_size": "int\nA cell with more rows is split, unless they are nearly all equal.",
    "scale": "bool\nBring the columns to one scale. Turn it off if they share a unit already.",
    "tol": "float\nLargest violation of the optimality conditions that may remain; in regression, "
    "relative to the targets' spread.",
    "n_jobs": "int or None\nThreads that share the cells; -1 means all cores.",
    "random_state": "int, RandomState or None\nSeeds the cells and the held-out rows.",
    "C_": "float\nThe C that was used.",
    "gamma_": "ndarray of shape (n_cells,)\nThe gamma of each cell.",
    "epsilon_": "float\nThe epsilon that was used.",
    "n_support_": "ndarray of shape (n_cells,)\nSupport vectors of each cell.",
}


class LocalSVM(KernelModel):
    C: str | float
    gamma: str | float
    cell_size: int
    scale: bool
    tol: float
    n_jobs: int | None
    random_state: Any
    epsilon: str | float = 0.0
    _local: LocalMachines

    def _solve(self, examples: Examples) -> Setting:
        given = (None if v == "auto" else float(v) for v in (self.C, self.gamma, self.epsilon))
        seed, n_threads = draw_seed(self.random_state), threads_of(self)
        layout = Layout(int(self.cell_size), bool(self.scale), seed, n_threads)
        self._local, used, converged = train_locally(
            examples, Choice(*given), Options(tol=float(self.tol)), layout
        )
        self.C_ = used.C
        self.gamma_ = np.array([cell.machine.kernel.gamma for cell in self._local.cells])
        self.n_support_ = np.array([len(cell.machine.coef) for cell in self._local.cells])
        if not converged:
            message = f"Rounding errors exceed tol={self.tol} in some cells. Raise tol or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return used

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        with self._finite():
            batch = self._read_rows(X, reset=False)
            return self._local.scores(batch, threads_of(self))

    def _saved_state(self) -> dict[str, Any]:
        return local_state(self._local) if hasattr(self, "_local") else {}

    def _restore_state(self, state: dict[str, Any]) -> None:
        if state or hasattr(self, "n_features_in_"):
            self._local = restore_local(state, self._count_classes(), self.n_features_in_)


@described("classes_", "C_", "gamma_", "n_support_", **_DESCRIPTIONS)
class LocalSVC(ClassifierMixin, LocalSVM):
    """An RBF support vector classifier for each cell of a partition of the space.

    Time grows in proportion to the rows. The defaults suit raw data.
    """

    _rules: ClassVar = _RULES

    def __init__(
        self,
        *,
        C: str | float = "auto",
        gamma: str | float = "auto",
        cell_size: int = 3000,
        scale: bool = True,
        tol: float = 1e-2,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self.C = C
        self.gamma = gamma
        self.cell_size = cell_size
        self.scale = scale
        self.tol = tol
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    @documented(sample_weight=SAMPLE_WEIGHT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Split the space, choose the open settings, and solve each cell."""
        with self._training():
            batch = self._read_rows(X, reset=True)
            y, weights = self._read_y(y, batch.n_rows), row_weights(sample_weight, batch.n_rows)
            self.classes_ = find_classes(y)
            codes, n_classes = Labels(self.classes_).encode(y), len(self.classes_)
            counts = np.bincount(codes, weights, n_classes)
            weights = weights * weights_by_class(self.class_weight, self.classes_, counts)[codes]
            require_weight(weights, codes)
            self._solve(Examples(batch, codes, weights, n_classes))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Signed distances from the boundary in a row's cell, or scores that rank the classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,) for two classes, or (n_samples, n_classes)
            A class that the cell has not met scores -1.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the best score.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        winners = _core.winners(self._scores(X))
        return self.classes_[winners]


@described("C_", "gamma_", "epsilon_", "n_support_", **_DESCRIPTIONS)
class LocalSVR(RegressorMixin, LocalSVM):
    """An RBF support vector regressor for each cell of a partition of the space.

    Time grows in proportion to the rows. The defaults suit raw data. The function may jump where
    two cells meet.
    """

    _rules: ClassVar = _RULES

    def __init__(
        self,
        *,
        C: str | float = "auto",
        gamma: str | float = "auto",
        epsilon: str | float = "auto",
        cell_size: int = 3000,
        scale: bool = True,
        tol: float = 1e-2,
        n_jobs: int | None = None,
        random_state: Any = None,
    ):
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.cell_size = cell_size
        self.scale = scale
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state

    @documented(sample_weight=SAMPLE_WEIGHT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Split the space, choose the open settings, and solve each cell."""
        with self._training():
            batch = self._read_rows(X, reset=True)
            require_weight(weights := row_weights(sample_weight, batch.n_rows))
            targets = self._read_targets(y, batch.n_rows)
            self.epsilon_ = self._solve(Examples(batch, targets, weights, 0)).epsilon
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The values of the fitted function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        return self._scores(X)[:, 0]
