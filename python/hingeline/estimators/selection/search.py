"""The search that SGDClassifierCV and SGDRegressorCV share: from fit's arguments to results."""

import copy
import warnings
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from hingeline._core import Batch, NotFinite
from hingeline.engine.compaction import without_repeated_columns, without_unused_columns
from hingeline.engine.dual.collinear import find_rotation, has_room_to_rotate
from hingeline.engine.dual.geometry import Survey, Targets, describe_targets
from hingeline.engine.limits import OutOfRange, check_range, check_square
from hingeline.engine.problem import Problem
from hingeline.engine.selection.alpha_grid import alpha_grid
from hingeline.engine.selection.folds import Bundle, bundle_folds
from hingeline.engine.selection.path import Outcome, PathSearch
from hingeline.engine.settings import Settings
from hingeline.estimators import randomness
from hingeline.estimators.inputs import read_outputs, read_rows, read_weights
from hingeline.estimators.selection.candidates import Parameters, tabulate, variants
from hingeline.estimators.selection.judges import Examination
from hingeline.estimators.selection.splits import list_splits, make_folds

_RANKING_SLACK = 3  # times tol: a held-out score settles before the objective does


class Search:
    """`model` has the parameters of the search, and `base` is the unfitted model to vary."""

    def __init__(self, model: Any, base: Any, X: Any, y: Any, sample_weight: Any, groups: Any):
        self.model, self.base, self.variants = model, base, variants(model)
        self.given = given = read_rows(base, X, reset=True)
        self.y = read_outputs(model, y, given.n_rows)
        self.weights = read_weights(sample_weight, given.n_rows)
        if groups is not None and (groups := np.asarray(groups)).shape[:1] != (given.n_rows,):
            raise ValueError(f"groups has the shape {groups.shape}, but X has {given.n_rows} rows.")
        # Each variant's objections to the parameters or to y come before any training.
        self.blanks = [self._blank(variant) for variant in self.variants]
        given.label(base._encode(self.y, given.n_rows), self.weights)
        self.batch, used = without_unused_columns(without_repeated_columns(given))
        X = X if hasattr(X, "shape") and not sparse.issparse(X) else given.matrix
        self.splits = list_splits(model, X, self.y, groups, given)
        self.examination = Examination(model.scoring, X, self.y, groups, self.batch, used)
        rows = np.arange(given.n_rows, dtype=np.int32)
        self.survey = Survey(self.batch, rows if self.weights is None else rows[self.weights > 0])
        self.seeds = randomness.draw_seeds(randomness.generator(model.random_state), 1)
        self.bundles: dict[bool, list[Bundle]] = {}

    def _blank(self, variant: Parameters) -> Any:
        """A model that knows its inputs and outputs, and has no weights."""
        self.base.set_params(**variant)._settings()
        batch = Batch(self.given.matrix, self.given.sparse)
        self.lanes = self.base._begin(batch, self.y, self.weights)
        self.base._settings_for(self.base._settings(), len(self.lanes))
        return copy.copy(self.base)

    def run(self) -> dict[str, Any]:
        """Return cv_results_."""
        try:
            check_range(self.batch)
            self._rotate()
            paths = [self._follow(*each) for each in zip(self.variants, self.blanks, strict=True)]
        except (NotFinite, OutOfRange) as error:
            self.base._explain(error, self.given)
        # As in GridSearchCV, alpha varies slowest.
        by_alpha = zip(*paths, strict=True)
        candidates, outcomes = zip(*chain.from_iterable(by_alpha), strict=True)
        results = tabulate(candidates, outcomes)
        if np.isnan(results["mean_test_score"]).all():
            raise ValueError(
                "scoring gave NaN for every candidate. A fold may lack a class, or be too small."
            )
        late = sum(outcome.finished and not outcome.converged for outcome in outcomes)
        if late and self.model.tol is not None:
            warnings.warn(
                f"{late} of {len(outcomes)} candidates reached max_iter before convergence in some "
                "fold. Consider increasing max_iter to improve their scores.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return results

    def _rotate(self) -> None:
        """As `fit` would, if every variant allows it."""
        if any(blank._settings().objective.thresholded for blank in self.blanks):
            return
        moments = self.survey.columns()[1]
        check_square("X", moments.square.sum())
        rotation = find_rotation(self.batch, self.survey.rows, moments)
        if rotation is not None and has_room_to_rotate(self.batch):
            self.batch = rotation.of_batch(self.batch)
            self.examination = replace(self.examination, batch=self.batch, rotation=rotation)

    def _follow(self, variant: Parameters, blank: Any) -> list[tuple[Parameters, Outcome]]:
        """Cross-validate one variant's alphas, and return them in the order given."""
        model, alphas = self.model, self._alphas(blank)
        path = [{"alpha": alpha} | variant for alpha in sorted(set(alphas), reverse=True)]
        coupled = blank._settings().objective.loss.couples_lanes
        if coupled not in self.bundles:
            folds = make_folds(blank, self.batch, self.lanes, self.y, self.splits)
            self.bundles[coupled] = bundle_folds(self.batch, folds)
        problem = Problem(self.batch, self.lanes, self.seeds)
        problem.n_threads = effective_n_jobs(model.n_jobs)
        settings = [self._settings(blank, candidate["alpha"]) for candidate in path]
        judge = self.examination.judge(blank, path)
        outcomes = PathSearch(problem, self.bundles[coupled], settings, judge, model.prune).run()
        found = {pair[0]["alpha"]: pair for pair in zip(path, outcomes, strict=True)}
        for candidate, outcome in found.values() if model.verbose else ():
            score, dropped = outcome.scores.mean(), "" if outcome.finished else ", dropped"
            print(f"-- {candidate}: score {score:.6g}, {outcome.n_epochs} epochs{dropped}")
        return [found[alpha] for alpha in alphas]

    def _settings(self, blank: Any, alpha: float) -> Settings:
        blank.alpha = alpha
        settings = blank._settings_for(blank._settings(), len(self.lanes))
        return replace(settings, tol=settings.tol and _RANKING_SLACK * settings.tol)

    def _alphas(self, blank: Any) -> list[float]:
        if np.ndim(self.model.alphas):
            return [float(alpha) for alpha in self.model.alphas]
        unit = self._settings(blank, 1.0).objective
        if hasattr(blank, "classes_"):  # as if the classes were even
            targets = Targets(*np.array([[1.0], [0.0], [1.0], [1.0]]))
        else:
            targets = describe_targets(self.batch, self.lanes, unit)
        return alpha_grid(self.survey, targets, unit, int(self.model.alphas))
