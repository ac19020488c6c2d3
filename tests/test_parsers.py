"""The C parsers, against references and against Vowpal Wabbit's own indices."""

import io
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32
from text_reference import parse, rows_of, vw_features

from hingeline import _core
from hingeline.io import lines
from hingeline.io.errors import InputError
from hingeline.io.sources import Stream

NAMES = st.text("ab1029é#'-_", min_size=1, max_size=24)
VALUES = st.sampled_from(["", "", ":1", ":0", ":-2.5", ":.125", ":3e-2", ":+7"])
GAPS = st.sampled_from([" ", " ", "  ", "\t"])
ENDS = st.sampled_from(["\n", "\r\n", "\r", " \n", "\n\n"])


@st.composite
def vw_lines(draw):
    line = "1 "
    for _ in range(draw(st.integers(1, 3))):
        line += "|" + draw(st.just("") | st.builds(str.__add__, NAMES, VALUES))
        for name, value in draw(st.lists(st.tuples(NAMES | st.just(""), VALUES), max_size=12)):
            line += draw(GAPS) + name + value
    return line


@given(
    st.lists(st.tuples(vw_lines(), ENDS), max_size=30),
    st.integers(1, 30),
    st.booleans(),
    st.integers(1, 3),
    st.sampled_from(["", "a", " 1"]),
)
def test_vw_features(texts, bits, hash_all, ngram, ignored):
    options = {"bits": bits, "hash_all": hash_all, "ngram": ngram}
    parsed = parse("".join(map("".join, texts)) + "\n", True, ignored=ignored.encode(), **options)
    assert parsed.fault is None
    for (line, _), row in zip(texts, rows_of(parsed), strict=True):
        assert len(dict(row)) == len(row)
        assert dict(row) == pytest.approx(vw_features(line, ignored=ignored, **options), abs=1e-4)


def digits(rng, most):
    return "".join(rng.choices("0123456789", k=rng.randint(0, most)))


def any_value(rng):
    """Around the limits of what is read a vector at a time."""
    if rng.random() < 0.05:
        return rng.choice(["0", "-0", "+1", "16777217", "1.00000005960464", "8388609.5", "1e5"])
    number = rng.choice([digits(rng, 15) + "1", f"{digits(rng, 2)}7.{digits(rng, 12)}", ".5"])
    exponent = f"{rng.choice('eE')}{rng.choice('-+')}{rng.randrange(17):02}"
    return "-" * (rng.random() < 0.3) + number + exponent * (rng.random() < 0.2)


def long_lines(vw):
    """The features of each line, which mostly have one form."""
    rng = random.Random(0)
    for _ in range(150):
        count, longest = rng.randrange(70), rng.choice([4, 8, 9, 17, 50] if vw else [4, 8, 9])
        alphabet = rng.choice(["0123456789", "19aé/"]) if vw else "0123456789"
        names = ("".join(rng.choices(alphabet, k=rng.randint(1, longest))) for _ in range(count))
        valued = rng.choice([0, 0.05, 1, 1]) if vw else 1
        distinct = {name.lstrip("0"): name for name in names}.values()
        yield [name + f":{any_value(rng)}" * (rng.random() < valued) for name in distinct]


@pytest.mark.parametrize(("space", "hash_all"), [("", False), ("a:-0.5", False), ("7", True)])
def test_long_runs_of_vw_features(space, hash_all, cpu_path):
    texts = [" ".join([f"1 |{space}", *features]) for features in long_lines(True)][:60]
    parsed = parse("\n".join(texts) + "\n", True, bits=30, hash_all=hash_all)
    assert [dict(row) for row in rows_of(parsed)] == [vw_features(t, 30, hash_all) for t in texts]


def test_long_runs_of_svmlight_features(cpu_path):
    rows = list(long_lines(False))
    parsed = parse("".join(" ".join(["1", *row]) + "\n" for row in rows))
    pairs = ([feature.split(":") for feature in row] for row in rows)
    expected = [sorted((int(j), float(x)) for j, x in row) for row in pairs]
    assert repr(rows_of(parsed)) == repr(expected)  # which tells -0 from 0


