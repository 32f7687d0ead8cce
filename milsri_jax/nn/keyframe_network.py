"""The slides' DCNN: a classifier of keyframes into the concepts and NULL."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from milsri_jax.nn import backbones
from milsri_jax.nn.pixels import standardise
from milsri_jax.nn.pretrained import NETWORKS

BACKBONES = ("scratch", *backbones.BACKBONES)

_WIDTHS = (32, 64, 128, 256)
_DINO_PATCH = 14
_SHOTS_AT_ONCE = 16
_SUREST = 1e-7


class _Convolutions(nn.Module):
    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        x = standardise(frames)
        for width in _WIDTHS:
            # Group norm keeps no running statistics, so a batch of any size or mix will do.
            x = nn.relu(nn.GroupNorm(8)(nn.Conv(width, (3, 3), 2, use_bias=False)(x)))
        return x.mean((1, 2))


class KeyframeNetwork(nn.Module):
    """RGB frames [N, H, W, 3] with values from 0 to 255, to logits [N, classes]."""

    backbone: str
    classes: int

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        if self.backbone == "scratch":
            x = _Convolutions(name="body")(frames)
        else:
            patches = [
                max(1, round(side / _DINO_PATCH)) * _DINO_PATCH for side in frames.shape[1:3]
            ]
            size = backbones.SIZE if self.backbone == "vgg16" else patches
            frames = jax.image.resize(frames, (len(frames), *size, 3), "bilinear")
            body = NETWORKS[self.backbone].copy(parent=self, name="body")
            x = nn.LayerNorm(use_bias=False, use_scale=False)(body(frames))
        return nn.Dense(self.classes, kernel_init=nn.initializers.zeros, name="head")(x)


@dataclasses.dataclass(frozen=True)
class Committee:
    """Trained networks, as a feature map from a shot's pixels to each concept's log odds."""

    kernel: str  # the backbone
    arrays: dict[str, Any]  # the `shape` of a shot's keyframes, and each network's layers

    def __call__(self, x: jax.Array, rows: np.ndarray | None = None) -> np.ndarray:
        """[R, K * H * W * 3] -> [R, C], or the same for `rows` alone."""
        layers, pixels = unflatten_dict(self.arrays, "."), np.asarray(x)
        shape, members = layers.pop("shape").tolist(), jax.device_put(list(layers.values()))
        module = KeyframeNetwork(self.kernel, len(members[0]["head"]["bias"]))
        rows = np.arange(len(pixels)) if rows is None else rows
        odds = np.empty((len(rows), module.classes - 1), np.float32)
        for start in range(0, len(rows), _SHOTS_AT_ONCE):
            own = rows[start : start + _SHOTS_AT_ONCE]
            frames = pixels[np.resize(own, _SHOTS_AT_ONCE)].reshape(-1, *shape[1:]).astype("f4")
            with jax.default_matmul_precision("highest"):
                each = [_probabilities(module, params, frames) for params in members]
            by_shot = np.reshape(each, (len(members), _SHOTS_AT_ONCE, shape[0], -1))
            odds[start : start + len(own)] = shot_log_odds(by_shot)[: len(own)]
        return odds


def shot_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """[networks, shots, keyframes, C + 1] -> [shots, C]: their mean, at its best keyframe."""
    best = probabilities.mean(0, float)[..., :-1].max(1).clip(_SUREST, 1 - _SUREST)
    return np.log(best) - np.log1p(-best)


@jax.jit(static_argnums=0)
def _probabilities(module: KeyframeNetwork, params: Any, frames: jax.Array) -> jax.Array:
    return nn.softmax(jnp.asarray(module.apply({"params": params}, frames)))
