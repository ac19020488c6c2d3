"""The kernel approximations give scikit-learn's numbers, without its faults."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from models import fitted_state
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn import kernel_approximation
from sklearn.metrics.pairwise import rbf_kernel
from strategies import CSR, LAYOUTS, make_rows, read_only

import hingeline
from hingeline import (
    AdditiveChi2Sampler,
    Nystroem,
    PolynomialCountSketch,
    RBFSampler,
    SkewedChi2Sampler,
)
from hingeline.engine import arrays
from hingeline.features import nystroem, sketch

X, OTHER = np.abs(make_rows(60, 11, 0.7)), np.abs(make_rows(23, 11, 0.4, seed=3))
OTHER[[0, 7, -1]] = 0
SEEDED = {"n_components": 13, "random_state": 5}
CASES = [
    ("RBFSampler", SEEDED | {"gamma": 0.3}),
    ("RBFSampler", SEEDED | {"gamma": "scale"}),
    ("SkewedChi2Sampler", SEEDED | {"skewedness": 0.2}),
    ("AdditiveChi2Sampler", {}),
    ("AdditiveChi2Sampler", {"sample_steps": 4, "sample_interval": 0.3}),
    ("PolynomialCountSketch", SEEDED | {"degree": 1}),
    ("PolynomialCountSketch", SEEDED | {"degree": 3, "coef0": 2, "gamma": 0.1}),
    ("Nystroem", SEEDED),
    ("Nystroem", SEEDED | {"kernel_params": {"gamma": 0.2}}),
    ("Nystroem", SEEDED | {"kernel": "sigmoid", "gamma": 0.5, "coef0": -1}),
    ("Nystroem", SEEDED | {"kernel": "poly", "degree": 2}),
]
each_case = pytest.mark.parametrize(("name", "parameters"), CASES, ids=[n for n, _ in CASES])


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.fixture(autouse=True)
def several_runs(monkeypatch):
    monkeypatch.setattr(nystroem, "_VALUES_AT_ONCE", 100)
    monkeypatch.setattr(sketch, "_VALUES_IN_CACHE", 100)


@each_case
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_same_seed_same_features(name, parameters, layout):
    ours = getattr(hingeline, name)(**parameters)
    if layout.sparse and name == "SkewedChi2Sampler":
        with pytest.raises(TypeError, match="needs dense"):
            ours.fit(layout(X))
        return
    theirs = getattr(kernel_approximation, name)(**parameters).fit(X)
    actual = ours.fit(layout(X, read_only)).transform(layout(OTHER, read_only))
    assert actual.dtype == layout.dtype
    assert sp.issparse(actual) == (layout.sparse and name == "AdditiveChi2Sampler")
    error = 1e-4 if layout.dtype == np.float32 else 1e-11
    assert_allclose(dense(actual), theirs.transform(OTHER), error, error)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("make", [RBFSampler, Nystroem, PolynomialCountSketch])
def test_fit_and_transform_may_meet_different_layouts(make):
    expected = make(**SEEDED).fit(X).transform(OTHER)
    for fitted_on in LAYOUTS:
        sampler = make(**SEEDED).fit(fitted_on(X))
        for layout in LAYOUTS:
            assert_allclose(sampler.transform(layout(OTHER)), expected, 1e-4, 1e-4)


@each_case
def test_repeated_entries_add_up(name, parameters):
    once = sp.csr_array(X)
    halves = np.repeat(once.data / 2, 2), np.repeat(once.indices, 2), 2 * once.indptr
    twice = np.array(X) if name == "SkewedChi2Sampler" else sp.csr_array(halves, X.shape)
    actual, expected = (getattr(hingeline, name)(**parameters).fit_transform(x) for x in (twice, X))
    assert_allclose(dense(actual), expected, atol=1e-10)


def test_additive_map_of_integers_and_stored_zeros():
    counts, zeros = np.array([[1, 0, 3]]), sp.csr_array(([1.0, 0, 3], [0, 1, 2], [0, 3]))
    expected = kernel_approximation.AdditiveChi2Sampler().transform(counts.astype(float))
    for rows in counts, sp.csr_array(counts), zeros:
        assert_allclose(dense(AdditiveChi2Sampler().transform(rows)), expected)


def test_additive_map_widens_indices_that_would_overflow():
    last = 2**30
    row = sp.csr_array(([2.0], np.int32([last]), np.int32([0, 1])), (1, last + 1))
    assert AdditiveChi2Sampler().transform(row).indices.tolist() == [
        last,
        2 * last + 1,
        3 * last + 2,
    ]


def test_nystroem_leaves_kernel_params_alone():
    given = {}
    Nystroem(gamma=0.5, kernel_params=given, **SEEDED).fit_transform(X)
    assert given == {}


@pytest.mark.parametrize("layout", [np.array, CSR])
def test_precomputed_kernel_with_fewer_landmarks_than_rows(layout):
    sampler = Nystroem("precomputed", **SEEDED).fit(layout(rbf_kernel(X)))
    expected = Nystroem(**SEEDED).fit(X).transform(OTHER)
    assert_allclose(sampler.transform(layout(rbf_kernel(OTHER, X))), expected, atol=1e-11)


def test_gaussian_kernel_survives_a_large_offset():
    far = Nystroem(**SEEDED).fit(X + 1e8).transform(OTHER + 1e8)
    assert_allclose(far, Nystroem(**SEEDED).fit(X).transform(OTHER), atol=1e-6)


def test_scale_of_constant_rows_is_one():
    rows = np.full((7, 3), 0.1)
    scaled, unit = (RBFSampler(gamma=gamma, **SEEDED).fit(rows) for gamma in ("scale", 1))
    assert_array_equal(scaled.random_weights_, unit.random_weights_)


@pytest.mark.parametrize(
    ("make", "parameters", "rows", "message"),
    [
        (PolynomialCountSketch, {"coef0": -1}, X, "'coef0' parameter"),
        (RBFSampler, {"n_components": 0}, X, "'n_components' parameter"),
        (RBFSampler, {}, np.full((20, 2), np.nan), "NaN"),
        (AdditiveChi2Sampler, {}, -X[:, :3], "Negative values"),
        (Nystroem, {"kernel": "precomputed"}, X[:, :3], "must be square"),
        (Nystroem, {"kernel_params": {"gamma": -1}, **SEEDED}, X[:, :3], "gamma must be"),
    ],
)
def test_a_failed_fit_changes_nothing(make, parameters, rows, message):
    sampler = make().fit(np.abs(make_rows(100, 4)))
    before = fitted_state(sampler)
    with pytest.raises(ValueError, match=message):
        sampler.set_params(**parameters).fit(rows)
    assert_equal(fitted_state(sampler), before)


def test_transform_refuses_what_it_cannot_map():
    with pytest.raises(ValueError, match="-skewedness"):
        SkewedChi2Sampler(skewedness=0).fit_transform(X)
    with pytest.raises(ValueError, match="changed since fit"):
        PolynomialCountSketch().fit(X).set_params(coef0=1).transform(X)


def test_data_frames_in_and_out():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    out = AdditiveChi2Sampler(sample_steps=1).set_output(transform="pandas").fit_transform(frame)
    assert list(out) == ["additivechi2sampler_a_sqrt", "additivechi2sampler_b_sqrt"]


@each_case
def test_saving_and_loading(name, parameters, tmp_path):
    rows = X if name == "SkewedChi2Sampler" else CSR(X)
    sampler = getattr(hingeline, name)(**parameters).fit(rows)
    hingeline.save(sampler, tmp_path / "model")
    loaded = hingeline.load(tmp_path / "model")
    assert_array_equal(dense(loaded.transform(OTHER)), dense(sampler.transform(OTHER)))
    assert_array_equal(loaded.get_feature_names_out(), sampler.get_feature_names_out())


@pytest.mark.parametrize(
    ("make", "attribute", "spoil"),
    [
        (RBFSampler, "random_weights_", lambda a: a[1:]),
        (RBFSampler, "random_offset_", lambda a: a * np.nan),
        (Nystroem, "normalization_", lambda a: a[1:]),
        (Nystroem, "components_", lambda a: a[:, 1:]),
        (PolynomialCountSketch, "indexHash_", lambda a: a + 13),
        (PolynomialCountSketch, "bitHash_", lambda a: a[:, 1:]),
    ],
)
def test_attributes_that_disagree_make_no_model_file(make, attribute, spoil, tmp_path):
    sampler = make(**SEEDED).fit(X)
    setattr(sampler, attribute, spoil(getattr(sampler, attribute)))
    with pytest.raises(ValueError, match=attribute):
        hingeline.save(sampler, tmp_path / "model")


def test_the_maps_need_no_scikit_learn():
    code = "from hingeline.features import additive, fourier, nystroem, sketch; import sys; "
    subprocess.run([sys.executable, "-c", code + "assert 'sklearn' not in sys.modules"], check=True)


def test_a_map_beyond_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(arrays, "physical_memory", lambda: 2**20)
    tall, wide = np.ones((5000, 1)), sparse.eye_array(3, 5000, format="csr")
    with pytest.raises(MemoryError, match=r"500 landmarks needs .* GB.*RBFSampler"):
        hingeline.Nystroem(n_components=500).fit(tall)
    with pytest.raises(MemoryError, match=r"5,000 columns to 100 needs .* GB.*Nystroem"):
        hingeline.RBFSampler().fit(wide)
    with pytest.raises(MemoryError, match=r"5,000 rows needs .* GB.*feature_map"):
        hingeline.PolynomialCountSketch().fit_transform(tall)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_landmarks_that_overflow_are_named_as_the_cause():
    with pytest.raises(ValueError, match="not finite. Scale X down"):
        hingeline.Nystroem("poly", n_components=3).fit(np.eye(3) * 1e200)


@pytest.mark.parametrize(("n_rows", "count"), [(2, 1), (9, 8), (40, 3), (70_000, 5)])
def test_landmarks_are_the_first_of_a_permutation(n_rows, count):
    for seed in range(10):
        ours, theirs = np.random.RandomState(seed), np.random.RandomState(seed)
        model = hingeline.Nystroem(n_components=count, random_state=ours).fit(np.ones((n_rows, 1)))
        expected = theirs.permutation(n_rows)[:count]
        np.testing.assert_array_equal(model.component_indices_, expected, strict=True)
        assert ours.random() == theirs.random()
