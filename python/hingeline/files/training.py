"""`train`: from options to a reader, a feed and a trainer; and from those to files."""

import hashlib
import json
import os
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

from hingeline.files import inspection, narration
from hingeline.files.backlog import Backlog
from hingeline.files.crossing import crossed_names
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed, DirectFeed, Feed, cache_path
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, Passes, grouped
from hingeline.files.outputs import Outputs, Writer
from hingeline.files.run import Run
from hingeline.files.task import new_labels
from hingeline.files.trainer import Trainer
from hingeline.io import model_file
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.formats import check_features, new_reader, restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.rows import Reader
from hingeline.io.sources import Path, Paths, Source, find_sources

_MAY_CHANGE = ("l1", "l2", "learning_rate", "binary", "probabilities", "link")


def train(
    paths: Paths,
    *,
    model: FileModel | None = None,
    save_to: Path | None = None,
    invert_hash: Path | None = None,
    verbose: bool = False,
    **options: Any,
) -> FileModel:
    """Train on files of any size, as `hingeline train` does.

    Parameters
    ----------
    paths : path, glob, list of those, or "-" for stdin
        Vowpal Wabbit, svmlight, CSV, TSV, Parquet or JSON Lines; text may be compressed.
    model : FileModel, default=None
        Go on from this model (`-i`), which is itself left as it is.
    save_to : path, default=None
        Also save the result (`-f`).
    invert_hash : path, default=None
        Also write every weight beside its feature's name.
    verbose : bool, default=False
        Print what was decided, and the progress, on stderr.
    **options
        The command's long options, with underscores: `target="price"`, `passes=5`,
        `ignore=["id"]`, `shuffle=False` and so on. docs/command-line.md lists them.

    Returns
    -------
    model : FileModel
    """
    layout, features, goal, passes, outputs = grouped(
        options, Layout, Features, Goal, Passes, Outputs
    )
    sources = find_sources(paths)
    written = [save_to, invert_hash, passes.checkpoint, cache_path(passes, sources)]
    check_outputs([*written, *asdict(outputs).values()], sources)
    if invert_hash and (goal.ksvm or goal.feature_map):
        raise InputError("--invert_hash needs a model with a weight for each feature.")
    if given(outputs) and (passes.exact or passes.resume):
        raise InputError("--exact and --resume have no progressive predictions for -p or -r.")
    if model is None:
        reader, labels = fresh_reader(sources, features, layout, goal), new_labels(goal)
    else:
        goal = _continued(model, features, goal, passes)
        reader = restored_reader(model.reader_state, layout)
        labels = Labels.from_state(model.labels.state())
    piped = any(source.is_pipe for source in sources)
    for source in sources if invert_hash else ():
        source.spool()
    check_passes(goal, passes)
    rows_key = key_of_rows(sources, layout, passes)
    steps = model and model.summary, asdict(features), asdict(goal), passes.shuffle, passes.seed
    run = Run(rows_key, _digest(rows_key, *steps))
    if model is not None:
        run.start_from(model)
        run.task = replace(model.task, goal=goal)
    resumes = passes.resume and os.path.exists(passes.checkpoint)
    if resumes:
        run.resume(passes.checkpoint)

    with ExitStack() as stack:
        display = stack.enter_context(closing(Display(verbose)))
        if resumes:
            display.say(f"Resuming from {passes.checkpoint}, in pass {run.position.passes + 1}.")
        backlog = Backlog(Writer(outputs, stack), stack) if given(outputs) else None
        feed: Feed = DirectFeed(sources, reader, labels, passes)
        # Predictions too want the cache, so that all classes are known from the first row.
        wanted = (passes.shuffle or backlog) and not piped
        if wanted or passes.needs_cache or cache_path(passes, sources):
            feed = CachedFeed(sources, reader, labels, passes)
            feed.open(layout, stack, display, backlog.note if backlog else None)
        trainer = Trainer(run, feed, goal, passes, display)
        trainer.backlog = backlog
        trainer.knows_rows = bool(model and not piped and model.summary["rows_key"] == rows_key)
        n_passes = (passes.passes or 1) if model else count_passes(goal, feed)
        for sentence in narration.plan(goal, passes, n_passes, feed):
            display.say(sentence)

        if passes.exact:
            from hingeline.files import exact

            result = exact.train(trainer, stack)
        else:
            trainer.train(n_passes)
            result = run.result(trainer.reading())
        result.names = model.names if model else {}
        finish(result, trainer, save_to, invert_hash)
    return result


def fresh_reader(sources: list[Source], features: Features, layout: Layout, goal: Goal) -> Reader:
    reader = new_reader(sources, features, layout)
    if goal.quadratic or goal.cubic:
        reader.expect_crosses(crossed_names(goal, reader.format), not goal.noconstant)
    return reader


def check_passes(goal: Goal, passes: Passes) -> None:
    if passes.exact and not goal.is_linear:
        raise InputError("--exact is for linear models.")
    if goal.ksvm and (passes.passes or 1) > 1:
        raise InputError("--ksvm makes one pass. --reprocess gives each row more steps.")


def count_passes(goal: Goal, feed: Feed) -> int:
    return feed.passes.passes or (1 if goal.ksvm else feed.default_passes())


def finish(
    model: FileModel, trainer: Trainer, save_to: Path | None, invert_hash: Path | None = None
) -> None:
    """Name the largest weights, write the files, and sum up."""
    reader, sources = trainer.feed.reader, trainer.feed.sources
    model.task.check_complete()
    model.names = inspection.names_to_keep(model, reader, sources, trainer.origins)
    model.history = trainer.display.history
    if invert_hash:
        inspection.write_weights(model, reader, sources, invert_hash)
    if save_to is not None:
        model_file.write(save_to, *model.pack())
    for sentence in narration.conclusion(model, trainer):
        trainer.display.say(sentence)


def _continued(model: FileModel, features: Features, goal: Goal, passes: Passes) -> Goal:
    """The model's goal, with such changes as it can take."""
    if not isinstance(model, FileModel):
        raise TypeError(f"model must be a FileModel, not {type(model).__name__}.")
    if passes.exact:
        raise InputError("--exact finds the optimum of its own files, and so takes no -i.")
    check_features(model.reader_state, features)
    task = model.task
    kept = asdict(task.goal) | {"task": task.kind, "loss_function": task.loss_name}
    for name in given(goal):
        if name not in _MAY_CHANGE and getattr(goal, name) != kept[name]:
            raise InputError(f"{flag(name)} differs from what the model was trained with.")
    return replace(
        task.goal, **{name: getattr(goal, name) for name in given(goal) if name in _MAY_CHANGE}
    )


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=repr).encode()).hexdigest()


def key_of_rows(sources: list[Source], layout: Layout, passes: Passes) -> str:
    """A pipe is known by its start alone."""
    files = [
        hashlib.sha256(s.head).hexdigest() if s.is_pipe else (s.size, os.stat(s.path).st_mtime_ns)
        for s in sources
    ]
    held_out = passes.holds_out and (passes.holdout_period, passes.holdout_after)
    return _digest(files, hashlib.sha256(sources[0].head).hexdigest(), asdict(layout), held_out)
