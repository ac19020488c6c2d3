"""However a table is saved, it is read right or refused with the cause."""

import bz2
import gzip
import json
import os
import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest
from pyarrow import parquet
from table_helpers import NAMES, as_csv, make_table, read, rows_of, small_blocks, write  # noqa: F401
from xopen import xopen

from hingeline.files import InputError, train
from hingeline.io.sniffing import text_format
from hingeline.io.sources import Source

pytestmark = pytest.mark.usefixtures("here")
TABLE = make_table()
CLEAN = as_csv(TABLE)


def changed(name, change, **dialect):
    place = NAMES.index(name)
    return as_csv([[*r[:place], change(r[place]), *r[place + 1 :]] for r in TABLE], **dialect)


def dated(style):
    return changed("day", lambda day: date.fromisoformat(day).strftime(style))


def european(number):
    return f"{float(number):,.2f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "tabs": as_csv(TABLE, delimiter="\t"),
    "bars": as_csv(TABLE, delimiter="|"),
    "double colons": "\n".join(map("::".join, [NAMES, *TABLE])),
    "spaces": as_csv(TABLE, delimiter=" "),
    "padded": "\n".join(" , ".join(f'"{cell}"' for cell in row) for row in [NAMES, *TABLE]),
    "single quotes": as_csv(TABLE, quotechar="'"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 20),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n,,,,,\n  \n"),
    "titles": 'A "report\n\nExported,2024-01-01\n' + CLEAN,
    "padded titles": "Report,,,,,\n,,,,,\nBy,us,,,,\n" + CLEAN,
    "a wide title": "Exported,2024-01-01,by,us,,\n" + CLEAN,
    "comments": "# made by a, b, c and d\n# " + CLEAN,
    "Excel's sep=": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas' index": as_csv([[i, *row] for i, row in enumerate(TABLE)], ["", *NAMES]),
    "R's row names": as_csv([[i, *row] for i, row in enumerate(TABLE)]),
    "joined files": as_csv(TABLE[:30]) + as_csv(TABLE[30:]),
    "decimal commas": changed("price", european, delimiter=";"),
    "thousands": changed("price", lambda price: f"${float(price):,.2f}"),
    "accountants": changed("size", lambda size: f"({size[1:]})" if size[0] == "-" else size),
    "trailing minus": changed("size", lambda size: size[1:] + "-" if size[0] == "-" else size),
    "categories in other cases": as_csv(TABLE[:30])
    + as_csv(TABLE[30:], None).replace("Paris", "PARIS").replace("York", "york."),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "upper-case text": changed("note", str.upper),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "named months": dated("%B %d, %Y"),
    "midnight elsewhere": dated("%Y-%m-%dT02:00:00+02:00"),
}


def test_a_clean_row():
    label, features = rows_of("d,c,x,t,label\n" + "2000-03-05 14:00,a,1.5,Go go far far away,p\n")[
        0
    ]
    twice, once = pytest.approx(1.693147 / 3**0.5), pytest.approx(3**-0.5)
    assert label == "p" and features == {
        "d": pytest.approx((64 + 14 / 24) / 365.25),
        **dict.fromkeys(["d month=3", "d day=5", "d weekday=Sun", "d hour=14", "c=a"], 1),
        "x": 1.5,
        "t^go": twice,
        "t^far": twice,
        "t^away": once,
    }


@pytest.mark.parametrize("way", SAVED)
def test_ways_to_save(way):
    assert rows_of(SAVED[way]) == rows_of(CLEAN)


def test_formats_and_compression():
    records = [dict(zip(NAMES, row, strict=True)) for row in TABLE]
    for record in records:
        record["size"] = float(record["size"])
    write("\n".join(map(json.dumps, records)), "lines")
    for record in records:
        record["day"] = date.fromisoformat(record["day"])
    parquet.write_table(pa.Table.from_pylist(records), "columns")
    with xopen("t.zst", "w", threads=0) as file:
        file.write(CLEAN)
    packed = write(gzip.compress(CLEAN.encode()), "t.gz"), write(bz2.compress(CLEAN.encode()), "b")
    for path in "lines", "columns", "t.zst", *packed:
        assert read(path)[1] == rows_of(CLEAN)


def test_several_files_have_their_own_order_and_dialect():
    backwards = [row[::-1] for row in TABLE[30:]], [name.upper() for name in NAMES[::-1]]
    write(as_csv(TABLE[:30]), "1.part"), write("", "2.part")
    write(as_csv(*backwards, delimiter=";"), "3.part")
    assert read("*.part")[1] == rows_of(CLEAN)


