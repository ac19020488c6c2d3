"""The interior-point method by itself, held to an independent solver's optimum."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import default
from numpy.testing import assert_allclose
from optimum import Problem, targets_for
from strategies import CSR, DENSE, make_rows, make_weights, seeds

from hingeline import LinearSVC, LinearSVR, _core
from hingeline.engine.dual import design

X = make_rows(60, 5, density=0.8)
LOSSES = ["hinge", "squared_hinge", "huber", "squared_error", "epsilon_insensitive", "quantile"]


@pytest.mark.parametrize("block", [1 << 19, 50], ids=["whole", "blocks"])
@given(
    rows=st.builds(make_rows, st.integers(20, 80), st.integers(1, 12), st.just(0.7), seeds),
    model=st.builds(
        default,
        st.sampled_from(LOSSES),
        penalty=st.sampled_from(["l2", "l1", "elasticnet"]),
        alpha=st.sampled_from([1e-4, 1e-2]),
        positive=st.booleans(),
    ),
    layout=st.sampled_from([DENSE, CSR]),
    weighted=st.booleans(),
)
def test_a_tiny_problem_is_solved_at_once(monkeypatch, block, rows, model, layout, weighted):
    monkeypatch.setattr(design, "_BLOCK", block)
    y, weights = targets_for(model, rows), make_weights(len(rows)) if weighted else None
    model.fit(layout(rows), y, sample_weight=weights)
    assert model.n_iter_ == 1
    assert Problem(model, rows, y, weights).excess(model) < 1e-5


@pytest.mark.parametrize("value", [3e3, 999999])
def test_without_an_intercept_a_shared_sentinel_hides_nothing(value):
    rows = make_rows(200, 3)
    rows[:60, :2] = value
    y = rows @ [1, -1, 1]
    assert_allclose(LinearSVR(fit_intercept=False).fit(rows, y).coef_, [1, -1, 1], rtol=1e-3)


def test_a_lane_that_the_finish_fails_goes_on_by_epochs(monkeypatch):
    y, model = X[:, :3].argmax(axis=1), LinearSVC(tol=1e-9, random_state=0)
    expected, original, calls = model.fit(X, y).coef_, _core.barrier_minimum, []

    def failing(*given):
        calls.append(solution := original(*given))
        return {2: None, 3: (solution[0] + 1, solution[1])}.get(len(calls), solution)

    monkeypatch.setattr(_core, "barrier_minimum", failing)
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-3)
    assert model.n_iter_ > 1


def test_ctrl_c_gets_through_a_block(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(design, "_BLOCK", 50)
    monkeypatch.setattr(design.Design, "block", interrupt)
    with pytest.raises(KeyboardInterrupt):
        LinearSVC().fit(X, X[:, 0] > 0)
