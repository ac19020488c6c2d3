"""Exported graphs, run by onnxruntime, against the models that they came from."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from export_helpers import CASES, NOT_LINEAR, fit_briefly, fitted, raw_data
from file_helpers import make_rows, write_rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hingeline
from hingeline import SGDClassifier, SGDRegressor, files

onnx, onnxruntime, skl2onnx = map(pytest.importorskip, ("onnx", "onnxruntime", "skl2onnx"))
to_onnx = importlib.import_module("hingeline.onnx").to_onnx


def run(graph, X):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    columns = [X[[name]].to_numpy() for name in X] if hasattr(X, "iloc") else [X]
    names = [entry.name for entry in graph.graph.input]
    return session.run(None, dict(zip(names, columns, strict=True)))


def both_sides(scores):
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def assert_same_answers(model, X, outputs, tolerance):
    expected = model.predict(X)
    if len(outputs) == 1:
        assert_allclose(outputs[0], expected.reshape(len(expected), -1), tolerance, tolerance)
    else:
        assert outputs[0].tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_every_linear_model_answers_alike(case, dtype):
    model, X = fitted(case, dtype)
    outputs = run(to_onnx(model, X, raw_scores=True, target_opset=13), X)
    assert outputs[-1].dtype == dtype
    # Several classes in float32 are scored in float32 by us, and in float64 by the graph.
    tolerance = 1e-6 if dtype == np.float32 else 1e-8
    assert_same_answers(model, X.astype(np.float64), outputs, tolerance)
    if len(outputs) == 2:
        scores = model.decision_function(X)
        scores = scores if case == "one-class" else both_sides(scores)
        intercept = model.offset_ if case == "one-class" else model.intercept_
        sizes = np.abs(X) @ np.abs(model.coef_).T + np.abs(intercept)
        assert (np.abs(outputs[1] - scores) <= tolerance * sizes).all()
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X.astype(np.float64))
        assert_allclose(run(to_onnx(model, X), X)[1], shares, tolerance, tolerance)


def test_float32_input_loses_nothing_to_cancellation():
    X, ys = raw_data(np.float32)
    model = hingeline.LinearSVC().fit(X, ys["binary"])
    scores, in_float32 = model.decision_function(X), X @ model.coef_[0].astype(np.float32)
    assert np.abs(in_float32 + np.float32(model.intercept_) - scores).max() > 1e-3
    assert_allclose(run(to_onnx(model, X), X)[1][:, 1], scores, 1e-6, 1e-8)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber", "multinomial"])
@pytest.mark.parametrize("n_lanes", [1, 3])
def test_extreme_and_tied_scores(loss, n_lanes):
    model = SGDClassifier(loss=loss)
    model.coef_, model.intercept_ = np.eye(3)[:n_lanes], np.zeros(n_lanes)
    model.classes_ = np.arange(max(n_lanes, 2))
    X = np.array([[0, 0, 0], [-900, -901, -905], [900, 901, 901], [-40, 0, 1], [-1, -1, -1.0]])
    labels, shares = run(to_onnx(model), X)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(shares, model.predict_proba(X), 1e-12, 1e-300)


def test_a_row_on_the_boundary_is_an_inlier():
    model = hingeline.SGDOneClassSVM()
    model.coef_, model.offset_, X = np.ones(1), np.ones(1), np.array([[0.0], [1], [2]])
    assert run(to_onnx(model), X)[0].tolist() == model.predict(X).tolist() == [-1, 1, 1]


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([3, 200], np.uint8),
        np.array([-(2**62), 2**40 + 1]),
        np.array([1, 2**63 + 1], np.uint64),
        np.array([-1, 2], np.float32),
        np.array([1.0, 1e30]),
        np.array(["", "größer 猫"]),
        np.array(["a", "b"], object),
    ],
    ids=str,
)
def test_labels_of_any_type(classes):
    X, ys = raw_data()
    model = fit_briefly("SGDClassifier", {}, X, classes[ys["labels"][:, 0]])
    assert run(to_onnx(model), X)[0].tolist() == model.predict(X).tolist()


def test_streamed_edited_and_sparse_weights():
    X, ys = raw_data()
    model = SGDRegressor(random_state=0).partial_fit(X, ys["target"])
    assert_same_answers(model, X, run(to_onnx(model), X), 1e-9)
    model.coef_[0] = 7
    assert_same_answers(model, X, run(to_onnx(model.sparsify()), X), 1e-9)
    assert run(to_onnx(model, dtype="float32"), X[:0].astype(np.float32))[0].shape == (0, 1)


@pytest.mark.parametrize("name", [name for name in hingeline.__all__ if name.endswith("CV")])
def test_a_search_exports_its_best_model(name):
    X, ys = raw_data()
    model = getattr(hingeline, name)(alphas=[0.1, 0.01], cv=2).fit(X, ys["classes"])
    assert_same_answers(model, X, run(to_onnx(model), X), 1e-8)
    assert_same_answers(model, X, run(skl2onnx.to_onnx(model, X), X), 1e-8)


def test_a_frame_is_matched_by_name():
    X, ys = raw_data()
    frame = pd.DataFrame(X, columns=["a b", *"cdefg"]).astype({"c": np.int64, "g": np.float32})
    model = fit_briefly("SGDRegressor", {}, frame, ys["target"])
    shuffled = frame.iloc[:, ::-1]
    assert_same_answers(model, frame, run(to_onnx(model, shuffled), shuffled), 1e-9)
    with pytest.raises(ValueError, match="lacks the columns .'g'"):
        to_onnx(model, frame.rename(columns={"g": "h"}))


# ---- skl2onnx ----


@pytest.fixture(scope="module")
def pipeline():
    X, ys = raw_data()
    X = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)
    model = SGDClassifier("log_loss", random_state=0)
    return make_pipeline(StandardScaler(), model).fit(X, ys["classes"].astype(str)), X


def test_a_pipeline_has_skl2onnx_s_usual_outputs(pipeline):
    model, X = pipeline
    labels, maps = run(skl2onnx.to_onnx(model, X), X)
    assert labels.tolist() == model.predict(X).tolist()
    assert_allclose(pd.DataFrame(maps)[model.classes_], model.predict_proba(X), atol=1e-5)
    assert_allclose(run(to_onnx(model, X), X)[1], model.predict_proba(X), atol=1e-5)
    scores = run(to_onnx(model, X, raw_scores=True), X)[1]
    assert_allclose(scores, model.decision_function(X), atol=1e-4)


def test_a_zipmap_follows_float64_too():
    model, X = fitted("log_loss-classes")
    maps = run(skl2onnx.to_onnx(model, X), X)[1]
    assert_allclose(pd.DataFrame(maps)[model.classes_], model.predict_proba(X), atol=1e-6)


def test_a_pipeline_over_text():
    texts, y = np.array(["good film", "bad film", "good day", "bad bad day"], object), [1, 0, 1, 0]
    # Words in lower case already, since the runtime's lowering depends on installed locales.
    model = make_pipeline(CountVectorizer(lowercase=False), hingeline.LinearSVC()).fit(texts, y)
    assert_allclose(
        run(to_onnx(model, texts), texts)[1][:, 1], model.decision_function(texts), 1e-6
    )
    with pytest.raises(ValueError, match="needs X"):
        to_onnx(model)


def test_skl2onnx_s_options(pipeline):
    model, X = pipeline

    def outputs(**options):
        return run(skl2onnx.to_onnx(model, X, options={SGDClassifier: options}), X)

    assert_allclose(np.transpose(outputs(zipmap="columns")[1:]), model.predict_proba(X), atol=1e-5)
    assert_array_equal(outputs(zipmap=False, nocl=True)[0], model.decision_function(X).argmax(1))
    assert outputs(zipmap=False, output_class_labels=True)[2].tolist() == model.classes_.tolist()
    scores = outputs(zipmap=False, raw_scores=True)[1]
    assert_allclose(scores, model.decision_function(X), atol=1e-4)


def test_inside_other_estimators(pipeline):
    X, y = pipeline[1], raw_data()[1]["binary"]
    search = GridSearchCV(SGDClassifier("log_loss", random_state=0), {"alpha": [0.1, 0.01]}, cv=2)
    for model in search, CalibratedClassifierCV(hingeline.LinearSVC(), cv=2):
        labels, shares = run(to_onnx(model.fit(X, y), X), X)
        assert labels.tolist() == model.predict(X).tolist()
        assert_allclose(shares, model.predict_proba(X), atol=1e-5)
    for model in search, make_pipeline(StandardScaler(), search).fit(X, y):
        scores = run(to_onnx(model, X, raw_scores=True), X)[1]
        assert_allclose(scores[:, 1], model.decision_function(X), atol=1e-4)


def test_a_pipeline_over_a_mixed_frame():
    X, ys = raw_data(np.float32)
    frame = pd.DataFrame({"size": X[:, 0], "word": ys["binary"].astype(object)})
    columns = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")
    model = make_pipeline(columns, SGDRegressor(random_state=0)).fit(frame, ys["target"])
    assert_same_answers(model, frame, run(to_onnx(model, frame), frame), 1e-6)


# ---- Refusals ----


@pytest.mark.parametrize("name", NOT_LINEAR)
def test_what_is_not_linear_is_refused_by_name(name):
    X, ys = raw_data()
    model = fit_briefly("SGDClassifier", NOT_LINEAR[name], X, ys["binary"])
    with pytest.raises(ValueError, match=f"SGDClassifier cannot be exported to ONNX: with {name}"):
        to_onnx(model)


@pytest.mark.parametrize("name", ["SVC", "SVR", "LocalSVC", "Nystroem", "RBFSampler"])
def test_other_classes_are_refused_by_name(name, pipeline):
    X = pipeline[1]
    model = make_pipeline(StandardScaler(), getattr(hingeline, name)()).fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match=f"^{name} cannot be exported"):
        to_onnx(model)


def test_bad_requests():
    model, X = fitted("regressor")
    with pytest.raises(NotFittedError):
        to_onnx(SGDClassifier())
    with pytest.raises(ValueError, match="has 5 columns, but SGDRegressor needs 6"):
        to_onnx(model, X[:, 1:])
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(model, dtype=int)
    with pytest.raises(ValueError, match="must be a matrix"):
        to_onnx(model, X[0])
    with pytest.raises(ValueError, match="at least 13"):
        to_onnx(model, target_opset=12)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    monkeypatch.delitem(sys.modules, "hingeline.onnx")
    with pytest.raises(ImportError, match=r"pip install .*\[onnx\]"):
        importlib.import_module("hingeline.onnx")


# ---- Models of files ----


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("two", {}),
        ("two", {"oaa": 2, "loss_function": "logistic"}),
        ("two", {"loss_function": "squared", "binary": True}),
        ("two", {"loss_function": "poisson", "binary": True}),
        ("halves", {"exact": True}),
        ("three", {"loss_function": "multinomial"}),
        ("lists", {"loss_function": "logistic"}),
        ("target", {}),
        ("target", {"log_target": True}),
        ("target", {"loss_function": "poisson"}),
    ],
    ids=str,
)
def test_models_of_svmlight_files(tmp_path, labels, options):
    X, y = make_rows(300, {"target": 0, "three": 3}.get(labels, 2))
    y = {"halves": y / 2, "lists": np.where(y == 1, "1,7", "3")}.get(labels, y)
    X = X.multiply(np.arange(30) % 7 != 1).tocsr()  # some columns never occur, such as the last
    model = files.train(write_rows(tmp_path / "a.svm", X, y), **options)
    X = make_rows(200, seed=1)[0].toarray()
    outputs = run(to_onnx(model, X), X)
    assert_same_answers(model, X, outputs, 1e-9)
    assert_array_equal(run(to_onnx(model), X[:, :29])[-1], outputs[-1])
    if options.get("loss_function") in ("logistic", "multinomial"):
        assert_allclose(outputs[1], model.predict_proba(X), 1e-9)
    if len(outputs) == 2:
        scores = run(to_onnx(model, X, raw_scores=True), X)[1]
        assert_allclose(scores, both_sides(model.decision_function(X)), 1e-9, 1e-12)


def test_svmlight_indices_from_zero(tmp_path):
    X, y = make_rows(300, 0)
    hingeline.dump_svmlight_file(X, y, tmp_path / "a.svm", zero_based=True)
    model = files.train(tmp_path / "a.svm", passes=1)
    assert_same_answers(model, X, run(to_onnx(model), X.toarray()), 1e-9)


@pytest.mark.parametrize("task", ["binary", "classes", "target"])
def test_models_of_numeric_tables(tmp_path, task):
    X, ys = raw_data()
    X[::7, 0], X[::5, 1] = np.nan, -999
    frame = pd.DataFrame(X, columns=[*"abcdef"]).assign(same=3.0, late=X[:, 2], skipped=1)
    frame.assign(late=np.nan, y=ys[task]).to_csv(tmp_path / "1.csv", index=False)
    frame.assign(y=ys[task]).to_csv(tmp_path / "2.csv", index=False)
    model = files.train(tmp_path / "?.csv", target="y", missing=["-999"], ignore=["skipped"])
    frame.iloc[::3, [2, 7]] = np.nan
    outputs = run(to_onnx(model), frame.drop(columns="skipped").to_numpy())
    assert_same_answers(model, frame, outputs, 1e-6)
    scores = model.decision_function(frame)
    assert_allclose(outputs[-1][:, -1], scores.reshape(300, -1)[:, -1], 1e-6, 1e-5)
    shuffled = frame.iloc[:, ::-1]
    assert_array_equal(run(to_onnx(model, shuffled), shuffled)[-1], outputs[-1])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.vw", {}, "hashes"),
        ("a.svm", {"bits": 3}, "folds svmlight indices into 3 bits"),
        ("a.svm", {"nn": 2}, "--nn"),
        ("a.svm", {"quadratic": ["::"]}, "--quadratic|-q"),
        ("a.csv", {"target": "y"}, r"'word' \(category\)"),
    ],
)
def test_other_models_of_files_are_refused(tmp_path, name, options, cause):
    X, y = make_rows(100)
    pd.DataFrame({"y": y, "n": y * 0.5, "word": ["a", "b"] * 50}).to_csv(tmp_path / "a.csv")
    if name != "a.csv":
        write_rows(tmp_path / name, X, y)
    with pytest.raises(ValueError, match=f"cannot be exported to ONNX: .*({cause})"):
        to_onnx(files.train(tmp_path / name, passes=1, **options))
