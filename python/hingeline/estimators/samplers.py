"""RBFSampler, SkewedChi2Sampler, AdditiveChi2Sampler and PolynomialCountSketch."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin
from sklearn.utils import Tags

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.maps.expansion import Expansion
from hingeline.engine.variance import scale_gamma
from hingeline.estimators.parameters import FINITE, NON_NEGATIVE, NONE, integer, one_of
from hingeline.estimators.randomness import generator
from hingeline.estimators.sampler import (
    Sampler,
    check_fitted_array,
    check_indices,
    documented_sampler,
)
from hingeline.features.additive import USUAL_INTERVALS, AdditiveChi2Map, non_negative
from hingeline.features.fourier import FourierMap, SkewedChi2Map
from hingeline.features.sketch import TensorSketch, draw_hashes
from hingeline.io.soundness import require


class _FourierSampler(ClassNamePrefixFeaturesOutMixin, Sampler):
    n_components: int

    def _shape(self, batch: Batch) -> tuple[int, int]:
        refuse_beyond_memory(
            16 * batch.n_columns * int(self.n_components),  # with a temporary copy
            f"A Fourier map from {batch.n_columns:,} columns to {self.n_components:,}",
            "Lower n_components, or use Nystroem, whose landmarks stay sparse.",
        )
        return batch.n_columns, self.n_components

    def _keep(self, waves: FourierMap) -> None:
        self.random_weights_, self.random_offset_ = waves.weights, waves.offsets

    def _waves(self) -> FourierMap:
        return FourierMap(self.random_weights_, self.random_offset_)

    @property
    def _n_features_out(self) -> int:
        return len(self.random_offset_)

    def _check_fitted_attributes(self) -> None:
        shape = self.n_features_in_, self._n_features_out
        check_fitted_array("random_weights_", self.random_weights_, shape)
        check_fitted_array("random_offset_", self.random_offset_, shape[1:])


@documented_sampler(
    "random_weights_",
    "random_offset_",
    gamma='float or "scale"\nOf the kernel. "scale" is 1 / (n_features X.var()).',
)
class RBFSampler(_FourierSampler):
    """Random Fourier features for ``exp(-gamma |x - y|^2)``; a drop-in for scikit-learn's."""

    _rules: ClassVar = {"gamma": one_of("scale") | NON_NEGATIVE}

    def __init__(
        self, *, gamma: float | str = 1.0, n_components: int = 100, random_state: Any = None
    ):
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    def _needs_rows(self) -> bool:
        return isinstance(self.gamma, str)

    def _learn(self, batch: Batch) -> None:
        gamma = scale_gamma(batch) if isinstance(self.gamma, str) else self.gamma
        shape, random = self._shape(batch), generator(self.random_state)
        self._keep(FourierMap.gaussian(gamma, shape, random, batch.matrix.dtype))

    def _expansion(self) -> Expansion:
        return Expansion(self._waves(), bounded=True)


@documented_sampler(
    "random_weights_",
    "random_offset_",
    skewedness="float\nThe shift c. Every value of X must exceed -c.",
)
class SkewedChi2Sampler(_FourierSampler):
    """Random features for the skewed chi-squared kernel; a drop-in for scikit-learn's.

    The kernel is ``prod 2 sqrt((x + c) (y + c)) / (x + y + 2 c)``. X must be dense.
    """

    _rules: ClassVar = {"skewedness": FINITE}
    _takes_sparse: ClassVar = False

    def __init__(
        self, *, skewedness: float = 1.0, n_components: int = 100, random_state: Any = None
    ):
        self.skewedness = skewedness
        self.n_components = n_components
        self.random_state = random_state

    def _needs_rows(self) -> bool:
        return False

    def _learn(self, batch: Batch) -> None:
        shape, random = self._shape(batch), generator(self.random_state)
        self._keep(FourierMap.secant(shape, random, batch.matrix.dtype))

    def _expansion(self) -> Expansion:
        return Expansion(SkewedChi2Map(self.skewedness, self._waves()), bounded=True)