@pytest.mark.parametrize("vw", [False, True])
def test_a_flaw_in_a_run_is_read_as_by_the_baseline(vw, cpu_path):
    rng, texts = random.Random(1), []
    for features in [*long_lines(vw)] * 8:
        text = " ".join(["1 |a:1e25" if vw else "1", *features])
        place = rng.randrange(len(text))
        texts.append(text[:place] + rng.choice(" :.-+e|#/\t\r\0") + text[place + 1 :] + "\n")
    options = {"skip_bad_lines": True, "single_precision": True}
    parsed = parse("".join(texts), vw, **options)
    _core.use_cpu_path("baseline")
    expected = parse("".join(texts), vw, **options)
    assert 100 < parsed.n_skipped == expected.n_skipped < 1100
    assert rows_of(parsed) == rows_of(expected)


@pytest.mark.parametrize(
    ("line", "options", "indices"),
    [  # as `vw --audit` 9.11 lists them
        ("| a 12 :3 :4 007 -5 b:0", {}, [92594, 12, 0, 1, 7, 201131]),
        ("|ns a 12 :3 |7 a 12 |n:2 x:3", {}, [180474, 120356, 120344, 97831, 19, 93578]),
        ("|a é 99999999999999999999999", {}, [245264, 92593]),
        ("| 12 007 |7 a", {"hash_all": True}, [192277, 240630, 122665]),
        ("|n a b c:2", {"ngram": 3}, [55346, 233442, 63514, 209228, 221812, 54]),
    ],
)
def test_vowpal_wabbits_indices(line, options, indices):
    assert sorted(parse(line + "\n", True, **options).indices) == sorted(indices)


@given(st.binary(max_size=40), st.integers(0, 2**32 - 1))
def test_the_hash_is_murmur3(text, seed):
    assert _core.murmur_hash(text, seed) == murmurhash3_32(text, seed, positive=True)


@pytest.mark.parametrize(
    ("head", "label", "weight", "base", "tag"),
    [
        ("1 ", "1", 1, 0, ""),
        ("-1 2.5 ", "-1", 2.5, 0, ""),
        ("0 1 0.5 'third ", "0", 1, 0.5, "third"),
        ("1 12:30/x", "1", 1, 0, "12:30/x"),
        ("1 2 3", "1", 2, 0, "3"),
        (" only", "", 1, 0, "only"),
        ("'only ", "", 1, 0, "only"),
        ("", "", 1, 0, ""),
        ("noun 2 ", "noun", 2, 0, ""),
        ("0,1 ", "0,1", 1, 0, ""),
    ],
)
def test_what_stands_before_the_bar(head, label, weight, base, tag):
    parsed = parse(f"{head}|a x\n", True)
    assert (parsed.labels, parsed.tags or b"\n") == (f"{label}\n".encode(), f"{tag}\n".encode())
    assert (parsed.heads["weight"][0], parsed.heads["base"][0]) == (weight, base)


FAULTS = [
    (True, "1 |a x:abc", "value", "x:abc"),
    (True, "1 |a x:nan y", "value", "x:nan"),
    (True, "1 |a x:1e39", "value", "x:1e39"),
    (True, "1 |a:1e30 x:1e30", "value", "x:1e30"),
    (True, "1 |a x:1:2", "value", "x:1:2"),
    (True, "1 |a x:", "value", "x:"),
    (True, "1 |a:b x", "namespace", "a:b"),
    (True, "1 |:2 x", "namespace", ":2"),
    (True, "1 tag |a x", "weight", "tag"),
    (True, "1 -2 |a x", "weight", "-2"),
    (True, "1 2 b |a x", "base", "b"),
    (True, "1 2 3 4 |a x", "extra word", "4"),
    (True, "1 2 3 4 5 6 7|a x", "extra word", "4"),
    (True, "1e99 |a x", "label", "1e99"),
    (True, "1:0.5 |a x", "label", "1:0.5"),
    (True, "1 a b", "no bar", "1 a b"),
    (True, "1 |a x\0y", "control byte", "x"),
    (True, "1 |a t u v w x\0y", "control byte", "x"),
    (False, "1 1:5 2:6 3:7 4:8\0", "control byte", "8"),
    (False, "x 1:2", "label", "x"),
    (False, "1, 1:2", "label", "1,"),
    (False, "1 2", "pair", "2"),
    (False, "1 -3:1", "pair", "-3:1"),
    (False, "1 a:1", "pair", "a:1"),
    (False, "1 1:2:3", "pair", "1:2:3"),
    (False, "1 1:inf", "value", "1:inf"),
    (False, "1 qid:x 1:1", "qid", "qid:x"),
    (False, "1 qid:1 qid:2", "qid", "qid:2"),
    (False, "1 qid:9223372036854775808", "qid", "qid:9223372036854775808"),
    (False, f"1 {10**18}:1", "large index", f"{10**18}:1"),
    (False, "1 7:1 2:1 7:3", "repeated index", "7"),
]


