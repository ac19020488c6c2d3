"""Cross-validates a path of ever weaker penalties, and gives it up once it overfits.

Held-out labels decide here which lanes go on training, and never what a lane learns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from hingeline._core import Batch
from hingeline.engine.dual import solve
from hingeline.engine.dual.solve import GroupRun
from hingeline.engine.problem import Problem, Weights
from hingeline.engine.selection.folds import Bundle, Fold, Group, lane_capacity, plan_groups
from hingeline.engine.settings import Settings
from hingeline.engine.threads import map_jobs

_CONFIDENCE = 0.975
_CATCHING_UP = 2  # an unfinished candidate is credited with so many times its last gain
FEWEST_ENTRIES_TO_PRUNE = 1 << 16  # below this, judging an epoch costs more than running it

# Scores models on rows of the batch; higher is better. Takes their positions on the path, their
# weights as models x outputs (x columns), and the rows.
Judge = Callable[[Sequence[int], Weights, np.ndarray], np.ndarray]


@dataclass
class Outcome:
    """Of one candidate."""

    scores: np.ndarray  # by fold; NaN if it was dropped on account of another
    n_epochs: int = 0
    finished: bool = False
    converged: bool = True


@dataclass
class Leader:
    """The best finished candidate so far."""

    position: int
    weights: Weights  # folds x outputs (x columns)
    training_scores: np.ndarray | None = None


class PathSearch:
    """Trains the path in waves of as many candidates as can share a read of the rows.

    A candidate's `position` is on the path, and `at` in its wave.
    """

    def __init__(
        self,
        problem: Problem,
        bundles: list[Bundle],
        path: Sequence[Settings],
        judge: Judge,
        prune: bool,
    ):
        self.problem, self.bundles, self.path, self.judge = problem, bundles, path, judge
        self.folds = sorted((f for b in bundles for f in b.folds), key=lambda fold: fold.number)
        self.outcomes = [Outcome(np.full(len(self.folds), np.nan)) for _ in path]
        large = problem.batch.n_entries >= FEWEST_ENTRIES_TO_PRUNE
        self.prune = prune and large and len(self.folds) > 1
        self.leader: Leader | None = None
        self.end = len(path)  # no candidate from here on needs more training
        self.watched: tuple[int, np.ndarray] | None = None  # a position, and its last scores

    def run(self) -> list[Outcome]:
        widest = max(bundle.n_lanes for bundle in self.bundles)
        size = max(lane_capacity(self.problem.batch) // widest, 1)
        if self.path[0].objective.loss.couples_lanes:
            size = 1
        for first in range(0, len(self.path), size):
            if first < self.end:
                self._train(range(first, min(first + size, len(self.path))))
        return self.outcomes

    def _train(self, wave: range) -> None:
        problem, seed = self.problem, int(self.problem.seeds[0])
        candidates, n_threads = [self.path[c] for c in wave], problem.n_threads
        groups = [
            group
            for bundle in self.bundles
            for group in plan_groups(bundle, candidates, seed, -(-n_threads // len(self.bundles)))
        ]
        shape = len(wave), len(self.folds), len(problem.lanes)
        weights = Weights(np.empty((*shape, problem.batch.n_columns)), np.empty(shape))
        shifts = list(_shifts(groups))
        # Lanes that L2 alone holds are done in a few epochs, which are not worth judging.
        slow = any(group.geometry.moments is not None for group in groups)
        for shift in shifts:
            self._train_in_step(
                shift, wave, weights, racing=self.prune and slow and len(shifts) == 1
            )
        self._settle(wave, weights, np.zeros(len(wave), bool))

    def _train_in_step(
        self, groups: list[Group], wave: range, weights: Weights, racing: bool
    ) -> None:
        runs = [(group.begin(), group.places) for group in groups]
        epochs, next_review = np.zeros(len(wave), int), 1

        def unfinished() -> np.ndarray:
            mask = np.zeros(len(wave), bool)
            for run, (candidate, _, _) in runs:
                mask[candidate[run.solver.lane.active > 0]] = True
            return mask

        def collect() -> None:
            for run, places in runs:
                weights.coef[places] = run.solver.coef
                weights.intercept[places] = run.solver.intercept()

        while going := [run for run, _ in runs if not run.finished]:
            epochs += unfinished()
            map_jobs(GroupRun.advance, going, self.problem.batch, self.problem.n_threads)
            if racing and epochs.max() == next_review and (busy := unfinished()).any():
                next_review = max(next_review + 1, next_review * 3 // 2)
                if len(going[0].objectives) < self.path[0].max_epochs:
                    collect()
                    self._settle(wave, weights, busy)
                    self._review(wave, weights, int(busy.argmax()))
                for run, (candidate, _, _) in runs:
                    run.solver.lane.active[wave.start + candidate >= self.end] = 0
        collect()
        for position, n_epochs, busy in zip(wave, epochs.tolist(), unfinished(), strict=True):
            outcome = self.outcomes[position]
            outcome.n_epochs = max(outcome.n_epochs, n_epochs)
            outcome.converged &= not busy

    def _settle(self, wave: range, weights: Weights, busy: np.ndarray) -> None:
        """Score the candidates that have newly finished."""
        new = [
            at
            for at, position in enumerate(wave)
            if not (busy[at] or self.outcomes[position].finished or position >= self.end)
        ]
        if not new:
            return
        positions = [wave[at] for at in new]
        chosen = Weights(*(part[new] for part in weights))
        by_candidate = self._score(positions, chosen, lambda fold: fold.held_out)
        for at, position, scores in zip(new, positions, by_candidate, strict=True):
            self.outcomes[position].scores, self.outcomes[position].finished = scores, True
            own, leader = Weights(weights.coef[at], weights.intercept[at]), self.leader
            best = -np.inf if leader is None else self.outcomes[leader.position].scores.mean()
            if scores.mean() >= best:
                self.leader = Leader(position, own)
            elif position + 1 < self.end and self._overfits(position, own, scores):
                self.end = position + 1

    def _review(self, wave: range, weights: Weights, at: int) -> None:
        """End the path at its strongest unfinished candidate, if that overfits already."""
        position, own = wave[at], Weights(weights.coef[at], weights.intercept[at])
        if self.leader is None or position >= self.end:
            return
        scores = self._score_one(position, own, lambda fold: fold.held_out)
        before, self.watched = self.watched, (position, scores)
        if before is not None and before[0] == position:
            credit = _CATCHING_UP * max((scores - before[1]).mean(), 0)
            if self._overfits(position, own, scores + credit):
                self.end, self.outcomes[position].scores = position, scores

    def _overfits(self, position: int, weights: Weights, scores: np.ndarray) -> bool:
        """Is it clearly behind a stronger penalty on held-out rows, yet ahead on its own?"""
        leader = self.leader
        if not self.prune or leader is None or leader.position > position:
            return False
        if not _clearly_above(self.outcomes[leader.position].scores, scores):
            return False
        if leader.training_scores is None:
            leader.training_scores = self._score_one(leader.position, leader.weights, self._sample)
        training_scores = self._score_one(position, weights, self._sample)
        return _clearly_above(training_scores, leader.training_scores)

    def _sample(self, fold: Fold) -> np.ndarray:
        return _training_sample(self.problem.batch, fold)

    def _score(
        self, positions: list[int], weights: Weights, rows: Callable[[Fold], np.ndarray]
    ) -> np.ndarray:
        """Candidates by folds."""
        by_fold = [
            self.judge(positions, Weights(*(part[:, fold.number] for part in weights)), rows(fold))
            for fold in self.folds
        ]
        return np.stack(by_fold, axis=1)

    def _score_one(
        self, position: int, weights: Weights, rows: Callable[[Fold], np.ndarray]
    ) -> np.ndarray:
        return self._score([position], Weights(*(part[None] for part in weights)), rows)[0]


def _shifts(groups: list[Group]) -> Iterator[list[Group]]:
    """As many groups at a time as fit in memory."""
    shift: list[Group] = []
    size = 0
    for group in groups:
        if shift and size + group.n_bytes > solve.LANE_MEMORY:
            yield shift
            shift, size = [], 0
        shift.append(group)
        size += group.n_bytes
    yield shift


def _clearly_above(scores: np.ndarray, others: np.ndarray) -> bool:
    """By a paired t-test over the folds."""
    with np.errstate(invalid="ignore"):
        leads = scores - others
        error = leads.std(ddof=1) / np.sqrt(len(leads))
    return bool(leads.mean() > stdtrit(len(leads) - 1, _CONFIDENCE) * error)


def _training_sample(batch: Batch, fold: Fold) -> np.ndarray:
    """About as many rows as are held out, and every class, which some scorers insist on."""
    sample = fold.rows[:: max(len(fold.rows) // len(fold.held_out), 1)]
    if batch.targets.dtype != np.int32:
        return sample.copy()
    by_class = np.full(batch.targets.max() + 1, -1, np.int32)
    by_class[batch.targets[fold.rows]] = fold.rows
    by_class[batch.targets[sample]] = -1
    return np.append(sample, by_class[by_class >= 0])
