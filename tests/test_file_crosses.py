"""`-q` and `--cubic`."""

from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pytest
from file_helpers import assert_same_model, command, make_rows, write_rows
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures

import hingeline
from hingeline.files import exact, steps, train
from hingeline.files.crossing import Crosses
from hingeline.files.run import Run
from hingeline.io.errors import InputError
from hingeline.io.rows import Rows

pytestmark = pytest.mark.usefixtures("here")


def weights_by_name(model, *paths):
    model.write_weights("weights", paths)
    with open("weights") as lines:
        return {line.split(":")[0]: float(line.split(":")[2]) for line in lines}


def products(path, n_rows=3000):
    X, _ = make_rows(n_rows, n_features=6)
    y = (X[:, [0]] * X[:, [1]] - X[:, [2]] * X[:, [2]]).toarray().ravel().round(5) + 0.5
    return write_rows(path, X, y), X, y


def one_row(keys, values, dtype="f4"):
    indptr = np.array([0, len(keys)], np.int32)
    return Rows(indptr, np.array(keys, np.int32), np.array(values, dtype), np.zeros(1))


@given(
    dtype=st.sampled_from(["f4", "f8"]),
    groups=st.lists(st.integers(0, 2), max_size=12),
    crosses=st.lists(st.lists(st.sampled_from([1, 2, None]), min_size=2, max_size=3), min_size=1),
)
def test_hashed_crosses_are_the_products(cpu_path, dtype, groups, crosses):
    values = np.random.default_rng(0).uniform(1, 2, len(groups))
    keys = [group << 29 | key for key, group in enumerate(groups)]
    wanted = {(key,) for key in range(len(groups))}
    for cross in crosses:
        choices = ([k for k, g in enumerate(groups) if f in (g, None)] for f in cross)
        wanted |= {tuple(sorted(choice)) for choice in product(*choices)}
    expand, row = Crosses(tuple(map(tuple, crosses)), 2, 29), one_row(keys, values, dtype)
    crossed = expand(row)
    origins = expand.origins(row, crossed.indices)
    factors = [tuple(sorted(origins[key])) for key in crossed.indices.tolist()]
    assert sorted(factors) == sorted(wanted)
    assert_allclose(crossed.data, [prod(values[[*f]]) for f in factors], 1e-6)
    backwards = expand(one_row(keys[::-1], values[::-1], dtype))
    assert sorted(backwards.indices) == sorted(crossed.indices)


def test_products_of_small_keys_collide_only_by_chance():
    crossed = Crosses(((None, None),), 0, 30)(one_row(range(200), np.ones(200)))
    assert len(crossed.indices) >= 200 + 200 * 201 // 2 - 2


def test_the_hash_that_saved_models_depend_on():
    crosses = Crosses(((None, None), (None, None, None)), 0, 18)
    keys = crosses(one_row([3, 70], [1, 1])).indices.tolist()
    assert keys == [3, 70, 221972, 212461, 54684, 8589, 187534, 36070, 133735]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-q ab", "a^x*b^z a^y*b^z"),
        ("-q ab -q ba", "a^x*b^z a^y*b^z"),
        ("-q aa", "a^x*a^x a^x*a^y a^y*a^y"),
        ("-q b:", "a^x*b^z a^y*b^z b^z*b^z b^z*w"),
        ("-q :: --ignore a", "b^z*b^z b^z*w w*w"),
        ("--cubic aba", "a^x*a^x*b^z a^x*a^y*b^z a^y*a^y*b^z"),
    ],
)
def test_namespaces(here, capfd, options, expected):
    (here / "d.vw").write_text("1 |a x:2 |b z:3 |a y | w\n0 |a y x:2 |b z:3 | w\n" * 3 + "5 |\n")
    assert command(capfd, f"train d.vw {options} --invert_hash w")[0] == 0
    names = [line.split(":")[0] for line in (here / "w").read_text().splitlines()]
    assert sorted(name for name in names if "*" in name) == expected.split()


@pytest.mark.parametrize(("name", "square"), [("d.vw", "n^x2*n^x2"), ("d.svm", "3*3")])
def test_a_saved_model_predicts_and_knows_its_names(here, name, square):
    path, X, y = products(here / name)
    train(path, quadratic="::", passes=3, save_to="m")
    model = hingeline.load("m")
    assert model.evaluate(path)["rmse"] < 0.05 * y.std()
    assert dict(model.inspect(top=2)["top_weights"]["target"])[square] == pytest.approx(-1, 0.05)
    if name == "d.svm":
        assert_allclose(model.predict(X), model.predict(path))


