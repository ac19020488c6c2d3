"""Training on svmlight and Vowpal Wabbit files: tasks, order, hold-out, and going on."""

import gzip
import re

import numpy as np
import pytest
from file_helpers import assert_same_model, make_rows, write_rows
from xopen import xopen

import hingeline
from hingeline import files
from hingeline.files.trainer import Trainer
from hingeline.io import lines, rows


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_file_in_order_teaches_what_partial_fit_does(here, n_classes, cpu_path):
    X, y = make_rows(300, n_classes)
    model = files.train(write_rows(here / "a.svm", X, y), shuffle=False, l2=1e-3)
    kind = hingeline.SGDClassifier if n_classes else hingeline.SGDRegressor
    estimator = kind(alpha=1e-3, shuffle=False).partial_fit(X, y, *[np.unique(y)] * (n_classes > 0))
    # The snapshots that are averaged may fall on other rows, but the steps are the same.
    theirs, columns = estimator._learner.arrays(), model.slots.keys[1:] - 1
    for name in ("z", "root", "scale"):
        np.testing.assert_allclose(
            model.arrays[f"learner.{name}"], theirs[name][..., columns], atol=1e-9
        )
    expected = estimator.decision_function(X) if n_classes else estimator.predict(X)
    assert np.std(model.decision_function(X) - expected) < 0.05 * expected.std()
    np.testing.assert_array_equal(
        model.decision_function(X), model.decision_function(here / "a.svm")
    )


@pytest.mark.parametrize(
    ("name", "spell", "options", "kind", "classes"),
    [
        ("a.svm", {1: "-1", 2: "+1"}, {}, "classification", [-1, 1]),
        ("a.svm", {1: "0.5", 2: "7.0"}, {}, "classification", [0.5, 7.0]),
        ("a.svm", {1: "01", 2: "02"}, {}, "classification", ["01", "02"]),
        ("a.vw", {1: "0", 2: "1"}, {}, "regression", [0, 1]),
        ("a.vw", {1: "0", 2: "1"}, {"loss_function": "logistic"}, "classification", [0, 1]),
        ("a.vw", {1: "1", 2: "2"}, {"loss_function": "hinge"}, "classification", [1, 2]),
        ("a.vw", {1: "1", 2: "2"}, {"oaa": 2}, "classification", [1, 2]),
        ("a.vw", {1: "spam", 2: "ham"}, {}, "classification", ["ham", "spam"]),
    ],
)
@pytest.mark.parametrize("shuffle", [True, False])
def test_any_two_labels_work(here, name, spell, options, kind, classes, shuffle):
    X, y = make_rows()
    path = write_rows(here / name, X, [spell[label] for label in y])
    model = files.train(path, shuffle=shuffle, **options)
    assert (model.task.kind, model.classes_.tolist()) == (kind, classes)
    truth = np.array([type(classes[0])(spell[label]) for label in y])
    assert model.evaluate(path)["accuracy"] == np.mean(model.predict(path) == truth) > 0.9


@pytest.mark.parametrize("name", ["a.svm", "a.vw"])
def test_regression_and_its_figures(here, name):
    X, y = make_rows(n_classes=0)
    model = files.train(path := write_rows(here / name, X, y))
    errors, figures = model.predict(path) - y, model.evaluate(path)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2))) == pytest.approx(0.3, 0.1)
    assert figures["mae"] == pytest.approx(np.abs(errors).mean())
    assert figures["r2"] == pytest.approx(1 - np.mean(errors**2) / y.var())
    assert model.summary["constant_loss"] == pytest.approx(y.var())


def test_a_log_target_is_undone(here):
    X, y = make_rows(n_classes=0)
    y = np.expm1((y - 40) / 2)
    model = files.train(path := write_rows(here / "a.vw", X, y), log_target=True)
    rmsle = np.sqrt(np.mean((np.log1p(model.predict(path)) - np.log1p(y)) ** 2))
    assert model.evaluate(path)["rmsle"] == pytest.approx(rmsle) == pytest.approx(0.15, 0.1)


def test_a_quantile_and_its_best_constant(here):
    X, y = make_rows(20_000, 0, n_features=4)
    model = files.train(
        path := write_rows(here / "a.vw", X, y), loss_function="quantile", quantile_tau=0.9
    )
    assert np.mean(y <= model.predict(path)) == pytest.approx(0.9, abs=0.02)
    excess = y - np.quantile(y, 0.9)
    assert model.summary["constant_loss"] == pytest.approx(
        np.maximum(0.9 * excess, -0.1 * excess).mean(), 0.05
    )


