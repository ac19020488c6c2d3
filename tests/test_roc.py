"""The area under the ROC curve, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hingeline import files
from hingeline.files import roc


@pytest.mark.parametrize("options", [{}, {"oaa": 2}, {"loss_function": "logistic"}])
def test_eval_reports_it_for_two_classes(options, here):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(-9, 9, 500), rng.integers(0, 4, 500)
    y = 1 + (x + rng.normal(0, 5, 500) > 0)
    (here / "a.vw").write_text("".join(map("{} {} | x:{}\n".format, y, weights, x)))
    model = files.train("a.vw", **options)
    expected = roc_auc_score(y, x, sample_weight=weights)
    assert model.evaluate("a.vw")["roc_auc"] == pytest.approx(expected, abs=1e-12)
    (here / "one.vw").write_text("1 | x:1\n1 | x:2\n")
    assert "roc_auc" not in model.evaluate("one.vw")


@pytest.mark.parametrize("order", ["random", "rising", "by class"])
@pytest.mark.parametrize("decimals", [0, 9])
def test_quantiles_keep_it_close(order, decimals, monkeypatch):
    """With a hundredth of the real room."""
    monkeypatch.setattr(roc, "MOST_EXACT", roc.MOST_EXACT // 100)
    rng, by_class = np.random.default_rng(0), (roc.Scores(), roc.Scores())
    y = rng.random(50_000) < 0.1
    scores = (1e4 + y + rng.standard_normal(len(y))).round(decimals)
    weights = rng.choice([1.0, 5.0], len(y)) if decimals else np.ones(len(y))
    key = {"random": rng.random(len(y)), "rising": scores, "by class": y}[order]
    for rows in np.array_split(key.argsort(), 100):
        for kept, members in zip(by_class, (rows[~y[rows]], rows[y[rows]]), strict=True):
            kept.add(scores[members], weights[members])
    assert sum(len(part) for part, _ in by_class[0].parts) < 6000
    expected = roc_auc_score(y, scores, sample_weight=weights)
    assert roc.area(*by_class) == pytest.approx(expected, abs=2e-3)
