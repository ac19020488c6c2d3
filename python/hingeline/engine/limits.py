"""Refuses numbers that the rules cannot square, and models that memory cannot hold."""

from hingeline import _core
from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory

_SMALL_MODEL = 1 << 24  # bytes, far fewer than Python and NumPy have already taken


class OutOfRange(ValueError):
    """The input is beyond what the scale-free rules can square, or is not finite."""


def check_range(batch: Batch) -> None:
    """Refuse targets and weights that the adaptive and dual rules cannot take."""
    if batch.targets is not None and batch.targets.itemsize == 8:
        check_square("y", _core.square_sum(batch.targets))
    if batch.weights is not None:
        check_square("sample_weight", _core.square_sum(batch.weights))
        if 0 < batch.weights.max() < 1e-100:
            raise OutOfRange("sample_weight is too small: its largest must be at least 1e-100.")
        if batch.weights.min() < 0:
            raise ValueError("sample_weight must not be negative under learning_rate='auto'.")


def check_square(name: str, square_sum: float) -> None:
    if not square_sum <= 1e100:
        raise OutOfRange(f"{name} is too large: its squares may sum to at most 1e100.")


def check_model_size(n_lanes: int, n_columns: int, n_bytes: int) -> None:
    """Refuse a model whose training takes at least so many bytes, if there are not that many."""
    if n_bytes > _SMALL_MODEL:
        what = f"Training a model of {n_lanes:,} x {n_columns:,} weights"
        refuse_beyond_memory(n_bytes, what, "Use fewer columns, or fewer classes or targets.")
