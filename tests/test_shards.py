"""The dual rule on shards: the merge is exact, and the optimum is that of one thread."""

import pickle

import file_helpers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import assert_same_model, default
from numpy.testing import assert_allclose, assert_array_equal
from optimum import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, Problem, targets_for
from sklearn.base import clone
from strategies import CSR, DENSE, LAYOUTS, make_rows, make_targets, make_weights, seeds

from hingeline import LinearSVC, LinearSVR, SGDClassifier, SGDOneClassSVM, _core, files
from hingeline.engine import threads
from hingeline.engine.dual import shards
from hingeline.engine.dual import threaded as threaded_dual
from hingeline.engine.dual.geometry import survey
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.losses import make_loss
from hingeline.engine.problem import make_lanes
from hingeline.engine.settings import Objective
from hingeline.estimators.labels import find_classes

pytestmark = pytest.mark.usefixtures("by_epochs")

X = make_rows(600, 6, density=0.8)


@pytest.fixture
def sweeps(monkeypatch):
    """Makes small inputs shard, and lists the shards' sweeps."""
    monkeypatch.setattr(threads, "FEWEST_ENTRIES", 100)
    monkeypatch.setattr(threaded_dual, "_ENTRIES_PER_WEIGHT", 0)
    made, sweep = [], shards.Replica.sweep
    monkeypatch.setattr(shards.Replica, "sweep", lambda *a: made.append(a[-1]) or sweep(*a))
    return made


class Divided(shards.ShardedDual):
    """Fixed shards, whose messages are pickled as they would be between machines."""

    def __init__(self, solver, divisions):
        super().__init__(solver)
        self.shards = [
            [shards.Rows(solver.batch, rows.astype(np.int32), solver.duals) for rows in division]
            for division in divisions
        ]

    def sweep_shards(self, order, seed, shuffle, whole):
        plan, model = shards.Plan(seed, shuffle, len(order), False), self.model
        sent = pickle.loads(pickle.dumps(model))
        return shards.add([sent.sweep(shard, plan, k) for k, shard in enumerate(self.shards)])

    def evaluate_shards(self):
        return self.model.evaluate(self.shards[0][:1])


@given(
    st.sampled_from(LAYOUTS),
    st.sampled_from(["hinge", "log_loss", "multinomial"]),
    st.sampled_from([0.0, 0.01]),
    st.lists(st.integers(2, 590), min_size=1, max_size=4, unique_by=lambda cut: cut // 4),
)
def test_the_merged_weights_are_those_of_the_merged_duals(cpu_path, layout, loss, l1, cuts):
    rows, y, weights = layout(X), make_targets(X, 3).astype(np.int32), make_weights(len(X)) + 0.1
    batch = _core.Batch(rows, not isinstance(rows, np.ndarray)).label(y, weights)
    objective, lanes = Objective(make_loss(loss), l1, 0.01), make_lanes(range(3))
    order = np.arange(len(X), dtype=np.int32)
    geometry = survey(batch, order, lanes, objective, True)
    solver = DualSolver(batch, order, lanes, slice(3), objective, geometry, None)
    by_label = np.split(np.argsort(y), sorted(cuts))
    solver.core = Divided(solver, [np.array_split(part, min(len(part), 2)) for part in by_label])
    for _ in range(3):
        solver.epoch(1, shuffle=True, restart_mean=True)

    frame, lane = geometry.frame, solver.lane
    columns = frame.columns if batch.sparse else np.arange(X.shape[1])
    centred = (X.astype(rows.dtype) - frame.centre_by_column(X.shape[1]))[:, columns]
    pulls, stiffness = solver.duals.T * weights, np.outer(lane.kappa, geometry.stiffness)
    z = pulls @ centred + stiffness[:, :-1] * solver.by_lane(solver.centre, len(columns))
    shrunk = np.sign(z) * np.maximum(np.abs(z) - lane.l1[:, None], 0)
    assert solver.duals.any(axis=1)[[part[0] for part in by_label]].any()
    expected = shrunk / (lane.l2[:, None] + stiffness[:, :-1])
    assert_allclose(solver.coef[:, columns], expected, rtol=1e-5, atol=1e-7)
    assert_allclose(lane.b, pulls.sum(axis=1) / stiffness[:, -1] + lane.b_centre, atol=1e-9)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@given(
    st.builds(
        default,
        st.sampled_from(CLASSIFICATION_LOSSES + REGRESSION_LOSSES),
        penalty=st.sampled_from(["l2", "l1", "elasticnet"]),
        alpha=st.sampled_from([1e-4, 1e-2]),
        positive=st.booleans(),
        fit_intercept=st.booleans(),
        random_state=seeds,
    ),
    st.sampled_from([3, 4, 7]),
    st.booleans(),
)
def test_threads_reach_the_optimum(sweeps, layout, model, n_jobs, weighted):
    y, weights = targets_for(model, X), make_weights(len(X)) if weighted else None
    order = np.argsort(y)  # which must not matter
    sweeps.clear()
    fit = clone(model).set_params(n_jobs=n_jobs)
    fit.fit(layout(X[order]), y[order], sample_weight=weights[order] if weighted else None)
    assert max(sweeps) >= 2
    assert Problem(model, X, y, weights).excess(fit) < 5e-3


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge"),
        LinearSVC(penalty="l1", intercept_scaling=1.0),
        LinearSVR(fit_intercept=False),
        SGDClassifier(average=True),
        SGDOneClassSVM(nu=0.2),
    ],
    ids=repr,
)
def test_a_seed_and_n_jobs_decide_the_model(sweeps, model):
    rows = X + 2
    y = targets_for(model, X) if hasattr(model, "loss") else None
    one, first, second = (
        clone(model).set_params(random_state=3, n_jobs=n).fit(rows, y) for n in (1, 3, 3)
    )
    assert max(sweeps) == 2
    assert_same_model(first, second)
    if hasattr(model, "C"):  # a bound on the excess, which the threads also work out together
        value = first.history_["objective"][-1]
        assert value - one.history_["objective"][-1] <= first.duality_gap_ < 0.02 * value
    assert_allclose(first.history_["objective"][-1], one.history_["objective"][-1], rtol=5e-3)


