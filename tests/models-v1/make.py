"""Models of format 1, which every later release must open: `python tests/models-v1/make.py`.

Each case has NAME.model, and NAME.json with what was observed of the model before it was saved.
Only missing cases are written. Never replace one: add another.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold

import hingeline
from hingeline.files import train

HERE = Path(__file__).parent

# By formula, since a generator's stream may change with NumPy.
_i, _j = np.ogrid[1:61, 1:7]
X = ((_i * _i * _j * 37 + _i * _j * _j * 11) % 101 / 50 - 1) * ((_i + _j) % 3 > 0) + 2 * (_j == 1)
WIDE = sparse.csr_array((X.ravel(), np.tile(_j[0] * 2000, 60), np.arange(61) * 6), (60, 1 << 14))
TABLE = pd.DataFrame(X, columns=list("abcdef"))
Y = X @ [1, -2, 0, 1, 0.5, 0]
GRADES = np.digitize(Y, [1.5, 2.5])
WORDS = np.array(["low", "middling", "high"], object)[GRADES]
SCHEDULE = {"learning_rate": "invscaling", "eta0": 0.05, "tol": None, "max_iter": 3}


def estimator(name, X, y, streamed=False, sparsified=False, **parameters):
    def build():
        model = getattr(hingeline, name)(**{"random_state": 0} | parameters)
        if streamed:
            classes = {"classes": np.unique(y)} if name == "SGDClassifier" else {}
            return model.partial_fit(X[:40], y[:40], **classes)
        model.fit(X[:40], y[:40])
        return model.sparsify() if sparsified else model

    def observe(model):
        score = getattr(model, "decision_function", model.predict)
        seen = {"predictions": model.predict(X[-8:]), "scores": score(X[-8:])}
        if hasattr(model, "partial_fit"):
            model.partial_fit(X[40:], y[40:])
            seen["resumed scores"] = score(X[-8:])
        return seen

    return build, observe


# By name: a function that builds the model, and one from the model to named arrays.
ESTIMATORS = {
    "dual-svc": estimator("LinearSVC", TABLE, WORDS, class_weight={"low": np.float32(2)}),
    "dual-svr": estimator("LinearSVR", X, Y, fit_intercept=False),
    "dual-wide": estimator("SGDClassifier", WIDE, GRADES > 0),
    "dual-one-class": estimator("SGDOneClassSVM", X, Y),
    "adaptive-balanced": estimator("SGDClassifier", X, GRADES, True, class_weight="balanced"),
    "adaptive-targets": estimator("SGDRegressor", WIDE, np.c_[Y, GRADES], True, penalty="l1"),
    "adaptive-unpenalised": estimator("SGDClassifier", X, GRADES, True, penalty=None),
    "adaptive-ranker": estimator("SGDRanker", X, GRADES),
    "scheduled-averaged": estimator(
        "SGDRegressor", X, Y, average=10, random_state=np.random.RandomState(0), **SCHEDULE
    ),
    "scheduled-stream": estimator(
        "SGDClassifier", WIDE, WORDS.astype(str), True, penalty="elasticnet", **SCHEDULE
    ),
    "scheduled-rates": estimator("SGDRegressor", X, Y, True, learning_rate=[0.1, 0.01, 0.05]),
    "scheduled-labels": estimator("Perceptron", X, np.c_[Y > 2, GRADES == 1], sparsified=True),
    "scheduled-aggressive": estimator("PassiveAggressiveRegressor", X.astype(np.float32), Y),
}


def kernel(name, y, **parameters):
    def observe(model):
        return {"scores": getattr(model, "decision_function", model.predict)(X[-8:])}

    return lambda: getattr(hingeline, name)(**parameters).fit(X[:40], y[:40]), observe


def from_file(name, lines, **options):
    """A model of `hingeline.files.train`. A table's first line is its header."""
    header, lines = (lines[:1], lines[1:]) if "target" in options else ([], lines)

    def with_file(rows, use):
        with TemporaryDirectory() as folder:
            Path(folder, name).write_text("\n".join(header + rows))
            return use(Path(folder, name))

    def observe(model):
        resumed = with_file(lines[40:], lambda path: train(path, model=model, shuffle=False))
        return {
            "predictions": with_file(lines[-8:], model.predict),
            "scores": with_file(lines[-8:], model.decision_function),
            "resumed scores": with_file(lines[-8:], resumed.decision_function),
        }

    return lambda: with_file(lines[:40], lambda path: train(path, **options)), observe


ESTIMATORS |= {
    "kernel-svc": kernel("SVC", WORDS, probability=True, random_state=0),
    "hidden-layer": estimator("SGDClassifier", X, GRADES, True, hidden_units=3, dropout=0.5),
    "crossed": estimator("SGDRegressor", X, Y, interactions=2),
    "searched": estimator(
        "SGDClassifierCV",
        TABLE,
        WORDS,
        alphas=3,
        losses=["log_loss", "huber"],
        epsilons=[0.5],
        cv=KFold(3, shuffle=True, random_state=0),
    ),
    "kernel-svr": kernel("SVR", Y, kernel="poly"),
    "kernel-local": kernel("LocalSVC", GRADES, cell_size=20, random_state=0),
    "mapped-nystroem": estimator(
        "SGDRegressor", X, Y, feature_map=hingeline.Nystroem(n_components=8)
    ),
    "mapped-fourier": estimator(
        "SGDClassifier", X, GRADES, feature_map=hingeline.RBFSampler(n_components=8)
    ),
}
_ENTRIES = [" ".join(f"{j + 1}:{x:.2f}" for j, x in enumerate(row) if x) for row in X]
SVMLIGHT = [f"{grade} {entries}" for grade, entries in zip(GRADES, _ENTRIES, strict=True)]
VW = [f"{Y[i]:.3f} 2 |a {_ENTRIES[i]} |b w{i % 5} {WORDS[i]}" for i in range(60)]
CSV = ["size,kind,day,remark,grade"] + [
    f"{round(X[i, 1], 2) or ''},k{i % 4},2020-{i % 12 + 1:02}-{i % 28 + 1:02},"
    f"it is {WORDS[i]} {i},{WORDS[i]}"
    for i in range(60)
]
FILE_MODELS = {
    "file-svmlight": from_file("a.svm", SVMLIGHT, loss_function="multinomial", l2=0.01),
    "file-vw": from_file("a.vw", VW, ngram=2, bits=24),
    "file-table": from_file("a.csv", CSV, target="grade", text="remark"),
    "file-exact": from_file("a.svm", SVMLIGHT, exact=True),
    "file-machine": from_file("a.svm", SVMLIGHT, ksvm=True, kernel="rbf"),
    "file-layer": from_file("a.vw", VW, nn=3),
    "file-crossed": from_file("a.vw", VW, quadratic="ab", cubic="aaa"),
    "file-crossed-table": from_file("a.csv", CSV, target="grade", quadratic="size,kind"),
    "file-fourier": from_file("a.svm", SVMLIGHT, feature_map="rbf", components=8),
    "file-nystroem": from_file("a.vw", VW, feature_map="nystroem", components=8),
}
CASES = ESTIMATORS | FILE_MODELS

if __name__ == "__main__":
    for name, (build, observe) in CASES.items():
        if not (HERE / f"{name}.model").exists():
            hingeline.save(model := build(), HERE / f"{name}.model")
            seen = {key: np.asarray(value).tolist() for key, value in observe(model).items()}
            (HERE / f"{name}.json").write_text(json.dumps(seen) + "\n")
