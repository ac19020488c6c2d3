"""The cache gives back its rows, mixes them well, and is never used when it is stale."""

import io
import os

import numpy as np
import pytest
from file_helpers import assert_same_model, make_rows, write_rows

from hingeline import files
from hingeline.io import cache
from hingeline.io.ahead import map_ahead
from hingeline.io.rows import Rows
from hingeline.io.text import TextReader


def test_a_pass_has_every_row_once_and_each_buffer_mirrors_the_file(small_buffers):
    X, _ = make_rows(9000)
    numbers = np.arange(9000.0)
    whole = Rows(X.indptr, X.indices, X.data, numbers, weights=numbers + 1, base=-numbers)
    stored = cache.Cache(io.BytesIO(), "test")
    stored.fill(whole.take(part) for part in np.split(np.arange(9000), [1, 4000]))
    buffers, seen = stored.buffers(0), []
    assert len(buffers) > 5
    for buffer in buffers:
        rows, at = stored.read(buffer), stored.row_numbers(buffer)
        for name in ("indptr", "indices", "data", "labels", "weights", "base"):
            np.testing.assert_array_equal(getattr(rows, name), getattr(whole.take(at), name))
        assert len(buffer) >= 50 and np.mean(at < 3000) == pytest.approx(1 / 3, abs=0.03)
        seen += at.tolist()
    assert sorted(seen) == list(range(9000))


def test_a_cache_is_used_until_its_source_or_options_change(here, monkeypatch):
    path = write_rows(here / "a.vw", *make_rows())
    assert_same_model(first := files.train(path, cache=True), files.train(path))
    with monkeypatch.context() as patch:
        patch.delattr(TextReader, "read")
        assert_same_model(files.train(path, cache=True), first)
    assert_same_model(files.train(path, cache=True, bits=4), files.train(path, bits=4))

    files.train(path, cache=True)
    status = os.stat(path)
    path.write_text(path.read_text().replace("2 |", "3 |"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert files.train(path, cache=True).classes_.tolist() == [1, 3]


@pytest.mark.parametrize("kept", [0, 5, 20, 5000, -1])
def test_a_truncated_cache_is_rebuilt(here, kept):
    path = write_rows(here / "a.vw", *make_rows())
    first = files.train(path, cache_file="c")
    (here / "c").write_bytes((here / "c").read_bytes()[:kept])
    assert_same_model(files.train(path, cache_file="c"), first)


def test_another_file_is_never_taken_for_a_cache(here):
    path = write_rows(here / "a.vw", *make_rows(50))
    (here / "c").write_text("precious")
    for name in ("c", os.devnull):
        with pytest.raises(ValueError, match="not a cache"):
            files.train(path, cache_file=name, kill_cache=True)
    assert (here / "c").read_text() == "precious"
    (here / "c").write_bytes(b"\7\0\0\0\0\0\0\0" + b"9.11.9\0c")  # as Vowpal Wabbit's begin
    with pytest.raises(ValueError, match="-k replaces it"):
        files.train(path, cache_file="c")
    files.train(path, cache_file="c", kill_cache=True)
    with pytest.raises(ValueError, match="also an input"):
        files.train(path, cache_file=path, kill_cache=True)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_read_ahead_is_ordered_and_bounded_and_passes_errors_on(n_threads):
    drawn = []

    def items():
        for item in range(200):
            drawn.append(item)
            yield item

    results = map_ahead(lambda item: 1 / (150 - item), items(), n_threads)
    for item in range(150):
        assert next(results) == 1 / (150 - item) and len(drawn) <= item + n_threads + 2
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_damaged_cache_is_refused(here):
    path = write_rows(here / "a.vw", *make_rows())
    files.train(path, cache_file="c")
    damaged = bytearray((here / "c").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (here / "c").write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged. -k rebuilds it"):
        files.train(path, cache_file="c")


def test_damage_to_the_index_or_the_notes_rebuilds_the_cache(here):
    path = write_rows(here / "a.vw", *make_rows(50))
    first, whole = files.train(path, cache_file="c"), (here / "c").read_bytes()
    about = whole.rindex(b'{"key"')
    for at in about - 56, about - 48, whole.rindex(b'"2"') + 1, whole.rindex(b'"bits": 18') + 9:
        (here / "c").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert_same_model(files.train(path, cache_file="c"), first)
        assert (here / "c").read_bytes() == whole


@pytest.mark.parametrize("notes", [{}, {"skipped": "a"}, {"labels": {"spellings": [["a", 1]]}}])
def test_impossible_notes_rebuild_the_cache(here, monkeypatch, notes):
    path, seal = write_rows(here / "a.vw", *make_rows(50)), cache.Cache.seal

    def seal_wrongly(self, key):
        self.notes = notes and self.notes | notes
        seal(self, key)

    monkeypatch.setattr(cache.Cache, "seal", seal_wrongly)
    first = files.train(path, cache_file="c")
    assert_same_model(files.train(path, cache_file="c"), first)


@pytest.mark.parametrize("place", ["size", "key", "label"])
def test_words_that_changed_places_are_noticed_if_the_rows_are_then_impossible(here, place):
    (here / "a.vw").write_text("1 |n a:-1e30 b\n2 |n b\n")
    files.train("a.vw", cache_file="c")
    words = np.frombuffer(bytearray((here / "c").read_bytes()), np.uint32, 26)
    rest = (here / "c").read_bytes()[words.nbytes :]
    pair = [{"size": 10, "key": 20, "label": 5}[place], 23]  # the latter is the value -1e30
    words[pair] = words[pair[::-1]]
    (here / "c").write_bytes(words.tobytes() + rest)
    with pytest.raises(ValueError, match="damaged. -k rebuilds it"):
        files.train("a.vw", cache_file="c")
