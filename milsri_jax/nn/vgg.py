"""VGG16 (Simonyan and Zisserman, 2015), as far as fc6."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from milsri_jax.nn.pixels import standardise


class VGG16(nn.Module):
    """RGB frames [N, H, W, 3] with values from 0 to 255, to fc6 after its ReLU [N, features]."""

    stages: tuple[tuple[int, ...], ...] = ((64,) * 2, (128,) * 2, (256,) * 3, *[(512,) * 3] * 2)
    features: int = 4096

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        x = standardise(frames)
        for s, stage in enumerate(self.stages, 1):
            for c, width in enumerate(stage, 1):
                x = nn.relu(nn.Conv(width, (3, 3), name=f"conv{s}_{c}")(x))
            x = nn.max_pool(x, (2, 2), (2, 2))
        # fc6 keeps PyTorch's layout [out, C * H * W]: turning 411 MB round would hold it twice.
        x = x.transpose(3, 1, 2, 0).reshape(-1, len(x))
        initial = nn.initializers.lecun_normal(in_axis=1, out_axis=0)
        kernel = self.param("fc6_kernel", initial, (self.features, len(x)))
        bias = self.param("fc6_bias", nn.initializers.zeros, (self.features,))
        return nn.relu((kernel @ x).T + bias[None])

    @nn.nowrap
    def read_params(self, read: Callable[..., np.ndarray]) -> dict[str, Any]:
        """The parameters, from `read(name, *shape)` on a file in timm's layout."""
        params: dict[str, Any] = {}
        layer, channels = 0, 3
        for s, stage in enumerate(self.stages, 1):
            for c, width in enumerate(stage, 1):
                kernel = read(f"features.{layer}.weight", width, channels, 3, 3)
                bias = read(f"features.{layer}.bias", width)
                params[f"conv{s}_{c}"] = {"kernel": kernel.transpose(2, 3, 1, 0), "bias": bias}
                layer, channels = layer + 2, width  # ReLUs and poolings are numbered too
            layer += 1
        kernel = read("pre_logits.fc1.weight", self.features, channels, 7, 7)
        params["fc6_kernel"] = kernel.reshape(self.features, -1)
        params["fc6_bias"] = read("pre_logits.fc1.bias", self.features)
        return params
