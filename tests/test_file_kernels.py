"""`--ksvm` and `--feature-map`, on a problem that no hyperplane solves."""

import numpy as np
import pytest
from file_helpers import command, write_rows
from numpy.testing import assert_allclose
from scipy import sparse

import hingeline
from hingeline import files
from hingeline.files.trainer import Trainer

KINDS = [
    {"ksvm": True, "kernel": "rbf", "cost": 10},
    {"ksvm": True, "kernel": "poly", "reprocess": 3},
    {"feature_map": "rbf", "components": 100},
    {"feature_map": "nystroem", "components": 60},
]


def rings(path, n_classes, n_rows=1500, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2)).round(4)
    radii = (X**2).sum(axis=1)
    y = np.digitize(radii, [0.5, 0.9][: n_classes - 1]) if n_classes else radii.round(4)
    return write_rows(path, sparse.csr_array(X), y), X, y


@pytest.mark.parametrize("options", KINDS, ids=str)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_it_learns_saves_and_goes_on(here, options, n_classes):
    path, test = rings(here / "a.svm", n_classes)[0], rings(here / "b.svm", n_classes, seed=1)[0]
    figure = "accuracy" if n_classes else "r2"
    model = files.train(
        path, save_to="m", **options, **{"passes": 3} if "components" in options else {}
    )
    assert (
        model.evaluate(test)[figure] > 0.92 > 0.6 > files.train(path).evaluate(test)[figure] - 0.1
    )
    assert model.summary["progressive_loss"] < model.summary["constant_loss"] / 2
    loaded = hingeline.load("m")
    np.testing.assert_array_equal(loaded.decision_function(test), model.decision_function(test))
    assert files.train(test, model=loaded).evaluate(path)[figure] > 0.92
    assert loaded.inspect()["top_weights"] == {}


@pytest.mark.parametrize("options", KINDS[::2], ids=str)
def test_late_classes_and_features_and_exact_resume(here, small_buffers, monkeypatch, options):
    _, X, y = rings(here / "a.svm", 3, 6000)
    order = np.concatenate(
        [np.flatnonzero(y == 2)[:1000], np.flatnonzero(y > 0)[:1000], np.arange(6000)]
    )
    late = np.c_[X[order], np.zeros((8000, 99)), (np.arange(8000) > 5000) * 0.01]
    path = write_rows(here / "a.svm", sparse.csr_array(late), y[order])
    options = options | {"shuffle": False}
    whole = files.train(path, **options)
    assert np.mean(whole.predict(X) == y) > 0.85

    def interrupted(trainer, loaded, end_load=Trainer._end_load):
        end_load(trainer, loaded)
        if trainer.run.position.loads == 5:
            raise KeyboardInterrupt

    options |= {"checkpoint": "c", "checkpoint_every": 1, "resume": True}
    monkeypatch.setattr(Trainer, "_end_load", interrupted)
    with pytest.raises(KeyboardInterrupt):
        files.train(path, **options)
    np.testing.assert_array_equal(
        files.train(path, **options).decision_function(X), whole.decision_function(X)
    )


def test_the_machine_is_the_one_that_svc_finds(here):
    path, X, y = rings(here / "a.svm", 2, 300)
    model = files.train(path, ksvm=True, kernel="rbf", bandwidth=0.7, cost=2, reprocess=100)
    expected = hingeline.SVC(C=2, gamma=0.7).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.05)
    small = files.train(path, ksvm=True, kernel="rbf", budget=20)
    assert len(small.arrays["machine.coef"]) <= 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kernel rbf", "--kernel needs --ksvm"),
        ("--ksvm --bandwidth 2", "--bandwidth needs"),
        ("--ksvm --l2 1", "--l2 does not apply"),
        ("--ksvm --passes 2", "one pass"),
        ("--ksvm --loss_function logistic", "hinge"),
        ("--ksvm --feature-map rbf", "not both"),
        ("--feature-map rbf --exact", "linear models"),
    ],
)
def test_options_that_would_be_ignored_are_refused(here, capfd, options, message):
    rings(here / "a.svm", 2, 50)
    status, _, err = command(capfd, f"train a.svm {options}")
    assert status == 1 and message in err


@pytest.mark.parametrize("options", [{"nn": 3}, {"ksvm": True}, {"feature_map": "rbf"}], ids=str)
def test_crosses_feed_every_kind_of_model(here, options):
    path = rings(here / "a.svm", 2)[0]
    files.train(path, quadratic="::", save_to="m", **options, passes=1)
    assert hingeline.load("m").evaluate(path)["accuracy"] > 0.9


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_default_cost_follows_the_unit_of_the_targets(here, unit):
    path, X, y = rings(here / "a.svm", 0, 400)
    scaled = write_rows(here / "b.svm", sparse.csr_array(X), y * unit)
    options = {"ksvm": True, "kernel": "rbf", "task": "regression"}
    expected = files.train(path, **options).predict(X)
    files.train(scaled, save_to="m", **options)
    model = hingeline.load("m")
    assert_allclose(model.predict(X) / unit, expected, atol=0.05)
    assert_allclose(files.train(scaled, model=model).arrays["machine.costs"], y.std() * unit, 1e-4)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_default_cost_follows_the_unit_of_the_features(here, unit):
    X = np.random.default_rng(0).standard_normal((600, 3))
    y = X[:, 0] + X[:, 1] > 0.7
    path = write_rows(
        here / "a.svm", sparse.csr_array(X[:, :2] * unit + X[:, 2:] * unit / 2), 1 * y
    )
    plain = write_rows(here / "b.svm", sparse.csr_array(X[:, :2] + X[:, 2:] / 2), 1 * y)
    actual, expected = (files.train(p, ksvm=True).decision_function(p) for p in (path, plain))
    assert_allclose(actual, expected, atol=0.2)
