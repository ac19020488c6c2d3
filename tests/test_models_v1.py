"""Files of format 1 open, predict and go on learning as they did when they were saved."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import hingeline

FOLDER = Path(__file__).parent / "models-v1"
CASES = runpy.run_path(FOLDER / "make.py")["CASES"]


@pytest.mark.parametrize("name", sorted({*CASES, *(path.stem for path in FOLDER.glob("*.model"))}))
def test_an_old_file_opens_whole(name, cpu_path):
    _, observe = CASES[name]
    seen = observe(hingeline.load(FOLDER / f"{name}.model"))
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert seen.keys() == expected.keys()
    for key, value in seen.items():
        if (value := np.asarray(value)).dtype.kind == "f":
            np.testing.assert_allclose(value, expected[key], 1e-6, 1e-9, err_msg=key)
        else:
            assert value.tolist() == expected[key], key
