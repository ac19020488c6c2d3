"""The cross-validated score against a parameter."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from hingeline.plot.display import Display, is_number, setting_name, spelt, suits_log_axis
from hingeline.plot.drawing import LITERAL, add_legend, colour, label_axes, shortened

_MOST_LINES = 20


class ValidationCurveDisplay(Display):
    """The candidates of a search against one parameter, with a line for each setting of the rest.

    Parameters
    ----------
    param_name : str
    params : sequence of dict
        Each candidate's parameters.
    mean_scores : array-like of shape (n_candidates,)
        NaN for a candidate that failed or dropped out.
    std_scores : array-like of shape (n_candidates,) or None, default=None
        Over the folds.
    dropped : array-like of bool or None, default=None
        Candidates whose scores are from an early round.
    best_index : int or None, default=None
    score_name : str, default="score"

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of Line2D
    """

    def __init__(
        self,
        *,
        param_name: str,
        params: Sequence[Mapping[str, Any]],
        mean_scores: ArrayLike,
        std_scores: ArrayLike | None = None,
        dropped: ArrayLike | None = None,
        best_index: int | None = None,
        score_name: str = "score",
    ):
        self.param_name, self.params = param_name, params
        self.mean_scores, self.std_scores, self.dropped = mean_scores, std_scores, dropped
        self.best_index, self.score_name = best_index, score_name

    def plot(self, ax: Axes | None = None, *, line_kw: dict[str, Any] | None = None) -> Self:
        """Draw on `ax`, or in a new figure. `line_kw` is passed to `Axes.plot`."""
        ax, means = self._use(ax), np.asarray(self.mean_scores, float)
        spreads = np.asarray(0 * means if self.std_scores is None else self.std_scores, float)
        x, scored = self._places(ax), np.isfinite(means)
        early = scored & (False if self.dropped is None else np.asarray(self.dropped, bool))
        kept, groups = np.where(scored & ~early, means, np.nan), self._groups()
        scattered = len(groups) > _MOST_LINES or max(map(len, groups.values())) == 1
        if scattered:  # as after a random search
            groups = {"": [at for members in groups.values() for at in members]}
        self.lines_ = []
        for index, members in enumerate(groups.values()):
            at, tint = np.array(members)[np.argsort(x[members])], colour(index)
            (line,) = ax.plot(x[at], kept[at], "o" if scattered else "o-", color=tint, markersize=4)
            line.set(**(line_kw or {}))
            self.lines_.append(line)
            if not scattered:
                band = kept[at] - spreads[at], kept[at] + spreads[at]
                ax.fill_between(x[at], *band, color=tint, alpha=0.15, linewidth=0)
            ax.plot(x[at][early[at]], means[at][early[at]], "x", color=tint)
        legend = {name: line for name, line in zip(groups, self.lines_, strict=True) if name}
        if (early | ~scored)[np.isfinite(x)].any():
            # Those without a score stand on the floor of the axes.
            floor = np.full(np.count_nonzero(~scored), 0.03)
            (legend["dropped out"],) = ax.plot(
                x[~scored], floor, "x", color="0.4", transform=ax.get_xaxis_transform()
            )
        if (best := self.best_index) is not None and np.isfinite(x[best]):
            name = f"best: {self.param_name}={spelt(self.params[best][self.param_name])}"
            (legend[name],) = ax.plot(x[best], means[best], "k*", markersize=12)
        label_axes(ax, self.param_name, self.score_name)
        ax.grid(True, alpha=0.3)
        if legend:
            add_legend(ax, list(legend.values()), legend)
        return self

    def _places(self, ax: Axes) -> np.ndarray:
        """Where each candidate stands, or NaN if it lacks the parameter. Sets the axis to suit."""
        name, x = self.param_name, np.full(len(self.params), np.nan)
        values = {at: params[name] for at, params in enumerate(self.params) if name in params}
        if all(map(is_number, values.values())):
            x[[*values]] = [*values.values()]
            ax.set_xscale("log" if suits_log_axis(x[[*values]]) else "linear")
        else:
            ticks = list(dict.fromkeys(map(spelt, values.values())))
            x[[*values]] = [ticks.index(spelt(value)) for value in values.values()]
            ax.set_xticks(range(len(ticks)), [*map(shortened, ticks)], **LITERAL)
        return x

    def _groups(self) -> dict[str, list[int]]:
        """The candidates, by those of their other parameters that vary."""
        varied = {name for name, count in _counts(self.params).items() if count > 1}
        groups: dict[str, list[int]] = {}
        for at, params in enumerate(self.params):
            if self.param_name in params:
                others = {k: v for k, v in params.items() if k in varied and k != self.param_name}
                groups.setdefault(setting_name(others), []).append(at)
        return groups

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        param_name: str | None = None,
        metric: str | None = None,
        ax: Axes | None = None,
        line_kw: dict[str, Any] | None = None,
    ) -> Self:
        """Draw the results of a finished search. Nothing is fitted.

        Parameters
        ----------
        estimator : fitted search, or a Pipeline that ends in one
            Anything with `cv_results_` as `GridSearchCV` lays them out.
        param_name : str or None, default=None
            By default the parameter with the most values.
        metric : str or None, default=None
            If the search had several scorers, the name of one. By default the one it refitted by.
        ax : matplotlib Axes or None, default=None
        line_kw : dict or None, default=None

        Returns
        -------
        display : ValidationCurveDisplay
        """
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        if not hasattr(estimator, "cv_results_"):
            raise ValueError(
                f"This {type(estimator).__name__} has no cv_results_. Pass a fitted search, such "
                "as SGDClassifierCV or GridSearchCV."
            )
        results = estimator.cv_results_
        metrics = [
            key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")
        ]
        refit = getattr(estimator, "refit", None)
        metric = metric or (refit if refit in metrics else metrics[0])
        if metric not in metrics:
            raise ValueError(f"metric={metric!r} is none of the search's: {metrics}.")
        rows, dropped = _last_rounds(results)
        params = [results["params"][at] for at in rows]
        counts = _counts(params)
        param_name = param_name or max(counts, key=counts.__getitem__, default=None)
        if param_name not in counts:
            raise ValueError(f"param_name={param_name!r} is none of the search's: {[*counts]}.")
        means, spreads = (np.asarray(results[f"{k}_test_{metric}"])[rows] for k in ("mean", "std"))
        contenders = np.where(np.isfinite(means) & ~dropped, means, -np.inf)
        best = int(contenders.argmax()) if np.isfinite(contenders).any() else None
        if metric in ("score", refit) and hasattr(estimator, "best_index_"):
            best = rows.index(estimator.best_index_)
        scoring = getattr(estimator, "scoring", None)
        score_name = scoring if isinstance(scoring, str) else str(metric)
        return cls(
            param_name=param_name,
            params=params,
            mean_scores=means,
            std_scores=spreads,
            dropped=dropped,
            best_index=best,
            score_name=f"cross-validated {score_name.replace('_', ' ')}",
        ).plot(ax, line_kw=line_kw)


def _counts(params: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """How many values each parameter takes."""
    names = dict.fromkeys(name for candidate in params for name in candidate)
    return {name: len({repr(c[name]) for c in params if name in c}) for name in names}


def _last_rounds(results: Mapping[str, Any]) -> tuple[list[int], np.ndarray]:
    """Each candidate's last row, and whether it ended early. Halving lists it once a round."""
    if "iter" not in results:
        count = len(results["params"])
        return list(range(count)), np.asarray(results.get("dropped", [False] * count), bool)
    rows = list({repr(params): at for at, params in enumerate(results["params"])}.values())
    rounds = np.asarray(results["iter"])[rows]
    return rows, rounds < rounds.max()
