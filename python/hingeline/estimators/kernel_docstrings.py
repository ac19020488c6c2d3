"""Descriptions of the parameters and attributes that the kernel estimators share."""

from typing import Any

from hingeline.estimators.docstrings import INPUT_ATTRIBUTES, with_sections

SVM_ATTRIBUTES = (
    "support_",
    "support_vectors_",
    "n_support_",
    "dual_coef_",
    "intercept_",
    "coef_",
    "fit_status_",
    "n_iter_",
    "shape_fit_",
)
SAMPLE_WEIGHT = "array-like or None\nMultiplies C for each row; at most 0 drops the row."

_KERNEL_ENTRIES = {
    "C": "float\nWeight of the summed loss against the penalty.",
    "kernel": '"rbf", "poly", "sigmoid", "linear", "precomputed" or callable\nA callable maps two '
    "sets of rows to their matrix of kernel values.",
    "degree": 'int\nExponent of "poly".',
    "gamma": '"scale", "auto" or float\nFactor of the squared distance or inner product. "scale" '
    'is 1 / (n_features * X.var()), and "auto" is 1 / n_features. The first call of `partial_fit` '
    "fixes it.",
    "coef0": 'float\nConstant of "poly" and "sigmoid".',
    "tol": "float\nLargest violation of the optimality conditions that may remain.",
    "shrinking": "bool\nSet aside coefficients that rest at a bound. It changes only the speed.",
    "cache_size": "float\nMegabytes of kernel values to keep.",
    "verbose": "bool\nPrint the numbers of steps and support vectors after `fit`.",
    "max_iter": "int\nMost steps for each pair of classes, or for the regression; -1 is no limit.",
    "budget": "int or None\nMost support vectors that `partial_fit` keeps. None is 4,000, or as "
    "many as `fit` found if that is more.",
    "reprocess": "int\nSteps that `partial_fit` may take for each new row, beyond the first.",
    "epsilon": "float\nErrors up to this size cost nothing.",
    "support_": "ndarray of shape (n_SV,)\nPositions of the support vectors among all rows seen.",
    "support_vectors_": "ndarray or sparse matrix of shape (n_SV, n_features)\nThe support "
    "vectors, by class. Empty for a precomputed or callable kernel.",
    "n_support_": "ndarray of int32\nSupport vectors of each class, or of the regression.",
    "dual_coef_": "ndarray or sparse matrix of shape (max(n_classes - 1, 1), n_SV)\nEach vector's "
    "coefficient against each other class.",
    "intercept_": "ndarray of shape (n_pairs,)\nThe constant of each decision function.",
    "coef_": "ndarray or sparse matrix of shape (n_pairs, n_features)\nThe hyperplanes, if the "
    "kernel is linear.",
    "fit_status_": "int\n1 if `fit` stopped short of `tol`, and otherwise 0.",
    "n_iter_": "ndarray of shape (n_pairs,), or int for regression\nSteps in the last call.",
    "shape_fit_": "tuple of int\nShape of all rows seen.",
    "class_weight_": "ndarray of shape (n_classes,)\nEach class's multiplier of C.",
}


def described(*attributes: str, **own: str) -> Any:
    """Append the numpydoc sections of a class: its parameters, and the named attributes."""
    return with_sections((*attributes, *INPUT_ATTRIBUTES), _KERNEL_ENTRIES | own)