def test_names_and_weights_give_the_scores_even_when_centred(here):
    random = np.random.default_rng(0)
    X = random.normal([1000, 50, 0], [10, 5, 1], (2000, 3)).round(1) * (
        random.random((2000, 3)) > [0, 0.05, 0]
    )
    lines = ("".join(f" {n}:{v}" for n, v in zip("abc", row, strict=True) if v) for row in X)
    y = X.prod(axis=1)
    (here / "d.vw").write_text("".join(f"{t} |{x}\n" for t, x in zip(y, lines, strict=True)))
    model = train("d.vw", cubic=":::", passes=3)
    weights, columns = weights_by_name(model, "d.vw"), dict(zip("abc", X.T, strict=True))
    assert "(a-1000)" in weights and "c" in weights
    scores = sum(w * eval(name, columns | {"Constant": 1}) for name, w in weights.items())
    assert_allclose(model.predict("d.vw"), scores, atol=1e-4 * y.std())
    assert model.evaluate("d.vw")["rmse"] < 0.02 * y.std()
    assert "a" in weights_by_name(train("d.vw", cubic=":::", noconstant=True), "d.vw")


def test_pieces_change_nothing_and_the_cache_is_not_crossed(here, monkeypatch):
    path, _, _ = products(here / "d.vw")
    options = {"quadratic": "nn", "passes": 2, "holdout_period": 5}
    whole = train(path, cache_file="crossed", predictions="p", **options)
    train(path, cache_file="plain")
    assert (here / "crossed").stat().st_size < (here / "plain").stat().st_size + 100
    monkeypatch.setattr(steps, "CROSSES_AT_ONCE", 500)
    assert_same_model(train(path, cache_file="crossed", **options), whole)
    assert_same_model(train(path, predictions="q", **options), whole)
    assert (here / "p").read_text() == (here / "q").read_text()


def test_resuming_and_going_on(here, small_buffers, monkeypatch):
    path, _, _ = products(here / "d.vw")
    options = {"quadratic": "n:", "passes": 2, "checkpoint": "c", "checkpoint_every": 500}
    whole, save = train(path, **options), Run.checkpoint

    def interrupt(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "checkpoint", interrupt)
        train(path, **options)
    assert_same_model(train(path, resume=True, **options), whole)
    assert train(path, model=whole).evaluate(path)["rmse"] < whole.evaluate(path)["rmse"]
    with pytest.raises(InputError, match="differs"):
        train(path, model=whole, quadratic="nn")


@pytest.mark.parametrize("in_blocks", [False, True])
def test_exact(here, request, monkeypatch, in_blocks):
    if in_blocks:
        request.getfixturevalue("small_buffers")
        monkeypatch.setattr(exact, "_CROSSES_IN_A_BLOCK", 2000)
    X, _ = make_rows(1500, n_features=5)
    Z = PolynomialFeatures(include_bias=False).fit_transform(X)
    y = np.where(Z @ np.cos(np.arange(20)) + np.sin(np.arange(1500)) > 0, 1, -1)
    ours = train(write_rows(here / "x.svm", X, y), quadratic="::", exact=True)
    plain = train(write_rows(here / "z.svm", Z, y), exact=True)
    assert ours.summary["objective"] == pytest.approx(plain.summary["objective"], 1e-3)


@pytest.fixture
def frame(here):
    random = np.random.default_rng(0)
    kinds = {"colour": ["red", "blue"], "note": ["good one", "bad one"], "spare": ["u", "v"]}
    frame = pd.DataFrame({name: random.choice(values, 600) for name, values in kinds.items()})
    frame["size"] = random.normal(100, 5, 600).round(2)
    frame["y"] = np.where((frame.colour == "red") == (frame.note == "good one"), "yes", "no")
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize("cross", [["colour,note"], ["1, NOTE", "colour,size"], ["note,:"], ["::"]])
def test_table_columns(frame, cross):
    train("t.csv", target="y", text="note", quadratic=cross, save_to="m")
    model = hingeline.load("m")
    assert_array_equal(model.predict(frame[frame.columns[::-1]]), frame.y)
    top = [name for name, _ in model.inspect(top=4)["top_weights"]["yes"]]
    assert set(top) == {f"colour={c}*note^{w}" for c in ("red", "blue") for w in ("good", "bad")}
    names = weights_by_name(model, "t.csv")
    assert ("note^good*spare=u" in names) == (":" in cross[0])
    assert not any("#" in name for name in names)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d.vw -q abc", "-q takes 2 initials of namespaces, as in -q ab"),
        ("d.vw -q ab -b 30", "-b can be at most 29"),
        ("d.svm --cubic abc", "only the wildcard for svmlight files, as in --cubic :::"),
        ("t.csv --target y -q colour", "as in -q a,b"),
        ("t.csv --target y -q colour,hue", "has no column 'hue'"),
        ("t.csv --target y -q colour,y", "'y' is no feature"),
        ("huge.vw -q ::", "beyond 3.4e38"),
        ("long.vw --cubic :::", "A row of 600 features has 36,180,800 with its crosses"),
    ],
)
def test_refusals(here, frame, capfd, line, message):
    products(here / "d.vw", 10), products(here / "d.svm", 10)
    (here / "huge.vw").write_text("1 | a:1e30\n")
    (here / "long.vw").write_text("1 | " + " ".join(map(str, range(600))) + "\n")
    status, _, errors = command(capfd, f"train {line} -f m")
    assert status and message in errors and not (here / "m").exists()


def test_a_matrix_has_no_namespaces(here):
    path, X, _ = products(here / "d.vw", 50)
    with pytest.raises(InputError, match="crosses namespaces"):
        train(path, quadratic="nn").predict(X)
