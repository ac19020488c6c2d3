"""The loaders and the writer of svmlight files, against scikit-learn's and against each other."""

import gzip
import io
import os
from pathlib import Path

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, from_dtype
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import datasets

from hingeline import dump_svmlight_file, load_svmlight_file, load_svmlight_files
from hingeline.io import matrices, svmlight_load


@pytest.fixture(autouse=True)
def many_pieces(monkeypatch):
    monkeypatch.setattr(svmlight_load, "_SHORT_CHUNK", 300)
    monkeypatch.setattr(matrices, "_PIECE", 100)


def load(text, **options):
    return load_svmlight_file(io.BytesIO(text), **options)


def dumped(X, y, dump=dump_svmlight_file, **options):
    dump(X, y, file := io.BytesIO(), **options)
    return file.getvalue()


def assert_same(ours, theirs):
    for part, expected in zip(ours, theirs, strict=True):
        assert type(part) is type(expected)
        if sparse.issparse(part):
            assert part.shape == expected.shape
            assert_array_equal(part.data, expected.data, strict=True)
            assert_array_equal(part.indices, expected.indices)
            assert_array_equal(part.indptr, expected.indptr)
        elif isinstance(part, list):
            assert part == expected
        else:
            assert_array_equal(part, expected, strict=True)


def random_text(seed, first=1, multilabel=False, qid=False, comments=True):
    random, lines = np.random.default_rng(seed), []
    for row in range(80):
        labels = random.integers(-2, 9, random.integers(4) if multilabel else 1)
        words = [",".join(map(str, labels)), *[f"qid:{row // 7 - 2}"] * qid]
        for index in np.flatnonzero(random.random(30) < random.random() / 2) + first:
            style = random.choice([".0f", "+.3f", ".16g", ".17g", ".4E", ".25f"])
            words.append(f"{index}:{random.normal() * 10.0 ** random.integers(-8, 5):{style}}")
        ends = ["\n", " \n", "\r\n", *[" # 1:2\n", "\n\n", "\n# note\n"] * comments]
        lines.append(random.choice([" ", "\t", "  "]).join(words) + random.choice(ends))
    return "".join(lines).encode()[: -1 if seed % 2 else None]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, "int64"])
@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("qid", [False, True])
@pytest.mark.parametrize(("first", "zero_based"), [(0, "auto"), (1, "auto"), (1, False), (1, True)])
def test_random_files(first, zero_based, qid, multilabel, dtype):
    options = {"dtype": dtype, "multilabel": multilabel, "zero_based": zero_based, "query_id": True}
    for seed in range(2):
        text = random_text(seed, first, multilabel, qid)
        assert_same(load(text, **options), datasets.load_svmlight_file(io.BytesIO(text), **options))


@pytest.mark.parametrize("name", ["a9a.t", "heart_scale", "abalone_scale", "mq2008-S1.txt"])
def test_real_files(name, data_file):
    path = data_file(f"{name}.gz")
    X, y, qid = loaded = load_svmlight_file(path, query_id=True)
    assert_same(loaded, datasets.load_svmlight_file(path, query_id=True))
    X.eliminate_zeros()
    text = dumped(X, y, query_id=qid if len(qid) else None, zero_based=False)
    assert_same(load(text, query_id=True, n_features=X.shape[1]), loaded)


def test_several_files_share_their_base_and_width():
    texts = b"1 2:1 7:2\n", b"0 0:3\n", b""
    for chosen in texts, texts[:1]:
        theirs = datasets.load_svmlight_files(list(map(io.BytesIO, chosen)))
        assert_same(load_svmlight_files(map(io.BytesIO, chosen)), theirs)
    # A file without entries says nothing of the base.
    assert load_svmlight_files(map(io.BytesIO, texts[::2]))[0].shape == (1, 7)


