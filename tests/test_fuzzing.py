"""The harnesses of tests/fuzz still run, and what they have found stays mended."""

import ctypes
import re
import runpy
import shutil
import subprocess
import sys
from functools import reduce
from importlib import import_module
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import hingeline
from hingeline.io import model_file
from hingeline.io.text import TextReader

HERE = Path(__file__).parent
RUN = runpy.run_path(HERE / "fuzz" / "run.py")
MADE = runpy.run_path(HERE / "models-v1" / "make.py")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc, on Linux")
@pytest.mark.parametrize("target", ["svmlight", "vw"])
def test_the_parsers_pass_their_seeds(target, tmp_path):
    library = tmp_path / "harness.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", *RUN["parser_command"](target), "-o", library], check=True
    )
    for seed in RUN["parser_seeds"](target):
        assert ctypes.CDLL(library).LLVMFuzzerTestOneInput(seed, ctypes.c_size_t(len(seed))) == 0


@pytest.mark.parametrize("target", ["cache", "model"])
def test_the_readers_pass_their_seeds(target, monkeypatch):
    monkeypatch.syspath_prepend(HERE / "fuzz")
    harness = import_module(f"fuzz_{target}")
    for seed in harness.seeds():
        harness.run(seed)


def load_with(place, value, name="file-table"):
    """An old model, with one tensor or one value of its content replaced."""
    content, arrays = model_file.read(HERE / "models-v1" / f"{name}.model")
    if place in arrays and value is None:
        del arrays[place]
    elif place in arrays:
        arrays[place] = np.asarray(value)
    else:
        *path, last = (int(word) if word.isdigit() else word for word in place.split())
        reduce(getitem, path, content)[last] = value
    model_file.write("model", content, arrays)
    return hingeline.load("model")


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("file-table", "reader features bits", 40, "bits or ngram"),
        ("file-table", "reader features ngram", -1, "bits or ngram"),
        ("file-table", "reader columns 0 kind", 0.5, "kind: 0.5 is not of the type str | None"),
        ("file-table", "reader columns 0 kind", "colour", "'colour' is missing or unknown"),
        ("file-table", "reader columns 0 name", 1, "reader: name: 1 is not"),
        ("file-table", "reader columns 0 gaps", 1, "gaps: 1 is not"),
        ("file-table", "reader columns 0 hashes", "a", "hashes: 'a' is not"),
        ("file-table", "reader columns 0 centre", None, "lacks its centre"),
        ("file-table", "reader columns 1 keys =k0", 2**70, "a key is out of range"),
        ("file-table", "reader columns 1 keys =k0", "a", "keys: {"),
        ("file-table", "labels kind", "shapes", "kind of labels"),
        ("file-table", "labels spellings 0 1", "no class", "do not match the labels"),
        ("file-table", "labels spellings 0 0", np.nan, "not finite"),
        ("file-table", "task values", [], "must have a finite value"),
        ("file-table", "task goal", None, "task: goal: None is not of the type dict"),
        ("file-table", "summary", {}, "summary: 'rows_key' is missing"),
        ("file-vw", "task goal log_target", [], "log_target: [] is not"),
        ("file-vw", "learner.stream.is_compact", None, "'stream.is_compact' is missing"),
        ("file-layer", "task inferred", 2**40, "is not of the type bool"),
        ("file-exact", "task values 0", 1.5, "do not match the labels"),
        ("file-crossed", "task classes", "a", "task: classes: 'a' is not"),
        ("file-crossed", "reader format", "a", "format is unknown"),
        ("file-vw", "learner.stream.n_rows", 1e200, "n_rows is no count"),
        ("file-vw", "learner.stream.last_snapshot", -1e308, "last_snapshot is no count"),
        ("file-machine", "machine.width", [7], "another width"),
        ("file-layer", "learner.layer.dropout", -1.0, "dropout must be a share"),
        ("file-layer", "learner.layer.seed", [0], "seed must be one"),
        ("dual-svc", "model attributes coef_ shape", 3, "coef_: shape: 3 is not"),
        ("dual-svc", "model requests", [], "requests: [] is not"),
        ("dual-svc", "model training multilabel", np.nan, "multilabel: nan is not"),
        ("hidden-layer", "model training objective items 1 1", np.nan, "penalties must be finite"),
    ],
)
def test_an_impossible_part_is_refused_by_name(name, place, value, cause, here):
    with pytest.raises(ValueError, match=f"^model does not hold a sound .*{re.escape(cause)}"):
        load_with(place, value, name)


@pytest.mark.parametrize("name", ["kernel-local", "mapped-fourier"])
@pytest.mark.parametrize("n_jobs", [0, "a", np.nan])
def test_prediction_names_an_impossible_n_jobs(name, n_jobs, here):
    with pytest.raises(ValueError, match="'n_jobs' parameter"):
        load_with("model parameters n_jobs", n_jobs, name).predict(np.ones((1, 6)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_kernel_machine_of_several_lanes_writes_its_predictions(n_classes, here):
    (here / "a.svm").write_text("\n".join(x for x in MADE["SVMLIGHT"] if int(x[0]) < n_classes))
    model = hingeline.files.train("a.svm", ksvm=True, oaa=n_classes)
    model.write_predictions("a.svm", "out")
    assert np.loadtxt("out").tolist() == model.predict("a.svm").tolist()


@pytest.mark.parametrize(
    "finding",
    [
        pytest.param("324e09000cffffffff024902", id="a kernel machine meets NaN"),
        pytest.param("fffffffffffffffffffffffbfebbe28e863a", id="a crossed namespace is missing"),
        pytest.param("679100866d9e214f4f4facb0b0b000", id="the hash has other bits"),
    ],
)
def test_an_edited_cache_is_rebuilt_or_refused(finding, monkeypatch):
    monkeypatch.syspath_prepend(HERE / "fuzz")
    import_module("fuzz_cache").run(bytes.fromhex(finding))


def test_scores_that_overflow_are_named(here):
    (here / "a.svm").write_text("\n".join(MADE["SVMLIGHT"]))
    model = hingeline.files.train("a.svm", ksvm=True, kernel="poly", degree=9)
    with pytest.raises(ValueError, match="scores overflowed"):
        model.predict(np.full((1, 6), 1e38))


def test_an_impossible_parameter_of_a_fitted_map_is_named():
    fitted = hingeline.Nystroem(n_components=2).fit(np.eye(2))
    with pytest.raises(ValueError, match="kernel_params"):
        fitted.set_params(kernel_params=1).transform(np.eye(2))


def test_no_words_are_sought_in_a_column_of_numbers(here):
    (here / "a.csv").write_text("\n".join(MADE["CSV"]))
    model = load_with("reader columns 0 hashes", True)
    assert model.inspect("a.csv", top=99) == load_with("reader columns 0 full", True).inspect(
        "a.csv", top=99
    )


def test_no_name_is_sought_for_a_key_beyond_the_bits():
    assert TextReader("vw", 4).names(np.array([99]), [], thorough=False) == {}
