"""What all the pictures share. Neither scikit-learn nor pyplot is imported here."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hingeline.io.atomic import replacing

# Names come from users' data, where "$" and "_" mean nothing.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 60


def shortened(name: object) -> str:
    """One line that leaves room for the picture. Names tend to differ at their ends."""
    text, half = "".join(c if c.isprintable() else " " for c in str(name)), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def colour(index: int) -> Any:
    """Ten strong colours, then their ten pale twins."""
    return colormaps["tab20"](2 * index % 20 + index // 10 % 2)


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(shortened(x), **LITERAL)
    ax.set_ylabel(shortened(y), **LITERAL)


def add_legend(
    ax: Axes, handles: Sequence[Artist], names: Iterable[object], crowded: bool = False
) -> None:
    """A long legend, or that of crowded axes, stands beside them, where it hides nothing."""
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    place = beside if crowded or len(handles) > 8 else {"loc": "best"}
    legend = ax.legend(handles, [shortened(name) for name in names], fontsize="small", **place)
    for text in legend.get_texts():
        text.set(**LITERAL)


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """In the format that the name ends in, else PNG. A failure leaves an older file whole."""
    suffix = os.path.splitext(path)[1][1:].lower()
    with replacing(path, durable=False) as file:
        figure.savefig(file, format=suffix if suffix in ("svg", "pdf") else "png", dpi=120)
