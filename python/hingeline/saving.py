"""`save` and `load`, for estimators and for models from files."""

from typing import Any

from hingeline.files.model import FileModel
from hingeline.io import model_file
from hingeline.io.soundness import require, soundly
from hingeline.io.sources import Path


def save(model: Any, path: Path) -> None:
    """Write a model to a file, with all that training needs to go on.

    The file is safetensors, and holds no code. It replaces an older one only once it is whole.

    Parameters
    ----------
    model : hingeline estimator or FileModel
    path : str or path-like

    Raises
    ------
    TypeError
        If the model is of another library's class or a subclass, or holds such an object.
    ValueError
        If its attributes have been edited so that they do not fit together.
    """
    if isinstance(model, FileModel):
        return model_file.write(path, *model.pack())
    from hingeline.estimators.saving import models as saving

    model_file.write(path, *saving.pack(model))


def load(path: Path) -> Any:
    """Read a model that `save` or `hingeline train` wrote.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : hingeline estimator or FileModel

    Raises
    ------
    ValueError
        If the file is truncated, altered, of a newer format, or no model at all.
    """
    content, arrays = model_file.read(path)
    with soundly(path):
        if content["kind"] == "files":
            return FileModel.unpack(content, arrays)
        require(content["kind"] == "estimator", f"the kind {content['kind']!r} is unknown")
        from hingeline.estimators.saving import models as saving

        return saving.unpack(content, arrays)
