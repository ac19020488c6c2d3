"""The `interactions` parameter: from a degree or groups of columns to the engine's expansion."""

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from hingeline._core import MOST_FACTORS, MOST_ROWS, Batch, Crosser, NotFinite
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.maps.expansion import Expansion, spread
from hingeline.engine.rows import Matrix, csr_of
from hingeline.features.crosses import ColumnCrosses, product_name, terms_of
from hingeline.io.soundness import require

# A degree; or crosses, of factors, of positions.
Interactions = int | tuple[tuple[tuple[int, ...], ...], ...]

_SPARSE_BELOW = 0.25  # share of non-zero products, under which skipping the rest is quicker
_ROWS_TO_JUDGE = 256
_BYTES_PER_COLUMN, _BYTES_PER_WEIGHT = 64, 48  # of the learner, its reports and the best epoch
_ALTERNATIVES = (
    "Cross only chosen columns, or approximate the degree with "
    "feature_map=PolynomialCountSketch(), or hash the crosses with `hingeline train -q`."
)


def _is_list(value: Any) -> bool:
    return not isinstance(value, str | bytes) and (
        isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0
    )


def resolved(model: Any) -> Interactions | None:
    """The model's parameter, with positions from 0 for all its columns."""
    wanted, n_columns = model.interactions, model.n_features_in_
    if isinstance(wanted, Integral):
        return None if wanted == 1 else int(wanted)
    places = {name: at for at, name in enumerate(getattr(model, "feature_names_in_", ()))}

    def position(column: Any) -> int:
        if isinstance(column, str) and column in places:
            return places[column]
        is_whole = isinstance(column, Integral) and not isinstance(column, bool)
        if is_whole and -n_columns <= column < n_columns:
            return int(column) % n_columns
        raise ValueError(
            f"interactions has {column!r}, which is none of the {n_columns} columns of X. Give "
            "positions from 0, or the names of a data frame's columns."
        )

    def factor(columns: Any) -> tuple[int, ...]:
        if isinstance(columns, slice):
            columns = range(n_columns)[columns]
        if not len(columns := columns if _is_list(columns) else [columns]):
            raise ValueError("interactions has a group without any column.")
        return tuple(sorted(set(map(position, columns))))

    for cross in wanted:
        if not (_is_list(cross) and 2 <= len(cross) <= MOST_FACTORS):
            raise ValueError(
                f"Each item of interactions must have 2 to {MOST_FACTORS} factors, which are "
                f"columns or lists of them, as in [(0, 1), (2, [3, 4])]. Got {cross!r} instead."
            )
    return tuple(tuple(map(factor, cross)) for cross in wanted) or None


@lru_cache(4)
def crosses_of(interactions: Interactions, n_columns: int) -> ColumnCrosses:
    if isinstance(interactions, int):
        powers = range(2, interactions + 1)
        return ColumnCrosses(np.zeros(n_columns, np.int32), [(0,) * power for power in powers])
    # Columns that are in the same factors make a group. Groups go by their first columns.
    groups, factors = np.zeros(n_columns, np.int64), {f for cross in interactions for f in cross}
    for number, factor in enumerate(factors, 1):
        parts = np.unique(groups[[*factor]], return_inverse=True)[1]
        groups[[*factor]] = number * n_columns + parts
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    groups = np.unique(firsts[groups], return_inverse=True)[1]
    choices = {factor: np.unique(groups[[*factor]]).tolist() for factor in factors}
    return ColumnCrosses(groups, terms_of([*map(choices.__getitem__, c)] for c in interactions))


def choose_crosses(model: Any, resumes: bool) -> bool:
    """Set `interactions_`, unless training goes on from its weights. Are there any?"""
    wanted = None if model.interactions is None else resolved(model)
    if wanted and model.feature_map is not None:
        raise ValueError("Give interactions or feature_map, not both.")
    if resumes and wanted != vars(model).get("interactions_"):
        raise ValueError(
            "interactions has changed since the model was trained, so training cannot go on from "
            "its weights. Set it back, or call fit without warm_start."
        )
    vars(model).pop("interactions_", None)
    if wanted:
        model.interactions_ = wanted
        check_room(model, 1)
    return bool(wanted)


