"""`--plot`. matplotlib is imported only for that, and before any training."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from hingeline import files
from hingeline.files import FileModel
from hingeline.io.errors import InputError

_WIDEST_LINEAR = 20  # times the least value


def require_matplotlib() -> None:
    try:
        import_module("hingeline.plot.curves")
    except ModuleNotFoundError as error:
        raise InputError(f"--plot cannot draw: {error}") from None


def _save(path: str, curves: dict[str, Any], ticks: Sequence[int] = (), **options: Any) -> None:
    from matplotlib.figure import Figure

    from hingeline.plot.curves import draw_curves
    from hingeline.plot.drawing import save_figure

    values = [value for _, y in curves.values() for value in y]
    is_wide = max(values, default=0) > _WIDEST_LINEAR * min(values, default=0)
    figure = Figure(figsize=(9, 5), layout="constrained")
    draw_curves(ax := figure.subplots(), curves, log_y=is_wide, **options)
    if ticks:
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.set_xticks([], minor=True)
    save_figure(figure, path)


def _columns(model: FileModel, x: str, y: str) -> tuple[list[float], list[float]]:
    rows = [row for row in model.history if y in row]
    return [row[x] for row in rows], [row[y] for row in rows]


def plot_training(path: str, model: FileModel) -> None:
    """The tables that `train` prints."""
    summary, measure = model.summary, model.summary["measure"]
    if "objective" in summary:
        curve = _columns(model, "epoch", "objective")
        return _save(path, {"objective": curve}, xlabel="epoch", ylabel="objective")
    curves = {
        "progressive, all rows so far": _columns(model, "rows", f"progressive {measure}"),
        "progressive, since the last point": _columns(model, "rows", "since last"),
    }
    passes, losses = _columns(model, "pass", f"hold-out {measure}")
    if losses:
        n_rows = summary["rows"] - summary["holdout_rows"]
        curves["hold-out, after each pass"] = [n * n_rows for n in passes], losses
    if rows := [n for x, _ in curves.values() for n in x]:
        curves["best constant"] = [min(rows), max(rows)], [summary["constant_loss"]] * 2
    _save(path, curves, xlabel="rows learnt", ylabel=measure, log_x=True)


def plot_tuning(path: str, tuning: "files.Tuning") -> None:
    """A curve for each candidate, which ends where that left the race."""
    from hingeline.files.tuning import standings

    curves = {standings.name(entry): (entry.rows, entry.losses) for entry in tuning.ranking}
    winner, measure = next(iter(curves)), f"hold-out {tuning.measure}"
    labels = {"xlabel": "rows learnt", "ylabel": measure, "title": f"The winner: {winner}"}
    _save(path, curves, tuning.ranking[0].rows, best=winner, log_x=True, **labels)
