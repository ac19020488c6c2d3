"""X is never copied, and a sparse row never costs the whole model."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from models import classifier, default
from strategies import LAYOUTS, make_rows, make_targets, memory_mapped, read_only

from hingeline import LinearSVC, LinearSVR, SGDRanker

X = make_rows(2000, 250)
y = make_targets(X, 4)


def peak_bytes(call):
    call()  # imports and caches are not the call's own cost
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("storage", [read_only, memory_mapped])
def test_x_is_read_in_place(layout, storage):
    rows = layout(X, storage)
    model = classifier(max_iter=1, penalty="elasticnet", average=True)
    for call in (
        lambda: model.fit(rows, y),
        lambda: model.partial_fit(rows, y),
        lambda: model.predict(rows),
        lambda: classifier(max_iter=1, early_stopping=True).fit(rows, y),
        lambda: classifier(max_iter=1, learning_rate="pa1").fit(rows, y),
    ):
        assert peak_bytes(call) < X.size  # less than even a mask of X


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_the_default_rules_read_x_in_place(layout):
    rows, labels = layout(X, memory_mapped), y > 1
    brief = {"max_iter": 2, "tol": None}
    for call in (
        lambda: default("hinge", **brief).fit(rows, y).partial_fit(rows, y),
        lambda: default("huber", penalty="l1", early_stopping=True, **brief).fit(rows, y),
        lambda: default("one_class", **brief).fit(rows),
        lambda: LinearSVC(C=1e-3, random_state=0).fit(rows, labels),
        lambda: LinearSVR(C=1e-3, random_state=0).fit(rows, y),
        lambda: SGDRanker().partial_fit(rows, y, np.arange(len(y)) // 4),
    ):
        assert peak_bytes(call) < 2 * X.size  # half of X in single precision


def test_a_hard_problem_is_solved_without_a_copy_of_x():
    independent = make_rows(25000, 200)
    rows, labels = independent.cumsum(axis=1, dtype=np.float32), make_targets(independent, 2)
    model = LinearSVC(random_state=0)
    assert peak_bytes(lambda: model.fit(rows, labels)) < rows.nbytes


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("parameters", [{}, {"penalty": "elasticnet", "average": True}], ids=str)
@pytest.mark.parametrize("rule", [{}, {"learning_rate": "auto", "eta0": None, "power_t": None}])
def test_one_sparse_row_costs_its_non_zeros(rule, parameters, dtype):
    width = 65536
    columns = np.arange(100) * 600
    rows = sp.csr_array((np.ones(100, dtype), columns, np.arange(0, 101, 10)), (10, width))
    row, model = rows[:1], classifier(**rule, **parameters).fit(rows, np.arange(10))
    assert peak_bytes(lambda: model.predict(row)) < width
    assert peak_bytes(lambda: model.partial_fit(row, [0])) < width
    assert peak_bytes(lambda: model.partial_fit(row, [0]).predict(row)) < width
