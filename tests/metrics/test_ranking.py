import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, roc_auc_score

from milsri_jax.metrics.ranking import average_precision, roc_auc

PEERS = [(average_precision, average_precision_score), (roc_auc, roc_auc_score)]
each_measure = pytest.mark.parametrize("measure", [average_precision, roc_auc])


def test_six_items_give_the_values_worked_by_hand():
    ranking = [1, 0, 1, 0, 0, 1], [6, 5, 4, 3, 2, 1]
    assert average_precision(*ranking) == pytest.approx((1 + 2 / 3 + 3 / 6) / 3)
    assert roc_auc(*ranking) == pytest.approx(5 / 9)


@pytest.mark.parametrize(("measure", "peer"), PEERS)
@pytest.mark.parametrize("levels", [1, 2, 5, 10**9])
def test_many_rankings_with_ties_match_scikit_learn(measure, peer, levels):
    rng = np.random.default_rng(levels)
    labels, scores = rng.random(50) < 0.3, rng.integers(0, levels, (2, 4, 50))
    expected = [[peer(labels, ranking) for ranking in group] for group in scores]
    assert_allclose(measure(labels, scores), expected, rtol=1e-12)


@each_measure
def test_item_order_and_label_spelling_change_nothing(measure):
    rng = np.random.default_rng(0)
    labels, scores, order = rng.random(50) < 0.3, rng.integers(0, 4, 50), rng.permutation(50)
    assert_allclose(measure(2 * labels[order] - 1, scores[order]), measure(labels, scores))


@each_measure
def test_infinite_scores_rank_and_tie_like_others(measure):
    labels = [1, 0, 1, 0, 1]
    assert measure(labels, [np.inf, np.inf, 0, -np.inf, -np.inf]) == measure(
        labels, [2, 2, 1, 0, 0]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "expected"), [([0, 0], [np.nan] * 2), ([1, 1], [1, np.nan]), ([], [np.nan] * 2)]
)
def test_an_undefined_measure_is_nan_without_a_warning(labels, expected):
    scores = np.arange(len(labels))
    assert_array_equal([average_precision(labels, scores), roc_auc(labels, scores)], expected)


@each_measure
@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([1, 0], [1, np.nan], "score is NaN"),
        ([1, np.nan], [1, 0], "label is NaN"),
        (["yes", "no"], [1, 0], "Labels must be numbers"),
        ([1, 0], [1, 2, 3], r"shape \(2,\), but scores \(3,\)"),
        (1, 1, "shape"),
    ],
)
def test_bad_input_is_named(measure, labels, scores, message):
    with pytest.raises(ValueError, match=message):
        measure(labels, scores)
