import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

import milsri_jax as ms
from milsri_jax.methods import search
from milsri_jax.methods.catalogue import ALL_SHOTS

VIDEOS, SHOTS = 24, 4
FOLDS = np.arange(VIDEOS) % 3
SIGNS = np.where(np.arange(VIDEOS) < 12, 1, -1).astype(np.int8)


def videos(dim=6):
    x = np.random.default_rng(0).normal(size=(VIDEOS, SHOTS, dim))
    x[SIGNS > 0, :2, :3] += 1.5
    return (x * np.linspace(0.5, 5, dim) + 3).astype(np.float32)


def held_out(x, *candidates, signs=SIGNS):
    bags = ms.Bags.from_list(x)
    return search.held_out_scores(bags, signs[None], FOLDS, candidates, 3e-5)[0]


def libsvm_shot_scores(x, settings):
    """[V, S] of a first round, with everything learned on the other folds."""
    scores = np.zeros((VIDEOS, SHOTS))
    for fold in range(3):
        train, test = (x[part].reshape(-1, x.shape[2]) for part in (fold != FOLDS, fold == FOLDS))
        scale = {
            "none": 1,
            "norm": train.var(0).sum() ** -0.5,
            "columns": (train.var(0) * x.shape[2]) ** -0.5,
        }[settings.scaling]
        svm = SVC(kernel="linear", C=settings.C, tol=1e-6)
        svm.fit(train * scale, np.repeat(SIGNS[fold != FOLDS], SHOTS))
        scores[fold == FOLDS] = svm.decision_function(test * scale).reshape(-1, SHOTS)
    return scores


@pytest.mark.parametrize("dim", [6, 400], ids=["narrow", "through the Gram matrix"])
@pytest.mark.parametrize("scaling", ["none", "norm", "columns"])
def test_held_out_scores_equal_libsvm_fold_by_fold(scaling, dim):
    x = videos(dim)
    candidates = [ms.Settings(scaling=scaling, C=3, rounds=1, top=k) for k in (1, 3, ALL_SHOTS)]
    ascending = np.sort(libsvm_shot_scores(x, candidates[0]))
    expected = [ascending[:, -k:].mean(1) for k in (1, 3, SHOTS)]
    np.testing.assert_allclose(held_out(x, *candidates), expected, atol=0.02)


def test_each_round_is_read_from_one_run():
    x = videos()
    found = held_out(x, *(ms.Settings(scaling="none", rounds=n) for n in (1, 2, 3)))
    bags = ms.Bags.from_list(x)
    for rounds, scores in zip((1, 2), found, strict=False):
        fit = ms.fit(bags, SIGNS, use=FOLDS != 0, max_rounds=rounds, min_change=0, tol=3e-5)
        expected = ms.bag_scores(fit, bags)[FOLDS == 0]
        np.testing.assert_allclose(scores[FOLDS == 0], expected, atol=0.03)
    assert np.abs(found[0] - found[1]).max() > 0.3


@pytest.mark.parametrize(
    ("kernel", "scaling"), [("linear", "norm"), ("linear", "columns"), ("rbf", "columns")]
)
@pytest.mark.parametrize("fold", [0, 1])
def test_nothing_is_learned_from_the_validation_fold(kernel, scaling, fold):
    """A video's score must not depend on the features or labels of the rest of its fold."""
    settings, x = ms.Settings(kernel, scaling, rounds=1), videos()
    witness, *others = np.flatnonzero(fold == FOLDS)
    changed, flipped = x.copy(), SIGNS.copy()
    changed[others, :, 0] *= 5
    flipped[fold == FOLDS] *= -1
    before, after = held_out(x, settings)[0], held_out(changed, settings, signs=flipped)[0]
    assert after[witness] == pytest.approx(before[witness], abs=0.01)
    assert np.abs(after - before)[fold != FOLDS].max() > 0.1


def test_the_papers_merit_is_the_mean_ap_of_the_folds():
    scores = np.random.default_rng(0).normal(size=VIDEOS)
    by_fold = [average_precision_score(SIGNS[f == FOLDS], scores[f == FOLDS]) for f in range(3)]
    assert search.mean_fold_ap(SIGNS > 0, scores, FOLDS) == pytest.approx(np.mean(by_fold))


def test_the_best_candidate_wins_and_the_first_on_ties():
    candidates = [ms.Settings(C=C) for C in (1, 2, 3)]
    scores = np.float32([-SIGNS, SIGNS, 2 * SIGNS])
    assert search.choose(candidates, scores, SIGNS, FOLDS, search.pooled_merit).settings.C == 2
