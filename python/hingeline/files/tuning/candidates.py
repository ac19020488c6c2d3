"""The settings that `tune` tries: the user's lists and ranges, or else its own choice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf, prod
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hingeline.files.options import require_number, require_one_of
from hingeline.files.task import Task
from hingeline.io.errors import InputError, shown
from hingeline.io.options import flag, given

MEASURES = ("error", "loss", "squared", "absolute")
SEARCHABLE: dict[str, type] = {
    "loss_function": str,
    **dict.fromkeys(("l1", "l2", "learning_rate", "epsilon", "bandwidth", "cost"), float),
    **dict.fromkeys(("nn", "components", "degree"), int),
}
_USUAL_COUNT, _MOST = 16, 1024
# The usual search, the most promising first: -l; and --l2 and --l1 in units of 1 / rows (C = 1).
_USUAL = (
    (1, 0, 0), (3, 0, 0), (0.3, 0, 0), (1, 1, 0), (10, 0, 0), (1, 0, 1), (3, 10, 0), (3, 1, 0),
    (1, 10, 0), (1, 0, 10), (1, 100, 0), (0.3, 1, 0), (3, 0.1, 0), (0.1, 0, 0), (1, 0, 100),
    (1, 1000, 0),
)  # fmt: skip
_USUAL_COSTS = (10.0, 0.1, 3.0, 0.3, 100.0, 30.0, 0.01)

Choice = dict[str, Any]  # options of `train`


@dataclass(frozen=True)
class Search:
    """The options that `train` lacks."""

    candidates: int | None = None
    measure: str | None = None
    sample: int | None = None
    halving: bool = True

    def __post_init__(self) -> None:
        require_number(self, "candidates", Integral, 2, _MOST)
        require_number(self, "sample", Integral, 1, 1e18)
        require_one_of("measure", self.measure, MEASURES)


class Range(NamedTuple):
    low: float
    high: float


Space = dict[str, list[Any] | Range]


def _values(name: str, value: Any) -> list[Any] | Range:
    kind = SEARCHABLE[name]
    if not isinstance(value, str):
        return np.array(list(value), object).tolist() if isinstance(value, Iterable) else [value]
    try:
        if ":" not in value or kind is str:
            return [kind(word.strip()) for word in value.split(",")]
        low, high = map(kind, value.split(":"))
    except ValueError:
        raise InputError(
            f"{flag(name)} takes a {'whole ' * (kind is int)}number, a list such as 1,2,4 or a "
            f"range such as 1:100, and not {shown(value)}."
        ) from None
    if not 0 < low < high < inf:
        raise InputError(f"A range of {flag(name)} must rise from above 0, unlike {shown(value)}.")
    return Range(low, high)


def take_space(options: dict[str, Any]) -> Space:
    """Remove the options that have several values. Those with one stay, for all candidates."""
    space: Space = {}
    for name in (name for name in SEARCHABLE if options.get(name) is not None):
        values = _values(name, options.pop(name))
        if isinstance(values, list):
            values = [v.item() if isinstance(v, np.generic) else v for v in dict.fromkeys(values)]
        if not values:
            raise InputError(f"The list for {flag(name)} is empty.")
        if len(values) == 1:
            options[name] = values[0]
        else:
            space[name] = values
    return space


def _short(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _spread(name: str, values: list[Any] | Range, count: int) -> list[Any]:
    if isinstance(values, list):
        return [values[i % len(values)] for i in range(count)]
    whole = SEARCHABLE[name] is int
    inner = np.geomspace(*values, count)[1:-1].tolist()
    return [values.low, *(round(v) if whole else _short(v, 3) for v in inner), values.high]


def _distinct(choices: Iterable[Choice]) -> list[Choice]:
    return list({tuple(choice.items()): choice for choice in choices}.values())


def choices_in(space: Space, count: int | None, seed: int) -> list[Choice]:
    """The grid of some lists. With ranges, or if that is too large, a Latin hypercube."""
    random = np.random.default_rng(seed)
    if not any(isinstance(values, Range) for values in space.values()):
        size = prod(map(len, space.values()))
        if count is None and size > _MOST:
            raise InputError(f"The lists make {size:,} candidates. --candidates N draws some.")
        places = range(size) if size <= (count or _MOST) else random.choice(size, count, False)
        indices = np.unravel_index(sorted(places), tuple(map(len, space.values())))
        columns = [
            [values[i] for i in at] for values, at in zip(space.values(), indices, strict=True)
        ]
    else:
        count = count or _USUAL_COUNT
        columns = [_spread(name, values, count) for name, values in space.items()]
        for column in columns[1:]:
            random.shuffle(column)
    return _distinct(dict(zip(space, row, strict=True)) for row in zip(*columns, strict=True))


def _usual_losses(task: Task) -> list[Choice]:
    """In regression, and for probabilities, the loss is part of the question."""
    if task.kind == "regression" or task.goal.probabilities:
        return [{}]
    has_many = task.kind == "classification" and len(task.classes) > 2
    return [{}, {"loss_function": "multinomial" if has_many else "logistic"}]


def _usual_steps(n_rows: int, count: int, seed: int) -> Iterator[Choice]:
    for rate, l2, l1 in _USUAL:
        penalties = {name: _short(x / n_rows, 1) for name, x in (("l1", l1), ("l2", l2)) if x}
        yield penalties if rate == 1 else penalties | {"learning_rate": float(rate)}
    lowest, highest = _short(0.01 / n_rows, 1), _short(1000 / n_rows, 1)
    space: Space = {"l2": Range(lowest, highest), "learning_rate": Range(0.1, 30.0)}
    further = choices_in(space, count, seed) if count > _USUAL_COUNT else []
    yield from (further[i] for i in np.random.default_rng(seed).permutation(len(further)))


def usual_choices(task: Task, n_rows: int, count: int | None, seed: int) -> list[Choice]:
    """The defaults first. An option that the user has set stays as it is."""
    count, fixed = count or _USUAL_COUNT, given(task.goal)
    if task.goal.ksvm:
        choices: list[Choice] = [{}, *({"cost": cost} for cost in _USUAL_COSTS)]
    else:
        steps, losses = _usual_steps(n_rows, count, seed), _usual_losses(task)
        choices = [loss | step for step in steps for loss in losses]
    free = ({name: x for name, x in choice.items() if name not in fixed} for choice in choices)
    if len(choices := _distinct(free)) < 2:
        raise InputError("The options leave nothing to search. Give one a list or a range.")
    return choices[:count]
