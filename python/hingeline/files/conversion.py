"""`convert`: a table as Vowpal Wabbit or svmlight text."""

from contextlib import closing
from typing import Any

import numpy as np

from hingeline.files.display import Display
from hingeline.files.evaluation import Evaluation
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, grouped, require_one_of
from hingeline.files.task import Task, new_labels
from hingeline.io.atomic import check_outputs, writing
from hingeline.io.errors import InputError
from hingeline.io.formats import MOST_BITS, check_features
from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout
from hingeline.io.sniffing import TEXT_SUFFIXES, text_format
from hingeline.io.sources import Path, Paths, find_sources, suffix_of

_ENTRIES_AT_ONCE = 1 << 18


def convert(
    paths: Paths,
    output: Path = "-",
    *,
    to: str | None = None,
    model: FileModel | None = None,
    task: str | None = None,
    log_target: bool = False,
    verbose: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write a table as Vowpal Wabbit or svmlight text, as `hingeline convert` does.

    Numbers keep their units. Two classes become -1 and 1, and more count from 1 in sorted order,
    except that svmlight keeps labels that are numbers.

    Parameters
    ----------
    paths : path, glob, list of those, or "-" for stdin
    output : path, default="-"
        Compressed if its name says so. "-" is stdout.
    to : "vw", "svmlight" or None
        By default svmlight if the output is named so, and otherwise Vowpal Wabbit text.
    model : FileModel, default=None
        Use this model's columns, indices and classes, so that a test file matches a training file.
    task : "classification", "regression" or None
    log_target : bool, default=False
        Write log(1 + target).
    verbose : bool, default=False
        Print what was decided on stderr.
    **options
        The columns and how the files are written, as in `train`: `target="price"` and so on.

    Returns
    -------
    report : dict
        "rows", "skipped_lines", and under "classes" the label that was written for each.
    """
    layout, features = grouped(options, Layout, Features)
    require_one_of("to", to, ("vw", "svmlight"))
    to = to or TEXT_SUFFIXES.get(suffix_of(output), "vw")
    sources = find_sources(paths)
    check_outputs([output], sources)
    found = layout.format or text_format(sources[0], expects_table=True)
    if found in ("vw", "svmlight"):
        raise InputError(f"convert reads tables, and {sources[0].name} is {found} text.")
    from hingeline.io.table import TableReader, as_text

    goal = Goal(task=task, log_target=log_target)
    if model is None:
        # A first pass, since the classes are numbered in sorted order.
        for source in sources:
            source.spool()
        reader, labels = TableReader.planned(features, layout), new_labels(goal)
        n_rows = sum(map(len, reader.read(sources, labels, learn=True)))
        if labels.kind is None:
            raise InputError(f"Of {n_rows:,} rows, none has a label.")
        decided, state = Task.decide(goal, labels, n_rows, False, False), reader.state()
    else:
        if model.reader_state["format"] != "table":
            raise InputError("convert needs a model that was trained on tables.")
        check_features(model.reader_state, features)
        decided, labels, state = model.task, model.labels, model.reader_state
        if task not in (None, decided.kind) or log_target > decided.goal.log_target:
            raise InputError("With a model, its own --task and --log-target hold.")
    if decided.kind == "multilabel":
        raise InputError("convert takes one label in a row, and these are lists.")

    if to == "vw":  # words are written as they are, so they may as well not collide
        state = state | {"features": state["features"] | {"bits": MOST_BITS}}
    reader = TableReader.restored(state, layout)
    reader.encoder.raw, reader.words = True, {} if to == "vw" else None
    targets, count = _Targets(decided, labels, to), 0
    lines = as_text.vw_lines(reader) if to == "vw" else as_text.svmlight_lines(reader)
    with writing(output) as file:
        for batch in reader.read(sources, targets.evaluation.labels, learn=False):
            batch.labels, count = targets.numbers(batch.labels), count + len(batch)
            pieces = 1 + len(batch.indices) // _ENTRIES_AT_ONCE
            for rows in np.array_split(np.arange(len(batch)), min(pieces, len(batch))):
                file.write(lines(batch.take(rows)))
    with closing(Display(verbose)) as display:
        for sentence in reader.describe() if model is None else ():
            display.say(sentence)
        if targets.classes:
            display.say(f"Labels: {', '.join(f'{n} is {c}' for c, n in targets.classes.items())}.")
        if model is None:
            display.say("To convert other files alike, train on this table and give -i MODEL.")
        skipped = f" Skipped {reader.n_skipped:,} bad lines." * bool(reader.n_skipped)
        display.say(f"Wrote {count:,} rows.{skipped}")
    return {"rows": count, "skipped_lines": reader.n_skipped, "classes": targets.classes}


class _Targets:
    """Labels are matched to the classes just as in evaluation."""

    def __init__(self, task: Task, labels: Labels, to: str):
        self.task, self.evaluation = task, Evaluation(task, labels, False)
        self.classes: dict[str, float] = {}
        if task.kind == "classification":
            numbers: Any = (-1, 1) if len(task.classes) == 2 else range(1, len(task.classes) + 1)
            if to == "svmlight" and labels.kind == "numbers":
                numbers = [int(value) if value.is_integer() else value for value in task.values]
            self.classes = dict(zip(task.classes, numbers, strict=True))

    def numbers(self, values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        if self.classes:
            codes = self.evaluation.codes_for(values[known])
            values[known] = np.array([*self.classes.values()])[codes]
            return values
        return np.where(known, self.task.targets(values, self.evaluation.labels), np.nan)
