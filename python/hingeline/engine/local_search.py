"""Chooses the settings of local machines that the user leaves open, on held-out rows of cells."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from hingeline._core import NotFinite
from hingeline.engine.cells import scaled
from hingeline.engine.machine import Examples, optimise, refuse_if_too_large
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import batch_of, spans
from hingeline.engine.similarity import Kernel, every, sources_of
from hingeline.engine.smo.decomposition import Options
from hingeline.engine.threads import map_jobs
from hingeline.engine.variance import distance_gamma

_FOLDS = 4
TRIALS = 8  # each holds out one fold of one cell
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

Place = dict[str, int]  # on the open axes


class Choice(NamedTuple):
    """None leaves a setting open."""

    C: float | None
    gamma: float | None
    epsilon: float | None


class Setting(NamedTuple):
    C: float
    gamma: float
    epsilon: float
    relative: bool  # gamma is a multiple of 1 / (the cell's variance)


class Region:
    """Some rows as a problem of their own: scaled, and among the classes that they have.

    The costs of the examples are their weights, without C.
    """

    def __init__(self, whole: Examples, rows: np.ndarray, factors: np.ndarray):
        targets, n_classes, self.classes = whole.targets[rows], 0, np.zeros(0, np.int32)
        if whole.n_classes:
            self.classes = np.unique(targets)
            targets = self.classes.searchsorted(targets).astype(np.int32)
            n_classes = max(len(self.classes), 2)
        batch = batch_of(scaled(whole.batch.matrix, rows, factors))
        self.examples = Examples(batch, targets, whole.costs[rows], n_classes)

    @cached_property
    def _unit_gamma(self) -> float:
        return distance_gamma(self.examples.batch.matrix, self.examples.costs)

    def problem(self, setting: Setting) -> tuple[Kernel, Examples]:
        batch, targets, weights, n_classes = self.examples
        gamma = setting.gamma * self._unit_gamma if setting.relative else setting.gamma
        return Kernel("rbf", gamma), Examples(batch, targets, setting.C * weights, n_classes)


class _Trial:
    """Rows to train on and rows to score, laid out once for all settings."""

    def __init__(
        self,
        whole: Examples,
        rows: np.ndarray,
        held: np.ndarray,
        factors: np.ndarray,
        options: Options,
    ):
        self.region = Region(whole, rows, factors)
        self.queries = batch_of(scaled(whole.batch.matrix, held, factors))
        self.answers, self.weights = whole.targets[held], whole.costs[held]
        self.options = replace(options, most_steps=_TRIAL_STEPS_PER_ROW * max(len(rows), 256))
        kernel, examples = Kernel("rbf"), self.region.examples
        refuse_if_too_large(kernel, examples, options)
        self.sources = sources_of(kernel, examples.batch.matrix)
        self.pairs = pairing(examples.n_classes)
        self.last: tuple[Setting, np.ndarray, np.ndarray] | None = None

    def _start(self, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and slopes: the last ones, within the new bounds, if K is the same."""
        goals = self.pairs.goals(self.region.examples.targets)
        if self.last is None or self.last[0].gamma != setting.gamma:
            return np.zeros(goals.shape), goals
        before, coef, slopes = self.last
        share = setting.C / before.C if setting.C < before.C else 1.0
        return share * coef, goals - share * (goals - slopes)

    @np.errstate(all="ignore")
    def loss(self, setting: Setting, unit: float) -> float:
        self.sources.kernel, examples = self.region.problem(setting)
        pairs, options = self.pairs, replace(self.options, epsilon=setting.epsilon)
        coef, slopes = self._start(setting)
        self.last = setting, coef, slopes
        intercept = optimise(self.sources, examples, coef, slopes, options).intercept
        predictions = self._predict(coef, intercept)
        if pairs.n_classes:
            return self.weights @ (self.region.classes[predictions] != self.answers)
        return self.weights @ ((predictions - self.answers) / unit) ** 2

    def _predict(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """As a Machine would, without laying out its vectors anew."""
        pairs, held, parts = self.pairs, every(len(self.answers)), []
        listed = np.flatnonzero(coef.any(axis=1)).astype(np.int32)
        outputs = pairs.pairs(self.region.examples.targets[listed]) if pairs.n_pairs > 1 else None
        for part in spans(len(held), pairs.n_pairs):
            terms = coef[listed], outputs, pairs.n_pairs
            sums = self.sources.sums(listed, self.queries, held[part], *terms)
            if not np.isfinite(sums).all():
                raise NotFinite
            parts.append(pairs.predictions(sums.T + intercept))
        return np.concatenate(parts)


def _splits(
    whole: Examples, cells: list[np.ndarray], factors: np.ndarray, seed: int
) -> tuple[list[tuple[np.ndarray, np.ndarray]], float]:
    """Rows to train on and to hold out, from cells that have something to learn.

    Also what a distinct row weighs there, in whole steps of C's axis.
    """
    batch, targets, weights, _ = whole
    random = np.random.default_rng(seed)
    direction = random.standard_normal(batch.n_columns) * factors
    mixed = [rows for rows in cells if np.ptp(targets[rows])]
    chosen = [mixed[at] for at in random.permutation(len(mixed))[:TRIALS]]
    splits, row_weights = [], []
    for rows in chosen:
        # Folds go by a row's content, so that its copies cannot vouch for each other.
        X = batch.matrix[rows]
        projected = X @ direction if batch.sparse else np.vecdot(X, direction)
        distinct, codes = np.unique(projected, return_inverse=True)
        row_weights.append(weights[rows].sum() / len(distinct))
        folds = codes % _FOLDS
        for fold in range(min(TRIALS // len(chosen), _FOLDS)):
            if 0 < np.count_nonzero(held := folds == fold) < len(rows):
                splits.append((rows[~held], rows[held]))
    return splits, float(4 ** np.round(np.log2(np.median(row_weights or 1)) / 2))


def _descend(names: list[str], loss: Callable[[Place], float]) -> Place:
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


class Search(NamedTuple):
    examples: Examples  # whose costs are their weights
    factors: np.ndarray  # by column
    unit: float  # the targets' spread; 1 for classes
    options: Options

    def settle(self, given: Choice, cells: list[np.ndarray], seed: int, n_threads: int) -> Setting:
        examples, factors, unit, options = self
        names = [name for name in _AXES if getattr(given, name) is None]
        splits, row_weight = _splits(examples, cells, factors, seed) if names else ([], 1.0)
        options = replace(options, tol=_TRIAL_TOL * unit, polish=False)
        with np.errstate(all="ignore"):
            trials = [_Trial(examples, *split, factors, options) for split in splits]
        units = {"C": unit / row_weight, "gamma": 1.0, "epsilon": unit}

        def setting_at(place: Place) -> Setting:
            opened = {name: float(units[name] * _AXES[name][at]) for name, at in place.items()}
            return Setting(**given._asdict() | opened, relative="gamma" in place)

        def loss(place: Place) -> float:
            score = partial(_Trial.loss, setting=setting_at(place), unit=unit)
            return sum(map_jobs(score, trials, examples.batch, n_threads))

        return setting_at(_descend(names, loss))
