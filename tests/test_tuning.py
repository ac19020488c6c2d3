"""`tune`: its candidates, its measure, and that its model is one of `train`'s."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from file_helpers import assert_same_model, command, make_rows, write_rows
from scipy import sparse

import hingeline
from hingeline import cli
from hingeline.engine import arrays
from hingeline.files import InputError, train, tune
from hingeline.files.feeds import HoldOut
from hingeline.files.students.linear import LinearStudent
from hingeline.files.tuning import race


@pytest.fixture
def classes(here):
    return write_rows(here / "a.svm", *make_rows(1000))


def write_table(path, n_rows=1000):
    X, y = make_rows(n_rows, 0, n_features=4)
    np.savetxt(path, np.column_stack([y, X.toarray()]), "%g", ",", header="y,a,b,c,d", comments="")
    return path


def tried(tuning):
    return [candidate.options for candidate in tuning.ranking]


@pytest.mark.parametrize(
    ("name", "n_classes", "options"),
    [
        ("a.svm", 2, {"passes": 3}),
        ("a.svm", 4, {"passes": 2, "seed": 5, "quadratic": "::"}),
        ("a.vw", 0, {"shuffle": False}),
        ("a.vw", 3, {"oaa": 3, "nn": 3}),
        ("a.svm", 2, {"passes": 1, "feature_map": "nystroem", "components": 20}),
        ("a.svm", 2, {"ksvm": True, "kernel": "rbf", "budget": 50}),
    ],
)
def test_the_model_is_that_of_train_with_the_winning_options(
    here, small_buffers, name, n_classes, options
):
    path = write_rows(here / name, *make_rows(600, n_classes))
    tuning = tune(path, save_to="tuned", candidates=4, **options)
    tuned, again = hingeline.load("tuned"), train(path, **options, **tuning.options)
    assert len(tuning.ranking) == 4 and {} in tried(tuning)
    np.testing.assert_equal(tuned.arrays, again.arrays)
    assert tuned.task == again.task and tuned.summary == pytest.approx(again.summary)


@pytest.mark.parametrize(
    ("n_classes", "options", "figure", "convert"),
    [
        (3, {"loss_function": "hinge,multinomial"}, "accuracy", lambda x: 1 - x),
        (2, {"loss_function": "logistic", "l2": [0, 1]}, "loss", float),
        (0, {"loss_function": "squared,huber,poisson"}, "rmse", np.square),
        (0, {"l1": [0, 1], "measure": "absolute", "quadratic": "::"}, "mae", float),
    ],
)
def test_each_mark_is_that_of_a_model_that_never_saw_the_held_out_rows(
    here, small_buffers, n_classes, options, figure, convert
):
    X, y = make_rows(500, n_classes, n_features=10)
    whole, past = write_rows(here / "all.svm", X, y), write_rows(here / "a.svm", X[:400], y[:400])
    future = write_rows(here / "b.svm", X[400:], y[400:])
    tuning = tune(whole, shuffle=False, passes=2, **options)
    options = {name: value for name, value in options.items() if name != "measure"}
    assert tuning.holdout_rows == 100
    for candidate in tuning.ranking:
        alone = train(past, shuffle=False, passes=2, **options | candidate.options)
        assert candidate.rows[-1] == 800
        assert candidate.losses[-1] == pytest.approx(convert(alone.evaluate(future)[figure]))


def test_the_standard_error_is_of_paired_weighted_differences(here):
    X, y = make_rows(300, 0)
    weights = 1 + np.arange(300) % 3
    labels = [f"{label} {weight} 0.5" for label, weight in zip(y, weights, strict=True)]
    path, past = (write_rows(here / f"{n}.vw", X[:n], labels[:n]) for n in (300, 240))
    tuning = tune(path, shuffle=False, l2=[0, 0.1])
    first, second = (
        (train(past, shuffle=False, **options).predict(path) - y)[240:] ** 2
        for options in tried(tuning)
    )
    shares, gaps = weights[240:] / weights[240:].sum(), second - first
    assert tuning.ranking[1].behind == pytest.approx(shares @ gaps, rel=1e-4)
    error = np.linalg.norm(shares * (gaps - shares @ gaps))
    assert tuning.ranking[1].error == pytest.approx(error, rel=1e-4)


def test_it_finds_the_penalty_that_noise_calls_for(here):
    X = np.random.default_rng(0).standard_normal((1000, 200)).round(2)
    y = (X[:, 0] + np.random.default_rng(1).standard_normal(1000)).round(2)
    path = write_rows(here / "a.svm", sparse.csr_array(X[:400]), y[:400])
    test = write_rows(here / "b.svm", sparse.csr_array(X[400:]), y[400:])
    tuning = tune(path)
    assert tuning.options["l1"] > 0 and "The winner: --l1" in str(tuning)
    assert tuning.model.evaluate(test)["rmse"] < 0.85 * train(path).evaluate(test)["rmse"]


@pytest.mark.parametrize(
    ("n_dropped", "behind", "winner"),
    [(1, 0.009, {}), (1, 0.011, {"l2": 1}), (14, 0.017, {}), (14, 0.018, {"l2": 1})],
)
def test_the_defaults_yield_only_to_more_than_a_lucky_lead(n_dropped, behind, winner):
    candidates = [
        *(race.Candidate({"l1": 1}, [5], [0.0]) for _ in range(n_dropped)),
        race.Candidate({"l2": 1}, [5, 10], [0.3, 0.2]),
        race.Candidate({}, [5, 10], [0.3, 0.2 + behind], behind, 0.01),
    ]
    first, *_, last = race.ranking(candidates)
    assert (first.options, last.options) == (winner, {"l1": 1})


@pytest.mark.parametrize("n_rivals", [7, 15, 63])
def test_a_lucky_lead_is_the_expected_best(n_rivals):
    best = np.random.default_rng(0).standard_normal((4000, n_rivals)).max(axis=1)
    assert race.lucky_lead(n_rivals) == pytest.approx(best.mean(), abs=0.04)


@pytest.mark.parametrize(("lead", "length"), [(-np.inf, 800), (np.inf, 400)])
def test_half_a_pass_settles_the_race_only_for_the_defaults(classes, monkeypatch, lead, length):
    monkeypatch.setattr(race, "_SHORT_RUN", 1)
    monkeypatch.setattr(race, "lucky_lead", lambda _: lead)
    ranking = tune(classes, passes=1, shuffle=False).ranking
    assert ranking[0].rows[-1] == length


def test_halving_keeps_the_work_small_and_the_defaults_in(here, monkeypatch):
    path, visits, learn = write_rows(here / "a.svm", *make_rows(2500, 0)), [], LinearStudent.learn

    def counting(student, task, batch, order, *rest):
        visits.append(len(order))
        learn(student, task, batch, order, *rest)

    monkeypatch.setattr(LinearStudent, "learn", counting)
    ranking = tune(path, passes=100).ranking
    assert sum(visits) < 3 * 100 * 2500
    assert [sum(len(c.rows) > k for c in ranking) for k in range(5)] == [16, 6, 3, 2, 0]
    assert {} in (ranking[0].options, ranking[1].options)
    kept = tune(path, passes=100, sample=10_000, halving=False).ranking
    assert {candidate.rows[-1] for candidate in kept} == {10_000}


def test_the_result_does_not_depend_on_the_threads(classes):
    results = [list(map(vars, tune(classes, threads=n).ranking)) for n in (1, 4)]
    assert results[0] == results[1]


def test_lists_ranges_and_fixed_options(classes):
    def search(**options):
        return tried(tune(classes, passes=1, **options))

    grid = search(l2=np.array([0, 0.5]), learning_rate="1,2,4")
    assert sorted(tuple(c.values()) for c in grid) == [(a, b) for a in (0, 0.5) for b in (1, 2, 4)]
    assert sorted(c["l2"] for c in search(l2="1e-4:1", candidates=3)) == [1e-4, 1e-2, 1]
    drawn = search(l2=[0, 1, 2], l1=[0, 1, 2], candidates=5)
    assert len({tuple(choice.items()) for choice in drawn}) == 5
    mixed = search(l2="1e-4:1", loss_function="hinge,logistic")
    assert len({c["l2"] for c in mixed}) == 16
    assert sum(c["loss_function"] == "hinge" for c in mixed) == 8
    assert {name for c in search(l2=0.1, probabilities=True) for name in c} == {
        "l1",
        "learning_rate",
    }
    assert len(search(candidates=40)) == 40


def test_losses_that_would_set_different_tasks_all_classify(here):
    path = write_rows(here / "a.vw", *make_rows(300))
    tuning = tune(path, loss_function=["squared", "logistic"])
    assert tuning.measure == "error rate" and tuning.options["task"] == "classification"
    assert_same_model(tuning.model, train(path, **tuning.options))


def test_the_usual_hold_out_follows_no_period():
    held = np.flatnonzero(HoldOut(share=0.1).mask(np.arange(24_000)))
    for period in 2, 7, 10, 24:
        np.testing.assert_allclose(np.bincount(held % period), 2400 / period, rtol=0.1)


def test_a_sorted_file_and_a_kept_cache(here, small_buffers, capfd):
    X, y = make_rows(2000, 3)
    path = write_rows(here / "a.svm", X[np.argsort(y)], np.sort(y))
    train(path, cache=True, passes=1)
    tuning = tune(path, cache=True, passes=1, verbose=True)
    assert "Using the cache" in capfd.readouterr().err
    assert tuning.ranking[0].losses[-1] < 0.2


@pytest.mark.parametrize("options", [{}, {"nn": 2}, {"ksvm": True}, {"feature_map": "rbf"}])
def test_unlabelled_rows_with_features_of_their_own(here, small_buffers, options):
    path = write_rows(here / "a.vw", *make_rows(100))
    path.write_text(path.read_text() + "".join(f"|m word{i}\n" for i in range(4000)))
    tuning = tune(path, shuffle=False, holdout_period=5, candidates=2, **options)
    assert tuning.holdout_rows == 20 and tuning.ranking[0].rows[-1] == 80


def test_lists_of_labels(here):
    X, y = make_rows(500, 3)
    tuning = tune(write_rows(here / "a.svm", X, [f"{label},7" for label in y]), passes=2)
    assert tuning.measure == "wrong labels" and tuning.ranking[0].losses[-1] < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l2": "1,x"}, "--l2 takes a number, a list"),
        ({"l2": "0:1"}, "must rise from above 0"),
        ({"l2": []}, "empty"),
        ({"l2": [1, -1]}, "--l2 must be a number from 0 up"),
        ({"nn": "2,2.5"}, "whole number"),
        ({"loss_function": "hinge,hunch"}, "not 'hunch'"),
        ({"l1": range(50), "l2": range(50)}, "2,500 candidates"),
        ({"candidates": 1}, "--candidates must be"),
        ({"measure": "loss"}, "one --loss_function"),
        ({"measure": "squared"}, "for regression"),
        ({"exact": True}, "not of tune"),
        ({"ksvm": True, "cost": 1}, "nothing to search"),
        ({"holdout_after": 995}, "but there are 5, of 1,000 rows"),
    ],
)
def test_refusals_leave_the_old_model(classes, here, options, message):
    (here / "m").write_text("old")
    with pytest.raises(InputError, match=message):
        tune(classes, save_to="m", **options)
    assert (here / "m").read_text() == "old"


def test_all_candidates_must_fit_in_memory(classes, monkeypatch):
    monkeypatch.setattr(arrays, "physical_memory", lambda: 50_000)
    train(classes, passes=1)
    with pytest.raises(InputError, match="and 16 candidates need"):
        tune(classes)


def test_the_printed_command_gives_the_same_file(here, capfd):
    write_table(here / "a.csv")
    given = "--target y --ignore d -q a,b --missing=-9 --no-shuffle -b 12 --holdout_period 4 -f m"
    given += " --l2 1e-9,1e-9"
    status, out, err = command(capfd, f"tune a.csv {given} -l 0.01,2 --sample 500 --quiet")
    assert (status, err) == (0, "") and "The winner: -l 2." in out and "-l 0.01" in out
    tuned = (here / "m").read_bytes()
    (here / "m").unlink()
    assert cli.main(shlex.split(out.partition("again: hingeline")[2])) == 0
    assert (here / "m").read_bytes() == tuned


def test_a_pipe(classes, here):
    def piped(*words):
        line = [sys.executable, "-m", *words]
        return subprocess.run(line, input=classes.read_bytes(), capture_output=True, check=True)

    report = json.loads(piped("hingeline", "tune", "--json", "-f", "m").stdout)
    tuned = hingeline.load("m")
    assert len(report["ranking"]) == 16 and report["options"]["passes"] == 20
    piped(*shlex.split(report["command"]))
    assert_same_model(tuned, hingeline.load("m"))


@pytest.mark.parametrize(
    ("line", "legend"),
    [
        ("train --passes 2 --holdout_period 5", "hold-out, after each pass"),
        ("train --exact", "objective"),
        ("tune --passes 1", "the defaults"),
    ],
)
def test_plots(classes, here, capfd, line, legend):
    assert command(capfd, f"{line} a.svm --quiet --plot p.svg")[0] == 0
    assert legend in (here / "p.svg").read_text()


def test_the_history_needs_no_verbosity(classes):
    model = train(classes, passes=1)
    assert [row["rows"] for row in model.history][-3:] == [256, 512, 1000]
    assert model.history[-1]["progressive hinge loss"] == model.summary["progressive_loss"]


@pytest.mark.parametrize("name", ["train", "tune"])
def test_a_plot_that_cannot_be_made_is_refused_first(classes, here, capfd, monkeypatch, name):
    for path, message in ("no/p.png", "cannot be written"), ("a.svm", "an input"), ("m", "output"):
        status, _, err = command(capfd, f"{name} a.svm -f m --plot {path}")
        assert status == 1 and message in err
    for module in [module for module in sys.modules if module.startswith("hingeline.plot")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = command(capfd, f"{name} a.svm -f m --plot p.png")
    assert status == 1 and 'pip install "hingeline[plot]"' in err
    assert not (here / "m").exists()


def test_loading_builds_no_learner(classes, monkeypatch):
    expected = train(classes, passes=1, save_to="m").predict(classes)
    monkeypatch.setattr(LinearStudent, "__init__", None)
    np.testing.assert_array_equal(hingeline.load("m").predict(classes), expected)
