"""Tensor Sketch (Pham and Pagh 2013), for the kernel (gamma x.y + coef0)^degree."""

import numpy as np
from scipy import fft

from hingeline._core import Batch
from hingeline.engine.rows import csr_of, runs
from hingeline.features.products import product

_VALUES_IN_CACHE = 1 << 16


def draw_hashes(
    shape: tuple[int, int], width: int, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Buckets and signs, degree by columns. A coef0 other than 0 needs one more column."""
    return random.randint(0, width, shape), random.choice([-1, 1], shape)


class TensorSketch:
    """The circular convolution of `degree` count sketches of (sqrt(gamma) x, sqrt(coef0))."""

    def __init__(
        self, buckets: np.ndarray, signs: np.ndarray, width: int, gamma: float, coef0: float
    ):
        self.degree, self.width = len(buckets), int(width)
        n_columns, n_buckets = buckets.shape[1] - bool(coef0), self.degree * self.width
        if max(n_buckets, buckets.size) >= 2**31:
            raise ValueError("degree times n_components, or times the columns, must be under 2^31.")
        places = (buckets.T + self.width * np.arange(self.degree)).astype(np.int32)
        indptr = self.degree * np.arange(n_columns + 1, dtype=np.int32)
        values = float(gamma) ** 0.5 * signs.T[:n_columns].ravel()
        self.hashes = csr_of(values, places[:n_columns].ravel(), indptr, n_buckets)
        self.constant_places = places[n_columns:].ravel()
        self.constants = float(coef0) ** 0.5 * signs.T[n_columns:].ravel()

    def __call__(self, batch: Batch) -> np.ndarray:
        out = np.empty((batch.n_rows, self.width), batch.matrix.dtype)
        # Each product checks the hashes, so it should write no fewer values than those.
        height = 1 + max(_VALUES_IN_CACHE, self.hashes.data.size) // self.hashes.shape[1]
        for rows, part in runs(batch, height):
            sketches = product(part, self.hashes)
            sketches[:, self.constant_places] += self.constants
            if self.degree > 1:
                spectra = fft.rfft(sketches.reshape(-1, self.degree, self.width))
                sketches = fft.irfft(spectra.prod(axis=1), self.width)
            out[rows] = sketches
        return out
