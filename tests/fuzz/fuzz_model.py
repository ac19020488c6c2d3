"""A model file is refused, or else predicts and trains on. Any other error is a finding."""

import runpy
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import edits

import hingeline
from hingeline._core import NotFinite
from hingeline.io import model_file

FOLDER = Path(__file__).parents[1] / "models-v1"
CASES = runpy.run_path(FOLDER / "make.py")["CASES"]
VICTIMS = [(model_file.read(FOLDER / f"{name}.model"), use) for name, (_, use) in CASES.items()]
RAW = 224  # from this kind of edit on, a byte of the finished file is changed


def seeds():
    return edits.seeds(len(VICTIMS))


def run(data):
    number, planned = edits.parse(data)
    parts, use = edits.pick(VICTIMS, number)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "model")
        with mock.patch("os.fsync"):
            model_file.write(path, *edits.edited(*parts, [e for e in planned if e[0] < RAW]))
        whole = bytearray(path.read_bytes())
        for what, where, byte in planned:
            if what >= RAW:
                whole[where % len(whole)] = byte % 256
        path.write_bytes(whole)
        try:
            with mock.patch.object(model_file, "_checksum", return_value=mock.ANY):
                model = hingeline.load(path)
        except ValueError:
            return
        # A state of finite numbers can still be so absurd that it overflows.
        with suppress(ValueError, NotFinite, MemoryError):
            use(model)
