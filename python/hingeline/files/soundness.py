"""Whether a model that was read from a file can be used."""

from typing import TYPE_CHECKING, Any

from hingeline.files.crossing import crosses_for
from hingeline.files.options import LOSSES, TASKS
from hingeline.files.students import kind_of
from hingeline.io.formats import LONGEST_GRAM, MOST_BITS, restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.rows import Reader
from hingeline.io.soundness import check_fields, require

if TYPE_CHECKING:
    from hingeline.files.model import FileModel


def check(model: "FileModel") -> None:
    """Refuse now the parts that would fail, less clearly, in use."""
    task = model.task
    require(task.kind in TASKS and task.loss_name in LOSSES, "the task is unknown")
    kind_of(task.goal).check(model.arrays, task, model.slots.width)
    summary = model.summary
    typed: dict[type, list[Any]] = {
        str: [
            summary["rows_key"],
            *task.classes,
            *model.names.values(),
            task.describe(),
        ],
        float: [*task.values],
        int: [summary["passes"], summary["rows_learnt"], *model.names],
    }
    for kind, values in typed.items():
        require(all(type(value) is kind for value in values), f"a {kind.__name__} is missing")
    check_reading(reader := restored_reader(model.reader_state, Layout()), model.labels)
    if task.kind == "classification":
        require({*task.classes} <= {*model.labels.spellings.values()}, "a class has no label")
        require(len(task.values) == len(task.classes), "a class has no value")
    crosses_for(task.goal, reader)


def check_reading(reader: Reader, labels: Labels) -> None:
    """What a model or a cache says of the files that it came from."""
    check_fields(labels)
    require(labels.kind in (None, "numbers", "words", "lists"), "the kind of labels is unknown")
    for count, most in (reader.bits, MOST_BITS), (reader.features.ngram or 1, LONGEST_GRAM):
        require(isinstance(count, int) and 0 < count <= most, "bits or ngram is out of range")
    columns = getattr(reader, "columns", ())
    n_named = sum(len(column.keys) for column in columns)
    for column in columns:
        check_fields(column)
        require(all(0 <= key < n_named for key in column.keys.values()), "a key is out of range")
        require(column.scale is None or column.centre is not None, "a scale lacks its centre")
    reader.describe()  # which looks up each role and kind
