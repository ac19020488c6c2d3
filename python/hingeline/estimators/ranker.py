"""SGDRanker."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import assert_all_finite, column_or_1d

from hingeline._core import Batch
from hingeline.engine import ranking
from hingeline.engine.losses import make_loss
from hingeline.engine.monitor import Observer, Validation
from hingeline.engine.problem import Fit, Problem, Weights, make_lanes
from hingeline.engine.settings import Settings
from hingeline.estimators.docstrings import documented
from hingeline.estimators.inputs import finite_doubles, read_outputs
from hingeline.estimators.online import OnlineModel, penalised
from hingeline.estimators.parameters import one_of
from hingeline.estimators.training import Data

_ONE_LANE = make_lanes(range(1))
_RELEVANCE = "array-like of shape (n_samples,)\nRelevance of each row: higher should rank first."


@documented(
    loss='"hinge" or "log_loss"\nThe loss of the score difference of a pair.',
    max_iter="int\nMost epochs in `fit`. Each samples a pair per row, from 2,000 to 262,144.",
    tol="float or None\nRelative gain in the objective below which an epoch has stalled.",
    n_iter_no_change="int\nStalled epochs in a row that end `fit`.",
    random_state="int, RandomState or None\nSeeds the sampling of pairs.",
)
class SGDRanker(OnlineModel):
    """A linear model that orders rows, trained on sampled pairs (Sculley 2009).

    It minimises ``mean L(w.x_i - w.x_j) + alpha R(w)`` over the pairs of rows of one query with
    ``y_i > y_j``. Without queries and with two classes, that is a bound on one minus the ROC AUC.
    """

    _flat_coef = True
    _rules: ClassVar = {"loss": one_of("hinge", "log_loss")}
    shuffle = True

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        positive: bool = False,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        verbose: int = 0,
        random_state: Any = None,
    ):
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.positive = positive
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.verbose = verbose
        self.random_state = random_state

    def _make_settings(self) -> Settings:
        objective = penalised(
            make_loss(self.loss),
            self.penalty,
            self.alpha,
            self.l1_ratio,
            fit_intercept=False,
            positive=self.positive,
        )
        return self._sgd_settings(objective, "auto")

    @documented(y=_RELEVANCE)
    def fit(self, X: Any, y: Any, qid: Any = None) -> Self:
        """Train afresh."""
        return self._fit(Data(X, y, qid=qid))

    @documented(y=_RELEVANCE)
    def partial_fit(self, X: Any, y: Any, qid: Any = None) -> Self:
        """Train on a sampled pair for each row of a batch. One without pairs changes nothing."""
        return self._partial_fit(X, y, qid, None)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row. Only the order of the scores has a meaning.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self._scores(X).ravel()

    def predict(self, X: Any) -> np.ndarray:
        """The same as `decision_function`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self.decision_function(X)

    def score(self, X: Any, y: Any, qid: Any = None) -> float:
        """The share of pairs in the right order, a tie counting half: for two classes, ROC AUC.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        qid : array-like of shape (n_samples,) or None, default=None

        Returns
        -------
        share : float
        """
        scores = self.decision_function(X)
        return self._pairs(y, qid, len(scores), required=True).concordance(scores)

    def _pairs(self, y: Any, qid: Any, n_rows: int, required: bool) -> ranking.Pairs:
        y = finite_doubles(column_or_1d(read_outputs(self, y, n_rows)), "y")
        qid = np.zeros(n_rows, bool) if qid is None else np.asarray(qid)
        if qid.shape != (n_rows,):
            raise ValueError(f"qid has the shape {qid.shape}, but X has {n_rows} rows.")
        assert_all_finite(qid, input_name="qid")
        pairs = ranking.Pairs(ranking.ranks(y), ranking.ranks(qid))
        if required and not pairs.count:
            raise ValueError("There is no pair to order: within each query, y has only one class.")
        return pairs

    def _begin(self, batch: Batch, y: Any, weights: np.ndarray | None) -> np.ndarray:
        return _ONE_LANE

    def _solve(
        self,
        data: Data,
        problem: Problem,
        settings: Settings,
        validation: Validation | None,
        observer: Observer | None,
    ) -> Fit:
        pairs = self._pairs(data.y, data.qid, problem.batch.n_rows, required=True)
        return ranking.fit(problem, pairs, settings, observer)

    def _continue(
        self, batch: Batch, y: Any, weights: np.ndarray | None, qid: Any, first: bool
    ) -> np.ndarray | None:
        pairs = self._pairs(y, qid, batch.n_rows, required=first)
        if not pairs.count:
            return None
        random = np.random.default_rng([int(self._draw(1)[0]), 0 if first else int(self.t_)])
        batch.pair(pairs.sample(min(pairs.count, pairs.per_pass), random))
        return _ONE_LANE

    def _attributes(self, weights: Weights) -> dict[str, Any]:
        return {"coef_": self._shaped(weights.coef)}

    def _intercept(self) -> Any:
        return np.zeros(1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
