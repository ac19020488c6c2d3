"""Whether a model that was read from a file can be used."""

from typing import TYPE_CHECKING, Any

from hingeline.files.crossing import crosses_for
from hingeline.files.options import LOSSES, TASKS
from hingeline.files.students import kind_of
from hingeline.io.formats import restored_reader
from hingeline.io.options import Layout
from hingeline.io.soundness import require

if TYPE_CHECKING:
    from hingeline.files.model import FileModel


def check(model: "FileModel") -> None:
    """Refuse now the parts that would fail, less clearly, in use."""
    task = model.task
    require(task.kind in TASKS and task.loss_name in LOSSES, "the task is unknown")
    kind_of(task.goal).check(model.arrays, task, model.slots.width)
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
    crosses_for(task.goal, restored_reader(model.reader_state, Layout()))
