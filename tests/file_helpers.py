"""Small files of known content, and the command line as a function."""

import numpy as np
from scipy import sparse

from hingeline import cli


def make_rows(n_rows=2000, n_classes=2, seed=0, n_features=30):
    """Sparse rows, and classes from 1 up; or a real target, for `n_classes=0`."""
    truth = np.random.default_rng(99).standard_normal((n_features, max(n_classes, 1)))
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_features)).round(3) * (
        random.random((n_rows, n_features)) < 0.3
    )
    scores = X @ truth + 0.3 * random.standard_normal((n_rows, truth.shape[1]))
    return sparse.csr_array(X), scores.argmax(axis=1) + 1 if n_classes else (
        50 + scores[:, 0]
    ).round(4)


def write_rows(path, X, labels, tags=None):
    """As Vowpal Wabbit text if the name says so, and otherwise as svmlight."""
    lines = []
    for i, (row, label) in enumerate(zip(X.toarray(), labels, strict=True)):
        if ".vw" in path.name:
            entries = [f"x{j}:{row[j]}" for j in np.flatnonzero(row)]
            lines.append(" ".join([str(label), f"{tags[i] if tags else ''}|n", *entries]))
        else:
            lines.append(
                " ".join([str(label), *(f"{j + 1}:{row[j]}" for j in np.flatnonzero(row))])
            )
    path.write_text("\n".join(lines) + "\n")
    return path


def assert_same_model(first, second):
    assert first.task == second.task
    np.testing.assert_array_equal(first.slots.keys, second.slots.keys)
    for ours, theirs in zip(first.weights, second.weights, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def command(capfd, line):
    """The exit status, stdout and stderr."""
    try:
        status = cli.main(line.split())
    except SystemExit as exit:
        status = exit.code
    return status, *capfd.readouterr()
