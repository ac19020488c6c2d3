"""`load` refuses a model file by name, or else the model predicts, trains on and is saved again."""

import json
import os
import runpy
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import edits
from verdicts import explained

import hingeline
from hingeline.estimators.saving.models import pack
from hingeline.files import FileModel, train
from hingeline.io import model_file

MODELS = Path(__file__).parents[1] / "models-v1"
MADE = runpy.run_path(MODELS / "make.py")
VICTIMS = [(name, model_file.read(MODELS / f"{name}.model")) for name in MADE["CASES"]]
RAW = 240  # from this kind of edit on, a byte of the finished file is changed
FOLDER = TemporaryDirectory()
PATH = Path(FOLDER.name, "model")
ROWS = {"svmlight": MADE["SVMLIGHT"], "vw": MADE["VW"], "table": MADE["CSV"]}
for name, lines in ROWS.items():
    Path(FOLDER.name, name).write_text("\n".join(lines[:9]))


def seeds():
    return edits.seeds(len(VICTIMS))


def load(content, arrays, raw_edits=()):
    """As if the checksum were right. Only edits of bytes need a real file."""
    if not raw_edits:
        parts = json.loads(json.dumps(content)), {name: a.copy() for name, a in arrays.items()}
        with mock.patch.object(model_file, "read", lambda path: parts):
            return hingeline.load(PATH)
    with mock.patch("os.fsync", lambda file: None):
        model_file.write(PATH, content, arrays)
    whole = bytearray(PATH.read_bytes())
    for _, where, byte in raw_edits:
        whole[where % len(whole)] = byte % 256
    PATH.write_bytes(whole)
    with mock.patch.object(model_file, "_checksum", lambda *parts: mock.ANY):
        return hingeline.load(PATH)


def use(name, content, model):
    repr(model)
    if isinstance(model, FileModel):
        path = Path(FOLDER.name, content["reader"]["format"])
        model.inspect()
        model.write_predictions(path, os.devnull, evaluate=True)
        model.classes_  # noqa: B018
        train(path, model=model, shuffle=False, threads=1).pack()
        return
    if type(model).__name__ == content["model"]["class"]:  # or else a part has replaced the whole
        MADE["CASES"][name][1](model)
    for attribute in dir(model):
        if attribute.endswith("_") and not attribute.startswith("_"):
            getattr(model, attribute, None)
    pack(model)


def check(name, sound, parts, raw_edits):
    try:
        model = load(*parts, raw_edits)
    except ValueError as error:
        assert str(error).startswith(str(PATH))
        return
    with explained():
        use(name, sound[0], model)


def run(data):
    number, planned = edits.parse(data)
    name, sound = edits.pick(VICTIMS, number)
    with warnings.catch_warnings(action="ignore"):
        parts = edits.edited(*sound, [edit for edit in planned if edit[0] < RAW])
        check(name, sound, parts, [edit for edit in planned if edit[0] >= RAW])
