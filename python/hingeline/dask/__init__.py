"""Training where the data lies, on a Dask cluster. See docs/clusters.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hingeline.extras import require

require("dask", "dask", "distributed")

if TYPE_CHECKING:
    from hingeline.dask.estimators import LinearSVC, LinearSVR, SGDClassifier, SGDRegressor
    from hingeline.dask.files import train

__all__ = ["LinearSVC", "LinearSVR", "SGDClassifier", "SGDRegressor", "train"]


def __getattr__(name: str) -> Any:
    # Lazy, so that training on files needs no scikit-learn on the workers.
    if name not in __all__:
        raise AttributeError(f"module 'hingeline.dask' has no attribute {name!r}")
    home = "files" if name == "train" else "estimators"
    return getattr(import_module(f"hingeline.dask.{home}"), name)


def __dir__() -> list[str]:
    return __all__