def test_every_kind_of_source(tmp_path):
    expected = load(text := random_text(0))
    (path := tmp_path / "rows[1].svm").write_bytes(b"\xef\xbb\xbf" + text)
    assert_same(load_svmlight_file(path), expected)
    with open(path, "rb") as file:
        assert_same(load_svmlight_file(file.fileno()), expected)
        file.seek(0)
        assert_same(load_svmlight_file(file), expected)
        assert not file.closed
    with open(path) as file, pytest.raises(TypeError, match="binary"):
        load_svmlight_file(file)
    with pytest.raises(FileNotFoundError):
        load_svmlight_file(tmp_path / "missing")
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(load(text)[0]) is sparse.csr_array


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_whole_and_in_part(suffix, tmp_path):
    X, y = load(random_text(0))
    dump_svmlight_file(X, y, path := tmp_path / f"rows.svm{suffix}")
    text = dumped(X, y)
    assert (path.read_bytes() == text) == (not suffix)
    for span in {}, {"offset": 1000, "length": 2000, "n_features": 30}:
        assert_same(load_svmlight_file(path, **span), load(text, **span))


def test_a_truncated_archive_is_refused(tmp_path):
    (path := tmp_path / "rows.gz").write_bytes(gzip.compress(random_text(0))[:-20])
    with pytest.raises(ValueError, match=r"rows\.gz cannot be read"):
        load_svmlight_file(path)


def test_offset_and_length_as_in_scikit_learn():
    text = random_text(1, comments=False)
    longest = max(map(len, text.splitlines(keepends=True)))
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 10)
    for offset in 0, *(ends[3] + [-1, 0, 1, 2]), len(text) - 1, len(text), len(text) + 5:
        for length in -1, 0, *np.maximum(ends[20] - offset + [-1, 0, 1, 2], longest):
            span = {"offset": offset, "length": length, "n_features": 31}
            assert_same(load(text, **span), datasets.load_svmlight_file(io.BytesIO(text), **span))


@pytest.mark.parametrize("length", [1, 2, 7, 100, 1000])
def test_adjoining_spans_hold_each_row_once(length):
    text = random_text(1)[: 400 * length].rpartition(b" ")[0]
    spans = [
        load(text, offset=offset, length=length, n_features=31)
        for offset in range(0, len(text), length)
    ]
    joined = sparse.vstack([X for X, _ in spans]), np.concatenate([y for _, y in spans])
    assert_same(joined, load(text, n_features=31, zero_based=True))


@pytest.mark.parametrize("index", [2**31 - 2, 2**31 - 1, 2**31, 3_000_000_000, 10**18 - 1])
def test_large_indices(index):
    X, y = load(text := b"1 0:1\n" * 200 + b"2 5:1 %d:2\n" % index + b"3 1:1\n" * 200)
    assert X.shape == (401, index + 1)
    assert X.indices.dtype == X.indptr.dtype == (np.int32 if index < 2**31 - 1 else np.int64)
    assert dumped(X, y) == text


def test_unsorted_rows_and_values_that_are_not_finite():
    X, y = load(b"nan 3:inf 1:-1e999\n-inf 2:NaN\n")
    assert_array_equal(X.toarray(), [[-np.inf, 0, np.inf], [0, np.nan, 0]])
    assert_array_equal(y, [np.nan, -np.inf])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"one 1:1", "the label 'one'"),
        (b"1,2 1:1", "the label '1,2' .* multilabel=True"),
        (b"1:1", "the label '' "),
        (b"1 1:1,5", "the value in '1:1,5'"),
        (b"1 -1:1", "'-1:1' is not of the form"),
        (b"1 2", "'2' is not of the form"),
        (b"1 2:1 1:1 2:1", "the index '2' is repeated"),
        (b"1 qid:x", "'qid:x'"),
        (b"1 1:1\0", "a control byte"),
        (b"1 3:1 0:1", "Invalid index 0"),
    ],
)
def test_errors_name_file_and_line(line, message, here):
    Path("bad").write_bytes(b"1 1:1\n\n# note\n-1\n" * 100 + line + b"\n1\n1 1:1\n")
    with pytest.raises(ValueError, match=f"bad, line 401: {message}"):
        load_svmlight_file("bad", zero_based=False)


@pytest.mark.parametrize("lines", [(b"1 qid:1\n", b"1 2:1\n"), (b"1 2:1\n", b"1 qid:1\n")])
@pytest.mark.parametrize("count", [1, 50, 200])
def test_qids_on_only_some_lines(lines, count):
    text = lines[0] * count + lines[1] * count
    with pytest.raises(ValueError, match="some lines have a qid"):
        load(text, query_id=True)
    assert len(load(text)[1]) == 2 * count


