"""Nystroem."""

import warnings
from collections.abc import Callable
from math import inf
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils import Tags

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.maps.expansion import Expansion
from hingeline.engine.rows import take
from hingeline.estimators.parameters import FINITE, NON_NEGATIVE, NONE, Allowed, between, one_of
from hingeline.estimators.randomness import generator
from hingeline.estimators.sampler import (
    Sampler,
    check_fitted_array,
    check_indices,
    documented_sampler,
)
from hingeline.features.nystroem import (
    BYTES_PER_PAIR,
    GaussianKernel,
    Kernel,
    inverse_root,
    nystroem_expansion,
)


def _first_shuffled(random: np.random.RandomState, n_rows: int, count: int) -> np.ndarray:
    """As random.permutation(n_rows)[:count], with the same draws, but without most of its swaps.

    A shuffle swaps each place, from the last down, with one at or below it. So a place ends up with
    what its last higher partner then held.
    """
    if count >= n_rows:
        return random.permutation(n_rows)
    giver = np.arange(n_rows, dtype=np.uint32)
    places = giver[: count - 1 : -1].copy()
    giver[random.randint(0, places + 1, dtype=np.uint32)] = places
    rows = np.arange(count)
    while (giver[rows] != rows).any():
        rows[:] = giver[rows]
    return random.permutation(rows)


@documented_sampler(
    "components_",
    "component_indices_",
    "normalization_",
    kernel='str or callable\nA name in `sklearn.metrics.pairwise.kernel_metrics`, "precomputed", '
    "or a function of two rows.",
    gamma="float or None\nOf a named kernel that has it. None is that kernel's default.",
    coef0="float or None\nLikewise.",
    degree="float or None\nLikewise.",
    kernel_params="dict or None\nKeyword arguments of the kernel.",
    n_components="int\nNumber of landmarks, and of output columns. At most the number of rows.",
    n_jobs='int or None\nThreads for a kernel other than "rbf", which uses those of BLAS.',
    components_="{ndarray, sparse matrix} of shape (n_components, n_features)\nThe landmarks.",
    component_indices_="ndarray of shape (n_components,)\nTheir rows in X.",
    normalization_="ndarray of shape (n_components, n_components)\nThe inverse square root of "
    "their kernel matrix.",
)
class Nystroem(ClassNamePrefixFeaturesOutMixin, Sampler):
    """Features for any kernel, from its values at some rows; a drop-in for scikit-learn's."""

    _rules: ClassVar = {
        "kernel": one_of(*kernel_metrics(), "precomputed") | Allowed("a callable", callable),
        "gamma": NON_NEGATIVE | NONE,
        "coef0": FINITE | NONE,
        "degree": between(1, inf) | NONE,
        "kernel_params": Allowed("a dict", lambda value: isinstance(value, dict)) | NONE,
    }

    def __init__(
        self,
        kernel: str | Callable[..., float] = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ):
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn(self, batch: Batch) -> None:
        if self.kernel == "precomputed" and batch.n_rows != batch.n_columns:
            raise ValueError(f"A precomputed kernel must be square, but X is {batch.matrix.shape}.")
        if self.n_components > batch.n_rows:
            message = f"n_components > n_samples, so all {batch.n_rows} rows are landmarks."
            warnings.warn(message, stacklevel=3)
        rows = _first_shuffled(generator(self.random_state), batch.n_rows, int(self.n_components))
        refuse_beyond_memory(
            BYTES_PER_PAIR * len(rows) ** 2,
            f"The kernel matrix of {len(rows):,} landmarks",
            "Lower n_components, or use RBFSampler, LocalSVC or LocalSVR.",
        )
        landmarks = take(batch, rows)
        self.components_, self.component_indices_ = landmarks.matrix, rows
        self.normalization_ = inverse_root(self._kernel()(landmarks))

    def _kernel(self) -> Kernel:
        named = {"gamma": self.gamma, "coef0": self.coef0, "degree": self.degree}
        named = {name: value for name, value in named.items() if value is not None}
        if named and (callable(self.kernel) or self.kernel == "precomputed"):
            raise ValueError(
                "Don't pass gamma, coef0 or degree to Nystroem if using a callable or "
                "precomputed kernel"
            )
        options, landmarks = (self.kernel_params or {}) | named, self.components_
        if self.kernel == "rbf":
            gamma = options.get("gamma")
            if not self._rules["gamma"].accepts(gamma):
                raise ValueError(f"gamma must be a number of at least 0, not {gamma!r}.")
            return GaussianKernel(landmarks, 1 / landmarks.shape[1] if gamma is None else gamma)

        def values(batch: Batch) -> np.ndarray:
            if self.kernel != "precomputed":
                matrix = pairwise_kernels(
                    batch.matrix,
                    landmarks,
                    self.kernel,
                    filter_params=True,
                    n_jobs=self.n_jobs,
                    **options,
                )
            else:
                matrix = batch.matrix[:, self.component_indices_]
            return np.ascontiguousarray(matrix.toarray() if sparse.issparse(matrix) else matrix)

        return values

    def _expansion(self) -> Expansion:
        self._check_parameters()  # which the kernel reads, and which may have changed since fit
        return nystroem_expansion(self._kernel(), self.normalization_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)

    def _check_fitted_attributes(self) -> None:
        (count,), width = self.component_indices_.shape, self.n_features_in_
        check_fitted_array("components_", self.components_, (count, width))
        check_fitted_array("normalization_", self.normalization_, (count, count))
        bound = width if self.kernel == "precomputed" else inf
        check_indices("component_indices_", self.component_indices_, bound)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
