"""Under a cap on memory, a model that is too large is an error, and the next one trains."""

import sys
from pathlib import Path

import numpy as np
import pytest
from children import in_a_child
from scipy import sparse

import hingeline
from hingeline import SVC, LinearSVC, Nystroem, RBFSampler, SGDClassifier
from hingeline.engine import arrays

resource = pytest.importorskip("resource")

X, Y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
WIDE = sparse.eye_array(40, 2**30, format="csr")


def too_many_classes():
    lines = (f"{i % 5000} " + " ".join(f"{10 * i + j}:1" for j in range(10)) for i in range(10_000))
    Path("a.svm").write_text("\n".join(lines))
    hingeline.files.train("a.svm", task="classification", threads=1)


JOBS = {
    "adaptive": lambda: SGDClassifier().partial_fit(WIDE, Y, [0, 1]),
    "scheduled": lambda: SGDClassifier(learning_rate="optimal").fit(WIDE, Y),
    "dual": lambda: LinearSVC().fit(WIDE, Y),
    "hidden": lambda: SGDClassifier(hidden_units=2**12).fit(WIDE[:, : 2**16], Y),
    "fourier": lambda: SGDClassifier(feature_map=RBFSampler(n_components=2**28)).fit(X, Y),
    "nystroem": lambda: Nystroem(n_components=30_000).fit(np.resize(X, (30_000, 3))),
    "crossed": lambda: SGDClassifier(interactions=2).fit(np.resize(X, (40, 30_000)), Y),
    "kernel": lambda: SVC().fit(np.zeros((12_000, 1)), np.arange(12_000) // 2),
    "file": too_many_classes,
}


def capped(job):
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    cap = in_use + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    assert arrays.physical_memory() <= cap
    with pytest.raises((MemoryError, ValueError)) as raised:
        job()
    assert isinstance(raised.value, MemoryError) or " GB" in str(raised.value)
    assert SGDClassifier().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.8


@pytest.mark.unsanitized  # whose address space is terabytes
@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS binds only there")
@pytest.mark.parametrize("job", JOBS)
def test_a_model_beyond_the_cap(job, here):
    in_a_child(capped, JOBS[job])


@pytest.mark.parametrize("rate", ["auto", "optimal"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_linear_model_beyond_a_container(rate, method, monkeypatch):
    """There the allocation succeeds, and the process is killed once it writes."""
    monkeypatch.setattr(arrays, "_container_limit", lambda: 2**25)
    model, classes = SGDClassifier(learning_rate=rate), np.arange(40) % 20
    given = {"classes": np.arange(20)} if method == "partial_fit" else {}
    with pytest.raises(MemoryError, match="20 x 262,144 weights needs"):
        getattr(model, method)(WIDE[:, : 2**18], classes, **given)
    assert not hasattr(model, "coef_")
    assert getattr(model, method)(WIDE[:, :40], classes, **given).coef_.shape == (20, 40)


def test_the_duals_count_towards_a_containers_limit(monkeypatch):
    monkeypatch.setattr(arrays, "physical_memory", lambda: 2**24)
    with pytest.raises(MemoryError, match="64 x 3 weights needs"):
        LinearSVC().fit(np.resize(X, (40_000, 3)), np.arange(40_000) % 64)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 300, "c/memory.max": 1}, 300),
        ("5:cpu:/\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": 700}, 700),
        ("0::/", {"memory.max": "max"}, np.inf),
        (None, {}, np.inf),
    ],
)
def test_the_limit_of_a_container(groups, limits, expected, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (contents | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert arrays._container_limit(tmp_path) == expected
