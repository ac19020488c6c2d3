"""Loss or accuracy against steps, finer than an epoch."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import label_binarize
from sklearn.utils import _safe_indexing, check_random_state, check_scalar, indexable

from hingeline.engine import row_losses
from hingeline.estimators.online import OnlineModel
from hingeline.plot.curves import draw_curves
from hingeline.plot.display import Display, setting_name

_USUAL_POINTS = 100


class TrainingCurveDisplay(Display):
    """A score against the steps taken, for each of several settings. A step learns one row.

    Parameters
    ----------
    steps : array-like of shape (n_points,)
    scores : dict of str to array-like of shape (n_points,)
        By the name of the setting.
    score_name : str, default="score"

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of Line2D
    """

    def __init__(
        self, *, steps: ArrayLike, scores: Mapping[str, ArrayLike], score_name: str = "score"
    ):
        self.steps, self.scores, self.score_name = steps, scores, score_name

    def plot(self, ax: Axes | None = None, *, line_kw: dict[str, Any] | None = None) -> Self:
        """Draw on `ax`, or in a new figure. `line_kw` is passed to `Axes.plot`."""
        curves = {name: (self.steps, scores) for name, scores in self.scores.items()}
        self.lines_ = draw_curves(
            self._use(ax), curves, xlabel="steps", ylabel=self.score_name, line_kw=line_kw
        )
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        param_grid: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        scoring: Any = "loss",
        n_epochs: int = 5,
        epoch_size: int | None = None,
        every: int | None = None,
        random_state: Any = None,
        ax: Axes | None = None,
        line_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Train a clone for each setting by `partial_fit`, all on the same rows, and score them.

        Parameters
        ----------
        estimator : estimator with partial_fit
            A sequence as its `learning_rate` goes by the epochs here.
        X, y : array-like
            Training data.
        param_grid : dict of lists, list of such dicts or None, default=None
            The settings, as in `GridSearchCV`.
        X_val, y_val : array-like or None, default=None
            The rows to score. By default the training rows.
        scoring : str, callable or None, default="loss"
            "loss" is the mean of the model's own, without weights or penalty. Anything else is
            scikit-learn's scorer, such as "accuracy".
        n_epochs : int, default=5
        epoch_size : int or None, default=None
            Each epoch draws so many different rows at random. By default it shuffles them all.
        every : int or None, default=None
            Steps between scores. By default there are about 100 scores.
        random_state : int, RandomState or None, default=None
            Draws the rows.
        ax : matplotlib Axes or None, default=None
        line_kw : dict or None, default=None

        Returns
        -------
        display : TrainingCurveDisplay
        """
        if not hasattr(estimator, "partial_fit"):
            raise TypeError(
                f"A training curve needs partial_fit, which this {type(estimator).__name__} "
                "lacks. For a Pipeline, transform X first and pass the last step."
            )
        if (X_val is None) != (y_val is None) and y is not None:
            raise ValueError("Give both X_val and y_val, or neither.")
        X, y = indexable(X, None if y is None else np.asarray(y))
        n_rows = X.shape[0] if sparse.issparse(X) else len(X)
        size = n_rows if epoch_size is None else epoch_size
        check_scalar(n_epochs, "n_epochs", Integral, min_val=1)
        check_scalar(size, "epoch_size", Integral, min_val=1, max_val=n_rows)
        every = -(-n_epochs * size // _USUAL_POINTS) if every is None else every
        check_scalar(every, "every", Integral, min_val=1)

        grid = ParameterGrid(param_grid or {})
        pupils = [_Pupil(clone(estimator).set_params(**clone(s, safe=False)), y) for s in grid]
        score, steps = _scorer(estimator, scoring), []
        judged = (X, y) if X_val is None else (X_val, y_val)
        for epoch, step, rows in _batches(n_rows, n_epochs, size, every, random_state):
            batch = _safe_indexing(X, rows), None if y is None else y[rows]
            for pupil in pupils:
                pupil.learn(*batch, epoch)
            if step % every == 0 or step == n_epochs * size:
                steps.append(step)
                for pupil in pupils:
                    pupil.scores.append(score(pupil.model, *judged))

        scores: dict[str, np.ndarray] = {}
        for number, (setting, pupil) in enumerate(zip(grid, pupils, strict=True), 1):
            name = setting_name(setting) or type(estimator).__name__
            scores[f"{name} ({number})" if name in scores else name] = np.array(pupil.scores)
        measure = scoring.replace("_", " ") if isinstance(scoring, str) else "score"
        measure = f"{'training' if X_val is None else 'validation'} {measure}"
        display = cls(steps=np.array(steps), scores=scores, score_name=measure)
        return display.plot(ax, line_kw=line_kw)


def _batches(
    n_rows: int, n_epochs: int, size: int, every: int, random_state: Any
) -> Iterator[tuple[int, int, np.ndarray]]:
    """An epoch, the steps after the batch, and its rows. It ends where a score or an epoch does."""
    random = np.random.default_rng(check_random_state(random_state).randint(2**31))
    for epoch in range(n_epochs):
        rows, before = random.choice(n_rows, size, replace=False), epoch * size
        for start, end in pairwise([0, *range(every - before % every, size, every), size]):
            yield epoch, before + end, rows[start:end]


class _Pupil:
    def __init__(self, model: Any, y: np.ndarray | None):
        self.model, self.options = model, {}
        self.scores: list[float] = []
        self.settings = model._settings() if isinstance(model, OnlineModel) else None
        if is_classifier(model) and y is not None:
            is_multilabel = y.ndim == 2 and y.shape[1] > 1
            self.options["classes"] = np.arange(y.shape[1]) if is_multilabel else np.unique(y)

    def learn(self, X: Any, y: Any, epoch: int) -> None:
        if self.settings and self.settings.rates is not None:  # partial_fit would count calls
            self.model._rates_used = epoch
        self.model.partial_fit(X, y, **self.options)


def _scorer(estimator: Any, scoring: Any) -> Callable[[Any, Any, Any], float]:
    if scoring == "accuracy":
        return _accuracy
    if scoring != "loss":
        return check_scoring(estimator, scoring)
    if not isinstance(estimator, OnlineModel):
        raise ValueError(
            f"scoring='loss' needs one of hingeline's SGD models, not {type(estimator).__name__}. "
            "Name a scorer, such as 'accuracy' or 'r2'."
        )
    return _mean_loss


def _accuracy(model: Any, X: Any, y: Any) -> float:
    """scikit-learn's checks of the labels would take far longer than the steps between scores."""
    predicted = model.predict(X)
    right = predicted == np.reshape(np.asarray(y), predicted.shape)
    return float(right.reshape(len(right), -1).all(axis=1).mean())


def _mean_loss(model: Any, X: Any, y: Any) -> float:
    scores = model._scores(X)
    if y is None:
        y = np.ones(len(scores))
    elif is_classifier(model):
        y = label_binarize(y, classes=model.classes_, neg_label=-1)
    loss = model._settings_for(model._settings(), scores.shape[1]).objective.loss
    targets = np.asarray(y, float).reshape(scores.shape)
    return float(row_losses.values(loss, targets, scores).sum() / len(scores))
