"""What SGDClassifierCV and SGDRegressorCV share: a search in `fit`, and then its best model."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.docstrings import INPUT_ATTRIBUTES, with_sections
from hingeline.estimators.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Allowed,
    between,
    check_parameters,
    integer,
    list_of,
    one_of,
    rules_of,
)
from hingeline.estimators.selection.judges import accepted
from hingeline.estimators.selection.search import Search
from hingeline.io.soundness import require

_SPLITS = Allowed(
    "a splitter or an iterable of splits",
    lambda v: not isinstance(v, (str, type)) and (hasattr(v, "split") or np.iterable(v)),
)
_SCORER = Allowed(
    "the name of one scorer or a callable",
    lambda v: v in get_scorer_names() if isinstance(v, str) else callable(v),
)
RULES = {
    "alphas": integer(2, 10_000) | list_of(POSITIVE),
    "l1_ratios": NONE | list_of(between(0, 1, "[]")),
    "epsilons": NONE | list_of(NON_NEGATIVE),
    "cv": NONE | integer(2) | _SPLITS,
    "scoring": NONE | _SCORER,
    "prune": BOOLEAN,
    "penalty": one_of("l2", "l1", "elasticnet"),
}

ENTRIES = {
    "alphas": "int or list of float\nThe values of `alpha` to try, or how many to spread over a "
    "range that suits the data.",
    "l1_ratios": "list of float or None\nValues to try instead of `l1_ratio`, in an elastic net.",
    "losses": "list of str or None\nValues to try instead of `loss`.",
    "epsilons": "list of float or None\nValues to try instead of `epsilon`, for the losses that "
    "have one.",
    "cv": "int, splitter, iterable or None\nThe folds, as in `GridSearchCV`; None is 5.",
    "scoring": "str, callable or None\nOne scorer, as in `GridSearchCV`; None is accuracy or R2.",
    "prune": "bool\nDrop an alpha that clearly overfits, and all smaller ones.",
    "penalty": '"l2", "l1" or "elasticnet"\nThe regulariser.',
    "max_iter": "int\nMost epochs for any one model.",
    "tol": "float or None\nThe relative excess over its optimum at which the last fit stops. The "
    "folds stop at three times that. None runs `max_iter` epochs.",
    "n_iter_no_change": "int\nEach one above 5 asks the test of optimality to hold for one more "
    "epoch.",
    "n_jobs": "int or None\nThreads that share the folds and candidates; -1 means all cores.",
    "random_state": "int, RandomState or None\nSeeds the row order, and not the folds.",
    "verbose": "int\nPrint a line for each candidate.",
    "y": "array-like of shape (n_samples,) or (n_samples, n_outputs)\nLabels or targets; 2-D means "
    "multilabel or multi-output.",
    "sample_weight": "array-like of shape (n_samples,), float or None\nWeight of each row, in "
    "training and, if the scorer takes weights, in scoring.",
    "groups": "array-like of shape (n_samples,) or None\nFor the splitter, and for a scorer that "
    "has such a parameter.",
    "alpha_": "float\nThe best `alpha`.",
    "best_params_": "dict\nThe best candidate.",
    "best_score_": "float\nIts mean score on the held-out rows.",
    "best_index_": "int\nIts position in `cv_results_`.",
    "best_estimator_": "estimator\nThe best candidate fitted to all the rows, which predicts.",
    "cv_results_": "dict\nAs `GridSearchCV`'s, without times. \"n_iter\" has each candidate's most "
    'epochs in any fold. One that is "dropped" has the scores that it had reached, or NaN.',
    "n_splits_": "int\nNumber of folds.",
    "n_iter_": "int\nEpochs of the last fit.",
}
ATTRIBUTES = (
    *(name for name in ENTRIES if name.endswith("_")),
    "coef_",
    "intercept_",
    *INPUT_ATTRIBUTES,
)


def of_the_best(name: str) -> Any:
    return property(lambda self: getattr(self._best, name))


class SearchedModel(BaseEstimator):
    _base: ClassVar[Any]
    scoring: Any
    coef_ = of_the_best("coef_")
    intercept_ = of_the_best("intercept_")
    n_iter_ = of_the_best("n_iter_")
    n_features_in_ = of_the_best("n_features_in_")
    feature_names_in_ = of_the_best("feature_names_in_")

    @property
    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _unfitted(self, **chosen: Any) -> Any:
        names = inspect.signature(self._base).parameters.keys() - {"verbose"}
        shared = {name: value for name, value in self.get_params(False).items() if name in names}
        return self._base(**shared | chosen)

    @with_sections((), ENTRIES)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Cross-validate the candidates, and fit the best to all the rows."""
        rules, read_values = rules_of(self.__class__)  # type: ignore[arg-type]
        check_parameters(type(self).__name__, rules, read_values(self))
        search = Search(self, self._unfitted(), X, y, sample_weight, groups)
        results = search.run()
        best = int(results["rank_test_score"].argmin())
        chosen = results["params"][best]
        y, weights, n_splits = search.y, search.weights, len(search.splits)
        del search  # with its copies of X, before the last fit makes its own
        self.best_estimator_ = self._unfitted(**chosen).fit(X, y, sample_weight=weights)
        self.cv_results_, self.best_index_, self.n_splits_ = results, best, n_splits
        self.best_params_, self.alpha_ = dict(chosen), chosen["alpha"]
        self.best_score_ = float(results["mean_test_score"][best])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict with the best model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return self._best.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the best model as the search did, by `scoring`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,) or None, default=None

        Returns
        -------
        score : float
        """
        if self.scoring is None:
            return self._best.score(X, y, sample_weight)
        scorer = check_scoring(self._best, self.scoring)
        return scorer(self._best, X, y, **accepted(scorer, {"sample_weight": sample_weight}))

    def to_sklearn(self) -> BaseEstimator:
        """Copy the best model into a class of scikit-learn's that predicts alike.

        Returns
        -------
        model : estimator
        """
        return self._best.to_sklearn()

    def _restore_state(self, state: dict[str, Any]) -> None:
        if any(name.endswith("_") for name in vars(self)):
            best: Any = vars(self).get("best_estimator_")
            fitted = type(best) is self._base and best.__sklearn_is_fitted__()
            require(fitted, f"best_estimator_ must be a fitted {self._base.__name__}")

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
