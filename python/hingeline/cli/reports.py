"""Figures and the report of `inspect`, as text."""

from typing import Any

from hingeline.files.display import printable
from hingeline.io.errors import shortlist

_HASH_TOO_FULL = 0.25


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_cell(item)}" for name, item in value.items())
    if isinstance(value, list):
        return shortlist(map(_cell, value), 20)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def figure_lines(figures: dict[str, Any]) -> str:
    width = max(map(len, figures)) + 2
    lines = (f"{name.replace('_', ' '):{width}}{_cell(value)}" for name, value in figures.items())
    return printable("\n".join(lines))


def _hash_load(load: float, used: int, bits: int, features: int) -> str:
    advice = ". Many share a weight: raise -b" * (load > _HASH_TOO_FULL)
    return f"{load:.2%} ({used:,} of 2^{bits} cells, for about {features:,} features){advice}"


def inspection(report: dict[str, Any], has_files: bool) -> str:
    """`has_files` says that hashed names have been sought in some."""
    figures = dict(report)
    sentences, hashing, tops, intercepts, training = map(
        figures.pop, ("input", "hash", "top_weights", "intercepts", "training")
    )
    figures |= training | {"hash_load": hashing and _hash_load(**hashing)}
    lines = [*sentences, figure_lines({name: value for name, value in figures.items() if value})]
    for lane, weights in tops.items():
        lines.append(f"\nLargest weights for {lane} (intercept {intercepts[lane]:.6g})")
        lines += (f"{weight:+13.6g}  {name}" for name, weight in weights)
    names = (name for top in tops.values() for name, _ in top)
    if not has_files and any(name[:1] == "#" and name[1:].isdigit() for name in names):
        lines.append("\nTo name the features that show as #index, give the training files as well.")
    return printable("\n".join(lines))
