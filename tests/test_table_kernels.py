"""The C behind tables, against the standard library and NumPy."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hingeline import _core
from hingeline.io.table.records import Dialect


def framed_rows(text, dialect, step):
    """Given `step` more bytes at a time."""
    rows, lines, start, line, stop = [], [], 0, 0, 0
    while stop < len(text):
        stop += step
        framed = dialect.frame(text[start:stop], stop >= len(text), False, 1000, line)
        assert framed.fault is None
        out = io.StringIO(framed.text.tobytes().decode(), newline="")
        rows += csv.reader(out, delimiter=dialect.delimiter, strict=True)
        lines += (framed.lines + line).tolist()
        start, line = start + framed.used, line + framed.n_lines
    assert start == len(text)
    return rows, lines


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.text("a,;|\"'\né\t", max_size=4), min_size=3, max_size=3), max_size=6),
    st.sampled_from(",;|\t"),
    st.sampled_from("\"'"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 40),
)
def test_records_survive_being_cut_anywhere(rows, separator, quote, end, step):
    rows = [[cell.strip("\t") for cell in row] for row in rows]
    rows, text = [row for row in rows if any(row)], io.StringIO()
    csv.writer(text, delimiter=separator, quotechar=quote, lineterminator=end).writerows(rows)
    found, lines = framed_rows(text.getvalue().encode(), Dialect(separator, quote, width=3), step)
    assert found == rows
    assert lines == np.cumsum([0] + [1 + "".join(row).count("\n") for row in rows])[:-1].tolist()


@settings(max_examples=300)
@given(
    st.text('a, "\\\r\n\t:\ufeff', max_size=30),
    st.sampled_from([",", " ", "::", ""]),
    st.sampled_from(['"', ""]),
    st.booleans(),
)
def test_whatever_is_framed_is_well_formed(text, separator, quote, backslash):
    dialect = Dialect(separator, quote, backslash, width=2)
    framed = dialect.frame(text.encode(), True, True, 1000)
    out = io.StringIO(framed.text.tobytes().decode(), newline="")
    widths = [len(row) for row in csv.reader(out, delimiter=dialect.delimiter, strict=True)]
    assert widths == [2] * len(framed.lines) and framed.used == len(text.encode())


def packed(words):
    encoded = [word.encode() for word in words]
    return np.cumsum([0, *map(len, encoded)], dtype=np.int32), b"".join(encoded)


@settings(max_examples=200)
@given(st.lists(st.text("0123456789.e-+ ", max_size=8) | st.floats().map(repr)))
def test_numbers_are_pythons(words):
    def expected(word):
        try:
            return float(word) if np.isfinite(float(word)) else np.nan
        except ValueError:
            return np.nan

    for mark in ".,":
        values = _core.read_numbers(*packed([w.replace(".", mark) for w in words]), ord(mark))
        np.testing.assert_array_equal(values, [*map(expected, words)])


@given(st.lists(st.text("ab1é '!,—字", max_size=12)), st.integers(1, 3))
def test_words_and_their_runs(texts, ngram):
    offsets, text = packed(texts)
    indptr, keys, spans = _core.hash_words(offsets, text + bytes(8), 7, 20, ngram, True)
    for row, line in enumerate(texts):
        words, expected = re.findall("[ab1é]+|[!字]", line), []
        for start in range(len(words)):
            gram = 0
            for word in words[start : start + ngram]:
                gram = gram * 27942141 + _core.murmur_hash(word.encode(), 7)
                expected.append(gram % 2**20)
        assert sorted(keys[indptr[row] : indptr[row + 1]]) == sorted(expected)
        if ngram == 1:
            assert [text[a:b].decode() for a, b in spans[indptr[row] : indptr[row + 1]]] == words


@given(st.integers(0, 600), st.integers(0, 99), st.booleans())
def test_assembly(n_rows, seed, single):
    random = np.random.default_rng(seed)
    values = random.choice([np.nan, 2.0, 3.5, -1.0], n_rows)
    values = np.nan_to_num(values).astype(np.int32) if seed % 2 else values
    keys = random.choice([-1, 1, 2], n_rows).astype(np.int32)
    sparse = (
        np.arange(n_rows + 1, dtype=np.int32),
        np.full(n_rows, 3, np.int32),
        random.random(n_rows),
    )
    indptr, indices, data = _core.assemble([(values, 2.0, 0.5, 0), (keys,), sparse], n_rows, single)
    found = np.zeros((n_rows, 4))
    found[np.repeat(np.arange(n_rows), np.diff(indptr)), indices] = data
    expected = np.column_stack([np.nan_to_num((values - 2) / 2), keys == 1, keys == 2, sparse[2]])
    np.testing.assert_array_equal(found, expected.astype(data.dtype))
    assert data.all() and data.dtype == (np.float32 if single else np.float64)


def test_arrays_that_do_not_fit_are_refused():
    offsets = np.array([0, 9], np.int32)
    for call in (
        lambda: _core.read_numbers(offsets, b"12", ord(".")),
        lambda: _core.hash_words(offsets, b"123456789" + bytes(7), 0, 20, 1),
        lambda: _core.assemble([(np.zeros(2), 0.0, 1.0, 0)], 3),
        lambda: _core.assemble([(offsets, offsets, np.zeros(2))], 1),
    ):
        with pytest.raises(TypeError):
            call()
