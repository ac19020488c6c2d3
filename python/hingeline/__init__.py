"""Linear SVMs and their relatives, trained by SGD in C, behind scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hingeline.estimators import *  # noqa: F403

__all__ = [  # noqa: F405
    "LinearSVC",
    "LinearSVR",
    "PassiveAggressiveClassifier",
    "PassiveAggressiveRegressor",
    "Perceptron",
    "SGDClassifier",
    "SGDOneClassSVM",
    "SGDRanker",
    "SGDRegressor",
]


def __getattr__(name: str) -> Any:
    # Lazy, because importing scikit-learn takes a second that the engine does not need.
    if name in __all__:
        return getattr(import_module("hingeline.estimators"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("hingeline")
    raise AttributeError(f"module 'hingeline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
