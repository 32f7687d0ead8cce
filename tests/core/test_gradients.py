"""Gradients against central differences of LIBSVM's solutions, and of our own in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import milsri_jax as ms

ROWS, DIM = 40, 5
PROBE = np.random.default_rng(0).normal(size=DIM + 1)
Y = np.arange(ROWS) % 2 * 2 - 1


def problem(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, DIM)) + 0.5 * Y[:, None] + 3
    return [x, rng.uniform(0.5, 1.5, ROWS), np.float64(0.7)], rng


def probe(model):
    return jnp.append(model.w, model.b) @ PROBE.copy()  # JAX would remember it as float32


def libsvm(x, weights, C):
    svm = SVC(kernel="linear", C=C, tol=1e-9).fit(x, Y, weights)
    return np.append(svm.coef_, svm.intercept_) @ PROBE


gradient = jax.jit(jax.grad(lambda x, *rest: probe(ms.solve_svm(x, Y, *rest, tol=1e-5)), (0, 1, 2)))


def assert_slopes(found, function, point, directions, step=1e-3, **tolerance):
    """Along one direction for each argument."""
    for i, direction in enumerate(directions):
        ends = [[*point[:i], point[i] + s * direction, *point[i + 1 :]] for s in (step, -step)]
        expected = (function(*ends[0]) - function(*ends[1])) / (2 * step)
        assert_allclose(np.sum(found[i] * direction), expected, **tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_features_weights_and_C(seed):
    point, rng = problem(seed)
    directions = [rng.normal(size=np.shape(value)) for value in point]
    assert_slopes(gradient(*point), libsvm, point, directions, rtol=0.03, atol=0.02)


def test_duplicate_support_vectors():
    point, rng = problem(5)
    directions = [rng.normal(size=np.shape(value)) for value in point]
    for array in (point[0], directions[0]):  # twins move together; apart, there is no derivative
        array[20:] = array[:20]
    assert_slopes(gradient(*point), libsvm, point, directions, rtol=0.03, atol=0.02)


def test_no_free_support_vector():
    (x, _, _), rng = problem(6)
    point = [x, np.ones(ROWS), np.float64(1e-3)]
    assert_allclose(ms.solve_svm(x, Y, C=1e-3, tol=1e-5).alpha, 1e-3, rtol=1e-3)
    directions = [rng.normal(size=x.shape), point[1], 1e-2]  # the classes must stay balanced
    assert_slopes(gradient(*point), libsvm, point, directions, rtol=0.01, atol=1e-5)


def test_a_row_with_no_weight_has_the_slope_of_gaining_some():
    (x, weights, C), _ = problem(0)
    wrong = np.argmax(ms.solve_svm(x, Y, weights, C).alpha / weights)
    weights[wrong] = 0
    found, nudged = gradient(x, weights, C), weights + 1e-3 * (weights == 0)
    assert not np.any(found[0][wrong])
    expected = (libsvm(x, nudged, C) - libsvm(x, weights + 1e-9, C)) / 1e-3
    assert_allclose(found[1][wrong], expected, rtol=0.03, atol=0.01)


@pytest.mark.slow
def test_lanes_margins_and_the_objective_in_float64():
    (x, weights, _), rng = problem(7)
    point = [x, weights, np.array([0.3, 2.0]), rng.uniform(0.5, 1.5, ROWS)]

    def value(x, *rest):
        svm = ms.solve_svm(x, Y, *rest, tol=1e-11)
        return jnp.sum(jax.vmap(probe)(svm) + svm.objective)

    with jax.enable_x64():
        found = jax.grad(value, range(4))(*point)
        directions = [rng.normal(size=value.shape) for value in point]
        assert_slopes(found, value, point, directions, step=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "rule",
    [
        None,
        pytest.param("smil", marks=pytest.mark.slow),
        pytest.param("sparse_mil", marks=pytest.mark.slow),
    ],
)
def test_through_fit_with_nan_padding(rule):
    rng = np.random.default_rng(1)
    labels, mask = np.arange(12) % 2, np.arange(5) < rng.integers(2, 6, (12, 1))
    x = np.where(mask[..., None], rng.normal(size=(12, 5, DIM)) + labels[:, None, None], np.nan)

    @jax.jit
    @lambda f: jax.value_and_grad(f, (0, 1))
    def both(x, C):
        bags = ms.Bags.from_padded(x, mask)
        if rule:
            fit = ms.fit_rule(rule, bags, labels, C, tol=1e-10)
        else:
            fit = ms.fit(bags, labels, C, lam=0.5, max_rounds=2, tol=1e-10)
        return probe(fit) + jnp.sum(ms.bag_scores(fit, bags) + ms.bag_scores(fit, bags, 2))

    with jax.enable_x64():
        found, directions = both(x, 0.4)[1], [rng.normal(size=x.shape), 1.0]
        assert not np.any(found[0][~mask])
        assert_slopes(found, lambda *a: both(*a)[0], [x, 0.4], directions, step=1e-4, rtol=2e-3)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rounds():
    mask, labels = np.ones((64, 16), bool), np.arange(64) % 2

    def scratch(rounds):
        def value(x):
            return ms.fit(ms.Bags.from_padded(x, mask), labels, max_rounds=rounds).b

        program = jax.jit(jax.grad(value)).lower(jnp.zeros((64, 16, 32), jnp.bfloat16))
        assert program.out_info.dtype == jnp.bfloat16
        return program.compile().memory_analysis().temp_size_in_bytes

    assert scratch(200) < 1.05 * scratch(2)
