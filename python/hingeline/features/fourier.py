"""Random Fourier features (Rahimi and Recht 2007), also of ln x (Li et al. 2010)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.features.products import product, readable


@dataclass(frozen=True)
class FourierMap:
    """sqrt(2 / D) cos(x W + offsets), where W has D columns."""

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def gaussian(
        cls, gamma: float, shape: tuple[int, int], random: np.random.RandomState, dtype: Any
    ) -> Self:
        """For the kernel exp(-gamma |x - y|^2)."""
        return cls._shifted((2.0 * gamma) ** 0.5 * random.normal(size=shape), random, dtype)

    @classmethod
    def secant(cls, shape: tuple[int, int], random: np.random.RandomState, dtype: Any) -> Self:
        """For the kernel prod sech((x - y) / 2), whose spectrum is sech(pi w)."""
        quantiles = np.log(np.tan(np.pi / 2 * random.uniform(size=shape))) * (1 / np.pi)
        return cls._shifted(quantiles, random, dtype)

    @classmethod
    def _shifted(cls, weights: np.ndarray, random: np.random.RandomState, dtype: Any) -> Self:
        offsets = random.uniform(0, 2 * np.pi, weights.shape[1:])
        return cls(weights.astype(dtype, copy=False), offsets.astype(dtype, copy=False))

    def __call__(self, batch: Batch) -> np.ndarray:
        angles = product(batch, readable(self.weights))
        offsets = np.ascontiguousarray(self.offsets, angles.dtype)
        return _core.cosines(angles, offsets, (2 / angles.shape[1]) ** 0.5)


@dataclass(frozen=True)
class SkewedChi2Map:
    """Fourier features of ln(x + skewedness), for dense rows."""

    skewedness: float
    waves: FourierMap

    def __call__(self, batch: Batch) -> np.ndarray:
        shifted = batch.matrix + float(self.skewedness)
        if shifted.min() <= 0:
            raise ValueError("X may not contain entries smaller than -skewedness, or equal to it.")
        return self.waves(Batch(np.log(shifted, out=shifted), False))
