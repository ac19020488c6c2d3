"""Learning from files of any size. Each command of the command line is a call here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hingeline.files.model import FileModel
from hingeline.io.errors import InputError

if TYPE_CHECKING:
    from hingeline.files.conversion import convert
    from hingeline.files.sampling import sample
    from hingeline.files.training import train
    from hingeline.files.tuning.command import Tuning, tune

__all__ = ["FileModel", "InputError", "Tuning", "convert", "sample", "train", "tune"]
_HOMES = {"convert": "conversion", "sample": "sampling", "train": "training"}
_HOMES |= dict.fromkeys(("tune", "Tuning"), "tuning.command")


def __getattr__(name: str) -> Any:
    # Lazy, so that a command does not wait for the code of the others.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
