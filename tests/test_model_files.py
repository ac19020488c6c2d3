"""Damaged model files are refused, and no failure while saving harms the file before."""

import copy
import errno
import os
import pickle
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from models import SCHEDULE, stream
from scipy import sparse

import hingeline
from hingeline import SGDClassifier, SGDOneClassSVM, SGDRanker, SGDRegressor
from hingeline.estimators.saving.models import pack
from hingeline.io import model_file

pytestmark = pytest.mark.usefixtures("here")

X = np.random.default_rng(0).normal(size=(30, 4)) + 2
Y = np.arange(30) % 3
WIDE = sparse.csr_array((X.ravel(), np.tile([1, 5, 9, 70], 30), np.arange(31) * 4), (30, 1 << 14))


@pytest.fixture
def whole(here):
    hingeline.save(hingeline.Perceptron().fit(X, Y), "model")
    return Path("model").read_bytes()


def assert_refused(content, message):
    Path("other").unlink(missing_ok=True)  # which is quicker than truncating it
    Path("other").write_bytes(content)
    with pytest.raises(ValueError, match=f"^other .*({message})"):
        hingeline.load("other")


def test_truncated_at_any_length_or_extended(whole):
    for length in range(len(whole)):
        assert_refused(whole[:length], "truncated")
    assert_refused(whole + b"\0", "damaged")


def test_any_altered_byte(whole):
    for at, byte in enumerate(whole):
        # JSON reads a tab as it does a space.
        for other in byte ^ 1 << at % 8, *b"\t" * (byte == ord(" ")):
            altered = whole[:at] + bytes([other]) + whole[at + 1 :]
            assert_refused(altered, "altered|damaged|not a hingeline model|newer format")


def test_newer_and_foreign_files(whole):
    assert_refused(whole.replace(b'"version":"1"', b'"version":"2"'), "newer format 2")
    for foreign in (
        pickle.dumps(SGDClassifier()),
        b"1 1:0.5 2:0.25\n",
        safetensors.numpy.save({"coef": np.ones(3)}),
    ):
        assert_refused(foreign, "not a hingeline model")


@pytest.mark.parametrize("content", [[1], {}, {"kind": "other"}, {"kind": "files"}])
def test_content_of_no_known_kind(content):
    model_file.write("model", content, {})
    assert_refused(Path("model").read_bytes(), "damaged|not hold a sound model")


def test_the_same_model_gives_the_same_bytes(whole):
    for _ in range(5):
        hingeline.save(hingeline.load("model"), "again")
        assert Path("again").read_bytes() == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": "os.system"}, "no class 'os.system'"),
        ({"class": "saving"}, "no class 'saving'"),
        ({"parameters": {"novelty": 1}}, "no parameter 'novelty'"),
        ({"attributes": {"_learner": 1}}, "_learner is no fitted attribute"),
        ({"attributes": {"predict": 1}}, "predict is no fitted attribute"),
        ({"attributes": {"x_": {"type": "pickle"}}}, "type 'pickle' is unknown"),
    ],
)
def test_a_file_can_name_only_what_hingeline_has(change, message):
    content, arrays = pack(SGDClassifier())
    model_file.write("model", content | {"model": content["model"] | change}, arrays)
    with pytest.raises(ValueError, match=message):
        hingeline.load("model")


def test_a_parameter_that_an_older_file_lacks_takes_its_default():
    content, arrays = pack(SGDClassifier(alpha=1, positive=True))
    del content["model"]["parameters"]["positive"]
    model_file.write("model", content, arrays)
    assert hingeline.load("model").get_params() == SGDClassifier(alpha=1).get_params()


