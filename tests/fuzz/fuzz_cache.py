"""A cache is rebuilt, refused, or trained on. Any other error is a finding."""

import json
import runpy
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

import edits
import numpy as np
from verdicts import explained

from hingeline.files import train
from hingeline.io import cache as caches

LINES = runpy.run_path(Path(__file__).parents[1] / "models-v1" / "make.py")
VICTIMS = [
    ("a.svm", "SVMLIGHT", (("loss_function", "multinomial"), ("holdout_period", 5))),
    ("a.svm", "SVMLIGHT", (("exact", True),)),
    ("a.svm", "SVMLIGHT", (("ksvm", True), ("passes", 1))),
    ("a.vw", "VW", (("quadratic", "ab"),)),
    ("a.vw", "VW", (("nn", 2),)),
    ("a.csv", "CSV", (("target", "grade"), ("text", "remark"))),
]
FOLDER = TemporaryDirectory()
CACHE = Path(FOLDER.name, "cache")


def use(name, lines, options):
    if not (source := Path(FOLDER.name, name)).exists():
        source.write_text("\n".join(LINES[lines]))
    with mock.patch.object(caches, "BLOCK_SIZE", 1500):
        train(source, cache_file=CACHE, **{"passes": 2, "threads": 1} | dict(options))


@cache
def parts_of(victim):
    """The key of a sound cache, its JSON and its arrays. Its rows are one batch."""
    CACHE.unlink(missing_ok=True)
    with mock.patch.object(caches.Cache, "seal", autospec=True, side_effect=caches.Cache.seal) as s:
        use(*victim)
    (written, key), whole = s.call_args.args, CACHE.read_bytes()
    n_rows, n_entries = written.blocks[:, 1:3].sum(axis=0)
    arrays = {
        "heads": np.frombuffer(whole, float, 4 * n_rows, written.blocks[0, 3]),
        "indices": np.frombuffer(whole, np.int32, n_entries, written.blocks[0, 4]),
        "data": np.frombuffer(whole, written.dtype, n_entries, written.blocks[0, 5]),
        "blocks": written.blocks,
    }
    return key, json.loads(json.dumps({"dtype": written.dtype.str, "notes": written.notes})), arrays


def with_checksums(blocks, body, value_size):
    """So that the edits reach what lies behind those."""
    words = np.frombuffer(blocks.tobytes()[: blocks.nbytes // 56 * 56], np.int64).reshape(-1, 7)
    table = words.tolist()
    for block in table:
        sizes = 32 * block[1], 4 * block[2], value_size * block[2]
        held = b"".join(body[at : at + size] for at, size in zip(block[3:6], sizes, strict=True))
        block[6] = np.frombuffer(held, np.uint32, len(held) // 4).sum(dtype=np.uint32)
    return np.array(table, np.int64)


def seeds():
    return edits.seeds(len(VICTIMS), 5)


def run(data):
    number, planned = edits.parse(data)
    with warnings.catch_warnings(action="ignore"):
        key, about, sound = parts_of(victim := edits.pick(VICTIMS, number))
        about, arrays = edits.edited(about, sound, planned)
        body = caches.MAGIC + b"".join(arrays[n].tobytes() for n in ("heads", "indices", "data"))
        with open(CACHE, "wb") as file:
            file.write(body)
            forged = caches.Cache(file, "")
            forged.blocks = with_checksums(arrays["blocks"], body, sound["data"].itemsize)
            forged.dtype, forged.notes = SimpleNamespace(str=about.get("dtype")), about.get("notes")
            forged.seal(key)
        with explained():
            use(*victim)
