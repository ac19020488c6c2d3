"""The defaults on public data, as it comes."""

import numpy as np
import pytest
from models import default, stream
from sklearn import svm
from sklearn.metrics import ndcg_score

from bench import datasets
from bench.objective import objective
from bench.solve import solve
from hingeline import SGDRanker


def test_raw_adult_is_classified_well(real_data):
    adult = real_data("adult")
    assert default("hinge").fit(adult.X, adult.y).score(adult.X_test, adult.y_test) >= 0.85


def test_one_pass_over_raw_adult_is_near_the_optimum(real_data):
    adult = real_data("adult")
    values = []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(adult.y))
        model = stream(default("hinge"), adult.X[order], adult.y[order], 1000)
        values.append(objective(adult.X, adult.y, model.coef_, model.intercept_, "hinge", 1e-4))
    assert np.median(values) < 1.02 * solve(adult.X, 2.0 * adult.y - 1, "hinge", 1e-4).lower_bound


@pytest.mark.usefixtures("real_data")
def test_sampled_pairs_rank_mq2008_as_well_as_all_pairs():
    try:
        data = datasets.mq2008()
    except datasets.MissingData as error:
        pytest.skip(str(error))

    def ndcg(coef):
        queries = (data.qid_test == query for query in np.unique(data.qid_test))
        gains, scores = 2**data.y_test - 1, data.X_test @ coef
        return np.mean([ndcg_score([gains[rows]], [scores[rows]], k=10) for rows in queries])

    better, worse = np.nonzero((data.y[:, None] > data.y) & (data.qid[:, None] == data.qid))
    signs = np.resize([1, -1], len(better))
    differences = (data.X[better] - data.X[worse]) * signs[:, None]
    explicit = svm.LinearSVC(fit_intercept=False).fit(differences, signs)
    ranker = SGDRanker(random_state=0).fit(data.X, data.y, data.qid)
    assert ndcg(ranker.coef_) >= ndcg(explicit.coef_[0]) - 0.005
