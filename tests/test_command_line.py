"""The commands, as users and their Vowpal Wabbit scripts call them."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from file_helpers import command, make_rows, write_rows

import hingeline


def process(line, **options):
    arguments = [sys.executable, "-m", "hingeline", *line.split()]
    return subprocess.run(
        arguments, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    )


@pytest.fixture
def run(here, capfd):
    """Runs a command that must succeed, and returns its stdout and stderr."""

    def run(line):
        status, out, err = command(capfd, line)
        assert status == 0, err
        return out, err

    return run


def test_train_says_what_it_decided_and_how_it_goes(here, run):
    write_rows(here / "a.svm", *make_rows(100, 3))
    out, err = run("train a.svm -f m --holdout_period 10 --passes 2")
    assert not out and "Classification with 3 classes (1, 2, 3); loss hinge" in err
    assert "One row in 10 is held out" in err and "best constant" in err
    table = err[err.index("best constant") : err.index("hold-out")].splitlines()[1:-1]
    assert [int(line.split()[0]) for line in table] == [1, 2, 4, 8, 16, 32, 64, 90]
    assert run("train a.svm --quiet") == ("", "")


def test_vowpal_wabbit_command_lines(here, run):
    X, y = make_rows(n_classes=0)
    write_rows(here / "bike.vw", X, y, [f"t{i}" for i in range(2000)])
    run("train bike.vw -f m -k --cache_file c --passes=100 --hash strings --holdout_after 1600")
    _, err = run("train -t bike.vw -i m -p out")
    scores, tags = np.transpose([line.split() for line in (here / "out").read_text().splitlines()])
    assert np.abs(scores.astype(float) - y).mean() < 0.3 and tags[-1] == "t1999" and "rmse" in err
    _, err = run(
        "train -d bike.vw -b22 -c -l 0.5 --l1 1e-6 --l2 1e-6 --ngram 2 --noconstant --holdout_off "
        "--loss_function quantile --quantile_tau 0.3 --invert_hash names --ignore z -f m -r raw"
    )
    assert "-l multiplies" in err and "--l1 and --l2" in err
    run("train -t -d bike.vw -i m -b 22 --loss_function quantile --ignore z --quiet -p /dev/null")


def test_forms_of_prediction(here, run):
    X, y = make_rows(300)
    write_rows(here / "a.vw", X, 2 * y - 3)
    run("train a.vw -f m --loss_function logistic")

    def numbers(options):
        return np.array(run(f"predict a.vw -i m {options}")[0].split(), float)

    scores = hingeline.load("m").decision_function("a.vw")
    np.testing.assert_array_equal(numbers(""), scores)
    np.testing.assert_array_equal(numbers("-r -"), scores)
    np.testing.assert_allclose(numbers("--link logistic"), 1 / (1 + np.exp(-scores)))
    np.testing.assert_allclose(numbers("--link glf1"), 2 / (1 + np.exp(-scores)) - 1)
    for option in ("--binary", "--labels"):
        np.testing.assert_array_equal(numbers(option), np.sign(scores))
    pairs = run("predict a.vw -i m --probabilities")[0].splitlines()[0].split()
    assert [pair.split(":")[0] for pair in pairs] == ["-1", "1"]
    assert float(pairs[1][2:]) == pytest.approx(1 / (1 + np.exp(-scores[0])))

    X, y = make_rows(300, 3)
    write_rows(here / "a.vw", X, y)
    assert "one against all" in run("train a.vw -f m --ect 3")[1]
    assert (
        np.mean(numbers("") == y) == json.loads(run("eval a.vw -i m --json")[0])["accuracy"] > 0.8
    )
    run("train a.vw -f m --oaa 3 --probabilities")
    shares = [
        [float(p[2:]) for p in line.split()] for line in run("predict a.vw -i m")[0].splitlines()
    ]
    np.testing.assert_allclose(shares, hingeline.load("m").predict_proba("a.vw"))
    np.testing.assert_allclose(np.sum(shares, axis=1), 1)


def test_labels_that_the_model_has_never_seen(here, run, capfd):
    (here / "a.vw").write_text("yes | a\nno | b\n" * 9)
    (here / "b.vw").write_text("Yes. | a\nNO | b\n")
    (here / "c.vw").write_text("yes | a\nmaybe | b\n")
    run("train a.vw -f m")
    assert json.loads(run("eval b.vw -i m --json")[0])["accuracy"] == 1
    status, _, err = command(capfd, "eval c.vw -i m")
    assert status == 1 and "'maybe'" in err and "--allow-unseen-labels" in err
    assert json.loads(run("eval c.vw -i m --json --allow-unseen-labels")[0])["accuracy"] == 0.5
    assert "--label-spelling" in command(capfd, "train a.vw b.vw")[2]
    assert "2 classes" in run("train a.vw b.vw --label-spelling loose")[1]
    assert "4 classes" in run("train a.vw b.vw --label-spelling exact")[1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 |a x\n1 |a x:abc\n", "", "a.vw, line 2: the value in 'x:abc'"),
        ("1 |a x\n\noops |a x\n", "", "a.vw, line 3: the label 'oops'"),
        ("1 |a x\nnan |a x\n", "", "a.vw, line 2: the label 'nan'"),
        ("", "", "a.vw is empty"),
        ("1|a x\n", "", "needs a space"),
        ("1 0 |a x\n", "", "nothing to learn"),
        ("1 |a x\n", "--loss_function hinge", "two classes"),
        ("1 |a x\n2 |a y\n3 |a z\n", "--oaa 2", "--oaa says 2"),
        ("1 |a x\n2 |a y\n3 |a z\n", "--binary", "exactly two"),
        ("1 |a x\n2.5 |a y\n3 |a z\n", "--loss_function logistic", "'2.5'"),
        ("-2 |a x\n", "--log-target", "above -1"),
        ("1 |a x\n", "--bfgs", "no option --bfgs"),
        ("1 |a x\n", "--power_t=0.5", "no option --power_t"),
        ("1 |a x\n", "--pass 2", "no option --pass"),
        ("1 |a x\n", "--passes 0", "--passes must be"),
        ("1 |a x\n", "--l2 nan", "--l2 must be"),
        ("1 |a x\n", "-b 40", "-b must lie"),
        ("1 |a x\n", "--loss_function nice", "--loss_function must be one of"),
        ("1 |a x\n", "--holdout_after 5", "No labelled row is held out"),
        ("1 |a x\n", "--text 2", "--text does not apply"),
        ("1 |a x\n", "-p a.vw", "also an input"),
        ("1 |a x\n", "-p no/where", "cannot be written"),
        ("1 |a x\n", "-i a.vw", "not a hingeline model|truncated"),
        ("1 |a x\n", "missing.vw", "missing.vw: no such file"),
    ],
)
def test_a_mistake_is_named_and_harms_nothing(here, capfd, text, options, message):
    (here / "a.vw").write_text(text)
    (here / "m").write_text("the old model")
    status, out, err = command(capfd, f"train a.vw -f m {options}")
    assert status and not out and any(part in err for part in message.split("|"))
    assert (here / "m").read_text() == "the old model" and (here / "a.vw").read_text() == text
    assert sorted(os.listdir()) == ["a.vw", "m"]


@pytest.mark.parametrize("options", ["", "--no-shuffle", "--quiet"])
def test_skipped_lines_are_counted(here, run, options):
    (here / "a.vw").write_text("1 |a x\n1 |a x:abc\n-1 |a y\nbad\nbad |a y\n1,2 |a y\n")
    assert "kipped 4 bad lines" in run(f"train a.vw -f m --skip-bad-lines {options}")[1]
    figures = json.loads(run("eval a.vw -i m --json --skip-bad-lines")[0])
    assert (figures["rows"], figures["skipped_lines"]) == (2, 4)


def test_a_truncated_archive_is_refused(here, capfd):
    packed = gzip.compress(write_rows(here / "a.vw", *make_rows()).read_bytes())
    (here / "a.vw.gz").write_bytes(packed[: len(packed) // 2])
    status, _, err = command(capfd, "train a.vw.gz")
    assert status == 1 and "a.vw.gz cannot be read" in err


@pytest.mark.parametrize("options", ["", "--passes 2", "--invert_hash names"])
def test_stdin_with_a_light_start(here, options):
    text = write_rows(here / "a.vw", *make_rows()).read_bytes()
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    trained = process(f"train -f m {options}", input=gzip.compress(text), env=environment)
    assert trained.returncode == 0 and (b"windows" in trained.stderr) == ("passes" not in options)
    assert not any(name in trained.stderr for name in (b"sklearn", b"scipy", b"duckdb", b"arrow"))
    tested = process("eval - -i m --json", input=text, env=environment)
    assert json.loads(tested.stdout)["accuracy"] > 0.9
    assert not any(name in tested.stderr for name in (b"scipy", b"xopen", b"files.training"))


def test_csv_is_sampled_without_the_slow_imports(here):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ended = process("sample - --test s --test-rows 1", input=b"x,y\n1,a\n1,a\n", env=environment)
    assert (here / "s").read_text() == "x,y\n1,a\n"
    assert not any(name in ended.stderr for name in (b"duckdb", b"pyarrow.compute", b"pandas"))


def test_a_full_disk_leaves_the_old_model(here):
    write_rows(here / "a.vw", *make_rows())
    (here / "m").write_text("the old model")
    ended = process(
        "train a.vw -f m --quiet",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (ended.returncode, ended.stderr) == (1, b"hingeline: m: File too large\n")
    assert (here / "m").read_text() == "the old model" and sorted(os.listdir()) == ["a.vw", "m"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_the_old_model_and_a_checkpoint(here, stop):
    write_rows(here / "a.vw", *make_rows())
    (here / "m").write_text("the old model")
    line = "train a.vw -f m --passes 100000000 --checkpoint c --checkpoint-every 1 --quiet"
    with subprocess.Popen(
        [sys.executable, "-m", "hingeline", *line.split()], stderr=subprocess.PIPE
    ) as child:
        while not (here / "c").exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(stop)
        try:
            assert child.communicate(timeout=60)[1] == b"" and child.returncode in (130, -stop)
        finally:
            child.kill()
    assert (here / "m").read_text() == "the old model"
    assert hingeline.load("c").evaluate("a.vw")["accuracy"] > 0.9


def test_inspect(here, run):
    (here / "a.vw").write_text("1 |film good\n-1 |film bad \x7f\n" * 9)
    run("train a.vw -f m -b 10")
    out, _ = run("inspect m")
    assert "film^good" in out and "3 of 2^10" in out and "\x7f" not in out
    assert json.loads(run("inspect -i m --json")[0])["settings"] == {}


THEIR_FILES = """0001 0002 aloi_short_train big-constant houses labeled-unlabeled-mix
multi_namespace multiclass multilabel rcv1_multiclass rcv1_small tagged_data test_named"""


@pytest.mark.parametrize("name", THEIR_FILES.split())
def test_vowpal_wabbits_own_files(run, data_file, name):
    path = data_file(f"vw-{name}.vw.gz")
    run(f"train {path} -f m")
    with gzip.open(path) as file:
        assert len(run(f"predict {path} -i m")[0].splitlines()) == len(file.readlines())
    assert json.loads(run(f"eval {path} -i m --json")[0])["rows"]


def test_no_output_replaces_what_it_should_not(here, run, capfd):
    text = write_rows(here / "a.vw", *make_rows(50)).read_text()
    run("train a.vw -f m")
    for line in (
        "train -t a.vw -i m -f a.vw",
        "train -t a.vw -i m -f o -p o",
        "predict a.vw -i m -p m",
    ):
        status, _, err = command(capfd, line)
        assert status == 1 and "would be overwritten" in err
    with open("a.vw") as stdin:
        assert b"also stdin" in process("train -f a.vw", stdin=stdin).stderr
    assert (here / "a.vw").read_text() == text
    (here / "log").write_text("kept\n")
    with open("log", "a") as log:
        process("predict a.vw -i m -p /dev/stderr", stderr=log)
    assert len((here / "log").read_text().splitlines()) == 51


def test_a_table_is_not_taken_for_rows_without_features(here, run, capfd):
    for name, table in ("a.svm", "1,2,3\n4,5,6\n"), ("a.vw", "a|b|c\nd|e|f\n"):
        run(f"train {write_rows(here / name, *make_rows(50))} -f m")
        (here / "table").write_text(table)
        status, out, err = command(capfd, "predict table -i m")
        assert (status, out) == (1, "") and "looks like a table" in err


def test_a_glob_does_not_take_in_its_own_cache(here, run):
    write_rows(here / "part-1.vw", *make_rows(50))
    run("train part-* -c")
    assert "Using the cache" in run("train part-* -c")[1]


@pytest.mark.parametrize("options", ["--probabilities", "--oaa 2", "--loss_function hinge"])
def test_a_line_for_each_row_while_a_stream_has_shown_one_class(here, options):
    text = b"| a\n" * 600_000 + b"1 t| a\n" * 400_000 + b"2 | b\n"
    ended = process(f"train --no-shuffle --quiet -p - {options}", input=text)
    assert (ended.returncode, ended.stdout.count(b"\n")) == (0, 1_000_001)
