"""Huge values in safely classified rows must not make a fit stop short of the optimum."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from strategies import CSR, DENSE

from hingeline import SGDClassifier


def with_sentinels(share):
    """The rows, and the same with a value that is just as safe but too small to matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = X[:, 0] / 3 + X[:, 1] + rng.normal(size=2000) / 2 > 0
    marked = np.arange(2000) < share * 2000
    mild, X[marked, 0] = X.copy(), 1e5
    mild[marked, 0] = 30
    return X, mild, y | marked


def objective(model):
    return model.history_["objective"][-1]


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(
    ("loss", "share"), [("log_loss", 0.1), ("hinge", 0.1), ("hinge", 0.3), ("squared_hinge", 0.6)]
)
def test_the_other_values_of_the_column_are_learnt(loss, share, layout):
    X, mild, y = with_sentinels(share)
    fits = [SGDClassifier(loss, random_state=0).fit(layout(rows), y) for rows in (X, mild)]
    assert objective(fits[0]) == pytest.approx(objective(fits[1]), rel=5e-3)


def test_a_fit_that_ends_before_the_finish_says_so():
    X, _, y = with_sentinels(0.3)
    with pytest.warns(ConvergenceWarning):
        SGDClassifier(max_iter=9, random_state=0).fit(X, y)
