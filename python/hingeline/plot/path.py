"""How the weights change with the penalty."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, check_scalar

from hingeline.files.inspection import largest
from hingeline.plot.display import Display, suits_log_axis
from hingeline.plot.drawing import add_legend, colour, label_axes
from hingeline.plot.models import (
    chosen_outputs,
    named_weights,
    weight_label,
    weight_names,
    weights_of,
)

_MOST_LINES = 500


class RegularizationPathDisplay(Display):
    """A line for each weight, against the strength of the penalty.

    Parameters
    ----------
    param_name : str
    param_range : array-like of shape (n_values,)
    weights : array-like of shape (n_values, n_weights)
    names : sequence of str
        One for each weight.
    label : str, default="weight"
        Of the vertical axis.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of Line2D
        Of the 500 weights that grow largest, in that order.
    """

    def __init__(
        self,
        *,
        param_name: str,
        param_range: ArrayLike,
        weights: ArrayLike,
        names: Sequence[str],
        label: str = "weight",
    ):
        self.param_name, self.param_range = param_name, param_range
        self.weights, self.names, self.label = weights, names, label

    def plot(
        self, ax: Axes | None = None, *, top: int = 8, line_kw: dict[str, Any] | None = None
    ) -> Self:
        """Draw the paths.

        Parameters
        ----------
        ax : Axes or None
            None makes a new figure.
        top : int, default=8
            How many weights to name. The rest are grey.
        line_kw : dict or None
            Properties of every line.

        Returns
        -------
        self : object
        """
        check_scalar(top, "top", Integral, min_val=0)
        ax, order = self._use(ax), np.argsort(self.param_range)
        values, weights = np.asarray(self.param_range)[order], np.asarray(self.weights)[order]
        columns = largest(np.abs(weights).max(axis=0), max(top, _MOST_LINES))
        self.lines_ = ax.plot(values, weights[:, columns], color="0.8", linewidth=0.8)
        for rank, line in enumerate(self.lines_[:top]):
            line.set(color=colour(rank), linewidth=1.6, zorder=3, marker=".")
        for line in self.lines_:
            line.set(**(line_kw or {}))
        ax.axhline(0, color="0.2", linewidth=0.8)
        if suits_log_axis(values):
            ax.set_xscale("log")
        label_axes(ax, self.param_name, self.label)
        if self.lines_[:top]:
            add_legend(ax, self.lines_[:top], (self.names[at] for at in columns[:top]))
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        param_range: ArrayLike,
        param_name: str | None = None,
        output: Any = None,
        feature_names: Any = None,
        ax: Axes | None = None,
        top: int = 8,
        line_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Fit a clone for each value, and draw the weights.

        Parameters
        ----------
        estimator : linear model or Pipeline
            A pipeline's transformers are fitted once.
        X, y : array-like
            Training data.
        param_range : array-like of float
        param_name : str or None, default=None
            A parameter of the final model. By default "alpha", "C" or "nu", whichever it has.
        output, feature_names
            As in `TopWeightsDisplay.from_estimator`.
        ax : matplotlib Axes or None, default=None
        top : int, default=8
            The number of weights to name.
        line_kw : dict or None, default=None

        Returns
        -------
        display : RegularizationPathDisplay
        """
        if np.ndim(param_range) != 1 or np.size(param_range) < 2:
            raise ValueError(f"param_range must list two or more numbers. Got {param_range!r}.")
        whole = model = clone(estimator)
        prefix = ""
        while isinstance(model, Pipeline):
            if len(model) > 1:
                X = (head := model[:-1]).fit_transform(X, y)
                model.steps[:-1] = head.steps  # with `memory`, it has fitted clones
            prefix, model = f"{prefix}{model.steps[-1][0]}__", model[-1]
        known = model.get_params()
        name = param_name or next((name for name in ("C", "nu") if name in known), "alpha")
        name = name.removeprefix(prefix)
        # One seed for all, or a random feature map would give each fit different columns.
        if "random_state" in known and not isinstance(model.random_state, Integral):
            model.set_params(random_state=check_random_state(model.random_state).randint(2**31))
        path: list[np.ndarray] = []
        for value in np.asarray(param_range).tolist():
            model.set_params(**{name: value}).fit(X, y)
            if not path:
                _, outputs, features = named_weights(whole, feature_names)
                lanes = chosen_outputs(outputs, output)
            path.append(weights_of(model)[lanes].ravel())
        names, outputs = features.tolist(), [outputs[k] for k in lanes]
        if len(lanes) > 1:
            names = weight_names(names * len(lanes), np.repeat(outputs, len(names)))
        return cls(
            param_name=name,
            param_range=param_range,
            weights=np.array(path),
            names=names,
            label=weight_label(outputs),
        ).plot(ax, top=top, line_kw=line_kw)
