"""DINOv2 (Oquab et al., 2024): a vision transformer, as far as its class token."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core.features import aligned_empty
from milsri_jax.nn import cpu
from milsri_jax.nn.pixels import standardise

_PATCH = 14  # pixels a side
_GRID = 37  # patches a side, in training
_MLP_RATIO = 4


class DINOv2(nn.Module):
    """RGB frames [N, H, W, 3] with values from 0 to 255, to the class token [N, width].

    H and W are any multiples of 14. The defaults are those of the small model.
    """

    width: int = 384
    depth: int = 12
    heads: int = 6

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        x = self._tokens(standardise(frames))
        # A loop compiles the block once.
        loop = nn.scan(
            lambda block, x, _: (_framewise(block, x), None),
            variable_axes={"params": 0},
            split_rngs={"params": True},
            length=self.depth - 1,
        )
        x, _ = loop(_Block(self.heads, name="blocks"), x, None)
        x = _framewise(_Block(self.heads, class_only=True, name="last_block"), x)
        return nn.LayerNorm(name="norm")(x[:, 0])

    def _tokens(self, pixels: jax.Array) -> jax.Array:
        count, height, width, _ = pixels.shape
        if height % _PATCH or width % _PATCH:
            raise ValueError(f"A frame's sides must be multiples of 14, not {height} by {width}.")
        rows, columns = height // _PATCH, width // _PATCH
        patches = pixels.reshape(count, rows, _PATCH, columns, -1).swapaxes(2, 3)
        x = nn.Dense(self.width, name="patches")(patches.reshape(count, rows * columns, -1))
        initial = nn.initializers.normal(0.02)
        grid = self.param("positions", initial, (_GRID, _GRID, self.width))
        grid = jnp.einsum("ri,cj,ijd->rcd", _bicubic(rows), _bicubic(columns), grid)
        token = self.param("class_token", initial, (1, 1, self.width))
        return jnp.concatenate([token.repeat(count, 0), x + grid.reshape(1, -1, self.width)], 1)

    @nn.nowrap
    def read_params(self, read: Callable[..., np.ndarray]) -> dict[str, Any]:
        """The parameters, from `read(name, *shape)` on a file in the layout of `transformers`."""
        width, hidden = self.width, _MLP_RATIO * self.width

        def dense(name: str, outputs: int, *inputs: int) -> dict[str, np.ndarray]:
            kernel = np.moveaxis(read(f"{name}.weight", outputs, *inputs), 1, -1)
            return {"kernel": kernel.reshape(outputs, -1).T, "bias": read(f"{name}.bias", outputs)}

        def norm(name: str) -> dict[str, np.ndarray]:
            return {"scale": read(f"{name}.weight", width), "bias": read(f"{name}.bias", width)}

        def block(name: str) -> dict[str, Any]:
            attention = f"{name}.attention.attention"
            return {
                "norm1": norm(f"{name}.norm1"),
                **{p: dense(f"{attention}.{p}", width, width) for p in ("query", "key", "value")},
                "out": dense(f"{name}.attention.output.dense", width, width),
                "scale1": read(f"{name}.layer_scale1.lambda1", width),
                "norm2": norm(f"{name}.norm2"),
                "fc1": dense(f"{name}.mlp.fc1", hidden, width),
                "fc2": dense(f"{name}.mlp.fc2", width, hidden),
                "scale2": read(f"{name}.layer_scale2.lambda1", width),
            }

        positions = read("embeddings.position_embeddings", 1, 1 + _GRID**2, width)
        patches = dense("embeddings.patch_embeddings.projection", width, 3, _PATCH, _PATCH)
        token = read("embeddings.cls_token", 1, 1, width)
        *blocks, last = (block(f"encoder.layer.{i}") for i in range(self.depth))
        return {
            "patches": patches,
            "positions": positions[0, 1:].reshape(_GRID, _GRID, width),
            "class_token": token + positions[:, :1],
            "blocks": jax.tree.map(_stack, *blocks),
            "last_block": last,
            "norm": norm("layernorm"),
        }


class _Block(nn.Module):
    heads: int
    class_only: bool = False  # nothing reads the last block's patch tokens

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        y = nn.LayerNorm(name="norm1")(x)
        x = x[:, :1] if self.class_only else x
        q, k, v = (
            nn.Dense(width, name=name)(z).reshape(*z.shape[:2], self.heads, -1).swapaxes(1, 2)
            for name, z in {"query": y[:, : x.shape[1]], "key": y, "value": y}.items()
        )
        y = nn.Dense(width, name="out")(_attend(q, k, v).swapaxes(1, 2).reshape(x.shape))
        x += y * self.param("scale1", nn.initializers.ones, (width,))
        y = nn.Dense(_MLP_RATIO * width, name="fc1")(nn.LayerNorm(name="norm2")(x))
        y = nn.Dense(width, name="fc2")(y * (1 + jax.lax.erf(y / 2**0.5)) / 2)  # GELU
        return x + y * self.param("scale2", nn.initializers.ones, (width,))


def _attend(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """Attention on [N, heads, tokens, D]. It divides last, where there are fewer values."""
    logits = jnp.einsum("nhqd,nhkd->nhqk", q * q.shape[-1] ** -0.5, k)
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    return weights @ v / weights.sum(-1, keepdims=True)


def _framewise(block: _Block, x: jax.Array) -> jax.Array:
    if block.is_initializing():  # parameters cannot be made inside a plain JAX loop
        return block(x)
    unbound, variables = block.unbind()
    return cpu.framewise(partial(unbound.apply, variables), x)


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return np.stack(arrays, out=aligned_empty((len(arrays), *arrays[0].shape)))


def _bicubic(size: int) -> np.ndarray:
    """[size, 37] weights that resample the grid as PyTorch does. JAX's cubic has another a."""
    a = -0.75
    centres = (np.arange(size)[:, None] + 0.5) * _GRID / size - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = abs(taps - centres)
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("st,stg->sg", weights, np.eye(_GRID)[taps.clip(0, _GRID - 1)]).astype("f4")
