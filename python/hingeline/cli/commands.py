"""Each command: a call of `hingeline.files`, and its result as text."""

import shlex
import sys
from dataclasses import asdict, fields
from json import dumps
from typing import Any

from hingeline import files
from hingeline.cli import pictures
from hingeline.files.display import printable
from hingeline.files.options import Goal, Passes, grouped
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.formats import check_features
from hingeline.io.options import Features, flag, spelt
from hingeline.io.sources import Source, find_sources
from hingeline.saving import load, save

_HASH_TOO_FULL = 0.25


def complain(message: str) -> None:
    print(f"hingeline: {printable(message)}", file=sys.stderr)


def _paths(options: dict[str, Any]) -> list[str]:
    paths = options.pop("paths", []) + options.pop("data", [])
    if not paths and sys.stdin.isatty():
        raise InputError("Name a file, or pipe one in.")
    return paths or ["-"]


def _load(path: str, outputs: list[str | None]) -> files.FileModel:
    model = load(path)
    if not isinstance(model, files.FileModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which reads no files. Use it in Python."
        )
    check_outputs(list(outputs), [Source(path)])
    return model


def _text_outputs(options: dict[str, Any]) -> list[str | None]:
    return [
        options.get(name)
        for name in ("predictions", "raw_predictions", "invert_hash", "cache_file")
    ]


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
        pictures.check_plot(plot, paths, options)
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
    from hingeline.files.candidates import Search, take_space

    paths = _paths(options)
    _one_against_all(options, quiet)
    if plot:
        pictures.check_plot(plot, paths, options)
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
        print(_figure_lines(figures), file=sys.stderr)


def predict(model: str, quiet: bool = False, probabilities: bool = False, **options: Any) -> None:
    paths, loaded = _paths(options), _load(model, _text_outputs(options))
    if probabilities:
        options["form"] = "probabilities"
    options.setdefault("predictions", None if "raw_predictions" in options else "-")
    if skipped := loaded.write_predictions(paths, **options).get("skipped_lines"):
        complain(f"skipped {skipped:,} bad lines, which have no prediction.")


def eval(model: str, quiet: bool = False, json: bool = False, **options: Any) -> None:
    figures = _load(model, []).evaluate(_paths(options), **options)
    print(dumps(figures) if json else _figure_lines(figures))


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_cell(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:20])) + ", ..." * (len(value) > 20)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _figure_lines(figures: dict[str, Any]) -> str:
    width = max(map(len, figures)) + 2
    lines = (f"{name.replace('_', ' '):{width}}{_cell(value)}" for name, value in figures.items())
    return printable("\n".join(lines))


def inspect(
    model: str = "", quiet: bool = False, json: bool = False, top: int = 10, **options: Any
) -> None:
    paths = options.pop("paths", []) + options.pop("data", [])
    if not (model or paths):
        raise InputError("Name a model.")
    report = _load(model or paths.pop(0), []).inspect(paths, top, **options)
    if json:
        return print(dumps(report))
    print(printable("\n".join(report.pop("input"))))
    load_of, tops, intercepts = (report.pop(name) for name in ("hash", "top_weights", "intercepts"))
    report |= report.pop("training")
    if load_of:
        report["hash_load"] = (
            f"{load_of['load']:.2%} ({load_of['used']:,} of 2^{load_of['bits']} cells, for about "
            f"{load_of['features']:,} features)"
            + ". Many share a weight: raise -b"
            * (load_of["load"] > _HASH_TOO_FULL)
        )
    print(_figure_lines({name: value for name, value in report.items() if value}))
    for lane, weights in tops.items():
        lines = [f"\nLargest weights for {lane} (intercept {intercepts[lane]:.6g})"]
        print(
            printable("\n".join(lines + [f"{weight:+13.6g}  {name}" for name, weight in weights]))
        )
    if not paths and any(
        name[1:].isdigit() and name[0] == "#" for top in tops.values() for name, _ in top
    ):
        print("\nTo name the features that show as #index, give the training files as well.")


def sample(quiet: bool = False, **options: Any) -> None:
    counts = files.sample(_paths(options), **options)
    if not quiet:
        print(_figure_lines(counts), file=sys.stderr)


def convert(quiet: bool = False, **options: Any) -> None:
    if "model" in options:
        options["model"] = _load(options["model"], [options.get("output")])
    files.convert(_paths(options), verbose=not quiet, **options)
