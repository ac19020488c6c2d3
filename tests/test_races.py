"""Threads that share a model, and a child after `fork`, never crash or hang."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from children import in_a_child
from file_helpers import assert_same_model, write_rows
from file_helpers import make_rows as make_file_rows
from models import SCHEDULE
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from strategies import make_rows, make_targets

from hingeline import SVC, LinearSVC, LocalSVC, Nystroem, RBFSampler, SGDClassifier, files
from hingeline.engine import threads

X = make_rows(240, 6)
Y = make_targets(X, 3)
BRIEF = {"max_iter": 2, "tol": None, "random_state": 0, "n_jobs": 2}
MODELS = {
    "adaptive": SGDClassifier(**BRIEF),
    "scheduled": SGDClassifier(average=True, **SCHEDULE, **BRIEF),
    "dual": LinearSVC(C=0.01, random_state=0, n_jobs=2),
    "hidden": SGDClassifier(hidden_units=4, **BRIEF | {"n_jobs": None}),
    "fourier": SGDClassifier(feature_map=RBFSampler(n_components=16), **BRIEF),
    "nystroem": SGDClassifier(feature_map=Nystroem(n_components=16), **BRIEF),
    "crossed": SGDClassifier(interactions=2, **BRIEF),
    "kernel": SVC(),
    "local": LocalSVC(cell_size=150, random_state=0, n_jobs=2),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
each_layout = pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])


def together(*calls):
    sys.setswitchinterval(1e-5)
    barrier = threading.Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (barrier.wait(), call())[1], calls))


def learn(model, rows):
    return model.partial_fit(rows, Y, [0, 1, 2]) if hasattr(model, "partial_fit") else model


@each_model
@each_layout
def test_many_threads_predict_as_one_does(model, rows):
    def scenario():
        expected = learn(clone(model).fit(rows, Y), rows).decision_function(rows)
        for _ in range(3):  # What is worked out on first use is what threads could disagree on.
            fresh = learn(clone(model).fit(rows, Y), rows)
            for scores in together(*[lambda fresh=fresh: fresh.decision_function(rows)] * 6):
                assert_array_equal(scores, expected)

    in_a_child(scenario)


@each_model
@each_layout
def test_training_races_prediction(model, rows):
    """A call may be refused while the model changes its shape. The model is whole afterwards."""
    shared, narrow = clone(model), rows[:, :2]

    def repeatedly(call, times):
        for _ in range(times):
            with suppress(Exception):
                call()

    def scenario():
        shared.fit(rows, Y)
        together(
            lambda: repeatedly(lambda: shared.fit(narrow, Y > 0).fit(rows, Y), 3),
            lambda: repeatedly(lambda: learn(shared, rows), 6),
            lambda: repeatedly(lambda: shared.predict(rows), 20),
            lambda: repeatedly(lambda: shared.predict(narrow), 20),
        )
        expected = clone(model).fit(rows, Y).decision_function(rows)
        assert_array_equal(shared.fit(rows, Y).decision_function(rows), expected)

    in_a_child(scenario)


@pytest.mark.parametrize("name", ["adaptive", "scheduled", "hidden", "fourier", "crossed"])
@each_layout
def test_a_stream_that_is_served_meanwhile_learns_the_same(name, rows):
    def scenario():
        alone, served = (learn(clone(MODELS[name]), rows) for _ in range(2))
        done = threading.Event()

        def teach(model):
            for _ in range(30):
                learn(model, rows)
            done.set()

        def serve(call):
            while not done.is_set():
                call()

        together(
            lambda: teach(served),
            lambda: serve(lambda: served.predict(rows)),
            lambda: serve(lambda: served.coef_),
        )
        teach(alone)
        assert_array_equal(served.decision_function(rows), alone.decision_function(rows))

    in_a_child(scenario)


@each_model
def test_a_child_trains_with_threads_after_its_parent_has(model, monkeypatch):
    fewest = threads.FEWEST_ENTRIES
    for name, module in list(sys.modules.items()):
        if name.startswith("hingeline.") and vars(module).get("FEWEST_ENTRIES") == fewest:
            monkeypatch.setattr(module, "FEWEST_ENTRIES", 16)
    parent = clone(model)
    expected = learn(parent.fit(X, Y), X).decision_function(X)
    in_a_child(
        lambda: assert_array_equal(learn(parent.fit(X, Y), X).decision_function(X), expected)
    )


@pytest.mark.parametrize("options", [{}, {"nn": 2}, {"exact": True}], ids=str)
def test_a_child_trains_on_a_file_after_its_parent_has(options, here, small_buffers):
    path = write_rows(here / "a.vw", *make_file_rows(600))
    parent = files.train(path, threads=2, **options)
    in_a_child(lambda: assert_same_model(files.train(path, threads=2, **options), parent))


def test_a_child_trains_on_a_table_after_its_parent_has(here):
    """DuckDB and Arrow have pools of threads of their own."""
    lines = [f"{row[0]},{row[1]},{label}" for row, label in zip(X, Y, strict=True)]
    (here / "a.csv").write_text("\n".join(["a,b,y", *lines]))
    parent = files.train("a.csv", target="y", threads=2)
    in_a_child(
        lambda: assert_same_model(files.train("a.csv", target="y", threads=2), parent), seconds=15
    )
