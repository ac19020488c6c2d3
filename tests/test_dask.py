"""hingeline.dask on a LocalCluster, whose workers are processes on the loopback interface."""

import gc
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, futures_of, wait
from models import assert_same_model
from numpy.testing import assert_allclose, assert_array_equal
from optimum import Problem, targets_for
from scipy import sparse
from sklearn.base import clone
from strategies import make_rows, make_targets, make_weights

import hingeline
from hingeline import cli, files
from hingeline.dask import LinearSVC, LinearSVR, SGDClassifier, SGDRegressor, train, workers
from hingeline.dask.file_shards import Keyed, Parsed
from hingeline.dask.files import _first_look
from hingeline.estimators.progress import Progress
from hingeline.features import columns
from hingeline.files import agreement, exact
from hingeline.files.options import Goal
from hingeline.io.options import Features, Layout
from hingeline.io.sources import find_sources

X = make_rows(1200, 5, density=0.8)
Y = make_targets(X, 2)
N_WORKERS = 2
# Dask spends milliseconds on each shard in each round, so few tests have six shards or many rounds.
TWO_SHARDS = {"n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP port
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=N_WORKERS, threads_per_worker=3, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def objective(model):
    return model.history_["objective"][-1]


def alone(model, *data, **weights):
    return clone(model.to_local()).set_params(tol=1e-5).fit(*data, **weights)


def spread(rows, heights=400):
    if not sparse.issparse(rows):
        return da.from_array(rows, chunks=(heights, *rows.shape[1:]))
    return spread(rows.toarray(), heights).map_blocks(sparse.csr_matrix)


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def tasks(client):
    return set(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks)))


def after_each_round(monkeypatch, action):
    """For models with `verbose`."""
    tell = Progress.__call__
    monkeypatch.setattr(Progress, "__call__", lambda s, *a: tell(s, *a) or action(s.epoch))


@pytest.mark.parametrize(
    ("model", "layout"),
    [
        (SGDClassifier(alpha=0.1, class_weight={0: 1, 1: 3}, **TWO_SHARDS), np.asarray),
        (SGDRegressor(alpha=0.1, **TWO_SHARDS), sparse.csr_array),
        (LinearSVC(C=0.002, tol=2e-3, **TWO_SHARDS), sparse.csr_array),
        (LinearSVR(C=0.01, tol=2e-3, random_state=0), np.float32),
    ],
    ids=repr,
)
def test_sorted_and_unequal_partitions_reach_the_optimum(client, model, layout):
    y = targets_for(model, X)
    # Sorted rows take many rounds, so test_cluster.py has the rest of them.
    order = np.argsort(y) if hasattr(model, "class_weight") else np.arange(len(y))
    weights = make_weights(len(X))
    rows, y, heights = X[order], y[order], (3, 0, 700, 20, 0, 77, 300, 100)
    model.fit(spread(layout(rows), heights), spread(y, 500), sample_weight=weights)
    problem = Problem(model, rows, y, weights)
    assert problem.excess(model) < 5e-3
    assert_allclose(objective(model), objective(alone(model, rows, y, sample_weight=weights)), 5e-3)
    if hasattr(model, "C"):
        assert 0 < model.duality_gap_ < 0.1 * objective(model)


@pytest.mark.parametrize("loss", ["log_loss", "multinomial"])
def test_a_dataframe_with_words_for_labels(client, loss, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcde")).astype({"a": np.float32, "b": int, "c": bool})
    y = pd.Series(np.array(["ash", "elm", "oak"])[make_targets(X, 3)])
    table = dd.from_pandas(frame.assign(y=y, n=frame.index), npartitions=3)
    table, kept = table[table["n"] >= 500], frame.index >= 500  # which empties a partition
    model = SGDClassifier(loss=loss, alpha=1e-2, class_weight="balanced", **TWO_SHARDS)
    model.fit(rows := table[list("abcde")], table["y"])
    expected = alone(model, frame[kept], y[kept])
    assert_allclose(objective(model), objective(expected), 2e-3)
    assert_array_equal(model.classes_, expected.classes_)
    assert_array_equal(model.feature_names_in_, list("abcde"))

    hingeline.save(model, tmp_path / "model")
    plain = hingeline.load(tmp_path / "model")
    assert type(plain) is type(model.to_local()) is hingeline.SGDClassifier
    assert b"dask" not in pickle.dumps(model.to_local())
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        answer, local = getattr(model, method)(rows), getattr(plain, method)(frame[kept])
        assert isinstance(answer, da.Array) and answer.dtype == local.dtype
        (assert_array_equal if method == "predict" else assert_allclose)(answer.compute(), local)
    assert model.score(rows, table["y"]) == pytest.approx(plain.score(frame[kept], y[kept]))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[list("edcba")])