@pytest.mark.parametrize("name", ["a*", "[a]", 'it\'s "a"', "a\\b?", "x=1/~a"])
def test_names_and_paths_stay_text(name):
    os.mkdir("x=1")
    column = 'x\'); DROP "a"/~*'
    for stem, n_rows in (name, 2), ("a", 5):
        records = [{column: 1.5, "label": "p"}] * n_rows
        parquet.write_table(pa.Table.from_pylist(records), f"./{stem}.parquet")
        write("\n".join(map(json.dumps, records)), stem + ".jsonl")
        write(as_csv([[1.5, "p"]] * n_rows, [column, "label"]), stem + ".csv")
    for suffix in ".parquet", ".jsonl", ".csv":
        assert read(name + suffix)[1] == [("p", {column: 1.5})] * 2


def test_a_pipe_and_no_heavy_imports():
    script = (
        "import sys; from hingeline import cli\n"
        "for line in sys.argv[1:]: assert cli.main(line.split()) == 0\n"
        "assert not {'pandas', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    lines = "train --target label -f m", "sample t.csv --test p.parquet --test-rows 9"
    lines += "eval p.parquet -i m", "convert t.csv -i m -o t.vw", "inspect m t.csv"
    write(CLEAN)
    done = subprocess.run(
        [sys.executable, "-c", script, *lines],
        input=dated("%d/%m/%Y"),
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert "from 60 rows" in done.stderr and "note^film" in open("t.vw").read()  # noqa: SIM115


def test_stopping_early_does_not_abort_the_process():
    train(write(WHOLE + WHOLE[8:] * 200), target="label", passes=1, save_to="m")
    line = [sys.executable, "-m", "hingeline", "predict", "t.csv", "-i", "m"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_quoted_breaks_and_zero_bytes_across_arrows_blocks():
    text = "x,note,label\n" + "1,plain,a\n" * 200
    text += "".join(f'{k},"a\0{"b" * (k % 23)}\n\0""c,",b\n' for k in range(2, 25_000))
    rows = read(write(text), ignore=["note"])[1]
    assert [row["x"] for _, row in rows[200:]] == list(range(2, 25_000))


# ---- Headers ----

WORDS = "ham\tsee you at the usual place\nspam\twin a big prize now friend\n" * 5
FRACTIONS = "0.5,1.5,2.25\n0.25,1.75,2.5\n" * 5


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        (WORDS, 10),
        ("kind\tmessage\n" + WORDS, 10),
        (FRACTIONS, 10),
        ("?,1.5,2.5\n" + FRACTIONS, 11),
        ("2019,2020,2021\n" + FRACTIONS, 10),
        ("a,1,2\n" + FRACTIONS, 10),
        ("|1x3 Cross validator\n" + FRACTIONS, 10),
        ("  1.5   2  3\n 22.5  11  4\n" * 3, 6),
        ("1,5;2,25\n3,5;4,75\n", 2),
    ],
)
def test_a_first_row_is_neither_lost_nor_invented(text, n_rows):
    assert len(rows_of(text, 1)) == n_rows


@pytest.mark.parametrize(
    "text", ["oops,1.5,2.5\n" + FRACTIONS, "a,b\nc,d\ne,f\n", "1,2,3\n" + "3,1,2\n2,3,1\n" * 5]
)
def test_a_doubtful_first_row_is_asked_about(text):
    with pytest.raises(InputError, match="line 1: .* --header or --no-header"):
        rows_of(text, 3 if text.count(",") > 3 else 2)
    assert len(rows_of(text, 2, header=True)) == text.count("\n") - 1
    assert len(rows_of(text, 2, header=False, categorical=[1])) == text.count("\n")


def test_a_label_does_not_pass_for_a_name():
    with pytest.raises(InputError, match="no column 'spam'"):
        rows_of(WORDS, "spam")


def test_a_short_first_row_is_no_title():
    with pytest.raises(InputError, match="line 1: '0.5,1' has 2 fields"):
        rows_of("0.5,1\n" + FRACTIONS, 1)


def test_quotes_that_are_text():
    odd = 'ham\t"so he said\nspam\tand that was 5"\n'
    assert len(rows_of(WORDS + odd, 1)) == 12
    assert len(rows_of(WORDS + odd + 'ham\t"Hi" there\n', 1)) == 13
    assert rows_of('x,label\n"a \\"b\\", c",p\n', categorical=["x"]) == [("p", {'x=a "b", c': 1})]


# ---- What comes late ----

WHOLE = "x,label\n" + "".join(f"{i},{i % 2}\n" for i in range(3000))


@pytest.mark.usefixtures("small_blocks")
class TestLate:
    @pytest.mark.parametrize(
        ("cell", "features"),
        [
            ("1.7", {"x": 1.7}),
            ("17e-1", {"x": 1.7}),
            ('"1,7"', {"x": 1.7}),
            ("9" * 20, {"x": 1e20}),
            *((gap, {"x is missing": 1}) for gap in ("***", "", "-", "NaN")),
        ],
    )
    def test_cells(self, cell, features):
        assert rows_of(WHOLE + f"{cell},1\n")[-1] == ("1", features)

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            (b"abc,1", "'abc', in the column 'x', .* --missing.* --categorical"),
            (b"0x10,1", "'0x10', in the column 'x'"),
            (b"inf,1", "'inf', in the column 'x'"),
            (b"1,maybe", "'maybe', in the column 'label'"),
            (b"1,1,", "'1,1,' has 3 fields"),
            (b"1", "'1' has 1 field,"),
            (b'"1"2,1', "field 1 .* --quote none"),
            (b'1,"1', "field 2 .* leaves a quote open"),
            (b"1,\xe9", ".* is not UTF-8"),
        ],
    )
    def test_bad_lines(self, line, message):
        path = write(WHOLE.encode() + b"\n" + line + b"\n5,1\n")
        with pytest.raises(InputError, match=f"t.csv, line 3003: {message}"):
            read(path)
        reader, rows = read(path, skip_bad_lines=True)
        assert (reader.n_skipped, len(rows), rows[-1]) == (1, 3001, ("1", {"x": 5}))

    def test_stray_quotes_do_not_swallow_lines(self):
        text = WORDS * 100 + 'ham\t"so he said\nspam\tand that was 5"\n'
        with pytest.raises(InputError, match="line 1001: .* --quote none"):
            rows_of(text, 1)
        assert len(rows_of(text, 1, quote="none")) == 1002

    def test_thousands_in_a_file_of_decimal_commas(self):
        text = "x;z;label\n" + "7;0,5;a\n" * 2000 + "1.234;0,5;a\n"
        assert rows_of(text)[-1][1]["x"] == 1234

    def test_a_column_that_starts_empty(self):
        rows = rows_of("x,z,label\n" + "1,,a\n" * 2000 + "1,2.5,a\n")
        assert [rows[0][1], rows[-1][1]] == [{"x": 1}, {"x": 1, "z": 2.5, "z is present": 1}]

    def test_a_column_that_starts_with_a_stray(self):
        text = "x,label\n" + "unknown,1\n" * 2000 + WHOLE[8:]
        with pytest.raises(InputError, match="began with 'unknown', .* --missing"):
            rows_of(text)
        assert rows_of(text, missing=["unknown"])[-1][1]["x"] == 2999

    def test_the_order_of_day_and_month(self):
        text = "d,label\n" + "01/02/2024,a\n" * 2000
        assert "d month=2" in rows_of(text + "13/02/2024,a\n")[0][1]
        assert "d month=1" in rows_of(text + "02/13/2024,a\n")[0][1]
        assert "d month=1" in rows_of(text, date_format="%m/%d/%Y")[0][1]
        with pytest.raises(InputError, match="line 2: .*'01/02/2024'.* --date-format"):
            rows_of(text)

    def test_json(self):
        text = '{"x": 1, "label": "a"}\n' * 1000 + '{"label": "b", "z": "new", "x": 1.5}\n'
        assert rows_of(text)[-1] == ("b", {"x": 1.5, "z=new": 1})
        with pytest.raises(InputError, match="line 1002: '{\"x\": ' is not a JSON object"):
            rows_of(text + '{"x": \n')
        assert read(write(text + "[1]\n"), skip_bad_lines=True)[0].n_skipped == 1

    def test_a_number_in_hexadecimal_is_none(self):
        with pytest.raises(InputError, match="line 3002: '0x1F'"):
            rows_of("x,label\n" + "1,a\n2,b\n" * 1500 + "0x1F,a\n")

    def test_a_json_key_may_hold_anything(self):
        rows = rows_of('{"a\\u0000\'/~": 2, "label": "a"}\n{"a\\u0000\'/~": 3, "label": "b"}\n')
        assert rows[1] == ("b", {"a\0'/~": 3})

    def test_rows_longer_than_a_block(self, monkeypatch):
        text = "t,label\n" + '"' + "word\n" * 4000 + '",a\nb c,b\n'
        assert [label for label, _ in rows_of(text)] == ["a", "b"]
        monkeypatch.setattr("hingeline.io.table.records.LONGEST_RECORD", 8192)
        with pytest.raises(InputError, match="line 3002: the row is longer than the limit"):
            rows_of(WHOLE + "1" * 9000)


