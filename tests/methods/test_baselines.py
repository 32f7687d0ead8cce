import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milsri_jax as ms
from milsri_jax.methods.baselines import RULES
from tests import references

LABELS = [1, 1, 0, 0]
TOY_1 = [[2, 3, -2], [1, 4, -1], [-2, -3, 2], [-1, -4, 1]]
TOY_2 = [[3, -2], [2, -1], [-1, -3], [-2, 0]]


def toy_fit(rule, shots, **options):
    """Padded to one shape, so that each rule compiles once."""
    x = np.array([bag + [np.nan] * (3 - len(bag)) for bag in shots])
    bags = ms.Bags.from_padded(x[..., None], ~np.isnan(x))
    fit = ms.fit_rule(rule, bags, LABELS, tol=1e-5, **options)
    return fit, [
        row[chosen].tolist() for row, chosen in zip(x, fit.selected.reshape(4, 3), strict=True)
    ]


def line(fit):
    return pytest.approx((float(fit.w[0]), float(fit.b)), abs=0.01)


def test_sparse_mil_is_one_svm_on_the_means():
    fit, kept = toy_fit("sparse_mil", TOY_1)
    assert line(fit) == (1, 0)
    assert (fit.rounds, kept) == (1, TOY_1)


def test_sil_is_one_svm_on_all_shots():
    assert line(toy_fit("sil", TOY_1)[0]) == (1 / 3, 0)


def test_smil_asks_less_of_a_positive_mean():
    fit, _ = toy_fit("smil", TOY_2)
    assert line(fit) == (0.5, -0.25)
    assert fit.history.objective[0] == pytest.approx(0.375, abs=1e-4)


def test_top_k_keeps_the_most_confident_shots_of_both_classes():
    fit, kept = toy_fit("topk", TOY_1, k=1)
    assert kept == [[3], [4], [-3], [-4]]
    assert line(fit) == (1 / 3, 0)
    for k in (2, 0.5):  # half of three shots rounds up
        assert line(toy_fit("topk", TOY_1, k=k)[0]) == (1, 0)
    assert toy_fit("topk", TOY_1, k=7)[1] == TOY_1


@pytest.mark.parametrize(("rule", "first"), [("mi_svm", (0.5, 0)), ("witness_svm", (4 / 3, 1 / 3))])
def test_andrews_methods_give_the_rounds_worked_by_hand(rule, first):
    assert line(toy_fit(rule, TOY_2, max_rounds=1)[0]) == first
    fit, kept = toy_fit(rule, TOY_2)
    assert line(fit) == (1, -1)
    assert kept == [[3], [2], *TOY_2[2:]]
    assert fit.stop_reason == ms.StopReason.REPEATED


@jax.jit
def label_step(bags, labels, scores, **settings):
    return RULES["proportion_svm"].step(bags, labels, settings, None, scores).targets


@pytest.mark.parametrize(("C_p", "positives"), [(1.0, 2), (10.0, 3)])
def test_the_proportion_step_worked_by_hand(C_p, positives):
    scores = np.float32([1.5, 0.2, -0.4, -2])
    costs = references.proportion_costs(scores, 0.75, 1, 1)
    assert_allclose(costs, [5.05, 2.3, 1.65, 2.2, 5.45], rtol=1e-6)
    bags = ms.Bags.from_list([scores[:, None]])
    targets = label_step(bags, np.ones(1), scores, C=1.0, C_p=C_p, proportion=0.75)
    assert_array_equal(targets > 0, np.arange(4) < positives)


def test_the_proportion_step_is_the_cheapest_labelling():
    rng = np.random.default_rng(0)
    lengths, labels = rng.integers(1, 12, 30), rng.choice([-1, 1], 30)
    bags = ms.Bags.from_packed(np.zeros((lengths.sum(), 1)), lengths)
    for _ in range(20):
        scores = rng.normal(0, 1.5, lengths.sum()).astype(np.float32)
        C, C_p, share = rng.uniform(0.1, 3), rng.uniform(0, 20), rng.choice([0, 1, rng.random()])
        targets = np.asarray(label_step(bags, labels, scores, C=C, C_p=C_p, proportion=share))
        for start, n, label in zip(np.asarray(bags.starts), lengths, labels, strict=True):
            own = scores[start : start + n]
            best = np.argmin(references.proportion_costs(own, share * (label > 0), C, C_p))
            assert_array_equal(targets[start : start + n] > 0, np.argsort(np.argsort(-own)) < best)


@pytest.mark.parametrize("rule", ["mi_svm", "witness_svm"])
def test_andrews_methods_agree_with_libsvm(rule):
    labels = np.arange(30) % 2
    for seed in range(4):
        rng = np.random.default_rng(seed)
        shots = [rng.normal(size=(3 + video % 5, 6)) for video in range(30)]
        for bag in shots[1::2]:
            bag[:2, 0] += 4  # with less, the first optimum can be w = 0, which ranks no shots
        fit = ms.fit_rule(rule, ms.Bags.from_list(shots), labels, C=0.5, tol=1e-5)
        expected = getattr(references, rule)(shots, labels, C=0.5)
        assert fit.rounds > 1
        assert_allclose(np.append(fit.w, fit.b), np.append(expected.w, expected.b), atol=0.02)


@pytest.mark.parametrize(
    ("rule", "settings", "message"),
    [
        ("misvm", {}, "expected one of sil"),
        ("mi_svm", {"k": 1}, "k is not a setting of mi_svm"),
        ("topk", {"k": 1.5}, "a share between 0 and 1, or a whole number"),
        ("proportion_svm", {"proportion": 2}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_named(rule, settings, message):
    with pytest.raises(ValueError, match=message):
        toy_fit(rule, TOY_1, **settings)
