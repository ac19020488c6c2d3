"""Results as a Markdown table and as a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from bench.measure import Row

HEADER = (
    "| Work | hingeline | Peer | Ratio | Target | Note |\n| --- | --: | --: | --: | --: | --- |"
)


def duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def table_line(row: Row) -> str:
    ratio = f"{row.ratio:.1f}x" if row.met else f"**{row.ratio:.1f}x, missed**"
    cells = row.work, duration(row.ours), duration(row.peer), ratio, f"{row.target:.3g}x", row.note
    return f"| {' | '.join(cells)} |"


def draw(rows: list[Row], title: str, path: Path) -> None:
    figure = Figure(figsize=(8, 1.2 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if row.met else "tab:orange" for row in rows]
    bars = axes.barh([row.work for row in rows], [row.ratio for row in rows], color=colours)
    axes.bar_label(bars, [f"{row.ratio:.1f}x" for row in rows], label_type="center", color="white")
    axes.plot([row.target for row in rows], range(len(rows)), "k|", markersize=12, label="target")
    axes.set(xlabel="times as fast as the peer; orange misses its target", title=title)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=100)
