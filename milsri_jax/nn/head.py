"""A Flax head that scores padded bags."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core.scores import Linear


class MILHead(nn.Module):
    """A linear score for each shot; a video scores as its best shot.

    Attributes:
      events: None for one event and no axis for it, or else the length of a last axis.
    """

    events: int | None = None

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
        """[..., S, D] and [..., S] -> video scores [...], and shot scores with -inf on padding."""
        lead = () if self.events is None else (self.events,)
        start = nn.initializers.normal(x.shape[-1] ** -0.5)
        w = self.param("w", start, (*lead, x.shape[-1]), jnp.float32)
        b = self.param("b", nn.initializers.zeros, lead, jnp.float32)
        real = jnp.asarray(mask, bool)[..., None]
        scores = jnp.matmul(jnp.where(real, x, 0), w.T, precision=lax.Precision.HIGHEST) + b
        scores = jnp.where(real if lead else real[..., 0], scores, -jnp.inf)
        return jnp.max(scores, -2 if lead else -1), scores

    @staticmethod
    def params_from(model: Linear) -> dict[str, Any]:
        """The head's parameters at a `Fit` or an `SVM`."""
        return {"w": jnp.asarray(model.w), "b": jnp.asarray(model.b)}
