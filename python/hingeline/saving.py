"""`save` and `load`, for estimators and for models from files."""

from typing import Any

from hingeline.files.model import FileModel
from hingeline.io import model_file
from hingeline.io.errors import InputError
from hingeline.io.sources import Path


def save(model: Any, path: Path) -> None:
    """Write a model to a file, with all that training needs to go on.

    The file is safetensors, and holds no code. It replaces an older one only once it is whole.

    Parameters
    ----------
    model : hingeline estimator or FileModel
    path : str or path-like
    """
    if isinstance(model, FileModel):
        return model_file.write(path, *model.pack())
    from hingeline.estimators import saving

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
    try:
        if content["kind"] == "files":
            return FileModel.unpack(content, arrays)
        if content["kind"] != "estimator":
            raise ValueError(f"the kind {content['kind']!r} is unknown")
        from hingeline.estimators import saving

        return saving.unpack(content, arrays)
    except model_file.UNSOUND as error:
        raise InputError(f"{path} does not hold a sound model: {error!r}") from error
