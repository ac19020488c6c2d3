"""The area under the ROC curve of a stream, in constant memory."""

import numpy as np

MOST_EXACT = 1 << 18  # rows of a class
_THINNING = 8

Weighted = tuple[np.ndarray, np.ndarray]  # scores, and their weights


def _sorted(parts: list[Weighted]) -> Weighted:
    scores, weights = map(np.concatenate, zip(*parts, strict=True))
    if (weights == weights[0]).all():  # as usual; a sort is several times quicker than an argsort
        return np.sort(scores), weights
    order = scores.argsort()
    return scores[order], weights[order]


def _quantiles(parts: list[Weighted]) -> Weighted:
    scores, weights = _sorted(parts)
    count, below = MOST_EXACT // _THINNING, weights.cumsum()
    share = below[-1] / count
    return scores[below[:-1].searchsorted((np.arange(count) + 0.5) * share)], np.full(count, share)


class Scores:
    """Of one class. Once they are many, evenly spaced quantiles stand for them."""

    def __init__(self) -> None:
        self._fresh: list[Weighted] = []
        self._thinned: list[Weighted] = []
        self._n_fresh = 0

    def add(self, scores: np.ndarray, weights: np.ndarray) -> None:
        if weights.any():
            self._fresh.append((scores, weights))
            self._n_fresh += len(scores)
        if self._n_fresh > MOST_EXACT:
            self._thinned.append(_quantiles(self._fresh))
            self._fresh, self._n_fresh = [], 0
        if len(self._thinned) > _THINNING:
            self._thinned = [_quantiles(self._thinned)]

    @property
    def parts(self) -> list[Weighted]:
        return self._thinned + self._fresh


def area(negative: Scores, positive: Scores) -> float:
    """The chance that a positive outscores a negative, with half for a tie; NaN without either."""
    if not (negative.parts and positive.parts):
        return np.nan
    (rivals, rival_weights), (scores, weights) = _sorted(negative.parts), _sorted(positive.parts)
    below = np.append(0, rival_weights.cumsum())
    beaten = below[rivals.searchsorted(scores)] + below[rivals.searchsorted(scores, "right")]
    return float(np.average(beaten / (2 * below[-1]), weights=weights))
