"""The commands' options. Each becomes the keyword of its long name in `hingeline.files`."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

import hingeline


class _Group:
    """Takes both spellings of a long option: Vowpal Wabbit's has underscores, ours hyphens."""

    def __init__(self, parser: argparse.ArgumentParser, title: str):
        self.group = parser.add_argument_group(title)

    def __call__(
        self, flags: str, help: str, metavar: str = "", type: Any = str, **rest: Any
    ) -> None:
        names = flags.split()
        rest.setdefault("dest", names[-1].lstrip("-").replace("-", "_"))
        if metavar:
            rest |= {"metavar": metavar, "type": type}
        else:
            rest.setdefault("action", "store_const")
            rest.setdefault("const", True)
        self.group.add_argument(*names, help=help, **rest)
        for name in (name[2:] for name in names if name.startswith("--")):
            if others := {name.replace("_", "-"), name.replace("-", "_")} - {name}:
                self.group.add_argument(f"--{others.pop()}", help=argparse.SUPPRESS, **rest)


def _input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="FILE", help="files or globs; - or none is stdin"
    )
    add = _Group(parser, "how the files are written (found out, unless given)")
    add("-d --data", "another way to name a file", "FILE", action="append")
    add("--format", "vw, svmlight, csv, parquet or jsonl", "NAME")
    add("--skip-bad-lines", "count malformed lines instead of stopping at the first")
    add("--header", "a table's first row holds its names")
    add("--no-header", "it holds data", dest="header", const=False)
    add("--separator", "between columns; 'tab' and 'space' are understood", "CHAR")
    add("--quote", "around fields, or 'none'", "CHAR")
    add("--decimal", "the decimal mark", "CHAR")
    add("--date-format", "as for strptime, such as %%d/%%m/%%Y", "FORMAT")
    add("--skip-rows", "lines to pass over at the top", "N", int)
    add("--missing", "one more spelling of a missing value", "TEXT", action="append")


def _features(parser: argparse.ArgumentParser) -> None:
    add = _Group(parser, "features (COLUMNS are names or positions from 1, with commas between)")
    add("--target", "the column to predict", "COLUMN")
    add("--weight", "the column of row weights", "COLUMN")
    add(
        "--ignore",
        "columns to leave out; in VW text, namespace initials",
        "COLUMNS",
        action="append",
    )
    for kind, name in ("numeric", "numbers"), ("categorical", "categories"), ("text", "words"):
        add(f"--{kind}", f"read these as {name}", "COLUMNS", action="append")
    add("--case-sensitive", "keep 'a', 'A' and 'a.' apart in these", "COLUMNS", action="append")
    add("--ngram", "also use runs of up to N words", "N", int)
    add("-b --bit_precision", "bits of the feature hash", "N", int, dest="bits")
    add("--hash", "'strings' leaves whole numbers unhashed; 'all' does not", "MODE")


def _model(
    parser: argparse.ArgumentParser, help: str = "the model", required: bool = True
) -> _Group:
    add = _Group(parser, "model and output")
    parser.add_argument(
        "-i",
        "--initial_regressor",
        "--model",
        dest="model",
        metavar="MODEL",
        help=help,
        required=required,
    )
    add("--quiet", "print nothing but errors and results")
    return add


def _answers(add: _Group) -> None:
    add("-p --predictions", "write a line for each row here", "FILE")
    add("-r --raw_predictions", "write the scores here, without any link", "FILE")
    add(
        "--labels",
        "write labels, the default except for one score on VW text",
        dest="form",
        const="labels",
    )
    add("--scores", "write scores", dest="form", const="scores")
    add("--probabilities", "write class:probability pairs; in training, implies the logistic loss")
    add("--binary", "write the nearer of two labels; in training, report the error rate")
    add("--link", "apply identity, logistic, glf1 or poisson to the scores", "NAME")


def _unseen(add: _Group) -> None:
    add("--allow-unseen-labels", "count labels that the model does not know as errors")


def _goal(parser: argparse.ArgumentParser, number: type = float, whole: type = int) -> None:
    """`tune` takes as text the numbers that it can search."""
    add = _Group(parser, "what to learn")
    add("--task", "classification, regression or multilabel", "NAME")
    add("--loss_function", "hinge, squared, logistic, quantile, poisson and more", "NAME")
    add("--oaa", "at most K classes, one against all", "K", int)
    add("--ect", "the same as --oaa", "K", int)
    add("--log-target", "learn log(1 + target), and undo that in predictions")
    add("--label-spelling", "are 'Yes' and 'yes.' two labels (exact) or one (loose)?", "HOW")
    add("--l1", "add this times |w|_1 to the mean loss", "X", number)
    add("--l2", "add this times |w|^2 / 2 to the mean loss", "X", number)
    add("-l --learning_rate", "multiply hingeline's own step by this", "X", number)
    add("--quantile_tau", "the quantile of the quantile loss", "X", float)
    add("--epsilon", "of the epsilon_insensitive and huber losses", "X", number)
    add("--noconstant", "learn no intercept")
    add = _Group(parser, "beyond a hyperplane")
    add("-q --quadratic", "cross two namespaces or columns; : is any", "PAIR", action="append")
    add("--cubic", "cross three", "TRIPLE", action="append")
    add("--nn", "add a hidden layer of K tanh units", "K", whole)
    add("--dropout", "train it with dropout")
    add("--feature-map", "approximate an RBF kernel: rbf (Fourier) or nystroem", "NAME")
    add("--components", "with so many features (1,000)", "N", whole)
    add("--ksvm", "learn a kernel machine online")
    add("--kernel", "linear (the default), rbf or poly", "NAME")
    add("--bandwidth", "gamma in exp(-gamma |x - y|^2); by default from the data", "X", number)
    add("--degree", "of (1 + x.y)^degree (2)", "N", whole)
    add("--cost", "the machine's C; by default from the data", "X", number)
    add("--budget", "its most support vectors (4,000)", "N", int)
    add("--reprocess", "its further steps for each row (1)", "N", int)