@pytest.mark.parametrize("name", ["a.svm", "a.vw"])
def test_lists_of_labels(here, name, monkeypatch):
    monkeypatch.setattr(rows, "_MOST_SCORES", 1000)
    X, _ = make_rows()
    Y = np.column_stack([X[:, :2].toarray() > 0, np.ones(2000, bool)])
    path = write_rows(here / name, X, [",".join(np.array(["3", "10", "11"])[row]) for row in Y])
    model = files.train(path, passes=5)
    assert model.classes_.tolist() == [3, 10, 11]
    assert model.evaluate(path)["accuracy"] == (model.predict(path) == Y).all(axis=1).mean() > 0.95


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_sorted_file_trains_as_well_as_a_shuffled_one(here, small_buffers, n_classes):
    X, y = make_rows(12_000, n_classes)
    order, test = np.argsort(y), write_rows(here / "test.svm", *make_rows(5000, n_classes, seed=1))
    shuffled, by_label = (
        write_rows(here / "a.svm", X, y),
        write_rows(here / "b.svm", X[order], y[order]),
    )
    best = files.train(shuffled, passes=1).evaluate(test)["accuracy"]
    assert files.train(by_label, passes=1).evaluate(test)["accuracy"] > best - 0.01
    assert files.train(by_label, shuffle=False).evaluate(test)["accuracy"] < best - 0.02


@pytest.mark.parametrize("first", [1, 2, 3])
@pytest.mark.parametrize("loss", ["hinge", "multinomial"])
def test_classes_that_come_late_get_their_lanes(here, small_buffers, first, loss):
    X, y = make_rows(6000, 3)
    early = np.flatnonzero(y == first)[:200], np.flatnonzero(y != first % 3 + 1)[:400]
    order = np.concatenate([*early, np.arange(6000)])
    path = write_rows(here / "a.svm", X[order], y[order] - 2)
    model = files.train(path, shuffle=False, loss_function=loss)
    assert model.classes_.tolist() == [-1, 0, 1] and model.evaluate(path)["accuracy"] > 0.85


def test_late_labels_that_are_no_classes_are_refused(here, small_buffers):
    X, y = make_rows()
    path = write_rows(here / "a.svm", X, [*y[:-1], 2.5])
    with pytest.raises(ValueError, match="--task"):
        files.train(path, shuffle=False)
    assert files.train(path).task.kind == "regression"


def test_neither_chunks_nor_files_nor_compression_change_a_model(here, monkeypatch):
    X, y = make_rows(n_classes=0)
    whole = files.train(path := write_rows(here / "whole.vw", X, y), shuffle=False)
    texts = path.read_bytes().splitlines(keepends=True)
    for part, suffix in enumerate(["", ".gz", ".zst", ".bz2"]):
        with xopen(here / f"part-{part}{suffix}", "wb", threads=0) as file:
            file.writelines(texts[500 * part : 500 * part + 500])
    assert_same_model(files.train("part-*", shuffle=False), whole)
    monkeypatch.setattr(lines, "CHUNK_SIZE", 999)
    assert_same_model(files.train(path, shuffle=False), whole)


def test_a_saved_model_goes_on_as_if_it_had_not_stopped(here):
    X, y = make_rows(n_classes=3)
    first, second = (
        write_rows(here / f"{n}.vw", X[n : n + 1000], y[n : n + 1000]) for n in (0, 1000)
    )
    files.train(first, oaa=3, shuffle=False, save_to="m")
    both = files.train([first, second], oaa=3, shuffle=False)
    assert_same_model(files.train(second, model=hingeline.load("m"), shuffle=False), both)
    files.train(first, oaa=3, passes=2, save_to="m")
    assert_same_model(
        files.train(first, model=hingeline.load("m"), passes=3), files.train(first, oaa=3, passes=5)
    )
    with pytest.raises(ValueError, match="-b differs"):
        files.train(second, model=hingeline.load("m"), bits=20)


@pytest.mark.parametrize(
    "options",
    [{"shuffle": False}, {"passes": 3}, {"passes": 30, "holdout_period": 5, "early_terminate": 1}],
)
@pytest.mark.parametrize("n_loads", [2, 5])
def test_a_resumed_run_ends_where_a_whole_one_does(
    here, small_buffers, monkeypatch, options, n_loads
):
    path = write_rows(here / "a.svm", *make_rows(3000, 3))
    whole, learn, calls = (
        files.train(path, **options),
        Trainer._end_load,
        iter(range(n_loads, -1, -1)),
    )

    def interrupted(trainer, ready):
        learn(trainer, ready)
        if not next(calls):
            raise KeyboardInterrupt

    options = options | {"checkpoint": "c", "checkpoint_every": 1, "resume": True}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_end_load", interrupted)
        files.train(path, **options)
    assert hingeline.load("c").evaluate(path)["accuracy"] > 0.6
    with pytest.raises(ValueError, match="not a checkpoint of these files"):
        files.train(path, **options, l2=0.1)
    assert_same_model(resumed := files.train(path, **options), whole)
    assert resumed.summary == whole.summary


@pytest.mark.parametrize(("option", "value"), [("holdout_period", 4), ("holdout_after", 1500)])
def test_held_out_rows_are_measured_and_never_learnt(here, small_buffers, option, value):
    X, y = make_rows(n_classes=0)
    held = np.arange(1, 2001) % 4 == 0 if option == "holdout_period" else np.arange(2000) >= 1500
    model = files.train(
        path := write_rows(here / "a.svm", X, y + 100 * held), passes=2, **{option: value}
    )
    errors = model.predict(path) - y
    assert np.abs(errors).mean() < 0.4
    assert model.summary["holdout_loss"] == pytest.approx(np.mean((errors[held] - 100) ** 2))
    assert (model.summary["holdout_rows"], model.summary["rows_learnt"]) == (500, 1500)
    assert files.train(path, passes=2).summary["rows_learnt"] == 2000


