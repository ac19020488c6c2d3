"""From `cv` to the engine's folds."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from hingeline._core import Batch
from hingeline.engine.selection.folds import Fold

Split = tuple[np.ndarray, np.ndarray]  # rows to train on, and rows to score; either may repeat


def list_splits(model: Any, X: Any, y: np.ndarray, groups: Any, batch: Batch) -> list[Split]:
    splitter = check_cv(model.cv, y, classifier=is_classifier(model))
    given = splitter.split(X, y) if groups is None else splitter.split(X, y, groups)
    splits = [
        (
            _rows(train, batch, f"training rows of split {k}"),
            _rows(test, batch, f"test rows of split {k}"),
        )
        for k, (train, test) in enumerate(given)
    ]
    if not splits:
        raise ValueError("cv gave no splits. A generator serves only one fit: make it a list.")
    return splits


def _rows(given: Any, batch: Batch, name: str) -> np.ndarray:
    """From indices or a mask, as NumPy reads them."""
    rows, n_rows = np.asarray(given), batch.n_rows
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"The {name} are empty.")
    whole = rows.ndim == 1 and rows.dtype.kind in "iu"
    if not (whole and -n_rows <= (lowest := int(rows.min())) and rows.max() < n_rows):
        raise ValueError(f"The {name} must be a mask or indices of the {n_rows} rows of X.")
    rows = rows.astype(np.int32)
    if batch.weights is not None and not batch.weights[rows].any():
        raise ValueError(f"The {name} all have a sample weight of zero.")
    return rows % n_rows if lowest < 0 else rows


def make_folds(
    blank: Any, batch: Batch, usual_lanes: np.ndarray, y: np.ndarray, splits: list[Split]
) -> list[Fold]:
    """`blank` is a model that knows its outputs. It weighs the classes as its fit would."""
    folds = []
    for number, (train, test) in enumerate(splits):
        counts = np.bincount(train, minlength=batch.n_rows)
        weights = counts * (1.0 if batch.weights is None else batch.weights)
        reweighted, lanes = counts.max() > 1, usual_lanes
        if getattr(blank, "class_weight", None) is not None:
            blank._counts, own = None, Batch(batch.matrix, batch.sparse)
            lanes, weights = blank._label(own, y, weights), np.asarray(own.weights)
        # Lanes that a loss couples take no mask, and their class weights are those of the rows.
        reweighted |= blank._settings().objective.loss.couples_lanes
        rows = np.flatnonzero(weights).astype(np.int32)
        if not len(rows):
            raise ValueError(f"The training rows of split {number} all have a weight of zero.")
        folds.append(Fold(number, rows, test, lanes, weights[rows] if reweighted else None))
    return folds