def test_small_inputs_stay_on_one_thread():
    y = make_targets(X, 2)
    assert_same_model(*(SGDClassifier(n_jobs=n, random_state=0).fit(X, y) for n in (1, 4)))


def test_a_named_schedule_never_shards(sweeps):
    y, model = make_targets(X, 2), SGDClassifier(learning_rate="optimal", random_state=0)
    assert_same_model(*(clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 4)))


@pytest.mark.parametrize(("C", "starts_shared"), [(0.1, False), (10, True)])
def test_shards_that_slow_the_steps_down_are_given_up(sweeps, C, starts_shared):
    wide = CSR(make_rows(600, 300, density=0.05))
    y = make_targets(wide.toarray(), 2)
    one, many = (LinearSVC(loss="hinge", C=C, tol=1e-2, n_jobs=n, random_state=0) for n in (1, 8))
    assert many.fit(wide, y).n_iter_ <= 2 * one.fit(wide, y).n_iter_
    assert bool(sweeps) == starts_shared and sweeps.count(1) < many.n_iter_ / 2


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_threads_never_change_a_prediction(sweeps, layout, n_classes):
    rows = layout(X)
    model = SGDClassifier(random_state=0).fit(rows, make_targets(X, n_classes))
    expected = model.decision_function(rows)
    assert_array_equal(model.set_params(n_jobs=3).decision_function(rows), expected)


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
def test_any_thread_reports_a_bad_value(sweeps, layout):
    y, bad = make_targets(X, 2), X.copy()
    bad[-1, 0] = np.nan
    model = SGDClassifier(n_jobs=3).fit(X, y)
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match="NaN"):
            call(layout(bad))


@given(st.sampled_from(LAYOUTS), st.integers(0, 598), st.integers(1, 600))
def test_a_part_reads_its_own_rows(cpu_path, layout, start, height):
    rows, chosen = layout(X), slice(start, start + height)
    part = _core.Batch(rows, not isinstance(rows, np.ndarray)).part(chosen)
    values, coef = X.astype(rows.dtype)[chosen].astype(float), np.arange(6.0)
    assert_allclose(part.square_sum(), (values**2).sum(), rtol=1e-5)
    assert_allclose(_core.scores(part, coef, np.zeros(1)).ravel(), values @ coef, atol=1e-9)
    with pytest.raises(_core.Unreadable):
        part.part(slice(1, 1))


@pytest.mark.parametrize(
    "labels", [[0, 1], [-1, 0], [3], [-1, 1], [0, 7, 200], [False, True], [0, 1 << 40]], ids=str
)
def test_the_classes_of_many_rows(labels):
    y = np.resize(labels, 70_000)
    for typed in (
        y,
        y.astype(np.min_scalar_type(-abs(int(y.max())) - 1 if y.min() < 0 else y.max())),
    ):
        assert_array_equal(find_classes(typed), np.unique(typed), strict=True)


@pytest.mark.parametrize("beyond_memory", [False, True])
def test_exact_shares_a_file_among_threads(sweeps, here, request, beyond_memory):
    if beyond_memory:
        request.getfixturevalue("small_buffers")
    path = file_helpers.write_rows(here / "a.svm", *file_helpers.make_rows(3000))
    one, two = (files.train(path, exact=True, l2=0.01, threads=n).summary for n in (1, 2))
    assert max(sweeps) == 1 and two["converged"]
    assert_allclose(two["objective"], one["objective"], rtol=3e-4)
