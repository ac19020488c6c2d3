"""A kernel machine: one expansion for regression, or one for each pair of classes."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hingeline._core import Batch, NotFinite
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import doubles_of, spans
from hingeline.engine.similarity import Kernel, Precomputed, Sources, every, sources_of
from hingeline.engine.smo import decomposition, small_classes
from hingeline.engine.smo.decomposition import COEF, SLOPE, Options

BY_VECTOR = "origins", "targets", "costs", "coef"  # the arrays of a Machine


class Examples(NamedTuple):
    batch: Batch
    targets: np.ndarray  # class codes, or float64
    costs: np.ndarray  # C times the weights; a row at 0 is left out
    n_classes: int  # 0 for regression


class Report(NamedTuple):
    """By pair."""

    intercept: np.ndarray
    n_steps: np.ndarray
    converged: np.ndarray


@dataclass(frozen=True, eq=False)
class Machine:
    kernel: Kernel
    n_classes: int
    intercept: np.ndarray  # by pair
    # The rest is by vector.
    vectors: Any  # float64, dense or CSR; without columns if the kernel is precomputed
    origins: np.ndarray  # positions among the training rows
    targets: np.ndarray
    costs: np.ndarray
    coef: np.ndarray  # vectors by terms

    def subset(self, kept: np.ndarray) -> "Machine":
        parts = {name: getattr(self, name)[kept] for name in BY_VECTOR}
        return replace(self, vectors=self.vectors[kept], **parts)

    def pruned(self) -> "Machine":
        """The support vectors alone, by class."""
        return self.subset(_support_order(self.coef, self.targets, self.n_classes))

    def linear_weights(self) -> Any:
        """Pairs by columns: the hyperplanes, if the kernel is linear."""
        pairs = pairing(self.n_classes)
        vector, term = self.coef.nonzero()
        places = pairs.pairs(self.targets)[vector, term], vector
        shape = pairs.n_pairs, len(self.coef)
        return sparse.csr_array((self.coef[vector, term], places), shape) @ self.vectors

    @cached_property
    def _expansion(self) -> tuple[Sources, np.ndarray, np.ndarray, np.ndarray | None]:
        pairs, vectors, coef = pairing(self.n_classes), self.vectors, self.coef
        outputs = pairs.pairs(self.targets)
        narrow = vectors.shape[1] < 2**24  # a sparse product takes memory for every column
        if self.kernel.name == "linear" and pairs.n_pairs < len(coef) and narrow:
            vectors, coef = self.linear_weights(), np.ones((pairs.n_pairs, 1))
            outputs = every(pairs.n_pairs)[:, None]
        if self.kernel.name == "precomputed":
            sources: Sources = Precomputed()
            listed = self.origins
        else:
            sources = sources_of(self.kernel, vectors) if len(coef) else Sources()
            listed = every(len(coef))
        return sources, listed.astype(np.int32), coef, outputs if pairs.n_pairs > 1 else None

    def sums(self, batch: Batch) -> Iterator[np.ndarray]:
        """Kb as rows by pairs, for one run of rows after another."""
        width = len(self.intercept)
        if not (batch.sparse and sparse.issparse(self.vectors)):
            width += batch.n_columns
        for part in spans(batch.n_rows, width):
            rows = np.arange(part.start, part.stop, dtype=np.int32)
            with np.errstate(all="ignore"):
                sources, listed, coef, outputs = self._expansion
                sums = sources.sums(listed, batch, rows, coef, outputs, len(self.intercept))
            if not np.isfinite(sums).all():
                raise NotFinite
            yield sums.T

    def decisions(self, batch: Batch) -> Iterator[np.ndarray]:
        return (sums + self.intercept for sums in self.sums(batch))

    def predict(self, batch: Batch) -> np.ndarray:
        """Class codes, or values."""
        finish = pairing(self.n_classes).predictions
        return np.concatenate([finish(part) for part in self.decisions(batch)])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _support_order(coef: np.ndarray, targets: np.ndarray, n_classes: int) -> np.ndarray:
    rows = np.flatnonzero(coef.any(axis=1))
    return rows[np.argsort(targets[rows], kind="stable")] if n_classes else rows


@np.errstate(all="ignore")
def optimise(
    sources: Sources, examples: Examples, coef: np.ndarray, slopes: np.ndarray, options: Options
) -> Report:
    """Improve each pair's coefficients, and keep their slopes in step. Both are rows by terms."""
    pairs = pairing(examples.n_classes)
    report = Report(*(np.zeros(pairs.n_pairs, kind) for kind in (float, np.int64, bool)))
    small_classes.solve(sources, *examples, coef, slopes, report, options)
    if not len(left := (~report.converged).nonzero()[0]):
        return report
    for pair, (rows, terms) in zip(left, pairs.members(examples.targets, left), strict=True):
        if not len(rows):
            report.converged[pair] = True
            continue
        costs = examples.costs[rows]
        lower, upper = -costs, costs
        if examples.n_classes:
            positive = terms >= examples.targets[rows]
            lower, upper = np.where(positive, 0, lower), np.where(positive, upper, 0)
        state = np.stack([coef[rows, terms], slopes[rows, terms], lower, upper])
        spent = int(report.n_steps[pair])
        rest = replace(options, most_steps=options.most_steps - spent) if spent else options
        outcome = decomposition.solve(sources, examples.batch, rows, state, rest)
        coef[rows, terms], slopes[rows, terms] = state[COEF], state[SLOPE]
        report.intercept[pair], report.converged[pair] = outcome.intercept, outcome.converged
        report.n_steps[pair] += outcome.n_steps
    return report


def train(kernel: Kernel, examples: Examples, options: Options) -> tuple[Machine, Report]:
    batch, targets, costs, n_classes = examples
    refuse_if_too_large(kernel, examples, options)
    slopes = pairing(n_classes).goals(targets)
    coef = np.zeros_like(slopes)
    with np.errstate(all="ignore"):
        sources = sources_of(kernel, batch.matrix)
    report = optimise(sources, examples, coef, slopes, options)
    kept = _support_order(coef, targets, n_classes)
    precomputed = kernel.name == "precomputed"
    vectors = np.empty((len(kept), 0)) if precomputed else doubles_of(batch.matrix, kept)
    by_vector = kept, targets[kept], costs[kept], coef[kept]
    return Machine(kernel, n_classes, report.intercept, vectors, *by_vector), report


def refuse_if_too_large(kernel: Kernel, examples: Examples, options: Options) -> None:
    """By about the most that `train` allocates."""
    batch, n_classes = examples.batch, examples.n_classes
    copies = 0 if kernel.name == "precomputed" else 32 * batch.n_entries
    cache = min(options.cache_bytes, 8 * batch.n_rows**2 + 2**28)
    refuse_beyond_memory(
        copies + cache + 32 * batch.n_rows * (n_classes + 4) + 32 * n_classes**2,
        f"A kernel machine for {batch.n_rows:,} rows"
        + (f" of {n_classes:,} classes" if n_classes else ""),
        "Use LocalSVC or LocalSVR, partial_fit under a budget, or a smaller cache_size.",
    )