def test_early_termination_keeps_the_best_pass(here, capsys):
    X, y = make_rows(300, 0, n_features=200)
    path = write_rows(here / "a.svm", X, y + np.random.default_rng(0).normal(0, 5, 300))
    model = files.train(path, passes=900, holdout_period=3, verbose=True)
    losses = [float(loss) for loss in re.findall(r"^ +\d+ +(\S+)$", capsys.readouterr().err, re.M)]
    assert len(losses) == model.summary["passes"] + 3 == np.argmin(losses) + 4
    assert_same_model(model, files.train(path, passes=model.summary["passes"], holdout_period=3))


@pytest.mark.parametrize("shuffle", [True, False])
def test_progressive_predictions_come_in_order_and_before_their_labels(
    here, small_buffers, shuffle
):
    X, y = make_rows(n_classes=0)
    tags = [f"row{i}" for i in range(2000)]
    labels = ["" if i % 10 == 3 else label for i, label in enumerate(y)]
    model = files.train(
        write_rows(here / "a.vw", X, labels, tags), shuffle=shuffle, predictions="p.gz"
    )
    scores, written = np.transpose(
        [
            line.split()
            for line in gzip.decompress((here / "p.gz").read_bytes()).decode().splitlines()
        ]
    )
    errors, labelled = scores.astype(float) - y, np.arange(2000) % 10 != 3
    assert written.tolist() == tags and np.median(np.abs(errors[~labelled])) < 0.5
    assert model.summary["progressive_loss"] == pytest.approx(np.mean(errors[labelled] ** 2))
    assert errors[labelled].min() < -40  # the first row knew nothing of the mean


def test_weights_and_bases(here):
    X, y = make_rows(n_classes=0)
    base = np.random.default_rng(0).normal(0, 1000, 2000).round()
    heads = [
        f"{label + b} 1 {b}" if i % 2 else "-999 0"
        for i, (label, b) in enumerate(zip(y, base, strict=True))
    ]
    model = files.train(path := write_rows(here / "a.vw", X, heads))
    assert np.abs(model.predict(path) - y - base)[1::2].mean() < 0.4
    assert model.evaluate(path)["rmse"] < 0.5


def test_the_step_factor_and_the_penalties_act(here):
    X, y = make_rows(n_classes=0)
    path = write_rows(here / "a.vw", X, y)
    usual = files.train(path).weights.coef
    assert (
        np.abs(files.train(path, learning_rate=1e-3).weights.coef).sum() < 0.1 * np.abs(usual).sum()
    )
    assert np.count_nonzero(files.train(path, l1=0.2).weights.coef) < 20
    assert files.train(path, noconstant=True).weights.intercept == 0
    ridge = hingeline.SGDRegressor(alpha=0.5).fit(X, y).predict(X)
    np.testing.assert_allclose(files.train(path, l2=0.5, passes=5).predict(path), ridge, atol=0.1)


def test_the_model_keeps_the_base_of_the_indices(here):
    (here / "train").write_text("1 0:1\n-1 1:1\n1 2:1\n" * 20)
    (here / "test").write_text("-1 1:1\n1 2:1\n")
    model = files.train("train")
    assert model.predict("test").tolist() == [-1, 1] == model.predict(np.eye(3)[1:]).tolist()


def test_huge_indices_and_many_bits_cost_nothing(here):
    (here / "a.svm").write_text("1 3000000000:1\n-1 7:1 2:1\n" * 20)
    model = files.train("a.svm")
    assert model.evaluate("a.svm")["accuracy"] == 1 and model.weights.coef.shape == (1, 4)
    assert "modulo" in model.inspect()["input"][0]
    path = write_rows(here / "a.vw", *make_rows(200, 5))
    assert files.train(path, bits=28, oaa=5).weights.coef.shape == (5, 31)


def test_inspect_names_weights_and_reports_collisions(here):
    words = np.random.default_rng(0).integers(0, 3000, (2000, 10))
    texts = (
        f"{5 * (i % 2)} |w {'key' * (i % 2)} " + " ".join(f"w{w}" for w in row)
        for i, row in enumerate(words)
    )
    (here / "a.vw").write_text("\n".join(texts))
    report = files.train("a.vw", invert_hash="names").inspect(top=1)
    assert report["top_weights"]["target"] == [["w^key", pytest.approx(5, 0.1)]]
    assert len((here / "names").read_text().splitlines()) == report["non_zero_weights"] + 1
    assert "#" not in (here / "names").read_text()
    load = files.train("a.vw", bits=11).inspect()["hash"]
    assert load["load"] > 0.7 and load["features"] == pytest.approx(3000, 0.1)
