"""Small tables of known content, and what the reader makes of a file."""

import csv
import datetime
import io
from pathlib import Path

import numpy as np
import pytest

from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout
from hingeline.io.sources import find_sources
from hingeline.io.table import TableReader, blocks

NAMES = ["day", "city", "size", "price", "note", "label"]


def make_table(n_rows=60, seed=0):
    """Rows of strings, under NAMES."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(n_rows):
        day = datetime.date(2023, 1, 1) + datetime.timedelta(int(random.integers(365)))
        city, size = str(random.choice(["Paris", "Zürich", "New York"])), random.uniform(-5, 50)
        note = " ".join(random.choice(["good", "bad, really", "fine", "film", "so"], 6))
        label = "yes" if size + 15 * (city == "Paris") + random.normal() > 27 else "no"
        price = f"{random.uniform(500, 9000):.2f}"
        rows.append([day.isoformat(), city, f"{size:.2f}", price, note, label])
    return rows


def as_csv(rows, names=NAMES, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([names] * bool(names) + rows)
    return text.getvalue()


def write(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read(paths, target="label", **options):
    """The reader, and each row as its label and a dict of its features, in their own units."""
    layout = Layout(**{name: options.pop(name) for name in [*options] if hasattr(Layout, name)})
    reader, labels = TableReader.planned(Features(target=target, **options), layout), Labels()
    reader.encoder.raw, reader.words, found = True, {}, []
    for rows in reader.read(find_sources(paths), labels, learn=True):
        names = {key: "".join(name) for key, name in (reader.named() | reader.words).items()}
        for label, start, end in zip(rows.labels, rows.indptr, rows.indptr[1:], strict=False):
            features = zip(rows.indices[start:end], rows.data[start:end], strict=True)
            found.append((labels.spellings.get(label), {names[k]: x for k, x in features}))
    return reader, found


def rows_of(content, target="label", **options):
    return read(write(content), target, **options)[1]


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few thousand rows lie far beyond the part of a file that is judged."""
    from hingeline.io import sources
    from hingeline.io.table import records

    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(sources, "HEAD_SIZE", 4096)
    monkeypatch.setattr(records, "HEAD_SIZE", 4096)
