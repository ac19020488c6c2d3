"""The loss of each row in each lane, and its derivative, from scores that BLAS has worked out."""

import numpy as np
from scipy.special import log_softmax, softmax

from hingeline._core import Batch
from hingeline.engine.losses import Loss
from hingeline.engine.problem import NEGATIVE_WEIGHT, OUTPUT, POSITIVE_WEIGHT


def targets_and_weights(batch: Batch, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both are rows by lanes."""
    outputs = lanes[:, OUTPUT].astype(np.int32)
    if batch.targets is None:
        y = np.ones((batch.n_rows, len(lanes)))
    elif batch.targets.dtype == np.int32:
        y = (batch.targets[:, None] == outputs) * 2.0 - 1.0
    else:
        y = batch.targets.reshape(batch.n_rows, -1)[:, outputs]
    weights = np.where(y > 0, lanes[:, POSITIVE_WEIGHT], lanes[:, NEGATIVE_WEIGHT])
    return y, weights if batch.weights is None else weights * batch.weights[:, None]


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
