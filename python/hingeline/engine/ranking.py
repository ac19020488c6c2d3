"""Learning to order rows, from pairs that are sampled as indices and never built."""

import numpy as np
from scipy.stats import kendalltau

from hingeline._core import Batch
from hingeline.engine.adaptive import AdaptiveLearner, checked
from hingeline.engine.monitor import BestEpoch, Observer
from hingeline.engine.problem import Fit, Problem
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings

# How near the optimum SGD comes depends on the number of its pairs, not on that of the rows.
_FEWEST_PAIRS, _MOST_PAIRS_IN_AN_EPOCH = 2000, 1 << 18


def ranks(values: np.ndarray) -> np.ndarray:
    """How many distinct values are smaller than each."""
    return np.unique(values, return_inverse=True)[1]


def _starts_of_runs(values: np.ndarray) -> np.ndarray:
    """For each of some sorted values, the position of the first that equals it."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return starts.repeat(np.diff(starts, append=len(values)))


class Pairs:
    """The pairs of rows that share a query and differ in relevance. Both come as integer ranks."""

    def __init__(self, relevance: np.ndarray, query: np.ndarray):
        self.query, self.level = query, query * (relevance.max() + 1) + relevance
        short = self.level.astype(np.min_scalar_type(self.level.max()))  # for a radix sort
        self.rows = np.argsort(short, kind="stable").astype(np.int32)
        # In that order, a row outranks the rows from its query's first up to its own level's first.
        self.first = _starts_of_runs(query[self.rows])
        self.ends = (_starts_of_runs(short[self.rows]) - self.first).cumsum()
        self.count = int(self.ends[-1])
        self.per_pass = max(len(query), _FEWEST_PAIRS)

    def sample(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Rows of (better, worse), uniform over the pairs."""
        # Evenly spaced draws cover the pairs better than independent ones, and search faster.
        draws = ((np.arange(size) + random.random(size)) * (self.count / size)).astype(np.int64)
        draws = np.minimum(draws, self.count - 1)
        better = self.ends.searchsorted(draws, side="right")
        worse = self.first[better] + self.ends[better] - 1 - draws
        pairs = np.stack([self.rows[better], self.rows[worse]], axis=1)
        return pairs.take(random.permutation(size), axis=0)

    def concordance(self, scores: np.ndarray) -> float:
        """The share of pairs that the scores order rightly, a tie counting half."""

        def untied(values: np.ndarray) -> float:
            sizes = np.unique(values, return_counts=True)[1].astype(np.float64)
            return float(len(values) ** 2 - sizes @ sizes) / 2

        # Ranks that rise with the query make all pairs across queries concordant.
        order = self.query * len(scores) + ranks(scores)
        if not untied(order):
            return 0.5
        surplus = (
            kendalltau(self.level, order).statistic * (untied(self.level) * untied(order)) ** 0.5
        )
        return float(0.5 + (surplus - untied(self.query)) / (2 * self.count))


def fit(problem: Problem, pairs: Pairs, settings: Settings, observer: Observer | None) -> Fit:
    """Train until the objective, on one fixed sample of pairs, stalls."""
    batch, objective = checked(problem.batch), settings.objective
    random = np.random.default_rng(problem.seeds[0])
    size = min(pairs.per_pass, _MOST_PAIRS_IN_AN_EPOCH)
    judged = pairs.sample(size, random)
    listed, places = np.unique(judged, return_inverse=True)
    better, worse = places.reshape(size, 2).T
    sample = np.zeros_like(judged)  # which the batch reads in place
    paired = Batch(batch.matrix, batch.sparse).pair(sample)
    learner = AdaptiveLearner(objective, 1, batch.n_columns, batch.sparse)
    values: list[float] = []
    progress, converged = BestEpoch(), False
    while len(values) < settings.max_epochs and not converged:
        sample[:] = pairs.sample(size, random)
        learner.core.train(paired, problem.lanes, shuffle=False, seed=0, may_interrupt=True)
        weights = learner.weights()
        f, w = scores(batch, *weights, listed).ravel(), weights.coef[0]
        loss = objective.loss.apply("value", 1.0, f[better] - f[worse]).mean()
        values.append(float(loss + objective.l1 * np.abs(w).sum() + objective.l2 / 2 * (w @ w)))
        progress.offer(-np.log(max(values[-1], 1e-3)), weights)  # w = 0 costs about 1
        converged = settings.tol is not None and progress.stalled(settings.tol, settings.patience)
        if observer is not None and observer(values[-1], None, learner.weights):
            break
    history = {"objective": np.array(values)}
    return Fit(progress.weights or weights, len(values), converged, history, learner)
