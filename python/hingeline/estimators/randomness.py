"""Random draws in scikit-learn's order, so that one seed gives one model in both libraries."""

import threading
from typing import Any

import numpy as np
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import check_random_state

_LARGEST = 2**31 - 1
_per_thread = threading.local()


def generator(random_state: Any) -> np.random.RandomState:
    """As check_random_state, but an int reseeds this thread's generator, 40 times as quickly."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return check_random_state(random_state)
    if not hasattr(_per_thread, "generator"):
        _per_thread.generator = np.random.RandomState(0)
    _per_thread.generator.seed(random_state)
    return _per_thread.generator


def skip_draw(random: np.random.RandomState) -> None:
    random.randint(1, _LARGEST)


def draw_seeds(random: np.random.RandomState, n_lanes: int) -> np.ndarray:
    """The seed of each lane's shuffle. Several lanes each go through a generator of their own."""
    if n_lanes == 1:
        return np.array([random.randint(_LARGEST)], np.uint32)
    seeds = np.empty(n_lanes, np.uint32)
    for k, seed in enumerate(random.randint(_LARGEST, size=n_lanes).tolist()):
        skip_draw(random := generator(seed))
        seeds[k] = random.randint(_LARGEST)
    return seeds


def hold_out(
    n_rows: int,
    strata: np.ndarray | None,
    weights: np.ndarray | None,
    fraction: float,
    random_state: Any,
) -> np.ndarray:
    """A mask of the rows to validate on, which leaves some weight on both sides."""

    def split(rows: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
        splitter = ShuffleSplit if strata is None else StratifiedShuffleSplit
        splits = splitter(1, test_size=fraction, random_state=random_state).split(rows, strata)
        mask = np.zeros(n_rows, bool)
        mask[rows[next(splits)[1]]] = True
        return mask

    mask = split(np.arange(n_rows), strata)
    if weights is None or ((weights[mask] > 0).any() and (weights[~mask] > 0).any()):
        return mask
    weighted = np.flatnonzero(weights > 0)
    if len(weighted) < 2:
        raise ValueError(
            "The sample weights for validation set are all zero, consider using a different "
            "random state. Early stopping needs at least two rows of positive weight."
        )
    return split(weighted, None)
