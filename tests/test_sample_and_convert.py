import csv
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from file_helpers import command
from sklearn.datasets import load_svmlight_file
from table_helpers import as_csv, make_table, read, small_blocks, write  # noqa: F401

from hingeline.files import InputError, convert, sample, train
from hingeline.files.sampling import reservoir

pytestmark = pytest.mark.usefixtures("here")


def lines_of(path):
    return Path(path).read_text().splitlines()


def test_every_item_is_as_likely_in_every_place():
    batches = np.split(np.arange(40), [3, 4, 20, 31])
    drawn = np.array([reservoir(batches, np.concatenate, 4, seed)[0] for seed in range(2000)])
    for place in drawn.T:
        chi_square = ((np.bincount(place, minlength=40) - 50) ** 2 / 50).sum()
        assert chi_square < 80  # with 39 degrees of freedom, passed once in 10,000


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("suffix", "header", "line"), [("vw", [], "1 |a x{}"), ("csv", ["x;y"], "{},50;no")]
)
def test_samples_are_disjoint_seeded_and_spelt_as_they_were(suffix, header, line):
    lines = [line.format(i) for i in range(2000)]
    path = write("\n".join(header + lines), f"all.{suffix}")

    def drawn(seed):
        counts = sample(path, train="a", train_rows=300, test="b", test_rows=100, seed=seed)
        assert counts == {"rows": 2000, "train_rows": 300, "test_rows": 100}
        assert lines_of("a")[: len(header)] == lines_of("b")[: len(header)] == header
        return lines_of("a")[len(header) :] + lines_of("b")[len(header) :]

    first = drawn(1)
    assert len(set(first)) == 400 and set(first) < set(lines)
    assert 850 < np.mean([*map(lines.index, first)]) < 1150
    assert drawn(1) == first != drawn(2)
    before = lines_of("a")
    with pytest.raises(InputError, match="only 2,000"):
        sample(path, train="a", train_rows=2001)
    assert lines_of("a") == before

    assert sample(path, train="a", test="b", test_rows=100)["train_rows"] == 1900
    assert sorted(lines_of("a") + lines_of("b")) == sorted(2 * header + lines)
    with pytest.raises(InputError, match="need 2,001 rows"):
        sample(path, train="a", test="b", test_rows=2000)
    for options in {"train": "a"}, {"train": "a", "test": "b"}, {"train": "a", "test_rows": 5}:
        with pytest.raises(InputError, match="Give --train FILE with --train-rows"):
            sample(path, **options)


@pytest.mark.parametrize("name", ["s.csv.gz", "s.tsv", "s.jsonl", "s.parquet"])
def test_a_sample_of_everything_reads_the_same(name):
    rows = make_table()
    rows[3][4], rows[4][2] = 'a "quote"\nand a break', ""
    path = write("A title\n" + as_csv(rows, quoting=csv.QUOTE_ALL))
    sample(path, train=name, train_rows=60)
    sample(name, train="again", train_rows=60)
    for copy in name, "again":
        assert sorted(read(copy)[1], key=price) == sorted(read(path)[1], key=price)


def price(row):
    return row[1]["price"]


@pytest.mark.parametrize(
    "other", ["x,y\n3,c\n", "y,x\nc,3\n", "x;y\n3;c\n", "x,y,z\n3,c,0\n", '{"y": "c", "x": 3}\n']
)
def test_a_sample_of_several_tables_is_laid_out_as_the_first(other):
    paths = write('x,y\r\n1,"a,\r\n""b"\r\n2,', "first.csv"), write(other, "other")
    sample(paths, train="s", train_rows=3)
    header, *rows = csv.reader(Path("s").read_text().splitlines(True))
    assert (header, sorted(rows)) == (["x", "y"], [["1", 'a,\n"b'], ["2", ""], ["3", "c"]])


@pytest.mark.parametrize("call", [train, partial(sample, train="s", train_rows=1)])
def test_a_frame_is_not_taken_for_the_paths_in_its_header(call):
    frame = pytest.importorskip("pandas").DataFrame({write("1 |a x\n-1 |a y\n"): [1, 2]})
    with pytest.raises(InputError, match="not a DataFrame. Save it first"):
        call(frame)


