"""Models that were trained on tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_helpers import NAMES, as_csv, make_table, write

import hingeline
from hingeline.features import columns
from hingeline.files import InputError, train

pytestmark = pytest.mark.usefixtures("here")
TABLE = make_table(400)


@pytest.fixture
def model(here):
    train(write(as_csv(TABLE)), target="label", passes=3, save_to="m")
    return hingeline.load("m")


def test_files_and_frames_give_the_same_scores(model):
    scores, frame = model.decision_function("t.csv"), pd.read_csv("t.csv")
    typed = frame.astype({"day": "datetime64[ns]", "city": "category", "size": object})
    for data in (
        frame[NAMES[-2::-1]].rename(columns=str.upper).assign(extra=[[1]] * 400),
        typed.assign(city=frame["city"].str.upper()),
        typed,
        pl.read_csv("t.csv", try_parse_dates=True).cast({"city": pl.Categorical}),
        pa.concat_tables([pa.table(frame[:7]), pa.table(frame[7:])]),
        write(as_csv(TABLE, None), "headerless"),
        write(as_csv([row[:-1] for row in TABLE], None), "unlabelled"),
        pd.read_csv("unlabelled", header=None),
    ):
        np.testing.assert_array_equal(model.decision_function(data), scores)
    assert model.decision_function(write(as_csv([TABLE[0][:-1]], None), "one")) == scores[0]
    assert model.evaluate(frame) == model.evaluate("t.csv")
    assert model.evaluate(write(as_csv(make_table(400, 1)), "new"))["accuracy"] > 0.85
    assert len(model.predict(frame[:0])) == len(model.predict(write(as_csv([]), "none"))) == 0


def test_what_cannot_be_matched(model):
    frame = pd.read_csv("t.csv")
    for data, message in (
        (frame.drop(columns="size"), "lacks the column 'size'"),
        (write(as_csv([row[:3] for row in TABLE], None), "short"), "3 columns, .* needs 6, or 5"),
        (frame.assign(size="large"), "row 1: 'large', in the column 'size'"),
        (frame.assign(size=[[1]] * 400), "'size' holds list"),
        (np.zeros((2, 5)), "not a ndarray"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(data)


def test_units_and_offsets_do_not_matter():
    frame, scores = pd.DataFrame(TABLE, columns=NAMES), []
    for factor, offset in (1, 0), (1e-9, 0), (1e200, 0), (1, 1e9):
        frame.assign(size=frame["size"].astype(float) * factor + offset).to_csv(
            "t.csv", index=False
        )
        scores.append(train("t.csv", target="label", l2=0.01, passes=2).decision_function("t.csv"))
    np.testing.assert_allclose(scores[1:], scores[:1] * 3, atol=1e-4)


def test_one_column_of_text_to_predict():
    rows = [["spam", "win, win a big prize now"], ["ham", "see you at the usual place"]] * 20
    for names in None, ["kind", "message"]:
        model = train(write(as_csv(rows, names)), target=1, passes=2)
        for lines in ["a prize", "see you"], ["a prize, and now", "see you at home"]:
            text = "\n".join([names[1]] + lines if names else lines)
            assert model.predict(write(text, "new")).tolist() == ["spam", "ham"]


def test_missing_values_and_their_spellings_are_remembered():
    rows = [[-200, "NA", "gap"], [1, "a", "ok"], [2, "b", "ok"]] * 20
    model = train(write(as_csv(rows, ["x", "c", "y"])), target="y", missing=["-200"], passes=2)
    assert "x is missing" in dict(model.inspect()["top_weights"]["ok"])
    frame = pd.read_csv("t.csv", na_values=[-200])
    np.testing.assert_array_equal(model.decision_function(frame), model.decision_function("t.csv"))


def test_values_beyond_the_dictionary_are_hashed(monkeypatch):
    monkeypatch.setattr(columns, "MOST_VALUES", 5)
    path = write(as_csv([[f"v{i % 40}", "ab"[i % 40 % 3 > 0]] for i in range(400)], ["c", "y"]))
    model = train(path, target="y", passes=5)
    assert model.evaluate(path)["accuracy"] == 1
    report = model.inspect(top=40)
    assert report["hash"]["used"] == 35
    assert {name for name, _ in report["top_weights"]["b"]} == {f"c=v{i}" for i in range(40)}


@pytest.mark.parametrize("most_values", [1, 100])
def test_letter_case_makes_no_new_category_unless_asked(monkeypatch, most_values):
    monkeypatch.setattr(columns, "MOST_VALUES", most_values)
    cities = ["Paris", "Oslo", "PARIS", "oslo."] * 20
    clean = write(as_csv([["Paris", "p"], ["Oslo", "o"]] * 40, ["c", "y"]), "clean")
    mixed = write(as_csv([[city, city[0].lower()] for city in cities], ["c", "y"]), "mixed")
    expected = train(clean, target="y", passes=2)
    train(mixed, target="y", passes=2, save_to="m")
    model = hingeline.load("m")
    assert "'Paris' and 'PARIS' in c" in " ".join(model.inspect()["input"])
    for got, wanted in (model, expected), (train(mixed, model=model), train(clean, model=expected)):
        np.testing.assert_array_equal(got.decision_function(mixed), wanted.decision_function(clean))

    codes = write(as_csv([["m", "milli"], ["M", "mega"]] * 20, ["prefix", "y"]))
    assert train(codes, target="y", case_sensitive="prefix").evaluate(codes)["accuracy"] == 1


def test_a_model_from_before_caseless_categories_keeps_them_apart():
    codes = write(as_csv([["m", "milli"], ["M", "mega"]] * 20, ["prefix", "y"]))
    model = train(codes, target="y", case_sensitive="prefix")
    del model.reader_state["features"]["case_sensitive"]
    for column in model.reader_state["columns"]:
        del column["caseless"], column["twins"]
    assert model.evaluate(codes)["accuracy"] == 1
    assert train(codes, model=model).evaluate(codes)["accuracy"] == 1


def test_labels_that_differ_in_their_unicode_form_are_questioned():
    rows = [[1, "caf\u00e9"], [2, "tea"], [1, "cafe\u0301"]]
    with pytest.raises(InputError, match="one label or two"):
        train(write(as_csv(rows, ["x", "y"])), target="y")


def test_runs_of_words_and_weights():
    rows = [["a b", 1, "p"], ["b a", 1, "q"], ["a b", 0, "q"], ["a b", 0, "q"]] * 20
    path, options = write(as_csv(rows, ["t", "w", "y"])), {"text": "t", "weight": "w"}
    model = train(path, target="y", ngram=2, passes=5, **options)
    assert model.predict(pd.DataFrame({"t": ["A, b", "b a"]})).tolist() == ["p", "q"]
    assert {name for name, _ in model.inspect(top=2)["top_weights"]["q"]} == {"t^a b", "t^b a"}


def test_training_goes_on_and_the_cache_keeps_the_columns(model):
    more = write(as_csv([[row[0], "Oslo", *row[2:]] for row in TABLE]), "more.csv")
    later = train(more, model=model)
    assert "city (4)" in str(later.inspect()["input"]) and "city (3)" in str(
        model.inspect()["input"]
    )
    first, second = (train("t.csv", target="label", cache=True, passes=1) for _ in range(2))
    np.testing.assert_array_equal(first.decision_function(more), second.decision_function(more))


# ---- Published files ----


def test_adult(data_file):
    figures = train(data_file("adult.data.gz"), target="15").evaluate(data_file("adult.test.gz"))
    assert figures["rows"] == 16_281 and figures["accuracy"] >= 0.85


@pytest.mark.parametrize(("quadratic", "rmse", "rmsle"), [((), 110, 0.70), ("::", 70, 0.45)])
def test_bike_sharing(data_file, quadratic, rmse, rmsle):
    frame = pd.read_csv(data_file("bike-hour.csv.gz"))
    frame[:16_000].to_csv("t.csv", index=False)
    figures = train(
        "t.csv",
        target="cnt",
        log_target=True,
        categorical="holiday,hr,mnth,season,weathersit,weekday,workingday,yr",
        ignore="instant,dteday,casual,registered",
        quadratic=quadratic,
    ).evaluate(frame[16_000:])
    assert figures["rmse"] <= rmse and figures["rmsle"] <= rmsle


def test_reviews_sorted_by_label(data_file):
    frame = pd.read_csv(data_file("movie_reviews_imdb_rt.csv.gz"), nrows=25_000)
    held_out, rest = frame[::5], frame.drop(frame.index[::5])
    accuracies = []
    for rows in rest, rest.sample(frac=1, random_state=0):
        rows.to_parquet("t.parquet", index=False)
        accuracies.append(train("t.parquet", target="label").evaluate(held_out)["accuracy"])
    assert accuracies[0] >= max(accuracies[1] - 0.005, 0.88)


@pytest.mark.parametrize(
    ("name", "target", "n_rows", "n_classes", "kinds"),
    [
        ("messy-AirQualityUCI.csv", "C6H6(GT)", 9357, 0, {"date": 1, "time": 1, "number": 12}),
        ("messy-bank-additional-full.csv", "y", 41_188, 2, {"number": 10, "category": 10}),
        ("messy-gistemp.csv", "J-D", 139, 0, {"number": 18}),
        ("messy-worldbank-population.csv", "2016", 264, 0, {"number": 56, "category": 4}),
        ("boston-housing.data", 14, 506, 0, {"number": 13}),
        ("SMSSpamCollection.tsv", 1, 5574, 2, {"text": 1}),
        ("ag_news-test.csv", 1, 7600, 4, {"text": 2}),
        ("20newsgroups-test.tab", 1, 7528, 20, {"text": 1}),
        ("letter-recognition.csv", 1, 20_000, 26, {"number": 16}),
        ("mammography.csv", 7, 11_183, 2, {"number": 6}),
    ],
)
def test_published_files(data_file, name, target, n_rows, n_classes, kinds):
    model = train(data_file(name + ".gz"), target=target, passes=1)
    found = [
        c["kind"] for c in model.reader_state["columns"] if c["role"] == "feature" and c["kind"]
    ]
    assert {kind: found.count(kind) for kind in found} == kinds
    assert (model.summary["rows"], len(model.classes_)) == (n_rows, n_classes)
