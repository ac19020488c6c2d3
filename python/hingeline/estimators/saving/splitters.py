"""scikit-learn's splitters in a model file, as a name and parameters."""

import inspect
from typing import Any

from sklearn import model_selection

from hingeline.io.soundness import require

_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in """
    GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut LeavePOut
    PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold
    StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit
    """.split()  # noqa: SIM905
}


def splitter_parameters(value: Any) -> dict[str, Any] | None:
    """None for anything but those splitters."""
    if type(value) not in _SPLITTERS.values():
        return None
    known = dict(vars(value))
    if "n_repeats" in known:
        known["n_splits"] = value.get_n_splits() // value.n_repeats
    return {name: known[name] for name in inspect.signature(type(value)).parameters}


def make_splitter(name: str, parameters: dict[str, Any]) -> Any:
    require(name in _SPLITTERS, f"the splitter {name!r} is unknown")
    return _SPLITTERS[name](**parameters)
