"""The finish for one lane on which the sweeps stall, as they do near a hard margin.

Each proximal step on beta, of length sigma, is solved by Newton's method in (w, b). It keeps w as
a variable of its own, so the model does not inherit the cancellation in sum(beta * x).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core.dual import Problem, Solution, Space, best_of, certify, clip_to_box
from milsri_jax.core.rows import Rows, matmul

_MAX_PROXIMAL_STEPS = 40
_MAX_NEWTON_STEPS = 30
_LINE_STEPS = 12


class _Newton(NamedTuple):
    model: jax.Array  # [D + 1]: w, then b
    z: jax.Array  # [R, 1]: beta + sigma * residual, whose clip is the next beta
    steps: jax.Array
    solved: jax.Array


class _Proximal(NamedTuple):
    model: jax.Array
    products: jax.Array  # [R, 1], the rows times w
    beta: jax.Array
    sigma: jax.Array
    best: Solution
    steps: jax.Array


def finish(space: Space, problem: Problem, start: Solution, tol: jax.Array) -> Solution:
    """Improves a solution with K = 1 until its gap meets `tol` or the steps run out."""
    typical = jnp.sum(start.beta**2) / jnp.sum(jnp.abs(start.beta))
    typical = jnp.where(typical > 0, typical, 1 / jnp.max(space.squared_norms))

    def step(state: _Proximal) -> _Proximal:
        z = state.beta + state.sigma * (problem.target - state.products - state.model[-1])
        inner = lax.while_loop(
            lambda inner: ~inner.solved & (inner.steps < _MAX_NEWTON_STEPS),
            lambda inner: _newton_step(space.rows, problem.limit, state.beta, state.sigma, inner),
            _Newton(state.model, z, jnp.int32(0), jnp.bool_(False)),
        )
        beta, w, b = clip_to_box(inner.z, problem.limit), inner.model[None, :-1], inner.model[-1:]
        products = space.rows.score(w)
        best = best_of(state.best, certify(space, problem, beta, w, b, products))
        growth = jnp.where(inner.solved, jnp.where(inner.steps <= 3, 3, 1), 1 / 3)
        longest = 1000 * jnp.maximum(typical, jnp.max(jnp.abs(beta)))
        sigma = jnp.minimum(state.sigma * growth, longest)
        return _Proximal(inner.model, products, beta, sigma, best, state.steps + 1)

    model = jnp.append(start.w[0], start.b)
    state = _Proximal(model, start.scores - start.b, start.beta, 0.3 * typical, start, jnp.int32(0))
    return lax.while_loop(
        lambda state: (state.best.gap[0] > tol) & (state.steps < _MAX_PROXIMAL_STEPS), step, state
    ).best


def _newton_step(
    rows: Rows, limit: jax.Array, anchor: jax.Array, sigma: jax.Array, state: _Newton
) -> _Newton:
    beta = clip_to_box(state.z, limit)
    free = (beta == state.z) & (beta != 0) & (beta != limit)
    penalised = jnp.ones_like(state.model).at[-1].set(0)
    gradient = penalised * state.model - jnp.append(rows.combine(beta)[0], jnp.sum(beta))

    curvature = sigma * _outer_products(rows, free[:, 0])
    # With no free row the bias has no curvature; this keeps its step near its own size.
    damping = jnp.abs(gradient[-1]) / (1 + jnp.abs(state.model[-1])) + 0.01 * sigma
    ridge = penalised.at[-1].set(damping * ~jnp.any(free)) + 1e-6 * jnp.diag(curvature)
    factor = lax.linalg.cholesky(curvature + jnp.diag(ridge), symmetrize_input=False)
    direction = -jax.scipy.linalg.cho_solve((factor, True), gradient)
    # Rounding can leave the matrix indefinite; then rest, and sigma will shrink.
    factored = jnp.all(jnp.isfinite(direction))
    direction = jnp.where(factored, direction, 0)

    change = rows.score(direction[None, :-1]) + direction[-1]
    decrease = -jnp.sum(gradient * direction)
    t = _line_search(state.z, limit, sigma, change, decrease, jnp.sum(direction[:-1] ** 2))
    return _Newton(
        model=state.model + t * direction,
        z=state.z - t * sigma * change,
        steps=jnp.where(factored, state.steps + 1, _MAX_NEWTON_STEPS),
        solved=factored & (decrease <= 0.03 * jnp.sum((beta - anchor) ** 2) / sigma),
    )


def _outer_products(rows: Rows, marked: jax.Array) -> jax.Array:
    """The sum of (x, 1)(x, 1)^T over the marked rows."""

    def visit(total: jax.Array, index: jax.Array, block: jax.Array) -> jax.Array:
        real = (index < len(marked))[:, None]
        block = jnp.pad(block * rows.scale, ((0, 0), (0, 1)), constant_values=1) * real
        return total + matmul(block.T, block)

    size = len(rows.centre) + 1
    zero = jnp.zeros((size, size), rows.centre.dtype)
    return rows.fold_marked(visit, zero, marked, least=size // 4)


def _line_search(
    z: jax.Array,
    limit: jax.Array,
    sigma: jax.Array,
    change: jax.Array,
    decrease: jax.Array,
    length: jax.Array,
) -> jax.Array:
    """The step in [0, 4] where the piecewise linear slope is zero, by bracketed Newton steps."""
    beta = clip_to_box(z, limit)
    Bracket = tuple[jax.Array, jax.Array, jax.Array]

    def refine(_: jax.Array, bracket: Bracket) -> Bracket:
        low, t, high = bracket
        moved = z - t * sigma * change
        clipped = clip_to_box(moved, limit)
        slope = t * length - decrease - jnp.sum((clipped - beta) * change)
        bend = length + sigma * jnp.sum(change**2, where=clipped == moved)
        low, high = jnp.where(slope < 0, t, low), jnp.where(slope < 0, high, t)
        guess = t - slope / bend
        return low, jnp.where((low <= guess) & (guess <= high), guess, (low + high) / 2), high

    zero = jnp.zeros_like(sigma)
    return lax.fori_loop(0, _LINE_STEPS, refine, (zero, zero + 1, zero + 4))[1]
