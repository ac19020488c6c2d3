"""`-q` and `--cubic`: hashed products of the features in a reader's groups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from hingeline import _core
from hingeline._core import Batch
from hingeline.features.crosses import table_of, terms_of
from hingeline.features.slots import Slots
from hingeline.files.options import Goal
from hingeline.io.errors import InputError, shown
from hingeline.io.groups import mark_shift
from hingeline.io.rows import Reader, Rows

WILDCARD = ":"
MOST_IN_A_ROW = 1 << 24
_MOST_ORIGINS = 1 << 17
_EXAMPLES = {
    "vw": "{} initials of namespaces, as in {}",
    "table": "{} columns with commas between them, as in {}",
    "svmlight": "only the wildcard for svmlight files, as in {1}",
}

Origins = dict[int, tuple[int, ...]]  # by key, its factors' keys; or its own, if it is no product


def _factors(goal: Goal, format: str) -> Iterator[tuple[str, ...]]:
    for option, degree, crosses in ("-q", 2, goal.quadratic), ("--cubic", 3, goal.cubic):
        for cross in crosses:
            listed = format == "table" and cross != WILDCARD * degree
            factors = tuple(map(str.strip, cross.split(",")) if listed else cross)
            named = set(factors) - {WILDCARD}
            if len(factors) != degree or "" in named or (named and format == "svmlight"):
                letters = WILDCARD * 3 if format == "svmlight" else "abc"
                example = f"{option} {(',' * (format == 'table')).join(letters[:degree])}"
                wanted = _EXAMPLES[format].format(degree, example)
                raise InputError(f"{option} takes {wanted}, and not {shown(cross)}.")
            yield factors


def crossed_names(goal: Goal, format: str) -> list[str]:
    """The namespaces or columns whose features a reader must tell from the others."""
    return sorted({name for cross in _factors(goal, format) for name in cross} - {WILDCARD})


class Crosses:
    def __init__(self, crosses: tuple[tuple[int | None, ...], ...], n_marked: int, bits: int):
        """A factor is a group, or None for any."""
        groups = range(n_marked + 1)
        terms = terms_of([groups if g is None else [g] for g in cross] for cross in crosses)
        hashing = bits, mark_shift(n_marked)
        self._crosser = _core.Crosser(table_of(terms, len(groups)), len(groups), hashing=hashing)

    def sizes(self, rows: Rows) -> np.ndarray:
        """The entries that each row will have, at most."""
        sizes = self._crosser.sizes(_batch(rows))
        if (longest := sizes.max()) > MOST_IN_A_ROW:
            raise InputError(
                f"A row of {np.diff(rows.indptr)[sizes.argmax()]:,} features has {longest:,.0f} "
                f"with its crosses, and the limit is {MOST_IN_A_ROW:,}. Cross fewer namespaces or "
                "columns, or try --nn or --feature-map."
            )
        return sizes.astype(np.int64)

    def _cross(self, rows: Rows, naming: bool) -> tuple[np.ndarray, ...]:
        if (size := int(self.sizes(rows).sum())) > _core.MOST_ROWS:
            raise InputError(f"{len(rows):,} rows have {size:,} crosses: too many to hold at once.")
        try:
            return self._crosser.cross(_batch(rows), size, naming=naming)
        except _core.NotFinite:
            raise InputError(
                "A product of -q or --cubic is beyond 3.4e38. Scale the largest values down."
            ) from None

    def __call__(self, rows: Rows) -> Rows:
        """With their products, and with plain keys."""
        data, keys, indptr, _ = self._cross(rows, False)
        size = _core.sum_repeats(indptr, keys, data)
        return replace(rows, indptr=indptr, indices=keys[:size], data=data[:size])

    def origins(self, rows: Rows, wanted: np.ndarray) -> Origins:
        """Where features share a key, the first one counts."""
        _, keys, _, factors = self._cross(rows, True)
        entries = np.flatnonzero(np.isin(keys, wanted))
        keys, first = np.unique(keys[entries], return_index=True)
        pairs = zip(keys.tolist(), factors[entries[first]].tolist(), strict=True)
        return {key: tuple(f for f in found if f >= 0) or (key,) for key, found in pairs}

    def note_new(self, origins: Origins, plain: Rows, rows: Rows, slots: Slots, known: int) -> None:
        """`rows` are `plain` crossed, and have just added the columns from `known` on."""
        if slots.width == known or len(origins) >= _MOST_ORIGINS:
            return
        filled = np.flatnonzero(np.diff(rows.indptr))
        highest = np.maximum.reduceat(rows.indices, rows.indptr[filled])
        adding = filled[highest > np.maximum.accumulate(np.append(known - 1, highest[:-1]))]
        origins |= self.origins(plain.take(adding), slots.keys[known : known + _MOST_ORIGINS])


def _batch(rows: Rows) -> Batch:
    return Batch(replace(rows, width=1 << 31), True)


_cached = lru_cache(4)(Crosses)


def crosses_for(goal: Goal, reader: Reader) -> Crosses | None:
    """A reader knows its groups and centres only once it has read some rows."""
    groups = reader.groups
    crosses = tuple(
        tuple(None if name == WILDCARD else groups[name] for name in cross)
        for cross in _factors(goal, reader.format)
    )
    if reader.is_centred:  # it takes their pairs too for centred triples to add up to x y z
        crosses += tuple(pair for cross in crosses for pair in combinations(cross, 2))
    return _cached(crosses, len(groups), reader.bits) if crosses else None
