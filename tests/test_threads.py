"""Threads never change a result, and never keep Ctrl-C waiting."""

import copy
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from models import TASKS, assert_same_model, assert_unchanged, classifier
from numpy.testing import assert_equal
from strategies import CSR, DENSE, make_rows, make_targets

pytestmark = pytest.mark.usefixtures("by_epochs")


@pytest.mark.parametrize("layout", [DENSE, CSR], ids=str)
@pytest.mark.parametrize(
    "parameters",
    [{}, {"penalty": "l1", "average": True}, {"early_stopping": True}, {"verbose": 1}],
    ids=str,
)
def test_n_jobs_never_changes_the_result(layout, parameters):
    X = make_rows(300, density=0.7)
    one, *others = (
        classifier(n_jobs=n, tol=1e-2, max_iter=500, **parameters).fit(
            layout(X), make_targets(X, 5)
        )
        for n in (1, 2, -1)
    )
    for model in others:
        assert_same_model(model, one)
        assert_equal(model.history_, one.history_)


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_seeded_fits_in_several_threads_equal_those_in_one(task):
    X = make_rows(2000)

    def fit(seed):
        return task.model(random_state=seed).fit(X, task.targets(X))

    with ThreadPoolExecutor(4) as pool:
        for seed, model in enumerate(pool.map(fit, range(12))):
            assert_same_model(model, fit(seed))


def interrupt_an_endless_fit(n_rows, n_jobs, early_stopping, rule):
    X = make_rows(n_rows)
    y = make_targets(X, 3)
    model = classifier(n_jobs=n_jobs, **rule).fit(X[:, :4], y)
    twin = copy.deepcopy(model)
    model.set_params(max_iter=10**12, early_stopping=early_stopping)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        model.fit(X, y)
    assert_unchanged(model.set_params(early_stopping=False), twin, X[:, :4], y)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("n_rows", "early_stopping"), [(60, False), (5000, False), (5000, True)])
@pytest.mark.parametrize("rule", [{}, {"learning_rate": "auto", "eta0": None, "power_t": None}])
def test_ctrl_c_stops_fit_and_leaves_the_model_as_it_was(rule, n_rows, early_stopping, n_jobs):
    # In a child, so that a fit which ignores the signal can be ended.
    child = multiprocessing.get_context("fork").Process(
        target=interrupt_an_endless_fit, args=(n_rows, n_jobs, early_stopping, rule)
    )
    child.start()
    child.join(5)
    exit_code = child.exitcode
    child.kill()
    child.join()
    assert exit_code is not None, "the fit went on after Ctrl-C"
    assert exit_code == 0
