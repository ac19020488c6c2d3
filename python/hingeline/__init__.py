"""Linear SVMs and their relatives, trained by SGD in C, behind scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.estimators import *  # noqa: F403
    from hingeline.estimators.exchange import from_sklearn as from_sklearn
    from hingeline.io.svmlight_dump import dump_svmlight_file as dump_svmlight_file
    from hingeline.io.svmlight_load import load_svmlight_file as load_svmlight_file
    from hingeline.io.svmlight_load import load_svmlight_files as load_svmlight_files
    from hingeline.saving import load as load
    from hingeline.saving import save as save

_NAMES = {
    "estimators.exchange": ("from_sklearn",),
    "io.svmlight_dump": ("dump_svmlight_file",),
    "io.svmlight_load": ("load_svmlight_file", "load_svmlight_files"),
    "saving": ("load", "save"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    # Lazy, because importing scikit-learn takes a second that the command line does not need.
    if name in _HOMES:
        return getattr(import_module(f"hingeline.{_HOMES[name]}"), name)
    if name[:1].isupper():
        return getattr(import_module("hingeline.estimators"), name)
    if name == "__all__":
        return sorted([*_HOMES, *import_module("hingeline.estimators").__all__])
    if name == "files":
        return import_module("hingeline.files")
    if name == "__version__":
        return import_module("importlib.metadata").version("hingeline")
    raise AttributeError(f"module 'hingeline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
