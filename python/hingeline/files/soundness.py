"""Whether a model that was read from a file can be used."""

from typing import TYPE_CHECKING, Any

from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.files.options import LOSSES, TASKS
from hingeline.io.formats import restored_reader
from hingeline.io.options import Layout
from hingeline.io.soundness import check_learner, check_numbers, require

if TYPE_CHECKING:
    from hingeline.files.model import FileModel


def check(model: "FileModel") -> None:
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
        str: [
            summary["rows_key"],
            *task.classes,
            *spellings.values(),
            *model.names.values(),
            task.describe(),
        ],
        float: [*task.values, *spellings],
        int: [summary["passes"], summary["rows_learnt"], *model.names],
    }
    for kind, values in typed.items():
        require(all(type(value) is kind for value in values), f"a {kind.__name__} is missing")
    restored_reader(model.reader_state, Layout())
