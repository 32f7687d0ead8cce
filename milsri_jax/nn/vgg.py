"""VGG16 (Simonyan and Zisserman, 2015), as far as fc6."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from milsri_jax.nn import cpu
from milsri_jax.nn.pixels import standardise


class VGG16(nn.Module):
    """RGB frames [N, H, W, 3] with values from 0 to 255, to fc6 after its ReLU [N, features]."""

    stages: tuple[tuple[int, ...], ...] = ((64,) * 2, (128,) * 2, (256,) * 3, *[(512,) * 3] * 2)
    features: int = 4096

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        x = standardise(frames)
        for s, widths in enumerate(self.stages, 1):
            x = _Stage(widths, name=f"stage{s}")(x)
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
        for s, widths in enumerate(self.stages, 1):
            stage = params[f"stage{s}"] = {}
            for c, width in enumerate(widths, 1):
                kernel = read(f"features.{layer}.weight", width, channels, 3, 3)
                stage[f"kernel{c}"] = kernel.transpose(2, 3, 1, 0)
                stage[f"bias{c}"] = read(f"features.{layer}.bias", width)
                layer, channels = layer + 2, width  # ReLUs and poolings are numbered too
            layer += 1
        kernel = read("pre_logits.fc1.weight", self.features, channels, 7, 7)
        params["fc6_kernel"] = kernel.reshape(self.features, -1)
        params["fc6_bias"] = read("pre_logits.fc1.bias", self.features)
        return params


class _Stage(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        layers, channels = [], x.shape[-1]
        for c, width in enumerate(self.widths, 1):
            shape = (3, 3, channels, width)
            kernel = self.param(f"kernel{c}", nn.initializers.he_normal(), shape)
            bias = self.param(f"bias{c}", nn.initializers.zeros, (width,))
            layers.append((cpu.convolution(kernel), bias.reshape(1, 1, 1, -1)))
            channels = width

        def stage(x: jax.Array) -> jax.Array:
            for convolve, bias in layers:
                x = nn.relu(convolve(x) + bias)
            return nn.max_pool(x, (2, 2), (2, 2))

        return cpu.framewise(stage, x)
