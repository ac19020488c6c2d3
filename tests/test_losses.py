"""Every elementwise loss in the engine's tables, against its formula and against calculus."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_loss

from hingeline.engine.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, make_loss

EPSILON, QUANTILE = 0.25, 0.3
TABLE = {n: make_loss(n, EPSILON, QUANTILE) for n in CLASSIFICATION_LOSSES | REGRESSION_LOSSES}
LOSSES = {name: loss for name, loss in TABLE.items() if not loss.couples_lanes}
SCORES = np.random.default_rng(0).normal(0, 3, 200)
KINKS = np.arange(-3, 3.1, 0.25)
EXTREMES = [sign * size for sign in (-1, 1) for size in (5e-324, 1e-20, 40, 800, 1e9, 1e100)]

pytestmark = pytest.mark.parametrize("name", LOSSES)


def grid(name, scores):
    """The loss, and each target that it allows paired with each score."""
    loss = LOSSES[name]
    targets = [0, 0.5, 2, 30] + [-1.5] * (loss.family != "poisson")
    return loss, *np.array(list(product([-1, 1] if loss.signed_targets else targets, scores))).T


def test_value_and_pull_match_the_plain_formula(name):
    loss, y, f = grid(name, [*SCORES, *KINKS])
    pairs = zip(y, f, strict=True)
    value, slope = np.array([plain_loss(name, *pair, EPSILON, QUANTILE) for pair in pairs]).T
    assert_allclose(loss.apply("value", y, f), value, 1e-12, 1e-13)
    assert_allclose(loss.apply("pull", y, f), -slope, 1e-12, 1e-13)


def test_pull_is_minus_the_slope_of_the_value(name):
    loss, y, f = grid(name, SCORES)
    slope = (loss.apply("value", y, f + 1e-6) - loss.apply("value", y, f - 1e-6)) / 2e-6
    assert_allclose(loss.apply("pull", y, f), -slope, 1e-6, 1e-6)


def assert_solves_implicit_equation(loss, y, f, q):
    # a - pull(f + q a) increases with a, so it must change sign close to the answer. This also
    # holds at a kink, where the pull is a whole interval.
    a = loss.apply("implicit", y, f, q)
    slack = 1e-8 * abs(a) + 1e-9 * abs(y - a) * (loss.family == "poisson") + 1e-13
    below, above = a - slack, a + slack
    rounding = 1e-15 * (1 + abs(f) + abs(y))
    assert (below <= loss.apply("pull", y, f + q * below - rounding)).all(), q
    assert (above >= loss.apply("pull", y, f + q * above + rounding)).all(), q


def test_implicit_step_is_the_pull_after_the_step(name):
    for q in np.logspace(-12, 12, 49):
        assert_solves_implicit_equation(*grid(name, [*SCORES, *KINKS]), q)


def test_implicit_step_copes_with_far_scores(name):
    for q in np.logspace(-12, 12, 25):
        assert_solves_implicit_equation(*grid(name, [-1e6, -800, -40, 40, 250, 800, 1e6]), q)


def test_conjugate_meets_fenchels_inequality_with_equality_at_the_pull(name):
    loss, y, f = grid(name, [*SCORES[:40], *KINKS])
    for target in np.unique(y):
        scores = f[y == target]
        pulls = loss.apply("pull", target, scores)
        values, conjugates = (
            loss.apply("value", target, scores),
            loss.apply("conjugate", target, pulls),
        )
        gaps = values[:, None] + conjugates + np.outer(scores, pulls)
        assert gaps.min() > -1e-9
        assert_allclose(gaps.diagonal(), 0, atol=1e-9)


def test_extreme_scores_give_finite_answers(name):
    loss, y, f = grid(name, EXTREMES)
    value, pull = loss.apply("value", y, f), loss.apply("pull", y, f)
    steps = [loss.apply("implicit", y, f, q) for q in (1e-12, 1, 1e12)]
    assert np.isfinite([value, pull, *steps]).all()
    assert (value >= 0).all()
