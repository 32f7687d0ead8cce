"""Feature scaling, learned from the training rows and applied without a copy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core.rows import Rows, matmul, sample_mean, unscaled


def moments(x: jax.Array, members: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance, [F, D] each, of F sets of rows given as [F, R] bool. One pass."""
    centre = sample_mean(x, members.all(0) if members.all(0).any() else members.any(0))
    shares = (members / members.sum(1, keepdims=True)).astype(centre.dtype)
    shift, square = jax.device_get(_raw_moments(unscaled(x, centre), shares))
    variance = square - shift**2
    # Of a constant column, rounding may leave a trace.
    return np.asarray(centre) + shift, np.where(variance > 1e-5 * square, variance, 0)


@jax.jit
def _raw_moments(rows: Rows, shares: jax.Array) -> jax.Array:
    def add(sums: jax.Array, chunk: jax.Array, part: jax.Array) -> jax.Array:
        return sums + jnp.stack([matmul(part.T, chunk), matmul(part.T, chunk**2)])

    return rows.accumulate(add, (2, len(shares), len(rows.centre)), shares.T)


def multipliers(scaling: str, variance: np.ndarray) -> np.ndarray:
    """What to multiply centred columns by, [D]. But for "none", the mean squared norm becomes 1."""
    if scaling == "none" or not variance.any():
        return np.ones_like(variance)
    if scaling == "norm":
        return np.full_like(variance, variance.sum() ** -0.5)
    varying = variance > 0
    return varying / np.sqrt(np.where(varying, variance, 1) * float(varying.sum()))
