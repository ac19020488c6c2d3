"""Class probabilities from scores."""

import numpy as np

LOSSES = ("log_loss", "modified_huber", "multinomial")
_VALUES_IN_CACHE = 1 << 15


def estimate(
    loss: str, scores: np.ndarray, multilabel: bool, log: bool = False, overwrite: bool = False
) -> np.ndarray:
    """The probabilities, or their logarithms. A vector of scores stands for two classes."""
    shape = (len(scores), 2) if scores.ndim == 1 else scores.shape
    out = scores if overwrite and scores.ndim == 2 else np.empty(shape, scores.dtype)
    write = _write_logs if log else _write
    with np.errstate(over="ignore", under="ignore", divide="ignore", invalid="ignore"):
        for start in range(0, len(out), height := 1 + _VALUES_IN_CACHE // out.shape[1]):
            part = scores[rows := slice(start, start + height)]
            part = np.stack([-part, part], axis=1) if part.ndim == 1 else part.copy()
            write(loss, part, multilabel or scores.ndim == 1, out[rows])
    return out


def _write(loss: str, scores: np.ndarray, independent: bool, out: np.ndarray) -> None:
    if loss == "modified_huber":
        out[:] = (np.clip(scores, -1, 1) + 1) / 2
    elif loss == "multinomial" and not independent:
        np.exp(scores - scores.max(axis=1, keepdims=True), out=out)
    else:
        np.exp(np.negative(scores, out=out), out=out)
        np.reciprocal(np.add(out, 1, out=out), out=out)
    if independent:
        return
    totals = np.einsum("ik->i", out)
    # The sigmoids of very low scores underflow, but there they are in proportion to exp.
    if (faint := totals < np.finfo(out.dtype).eps).any():
        low = scores[faint]
        out[faint] = 1 if loss == "modified_huber" else np.exp(low - low.max(axis=1, keepdims=True))
        totals = np.einsum("ik->i", out)
    out /= totals[:, None]


def _write_logs(loss: str, scores: np.ndarray, independent: bool, out: np.ndarray) -> None:
    if independent and loss != "modified_huber":
        out[:] = _log_sigmoid(scores)
        return
    _write(loss, scores, independent, out)
    least = np.finfo(out.dtype).tiny / np.finfo(out.dtype).eps
    underflows = loss != "modified_huber" and not out.min() >= least
    np.log(out, out=out)
    if underflows:
        from scipy.special import log_softmax  # late, for the command line's sake

        out[:] = log_softmax(scores if loss == "multinomial" else _log_sigmoid(scores), axis=1)


def _log_sigmoid(scores: np.ndarray) -> np.ndarray:
    """As SciPy's log_expit, which takes one number at a time."""
    return np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
