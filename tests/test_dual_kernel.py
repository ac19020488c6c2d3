"""The dual rule's kernels against the formulas of csrc/dual.h, written out in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from strategies import LAYOUTS, make_rows, make_targets, make_weights, matrices, seeds

from hingeline._core import Batch
from hingeline.engine.dual.frame import column_sums
from hingeline.engine.dual.geometry import survey
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.losses import make_loss
from hingeline.engine.problem import lane_targets, lane_weights, make_lanes
from hingeline.engine.settings import Objective

LOSSES = ["hinge", "modified_huber", "log_loss", "huber", "epsilon_insensitive", "poisson"]
PENALTIES = [{"l2": 0.5}, {"l2": 0.01, "l1": 0.02}, {"l1": 0.02, "positive": True}]
# Lanes side by side fill one vector, or spill into a third; wide dense rows go lane by lane.
shapes = st.one_of(
    st.tuples(matrices(8, 20), st.sampled_from([1, 2, 5, 19])),
    st.tuples(st.builds(make_rows, st.just(8), st.just(530), seed=seeds), st.just(5)),
)


def make_solver(X, layout, n_lanes, objective):
    X = X + np.eye(1, X.shape[1]) * 64  # so that sparse rows have a centred column too
    X = X.astype(layout.dtype).astype(np.float64)
    lanes = make_lanes(range(n_lanes))
    if objective.loss.signed_targets:
        targets = (np.arange(len(X)) % max(n_lanes, 2)).astype(np.int32)
        lanes[:, 1] = 1 if objective.loss.couples_lanes else np.linspace(0.5, 2, n_lanes)
    else:
        targets = np.abs(np.stack([make_targets(X, seed=k) - 64 for k in range(n_lanes)], axis=1))
    batch = Batch(layout(X), layout.sparse).label(targets, make_weights(len(X)))
    rows = np.flatnonzero(batch.weights).astype(np.int32)
    geometry = survey(batch, rows, lanes, objective, needs_slots=False)
    solver = DualSolver(batch, rows, lanes, slice(0, n_lanes), objective, geometry, None)
    centred = X - geometry.frame.centre_by_column(X.shape[1])
    return solver, np.c_[
        centred.astype(layout.dtype) if layout.sparse else centred, np.ones(len(X))
    ]


def by_column(solver, slots, intercept, missing=0.0):
    """Lanes by columns and then the intercept, from an array by slot."""
    full = np.full((len(solver.lanes), solver.batch.n_columns), missing)
    full[:, solver.geometry.frame.columns if solver.batch.sparse else slice(None)] = slots
    return np.c_[full, np.broadcast_to(intercept, len(full))]


def proximal_terms(solver, kappa):
    """H, and the function from the duals' sum to the weights, at the solver's present centre."""
    lane, stiffness = solver.lane, solver.stiffness
    plain = solver.geometry.moments is None
    D = kappa[:, None] * by_column(solver, stiffness[:-1], stiffness[-1], 0 if plain else np.inf)
    centre = by_column(solver, solver.by_lane(solver.centre, len(stiffness) - 1), lane.b_centre)
    penalised = np.append(np.ones(solver.batch.n_columns), 0)
    H = 1 / (lane.l2[:, None] * penalised + D)
    floor = np.where(penalised * solver.objective.positive, 0, -np.inf)

    def weights(total):
        z = total + np.where(H > 0, D, 0) * centre
        shrunk = np.sign(z) * np.maximum(np.abs(z) - lane.l1[:, None] * penalised, 0)
        return np.maximum(H * shrunk, floor)

    return H, weights


def targets_and_weights(solver):
    y = np.stack([lane_targets(solver.batch, lane) for lane in solver.lanes], axis=1)
    s = [lane_weights(solver.batch, lane, y[:, k]) for k, lane in enumerate(solver.lanes)]
    if solver.members is not None:
        s = [weights * (solver.members & 1 << k > 0) for k, weights in enumerate(s)]
    return y, np.stack(s, axis=1)


def coupled_step(family, label, f, q):
    """onehot - p, with the level at which p sums to 1 found by bisection."""
    own = np.arange(len(f)) == label

    def shares(level):
        if family == "crammer_singer":
            return np.maximum(f + np.where(own, q, 1) - level, 0) / q
        heights = f + own * q - level
        return np.exp([brentq(lambda t, c=c: t + q * np.exp(t) - c, -1e4, 50) for c in heights])

    return own - shares(brentq(lambda level: shares(level).sum() - 1, -500, 500, xtol=1e-14))


def reference_sweep(solver, X):
    loss, (y, s) = solver.objective.loss, targets_and_weights(solver)
    H, weights = proximal_terms(solver, solver.lane.next_kappa)
    duals = np.zeros(y.shape)
    for i in solver.order:
        f, q = weights((s * duals).T @ X) @ X[i], s[i] * (H @ X[i] ** 2)
        if loss.couples_lanes:
            duals[i] = coupled_step(loss.family, solver.batch.targets[i], f, q[0])
        else:
            for k in np.flatnonzero(s[i]):
                duals[i, k] = loss.apply("implicit", y[i, k], f[k], q[k]).item()
    return duals


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@given(shape=shapes, loss=st.sampled_from(LOSSES), penalty=st.sampled_from(PENALTIES))
def test_a_sweep_takes_each_rows_implicit_step(cpu_path, layout, shape, loss, penalty):
    solver, X = make_solver(shape[0], layout, shape[1], Objective(make_loss(loss, 0.3), **penalty))
    expected = reference_sweep(solver, X)
    solver.first_repeats = 0
    solver.epoch(0, shuffle=False, restart_mean=True)
    assert_allclose(solver.duals, expected, atol=1e-7)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@given(shape=shapes, loss=st.sampled_from(LOSSES), penalty=st.sampled_from(PENALTIES), seed=seeds)
def test_a_lane_sees_only_the_rows_of_which_it_is_a_member(
    cpu_path, layout, shape, loss, penalty, seed
):
    objective = Objective(make_loss(loss, 0.3), **penalty)
    solver, X = make_solver(shape[0], layout, shape[1], objective)
    solver.members = np.random.default_rng(seed).integers(1 << shape[1], size=len(X))
    solver._connect()
    expected, (y, s) = reference_sweep(solver, X), targets_and_weights(solver)
    solver.first_repeats = 0
    solver.epoch(0, shuffle=False, restart_mean=True)
    assert_allclose(solver.duals, expected, atol=1e-7)
    solver.core.evaluate()
    value = objective.loss.apply("value", y, X @ np.c_[solver.coef, solver.lane.b].T)
    assert_allclose(solver.lane.loss, np.where(s > 0, s * value, 0).sum(0), atol=1e-9)


@pytest.mark.parametrize("loss", ["multinomial", "crammer_singer"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("n_lanes", [3, 11])
def test_a_sweep_steps_coupled_lanes_together(cpu_path, layout, loss, n_lanes):
    objective = Objective(make_loss(loss), l2=0.01, l1=0.002)
    solver, X = make_solver(make_rows(14, 9, 0.5), layout, n_lanes, objective)
    expected = reference_sweep(solver, X)
    solver.first_repeats = 0
    solver.epoch(0, shuffle=False, restart_mean=True)
    assert_allclose(solver.duals, expected, atol=1e-7)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@given(
    shape=shapes,
    loss=st.sampled_from(LOSSES),
    penalty=st.sampled_from(PENALTIES),
    fit_intercept=st.booleans(),
)
def test_weights_follow_from_the_duals_through_repeats_and_new_centres(
    cpu_path, layout, shape, loss, penalty, fit_intercept
):
    objective = Objective(make_loss(loss, 0.3), fit_intercept=fit_intercept, **penalty)
    solver, X = make_solver(shape[0], layout, shape[1], objective)
    for _ in range(10):
        solver.epoch(7, shuffle=True, restart_mean=True)
    lane, (y, s) = solver.lane, targets_and_weights(solver)
    anchor = np.append(-solver.geometry.frame.centre_by_column(solver.batch.n_columns), 1)
    total = (s * solver.duals).T @ X + np.outer(lane.anchor_dual, anchor)
    w = np.c_[solver.coef, lane.b]
    assert_allclose(w, proximal_terms(solver, lane.kappa)[1](total), rtol=1e-6, atol=1e-7)

    solver.core.evaluate()
    f, a = X @ w.T, solver.duals
    value, conjugate = objective.loss.apply("value", y, f), objective.loss.apply("conjugate", y, a)
    assert_allclose(lane.loss, (s * value).sum(0), atol=1e-9)
    assert_allclose(lane.loss_gap, (s * (value + conjugate + a * f)).sum(0), atol=1e-8)


@given(layout=st.sampled_from(LAYOUTS), X=matrices(8, 20), seed=seeds)
def test_sums_by_column(cpu_path, layout, X, seed):
    solver, X = make_solver(X, layout, 1, Objective(make_loss("hinge"), l1=0.1))
    batch, frame, rows = solver.batch, solver.geometry.frame, solver.order
    pulls = np.random.default_rng(seed).normal(size=len(X))
    x, s, p = X[rows, :-1], batch.weights[rows], pulls[rows, None]
    moments = [s @ x, s @ x**2, s @ x**4]
    assert_allclose(column_sums(batch, frame, rows)[1:], moments, rtol=1e-5, atol=1e-5)
    by_pull = [abs(p) * x, p * x, abs(p) * x**2 * (p * x > 0), abs(p) * x**2 * (p * x < 0)]
    assert_allclose(
        column_sums(batch, frame, rows, pulls), np.sum(by_pull, 1), rtol=1e-5, atol=1e-5
    )


def test_evaluation_of_the_multinomial_loss(cpu_path):
    solver, X = make_solver(
        make_rows(40), LAYOUTS[0], 4, Objective(make_loss("multinomial"), l2=0.1)
    )
    for _ in range(60):
        solver.epoch(7, shuffle=True, restart_mean=True)
    solver.core.evaluate()
    f, own = X @ np.c_[solver.coef, solver.lane.b].T, targets_and_weights(solver)[0] > 0
    assert_allclose(solver.lane.loss.sum(), solver.batch.weights @ (logsumexp(f, axis=1) - f[own]))
    assert_allclose(solver.duals[solver.order], (own - softmax(f, axis=1))[solver.order], atol=1e-6)
    assert abs(solver.lane.loss_gap.sum()) < 1e-9
