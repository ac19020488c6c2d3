"""Learning to order rows, from pairs that are sampled as indices and never built."""

import numpy as np
from scipy.stats import kendalltau

from hingeline._core import Batch
from hingeline.engine.adaptive import AdaptiveLearner
from hingeline.engine.monitor import BestEpoch, Observer
from hingeline.engine.problem import Fit, Problem
from hingeline.engine.scoring import scores
from hingeline.engine.settings import Settings

_PAIRS_PER_ROW, _FEWEST_PAIRS, _MOST_PAIRS = 10, 2000, 1 << 21


class Pairs:
    """The pairs of rows that share a query and differ in relevance. Both come as integer ranks."""

    def __init__(self, relevance: np.ndarray, query: np.ndarray):
        self.query, self.level = query, query * (relevance.max() + 1) + relevance
        self.rows = np.argsort(self.level, kind="stable").astype(np.int32)
        # In that order, a row outranks the rows from its query's first up to its own level's first.
        queries, levels = query[self.rows], self.level[self.rows]
        self.first = queries.searchsorted(queries)
        self.n_below = levels.searchsorted(levels) - self.first
        self.count = int(self.n_below.sum())
        self.per_epoch = int(np.clip(_PAIRS_PER_ROW * len(query), _FEWEST_PAIRS, _MOST_PAIRS))

    def sample(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Rows of (better, worse), uniform over the pairs."""
        ends = self.n_below.cumsum()
        # Evenly spaced draws cover the pairs better than independent ones, and search faster.
        draws = ((np.arange(size) + random.random(size)) * (self.count / size)).astype(np.int64)
        draws = np.minimum(draws, self.count - 1)
        better = ends.searchsorted(draws, side="right")
        worse = self.first[better] + ends[better] - 1 - draws
        return self.rows[np.stack([better, worse], axis=1)[random.permutation(size)]]

    def concordance(self, scores: np.ndarray) -> float:
        """The share of pairs that the scores order rightly, a tie counting half."""

        def untied(values: np.ndarray) -> float:
            sizes = np.unique(values, return_counts=True)[1].astype(np.float64)
            return float(len(values) ** 2 - sizes @ sizes) / 2

        # Ranks that rise with the query make all pairs across queries concordant.
        ranks = self.query * len(scores) + np.unique(scores, return_inverse=True)[1]
        if not untied(ranks):
            return 0.5
        surplus = (
            kendalltau(self.level, ranks).statistic * (untied(self.level) * untied(ranks)) ** 0.5
        )
        return float(0.5 + (surplus - untied(self.query)) / (2 * self.count))


def fit(problem: Problem, pairs: Pairs, settings: Settings, observer: Observer | None) -> Fit:
    """Train until the objective, on one fixed sample of pairs, stalls."""
    batch, objective = problem.batch, settings.objective
    random = np.random.default_rng(problem.seeds[0])
    better, worse = pairs.sample(pairs.per_epoch, random).T
    learner = AdaptiveLearner(objective, 1, batch.n_columns, batch.sparse)
    values: list[float] = []
    progress, converged = BestEpoch(), False
    while len(values) < settings.max_epochs and not converged:
        sampled = Batch(batch.matrix, batch.sparse).pair(pairs.sample(pairs.per_epoch, random))
        learner = learner.update(sampled, problem.lanes, settings, None, 0)
        weights = learner.weights()
        f, w = scores(batch, *weights).ravel(), weights.coef[0]
        loss = objective.loss.apply("value", 1.0, f[better] - f[worse]).mean()
        values.append(float(loss + objective.l1 * np.abs(w).sum() + objective.l2 / 2 * (w @ w)))
        progress.offer(-np.log(max(values[-1], 1e-3)), weights)  # w = 0 costs about 1
        converged = settings.tol is not None and progress.stalled(settings.tol, settings.patience)
        if observer is not None and observer(values[-1], None, learner.weights):
            break
    return Fit(
        progress.weights or weights,
        len(values),
        converged,
        {"objective": np.array(values)},
        learner,
    )
