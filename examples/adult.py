"""Predict income on the Adult census files, with no scaling and no tuning.

HINGELINE_DATA names the folder that holds adult.data.gz and adult.test.gz. Needs pandas.
"""

import os
import sys
from pathlib import Path

import pandas as pd

from hingeline import SGDClassifier


def read(name: str, junk_lines: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    path = Path(os.environ.get("HINGELINE_DATA", "."), name)
    if not path.exists():
        sys.exit(
            f"{path} is missing. Becker and Kohavi's Adult data is published by the UCI Machine "
            "Learning Repository; gzip its files and set HINGELINE_DATA to their folder."
        )
    table = pd.read_csv(path, header=None, skipinitialspace=True, skiprows=junk_lines)
    labels = table.pop(14).str.rstrip(".")  # the test file ends its labels with a full stop
    return pd.get_dummies(table).rename(columns=str), labels


X, y = read("adult.data.gz")
X_test, y_test = read("adult.test.gz", junk_lines=1)
model = SGDClassifier(random_state=0).fit(X, y)
accuracy = model.score(X_test.reindex(columns=X.columns, fill_value=False), y_test)
print(f"test accuracy {accuracy:.4f} after {model.n_iter_} epochs")
