"""Whatever is done to a model, in any order: no crash, and no change after an error."""

import copy
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from models import fitted_state
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import is_classifier
from strategies import LAYOUTS, make_rows, make_targets

import hingeline

NAMES = ["SGDClassifier", "SGDRegressor", "SGDOneClassSVM", "Perceptron", "LinearSVC", "SVC"]
PARAMETERS = {
    "alpha": [1e-4, 0.1, -1],
    "C": [0.1, 3.0, 0],
    "penalty": ["l1", "l2", "elasticnet", None, "l3"],
    "learning_rate": ["auto", "optimal", "constant", [0.1, 0.01]],
    "loss": ["hinge", "log_loss", "multinomial", "squared_hinge", "huber", "squared_error"],
    "fit_intercept": [True, False],
    "average": [False, True, 20],
    "positive": [True, False],
    "warm_start": [True, False],
    "early_stopping": [True, False],
    "class_weight": [None, "balanced", {0: 2.0}],
    "interactions": [None, 2],
    "hidden_units": [0, 3],
    "kernel": ["rbf", "linear"],
    "n_jobs": [None, 2],
}
FAULTS = {
    "nan": lambda X, y: (np.where(X.max() == X, np.nan, X), y),
    "infinite": lambda X, y: (np.where(X.max() == X, np.inf, X), y),
    "huge": lambda X, y: (X * 1e30, y),
    "narrow": lambda X, y: (X[:, :2], y),
    "short": lambda X, y: (X, y[1:]),
    "empty": lambda X, y: (X[:0], y[:0]),
    "unlabelled": lambda X, y: (X, np.where(y == y[-1], np.nan, y)),
}
is_fitted = precondition(lambda self: hasattr(self.model, "n_features_in_"))


def plain(state):
    return {
        name: pickle.dumps(v.toarray() if sparse.issparse(v) else v) for name, v in state.items()
    }


class Session(RuleBasedStateMachine):
    """`twin` gets only the calls that succeed, and is never pickled or saved."""

    @initialize(name=st.sampled_from(NAMES))
    def begin(self, name):
        self.model = getattr(hingeline, name)(random_state=0, max_iter=20)
        self.twin = copy.deepcopy(self.model)

    def attempt(self, call):
        before = plain(fitted_state(self.model))
        with warnings.catch_warnings(action="ignore"):
            try:
                call(self.model)
            except ValueError:
                assert plain(fitted_state(self.model)) == before
            else:
                call(self.twin)

    @rule(
        method=st.sampled_from(["fit", "partial_fit", "partial_fit"]),
        layout=st.sampled_from(LAYOUTS),
        n_rows=st.sampled_from([40, 1, 12]),
        n_classes=st.sampled_from([2, 3]),
        fault=st.none() | st.sampled_from(list(FAULTS)),
    )
    def train(self, method, layout, n_rows, n_classes, fault):
        classifies, X = is_classifier(self.model), make_rows(40, 4, 0.8, n_rows)
        X, y = X[:n_rows], make_targets(X, n_classes if classifies else None)[:n_rows]
        X, y = FAULTS[fault](X, y) if fault else (X, y)
        extra = {"classes": range(n_classes)} if classifies and method != "fit" else {}
        if hasattr(self.model, method):
            self.attempt(lambda model: getattr(model, method)(layout(X), y, **extra))

    @rule(data=st.data())
    def set_params(self, data):
        name = data.draw(st.sampled_from(sorted(PARAMETERS.keys() & self.model.get_params())))
        change = {name: data.draw(st.sampled_from(PARAMETERS[name]))}
        self.model.set_params(**change), self.twin.set_params(**change)

    @is_fitted
    @rule(method=st.sampled_from(["sparsify", "densify"]))
    def change_storage(self, method):
        if hasattr(self.model, method):
            self.attempt(lambda model: getattr(model, method)())

    @rule()
    def pickle(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            hingeline.save(self.model, path := Path(folder, "model"))
            self.model = hingeline.load(path)

    @invariant()
    def answers_as_its_twin(self):
        assert hasattr(self.model, "n_features_in_") == hasattr(self.twin, "n_features_in_")
        if hasattr(self.model, "n_features_in_"):
            X = make_rows(5, self.model.n_features_in_)
            method = "decision_function" if hasattr(self.model, "decision_function") else "predict"
            ours, theirs = (getattr(model, method)(X) for model in (self.model, self.twin))
            assert np.isfinite(ours).all()
            assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


TestSession = Session.TestCase
TestSession.settings = settings(max_examples=4 * settings().max_examples, stateful_step_count=25)
