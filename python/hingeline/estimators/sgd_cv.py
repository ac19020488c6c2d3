"""SGDClassifierCV and SGDRegressorCV."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline.engine import probabilities
from hingeline.engine.losses import REGRESSION_LOSSES
from hingeline.estimators.docstrings import INPUT_ATTRIBUTES, with_sections
from hingeline.estimators.judges import accepted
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
from hingeline.estimators.search import Search
from hingeline.estimators.sgd_classifier import SGDClassifier
from hingeline.estimators.sgd_regressor import SGDRegressor
from hingeline.io.soundness import require

_SPLITS = Allowed(
    "a splitter or an iterable of splits",
    lambda v: not isinstance(v, (str, type)) and (hasattr(v, "split") or np.iterable(v)),
)
_SCORER = Allowed(
    "the name of one scorer or a callable",
    lambda v: v in get_scorer_names() if isinstance(v, str) else callable(v),
)
_RULES = {
    "alphas": integer(2, 10_000) | list_of(POSITIVE),
    "l1_ratios": NONE | list_of(between(0, 1, "[]")),
    "epsilons": NONE | list_of(NON_NEGATIVE),
    "cv": NONE | integer(2) | _SPLITS,
    "scoring": NONE | _SCORER,
    "prune": BOOLEAN,
    "penalty": one_of("l2", "l1", "elasticnet"),
}
# The perceptron's optimum is w = 0 under any alpha.
_CLASSIFIER_LOSS = one_of(*(loss for loss in SGDClassifier._losses if loss != "perceptron"))
_REGRESSOR_LOSS = one_of(*REGRESSION_LOSSES)

_ENTRIES = {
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
_ATTRIBUTES = (
    *(name for name in _ENTRIES if name.endswith("_")),
    "coef_",
    "intercept_",
    *INPUT_ATTRIBUTES,
)


def _of_the_best(name: str) -> Any:
    return property(lambda self: getattr(self._best, name))


class SearchedModel(BaseEstimator):
    _base: ClassVar[Any]
    scoring: Any
    coef_ = _of_the_best("coef_")
    intercept_ = _of_the_best("intercept_")
    n_iter_ = _of_the_best("n_iter_")
    n_features_in_ = _of_the_best("n_features_in_")
    feature_names_in_ = _of_the_best("feature_names_in_")

    @property
    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _unfitted(self, **chosen: Any) -> Any:
        names = inspect.signature(self._base).parameters.keys() - {"verbose"}
        shared = {name: value for name, value in self.get_params(False).items() if name in names}
        return self._base(**shared | chosen)

    @with_sections((), _ENTRIES)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Cross-validate the candidates, and fit the best to all the rows."""
        rules, read_values = rules_of(self.__class__)  # type: ignore[arg-type]
        check_parameters(type(self).__name__, rules, read_values(self))
        search = Search(self, self._unfitted(), X, y, sample_weight, groups)
        results = search.run()
        best = int(results["rank_test_score"].argmin())
        chosen, y, weights, n_splits = (
            results["params"][best],
            search.y,
            search.weights,
            len(search.splits),
        )
        del search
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


@with_sections(
    (*_ATTRIBUTES, "classes_"),
    _ENTRIES | {"loss": 'str\nAs in `SGDClassifier`, but not "perceptron".'},
)
class SGDClassifierCV(ClassifierMixin, SearchedModel):
    """An SGDClassifier that chooses alpha by cross-validation, for the price of a few fits."""

    _base = SGDClassifier
    _rules: ClassVar = _RULES | {
        "loss": _CLASSIFIER_LOSS,
        "losses": NONE | list_of(_CLASSIFIER_LOSS),
    }
    classes_ = _of_the_best("classes_")
    score = SearchedModel.score

    def __init__(
        self,
        loss: str = "hinge",
        *,
        alphas: Any = 10,
        l1_ratios: Any = None,
        losses: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        prune: bool = True,
        penalty: str = "l2",
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        average: bool | int = False,
        positive: bool = False,
    ):
        self.loss = loss
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.losses = losses
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.prune = prune
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.average = average
        self.positive = positive

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row with the best model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._best.decision_function(X)

    def _gives_probabilities(self) -> bool:
        """Before fit, whether any candidate does."""
        if self.__sklearn_is_fitted__():
            return self.best_estimator_._gives_probabilities()
        losses = [self.loss] if self.losses is None else self.losses
        return any(loss in probabilities.LOSSES for loss in losses)

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The best model's probabilities, if its loss gives any.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._best.predict_proba(X)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        logarithms : ndarray of shape (n_samples, n_classes)
        """
        return self._best.predict_log_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@with_sections(_ATTRIBUTES, _ENTRIES | {"loss": "str\nAs in `SGDRegressor`."})
class SGDRegressorCV(RegressorMixin, SearchedModel):
    """An SGDRegressor that chooses alpha by cross-validation, for the price of a few fits."""

    _base = SGDRegressor
    _rules: ClassVar = _RULES | {"loss": _REGRESSOR_LOSS, "losses": NONE | list_of(_REGRESSOR_LOSS)}
    score = SearchedModel.score

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        alphas: Any = 10,
        l1_ratios: Any = None,
        losses: Any = None,
        epsilons: Any = None,
        cv: Any = None,
        scoring: Any = None,
        prune: bool = True,
        penalty: str = "l2",
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        n_iter_no_change: int = 5,
        average: bool | int = False,
        positive: bool = False,
        quantile: float = 0.5,
    ):
        self.loss = loss
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.losses = losses
        self.epsilons = epsilons
        self.cv = cv
        self.scoring = scoring
        self.prune = prune
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.average = average
        self.positive = positive
        self.quantile = quantile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