@pytest.mark.parametrize(
    "options",
    [
        *({"n_features": n} for n in (0, 2, 3.0, 2**63)),
        {"zero_based": "yes"},
        {"offset": -1},
        {"offset": 1},
        {"length": "all"},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        load(b"1 3:1\n", **options)


@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "i4", "u1", "?"])
@given(st.data())
def test_round_trips_are_exact(dtype, data):
    finite = {"allow_nan": False, "allow_infinity": False}
    values = from_dtype(np.dtype(dtype), **finite)
    X = data.draw(arrays(dtype, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=values))
    y = data.draw(arrays("f8", len(X), elements=finite))
    qid, zero_based = data.draw(arrays("i4", len(X))), data.draw(st.booleans())
    text = dumped(X, y, query_id=qid, zero_based=zero_based, comment=data.draw(st.text("a#\r\n é")))
    options = {"n_features": X.shape[1], "zero_based": zero_based, "query_id": True}
    for loader in load_svmlight_file, datasets.load_svmlight_file:
        back = loader(io.BytesIO(text), dtype=np.float32 if dtype == "f4" else float, **options)
        for part, expected in zip([back[0].toarray(), *back[1:]], [X, y, qid], strict=True):
            assert_array_equal(part, expected)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
@pytest.mark.parametrize("multilabel", [False, True])
def test_short_numbers_are_written_as_by_scikit_learn(form, multilabel):
    random = np.random.default_rng(0)
    X = form(random.integers(-40, 40, (90, 8)) / 8 * (random.random((90, 8)) < 0.3))
    y = random.integers(2, size=(90, 3)) if multilabel else random.integers(9, size=90) / 2
    options = {"multilabel": multilabel, "query_id": np.arange(90), "zero_based": False}
    ours, theirs = dumped(X, y, **options), dumped(X, y, datasets.dump_svmlight_file, **options)
    assert list(map(bytes.split, ours.splitlines())) == list(map(bytes.split, theirs.splitlines()))


def test_long_integers_keep_their_digits():
    text = dumped([[-(2**63), 0], [0, 2**53 + 1]], [2**62 + 1, 0])
    assert text == b"%d 0:%d\n0 1:%d\n" % (2**62 + 1, -(2**63), 2**53 + 1)


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_row_without_labels_or_entries_survives(zero_based):
    options = {"multilabel": True, "zero_based": zero_based}
    X, y = load(dumped([[0, 0], [0, 2], [0, 0]], [[0, 0], [0, 0], [1, 1]], **options), **options)
    assert (X.toarray().tolist(), y) == ([[0, 0], [0, 2], [0, 0]], [(), (), (0, 1)])


def test_repeats_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2, 4], [2, 0, 2], [0, 3]))
    assert dumped(X, [1]) == b"1 0:2 2:5\n"
    assert X.indices.tolist() == [2, 0, 2]


def broken(form, **parts):
    X = form(np.eye(2))
    vars(X).update({name: np.array(part, np.int32) for name, part in parts.items()})
    return X


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.append(np.ones(999), np.nan)[:, None], "y": np.ones(1000)}, "X holds NaN"),
        ({"X": [["a"], ["b"]]}, "X must hold only real"),
        ({"X": [1, 2]}, "X must be a 2-D"),
        ({"X": broken(sparse.csc_array, indices=[0, 10**9])}, "X is a malformed"),
        ({"X": broken(sparse.csr_array, indptr=[0, 10**9, 0])}, "X is a malformed"),
        ({"X": broken(sparse.coo_array, coords=[[0, 10**9], [0, 1]])}, "X is a malformed"),
        ({"y": [1, np.inf]}, "y holds NaN"),
        ({"y": [1j, 2]}, "y must hold only real"),
        ({"y": [1]}, "y has 1 rows"),
        ({"y": np.eye(2)}, "expected y of shape"),
        ({"query_id": [1, 1.5]}, "query_id must hold whole"),
        ({"query_id": ["a", "b"]}, "query_id must hold only real"),
        ({"query_id": [1]}, "query_id has 1 rows"),
    ],
)
def test_a_failed_dump_leaves_the_old_file(arguments, message, here):
    Path("rows").write_bytes(b"old")
    with pytest.raises(ValueError, match=message):
        dump_svmlight_file(**{"X": np.eye(2), "y": [0, 1], "f": "rows"} | arguments)
    assert (os.listdir(), Path("rows").read_bytes()) == (["rows"], b"old")
