"""Pictures of training, of tuning and of fitted models. Needs the extra `plot`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hingeline.extras import require

require("plot", "matplotlib")

if TYPE_CHECKING:
    from hingeline.plot.boundary import DecisionBoundaryDisplay as DecisionBoundaryDisplay
    from hingeline.plot.path import RegularizationPathDisplay as RegularizationPathDisplay
    from hingeline.plot.top_weights import TopWeightsDisplay as TopWeightsDisplay
    from hingeline.plot.training import TrainingCurveDisplay as TrainingCurveDisplay
    from hingeline.plot.validation import ValidationCurveDisplay as ValidationCurveDisplay

_HOMES = {
    "DecisionBoundaryDisplay": "boundary",
    "RegularizationPathDisplay": "path",
    "TopWeightsDisplay": "top_weights",
    "TrainingCurveDisplay": "training",
    "ValidationCurveDisplay": "validation",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line gets `curves` without scikit-learn.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
