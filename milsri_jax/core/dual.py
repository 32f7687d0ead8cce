"""The SVM dual in signed form, and bounds on its optimum that hold despite rounding.

With beta = alpha * y, each of K lanes maximises

    sum(beta * target) - |sum(beta * x)|^2 / 2,   beta between 0 and `limit`,   sum(beta) = 0,

where limit = y * C * weight and target = y * margin.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core.rows import Rows, sample_mean, unscaled

_STRETCH_BISECTIONS = 7


class Space(NamedTuple):
    """The features, and what the solver derives from them once for all lanes."""

    rows: Rows
    squared_norms: jax.Array  # [R]
    bias_shift: jax.Array  # [D]; the caller will subtract w . bias_shift from b, which rounds


def about_sample(x: jax.Array, used: jax.Array) -> Rows:
    """Rows for a model that will be applied to `x` as it is."""
    return unscaled(x, lax.stop_gradient(sample_mean(x, used)))


def space_about_origin(rows: Rows) -> Space:
    """The space for `about_sample`'s rows. Its models need `bias_about_origin`."""
    rows = lax.stop_gradient(rows)
    return Space(rows, rows.squared_norms(), rows.centre)


def bias_about_origin(bias_shift: Any, w: Any, b: Any) -> Any:
    return b - (w * bias_shift).sum(-1)


class Problem(NamedTuple):
    limit: jax.Array  # [R, K]; 0 removes the row
    target: jax.Array  # [R, K]


def signed_limit(y: jax.Array, cost: jax.Array) -> jax.Array:
    """y * cost. A negative cost would pass for the other class, so it becomes NaN."""
    return jnp.where(cost >= 0, y * cost, jnp.nan)


class Solution(NamedTuple):
    """A model and a feasible dual point. The optimum lies between `dual` and `primal`."""

    w: jax.Array  # [K, D]
    b: jax.Array  # [K]
    scores: jax.Array  # [R, K], of (w, b) on every row
    primal: jax.Array  # [K]
    beta: jax.Array  # [R, K]
    dual: jax.Array  # [K]

    @property
    def gap(self) -> jax.Array:
        """An upper bound on (objective - optimum) / optimum."""
        return jnp.where(self.primal == self.dual, 0, (self.primal - self.dual) / self.dual)


LANE_AXES: Any = Solution(0, 0, 1, 0, 1, 0)  # type: ignore[arg-type]


def clip_to_box(beta: jax.Array, limit: jax.Array) -> jax.Array:
    return jnp.clip(beta, jnp.minimum(limit, 0), jnp.maximum(limit, 0))


def balance(problem: Problem, beta: jax.Array) -> jax.Array:
    """Makes `beta` feasible: clips it to its box, then shrinks the heavier class."""
    beta = clip_to_box(beta, problem.limit)
    positive, negative = jnp.sum(jnp.maximum(beta, 0), 0), jnp.sum(jnp.maximum(-beta, 0), 0)
    own = jnp.where(beta > 0, positive, negative)
    lighter = jnp.minimum(positive, negative)
    return jnp.where(own > lighter, beta * (lighter / own), beta)


def best_multiple(linear: jax.Array, quadratic: jax.Array) -> jax.Array:
    """The s in [0, 1] that maximises s * linear - s^2 * quadratic / 2."""
    return jnp.where(quadratic > linear, jnp.where(linear > 0, linear / quadratic, 0), 1)


def lower_bound(rows: Rows, problem: Problem, beta: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A feasible beta, and the dual value of its best multiple in [0, 1]."""
    beta = balance(problem, beta)
    linear, quadratic = jnp.sum(beta * problem.target, 0), jnp.sum(rows.combine(beta) ** 2, 1)
    shrink = best_multiple(linear, quadratic)
    dual = shrink * linear - shrink**2 * quadratic / 2
    return beta, jnp.where(dual > 0, dual * (1 - 32 * jnp.finfo(dual.dtype).eps), 0)


def upper_bound(
    space: Space, problem: Problem, w: jax.Array, b: jax.Array, scores: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Stretches (w, b) to its best objective. Returns w, b, scores and primal.

    Near a hard margin, a support vector that falls short by a rounding error costs more than the
    whole optimum; a slightly longer model clears them all.
    """
    eps = jnp.finfo(w.dtype).eps
    cost, y = jnp.abs(problem.limit), jnp.sign(problem.limit)
    squared_length = jnp.sum(w**2, 1)
    bias_size = jnp.abs(b) + jnp.sum(jnp.abs(w * space.bias_shift), 1)
    rounding = 2 * eps * (jnp.sqrt(space.squared_norms[:, None] * squared_length) + bias_size)
    reached, wanted = y * scores - rounding, y * problem.target

    def bisect(_: jax.Array, bracket: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = bracket
        middle = jnp.sqrt(low * high)
        short = (1 + middle) * reached < wanted
        rising = (1 + middle) * squared_length >= jnp.sum(cost * reached, 0, where=short)
        return jnp.where(rising, low, middle), jnp.where(rising, middle, high)

    bracket = jnp.full_like(b, eps), jnp.ones_like(b)
    stretch = 1 + lax.fori_loop(0, _STRETCH_BISECTIONS, bisect, bracket)[1]
    hinge = jnp.sum(cost * jnp.maximum(wanted - stretch * reached, 0), 0)
    primal = (stretch**2 * squared_length / 2 + hinge) * (1 + 8 * eps)
    return stretch[:, None] * w, stretch * b, stretch * scores, primal


def midpoint_shift(problem: Problem, beta: jax.Array, scores: jax.Array) -> jax.Array:
    """What moves b to the middle of its optimal interval, if no free support vector pins it."""
    near = 1e-4 * jnp.max(jnp.abs(beta), 0)
    residual = problem.target - scores
    can_rise = beta < jnp.maximum(problem.limit, 0) - near
    can_fall = beta > jnp.minimum(problem.limit, 0) + near
    low = jnp.max(residual, 0, where=can_rise, initial=-jnp.inf)
    high = jnp.min(residual, 0, where=can_fall, initial=jnp.inf)
    return jnp.where((low <= high) & jnp.isfinite(low + high), (low + high) / 2, 0)


def certify(
    space: Space,
    problem: Problem,
    beta: jax.Array,
    w: jax.Array,
    b: jax.Array,
    products: jax.Array,  # [R, K], the rows times w
) -> Solution:
    """Turns an iterate into a `Solution`."""
    b = b + midpoint_shift(problem, beta, products + b)
    return Solution(
        *upper_bound(space, problem, w, b, products + b), *lower_bound(space.rows, problem, beta)
    )


def best_of(old: Solution, new: Solution, lanes: jax.Array | bool = True) -> Solution:
    """The better model and the better dual point, in each of `lanes`."""
    primal, dual = lanes & (new.primal < old.primal), lanes & (new.dual >= old.dual)
    return Solution(
        w=jnp.where(primal[:, None], new.w, old.w),
        b=jnp.where(primal, new.b, old.b),
        scores=jnp.where(primal, new.scores, old.scores),
        primal=jnp.where(primal, new.primal, old.primal),
        beta=jnp.where(dual, new.beta, old.beta),
        dual=jnp.where(dual, new.dual, old.dual),
    )
