"""The base of the displays."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes


class Display:
    """Holds what was measured, so that `plot` can draw it again without a model."""

    ax_: Axes
    figure_: Any

    def _use(self, ax: Axes | None) -> Axes:
        if ax is None:
            from matplotlib import pyplot  # only now, since it keeps figures and picks a backend

            ax = pyplot.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def spelt(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return " ".join(str(value).split())


def setting_name(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spelt(value)}" for name, value in parameters.items())


def suits_log_axis(values: Any) -> bool:
    """Are the values spread more evenly in their logarithms?"""
    values = np.unique(np.asarray(values, float))
    if len(values) < 3 or values[0] <= 0:
        return False
    plain, logged = (np.diff(v).max() / np.ptp(v) for v in (values, np.log(values)))
    return bool(logged < plain)
