"""What fit gets right where scikit-learn's does not.

Averaging under L1, the weighted objective with true norms, and repeated CSR entries are held to
the reference in test_scheduled_kernel.py.
"""

import numpy as np
import pytest
from models import SUPERVISED, TASKS, assert_same_model, classifier, regressor, scheduled, stream
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from reference import scheduled_sgd
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from strategies import CSR, make_rows, make_targets

X = make_rows(300)
y, labels = make_targets(X), make_targets(X, 2)
UNTIL_CONVERGED = {"tol": 1e-3, "max_iter": 1000}


@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
def test_averaging_under_l1_keeps_a_good_fit(penalty):
    model = regressor(penalty=penalty, alpha=0.02, l1_ratio=0.8, average=True, max_iter=50)
    assert model.fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize(
    ("model", "targets", "splitter"),
    [
        (regressor(alpha=0.05), y, ShuffleSplit),
        (classifier(alpha=0.05), labels, StratifiedShuffleSplit),
        (classifier(loss="log_loss"), labels, StratifiedShuffleSplit),
    ],
    ids=["shrunk-regression", "shrunk-hinge", "log-loss"],
)
def test_early_stopping_scores_the_model_that_it_returns(model, targets, splitter):
    model.set_params(early_stopping=True, validation_fraction=0.3, **UNTIL_CONVERGED)
    model.fit(X, targets)
    _, held_out = next(splitter(1, test_size=0.3, random_state=0).split(X, targets))
    score = model.score(X[held_out], targets[held_out])
    assert model.history_["validation_score"][-1] == pytest.approx(score, abs=1e-12)
    assert score > 0.9


@pytest.mark.parametrize("task", SUPERVISED, ids=str)
def test_early_stopping_works_for_every_seed_when_most_weights_are_zero(task):
    weights = 1.0 * (np.arange(len(X)) % 30 == 0)
    for seed in range(10):
        model = task.model(early_stopping=True, random_state=seed, max_iter=10)
        model.fit(X, task.targets(X), sample_weight=weights)
        assert np.isfinite(model.history_["validation_score"]).all()
        assert model.score(X, task.targets(X)) > 0.3


def test_a_class_that_stops_before_averaging_begins_reports_its_plain_weights():
    classes = make_targets(X, 3)
    plain = classifier(**UNTIL_CONVERGED).fit(X, classes)
    last_epoch = (plain.n_iter_ - 1) * len(X) + 1
    late = classifier(average=last_epoch, **UNTIL_CONVERGED).fit(X, classes)
    unaveraged = np.isclose(late.coef_, plain.coef_, 1e-12, 0).all(axis=1)
    assert 0 < unaveraged.sum() < 3
    assert late.coef_.all()


def test_held_out_rows_do_not_bring_averaging_forward():
    late, plain = (regressor(early_stopping=True, average=k).fit(X, y) for k in (850, False))
    assert late.t_ > 850
    assert_same_model(late, plain, 1e-12)


def test_rows_of_weight_zero_do_not_steer_stopping():
    weights = np.arange(len(X)) % 2
    clean, spoilt = (
        regressor(**UNTIL_CONVERGED).fit(X, targets, sample_weight=weights)
        for targets in (y, np.where(weights, y, 100 * y))
    )
    assert_array_equal(spoilt.history_["objective"], clean.history_["objective"])


def test_class_weights_weigh_the_objective():
    by_class = classifier(class_weight={0: 3}).fit(X, labels)
    by_row = classifier().fit(X, labels, sample_weight=3 - 2 * labels)
    assert_allclose(by_class.history_["objective"], by_row.history_["objective"], 1e-12)


def test_the_sparse_objective_counts_weights_outside_the_row():
    rows = np.pad(X, [(0, 0), (0, 1)])
    model = regressor(alpha=0.5, learning_rate="constant", eta0=1e-12, max_iter=1)
    model.fit(CSR(rows), 0 * y, coef_init=[0, 0, 0, 0, 0, 2])
    assert model.history_["objective"] == pytest.approx([0.5 * 2**2 / 2])


@pytest.mark.parametrize("name", ["PassiveAggressiveClassifier", "PassiveAggressiveRegressor"])
def test_passive_aggressive_reads_c_when_it_trains(name):
    changed = scheduled(name).fit(X, labels).set_params(C=0.001).fit(X, labels)
    assert_same_model(changed, scheduled(name, C=0.001).fit(X, labels))
    assert not np.allclose(changed.coef_, scheduled(name).fit(X, labels).coef_)


def test_single_precision_averages_do_not_cancel():
    model = regressor(learning_rate="constant", eta0=0.01, alpha=0.1, average=True, shuffle=False)
    model.set_params(max_iter=45).fit(X.astype(np.float32), y)
    expected = scheduled_sgd(model, X, y).reported(True)
    assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=1e-7)


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_starting_weights_are_not_overwritten(task):
    model = task.model(warm_start=True).fit(X, task.targets(X))
    first, given = model.coef_, np.ones_like(model.coef_)
    kept = first.copy()
    model.fit(X, task.targets(X)).fit(X, task.targets(X), coef_init=given)
    assert stream(model, X, task.targets(X)).coef_ is not given
    assert_array_equal(first, kept)
    assert (given == 1).all()


def test_class_weight_matches_labels_that_look_like_numbers():
    by_text = classifier(class_weight={"0": 1, "1": 5}).fit(X, labels.astype(str))
    assert_same_model(by_text, classifier(class_weight={0: 1, 1: 5}).fit(X, labels))


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_a_seeded_model_leaves_the_global_generator_alone(task):
    before = np.random.get_state()
    stream(task.model().fit(X, task.targets(X)), X, task.targets(X))
    assert_equal(np.random.get_state(), before)


@pytest.mark.parametrize("size", [None, 300, 1], ids=["fit", "batch", "rows"])
@pytest.mark.parametrize("loss", ["squared_error", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("rate", ["invscaling", "constant", "optimal"])
def test_a_schedule_that_blows_up_names_the_cure(rate, loss, size):
    model, rows = regressor(loss=loss, learning_rate=rate, eta0=0.01), X * 100 + 500
    with pytest.raises(ValueError, match="StandardScaler"):
        stream(model, rows, y, size) if size else model.fit(rows, y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"learning_rate": "optimal", "alpha": 0.01, "average": True, "max_iter": 20},
        {"learning_rate": "invscaling", "eta0": 3, "power_t": 0.5, "average": True, "max_iter": 20},
        {"learning_rate": "constant", "eta0": 0.3},
    ],
    ids=["averaged-optimal", "averaged-invscaling", "unsettled"],
)
def test_a_blow_up_short_of_overflow_is_not_returned_as_a_model(parameters):
    with pytest.raises(ValueError, match="eta0"):
        regressor(**parameters).fit(X, y)


def test_probabilities_of_very_low_scores_agree_with_predict():
    model = classifier(loss="log_loss").fit(X, make_targets(X, 3))
    model.coef_[:], model.intercept_[:] = 0, [-900, -800, -1000]
    assert model.predict(X[:1]) == 1
    assert_allclose(model.predict_proba(X[:1]), [[0, 1, 0]], atol=1e-40)
    assert_allclose(model.predict_log_proba(X[:1]), [[-100, 0, -200]], atol=1e-9)