def check_saved(interactions: Any, n_features: int, n_columns: int) -> None:
    """Those of a model file must be as `resolved` leaves them, and lead to so many columns."""
    claim = SimpleNamespace(interactions=interactions, n_features_in_=n_features)
    possible = not isinstance(interactions, int) or 2 <= interactions <= MOST_FACTORS
    require(
        possible
        and n_features < n_columns
        and interactions
        and resolved(claim) == interactions
        and crosses_of(interactions, n_features).width == n_columns,
        "interactions_ does not lead from n_features_in_ to the weights",
    )


def check_room(model: Any, n_lanes: int) -> None:
    if "interactions_" not in vars(model):
        return
    width = crosses_of(model.interactions_, model.n_features_in_).width
    _check_size(
        width,
        _BYTES_PER_COLUMN + _BYTES_PER_WEIGHT * n_lanes,
        f"interactions makes {width:,} columns of {model.n_features_in_:,}",
    )


def _check_size(count: int, bytes_each: int, what: str) -> None:
    refuse_beyond_memory(count * bytes_each, f"{what}. That", _ALTERNATIVES, ValueError)
    if count > MOST_ROWS:
        raise ValueError(f"{what}, and the most is {MOST_ROWS:,}. {_ALTERNATIVES}")


@lru_cache(4)
def _crosser(crosses: ColumnCrosses) -> Crosser:
    return crosses.crosser()


def crossing(interactions: Interactions, batch: Batch) -> Expansion:
    """Dense rows that are mostly zero, as one-hot columns are, get sparse products."""
    crosses = crosses_of(interactions, batch.n_columns)
    crosser, width, dense = _crosser(crosses), crosses.width, False
    if not batch.sparse:
        some = Batch(batch.matrix[spread(np.arange(batch.n_rows), _ROWS_TO_JUDGE)], False)
        dense = bool(crosser.sizes(some).mean() >= _SPARSE_BELOW * width)

    def features(block: Batch) -> Matrix:
        block = _canonical(block) if block.sparse else block
        size = block.n_rows * width if dense else int(crosser.sizes(block).sum())
        _check_size(size, 24, f"interactions makes {size:,} products of {block.n_rows:,} rows")
        try:
            values, indices, indptr, _ = crosser.cross(block, size, dense)
        except NotFinite:
            raise ValueError(
                f"A product of interactions overflows {block.matrix.dtype}. Scale X first."
            ) from None
        return values.reshape(-1, width) if dense else csr_of(values, indices, indptr, width)

    return Expansion(features)


def _canonical(block: Batch) -> Batch:
    """Products are numbered on the promise that each row's columns rise."""
    given = block.matrix
    matrix = sparse.csr_array((given.data, given.indices, given.indptr), given.shape)
    if matrix.has_canonical_format:
        return block
    (matrix := matrix.copy()).sum_duplicates()
    return Batch(matrix, True)


class CoefNames:
    def get_coef_names(self: Any, input_features: Any = None) -> np.ndarray:
        """Name the columns of `coef_`: those of X, and then any products, as "a b" or "a^2".

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            The names of X's columns. By default `feature_names_in_`, or else "x0", "x1" and so on.

        Returns
        -------
        names : ndarray of str objects
        """
        check_is_fitted(self)
        n_columns = self.n_features_in_
        if input_features is None:
            numbered = (f"x{column}" for column in range(n_columns))
            input_features = getattr(self, "feature_names_in_", numbered)
        names = [*map(str, input_features)]
        if len(names) != n_columns:
            raise ValueError(f"input_features has {len(names)} names for {n_columns} columns.")
        if "feature_map_" in vars(self):
            return self.feature_map_.get_feature_names_out()
        if "interactions_" in vars(self):
            products = crosses_of(self.interactions_, n_columns).factors()
            names = [product_name(names[at] for at in sorted(p)) for p in products]
        return np.array(names, object)
