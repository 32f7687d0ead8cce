"""MIL-SRI's objective as a loss on any model's shot scores."""

from typing import Any

import jax
import jax.numpy as jnp

from milsri_jax.core import checks
from milsri_jax.core.selection import quota, select


def milsri_loss(
    scores: Any,  # [V, S]
    mask: Any,  # [V, S] bool
    labels: Any,  # [V]
    lam: Any = 0.1,
    gamma: Any = 0.1,
    p_pos: Any = 0.1,
    p_neg: Any = 0.5,
) -> jax.Array:  # [V]
    """Each video's least q . hinge - lam |q|_1 - gamma |q|_2 over selections q, as in `fit`.

    The gradient is that of the selected shots' hinge losses. Padding may hold anything. To start
    as `fit` does, with every shot, set `p_pos` and `p_neg` to 1 for the first steps.

    Example:
      >>> scores, mask = jnp.array([[0.5, -2.0]]), jnp.array([[True, True]])
      >>> milsri_loss(scores, mask, [1], lam=0.25, gamma=0).tolist()
      [0.25]
    """
    scores, mask = jnp.asarray(scores), checks.as_flags("mask", mask)
    if scores.ndim != 2:
        raise ValueError(f"scores has shape {list(scores.shape)}; expected [videos, shots].")
    checks.shape("mask", mask, scores.shape)
    checks.shape("labels", labels, scores.shape[:1])
    passed = checks.finite("labels", labels)
    passed &= checks.fraction("p_pos", p_pos) & checks.fraction("p_neg", p_neg)

    positive = jnp.asarray(labels) > 0
    scores = jnp.where(mask, scores, 0).astype(jnp.promote_types(scores.dtype, jnp.float32))
    losses = jax.nn.relu(1 - jnp.where(positive[:, None], scores, -scores))
    least = quota(jnp.where(positive, p_pos, p_neg), jnp.sum(mask, 1))
    chosen = select(jax.lax.stop_gradient(losses), mask, least, lam, gamma)
    count = jnp.sum(chosen, 1, dtype=losses.dtype)
    # A product, so that a NaN among the real shots shows even if it was not selected.
    total = jnp.sum(chosen * losses, 1) - lam * count - gamma * jnp.sqrt(count)
    return checks.nan_unless(passed, total)
