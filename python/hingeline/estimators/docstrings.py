"""Descriptions of the parameters and attributes that several estimators share."""

import inspect
import textwrap
from typing import Any, TypeVar

_ENTRIES = {
    "C": "float\nLargest step: a smaller value regularises more.",
    "alpha": "float\nWeight of the penalty against the mean loss.",
    "average": "bool or int\nReport the mean of the iterates; an int is the first row to count.",
    "class_weight": 'dict, "balanced" or None\nWeight of each class\'s rows. "balanced" is '
    "inversely proportional to the counts, which `partial_fit` keeps running.",
    "dropout": "float or bool\nShare of the hidden units that each step leaves out; True is 0.5.",
    "early_stopping": "bool\nHold out `validation_fraction` of the rows, and stop when their "
    "score stalls.",
    "epsilon": "float\nHalf-width of Huber's quadratic zone, or of the insensitive zone.",
    "eta0": "float or None\nFirst, or constant, rate of a named schedule; None is 0.01. Under "
    '"auto", a number selects scikit-learn\'s default schedule.',
    "feature_map": "transformer or None\nA sampler such as `RBFSampler`, or any transformer that "
    "treats each row by itself. The model is linear in its output, made a block at a time.",
    "fit_intercept": "bool\nWhether to learn an intercept.",
    "hidden_units": "int\nSize of a tanh layer beside the linear term; 0 for none. With one, `fit` "
    "ends when `n_iter_no_change` epochs gain at most `tol` times the best constant's loss.",
    "interactions": "int, list of tuples or None\nProducts of columns, made a block at a time: all "
    'up to this degree, or those listed, as in `[("a", "b"), (0, [1, 2])]`.',
    "l1_ratio": "float\nShare of L1 in the elastic net.",
    "learning_rate": 'str or sequence of float\n"auto" finds the optimum on any scaling of the '
    'data. "optimal", "invscaling", "constant", "adaptive", "pa1" and "pa2" give scikit-learn\'s '
    "models. A sequence gives the rate of each epoch, or call of `partial_fit`, in place of "
    "`eta0`; its last rate holds for any later ones.",
    "max_iter": "int\nMost epochs in `fit`.",
    "n_iter_no_change": 'int\nStalled epochs in a row that end `fit`. Under "auto" without '
    "validation, each one above 5 asks the test of optimality to hold for one more epoch.",
    "n_jobs": "int or None\nThreads that share the classes and the rows; -1 means all cores. On "
    'large inputs under "auto", their number affects the model within `tol`.',
    "penalty": '"l2", "l1", "elasticnet" or None\nThe regulariser.',
    "positive": "bool\nKeep all weights at or above zero.",
    "power_t": 'float or None\nExponent of "invscaling"; None is scikit-learn\'s. Under "auto", a '
    "number selects scikit-learn's default schedule.",
    "quantile": 'float\nThe quantile that loss="quantile" predicts.',
    "random_state": "int, RandomState or None\nSeeds the row order and the hold-out.",
    "shuffle": "bool\nVisit the rows in random order.",
    "tol": 'float or None\nUnder "auto", the relative excess over the optimum at which to '
    "stop. Otherwise, the gain below which an epoch has stalled. None runs `max_iter` epochs.",
    "validation_fraction": "float\nShare of the rows that `early_stopping` holds out.",
    "verbose": "int\nPrint a line for each epoch.",
    "warm_start": "bool\nStart `fit` from the fitted weights.",
    # Arguments of fit and partial_fit
    "X": "{array-like, sparse matrix} of shape (n_samples, n_features)\nTraining rows. C-ordered "
    "and CSR float32 or float64 are read in place.",
    "y": "array-like of shape (n_samples,) or (n_samples, n_outputs)\nLabels or targets; 2-D means "
    "multilabel or multi-output. Outlier detection ignores it.",
    "classes": "array-like or None\nEvery label that may occur. Needed in the first call; a later "
    "call may add to it.",
    "coef_init": "array-like or None\nWeights to start from.",
    "intercept_init": "array-like or None\nIntercepts to start from.",
    "offset_init": "array-like or None\nOffset to start from.",
    "qid": "array-like of shape (n_samples,) or None\nThe query of each row. Only rows of one "
    "query are compared; None puts all in one.",
    "sample_weight": "array-like of shape (n_samples,), float or None\nWeight of each row.",
    "X_val": "{array-like, sparse matrix} or None\nRows to stop early on. The epoch that scores "
    "best on them is kept.",
    "y_val": "array-like or None\nLabels or targets of `X_val`.",
    "sample_weight_val": "array-like or None\nWeights of `X_val`.",
    # Attributes
    "classes_": "ndarray of shape (n_classes,)\nThe sorted labels.",
    "coef_": "ndarray of shape (n_features,) or (n_outputs, n_features)\nThe weights.",
    "duality_gap_": "float\nAn upper bound on the objective's distance from its optimum.",
    "feature_map_": "transformer\nThe fitted clone of `feature_map`, if there is one.",
    "feature_names_in_": "ndarray of shape (n_features,)\nColumn names, after a data frame.",
    "hidden_coef_": "ndarray of shape (hidden_units, n_features)\nThe hidden units' weights.",
    "hidden_intercept_": "ndarray of shape (hidden_units,)\nThe hidden units' intercepts.",
    "history_": 'dict of ndarray\n"objective" and, with validation, "validation_score" by epoch.',
    "interactions_": "int or tuple\nThe degree, or the crosses by position, if there are any.",
    "intercept_": "ndarray of shape (n_outputs,)\nThe intercepts.",
    "n_features_in_": "int\nNumber of columns.",
    "n_iter_": "int\nEpochs run by the slowest class.",
    "offset_": "ndarray of shape (1,)\nScore below which a row is an outlier.",
    "output_coef_": "ndarray of shape (n_outputs, hidden_units)\nThe weights of the hidden units "
    "in the scores. The three arrays of the layer are read-only.",
    "t_": "float\nOne more than the number of rows visited.",
}
INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_COMMON_ATTRIBUTES = ("coef_", "n_iter_", "history_", *INPUT_ATTRIBUTES)

Documented = TypeVar("Documented")


def _section(title: str, entries: dict[str, str], defaults: dict[str, Any]) -> str:
    lines = [title, "-" * len(title)]
    for name, entry in entries.items():
        kind, meaning = entry.split("\n")
        default = f", default={defaults[name]!r}" if name in defaults else ""
        lines += [f"{name} : {kind}{default}", textwrap.indent(textwrap.fill(meaning, 84), "    ")]
    return "\n".join(lines)


def documented(*attributes: str, **own: str) -> Any:
    """Append numpydoc sections to a linear model or a method: parameters, and these attributes."""
    return with_sections((*attributes, *_COMMON_ATTRIBUTES), own)


def with_sections(names: tuple[str, ...], own: dict[str, str]) -> Any:
    """The same, for a class that has only the named attributes."""

    def decorate(subject: Documented) -> Documented:
        entries = _ENTRIES | own
        signature = inspect.signature(subject).parameters  # type: ignore[arg-type]
        defaults = {name: p.default for name, p in signature.items() if p.default is not p.empty}
        parameters = {name: entries[name] for name in signature if name != "self"}
        sections = [
            inspect.cleandoc(subject.__doc__ or ""),
            _section("Parameters", parameters, defaults),
        ]
        if inspect.isclass(subject):
            sections.append(_section("Attributes", {name: entries[name] for name in names}, {}))
        else:
            sections.append("Returns\n-------\nself : object")
        subject.__doc__ = "\n\n".join(sections) + "\n"
        return subject

    return decorate
