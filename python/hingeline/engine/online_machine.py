"""A kernel machine that learns from a stream, in the manner of LaSVM (Bordes et al. 2005).

It keeps a *pool* of rows with their coefficients and slopes. Newcomers join it a block at a time,
and buy a few steps each of the solver that `fit` uses. Rows far from the margin then leave, and so
do support vectors beyond the budget.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.machine import Examples, Machine, optimise
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import batch_of, densified, doubles_of
from hingeline.engine.similarity import Kernel, sources_of
from hingeline.engine.smo.decomposition import Options

DEFAULT_BUDGET = 4000
_FEWEST_NEWCOMERS = 256  # in a block, and also the fewest idle rows that the pool has room for


@dataclass(frozen=True, eq=False)
class OnlineMachine:
    """`update` returns a new one, so an error or Ctrl-C loses nothing."""

    pool: Machine
    slopes: np.ndarray  # like pool.coef
    n_seen: int

    @classmethod
    def empty(cls, kernel: Kernel, n_classes: int, like: Batch) -> "OnlineMachine":
        """Its vectors will be dense or sparse like this batch. Regression is 0 classes."""
        pairs = pairing(n_classes)
        pool = Machine(
            kernel,
            n_classes,
            np.zeros(pairs.n_pairs),
            vectors=doubles_of(like.matrix, slice(0)),
            origins=np.zeros(0, np.int64),
            targets=np.zeros(0, np.int32 if n_classes else float),
            costs=np.zeros(0),
            coef=np.zeros((0, pairs.n_terms)),
        )
        return cls(pool, pool.coef, 0)

    @classmethod
    def following(cls, machine: Machine, n_seen: int) -> "OnlineMachine":
        """Go on from a machine that `train` made."""
        return cls(machine, _slopes(machine, machine.vectors, machine.targets), n_seen)

    @cached_property
    def machine(self) -> Machine:
        return self.pool.pruned()

    def widened(self, n_columns: int) -> "OnlineMachine":
        """For a sparse stream that has met new columns."""
        old = self.pool.vectors
        vectors = sparse.csr_array((old.data, old.indices, old.indptr), (old.shape[0], n_columns))
        return replace(self, pool=replace(self.pool, vectors=vectors))

    def with_classes(self, codes: np.ndarray, n_classes: int) -> "OnlineMachine":
        """Among more classes, of which the present ones have these ascending codes."""
        old, new, pool = pairing(len(codes)), pairing(n_classes), self.pool
        targets = codes[pool.targets].astype(np.int32)
        others = codes[np.arange(old.n_terms) + (old.goals(pool.targets) > 0)]
        terms = others - (others > targets[:, None])
        coef, slopes = np.zeros((len(targets), new.n_terms)), new.goals(targets)
        np.put_along_axis(coef, terms, pool.coef, axis=1)
        np.put_along_axis(slopes, terms, self.slopes, axis=1)
        known = np.isin(np.arange(n_classes), codes[np.unique(pool.targets)])
        intercept = 1.0 * known[new.first] - known[new.second]
        intercept[new.pair_of[codes[old.first], codes[old.second] - 1]] = pool.intercept
        pool = replace(pool, n_classes=n_classes, intercept=intercept, targets=targets, coef=coef)
        return replace(self, pool=pool, slopes=slopes)

    def update(
        self, examples: Examples, options: Options, budget: int, reprocess: int
    ) -> tuple["OnlineMachine", np.ndarray]:
        """One pass, with at most 1 + `reprocess` steps per row and pair. Also count the steps."""
        batch, learner = examples.batch, self
        per_row = batch.n_columns
        if sparse.issparse(self.pool.vectors):
            per_row = batch.n_entries // batch.n_rows
        most_rows = min(2 * budget + _FEWEST_NEWCOMERS, len(self.slopes) + batch.n_rows)
        refuse_beyond_memory(
            48 * most_rows * (per_row + examples.n_classes) + 32 * examples.n_classes**2,
            f"A budget of {budget:,} support vectors",
            "Lower the budget.",
        )
        waiting, n_steps = np.flatnonzero(examples.costs), np.zeros(len(self.pool.intercept), int)
        while len(waiting):
            size = max(len(learner.slopes) // 2, _FEWEST_NEWCOMERS)
            rows, waiting = waiting[:size], waiting[size:]
            steps = min(options.most_steps, (1 + reprocess) * len(rows))
            limited = replace(options, most_steps=steps)
            with np.errstate(all="ignore"):
                learner = learner._joined(examples, rows)._improved(limited, n_steps)
                learner = learner._within(budget, limited, n_steps)
        return replace(learner, n_seen=self.n_seen + batch.n_rows), n_steps

    def _joined(self, examples: Examples, rows: np.ndarray) -> "OnlineMachine":
        pool, targets = self.pool, examples.targets[rows]
        new = doubles_of(examples.batch.matrix, rows)
        if sparse.issparse(pool.vectors):
            new = sparse.csr_array(new)
            vectors = sparse.vstack([pool.vectors, new], format="csr")
        else:
            vectors = np.vstack([pool.vectors, new := densified(new)])
        slopes = _slopes(self.machine, new, targets)
        pool = replace(
            pool,
            vectors=vectors,
            origins=np.concatenate([pool.origins, self.n_seen + rows]),
            targets=np.concatenate([pool.targets, targets]),
            costs=np.concatenate([pool.costs, examples.costs[rows]]),
            coef=np.vstack([pool.coef, np.zeros_like(slopes)]),
        )
        return replace(self, pool=pool, slopes=np.vstack([self.slopes, slopes]))

    def _improved(self, options: Options, n_steps: np.ndarray) -> "OnlineMachine":
        pool, coef, slopes = self.pool, self.pool.coef.copy(), self.slopes.copy()
        examples = Examples(batch_of(pool.vectors), pool.targets, pool.costs, pool.n_classes)
        report = optimise(sources_of(pool.kernel, pool.vectors), examples, coef, slopes, options)
        n_steps += report.n_steps
        return replace(
            self, pool=replace(pool, coef=coef, intercept=report.intercept), slopes=slopes
        )

    def _slack(self, epsilon: float) -> np.ndarray:
        """How far each row is inside its worst margin; negative outside."""
        pool, pairs = self.pool, pairing(self.pool.n_classes)
        errors = self.slopes - pool.intercept[pairs.pairs(pool.targets)]
        if not pool.n_classes:
            return abs(errors[:, 0]) - epsilon
        present = np.bincount(pool.targets, minlength=pool.n_classes) > 0
        contested = (present[pairs.first] & present[pairs.second])[pairs.pairs(pool.targets)]
        return (errors * pairs.goals(pool.targets)).max(axis=1, where=contested, initial=-np.inf)

    def _within(self, budget: int, options: Options, n_steps: np.ndarray) -> "OnlineMachine":
        slack, supports = self._slack(options.epsilon), self.pool.coef.any(axis=1)
        n_support = int(supports.sum())
        # Until every class has come, no row is known to be far from all margins.
        waiting = len(np.unique(self.pool.targets)) < self.pool.n_classes
        room = budget if waiting else min(budget, 2 * n_support + _FEWEST_NEWCOMERS)
        if len(slack) <= room:
            return self
        order = np.lexsort((np.where(supports, _seniority(self.pool), -slack), ~supports))
        kept = np.sort(order[:room])
        if n_support <= budget:
            return replace(self, pool=self.pool.subset(kept), slopes=self.slopes[kept])
        coef = _without(self.pool, order[::-1], len(order) - room)
        removed = replace(self.pool, coef=self.pool.coef - coef)
        pool = replace(self.pool, coef=coef).subset(kept)
        lost = _sums(removed.pruned(), pool.vectors, pool.targets)
        smaller = replace(self, pool=pool, slopes=self.slopes[kept] + lost)
        return smaller._improved(options, n_steps)

    def __getstate__(self) -> dict[str, Any]:
        return {"pool": self.pool, "slopes": self.slopes, "n_seen": self.n_seen}


def _sums(machine: Machine, vectors: Any, targets: np.ndarray) -> np.ndarray:
    """Kb at these rows, for each of their terms."""
    pairs = pairing(machine.n_classes).pairs(targets)
    sums, at = np.zeros(pairs.shape), 0
    for part in machine.sums(batch_of(vectors)) if len(targets) else ():
        span = slice(at, at := at + len(part))
        sums[span] = np.take_along_axis(part, pairs[span], axis=1)
    return sums


def _slopes(machine: Machine, vectors: Any, targets: np.ndarray) -> np.ndarray:
    return pairing(machine.n_classes).goals(targets) - _sums(machine, vectors, targets)


def _seniority(pool: Machine) -> np.ndarray:
    """For each support vector, how many of its class are newer. The most senior leave first.

    The budget then follows a drifting stream, and no class is crowded out by the others.
    """
    supports = pool.coef.any(axis=1)
    codes = pool.targets if pool.n_classes else np.zeros(len(pool.coef), int)
    order = np.lexsort((-pool.origins, ~supports, codes))
    seniority = np.empty(len(order))
    seniority[order] = np.arange(len(order)) - codes[order].searchsorted(codes[order])
    return seniority


def _without(pool: Machine, order: np.ndarray, count: int) -> np.ndarray:
    """The coefficients, with 0 for the first `count` rows in the order.

    To keep each pair's sum at 0, the next in line give up what they have of the excess.
    """
    coef = pool.coef[order]
    leaving = coef * (np.arange(len(coef)) < count)[:, None]
    coef -= leaving
    for rows, terms in pairing(pool.n_classes).members(pool.targets[order]):
        in_line = np.argsort(rows)
        places = rows[in_line], terms[in_line]
        excess = -leaving[places].sum()
        shares = np.maximum(np.sign(excess) * coef[places], 0)
        before = np.cumsum(shares) - shares
        coef[places] -= np.sign(excess) * np.clip(abs(excess) - before, 0, shares)
    return coef[np.argsort(order)]
