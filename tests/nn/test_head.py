import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import milsri_jax as ms
from tests import references

RNG = np.random.default_rng(0)
LABELS, MASK = np.arange(8) % 2, np.arange(6) < RNG.integers(1, 7, (8, 1))
X = np.where(MASK[..., None], RNG.normal(size=(8, 6, 3)) + LABELS[:, None, None], np.nan)


def test_the_loss_is_the_cheapest_selection():
    loss = jax.jit(ms.milsri_loss)
    for _ in range(10):
        scores, (lam, gamma) = np.where(MASK, RNG.normal(size=(8, 6)), np.nan), RNG.random(2)
        found = loss(scores, MASK, LABELS, lam, gamma, 0.25, 0.5)
        for value, own, real, label in zip(found, scores, MASK, LABELS, strict=True):
            losses = np.maximum(1 - (2 * label - 1) * own[real], 0)
            least = int(np.ceil((0.25 if label else 0.5) * real.sum()))
            best = references.best_subset(losses, least, lam, gamma)
            assert_allclose(value, references.selection_cost(losses, best, lam, gamma), atol=1e-5)


def test_only_selected_shots_get_a_gradient():
    def total(scores):
        return ms.milsri_loss(scores, [[1, 1, 1, 0]] * 2, [1, 0], 0, 0, 0.1, 0.5).sum()

    found = jax.jit(jax.grad(total))(np.float32([[0.5, -2, 0, np.nan], [0.5, -2, 0, -np.inf]]))
    assert found.tolist() == [[-1, 0, 0, 0], [0, 0, 1, 0]]


def test_a_head_from_a_fit_gives_its_scores_and_its_objective():
    bags = ms.Bags.from_padded(X, MASK)
    fit = ms.fit(bags, LABELS, C=2.0, tol=1e-5)

    def objective(params, x):
        videos, shots = ms.MILHead().apply({"params": params}, x, MASK)
        return params["w"] @ params["w"] / 2 + 2 * ms.milsri_loss(shots, MASK, LABELS).sum(), videos

    both = jax.jit(jax.value_and_grad(objective, (0, 1), has_aux=True))
    (value, videos), gradients = both(ms.MILHead.params_from(fit), X)
    assert_allclose(videos, ms.bag_scores(fit, bags), atol=1e-5)
    assert_allclose(value, fit.history.objective[fit.rounds - 1], atol=1e-3)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def test_a_head_for_several_events():
    (videos, shots), variables = jax.jit(ms.MILHead(4).init_with_output)(jax.random.key(0), X, MASK)
    expected = X @ np.asarray(variables["params"]["w"]).T
    assert_allclose(shots, np.nan_to_num(expected, nan=-np.inf), atol=1e-5)
    assert_allclose(videos, np.nanmax(expected, 1), atol=1e-5)


def test_a_mask_of_another_shape_is_named():
    with pytest.raises(ValueError, match=r"mask has shape \[6\]"):
        ms.milsri_loss(X[..., 0], MASK[0], LABELS)
