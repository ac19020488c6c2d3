"""Class probabilities from scores."""

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

LOSSES = ("log_loss", "modified_huber", "multinomial")


def estimate(loss: str, scores: np.ndarray, multilabel: bool) -> np.ndarray:
    if scores.ndim == 1:
        return estimate(loss, _both_sides(scores), multilabel=True)
    if loss != "modified_huber":
        return expit(scores) if multilabel else softmax(_log_shares(loss, scores), axis=1)
    shares = (np.clip(scores, -1, 1) + 1) / 2
    if multilabel:
        return shares
    shares[~shares.any(axis=1)] = 1
    return shares / shares.sum(axis=1, keepdims=True)


def estimate_log(loss: str, scores: np.ndarray, multilabel: bool) -> np.ndarray:
    if loss == "modified_huber":
        with np.errstate(divide="ignore"):
            return np.log(estimate(loss, scores, multilabel))
    if scores.ndim == 1:
        return log_expit(_both_sides(scores))
    return log_expit(scores) if multilabel else log_softmax(_log_shares(loss, scores), axis=1)


def _both_sides(scores: np.ndarray) -> np.ndarray:
    return scores[:, None] * np.array([-1, 1], scores.dtype)


def _log_shares(loss: str, scores: np.ndarray) -> np.ndarray:
    """In logarithms, since the sigmoids of very low scores all underflow to 0."""
    return scores if loss == "multinomial" else log_expit(scores)
