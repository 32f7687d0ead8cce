import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from milsri_jax.metrics.intervals import covered, detection_ap, frame_measures, union


def mask(intervals, frames):
    return np.array([any(a <= frame < b for a, b in intervals) for frame in range(frames)])


@pytest.mark.parametrize("seed", range(10))
def test_frame_measures_equal_scikit_learn_on_scores_repeated_by_frame(seed):
    rng = np.random.default_rng(seed)
    frames = rng.integers(1, 20, 30)
    shots = np.stack([np.cumsum(frames) - frames, np.cumsum(frames)], 1)
    starts = rng.integers(frames.sum(), size=(5, 1))
    truth = np.hstack([starts, starts + rng.integers(1, 50, (5, 1))])  # these may overlap
    scores = rng.integers(6, size=30)
    by_frame = mask(truth, frames.sum()), np.repeat(scores, frames)
    assert np.array_equal(mask(union(truth), 400), mask(truth, 400))
    assert frame_measures(scores, frames, covered(shots, truth)) == pytest.approx(
        {"frame_auc": roc_auc_score(*by_frame), "frame_ap": average_precision_score(*by_frame)}
    )


@pytest.mark.parametrize(
    ("least_iou", "expected"),
    [(0.3, (1 + 3 / 5 + 3 / 5) / 4), (0.5, (1 + 2 / 4) / 4), (0.9, 1 / 4 / 4)],
)
def test_detection_ap_worked_example(least_iou, expected):
    truth = [np.array([[0, 10], [20, 30]]), np.array([[0, 10], [50, 60]]), np.zeros((0, 2))]
    # Best first: IoU 0.5; the same interval again; a video with no event; IoU 1; IoU 0.4.
    videos = np.array([0, 0, 2, 1, 0])
    found = np.array([[0, 5], [2, 10], [0, 10], [50, 60], [20, 24]])
    order = [3, 0, 4, 2, 1]
    scores = -np.arange(5.0)
    result = detection_ap(videos[order], found[order], scores[order], truth, least_iou)
    assert result == pytest.approx(expected)


def test_detection_ap_with_nothing_found_or_nothing_to_find():
    nothing = np.zeros(0, int), np.zeros((0, 2)), np.zeros(0)
    assert detection_ap(*nothing, [np.array([[0, 1]])], 0.5) == 0
    assert np.isnan(detection_ap(*nothing, [np.zeros((0, 2))], 0.5))
