"""What SVC and SVR share: the kernel, the two ways to train, and the fitted attributes."""

import warnings
from collections.abc import Callable
from math import inf
from operator import index
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hingeline._core import SIMILARITIES, Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.machine import Examples, Machine, train
from hingeline.engine.online_machine import DEFAULT_BUDGET, OnlineMachine
from hingeline.engine.rows import densified
from hingeline.engine.similarity import Kernel
from hingeline.engine.smo.decomposition import Options
from hingeline.engine.variance import scale_gamma
from hingeline.estimators.inputs import check_finite, packed
from hingeline.estimators.kernel_model import KernelModel
from hingeline.estimators.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Allowed,
    between,
    integer,
    one_of,
)
from hingeline.io.saved_machines import machine_state, restore_trained

RULES = {
    "C": between(0, inf, "(]"),
    "budget": NONE | integer(2),
    "cache_size": POSITIVE,
    "coef0": between(-inf, inf, "()"),
    "degree": integer(0, 2**31),
    "gamma": one_of("scale", "auto") | NON_NEGATIVE,
    "kernel": one_of(*SIMILARITIES, "precomputed") | Allowed("a callable", callable),
    "max_iter": integer(-1),
    "reprocess": integer(0),
    "shrinking": BOOLEAN,
    "tol": POSITIVE,
}


def _count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def has_formula(model: "KernelSVM") -> bool:
    if callable(model.kernel) or model.kernel == "precomputed":
        raise AttributeError("partial_fit needs one of the built-in kernels.")
    return True