@documented_sampler(
    sample_steps="int\nFrequencies to sample. Each column becomes 2 sample_steps - 1.",
    sample_interval="float or None\nTheir spacing. None is 0.8, 0.5 or 0.4 for 1, 2 or 3 steps.",
)
class AdditiveChi2Sampler(Sampler):
    """Features for ``sum 2 x y / (x + y)``, where X >= 0; a drop-in for scikit-learn's.

    It needs no `fit`, and sparse rows stay sparse.
    """

    _rules: ClassVar = {"sample_steps": integer(1, 2**31), "sample_interval": NON_NEGATIVE | NONE}
    _gives_dense: ClassVar = False

    def __init__(self, *, sample_steps: int = 2, sample_interval: float | None = None):
        self.sample_steps = sample_steps
        self.sample_interval = sample_interval

    def _learn(self, batch: Batch) -> None:
        non_negative(batch)
        self._expansion()

    def _expansion(self) -> Expansion:
        self._check_parameters()
        interval = self.sample_interval
        if interval is None and (interval := USUAL_INTERVALS.get(self.sample_steps)) is None:
            raise ValueError(
                "If sample_steps is not in [1, 2, 3], you need to provide sample_interval"
            )
        return Expansion(AdditiveChi2Map(self.sample_steps, float(interval)))

    @property
    def _n_features_out(self) -> int:
        return (2 * self.sample_steps - 1) * self.n_features_in_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns.

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            The names of X's columns.

        Returns
        -------
        names : ndarray of str objects
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        waves = [f"{wave}{k}" for k in range(1, self.sample_steps) for wave in ("cos", "sin")]
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}_{n}_{run}" for run in ("sqrt", *waves) for n in names], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.positive_only = False, True
        return tags


@documented_sampler(
    "indexHash_",
    "bitHash_",
    gamma="float\nFactor on the dot product.",
    degree="int\nPower of the kernel.",
    coef0="float\nIts constant term, at least 0.",
    indexHash_="ndarray of shape (degree, n_features)\nEach column's bucket in each sketch. A "
    "`coef0` other than 0 adds a column.",
    bitHash_="ndarray of the same shape\nIts sign there.",
)
class PolynomialCountSketch(ClassNamePrefixFeaturesOutMixin, Sampler):
    """Tensor Sketch for ``(gamma x.y + coef0)^degree``; a drop-in for scikit-learn's."""

    _rules: ClassVar = {"gamma": NON_NEGATIVE, "degree": integer(1), "coef0": NON_NEGATIVE}

    def __init__(
        self,
        *,
        gamma: float = 1.0,
        degree: int = 2,
        coef0: float = 0.0,
        n_components: int = 100,
        random_state: Any = None,
    ):
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_components = n_components
        self.random_state = random_state

    def _shape(self) -> tuple[int, int]:
        return self.degree, self.n_features_in_ + bool(self.coef0)

    def _needs_rows(self) -> bool:
        return False

    def _learn(self, batch: Batch) -> None:
        random = generator(self.random_state)
        self.indexHash_, self.bitHash_ = draw_hashes(self._shape(), self.n_components, random)
        self._n_features_out = self.n_components

    def _expansion(self) -> Expansion:
        self._check_parameters()
        if (self.indexHash_.shape, self._n_features_out) != (self._shape(), self.n_components):
            raise ValueError("degree, coef0 or n_components has changed since fit: fit again.")
        hashes = self.indexHash_, self.bitHash_
        return Expansion(TensorSketch(*hashes, self.n_components, self.gamma, self.coef0))

    def _saved_state(self) -> dict[str, Any]:
        return {"n_features_out": self._n_features_out} if hasattr(self, "indexHash_") else {}

    def _restore_state(self, state: dict[str, Any]) -> None:
        if "n_features_out" in state:
            self._n_features_out = state["n_features_out"]
        super()._restore_state(state)

    def _check_fitted_attributes(self) -> None:
        buckets, signs = self.indexHash_, self.bitHash_
        fits = buckets.shape == signs.shape and buckets.shape[1] - self.n_features_in_ in (0, 1)
        require(fits and (np.abs(signs) == 1).all(), "bitHash_ must have a sign for each column")
        check_indices("indexHash_", buckets, self._n_features_out)
