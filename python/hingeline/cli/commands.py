"""Each command: a call of `hingeline.files`, and the printing of its result."""

import shlex
import sys
from dataclasses import asdict, fields
from json import dumps
from typing import Any

from hingeline import files
from hingeline.cli import pictures, reports
from hingeline.files.display import printable
from hingeline.files.options import Goal, Passes, grouped
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.formats import check_features
from hingeline.io.options import Features, flag, spelt
from hingeline.io.sources import Source, find_sources
from hingeline.saving import load, save


def complain(message: str) -> None:
    print(f"hingeline: {printable(message)}", file=sys.stderr)


def _named_paths(options: dict[str, Any]) -> list[str]:
    return options.pop("paths", []) + options.pop("data", [])


def _paths(options: dict[str, Any]) -> list[str]:
    paths = _named_paths(options)
    if not paths and sys.stdin.isatty():
        raise InputError("Name a file, or pipe one in.")
    return paths or ["-"]


def _load(path: str, outputs: list[str | None]) -> files.FileModel:
    model = load(path)
    if not isinstance(model, files.FileModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which reads no files. Use it in Python."
        )
    check_outputs(outputs, [Source(path)])
    return model


def _text_outputs(options: dict[str, Any]) -> list[str | None]:
    return [*map(options.get, ("predictions", "raw_predictions", "invert_hash", "cache_file"))]


def _check_plot(path: str, paths: list[str], options: dict[str, Any]) -> None:
    sources = find_sources(paths) + ([Source(options["model"])] if "model" in options else [])
    models = map(options.get, ("save_to", "checkpoint"))
    check_outputs([*models, *_text_outputs(options), path], sources)
    pictures.require_matplotlib()


def _take(options: dict[str, Any], group: type) -> dict[str, Any]:
    return {item.name: options.pop(item.name) for item in fields(group) if item.name in options}


def _one_against_all(options: dict[str, Any], quiet: bool) -> None:
    if "ect" in options:
        options["oaa"] = options.pop("ect")
        if not quiet:
            print("--ect trains one against all, as --oaa does.", file=sys.stderr)


def _own_up(model: files.FileModel, quiet: bool) -> None:
    if quiet and model.summary["skipped_lines"]:
        complain(f"skipped {model.summary['skipped_lines']:,} bad lines.")


def _train_on_cluster(paths: list[str], **options: Any) -> files.FileModel:
    try:
        from hingeline.dask import train
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None
    return train(paths, **options)


def train(
    quiet: bool = False, testonly: bool = False, plot: str | None = None, **options: Any
) -> None:
    paths = _paths(options)
    _one_against_all(options, quiet)
    if plot and testonly:
        raise InputError("--plot draws the course of training, and -t does none.")
    if plot:
        _check_plot(plot, paths, options)
    if "model" in options:
        options["model"] = _load(options["model"], _text_outputs(options))
    if testonly and "scheduler" in options:
        raise InputError("--scheduler is for training, and -t does none.")
    if testonly:
        return _test(paths, quiet, **options)
    for name in {"form", "allow_unseen_labels"} & options.keys():
        raise InputError(
            f"{flag(options[name] if name == 'form' else name)} goes with -t, or with predict."
        )
    learn = _train_on_cluster if "scheduler" in options else files.train
    model = learn(paths, verbose=not quiet, **options)
    _own_up(model, quiet)
    if plot:
        pictures.plot_training(plot, model)


def tune(quiet: bool = False, json: bool = False, plot: str | None = None, **options: Any) -> None:
    from hingeline.files.tuning.candidates import Search, take_space

    paths = _paths(options)
    _one_against_all(options, quiet)
    if plot:
        _check_plot(plot, paths, options)
    tuning = files.tune(paths, verbose=not quiet, **options)
    _own_up(tuning.model, quiet)
    _take(options, Search)
    take_space(options)
    kept = {name: value for name, value in options.items() if not name.startswith("holdout_")}
    again = shlex.join(["hingeline", "train", *paths, *spelt(kept | tuning.options)])
    if json:
        report = {name: getattr(tuning, name) for name in ("options", "measure", "holdout_rows")}
        print(dumps(report | {"command": again, "ranking": list(map(asdict, tuning.ranking))}))
    else:
        print(printable("\n" * (not quiet) + f"{tuning}\nThe same model again: {again}"))
    if plot:
        pictures.plot_tuning(plot, tuning)


def _test(
    paths: list[str],
    quiet: bool,
    model: files.FileModel | None = None,
    save_to: str | None = None,
    invert_hash: str | None = None,
    **options: Any,
) -> None:
    """`train -t`. As in Vowpal Wabbit, a script may repeat the options of training."""
    if model is None:
        raise InputError("-t needs a model, from -i.")
    sources = find_sources(paths)
    check_outputs(
        [save_to, invert_hash, options.get("predictions"), options.get("raw_predictions")], sources
    )
    for source in sources if invert_hash else ():
        source.spool()
    paths = [source.path for source in sources]
    answers = {
        name: options.pop(name) for name in ("probabilities", "binary", "link") if name in options
    }
    check_features(model.reader_state, *grouped(_take(options, Features), Features))
    _take(options, Goal)
    _take(options, Passes)
    if answers.pop("probabilities", False):
        options["form"] = "probabilities"
    options.setdefault("predictions", None)
    # A file to predict often has labels that only hold the place. They are then named, not refused.
    options.setdefault(
        "allow_unseen_labels", bool(options["predictions"] or "raw_predictions" in options)
    )
    figures = model.write_predictions(paths, evaluate=not quiet, **answers, **options)
    if invert_hash:
        model.write_weights(invert_hash, paths)
    if save_to:
        save(model, save_to)
    if not quiet:
        print(reports.figure_lines(figures), file=sys.stderr)


def predict(model: str, quiet: bool = False, probabilities: bool = False, **options: Any) -> None:
    paths, loaded = _paths(options), _load(model, _text_outputs(options))
    if probabilities:
        options["form"] = "probabilities"
    options.setdefault("predictions", None if "raw_predictions" in options else "-")
    if skipped := loaded.write_predictions(paths, **options).get("skipped_lines"):
        complain(f"skipped {skipped:,} bad lines, which have no prediction.")


def eval(model: str, quiet: bool = False, json: bool = False, **options: Any) -> None:
    figures = _load(model, []).evaluate(_paths(options), **options)
    print(dumps(figures) if json else reports.figure_lines(figures))


def inspect(
    model: str = "", quiet: bool = False, json: bool = False, top: int = 10, **options: Any
) -> None:
    paths = _named_paths(options)
    if not (model or paths):
        raise InputError("Name a model.")
    report = _load(model or paths.pop(0), []).inspect(paths, top, **options)
    print(dumps(report) if json else reports.inspection(report, has_files=bool(paths)))


def sample(quiet: bool = False, **options: Any) -> None:
    counts = files.sample(_paths(options), **options)
    if not quiet:
        print(reports.figure_lines(counts), file=sys.stderr)


def convert(quiet: bool = False, **options: Any) -> None:
    if "model" in options:
        options["model"] = _load(options["model"], [options.get("output")])
    files.convert(_paths(options), verbose=not quiet, **options)
