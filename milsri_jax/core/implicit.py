"""Gradients through a solved SVM, from its optimality conditions.

Rows at a bound keep beta = limit or 0, and free rows stay on the margin. So a small change moves w
by what the rows contribute, plus the least that puts the free rows back. No iterate is kept.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core.devices import by_shard
from milsri_jax.core.dual import Problem, Solution
from milsri_jax.core.rows import Rows, matmul, unscaled

_NEAR_LIMIT = 5e-3
_MAX_STEPS = 200
_RESIDUAL = 1e-4


class Optimum(NamedTuple):
    """K solved lanes, about the origin."""

    w: jax.Array  # [K, D]
    b: jax.Array  # [K]
    objective: jax.Array  # [K]


class _Found(NamedTuple):
    signs: jax.Array  # [R, K]; `limit` cannot tell the class of a row with weight 0
    solution: Solution
    optimum: Optimum
    centre: jax.Array


def attach(
    rows: Rows, problem: Problem, signs: jax.Array, solution: Solution, b: jax.Array
) -> Optimum:
    """The solution's w and objective, and `b`, as functions of unscaled rows and the problem."""
    found = _Found(signs, solution, Optimum(solution.w, b, solution.primal), rows.centre)
    return _attach(rows.x, rows.tail, problem, lax.stop_gradient(found))


@jax.custom_vjp
def _attach(x: jax.Array, tail: jax.Array | None, problem: Problem, found: _Found) -> Optimum:
    return found.optimum


def _forward(*args: Any) -> tuple[Optimum, Any]:
    return args[-1].optimum, args


def _backward(args: Any, cotangent: Optimum) -> Any:
    x, tail, problem, (signs, solution, _, centre) = args
    rows = unscaled(x, centre)._replace(tail=tail)
    beta, residual = solution.beta, problem.target - solution.scores
    bound = _at_limit(problem.limit, beta, signs * residual)
    negligible = jnp.clip(-signs * residual, 1e-5, _NEAR_LIMIT) * jnp.max(jnp.abs(beta), 0)
    free = ~bound & (jnp.abs(beta) > negligible)

    share = _pins(problem.limit, free, bound, residual)
    mean = rows.combine(share)
    pull = cotangent.w - cotangent.b[:, None] * (mean + centre)
    multipliers, v = _project_out(rows, free, mean, pull)
    on_margin = multipliers + cotangent.b * share + cotangent.objective * beta

    d_limit = rows.score(v) - jnp.sum(mean * v, 1) + cotangent.objective * residual
    d_problem = Problem(jnp.where(bound, d_limit, 0), on_margin)
    left, right = jnp.hstack([beta, -on_margin]), jnp.vstack([v, solution.w])
    d_x = by_shard(_own_rows_of_product, "keep", x, left, right)
    return d_x, None if tail is None else matmul(left[len(x) :], right), d_problem, None


_attach.defvjp(_forward, _backward)


def _own_rows_of_product(x: jax.Array, first: Any, left: jax.Array, right: jax.Array) -> jax.Array:
    return matmul(lax.dynamic_slice_in_dim(left, first, len(x)), right).astype(x.dtype)


def _at_limit(limit: jax.Array, beta: jax.Array, loss: jax.Array) -> jax.Array:
    """The rows whose beta follows their limit. Where that is 0, it is those with a loss."""
    used = jnp.where(limit != 0, beta / limit, 0)
    # Making beta feasible shrank one class a little, all its rows alike.
    tops = [jnp.max(used, 0, where=own, initial=1 - _NEAR_LIMIT) for own in (limit > 0, limit < 0)]
    full = jnp.where(limit > 0, tops[0], tops[1])
    return jnp.where(limit != 0, full - used <= jnp.clip(loss, 1e-6, _NEAR_LIMIT), loss > 0)


def _pins(limit: jax.Array, free: jax.Array, bound: jax.Array, residual: jax.Array) -> jax.Array:
    """Each row's share in b: the free rows' or, without any, that of the two that bracket it."""
    used = limit != 0
    can_rise = (limit > 0) != bound
    low = jnp.argmax(jnp.where(used & can_rise, residual, -jnp.inf), 0)
    high = jnp.argmin(jnp.where(used & ~can_rise, residual, jnp.inf), 0)
    row = jnp.arange(len(limit))[:, None]
    pins = jnp.where(jnp.any(free, 0), free, (row == low) | (row == high)).astype(limit.dtype)
    return pins / jnp.sum(pins, 0)


def _project_out(
    rows: Rows, free: jax.Array, mean: jax.Array, pull: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """With Z the free rows less their `mean`: the shortest m that minimises |pull - Z^T m|, and
    what remains of `pull`.

    Conjugate gradients on the normal equations need no ridge when support vectors repeat.
    """

    def scores(v: jax.Array) -> jax.Array:
        def visit(total: jax.Array, index: jax.Array, block: jax.Array) -> jax.Array:
            return total.at[index].set(matmul(block, v.T), mode="drop")

        raw = rows.fold_marked(visit, jnp.zeros(free.shape, v.dtype), jnp.any(free, 1))
        return jnp.where(free, raw - jnp.sum(mean * v, 1), 0)

    State = tuple[jax.Array, jax.Array, jax.Array, jax.Array, jax.Array]

    def step(state: State) -> State:
        m, v, direction, error, steps = state
        move = rows.combine(direction) - jnp.sum(direction, 0)[:, None] * mean
        length = jnp.sum(move**2, 1)
        t = jnp.where((error > enough) & (length > 0), error / length, 0)
        v = v - t[:, None] * move
        gradient = scores(v)
        new = jnp.where(t > 0, jnp.sum(gradient**2, 0), 0)
        turn = jnp.where(t > 0, new / error, 0)
        return m + t * direction, v, gradient + turn * direction, new, steps + 1

    first = scores(pull)
    error = jnp.sum(first**2, 0)
    enough = (_RESIDUAL if pull.dtype == jnp.float32 else _RESIDUAL**2) ** 2 * error
    m, v, *_ = lax.while_loop(
        lambda state: jnp.any(state[3] > enough) & (state[4] < _MAX_STEPS),
        step,
        (jnp.zeros_like(first), pull, first, error, jnp.int32(0)),
    )
    return m, v
