import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from milsri_jax.methods.calibration import platt


def test_equals_logistic_regression_on_softened_targets():
    rng = np.random.default_rng(0)
    positive = np.arange(200) < 30
    scores = 50 + rng.normal(size=200) + 2 * positive
    targets = np.where(positive, 31 / 32, 1 / 172)
    theirs = LogisticRegression(C=1e12, tol=1e-12).fit(
        np.tile(scores - 50, 2)[:, None], np.repeat([1, 0], 200), np.r_[targets, 1 - targets]
    )
    slope, threshold = platt(positive, scores)
    assert slope == pytest.approx(theirs.coef_[0, 0], rel=1e-4)
    assert threshold == pytest.approx(50 - theirs.intercept_[0] / theirs.coef_[0, 0], abs=1e-3)


def test_a_perfect_ranking_gives_a_threshold_between_the_classes():
    slope, threshold = platt(np.arange(6) > 2, np.array([0, 1, 2, 5, 6, 7.0]))
    assert 0 < slope < 10
    assert threshold == pytest.approx(3.5)


@pytest.mark.parametrize("scores", [np.zeros(100), np.arange(100.0)], ids=["constant", "reversed"])
def test_useless_scores_give_the_base_rate(scores):
    slope, threshold = platt(np.arange(100) < 20, scores)
    assert slope > 0
    np.testing.assert_allclose(expit(slope * (scores - threshold)), 0.2, atol=0.01)
