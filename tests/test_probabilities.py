"""Probabilities and their logarithms, held to SciPy's functions at any size of score."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_expit, log_softmax
from strategies import make_rows, seeds

from hingeline.engine import probabilities


def plain_logs(loss, scores, multilabel):
    if scores.ndim == 1:
        return plain_logs(loss, np.column_stack([-scores, scores]), True)
    if loss == "modified_huber":
        shares = (scores.clip(-1, 1) + 1) / 2
        if not multilabel:
            shares[~shares.any(axis=1)] = 1
            shares /= shares.sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.log(shares)
    if multilabel:
        return log_expit(scores)
    return log_softmax(scores if loss == "multinomial" else log_expit(scores), axis=1)


@pytest.mark.parametrize("loss", probabilities.LOSSES)
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-11), (np.float32, 1e-3)])
@pytest.mark.parametrize("shift", [0, -20, -700, -2000, 50])
@given(st.sampled_from([1, 3, 40]), st.sampled_from([1, 30, 500]), st.booleans(), seeds)
def test_any_scores(monkeypatch, loss, dtype, tol, shift, n_lanes, scale, multilabel, seed):
    monkeypatch.setattr(probabilities, "_VALUES_IN_CACHE", 100)
    scores = (make_rows(60, n_lanes, seed=seed) * scale + shift).astype(dtype).squeeze()
    expected = plain_logs(loss, scores.astype(float), multilabel)
    logs = probabilities.estimate(loss, scores, multilabel, log=True, overwrite=False)
    plain = probabilities.estimate(loss, scores, multilabel, overwrite=True)
    assert logs.dtype == plain.dtype == dtype
    assert_allclose(logs, expected, rtol=tol, atol=tol)
    assert_allclose(
        plain, np.exp(expected), rtol=tol, atol=1e-30 if dtype == np.float32 else 1e-290
    )
