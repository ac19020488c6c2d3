"""Named curves against steps or rows. Light enough for the command line: no scikit-learn."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from hingeline.plot.drawing import LITERAL, add_legend, colour, label_axes, save_figure

Curves = Mapping[str, tuple[ArrayLike, ArrayLike]]
_MOST_NAMED = 20


def draw_curves(
    ax: Axes,
    curves: Curves,
    *,
    xlabel: str = "rows",
    ylabel: str = "loss",
    title: str | None = None,
    log_x: bool = False,
    log_y: bool = False,
    best: str | None = None,
    line_kw: Mapping[str, Any] | None = None,
) -> list[Line2D]:
    """Draw a line for each name, with a dot where it ends.

    Parameters
    ----------
    ax : matplotlib Axes
    curves : mapping of str to (x, y)
        The curves may differ in length. After the first twenty, they are grey and unnamed.
    xlabel, ylabel, title : str
    log_x, log_y : bool
        Use a logarithmic axis, if all of its values are positive.
    best : str or None
        The name of a curve to draw boldly, on top of the others.
    line_kw : dict or None
        Passed to `Axes.plot`.

    Returns
    -------
    lines : list of Line2D
    """
    lines, named = [], {}
    for index, (name, (x, y)) in enumerate(curves.items()):
        style: dict[str, Any] = {"color": "0.8", "linewidth": 1.2, "zorder": 1}
        if is_named := index < _MOST_NAMED or name == best:
            style |= {"color": colour(index), "zorder": 2}
        if name == best:
            style |= {"linewidth": 2.6, "zorder": 3}
        last = np.flatnonzero(np.isfinite(np.asarray(y, float)))[-1:].tolist()
        (line,) = ax.plot(x, y, marker="o", markersize=4, markevery=last, label=name, **style)
        line.set(**(line_kw or {}))
        lines.append(line)
        if is_named:
            named[name] = line
    for wanted, axis, set_scale in ((log_x, 0, ax.set_xscale), (log_y, 1, ax.set_yscale)):
        values = np.concatenate([[], *(np.asarray(c[axis], float) for c in curves.values())])
        if wanted and (values > 0).any() and not (values <= 0).any():
            set_scale("log")
    label_axes(ax, xlabel, ylabel)
    if title is not None:
        ax.set_title(title, **LITERAL)
    ax.grid(True, alpha=0.3)
    if named:
        add_legend(ax, list(named.values()), named)
    return lines


def save_curves(path: str | os.PathLike[str], curves: Curves, **options: Any) -> None:
    """Write the picture of `draw_curves`, which takes the options, to a file.

    Parameters
    ----------
    path : path
        A PNG file, unless its name ends in .svg or .pdf.
    curves : mapping of str to (x, y)
    """
    figure = Figure(figsize=(9, 5), layout="constrained")
    draw_curves(figure.subplots(), curves, **options)
    save_figure(figure, path)