def _passes(parser: argparse.ArgumentParser) -> _Group:
    add = _Group(parser, "passes")
    add("--passes", "how many", "N", int)
    add("--no-shuffle", "learn in file order, for time series", dest="shuffle", const=False)
    add("--random_seed --seed", "of the shuffle", "N", int)
    add("--threads", "how many may learn at once (all cores)", "N", int)
    add("-c --cache", "keep the parsed rows beside the first file, for later runs")
    add("--cache_file", "keep them here", "FILE")
    add("-k --kill_cache", "rebuild the cache")
    add("--holdout_period", "hold out every Nth row", "N", int)
    add("--holdout_after", "hold out the rows after the first N", "N", int)
    return add


def _train(parser: argparse.ArgumentParser) -> None:
    add = _model(parser, "go on from this model", required=False)
    add("-f --final_regressor", "save the model here", "MODEL", dest="save_to")
    add("-t --testonly", "learn nothing: predict and evaluate with the model of -i")
    add("--invert_hash", "write every weight beside its feature's name", "FILE")
    add("--plot", "draw the loss against the rows learnt", "FILE.png")
    _answers(add)
    _unseen(add)
    _features(parser)
    _goal(parser)
    add = _passes(parser)
    add("--exact", "find the optimum, as LinearSVC and LinearSVR do")
    add("--scheduler", "find it on this Dask cluster, whose workers read the files", "ADDRESS")
    add("--holdout_off", "hold out nothing, which is the default")
    add("--early_terminate", "stop after N passes without a better hold-out loss (3)", "N", int)
    add("--checkpoint", "save the state of the run here, once a minute", "FILE")
    add("--checkpoint-every", "or after about so many rows", "N", int)
    add("--resume", "go on from the checkpoint, if there is one")


def _tune(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "--loss_function takes a list, such as hinge,logistic. --l1, --l2, -l, --epsilon, --nn, "
        "--components, --bandwidth, --degree and --cost take a list, or a range such as 1e-6:1e-2. "
        "Without any, tune tries the defaults and other steps, penalties and losses."
    )
    add = _Group(parser, "search")
    add("--candidates", "how many (16, or all that the lists make)", "N", int)
    add("--measure", "judge them by error, loss, squared or absolute", "NAME")
    add("--sample", "end the race once they have learnt N rows", "N", int)
    add("--no-halving", "keep them all to its end", dest="halving", const=False)
    add = _Group(parser, "model and output")
    add("-f --final_regressor", "save the winner here", "MODEL", dest="save_to")
    add("--plot", "draw the race", "FILE.png")
    add("--json", "print one JSON object")
    add("--quiet", "print nothing but errors and results")
    add("--probabilities", "learn them; this implies the logistic loss")
    add("--binary", "predict the nearer of two labels, and judge by the error rate")
    add("--link", "apply identity, logistic, glf1 or poisson to the model's scores", "NAME")
    _features(parser)
    _goal(parser, str, str)
    _passes(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    _answers(_model(parser))


def _eval(parser: argparse.ArgumentParser) -> None:
    add = _model(parser)
    add("--json", "print one JSON object")
    _unseen(add)


def _inspect(parser: argparse.ArgumentParser) -> None:
    add = _model(parser, "the model, unless it is the first FILE", required=False)
    add("--top", "weights to list for each class (10)", "N", int)
    add("--json", "print one JSON object")


def _sample(parser: argparse.ArgumentParser) -> None:
    add = _Group(parser, "samples")
    for part in "train", "test":
        add(f"--{part}", f"write the {part} rows here", "FILE")
        add(f"--{part}-rows", "so many; or all that the other leaves", "N", int)
    add("--random_seed --seed", "of the choice", "N", int)
    add("--quiet", "print nothing but errors")


def _convert(parser: argparse.ArgumentParser) -> None:
    add = _model(parser, "use this model's columns and classes", required=False)
    add("-o --output", "write here; stdout by default", "FILE")
    add("--to", "vw or svmlight; by default, as the output's name says", "FORMAT")
    add("--task", "classification or regression", "NAME")
    add("--log-target", "write log(1 + target)")
    _features(parser)


COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "train": ("learn a model from files", _train),
    "tune": ("find the best options for train, and train with them", _tune),
    "predict": ("write a prediction for each row", _predict),
    "eval": ("measure a model on labelled rows", _eval),
    "inspect": ("show a model's settings and largest weights; FILEs supply hashed names", _inspect),
    "sample": ("draw disjoint random samples in one pass", _sample),
    "convert": ("write a table as Vowpal Wabbit or svmlight text", _convert),
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"hingeline {hingeline.__version__}")
        parser.exit()


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and the options that were given."""
    top = argparse.ArgumentParser(
        "hingeline",
        description="Linear models from files of any size.\n\n"
        + "\n".join(f"  {name:9}{summary}" for name, (summary, _) in COMMANDS.items()),
        epilog="`hingeline COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    command = top.parse_args(arguments[:1] or ["--help"]).command

    summary, define = COMMANDS[command]
    parser = argparse.ArgumentParser(
        f"hingeline {command}",
        "%(prog)s [FILE ...] [options]",
        summary.capitalize() + ".",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    define(parser)
    _input(parser)
    options, unknown = parser.parse_known_intermixed_args(arguments[1:])
    if unknown:
        name = re.sub(r"=.*", "", unknown[0])
        parser.error(f"it has no option {name}; --help lists those that it has")
    return command, vars(options)
