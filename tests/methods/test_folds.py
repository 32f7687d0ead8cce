import numpy as np
import pytest

from milsri_jax.methods.folds import assign_folds, trainable


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_together(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(20, size=200).astype(str)
    folds = assign_folds(rng.choice([-1, 1], (3, 200)), groups, 5, seed)
    assert set(folds) == set(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_every_events_positives_are_spread_evenly():
    event_of = np.r_[np.repeat([0, 1, 2], 10), [-1] * 100]
    signs = np.where(event_of < 0, -1, event_of == np.arange(3)[:, None])
    folds = assign_folds(signs, np.arange(130).astype(str), 5, 0)
    for labels in signs:
        assert np.bincount(folds[labels > 0]).tolist() == [2] * 5
    assert np.bincount(folds).tolist() == [26] * 5


def test_the_seed_decides_and_unused_videos_have_no_fold():
    signs, names = np.array([[1, -1, 0] * 10]), np.arange(30).astype(str)
    first, again, other = (assign_folds(signs, names, 5, seed) for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    assert np.array_equal(first == -1, signs[0] == 0)


def test_two_positives_can_be_validated_and_one_cannot():
    signs = -np.ones((2, 20), int)
    signs[0, :2] = signs[1, 5] = 1
    folds = assign_folds(signs, np.arange(20).astype(str), 5, 0)
    assert trainable(signs, folds).tolist() == [True, False]
