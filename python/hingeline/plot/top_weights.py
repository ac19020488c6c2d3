"""The largest weights, by name."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from hingeline.files import FileModel
from hingeline.files.inspection import largest
from hingeline.plot.display import Display
from hingeline.plot.drawing import LITERAL, colour, label_axes, shortened
from hingeline.plot.models import chosen_outputs, named_weights, weight_label, weight_names

_INCHES_PER_BAR = 0.2


class TopWeightsDisplay(Display):
    """A bar for each of a model's largest weights.

    Parameters
    ----------
    weights : array-like of shape (n_bars,)
    names : sequence of str
    label : str, default="weight"
        Of the horizontal axis.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    bars_ : matplotlib BarContainer
        From the highest weight to the lowest.
    """

    def __init__(self, *, weights: ArrayLike, names: Sequence[str], label: str = "weight"):
        self.weights, self.names, self.label = weights, names, label

    def plot(self, ax: Axes | None = None, *, bar_kw: dict[str, Any] | None = None) -> Self:
        """Draw on `ax`, or in a new figure. `bar_kw` is passed to `Axes.barh`."""
        weights, axes = np.asarray(self.weights, float), self._use(ax)
        if ax is None:
            self.figure_.set_figheight(max(3, 0.8 + _INCHES_PER_BAR * len(weights)))
        order, places = np.argsort(-weights, kind="stable"), np.arange(len(weights))
        style: dict[str, Any] = {"color": [colour(int(weights[at] < 0)) for at in order]}
        self.bars_ = axes.barh(places, weights[order], **style | (bar_kw or {}))
        axes.set_yticks(places, [shortened(self.names[at]) for at in order], **LITERAL)
        axes.set_ylim(max(len(weights), 1) - 0.4, -0.6)
        axes.axvline(0, color="0.2", linewidth=0.8)
        label_axes(axes, self.label if len(weights) else f"{self.label}: all are zero", "")
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        top: int = 20,
        output: Any = None,
        feature_names: Any = None,
        paths: Any = (),
        ax: Axes | None = None,
        bar_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Draw the non-zero weights that are largest in size.

        Parameters
        ----------
        estimator : fitted linear model, Pipeline, search or FileModel
        top : int, default=20
            The number of bars.
        output : class, target's position or None, default=None
            With several, show only this one's weights. By default they compete for the bars.
        feature_names : array-like of str or None, default=None
            Of the columns that reach the model, before its crosses. By default they come from
            the pipeline or the data frame.
        paths : paths, default=()
            For a FileModel: files in which to look for the names of hashed features.
        ax : matplotlib Axes or None, default=None
        bar_kw : dict or None, default=None

        Returns
        -------
        display : TopWeightsDisplay
        """
        check_scalar(top, "top", Integral, min_val=1)
        if isinstance(estimator, FileModel):
            outputs, leaders = _file_leaders(estimator, top, paths)
        else:
            coef, outputs, features = named_weights(estimator, feature_names)
            leaders = [[(features[at], row[at]) for at in largest(row, top)] for row in coef]
        lanes = chosen_outputs(outputs, output)
        entries = [(name, outputs[k], weight) for k in lanes for name, weight in leaders[k]]
        entries = sorted(entries, key=lambda entry: -abs(entry[2]))[:top]
        names, owners, weights = ([entry[part] for entry in entries] for part in range(3))
        return cls(
            weights=np.array(weights),
            names=weight_names(names, owners) if len(lanes) > 1 else names,
            label=weight_label([outputs[k] for k in lanes]),
        ).plot(ax, bar_kw=bar_kw)


def _file_leaders(model: FileModel, top: int, paths: Any) -> tuple[list[Any], list[Any]]:
    if model.weights is None:
        raise ValueError("This FileModel has no weights for its features: it is not linear.")
    by_output = model.inspect(paths, top)["top_weights"]
    return [None] if model.task.kind == "regression" else [*by_output], [*by_output.values()]