def test_unknown_heights_and_blocks_of_columns(client):
    y, weights = np.stack([X @ np.arange(5), np.sin(X[:, 0])], axis=1), make_weights(len(X))
    rows, kept = da.from_array(X, chunks=(450, 3)), X[:, 0] > -0.5
    rows = rows[rows[:, 0] > -0.5]
    model = SGDRegressor(alpha=0.1, **TWO_SHARDS).fit(rows, spread(y[kept], 500))
    assert_allclose(objective(model), objective(alone(model, X[kept], y[kept])), 2e-3)
    assert model.t_ == 1 + model.n_iter_ * kept.sum()
    assert_allclose(model.predict(rows).compute(), model.predict(X[kept]))
    expected = model.score(X[kept], y[kept], weights[kept])
    assert model.score(rows, y[kept], spread(weights[kept])) == pytest.approx(expected)


def test_predictions_are_lazy_and_of_the_model_as_it_was(client):
    model = LinearSVC(C=0.01).fit(X, Y)
    answer, expected = model.predict(spread(sparse.csr_array(X))), model.predict(X)
    model.coef_ *= -1
    assert answer.chunks == ((400,) * 3,)
    assert_array_equal(answer.compute(), expected)
    model.predict(spread(X).map_blocks(lambda block: 1 / 0, meta=X[:0]))


def test_a_seed_and_the_partitions_decide_the_model(client, monkeypatch):
    model = SGDClassifier(alpha=1e-2, random_state=1, max_iter=2, tol=None)
    first = clone(model).fit(spread(X, 200), Y)
    monkeypatch.setattr(workers, "_MOST_BYTES_IN_TASKS", 0)
    assert_same_model(first, clone(model).fit(spread(X, 200), Y))
    assert (first.coef_ != model.set_params(random_state=2).fit(spread(X, 200), Y).coef_).any()


def test_workers_may_spill_all_that_they_hold(client, monkeypatch):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()

    model = SGDClassifier(random_state=0, max_iter=2, tol=None, n_jobs=1)
    rows, weights = client.persist(spread(sparse.csr_array(X))), make_weights(len(X))
    expected, start = clone(model).fit(rows, Y, sample_weight=weights), workers.Workers._start
    client.run(spill)
    monkeypatch.setattr(workers.Workers, "_start", lambda *a: client.run(spill) and start(*a))
    assert_same_model(model.fit(rows, Y, sample_weight=weights), expected)


@pytest.mark.parametrize("dtype", [np.float32, "Int64", "category"])
def test_predictions_see_a_dataframe_as_it_is(dtype):
    frame = pd.DataFrame(X, columns=list("abcde"), dtype=np.float32)
    frame["a"] = pd.Series(Y + 1).astype(dtype)
    model = LinearSVC(C=0.01).fit(frame, Y)
    with warnings.catch_warnings(action="error"):  # of missing names
        scores = model.decision_function(dd.from_pandas(frame, 2)).compute(scheduler="sync")
    assert scores.dtype == model.decision_function(frame).dtype
    assert_allclose(scores, model.decision_function(frame), 1e-5)


def test_a_score_needs_y():
    with pytest.raises(ValueError, match="requires y"):
        LinearSVC(C=0.01).fit(X, Y).score(spread(X), None)


def test_a_sentinel_is_measured_on_the_workers(client):
    rows, y = X.copy(), X[:, 0] + X[::-1, 1] / 2 > 0
    rows[y.argmax(), 0] = 1e7
    model = SGDClassifier(alpha=1e-2, **TWO_SHARDS).fit(spread(rows), y)
    assert_allclose(objective(model), objective(alone(model, rows, y)), 5e-3)


def test_the_manuals_snippet_runs(client, here):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(clicked=Y)
    dd.from_pandas(frame, 1).to_parquet("clicks")
    page = (Path(__file__).parent.parent / "docs/clusters.md").read_text("utf-8")
    # The workers have another working folder.
    code = re.search(r"```py\n(.*?)```", page, re.S)[1].replace(
        '"clicks"', repr(str(here / "clicks"))
    )
    exec(code, {})
    assert hingeline.load("clicks.model").score(frame[list("abcde")], Y) > 0.9


