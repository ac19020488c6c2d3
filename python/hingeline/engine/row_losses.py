"""The loss of each row in each lane, and its derivative, from scores that BLAS has worked out."""

import numpy as np
from scipy.special import log_softmax, softmax

from hingeline.engine.losses import Loss


def values(loss: Loss, y: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The multinomial loss falls on the lane of the row's class."""
    if loss.family == "multinomial":
        return np.where(y > 0, -log_softmax(f, axis=1), 0)
    return loss.apply("value", y, f)


def pulls(loss: Loss, y: np.ndarray, f: np.ndarray) -> np.ndarray:
    """-dL/df"""
    if loss.family == "multinomial":
        return (y > 0) - softmax(f, axis=1)
    return loss.apply("pull", y, f)
