"""An RBF machine for each cell of a partition, as in liquidSVM (Steinwart and Thomann)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.cells import Partition, column_factors, scaled
from hingeline.engine.local_search import TRIALS, Choice, Region, Search, Setting
from hingeline.engine.machine import Examples, Machine, train
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import batch_of
from hingeline.engine.smo.decomposition import Options
from hingeline.engine.threads import map_jobs
from hingeline.engine.variance import target_spread


@dataclass(frozen=True)
class Layout:
    cell_size: int
    scale: bool
    seed: int
    n_threads: int


class Cell(NamedTuple):
    machine: Machine
    classes: np.ndarray  # the codes of those that it has met; empty for regression

    def scores(self, batch: Batch, n_classes: int) -> np.ndarray:
        """Rows by classes, or one column for regression and for two classes."""
        decisions = np.vstack(list(self.machine.decisions(batch)))
        if n_classes <= 2:
            return -decisions if n_classes and self.classes[0] == 0 else decisions
        scores = np.full((batch.n_rows, n_classes), -1.0)
        own = pairing(self.machine.n_classes).class_scores(decisions)[:, : len(self.classes)]
        scores[:, self.classes] = own + n_classes - self.machine.n_classes  # beats the absent ones
        return scores


@dataclass(frozen=True, eq=False)
class LocalMachines:
    partition: Partition
    cells: list[Cell]
    n_classes: int

    def scores(self, batch: Batch, n_threads: int) -> np.ndarray:
        scores = np.empty((batch.n_rows, self.n_classes if self.n_classes > 2 else 1))

        def score(job: tuple[Cell, np.ndarray]) -> None:
            cell, rows = job
            with np.errstate(all="ignore"):
                X = scaled(batch.matrix, rows, self.partition.factors)
            scores[rows] = cell.scores(batch_of(X), self.n_classes)

        with np.errstate(all="ignore"):
            jobs = zip(self.cells, self.partition.route(batch), strict=True)
        map_jobs(score, [job for job in jobs if len(job[1])], batch, n_threads)
        return scores


def _check_room(batch: Batch, cell_size: int) -> None:
    n_nodes = 1 + 4 * (batch.n_rows // cell_size)
    on_trial = TRIALS * min(cell_size, batch.n_rows // 2) * batch.n_entries // batch.n_rows
    refuse_beyond_memory(
        12 * batch.n_entries + 24 * on_trial + 16 * n_nodes * batch.n_columns + 64 * batch.n_rows,
        f"A local model of {batch.n_rows:,} rows and {batch.n_columns:,} columns",
        "Use another cell_size, fewer columns, or SVC's or SVR's partial_fit under a budget.",
    )


def train_locally(
    examples: Examples, given: Choice, options: Options, layout: Layout
) -> tuple[LocalMachines, Setting, bool]:
    """The costs of the examples are their weights. Also return whether every cell converged."""
    batch, targets, weights, n_classes = examples
    _check_room(batch, layout.cell_size)
    with np.errstate(all="ignore"):
        factors = column_factors(batch, weights)  # which also refuses values that overflow
        unit = 1.0 if n_classes else target_spread(targets, weights) or 1.0
    factors = factors if layout.scale else np.ones(batch.n_columns)
    counted = np.flatnonzero(weights)
    partition, cells = Partition.of(batch, counted, factors, layout.cell_size, layout.seed)
    options = replace(options, tol=options.tol * unit, cancelled=lambda: batch.cancelled)
    search = Search(examples, factors, unit, options)
    setting = search.settle(given, cells, layout.seed, layout.n_threads)

    def fit(rows: np.ndarray) -> tuple[Cell, bool]:
        region = Region(examples, rows, factors)
        machine, report = train(*region.problem(setting), replace(options, epsilon=setting.epsilon))
        machine = replace(machine, origins=rows[machine.origins])
        return Cell(machine, region.classes), bool(report.converged.all())

    fitted, converged = zip(*map_jobs(fit, cells, batch, layout.n_threads), strict=True)
    return LocalMachines(partition, list(fitted), n_classes), setting, all(converged)
