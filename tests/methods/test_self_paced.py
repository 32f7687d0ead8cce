import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.svm import SVC

import milsri_jax as ms
from milsri_jax.methods import self_paced as sp

LOSSES = np.array([0, 0.1, 0.25, 0.4, 0.5])


def z_of(age, gamma):
    return gamma * age / (age - gamma)


PENALTIES = {
    "binary": lambda v, age: -age * v,
    "linear": lambda v, age: age * (v**2 / 2 - v),
    "logarithmic": lambda v, age: (1 - age) * v - (1 - age) ** v / np.log(1 - age),
    "mixture": lambda v, age, gamma: -z_of(age, gamma) * np.log(v + z_of(age, gamma) / age),
}


def test_the_weights_worked_by_hand():
    assert sp.binary(LOSSES, 0.5).tolist() == [1, 1, 1, 1, 0]
    assert_allclose(sp.linear(LOSSES, 0.5), [1, 0.8, 0.5, 0.2, 0], atol=1e-6)
    assert_allclose(sp.logarithmic(LOSSES, 0.5), [1, 0.736966, 0.415037, 0.152003, 0], atol=2e-6)
    assert_allclose(sp.mixture(LOSSES, 0.5, 0.2), [1, 1, 0.666667, 0.166667, 0], atol=1e-6)
    assert sp.diversity([0.1, 0.25, 0.3, 0.35], [0, 0, 0, 1], 0.1, 0.3).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("scheme", PENALTIES)
def test_each_formula_is_the_numerical_minimum(scheme):
    rng = np.random.default_rng(0)
    for _ in range(10):
        losses, age = rng.uniform(0, 1.2, 5), rng.uniform(0.1, 0.9)
        own = (age, age * rng.uniform(0.1, 0.9)) if scheme == "mixture" else (age,)
        for loss, weight in zip(losses, getattr(sp, scheme)(losses, *own), strict=True):
            cost = lambda v, loss=loss, own=own: v * loss + PENALTIES[scheme](v, *own)  # noqa: E731
            assert weight == pytest.approx(minimize_scalar(cost, bounds=(0, 1)).x, abs=1e-3)


def test_diversity_is_the_best_of_all_subsets():
    rng, subsets = np.random.default_rng(0), np.array([*itertools.product((0, 1), repeat=8)])
    for _ in range(20):
        losses, groups, (age, gamma) = rng.random(8), rng.integers(3, size=8), rng.random(2) / 2
        spread = np.sqrt(subsets @ (groups[:, None] == np.arange(3))).sum(1)
        best = subsets[np.argmin(subsets @ (losses - age) - gamma * spread)]
        assert sp.diversity(losses, groups, age, gamma).tolist() == best.tolist()


def test_an_age_admits_its_count_and_the_ties():
    rng, age_for = np.random.default_rng(0), jax.jit(sp.age_for)
    for _ in range(50):
        losses = np.float32(rng.integers(-3, 20, 30) * 10.0 ** rng.integers(-6, 3, 30))
        among, count = rng.random(30) < 0.8, rng.integers(1, 12)
        admitted = losses[among] < float(age_for(losses, count, among))
        assert (admitted == (losses[among] <= np.sort(losses[among])[count - 1])).all()


@pytest.mark.parametrize("scheme", sp.SCHEMES)
def test_each_class_is_paced_apart_and_no_gradient_passes(scheme):
    losses = np.float32([0, 0.2, 0.4, 0.6, 0.8, 0, 0, 3, 4, 0.1])
    signs = np.array([1, 1, 1, 1, 1, -1, -1, -1, -1, 0])

    def total(losses):
        return sp.paced(scheme, losses, signs, 0.5, np.arange(10)) @ losses

    weights = jax.grad(total)(losses)
    assert (weights > 0).astype(int).tolist() == [1, 1, 1, 0, 0, 1, 1, 1, 0, 0]
    assert_allclose(weights, sp.paced(scheme, losses, signs, 0.5, np.arange(10)))


def test_parameters_out_of_range_are_named():
    with pytest.raises(ValueError, match="above 0 and below 1"):
        sp.logarithmic(LOSSES, 1)
    with pytest.raises(ValueError, match="age - gamma"):
        sp.mixture(LOSSES, 0.2, 0.5)


@pytest.mark.slow
def test_the_rule_refits_on_the_easier_half_and_ends_on_everything():
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 200)
    x = rng.normal(size=(200, 3)) + 0.6 * y[:, None]
    bags, svm = ms.Bags.from_packed(x, np.ones(200, int)), SVC(kernel="linear", tol=1e-6)
    losses, kept = 1 - y * svm.fit(x, y).decision_function(x), np.ones(200, bool)
    whole = ms.fit_rule(sp.rule("binary"), bags, y, tol=1e-5)
    assert whole.rounds == 7
    assert_allclose(whole.w, svm.coef_[0], atol=0.02)
    for sign in (1, -1):
        own = np.flatnonzero((y == sign) & (losses > 1e-3))
        kept[own[np.argsort(losses[own])][-(-len(own) // 2) :]] = False
    second = ms.fit_rule(sp.rule("binary"), bags, y, max_rounds=2, tol=1e-5)
    assert_allclose(second.w, svm.fit(x[kept], y[kept]).coef_[0], atol=0.02)