@pytest.mark.parametrize(("vw", "line", "fault", "token"), FAULTS)
def test_a_fault_is_named_or_skipped(vw, line, fault, token):
    good = "1 | 3:4" if vw else "1 3:4"
    text = f"{good}\n\n{line}\n{good}\n"
    parsed = parse(text, vw)
    assert (parsed.fault, parsed.n_lines) == ((fault, token.encode()), 2)
    parsed = parse(text, vw, skip_bad_lines=True)
    assert (rows_of(parsed), parsed.n_skipped) == ([[(3, 4.0)]] * 2, 1)
    assert parsed.heads["line"].tolist() == [0, 3]


@given(
    st.lists(st.dictionaries(st.integers(0, 10**18 - 1), st.floats(-1e30, 1e30), max_size=9)),
    GAPS,
    ENDS,
)
def test_svmlight_rows_come_sorted(rows, gap, end):
    texts = (gap.join(["2", *(f"{j}:{x!r}" for j, x in row.items())]) for row in rows)
    parsed = parse("".join(text + "#a|b:c" * (len(text) % 2) + end for text in texts) + "\n")
    assert rows_of(parsed) == [sorted(row.items()) for row in rows]


@given(
    st.lists(st.sampled_from([*"1|: \n\r\t#'e.-,a\0", "qid:", "12345678"]), max_size=200),
    st.booleans(),
)
def test_any_text_gives_sound_rows(pieces, vw):
    parsed = parse("".join(pieces) + "\n", vw, skip_bad_lines=True, ngram=2)
    assert parsed.fault is None and np.isfinite(parsed.data).all()
    assert parsed.indptr[-1] == len(parsed.indices) and (np.diff(parsed.indptr) >= 0).all()
    assert parsed.labels.count(b"\n") == len(parsed.heads)


@given(
    st.lists(st.lists(st.integers(0, 20), max_size=30), max_size=8), st.sampled_from(["f4", "f8"])
)
def test_repeats_are_summed(rows, dtype):
    rows = [*rows, list(range(5, 9000)) + list(range(7)), sorted(set(sum(rows, [])))]
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    indices = np.array(sum(rows, []), np.int32)
    data = np.ones(len(indices), dtype)
    assert _core.sum_repeats(indptr, indices, data) == indptr[-1]
    for row, start, end in zip(rows, indptr, indptr[1:], strict=False):
        assert indices[start:end].tolist() == list(dict.fromkeys(row))
        np.testing.assert_array_equal(
            data[start:end], np.bincount(row, minlength=1)[indices[start:end]] if row else []
        )


def read_in_chunks(text, size, n_threads=0):
    chunks = lines.cut(Stream(io.BytesIO(text)), "f.vw", size=size)
    return list(lines.parse(chunks, _core.Parser(True), n_threads))


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("n_threads", [0, 3])
def test_chunks_change_neither_rows_nor_line_numbers(end, n_threads):
    texts = [b"%d | %s" % (i, b" ".join(b"%d" % j for j in range(i % 23))) for i in range(60)]
    text = b"\xef\xbb\xbf" + end.join(texts)
    for size in (4, 7, 33, 64, 1000, 10**5):
        pieces = read_in_chunks(text, size, n_threads)
        assert [len(row) for p in pieces for row in rows_of(p.parsed)] == [
            i % 23 for i in range(60)
        ]
        with pytest.raises(InputError, match=r"f\.vw, line 62: the value in 'x:y'"):
            read_in_chunks(text + end + end + b"1 | x:y", size, n_threads)


def test_a_line_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 1000)
    assert len(read_in_chunks(b"1 | a\n1 | " + b"a" * 996 + b"\r\n1 | b", 64)) > 1
    with pytest.raises(InputError, match="line 2: it is longer than the limit"):
        read_in_chunks(b"1 | a\n1 | " + b"a" * 2000, 64)
