"""Models of format 1, which every later release must open: `python tests/models-v1/make.py`.

Each case has NAME.model, and NAME.json with what was observed of the model before it was saved.
Only missing cases are written. Never replace one: add another.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import hingeline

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
    "adaptive-ranker": estimator("SGDRanker", X, GRADES),
    "scheduled-averaged": estimator(
        "SGDRegressor", X, Y, average=10, random_state=np.random.RandomState(0), **SCHEDULE
    ),
    "scheduled-stream": estimator(
        "SGDClassifier", WIDE, WORDS.astype(str), True, penalty="elasticnet", **SCHEDULE
    ),
    "scheduled-labels": estimator("Perceptron", X, np.c_[Y > 2, GRADES == 1], sparsified=True),
    "scheduled-aggressive": estimator("PassiveAggressiveRegressor", X.astype(np.float32), Y),
}
FILE_MODELS = {}  # those of `hingeline.files.train`, in the same form
CASES = ESTIMATORS | FILE_MODELS

if __name__ == "__main__":
    for name, (build, observe) in CASES.items():
        if not (HERE / f"{name}.model").exists():
            hingeline.save(model := build(), HERE / f"{name}.model")
            seen = {key: np.asarray(value).tolist() for key, value in observe(model).items()}
            (HERE / f"{name}.json").write_text(json.dumps(seen) + "\n")
