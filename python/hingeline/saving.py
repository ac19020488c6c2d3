"""`save` and `load`, for estimators and for models from files."""

from typing import Any

from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.files.model import FileModel
from hingeline.files.options import LOSSES, TASKS
from hingeline.io import model_file
from hingeline.io.errors import InputError
from hingeline.io.soundness import UNSOUND, check_learner, check_numbers, require
from hingeline.io.sources import Path
from hingeline.io.text import TextReader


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
            return _checked(FileModel.unpack(content, arrays))
        require(content["kind"] == "estimator", f"the kind {content['kind']!r} is unknown")
        from hingeline.estimators import saving

        return saving.unpack(content, arrays)
    except UNSOUND as error:
        raise InputError(f"{path} does not hold a sound model: {error!r}") from error


def _checked(model: FileModel) -> FileModel:
    """Refuse now the parts that would fail, less clearly, in use."""
    task, width, n_lanes = model.task, model.slots.width, len(model.task.outputs)
    check_numbers("coef", model.weights.coef, (n_lanes, width))
    check_numbers("intercept", model.weights.intercept, (n_lanes,))
    require(model.slots.keys.min() >= 0, "a key is negative")
    require(check_learner(model.learner, width) == n_lanes, "the learner has other lanes")
    AdaptiveLearner.from_arrays(model.learner, task.settings.objective, width, True)
    require(task.kind in TASKS and task.loss_name in LOSSES, "the task is unknown")
    spellings, summary = model.labels.spellings, model.summary
    typed: dict[type, list[Any]] = {
        str: [*task.classes, *spellings.values(), *model.names.values(), task.describe()],
        float: [*task.values, *spellings],
        int: [summary["passes"], summary["rows_learnt"], *model.names],
    }
    for kind, values in typed.items():
        require(all(type(value) is kind for value in values), f"a {kind.__name__} is missing")
    if model.reader_state["format"] in ("svmlight", "vw"):
        reader = TextReader(**model.reader_state)
        require(reader.base in (0, 1) and reader.folded in (0, 1), "the reader is impossible")
        reader._parser(False)  # which checks the rest
    return model