def test_a_lost_message_is_sent_again_but_lost_rows_are_an_error(client, monkeypatch):
    rows, start = client.scatter(X, hash=False), workers.Workers._start
    model, losses = SGDClassifier(max_iter=2, tol=None), [None, None, None, "message"]

    def losing(self, merge, name, message, made):
        level, loss = start(self, merge, name, message, made), losses and losses.pop(0)
        if loss:
            client.cancel(made[0] if loss == "message" else rows)
        return level

    monkeypatch.setattr(workers, "_MOST_BYTES_IN_TASKS", 0)
    monkeypatch.setattr(workers.Workers, "_start", losing)
    assert model.fit(collection := da.from_delayed(rows, X.shape, float), Y).n_iter_ == 2
    losses += None, "rows"
    with pytest.raises(RuntimeError, match="rows are gone"):
        model.fit(collection, Y)


def test_a_warm_start_is_never_worse(client):
    model = SGDClassifier(alpha=1e-2, warm_start=True, tol=1e-5).fit(X, Y)
    before = objective(model)
    model.set_params(max_iter=1, tol=None).fit(spread(X), Y)
    assert objective(model) <= before * (1 + 1e-9)


def test_persisted_rows_stay_put_and_rounds_leave_nothing_behind(client, monkeypatch):
    rows = client.persist(spread(np.tile(X, (1, 40)) + 1))
    wait(rows)
    places, counts = client.who_has(futures_of(rows)), []
    after_each_round(monkeypatch, lambda _: counts.append(len(tasks(client))))
    SGDClassifier(verbose=1, max_iter=8, tol=None, **TWO_SHARDS).fit(rows, Y)
    assert client.who_has(futures_of(rows)) == places
    assert counts[-1] < counts[0] + 10
    assert eventually(lambda: not any("hingeline" in str(key) for key in tasks(client)))
    assert rows.sum().compute() == pytest.approx(40 * (X + 1).sum())


@pytest.mark.parametrize("when", ["between rounds", "within a round"])
def test_a_cancelled_fit_leaves_nothing(client, monkeypatch, when):
    def interrupt(*_):
        raise KeyboardInterrupt

    def later(_):
        monkeypatch.setattr(workers.Workers, "_await", interrupt)

    gc.collect()  # which releases the futures of earlier tests
    after_each_round(monkeypatch, interrupt if when == "between rounds" else later)
    with pytest.raises(KeyboardInterrupt) as kept_traceback:
        (model := SGDClassifier(verbose=1)).fit(spread(X) + 1, spread(Y, 500))
    assert eventually(lambda: not tasks(client))
    held = lambda dask_worker: len(dask_worker.data)  # noqa: E731
    assert eventually(lambda: not any(client.run(held).values()))
    assert kept_traceback and not hasattr(model, "classes_")


def with_value(array, value):
    array = array.astype(type(value) if value else object)
    array.flat[-1] = value
    return spread(array)