class KernelSVM(KernelModel):
    C: float
    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    verbose: bool | int
    budget: int | None
    reprocess: int
    epsilon: float = 0.0

    _trained: Machine | OnlineMachine | None = None
    _training_rows: Any = None  # for a callable kernel
    _default_budget = DEFAULT_BUDGET

    @property
    def _machine(self) -> Machine:
        if self._trained is None:
            check_is_fitted(self)
        assert self._trained is not None
        return self._trained if isinstance(self._trained, Machine) else self._trained.machine

    def _options(self) -> Options:
        most_steps = Options.most_steps if self.max_iter < 0 else int(min(self.max_iter, 2**62))
        cache_bytes = float(self.cache_size) * 2**20
        return Options(
            float(self.epsilon), float(self.tol), most_steps, bool(self.shrinking), cache_bytes
        )

    def _new_kernel(self, batch: Batch, weights: np.ndarray) -> Kernel:
        if callable(self.kernel) or self.kernel == "precomputed":
            return Kernel("precomputed", 0.0)
        if self.gamma == "scale":
            gamma = 1.0 if self.kernel == "linear" else scale_gamma(batch, weights)
        else:
            gamma = 1 / batch.n_columns if self.gamma == "auto" else float(self.gamma)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _called_kernel(self, X: Any) -> Batch:
        shape = _count(X), _count(self._training_rows)
        refuse_beyond_memory(
            8 * shape[0] * shape[1],
            f"The {shape[0]:,} x {shape[1]:,} matrix of a callable kernel",
            "Use a built-in kernel, whose values are computed in parts, or pass fewer rows.",
        )
        if not callable(self.kernel):
            raise ValueError("The model was fitted with a callable kernel, and needs it still.")
        values = np.asarray(densified(self.kernel(X, self._training_rows)), np.float64)
        if values.shape != shape or not values.size:
            raise ValueError(f"The kernel must return the shape {shape}, not {values.shape}.")
        check_finite(self, batch := Batch(packed(values), False), "the kernel's result")
        return batch

    def _rows_to_fit(self, X: Any) -> Batch:
        self._training_rows = X if callable(self.kernel) else None
        if callable(self.kernel):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            self.shape_fit_ = getattr(X, "shape", (_count(X),))
            return self._called_kernel(X)
        batch = self._values_or_rows(X, self.kernel, reset=True)
        if self.kernel == "precomputed" and batch.n_rows != batch.n_columns:
            raise ValueError(
                "Precomputed matrix must be a square matrix. Input is a "
                f"{batch.n_rows}x{batch.n_columns} matrix."
            )
        self.shape_fit_ = batch.n_rows, batch.n_columns
        return batch

    def _values_or_rows(self, X: Any, kernel: str, *, reset: bool) -> Batch:
        if kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        return self._read_rows(X, reset=reset)

    def _queries(self, X: Any) -> Batch:
        if self._training_rows is not None:
            return self._called_kernel(X)
        return self._values_or_rows(X, self._machine.kernel.name, reset=False)

    def _solve(self, examples: Examples, weights: np.ndarray) -> np.ndarray:
        """Returns the steps of each pair."""
        kernel = self._new_kernel(examples.batch, weights)
        self._trained, report = train(kernel, examples, self._options())
        self._default_budget = max(DEFAULT_BUDGET, len(self._trained.coef))
        self.fit_status_ = int(not report.converged.all())
        if self.verbose:
            print(f"{report.n_steps.sum()} steps, {len(self._trained.coef)} support vectors")
        if self.fit_status_:
            cause = f"max_iter={self.max_iter}"
            if self.max_iter not in report.n_steps:
                cause = f"rounding errors exceed tol={self.tol}"
            warnings.warn(
                f"Solver terminated early ({cause}).  Consider pre-processing your data with "
                "StandardScaler or MinMaxScaler.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return report.n_steps

    def _learner(self) -> OnlineMachine | None:
        if not isinstance(self._trained, Machine):
            return self._trained
        if self._trained.kernel.name == "precomputed":
            raise ValueError("partial_fit cannot go on from a precomputed or callable kernel.")
        return OnlineMachine.following(self._trained, self.shape_fit_[0])

    def _learn(
        self, learner: OnlineMachine | None, examples: Examples, weights: np.ndarray
    ) -> np.ndarray:
        """Returns the steps of each pair."""
        batch = examples.batch
        if learner is None:
            kernel = self._new_kernel(batch, weights)
            learner = OnlineMachine.empty(kernel, examples.n_classes, batch)
        budget = int(self.budget or self._default_budget)
        self._trained, n_steps = learner.update(
            examples, self._options(), budget, int(self.reprocess)
        )
        self.shape_fit_, self.fit_status_ = (self._trained.n_seen, batch.n_columns), 0
        return n_steps

    def _shown(self, values: Any) -> Any:
        """Sparse if the training rows were."""
        if not sparse.issparse(self._machine.vectors):
            return values
        as_array = get_config()["sparse_interface"] == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(values)

    @property
    def _sign(self) -> int:
        """A pair favours its first class, but a binary decision function favours the second."""
        return -1 if self._machine.n_classes == 2 else 1

    @property
    def support_(self) -> np.ndarray:
        origins = self._machine.origins
        return origins.astype(np.int32 if self.shape_fit_[0] < 2**31 else np.int64)

    @property
    def support_vectors_(self) -> Any:
        precomputed = self._machine.kernel.name == "precomputed"
        return np.empty((0, 0)) if precomputed else self._shown(self._machine.vectors.copy())

    @property
    def n_support_(self) -> np.ndarray:
        targets, n_classes = self._machine.targets, self._machine.n_classes
        counts = np.bincount(targets, minlength=n_classes) if n_classes else [len(targets)]
        return np.array(counts, np.int32)

    @property
    def dual_coef_(self) -> Any:
        return self._shown(self._sign * self._machine.coef.T)

    @property
    def intercept_(self) -> np.ndarray:
        return self._sign * self._machine.intercept

    @property
    def coef_(self) -> Any:
        if self._machine.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._shown(self._sign * self._machine.linear_weights())
        (coef.data if sparse.issparse(coef) else coef).flags.writeable = False
        return coef

    @property
    def _gamma(self) -> float:
        """Under the name by which programs read it from scikit-learn."""
        return self._machine.kernel.gamma

    def _saved_state(self) -> dict[str, Any]:
        if self._trained is None:
            return {}
        return {"machine": machine_state(self._trained), "default_budget": self._default_budget}

    def _restore_state(self, state: dict[str, Any]) -> None:
        if state or hasattr(self, "shape_fit_"):
            sizes = self._count_classes(), self.shape_fit_[0], self.n_features_in_
            self._trained = restore_trained(state["machine"], *sizes)
            self._default_budget = max(index(state["default_budget"]), DEFAULT_BUDGET)

    def __sklearn_is_fitted__(self) -> bool:
        return self._trained is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags
