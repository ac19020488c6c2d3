"""An RBF machine for each cell of a partition, in the manner of liquidSVM (Steinwart and Thomann).

Settings that the user leaves open are chosen once, on held-out rows of a few cells.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.cells import Partition, column_factors, scaled
from hingeline.engine.decomposition import Options
from hingeline.engine.machine import Examples, Machine, pairing, train
from hingeline.engine.rows import batch_of
from hingeline.engine.similarity import Kernel
from hingeline.engine.threads import map_jobs
from hingeline.engine.variance import distance_gamma, target_spread

_FOLDS = 4
_TRIALS = 8  # each holds out one fold of one cell
_TRIAL_TOL, _TRIAL_STEPS_PER_ROW = 0.03, 30
_LEAST_GAIN = 0.02  # of the held-out loss, for a move to a neighbouring setting
# Gamma is relative to the cell's variance. C is for rows that weigh 1. In regression, C and epsilon
# are relative to the targets' spread.
_AXES = {
    "C": 4.0 ** np.arange(-1, 6),
    "gamma": 2.0 ** np.arange(-5, 7),
    "epsilon": 0.1 * 3.0 ** np.arange(-3, 2),
}
# A walk can stall on a plateau, so it starts from the better of a smooth and a sharp model.
_STARTS = {"C": 1, "gamma": 4, "epsilon": 3}, {"C": 3, "gamma": 6, "epsilon": 3}


class Choice(NamedTuple):
    """None leaves a setting open."""

    C: float | None
    gamma: float | None
    epsilon: float | None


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


class _Trainer:
    """The costs of the examples are their weights, without C."""

    def __init__(self, examples: Examples, factors: np.ndarray, given: Choice, options: Options):
        self.examples, self.factors, self.given, self.unit = examples, factors, given, 1.0
        if not examples.n_classes:
            self.unit = target_spread(examples.targets, examples.costs) or 1.0
        self.row_weight = 1.0  # what a distinct row weighs, once `trials` has seen some
        self.options = replace(options, cancelled=lambda: examples.batch.cancelled)

    def settings(self, place: dict[str, int]) -> tuple[float, float]:
        """C and epsilon at a place on the open axes."""
        opened = {name: float(self.unit * _AXES[name][at]) for name, at in place.items()}
        if "C" in opened:
            opened["C"] /= self.row_weight
        values: dict[str, Any] = self.given._asdict() | opened
        return values["C"], values["epsilon"]

    def fit(
        self, rows: np.ndarray, place: dict[str, int], trial: bool = False
    ) -> tuple[Cell, bool]:
        batch, targets, weights, n_classes = self.examples
        X, targets, weights = scaled(batch.matrix, rows, self.factors), targets[rows], weights[rows]
        classes, gamma = np.zeros(0, np.int32), self.given.gamma
        if n_classes:
            classes, targets = np.unique(targets, return_inverse=True)
            n_classes, targets = max(len(classes), 2), targets.astype(np.int32)
        if gamma is None:
            gamma = float(_AXES["gamma"][place["gamma"]]) * distance_gamma(X, weights)
        C, epsilon = self.settings(place)
        options = replace(self.options, epsilon=epsilon, tol=self.options.tol * self.unit)
        if trial:
            steps = _TRIAL_STEPS_PER_ROW * max(len(rows), 256)
            options = replace(options, tol=_TRIAL_TOL * self.unit, most_steps=steps)
        examples = Examples(batch_of(X), targets, C * weights, n_classes)
        machine, report = train(Kernel("rbf", gamma), examples, options)
        machine = replace(machine, origins=rows[machine.origins])
        return Cell(machine, classes), bool(report.converged.all())

    def trials(self, cells: list[np.ndarray], seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Rows to train on and rows to hold out, from cells that have something to learn."""
        batch, targets, weights, _ = self.examples
        random = np.random.default_rng(seed)
        direction = random.standard_normal(batch.n_columns) * self.factors
        mixed = [rows for rows in cells if np.ptp(targets[rows])]
        chosen = [mixed[at] for at in random.permutation(len(mixed))[:_TRIALS]]
        trials, row_weights = [], []
        for rows in chosen:
            # Folds go by a row's content, so that its copies cannot vouch for each other.
            X = batch.matrix[rows]
            projected = X @ direction if batch.sparse else np.vecdot(X, direction)
            distinct, codes = np.unique(projected, return_inverse=True)
            row_weights.append(weights[rows].sum() / len(distinct))
            folds = codes % _FOLDS
            for fold in range(min(_TRIALS // len(chosen), _FOLDS)):
                if 0 < np.count_nonzero(held := folds == fold) < len(rows):
                    trials.append((rows[~held], rows[held]))
        if row_weights:  # in whole steps of C's axis
            self.row_weight = float(4 ** np.round(np.log2(np.median(row_weights)) / 2))
        return trials

    def loss(self, trial: tuple[np.ndarray, np.ndarray], place: dict[str, int]) -> float:
        (rows, held), (batch, targets, weights, n_classes) = trial, self.examples
        machine, classes = self.fit(rows, place, trial=True)[0]
        queries = batch_of(scaled(batch.matrix, held, self.factors))
        predictions = machine.predict(queries)
        if n_classes:
            return weights[held] @ (classes[predictions] != targets[held])
        return weights[held] @ ((predictions - targets[held]) / self.unit) ** 2


def _descend(names: list[str], loss: Callable[[dict[str, int]], float]) -> dict[str, int]:
    """Walk along one axis after another for as long as that pays."""
    loss_at = cache(lambda *place: loss(dict(zip(names, place, strict=True))))
    starts = [[start[name] for name in names] for start in _STARTS]
    place, before = min(starts, key=lambda start: loss_at(*start)), None
    while place != before:
        before = place
        for axis, name in enumerate(names):
            for step in (1, -1):
                while 0 <= place[axis] + step < len(_AXES[name]):
                    near = [at + step * (other == axis) for other, at in enumerate(place)]
                    if not loss_at(*near) < (1 - _LEAST_GAIN) * loss_at(*place):
                        break
                    place = near
    return dict(zip(names, place, strict=True))


def train_locally(
    examples: Examples, given: Choice, options: Options, layout: Layout
) -> tuple[LocalMachines, Choice, bool]:
    """Also return C and epsilon as they were used, and whether every cell converged."""
    batch, n_threads = examples.batch, layout.n_threads
    n_nodes = 1 + 4 * (batch.n_rows // layout.cell_size)
    refuse_beyond_memory(
        12 * batch.n_entries + 16 * n_nodes * batch.n_columns + 64 * batch.n_rows,
        f"A local model of {batch.n_rows:,} rows and {batch.n_columns:,} columns",
        "Use a larger cell_size, fewer columns, or SVC's or SVR's partial_fit under a budget.",
    )
    with np.errstate(all="ignore"):
        factors = column_factors(batch, examples.costs)
        factors = factors if layout.scale else np.ones(batch.n_columns)
        trainer = _Trainer(examples, factors, given, options)
    rows = np.flatnonzero(examples.costs)
    partition, cells = Partition.of(batch, rows, factors, layout.cell_size, layout.seed)
    names = [name for name in _AXES if getattr(given, name) is None]
    trials = trainer.trials(cells, layout.seed) if names else []

    def loss(place: dict[str, int]) -> float:
        return sum(map_jobs(lambda trial: trainer.loss(trial, place), trials, batch, n_threads))

    place = _descend(names, loss)
    fits = map_jobs(lambda rows: trainer.fit(rows, place), cells, batch, n_threads)
    model = LocalMachines(partition, [cell for cell, _ in fits], examples.n_classes)
    C, epsilon = trainer.settings(place)
    return model, Choice(C, given.gamma, epsilon), all(converged for _, converged in fits)
