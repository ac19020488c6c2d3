"""The options of `train`, in groups. Each has the name of its flag."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from hingeline.engine import probabilities
from hingeline.engine.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES
from hingeline.io.ahead import available_cores
from hingeline.io.errors import InputError
from hingeline.io.options import flag, given
from hingeline.io.sources import Path

TASKS = ("classification", "regression", "multilabel")
LINKS = ("identity", "logistic", "glf1", "poisson")
VW_LOSSES = {"squared": "squared_error", "classic": "squared_error", "logistic": "log_loss"}
LOSSES = (
    *(name for name in CLASSIFICATION_LOSSES if name not in ("perceptron", "crammer_singer")),
    *REGRESSION_LOSSES,
)


def require_number(options: Any, name: str, kind: type, least: float, most: float = 1e100) -> None:
    value = getattr(options, name)
    if value is None or (isinstance(value, kind) and isfinite(value) and least <= value <= most):  # type: ignore[arg-type,operator]
        return
    bounds = f"from {least:g} " + ("up" if most == 1e100 else f"to {most:g}")
    raise InputError(
        f"{flag(name)} must be a {'whole ' * (kind is Integral)}number {bounds}, not {value}."
    )


def require_one_of(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}.")


@dataclass(frozen=True)
class Goal:
    """What to learn, and how to give the answers. A model keeps all of this."""

    task: str | None = None
    loss_function: str | None = None
    oaa: int | None = None
    log_target: bool = False
    label_spelling: str | None = None
    noconstant: bool = False
    quantile_tau: float | None = None
    epsilon: float | None = None
    # Beyond a hyperplane.
    quadratic: Sequence[str] = ()
    cubic: Sequence[str] = ()
    nn: int | None = None
    dropout: bool = False
    feature_map: str | None = None
    components: int | None = None
    ksvm: bool = False
    kernel: str | None = None
    bandwidth: float | None = None
    degree: int | None = None
    cost: float | None = None
    budget: int | None = None
    reprocess: int | None = None
    # These may change when training goes on.
    l1: float | None = None
    l2: float | None = None
    learning_rate: float | None = None
    binary: bool = False
    probabilities: bool = False
    link: str | None = None

    def __post_init__(self) -> None:
        loss = VW_LOSSES.get(self.loss_function or "", self.loss_function)
        object.__setattr__(self, "loss_function", loss)
        require_one_of("loss_function", loss, (*LOSSES, *VW_LOSSES))
        require_one_of("task", self.task, TASKS)
        require_one_of("link", self.link, LINKS)
        require_one_of("label_spelling", self.label_spelling, ("exact", "loose"))
        for name in ("l1", "l2", "epsilon"):
            require_number(self, name, Real, 0)
        require_number(self, "oaa", Integral, 2)
        require_number(self, "learning_rate", Real, 1e-12, 1e12)
        require_number(self, "quantile_tau", Real, 0, 1)
        if self.quantile_tau is not None and loss != "quantile":
            raise InputError("--quantile_tau needs --loss_function quantile.")
        if self.probabilities and loss not in (None, *probabilities.LOSSES):
            raise InputError(f"The loss {loss} gives no --probabilities; logistic does.")
        self._check_beyond_linear()

    def _check_beyond_linear(self) -> None:
        for name in ("quadratic", "cubic"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        require_one_of("feature_map", self.feature_map, ("rbf", "nystroem"))
        require_one_of("kernel", self.kernel, ("linear", "rbf", "poly"))
        for name, most in ("nn", 10_000), ("components", 100_000), ("degree", 20), ("budget", 1e9):
            require_number(self, name, Integral, 1, most)
        require_number(self, "reprocess", Integral, 0, 1e6)
        for name in ("bandwidth", "cost"):
            require_number(self, name, Real, 1e-100)
        kinds = [name for name in ("nn", "ksvm", "feature_map") if getattr(self, name)]
        if len(kinds) > 1:
            raise InputError(f"Give {flag(kinds[0])} or {flag(kinds[1])}, not both.")
        is_rbf = self.feature_map or self.kernel == "rbf"
        needs = dict.fromkeys(("kernel", "cost", "budget", "reprocess"), ("--ksvm", self.ksvm)) | {
            "dropout": ("--nn", self.nn),
            "components": ("--feature-map", self.feature_map),
            "bandwidth": ("--feature-map or --kernel rbf", is_rbf),
            "degree": ("--kernel poly", self.kernel == "poly"),
        }
        for name in given(self):
            if name in needs and not needs[name][1]:
                raise InputError(f"{flag(name)} needs {needs[name][0]}.")
            if self.ksvm and name in ("l1", "l2", "learning_rate", "noconstant", "probabilities"):
                hint = ", whose penalty is --cost" * (name in ("l1", "l2"))
                raise InputError(f"{flag(name)} does not apply to --ksvm{hint}.")

    @property
    def is_linear(self) -> bool:
        """In the features, which may be crosses."""
        return not (self.nn or self.ksvm or self.feature_map)


@dataclass(frozen=True)
class Passes:
    """How to go over the rows."""

    passes: int | None = None
    shuffle: bool = True
    seed: int = 0
    threads: int | None = None
    cache: bool = False
    cache_file: Path | None = None
    kill_cache: bool = False
    holdout_period: int | None = None
    holdout_after: int | None = None
    holdout_off: bool = False
    early_terminate: int | None = None
    exact: bool = False
    checkpoint: Path | None = None
    checkpoint_every: int | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        for name in ("passes", "holdout_after", "early_terminate", "checkpoint_every"):
            require_number(self, name, Integral, 1, 1e18)
        require_number(self, "holdout_period", Integral, 2, 1e18)
        require_number(self, "threads", Integral, 1, 4096)
        require_number(self, "seed", Integral, 0, 2**32 - 1)
        if self.holdout_period and self.holdout_after:
            raise InputError("Give --holdout_period or --holdout_after, not both.")
        if self.early_terminate and not (self.holds_out or self.holdout_off):
            raise InputError("--early_terminate needs --holdout_period or --holdout_after.")
        if (self.resume or self.checkpoint_every) and not self.checkpoint:
            raise InputError("--resume and --checkpoint-every need --checkpoint FILE.")
        if self.exact and (self.checkpoint or self.early_terminate or not self.shuffle):
            raise InputError("--exact takes no --checkpoint, --early_terminate or --no-shuffle.")

    @property
    def n_threads(self) -> int:
        return self.threads or available_cores()

    @property
    def needs_cache(self) -> bool:
        return (self.passes or 1) > 1 or self.exact or self.holds_out

    @property
    def holds_out(self) -> bool:
        return bool(self.holdout_period or self.holdout_after) and not self.holdout_off


def grouped(options: dict[str, Any], *groups: type) -> list[Any]:
    """Deal keyword arguments out to the dataclasses that have them."""
    known = {item.name: item for group in groups for item in fields(group)}
    if unknown := options.keys() - known.keys():
        raise TypeError(f"There is no option {min(unknown)!r} here.")
    for name, value in options.items():
        options[name] = value = value.item() if isinstance(value, np.generic) else value
        if known[name].default == ():
            options[name] = (value,) if isinstance(value, str | int) else tuple(value)
    return [
        group(**{item.name: options[item.name] for item in fields(group) if item.name in options})
        for group in groups
    ]
