"""Where one block of rows should move. The descent then takes the best share of that move."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core.backend import tuning
from milsri_jax.core.dual import best_multiple, clip_to_box


class Block(NamedTuple):
    x: jax.Array  # [B, D], centred
    scale: jax.Array  # [D]
    squared_norms: jax.Array  # [B]
    limit: jax.Array  # [B, K]
    rho: jax.Array  # [K], the augmented Lagrangian's weight


def size(lanes: int) -> int:
    """Rows in a block. Short ones overshoot less, but wider products need taller blocks."""
    return tuning().block // (2 if lanes == 1 and not tuning().inner_steps else 1)


def goal(block: Block, beta: jax.Array, residual: jax.Array) -> jax.Array:  # [B, K]
    curvature = block.squared_norms[:, None] + block.rho
    if not tuning().inner_steps:
        # Rows are correlated, so together they would overshoot with their own best steps.
        damping = 0.7 if beta.shape[1] == 1 else 0.55
        return clip_to_box(beta + damping * residual / curvature, block.limit)
    return _spectral_steps(block, beta, residual, curvature)


@jax.named_scope("choose_direction")
def _spectral_steps(
    block: Block, beta: jax.Array, residual: jax.Array, curvature: jax.Array
) -> jax.Array:
    """A tall block would overshoot many times over, so it takes several steps on its Gram matrix.

    They only choose a direction, and can do with the device's fast, rounded products.
    """
    scaled = block.x * block.scale
    gram = jnp.matmul(scaled, scaled.T, precision=lax.Precision.DEFAULT)
    State = tuple[jax.Array, jax.Array, jax.Array]

    def step(state: State, _: int) -> State:
        beta, residual, length = state
        trial = clip_to_box(beta + length * residual / curvature, block.limit)
        move = trial - beta
        change = jnp.matmul(gram, move, precision=lax.Precision.DEFAULT)
        terms = jnp.stack([residual * move, change * move, curvature * move**2, move])
        slope, bend, diagonal, imbalance = jnp.sum(terms, 1)
        bend += block.rho * imbalance**2
        t = best_multiple(slope, bend)
        t = jnp.where(t > 0.6, 1, t)  # still an ascent, and rows land exactly on their bounds
        return (
            jnp.where(t == 1, trial, beta + t * move),
            residual - t * (change + block.rho * imbalance),
            jnp.where(bend > 0, jnp.minimum(diagonal / bend, 100), length),
        )

    start = beta, residual, jnp.full_like(block.rho, 0.5)
    return functools.reduce(step, range(tuning().inner_steps), start)[0]