# ---- Values ----


def test_marks_that_could_be_either():
    for cell, mark, value in ("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234):
        text = f"x;label\n5;a\n{cell};b\n"
        with pytest.raises(InputError, match=f"line 3: .*'{cell}'.* --decimal"):
            rows_of(text)
        assert rows_of(text, decimal=mark)[1][1] == {"x": value}


def test_identifiers_keep_their_digits():
    rows = rows_of("id,zip,label\n12345678901234567891,02134,a\n12345678901234567892,90210,b\n")
    assert rows[0][1] == {"id=12345678901234567891": 1, "zip=02134": 1}


@pytest.mark.parametrize(
    ("cells", "labels", "kind"),
    [
        (["yes", "no", "none", "?", "NA"], ["yes", "no", "none", None, None], "words"),
        (["EU", "NA"], ["EU", "NA"], "words"),
        (["+1", "01", "2.50"], ["+1", "+1", "2.50"], "numbers"),
        (["1,5", "***", "2,25"], ["1,5", None, "2,25"], "numbers"),
    ],
)
def test_labels(cells, labels, kind):
    reader, rows = read(write("x;label\n" + "".join(f"1;{cell}\n" for cell in cells)))
    assert [label for label, _ in rows] == labels
    assert (reader.columns[1].kind == "number") == (kind == "numbers")


def test_columns_by_name_and_position():
    text = '"a,b",a,b,c,1,label\n1,2,3,4,5,p\n'
    assert rows_of(text, ignore=["a,b"], categorical=["C,3"]) == [
        ("p", {"a": 2, "b=3": 1, "c=4": 1, "1": 5})
    ]
    assert rows_of(text, ignore=["name:1,position:1", 2, "b"]) == [("p", {"c": 4})]
    for options, message in (
        ({"ignore": ["1"]}, "name:1 or position:1"),
        ({"ignore": ["7"]}, "no column '7'; its columns are a,b, a, b"),
        ({"ignore": ["label"]}, "both --target and --ignore"),
        ({"weight": "a,c"}, "one column"),
    ):
        with pytest.raises(InputError, match=message):
            rows_of(text, **options)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (b"PAR1\x15 and so on", {}, "cannot be read as Parquet"),
        (gzip.compress(CLEAN.encode())[:-40], {}, "t.csv cannot be read"),
        ('[{"a": 1}]', {}, "JSON array"),
        ('{"a": [1, 2], "label": 1}', {}, "'a' holds lists .* --ignore"),
        ("w,x,label\n-1,1,a\n", {"weight": "w"}, "line 2: '-1', .* weight"),
        (CLEAN, {"date_format": "%Q"}, "--date-format"),
        (CLEAN, {"decimal": ";"}, "--decimal"),
        (CLEAN, {"quote": "ab"}, "--quote"),
        (CLEAN, {"skip_rows": -1}, "--skip-rows"),
        (("a," * 10_000 + "label\n") * 2, {}, "limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(content, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(content, **options)


@pytest.mark.parametrize(
    ("text", "alone", "with_target"),
    [
        ("1|2.5|red\n0|3.5|blue\n", None, None),
        ("1 | 2.5 | red\n0 | 3.5 | dark blue\n", None, None),
        ("id|note|y\n1|good film|a\n2|bad film|b\n", None, None),
        ("label|text\n1|good film\n0|bad film\n", None, None),
        ('1,"good | bad film"\n0,"so | so"\n', None, None),
        ('{"t": "a | b c"}\n', None, None),
        ("1|good film\n0|bad film\n", "vw", None),
        ("1 | a b\n-1 | c\n", "vw", None),
        ("1 |a x |b y\n-1 |a z |b y\n", "vw", "vw"),
        ("1 | price:.23 age:3\n0 2 'tag| price:.18\n", "vw", "vw"),
        ("1 1:2 3:4\n", "svmlight", "svmlight"),
    ],
)
def test_bars_in_tables_and_in_vowpal_wabbit_text(text, alone, with_target):
    source = Source(write(text, "data"))
    assert (text_format(source), text_format(source, True)) == (alone, with_target)
