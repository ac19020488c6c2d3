"""What users of other linear models have been bitten by, under our defaults."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import assert_same_model, assert_unchanged, default, stream
from numpy.testing import assert_allclose, assert_array_equal
from strategies import CSR, DENSE, Layout, make_rows, make_targets

from hingeline import LinearSVC, LinearSVR

X = make_rows(300)
y = make_targets(X)
either_layout = pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
either_way = pytest.mark.parametrize(
    "train", [lambda model, X, y, **more: model.fit(X, y, **more), stream], ids=["fit", "stream"]
)


@either_way
@either_layout
def test_unscaled_columns_need_no_scaler(train, layout):
    rows = layout(X * 100 + 500)
    assert train(default("squared_error"), rows, y).score(rows, y) > 0.99


@either_way
def test_a_huge_single_precision_batch_is_learnt_or_refused_but_spoils_nothing(train):
    rows = X.astype(np.float32)
    model = train(default("squared_error"), rows, y)
    twin = copy.deepcopy(model)
    try:
        model.partial_fit(rows * 1e30, y)
    except ValueError:
        assert_unchanged(model, twin, rows, y)
    assert np.isfinite(model.predict(rows * 1e30)).all()


@either_way
def test_a_sparse_intercept_is_learnt_as_a_dense_one_is(train):
    dense, sparse = (
        train(default("squared_error", max_iter=20), layout(X), y + 100) for layout in (DENSE, CSR)
    )
    assert sparse.intercept_ == pytest.approx(100, abs=0.05)
    assert_allclose(sparse.coef_, dense.coef_, atol=0.01)


@either_layout
def test_one_class_flags_the_share_that_nu_names(layout):
    rows = layout(np.random.default_rng(0).uniform(1, 3, (400, 50)))
    flagged = default("one_class", nu=0.2).fit(rows).predict(rows) < 0
    assert flagged.mean() == pytest.approx(0.2, abs=0.03)


@either_way
def test_a_weight_acts_as_copies_do(train):
    weighted = train(default("squared_error", alpha=1), X, y, sample_weight=np.full(300, 4.0))
    copies = train(default("squared_error", alpha=1), X.repeat(4, axis=0), y.repeat(4))
    assert_allclose(weighted.coef_, copies.coef_, atol=0.05)
    assert weighted.coef_[0] == pytest.approx(0.5, abs=0.07)


@either_way
@either_layout
@pytest.mark.parametrize("loss", ["squared_error", "hinge", "one_class"])
def test_rows_of_weight_zero_might_as_well_be_absent(train, layout, loss):
    kept, targets = np.arange(300) % 4 == 1, y > 0 if loss == "hinge" else y
    rows = np.where(kept[:, None], X + 2, 1e3 * X)
    options = {"shuffle": False} if train is stream else {}
    weighted = train(default(loss, **options), layout(rows), targets, sample_weight=kept * 1.0)
    removed = train(default(loss, **options), layout(rows[kept]), targets[kept])
    assert_same_model(weighted, removed, 1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_early_stopping_copes_when_most_weights_are_zero(seed):
    model = default("squared_error", early_stopping=True, random_state=seed)
    assert model.fit(X, y, sample_weight=np.arange(300) % 5 == 0).score(X, y) > 0.9


def test_balanced_weights_follow_the_running_counts():
    labels = (y > 1.5).astype(int)
    balanced, by_hand = default("hinge", class_weight="balanced"), default("hinge")
    for end in (100, 200, 300):
        by_hand.set_params(class_weight=dict(enumerate(end / 2 / np.bincount(labels[:end]))))
        for model in (balanced, by_hand):
            stream(model, X[end - 100 : end], labels[end - 100 : end])
    assert_same_model(balanced, by_hand, 1e-9)


def test_a_label_outside_the_classes_is_refused():
    with pytest.raises(ValueError, match="label 2"):
        stream(default("hinge"), X, (y > 0) * 1).partial_fit(X[:1], [2])


def test_l1_keeps_the_same_columns_whatever_the_batch_size():
    rows = np.hstack([X, make_rows(300, 45, seed=4)])
    whole, pieces = (
        stream(default("squared_error", penalty="l1", alpha=0.05, shuffle=False), rows, y, size)
        for size in (300, 4)
    )
    assert_same_model(pieces, whole)
    assert 4 <= np.count_nonzero(whole.coef_) < 25


@pytest.mark.parametrize("loss", ["log_loss", "multinomial"])
def test_probabilities_of_very_low_scores_agree_with_predict(loss):
    model = default(loss, alpha=0.01).fit(X, make_targets(X, 3))
    model.coef_[:], model.intercept_[:] = 0, [-900, -800, -1000]
    assert model.predict(X[:1]) == 1
    assert_allclose(model.predict_proba(X[:1]), [[0, 1, 0]], atol=1e-40)
    assert_allclose(model.predict_log_proba(X[:1]), [[-100, 0, -200]], atol=1e-9)


@pytest.mark.parametrize("model", [default("hinge"), LinearSVC(random_state=0)], ids=repr)
def test_the_width_of_the_indices_does_not_matter(model):
    wide = copy.deepcopy(model.fit(Layout(np.float64, np.int64)(X), y > 0))
    assert_same_model(wide, model.fit(CSR(X), y > 0), 1e-9)


@pytest.mark.parametrize("unit", [1e-2, 1e-8, 1e8])
def test_stopping_does_not_depend_on_the_units_of_y(unit):
    plain, scaled = (default("squared_error").fit(X, y * c) for c in (1, unit))
    assert scaled.n_iter_ == plain.n_iter_
    assert scaled.score(X, y * unit) == pytest.approx(plain.score(X, y), abs=1e-6)


@either_layout
def test_linear_svr_finds_a_large_intercept(layout):
    model = LinearSVR(random_state=0).fit(layout(X), y + 1000)
    assert model.intercept_ == pytest.approx(1000, abs=0.05)


@pytest.mark.parametrize(
    "cls", [LinearSVC, lambda **seed: default("hinge", **seed)], ids=["svc", ""]
)
def test_seeded_fits_in_several_threads_equal_those_in_one(cls):
    def fit(seed):
        return cls(random_state=seed).fit(X, make_targets(X, 3)).coef_

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, range(8))), list(map(fit, range(8))))