def altered_values(value):
    """The JSON value, with one part of it missing or replaced, in every way."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if key != "parameters":  # which training checks, whoever set them
                for part in altered_values(value[key]):
                    (altered := copy.copy(value))[key] = part
                    yield altered
            del (altered := copy.copy(value))[key]
            yield altered
    yield from [-1, 0, value + 1, 2**70, "a"] if type(value) in (int, float) else [None, 7]


def altered_arrays(array):
    """Those that change the shape or type come with a description to match."""
    yield from (np.full_like(array, fill) for fill in (0, 7) if array.size)
    if array.dtype.kind in "if":
        fills = (-1, np.nan, 1e300) if array.dtype == np.float64 else (-1, 2**31 - 1)
        yield from (np.full_like(array, fill) for fill in fills)
    yield from (array[None], array.ravel()[:1], array.astype(np.int8))
    if array.ndim:
        yield from (array[:0], array[..., :-1], np.concatenate([array, array]))


def described(value, name, array):
    if isinstance(value, list):
        return [described(item, name, array) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("tensor") == name and "columns" not in value:
        return value | {"dtype": array.dtype.str, "shape": list(array.shape)}
    return {key: described(item, name, array) for key, item in value.items()}


def forgeries(content, arrays):
    yield from ((altered, arrays) for altered in altered_values(content))
    for name, array in arrays.items():
        for altered in altered_arrays(array):
            yield described(content, name, altered), arrays | {name: altered}


VICTIMS = {
    "adaptive": lambda: (stream(SGDClassifier(class_weight="balanced"), X, Y), X),
    "averaged": lambda: (SGDRegressor(average=True, tol=None, **SCHEDULE).fit(X, Y), X),
    "wide": lambda: (SGDRegressor(random_state=np.random.RandomState(0)).fit(WIDE, Y), WIDE),
    "sparsified": lambda: (SGDOneClassSVM().fit(X).sparsify(), X),
    "crossed": lambda: (SGDRegressor(interactions=[(0, [0, 1])]).fit(X, Y), X),
    "ranker": lambda: (SGDRanker().partial_fit(WIDE[:, :80], Y), WIDE[:, :80]),
}


def assert_refused_or_harmless(forged, uses, monkeypatch):
    """Any other error than ValueError, or a crash, fails the test."""
    forged, n_refused = list(forged), 0
    for parts in forged:
        monkeypatch.setattr(
            model_file, "read", lambda path, parts=parts: pickle.loads(pickle.dumps(parts))
        )
        try:
            loaded = hingeline.load("model")
        except ValueError:
            n_refused += 1
            continue
        for use in uses:
            with suppress(ValueError):
                assert len(use(loaded)) == len(Y)
    assert len(forged) / 2 < n_refused < len(forged)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("victim", VICTIMS)
def test_inconsistent_estimators(victim, monkeypatch):
    model, rows = VICTIMS[victim]()
    uses = lambda model: model.predict(rows), lambda model: model.partial_fit(rows, Y).predict(rows)
    assert_refused_or_harmless(forgeries(*pack(model)), uses, monkeypatch)


@pytest.mark.filterwarnings("ignore")
def test_inconsistent_file_models(monkeypatch):
    hingeline.dump_svmlight_file(X, Y, "rows.svm")
    hingeline.files.train("rows.svm", passes=1, save_to="model")
    uses = (
        lambda model: model.predict(X),
        lambda model: hingeline.files.train("rows.svm", model=model, passes=1).predict(X),
    )
    assert_refused_or_harmless(forgeries(*model_file.read("model")), uses, monkeypatch)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.EIO, "broken"), KeyboardInterrupt()])
def test_a_failing_write(step, error, whole, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        hingeline.save(SGDRegressor(), "model")
    assert (os.listdir(), Path("model").read_bytes()) == (["model"], whole)


def child(lines):
    script = f"""if True:
        import os, resource, numpy
        from hingeline.io import model_file
        {lines}
        model_file.write("model", {{}}, {{"weights": numpy.ones(100_000)}})
    """
    return subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)


def test_a_full_disk(whole):
    ended = child("resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))")
    assert ended.stderr.endswith("File too large: 'model'\n")
    assert (os.listdir(), Path("model").read_bytes()) == (["model"], whole)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_kill_9(step, whole):
    ended = child(f"os.{step} = lambda *arguments: os.kill(os.getpid(), 9)")
    assert ended.returncode == -signal.SIGKILL
    assert Path("model").read_bytes() == whole


def test_links_and_permissions_are_kept(whole):
    os.chmod("model", 0o600)
    os.symlink("model", "latest")
    hingeline.save(SGDRegressor(), "latest")
    assert os.path.islink("latest") and stat.S_IMODE(os.stat("model").st_mode) == 0o600
    assert type(hingeline.load("model")) is SGDRegressor
