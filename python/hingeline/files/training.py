"""`train`: from options to a reader, a feed and a trainer; and from those to files."""

import hashlib
import json
import os
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hingeline.files import inspection
from hingeline.files.display import Display
from hingeline.files.feeds import WINDOW, CachedFeed, DirectFeed, Load, cache_path
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, Passes, grouped
from hingeline.files.outputs import Backlog, Outputs, Writer
from hingeline.files.task import MOST_INFERRED_CLASSES, Task, new_labels
from hingeline.files.trainer import Trainer
from hingeline.io import model_file
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.formats import new_reader, restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.sources import Path, Paths, Source, find_sources

# One pass over a small file is too few steps. Vowpal Wabbit's users expect one all the same.
_ROWS_WANTED, _MOST_DEFAULT_PASSES = 100_000, 20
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
    if given(outputs) and (passes.exact or passes.resume):
        raise InputError("--exact and --resume have no progressive predictions for -p or -r.")
    if model is None:
        reader, labels = new_reader(sources, features, layout), new_labels(goal)
    else:
        goal = _continued(model, features, goal, passes)
        reader = restored_reader(model.reader_state, layout)
        labels = Labels.from_state(model.labels.state())
    piped = any(source.is_pipe for source in sources)
    for source in sources if invert_hash else ():
        source.spool()

    with ExitStack() as stack:
        display = stack.enter_context(closing(Display(verbose)))
        writer = Writer(outputs, stack)
        cached = bool(
            (passes.shuffle and not piped)
            or (passes.passes or 1) > 1
            or (passes.exact or passes.holds_out or cache_path(passes, sources))
        )
        backlog = Backlog(stack) if writer and cached else None
        feed: CachedFeed | DirectFeed = DirectFeed(sources, reader, labels)
        if cached:
            feed = CachedFeed(reader, labels, passes)
            feed.open(sources, layout, stack, display, backlog and backlog.note)
        trainer = Trainer(feed, goal, passes, display)
        trainer.rows_key = _rows_key(sources, layout, passes)
        if model is not None:
            trainer.start_from(model, replace(model.task, goal=goal))
            trainer.knows_rows = not piped and model.summary["rows_key"] == trainer.rows_key
        steps = model and model.summary, asdict(features), asdict(goal), passes.shuffle, passes.seed
        trainer.run_key = _digest(trainer.rows_key, *steps)
        if passes.resume and os.path.exists(passes.checkpoint):
            trainer.resume(*model_file.read(passes.checkpoint))
        n_passes = passes.passes or 1
        if isinstance(feed, CachedFeed):
            trainer.settle_task(feed.cache.n_rows)
            if passes.shuffle and reader.format != "vw" and model is None and not passes.passes:
                n_passes = min(-(-_ROWS_WANTED // max(feed.cache.n_rows, 1)), _MOST_DEFAULT_PASSES)
        for sentence in _plan(goal, passes, n_passes, cached):
            display.say(sentence)

        if passes.exact:
            from hingeline.files import exact

            result = exact.train(trainer, stack)
        else:
            if writer:
                trainer.on_scores = _progressive_writer(feed, writer, backlog)
            trainer.run(n_passes)
            result = trainer.result()
        result.task.check_complete()
        if backlog:
            backlog.drain(result.task, writer)
        result.names = model.names if model else {}
        result.names = inspection.names_to_keep(result, feed.reader, sources)
        if invert_hash:
            inspection.write_weights(result, feed.reader, sources, invert_hash)
        if save_to is not None:
            model_file.write(save_to, *result.pack())
        for sentence in _conclusion(result, trainer):
            display.say(sentence)
    return result


def check_features(model: FileModel, features: Features) -> None:
    """A model's features are fixed. Options may repeat them, as Vowpal Wabbit's scripts do."""
    kept = restored_reader(model.reader_state, Layout()).features
    for name in given(features):
        if _spelt(getattr(features, name)) != _spelt(getattr(kept, name)):
            raise InputError(f"{flag(name)} differs from what the model was trained with.")


def _spelt(value: Any) -> list[str]:
    """Alike however a list is split and ordered."""
    return (
        sorted("".join(map(str, value)).replace(",", ""))
        if isinstance(value, list | tuple)
        else [str(value)]
    )


def _continued(model: FileModel, features: Features, goal: Goal, passes: Passes) -> Goal:
    """The model's goal, with such changes as it can take."""
    if not isinstance(model, FileModel):
        raise TypeError(f"model must be a FileModel, not {type(model).__name__}.")
    if passes.exact:
        raise InputError("--exact finds the optimum of its own files, and so takes no -i.")
    check_features(model, features)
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


def _rows_key(sources: list[Source], layout: Layout, passes: Passes) -> str:
    """A pipe is known by its start alone."""
    files = [
        hashlib.sha256(s.head).hexdigest() if s.is_pipe else (s.size, os.stat(s.path).st_mtime_ns)
        for s in sources
    ]
    held_out = passes.holds_out and (passes.holdout_period, passes.holdout_after)
    return _digest(files, hashlib.sha256(sources[0].head).hexdigest(), asdict(layout), held_out)


def _progressive_writer(
    feed: CachedFeed | DirectFeed, writer: Writer, backlog: Backlog | None
) -> Any:
    waiting: list[tuple[int, bytes | None]] = []  # rows from before the first label

    def on_scores(load: Load, task: Task | None, scores: np.ndarray) -> None:
        if backlog and isinstance(feed, CachedFeed):
            backlog.put(feed.cache, load.place, scores)
        elif task is None:
            waiting.append((len(scores), load.rows.tags))
        else:
            while waiting:
                count, tags = waiting.pop(0)
                writer.write(task, np.zeros((count, scores.shape[1])), tags)
            writer.write(task, scores, load.rows.tags)

    return on_scores


def _plan(goal: Goal, passes: Passes, n_passes: int, cached: bool) -> list[str]:
    order = "shuffled" if cached else f"shuffled within windows of {WINDOW >> 20} MiB"
    count = "1 pass" if n_passes == 1 else f"{'Up to ' * passes.holds_out}{n_passes} passes"
    sentences = (
        [] if passes.exact else [f"{count}, {order if passes.shuffle else 'in file order'}."]
    )
    if passes.holds_out:
        period, after = passes.holdout_period, passes.holdout_after
        which = f"One row in {period} is" if period else f"The rows after the first {after:,} are"
        sentences.append(f"{which} held out, and never learnt.")
    if goal.l1 or goal.l2:
        sentences.append(
            f"The objective is the mean loss + {goal.l1 or 0:g} |w|_1 + {goal.l2 or 0:g} |w|^2 / 2"
            ". --l1 and --l2 set its penalties, and do not mean what they do in Vowpal Wabbit."
        )
    if goal.learning_rate:
        sentences.append(
            f"-l multiplies hingeline's own step by {goal.learning_rate:g}; the default is 1."
        )
    return sentences


def _conclusion(model: FileModel, trainer: Trainer) -> list[str]:
    summary, task, position = model.summary, model.task, trainer.position
    learnt = summary["rows_learnt"] - position.rows_before
    sentences = [f"Learnt {model.slots.width - 1:,} features from {learnt:,} rows."]
    if task.describe() != trainer.announced:
        sentences.append(f"In the end: {task.describe()}")
    if idle := summary["rows"] - learnt - position.holdout_rows:
        sentences.append(f"{idle:,} rows had no label or no weight.")
    if summary["skipped_lines"]:
        sentences.append(f"Skipped {summary['skipped_lines']:,} bad lines.")
    if "objective" in summary:
        sentences.append(f"Objective {summary['objective']:.7g}, after {summary['passes']} epochs.")
    if "holdout_loss" in summary:
        kept = f", after pass {position.best_pass}, whose model is kept" * (position.passes > 1)
        sentences.append(
            f"Hold-out {summary['measure']} {summary['holdout_loss']:.6g} on "
            f"{summary['holdout_rows']:,} rows{kept}."
        )
    values = model.labels.spellings
    few = 2 < len(values) <= MOST_INFERRED_CLASSES and all(map(float.is_integer, values))
    if task.kind == "regression" and few and not given(task.goal):
        sentences.append(f"If the {len(values)} labels are classes, give --oaa {len(values)}.")
    return sentences
