"""A classifier's regions, boundaries and margins in the plane."""

from collections.abc import Sequence
from copy import copy
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils import check_array, check_consistent_length, check_scalar, column_or_1d

from hingeline.plot.display import Display
from hingeline.plot.drawing import add_legend, colour, label_axes
from hingeline.plot.models import dense, has_pairs, unwrapped

_MARGIN_LOSSES = ("hinge", "squared_hinge", "modified_huber")
_ON_THE_MARGIN = 1.02  # solvers leave such rows a little to either side of 1


class DecisionBoundaryDisplay(Display):
    """Each class's region of the plane, its margin, and the support vectors.

    Parameters
    ----------
    xx0, xx1 : ndarray of shape (n, n)
        The grid, as from `numpy.meshgrid`.
    scores : ndarray of shape (n, n, n_classes)
        Each class's score, which is 1 on its margin.
    classes : sequence
    winners : ndarray of shape (n, n) or None, default=None
        The position of the predicted class. By default that with the highest score.
    margins : bool, default=True
    X : array-like of shape (n_samples, 2) or None, default=None
        Rows to draw as dots.
    y : array-like of shape (n_samples,) or None, default=None
        Their classes.
    support_vectors : array-like of shape (n_vectors, 2) or None, default=None
    xlabel, ylabel : str

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    boundaries_, margins_ : list of ContourSet
        For each class that has one in view.
    """

    def __init__(
        self,
        *,
        xx0: np.ndarray,
        xx1: np.ndarray,
        scores: np.ndarray,
        classes: Sequence[Any],
        winners: np.ndarray | None = None,
        margins: bool = True,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        support_vectors: ArrayLike | None = None,
        xlabel: str = "x0",
        ylabel: str = "x1",
    ):
        self.xx0, self.xx1, self.scores, self.classes = xx0, xx1, scores, classes
        self.winners, self.margins = winners, margins
        self.X, self.y, self.support_vectors = X, y, support_vectors
        self.xlabel, self.ylabel = xlabel, ylabel

    def plot(self, ax: Axes | None = None, *, scatter_kw: dict[str, Any] | None = None) -> Self:
        """Draw on `ax`, or in a new figure. `scatter_kw` is passed to `Axes.scatter`."""
        ax = self._use(ax)
        self._draw_regions(ax)
        handles: list[Any] = [Patch(color=colour(k)) for k in range(len(self.classes))]
        names = list(self.classes)
        if self.margins_:
            handles.append(Line2D([], [], color="0.3", linestyle="--", linewidth=1))
            names.append("margin")
        if self.X is not None:
            tints = {label: colour(k) for k, label in enumerate(self.classes)}
            labels = [None] * len(np.asarray(self.X)) if self.y is None else np.asarray(self.y)
            colours = [tints.get(label, (0.3, 0.3, 0.3, 1)) for label in labels]
            x0, x1 = np.transpose(self.X)
            dots = ax.scatter(x0, x1, s=12, c=colours, linewidths=0, zorder=3)
            dots.set(**(scatter_kw or {}))
        if self.support_vectors is not None and np.size(self.support_vectors):
            rings: dict[str, Any] = {"facecolors": "none", "edgecolors": "0.15", "linewidths": 0.6}
            x0, x1 = np.transpose(self.support_vectors)
            handles.append(ax.scatter(x0, x1, s=42, zorder=4, **rings))
            names.append("support vector")
        ax.set(xlim=(self.xx0.min(), self.xx0.max()), ylim=(self.xx1.min(), self.xx1.max()))
        label_axes(ax, self.xlabel, self.ylabel)
        add_legend(ax, handles, names, crowded=True)
        return self

    def _draw_regions(self, ax: Axes) -> None:
        grid, gaps = (self.xx0, self.xx1), np.abs(_leads(self.scores))
        winners = self.scores.argmax(axis=2) if self.winners is None else self.winners
        self.boundaries_, self.margins_ = [], []
        for k in np.unique(winners).tolist():
            own, wins = self.scores[..., k], winners == k
            # Signed by the prediction, and sized by the lead, so that the edge comes out smooth.
            lead = np.where(wins, 1, -1) * np.maximum(gaps[..., k], 1e-12)
            ax.contourf(*grid, lead, [0, 2 * lead.max()], colors=[colour(k)], alpha=0.15)
            if not wins.all():
                self.boundaries_.append(ax.contour(*grid, lead, [0], colors="0.15", linewidths=1))
            if self.margins and own[wins].min() < 1 < own[wins].max():
                inside, tint = np.ma.array(own, mask=~wins), [colour(k)]
                margin = ax.contour(
                    *grid, inside, [1], colors=tint, linestyles="--", linewidths=1.2
                )
                self.margins_.append(margin)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        grid_resolution: int = 200,
        padding: float = 0.1,
        ax: Axes | None = None,
        scatter_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Draw a model of two columns, with these rows.

        Margins and support vectors are shown for kernel machines and the hinge losses. Unless the
        model lists its own for these columns, the support vectors are the rows of X that are not
        beyond their class's margin.

        Parameters
        ----------
        estimator : fitted classifier or outlier detector, Pipeline or search
        X : {array-like, sparse matrix} of shape (n_samples, 2)
        y : array-like of shape (n_samples,) or None, default=None
        grid_resolution : int, default=200
            Points along each axis.
        padding : float, default=0.1
            Room around the rows, as a share of each column's range.
        ax : matplotlib Axes or None, default=None
        scatter_kw : dict or None, default=None

        Returns
        -------
        display : DecisionBoundaryDisplay
        """
        heads, model = unwrapped(estimator)
        if not (is_classifier(model) or is_outlier_detector(model)):
            raise ValueError(f"A {type(model).__name__} has no classes, and so no boundary.")
        points = dense(check_array(X, accept_sparse="csr", input_name="X"))
        if points.shape[1] != 2:
            raise ValueError(f"A decision boundary needs X with 2 columns, not {points.shape[1]}.")
        y = None if y is None else column_or_1d(y)
        check_consistent_length(points, y)
        check_scalar(grid_resolution, "grid_resolution", Integral, min_val=2)
        check_scalar(padding, "padding", Real, min_val=0)
        columns = list(getattr(X, "columns", ["x0", "x1"]))

        def seen(rows: np.ndarray) -> Any:
            """The rows as the model gets them."""
            table = type(X)(dict(zip(columns, rows.T, strict=True))) if is_frame else rows
            for head in heads:
                table = head.transform(table)
            return table

        is_frame = hasattr(X, "columns")
        low, high = points.min(axis=0), points.max(axis=0)
        room = np.where(high > low, padding * (high - low), 1)
        xx0, xx1 = np.meshgrid(*np.linspace(low - room, high + room, grid_resolution).T)
        grid = seen(np.c_[xx0.ravel(), xx1.ravel()])
        classes = np.asarray(getattr(model, "classes_", [-1, 1]))
        if (predicted := model.predict(grid)).ndim > 1:
            raise ValueError("A multilabel model has no single region for each class.")
        margins, support = _has_margins(model), None
        if hasattr(model, "support_vectors_") and not heads:
            support = dense(model.support_vectors_)
        elif margins and y is not None:
            short = _class_scores(model, seen(points)) <= _ON_THE_MARGIN
            support = points[(short & (y[:, None] == classes)).any(axis=1)]
        return cls(
            xx0=xx0,
            xx1=xx1,
            scores=_class_scores(model, grid).reshape(*xx0.shape, -1),
            classes=classes.tolist(),
            winners=(predicted[:, None] == classes).argmax(axis=1).reshape(xx0.shape),
            margins=margins,
            X=points,
            y=y,
            support_vectors=support,
            xlabel=columns[0],
            ylabel=columns[1],
        ).plot(ax, scatter_kw=scatter_kw)


def _has_margins(model: Any) -> bool:
    if is_classifier(model) and hasattr(model, "n_support_"):
        return has_pairs(model) or len(model.classes_) == 2  # else its scores count votes
    return getattr(model, "loss", None) in _MARGIN_LOSSES


def _leads(scores: np.ndarray) -> np.ndarray:
    """Each class's score, less the best of the others."""
    ranked = np.sort(scores)
    second, first = ranked[..., -2:-1], ranked[..., -1:]
    return scores - np.where(scores == first, second, first)


def _class_scores(model: Any, X: Any) -> np.ndarray:
    """Rows by classes. Where pairs of classes vote, a class scores its worst decision."""
    if not has_pairs(model):
        scores = model.decision_function(X)
        if scores.ndim == 1:
            return np.c_[-scores, scores]
        return _leads(scores) if getattr(model, "multi_class", "") == "crammer_singer" else scores
    decisions = copy(model).set_params(decision_function_shape="ovo").decision_function(X)
    scores = np.full((len(decisions), len(model.classes_)), np.inf)
    for pair, decision in zip(combinations(range(scores.shape[1]), 2), decisions.T, strict=True):
        scores[:, pair] = np.minimum(scores[:, pair], np.c_[decision, -decision])
    return scores
