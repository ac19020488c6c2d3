"""Whether a model that was read from a file can be used."""

from math import isfinite
from typing import TYPE_CHECKING

from hingeline.files.crossing import crosses_for
from hingeline.files.options import LOSSES, TASKS
from hingeline.files.students.kinds import kind_of
from hingeline.files.task import Task
from hingeline.io.formats import DEFAULT_BITS, LONGEST_GRAM, MOST_BITS, restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.rows import Reader
from hingeline.io.soundness import check_fields, check_form, require, within

if TYPE_CHECKING:
    from hingeline.files.model import FileModel

# Of a model file's content. The classes that take the rest check it themselves.
FORM = {
    "reader": {"format": str},
    "labels": {"spellings": list[tuple[float, str]]},
    "task": {
        "goal": dict,
        "kind": str,
        "loss_name": str,
        "like_vw": bool,
        "inferred": bool,
        "classes": list[str],
        "values": list[float],
    },
    "summary": {"rows_key": str, "passes": int, "rows_learnt": int},
    "names": list[tuple[int, str]],
}


def check(model: "FileModel") -> None:
    """Refuse now the parts that would fail, less clearly, in use."""
    task = model.task
    with within("reader"):
        require(model.reader_state["format"] in DEFAULT_BITS, "the format is unknown")
        check_reading(reader := restored_reader(model.reader_state, Layout()), model.labels)
    with within("task"):
        _check_task(task, model.labels)
        crosses_for(task.goal, reader)
    with within("tensors"):
        kind_of(task.goal).check(model.arrays, task, model.slots.width)


def _check_task(task: Task, labels: Labels) -> None:
    require(task.kind in TASKS and task.loss_name in LOSSES, "the kind or the loss is unknown")
    check_form(vars(task.goal), {"log_target": bool})
    require(len({*task.classes}) == len(task.classes), "a class is repeated")
    if task.kind == "multilabel":
        return
    counted = len(task.values) == len(task.classes) and all(map(isfinite, task.values))
    require(counted, "each class must have a finite value")
    if task.kind == "regression":
        require(len(task.classes) in (0, 2), "regression has two classes or none")
    else:
        spelt = tuple(map(labels.spellings.get, task.values))
        require(spelt and spelt == task.classes, "the classes do not match the labels")


def check_reading(reader: Reader, labels: Labels) -> None:
    """What a model or a cache says of the files that it came from."""
    check_fields(labels)
    require(all(map(isfinite, labels.spellings)), "a label is not finite")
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
