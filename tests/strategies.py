"""Data to train on, and the layouts in which the core reads it in place."""

import tempfile
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st


@dataclass(frozen=True)
class Layout:
    dtype: type
    index: type | None = None  # None for dense

    @property
    def sparse(self):
        return self.index is not None

    def __str__(self):
        kind = f"csr-{self.index.__name__}" if self.sparse else "dense"
        return f"{kind}-{self.dtype.__name__}"

    def __call__(self, X, storage=np.asarray):
        """A copy of a dense X in this layout, with `storage` applied to each of its arrays."""
        if not self.sparse:
            return storage(np.array(X, self.dtype, order="C"))
        matrix = sp.csr_array(X.astype(self.dtype))
        matrix.data = storage(matrix.data)
        matrix.indices = storage(matrix.indices.astype(self.index))
        matrix.indptr = storage(matrix.indptr.astype(self.index))
        return matrix


DENSE, CSR = Layout(np.float64), Layout(np.float64, np.int32)
LAYOUTS = [Layout(t, i) for i in (None, np.int32, np.int64) for t in (np.float64, np.float32)]


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def memory_mapped(array):
    if not array.size:  # an empty file cannot be mapped
        return read_only(array)
    with tempfile.TemporaryFile() as file:
        array.tofile(file)
        return np.memmap(file, array.dtype, "r", shape=array.shape)


def make_rows(n_rows=120, n_columns=5, density=1.0, seed=0):
    """Standard normal values that float32 holds exactly, so that all layouts agree."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), np.float32).astype(np.float64)
    return X * (rng.random(X.shape) < density)


def make_targets(X, n_classes=None, seed=1):
    """Noisy linear targets: real, or labels from 0 up with no class left empty."""
    noise = np.random.default_rng(seed).standard_normal(len(X))
    y = X @ np.linspace(1, -1, X.shape[1]) + 0.1 * noise
    return y if n_classes is None else y.argsort().argsort() * n_classes // len(y)


def make_weights(n_rows, seed=2):
    """Uneven weights, about a fifth of them 0, but never the first."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.2, 2, n_rows) * ((rng.random(n_rows) > 0.2) | (np.arange(n_rows) == 0))


seeds = st.integers(0, 2**32 - 1)
storages = st.sampled_from([np.asarray, read_only, memory_mapped])


def matrices(min_rows=4, max_rows=16):
    """Widths reach every tail of the unrolled vector loops; low densities leave rows empty."""
    densities = st.sampled_from([1.0, 0.5, 0.1])
    return st.builds(
        make_rows, st.integers(min_rows, max_rows), st.integers(1, 75), densities, seeds
    )
