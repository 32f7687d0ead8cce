import numpy as np
import pytest
from numpy.testing import assert_allclose

import milsri_jax as ms
from milsri_jax.methods.calibration import platt

SHAPE = {"events": 2, "positives": 20, "negatives": 30, "dim": 64, "mean_shots": 3, "strength": 3}


def feature(data, columns, order=None, shots=None):
    """Some of the columns, for the videos in `order` and their first `shots`."""
    order = np.arange(len(data.ids)) if order is None else order
    videos = np.split(np.asarray(data.bags.features)[:, columns], np.asarray(data.bags.starts)[1:])
    bags = ms.Bags.from_list([videos[v][:shots] for v in order])
    return ms.Dataset(bags, data.labels[order], ids=np.array(data.ids)[order], use=data.use[order])


@pytest.fixture(scope="module")
def fusion():
    data = ms.med_like(**SHAPE)
    halves = feature(data, slice(32)), feature(data, slice(32, 64), np.arange(70)[::-1])
    return ms.Fusion([ms.train(half, search="none", folds=2) for half in halves])


@pytest.fixture(scope="module")
def new():
    return ms.med_like(1, **SHAPE)


def test_scores_are_averaged_by_id(fusion, new):
    halves = feature(new, slice(32)), feature(new, slice(32, 64))
    one, other = (d.predict(half) for d, half in zip(fusion.detectors, halves, strict=True))
    shuffled = feature(new, slice(32, 64), np.random.default_rng(0).permutation(70))
    fused = fusion.predict([halves[0], shuffled])
    assert_allclose(fused.scores, (one.scores + other.scores) / 2, atol=1e-5)
    assert_allclose(fused.shot_scores, (one.shot_scores + other.shot_scores) / 2, atol=1e-5)
    assert set(ms.segments(fusion, fused).video) <= set(np.array(new.ids)[fused.predicted.any(1)])


def test_features_cut_otherwise_leave_the_first_ones_shots(fusion, new):
    first = feature(new, slice(32))
    fused = fusion.predict([first, feature(new, slice(32, 64), shots=1)])
    assert_allclose(fused.shot_scores, fusion.detectors[0].predict(first).shot_scores)


def test_probabilities_come_from_the_mean_held_out_score(fusion):
    one, other = (detector.by_event["event_0"] for detector in fusion.detectors)
    used, mean = one.training_labels != 0, (one.held_out_scores + other.held_out_scores[::-1]) / 2
    expected = platt(one.training_labels[used] > 0, mean[used])
    assert_allclose(np.array(fusion.calibration)[:, 0], expected, rtol=1e-4)


def test_a_missing_video_is_named(fusion, new):
    fewer = feature(new, slice(32, 64), np.arange(1, 70))
    with pytest.raises(ValueError, match="first has the video 'generated_1_00000', but dataset 2"):
        fusion.predict([feature(new, slice(32)), fewer])
