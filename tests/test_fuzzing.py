"""The harnesses of tests/fuzz still run, and what they have found stays mended."""

import ctypes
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


def load_with(place, value):
    """The old model of a table, with one value of its content replaced."""
    content, arrays = model_file.read(HERE / "models-v1" / "file-table.model")
    *path, last = (int(word) if word.isdigit() else word for word in place.split())
    part = reduce(getitem, path, content)
    assert part[last] != value
    part[last] = value
    model_file.write("model", content, arrays)
    return hingeline.load("model")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("reader features bits", 40),
        ("reader features ngram", -1),
        ("reader columns 0 kind", 0.5),
        ("reader columns 0 kind", "colour"),
        ("reader columns 0 name", 1),
        ("reader columns 0 gaps", 1),
        ("reader columns 0 hashes", "a"),
        ("reader columns 0 centre", None),
        ("reader columns 1 keys =k0", 2**70),
        ("reader columns 1 keys =k0", "a"),
        ("labels kind", "shapes"),
        ("task values", []),
        ("labels spellings 0 1", "no class"),
    ],
)
def test_a_model_whose_reader_is_impossible_is_refused(place, value, here):
    with pytest.raises(ValueError, match="does not hold a sound model"):
        load_with(place, value)


@pytest.mark.parametrize(
    ("name", "key", "change"),
    [
        ("file-vw", "learner.stream.n_rows", lambda count: count * 1e200),
        ("file-machine", "machine.width", np.atleast_1d),
    ],
)
def test_an_impossible_count_is_refused(name, key, change, here):
    content, arrays = model_file.read(HERE / "models-v1" / f"{name}.model")
    model_file.write("model", content, arrays | {key: change(arrays[key])})
    with pytest.raises(ValueError, match="count of rows is impossible|another width"):
        hingeline.load("model")


def test_an_impossible_parameter_of_a_fitted_map_is_named():
    fitted = hingeline.Nystroem(n_components=2).fit(np.eye(2))
    with pytest.raises(ValueError, match="kernel_params"):
        fitted.set_params(kernel_params=1).transform(np.eye(2))


def test_no_words_are_sought_in_a_column_of_numbers(here):
    (here / "a.csv").write_text("\n".join(runpy.run_path(HERE / "models-v1" / "make.py")["CSV"]))
    model = load_with("reader columns 0 hashes", True)
    assert model.inspect("a.csv", top=99) == load_with("reader columns 0 full", True).inspect(
        "a.csv", top=99
    )


def test_no_name_is_sought_for_a_key_beyond_the_bits():
    assert TextReader("vw", 4).names(np.array([99]), [], thorough=False) == {}