@pytest.mark.parametrize(
    ("rows", "y", "weights", "message"),
    [
        (with_value(X, np.nan), Y, None, "X contains NaN"),
        (with_value(X, 1e200), Y, None, "X is too large"),
        (spread(X), with_value(Y, np.nan), None, "y contains NaN"),
        (spread(X), X[:, 0], None, "Unknown label type"),
        (spread(X), Y * 0, None, "greater than one"),
        (spread(X), spread(Y[1:]), None, "X has 1200 rows and y has 1199"),
        (spread(X), None, None, "requires y"),
        (spread(X), Y, 0, "at least one non-zero"),
        (spread(X), Y, Y - 0.5, "must not be negative"),
        (spread(X)[:0], Y[:0], None, "no rows"),
        (spread(Y), Y, None, "two dimensions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_changes_nothing(client, rows, y, weights, message):
    model = SGDClassifier(random_state=0).fit(X[:, :2], Y)
    before = model.to_local()
    with pytest.raises(ValueError, match=message):
        model.fit(rows, y, sample_weight=weights)
    assert_same_model(model, before)
    assert model.n_features_in_ == 2


def test_rows_in_another_order_are_refused(client):
    frame, y = dd.from_pandas(pd.DataFrame(X), 2), dd.from_pandas(pd.Series(Y), 2)
    with pytest.raises(ValueError, match="different orders"):
        SGDClassifier().fit(frame, y.map_partitions(lambda part: part[::-1]))


@pytest.mark.parametrize(
    "given",
    [
        {"learning_rate": "optimal"},
        {"learning_rate": [0.1, 0.01]},
        {"eta0": 0.1},
        {"loss": "perceptron"},
        {"early_stopping": True},
        {"hidden_units": 3},
        {"interactions": 2},
        {"feature_map": hingeline.RBFSampler()},
    ],
    ids=str,
)
def test_what_needs_one_machine_is_refused_by_name(given):
    with pytest.raises(ValueError, match=f"^{next(iter(given))}=.* not available on a cluster"):
        SGDClassifier(**given).fit(spread(X), Y)


def test_partial_fit_gathers_no_collection():
    with pytest.raises(ValueError, match="partial_fit takes no Dask collection"):
        SGDRegressor().partial_fit(spread(X), Y)


def test_a_missing_extra_names_the_command(here):
    hide = "import sys; sys.modules['distributed'] = None; from hingeline.cli import run; run()"
    command = sys.executable, "-c", hide, "train", "x.svm", "--scheduler", "unused"
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith('pip install "hingeline[dask]"\n')


# ---- Files ----


def write_parts(kind, n_parts=4):
    """Later parts have classes, categories and features that the first lacks."""
    rng, classes, labels = np.random.default_rng(0), make_targets(X, 3), []
    for number, part in enumerate(np.array_split(np.arange(len(X)), n_parts)):
        part = part[classes[part] != 0] if number == 0 else part
        words = np.array(["ash", "elm", "oak"])[classes[part]]
        labels += list(words if kind == "csv" else map(str, classes[part] + 1))
        soils = rng.integers(2, size=len(part)) + (classes[part] + number) * (number > 0)
        if kind == "csv":
            table = pd.DataFrame(X[part], columns=list("abcde")).assign(tree=words)
            table["soil"] = [f"s{soil}" for soil in soils]
            table["late"] = X[part, 0] * number  # constant in the first part
            table["empty"] = X[part, 1] + number if number else np.nan
            table.to_csv(f"part-{number}.csv", index=False)
            continue
        with open(f"part-{number}.{kind}", "w") as file:
            for row, label, soil in zip(X[part], classes[part] + 1, soils, strict=True):
                entries = " ".join(f"{j + 1}:{value:.4f}" for j, value in enumerate(row))
                print(label, "|x " * (kind == "vw") + entries, f"{10 + soil}:1", file=file)
    open(f"part-9.{kind}", "w").close()
    return np.array(labels)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("svm", {}),
        ("vw", {"oaa": 3, "quadratic": ["xx"]}),
        ("csv", {"target": "tree"}),
        ("csv", {"target": "tree", "quadratic": ["soil,a"], "ignore": ["late", "empty"]}),
    ],
)
def test_files_give_the_model_of_one_machine(client, here, kind, options):
    labels = write_parts(kind)
    model = train("part-*", l2=5, threads=1, seed=1, **options)
    expected = files.train("part-*", exact=True, l2=5, **options)
    scales = [
        [(column["centre"], column["scale"]) for column in m.reader_state.get("columns", ())]
        for m in (model, expected)
    ]
    assert scales[0] == scales[1]
    assert_allclose(model.summary["objective"], expected.summary["objective"], 1e-3)
    assert model.task == expected.task and model.slots.width == expected.slots.width
    assert model.summary["rows_learnt"] == expected.summary["rows_learnt"]
    # One reader, given all the files, finds the very objective that the workers found.
    signs = np.where(labels[:, None] == np.array(model.task.classes), 1, -1)
    losses = np.maximum(1 - signs * model.decision_function("part-*"), 0) ** 2
    value = losses.mean(axis=0).sum() + 5 / 2 * (model.weights.coef**2).sum()
    assert_allclose(value, model.summary["objective"], 1e-5)


def test_spellings_of_a_category_are_one_across_files(client, here):
    for number, red in enumerate(["blue", "Red", "red."]):
        table = pd.DataFrame({"x": X[:, 0], "colour": np.where(X[:, 1] > 0, red, "blue"), "y": Y})
        table.to_csv(f"part-{number}.csv", index=False)
    model = train("part-*", target="y", l2=5)
    expected = files.train("part-*", target="y", l2=5, exact=True)
    assert model.slots.width == expected.slots.width
    assert_allclose(model.summary["objective"], expected.summary["objective"], 1e-3)


def test_dictionaries_that_overflow_agree_on_what_is_hashed(here, monkeypatch):
    for module in columns, agreement:
        monkeypatch.setattr(module, "MOST_VALUES", 4)
    write_parts("csv")
    paths, layout, goal = [f"part-{k}.csv" for k in range(4)], Layout(), Goal()
    sources = find_sources(paths)
    agreed = _first_look(sources, Features(target="tree"), layout, goal)
    parts = [Parsed([path], layout, agreed) for path in paths]
    while any(part.knowledge.contradicts(agreed) for part in parts):
        agreed = agreed.joined_by([part.knowledge for part in parts])
        parts = [part.agreeing(agreed) for part in parts]
    for source, part in zip(sources, parts, strict=True):
        feed = (keyed := pickle.loads(pickle.dumps(Keyed(part, agreed, goal)))).rows.feed
        (ours, *_), (theirs,) = (
            next(feed.loads(None)),
            feed.reader.read([source], feed.labels, False),
        )
        for name in ("indices", "data", "labels"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert feed.reader.is_hashed(keyed.stock().keys).any()


def test_the_command_with_caches_on_disk(client, here, capsys):
    def small(on):
        from hingeline.io import cache

        cache.IN_MEMORY, cache.BLOCK_SIZE = (1 << 10, 1 << 7) if on else (64 << 20, 128 << 10)

    write_parts("csv")
    address = client.scheduler.address
    client.run(small, True)
    try:
        options = f"--target a --l2 10 --loss_function squared --threads 1 --scheduler {address}"
        assert cli.main(["train", "part-*", *options.split(), "-f", "model"]) == 0
    finally:
        client.run(small, False)
    assert "5 files, in 2 shards" in capsys.readouterr().err
    expected = files.train("part-*", target="a", l2=10, loss_function="squared", exact=True)
    found, wanted = (model.predict("part-*") for model in (hingeline.load("model"), expected))
    assert (found - wanted).std() < 0.1 * wanted.std()
    assert eventually(lambda: not tasks(client))


def test_a_bad_line_is_named(client, here):
    write_parts("svm")
    with open("part-2.svm", "a") as file:
        print("1 3:x", file=file)
    with pytest.raises(files.InputError, match=r"part-2.svm.*301"):
        train("part-*", client)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"nn": 3}, "--nn"),
        ({"holdout_period": 5}, "--holdout_period"),
        ({"cache": True}, "--cache"),
    ],
)
def test_options_for_one_machine_are_refused_by_name(options, name):
    with pytest.raises(files.InputError, match=f"{name} is not available with --scheduler"):
        train("part-*", **options)


