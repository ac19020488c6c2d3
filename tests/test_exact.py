"""`--exact` reaches the optimum that LinearSVC and LinearSVR find in memory."""

import numpy as np
import pytest
from file_helpers import make_rows, write_rows
from scipy import sparse

from hingeline import LinearSVC, LinearSVR, files
from hingeline.engine.dual import blocks


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize(
    ("n_classes", "options", "estimator"),
    [
        (2, {}, LinearSVC()),
        (2, {"loss_function": "hinge"}, LinearSVC(loss="hinge")),
        (3, {"l2": 1 / 40}, LinearSVC(C=0.01)),
        (3, {"l1": 1 / 400}, LinearSVC(penalty="l1", C=0.1)),
        (2, {"noconstant": True}, LinearSVC(fit_intercept=False)),
        (0, {}, LinearSVR()),
        (
            0,
            {"epsilon": 0.2, "loss_function": "squared_epsilon_insensitive"},
            LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
        ),
    ],
)
def test_the_optimum_on_sorted_and_unscaled_rows(
    here, request, monkeypatch, in_memory, n_classes, options, estimator
):
    if in_memory:
        monkeypatch.delattr(blocks, "fit")
    else:
        request.getfixturevalue("small_buffers")
        monkeypatch.delattr("hingeline.engine.dual.solve.fit")
    X, y = make_rows(4000, n_classes)
    X = X.toarray() * 10.0 ** np.linspace(-1, 4, 30) + 3000 * (np.arange(30) == 20)
    X, y = sparse.csr_array(X[np.argsort(y)]), np.sort(y)
    model = files.train(write_rows(here / "a.svm", X, y), exact=True, **options)
    monkeypatch.undo()

    def objective(scores, coef):
        Y = np.where(y[:, None] == np.unique(y)[-len(coef) :], 1, -1) if n_classes else y[:, None]
        scores = scores.reshape(Y.shape)
        excess = np.maximum(
            1 - Y * scores if n_classes else np.abs(Y - scores) - estimator.epsilon, 0
        )
        penalty = np.abs(coef).sum() if "l1" in options else (coef**2).sum() / 2
        return (estimator.C * (excess ** (1 + ("squared" in estimator.loss))).sum() + penalty) / (
            estimator.C * len(y)
        )

    estimator.set_params(tol=1e-7, max_iter=10_000).fit(X, y)
    coef = np.atleast_2d(estimator.coef_)
    reached = objective(model.decision_function(X), model.weights.coef)
    assert reached == pytest.approx(objective(X @ coef.T + estimator.intercept_, coef), rel=1e-3)
    assert model.summary["converged"] and model.summary["objective"] == pytest.approx(reached)


def test_a_harmless_sentinel_on_disk_is_no_reason_to_stop(here, small_buffers):
    X = np.random.default_rng(0).normal(size=(4000, 4))
    y = np.where(X[:, 0] + X[:, 1] / 2 > 0, 1, -1)
    X[:, 1], X[y.argmax(), 0] = X[::-1, 2], 1e7
    model = files.train(write_rows(here / "a.svm", sparse.csr_array(X), y), exact=True)
    assert model.weights.coef[0, 1] == pytest.approx(LinearSVC().fit(X, y).coef_[0, 0], rel=0.05)


def test_too_few_epochs_warn_and_training_can_go_on(here, small_buffers):
    path = write_rows(here / "a.svm", *make_rows(4000))
    with pytest.warns(UserWarning, match="short of the optimum"):
        model = files.train(path, exact=True, passes=2, holdout_period=4)
    assert model.summary["holdout_rows"] == 1000
    assert files.train(path, model=model).evaluate(path)["accuracy"] > 0.95