def test_a_sample_counts_what_it_skips():
    Path("t.csv").write_bytes(b"x,y\n1,2\n8,\xe9\n3\n4,5\n6,7\n")
    assert sample("t.csv", test="s", test_rows=3, skip_bad_lines=True)["skipped_lines"] == 2
    assert sorted(lines_of("s")) == ["1,2", "4,5", "6,7", "x,y"]
    with pytest.raises(InputError, match="line 3: .* is not UTF-8"):
        sample("t.csv", test="s", test_rows=1)


TABLE = "7,a b,w,y\n1234567890.5,x|y:z,2,cat\n,q,1,dog\n-3,q,0.5,ant\n0,q,1,\n"
AS_VW = [
    "2 2 | %37:1234567890.5 a%20b=x%7Cy%3Az",
    "3 1 | 7_is_missing a%20b=q",
    "1 0.5 | %37:-3 a%20b=q",
    " | a%20b=q",
]


def test_vowpal_wabbit_text(capfd):
    status, out, err = command(capfd, f"convert {write(TABLE)} --target y --weight w")
    assert (status, out.splitlines()) == (0, AS_VW) and "1 is ant, 2 is cat, 3 is dog" in err


def test_vowpal_wabbit_reads_it():
    workspace = pytest.importorskip("vowpalwabbit").Workspace(oaa=3, quiet=True)
    examples = [workspace.parse(line) for line in AS_VW[:3]]
    assert [(e.get_multiclass_label(), e.get_multiclass_weight()) for e in examples] == [
        (2, 2),
        (3, 1),
        (1, 0.5),
    ]
    assert [example.num_features_in(" ") for example in examples] == [2, 2, 2]
    for example in examples:
        workspace.finish_example(example)


def test_a_model_fixes_columns_and_classes():
    model = train(write("x,c,y\n1,a,no\n2,b,yes\n3,c,maybe\n"), target="y", passes=1)
    test = write("Y,C,X\nyes.,c,5\nno,new,0.25\n", "test.csv")
    assert convert(test, "t.svm", model=model)["classes"] == {"maybe": 1, "no": 2, "yes": 3}
    assert lines_of("t.svm") == ["3 1:5 4:1", "2 1:0.25"]
    with pytest.raises(InputError, match="never seen the label 'other'"):
        convert(write("y,c,x\nother,a,1\n", "test.csv"), "t.svm", model=model)
    assert len(lines_of("t.svm")) == 2


def test_converted_files_train_as_well_as_the_table():
    paths = write(as_csv(make_table(500))), write(as_csv(make_table(500, 1)), "test.csv")
    model = train(paths[0], target="label", passes=5)
    for suffix in "vw", "svm":
        convert(paths[0], f"train.{suffix}", target="label")
        convert(paths[1], f"test.{suffix}", model=model)
        other = train(f"train.{suffix}", loss_function="hinge", passes=5)
        assert (
            other.evaluate(f"test.{suffix}")["accuracy"]
            > model.evaluate(paths[1])["accuracy"] - 0.04
        )
    X, y = load_svmlight_file("train.svm")
    assert X.shape[0] == 500 and set(y) == {-1, 1}


def test_quantities():
    convert(write("x;y\n1;1,5\n2;0\n3;7\n"), "t.vw", target="y", log_target=True)
    np.testing.assert_allclose(
        [float(line.split()[0]) for line in lines_of("t.vw")], np.log1p([1.5, 0, 7])
    )


def test_what_convert_refuses():
    for text, options, message in (
        (TABLE, {"weight": "w", "to": "svmlight"}, "no weights"),
        (TABLE, {"to": "svmlight"}, "no label"),
        (TABLE, {"to": "arff"}, "--to"),
        ("1 |a x:1\n", {}, "is vw text"),
    ):
        with pytest.raises(InputError, match=message):
            convert(write(text), "out", target="y", **options)
    assert not Path("out").exists()