# ---- Last, since a new worker has to start ----


@pytest.mark.unsanitized  # where that takes half a minute
def test_a_killed_worker_costs_only_rounds(client, monkeypatch):
    before = client.run(os.getpid)
    victim = min(before)

    def kill(epoch):
        if epoch == 2:
            os.kill(before[victim], signal.SIGTERM)

    after_each_round(monkeypatch, kill)
    model = LinearSVC(C=0.01, verbose=1, tol=1e-3, **TWO_SHARDS)
    model.fit(client.persist(spread(X) + 1), spread(Y))
    assert victim not in client.nthreads()
    best = objective(alone(model.set_params(verbose=0), X + 1, Y))
    assert objective(model) - model.duality_gap_ <= best <= objective(model) < best * 1.002


@pytest.mark.unsanitized
def test_the_files_of_a_killed_worker_are_read_again(client, here, monkeypatch):
    client.wait_for_workers(N_WORKERS)
    victim, pid = min(client.run(os.getpid).items())

    def kill(epoch, *_):
        if epoch == 2:
            os.kill(pid, signal.SIGTERM)

    write_parts("csv")
    options = {"target": "tree", "l2": 5, "ignore": ["late", "empty"]}
    expected = files.train("part-*", exact=True, **options)
    monkeypatch.setattr(exact, "watcher", lambda display: kill)
    model = train("part-*", threads=1, **options)
    assert victim not in client.nthreads()
    assert_allclose(model.summary["objective"], expected.summary["objective"], 1e-3)
