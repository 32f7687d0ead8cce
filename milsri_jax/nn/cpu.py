"""Ways to run a network that pay on a CPU. Other devices get the plain operation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# Winograd's F(4, 3), from Lavin and Gray (2016): four outputs for six products, not twelve.
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    "f4",
)
_KERNEL = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], "f4") / 24
)
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], "f4"
)
_WINOGRAD_CHANNELS = 128  # with fewer, the transforms cost what they save

Layer = Callable[[jax.Array], jax.Array]


def framewise(layer: Callable[[jax.Array], Any], x: jax.Array) -> jax.Array:
    """`layer(x)`, one frame at a time, so that what lies between its steps stays in the cache."""
    if jax.default_backend() != "cpu":
        return layer(x)
    return jax.lax.map(lambda frame: layer(frame[None])[0], x)


def convolution(kernel: jax.Array) -> Layer:
    """Convolves [N, H, W, in] with `kernel` [3, 3, in, out], padded with zeros to keep its size."""
    if jax.default_backend() != "cpu" or kernel.shape[2] < _WINOGRAD_CHANNELS:
        return partial(_convolve, kernel)
    return partial(_winograd, [_mix(row, [*kernel])[None] for row in _KERNEL])


def _winograd(kernels: list[jax.Array], x: jax.Array) -> jax.Array:
    """Winograd's form down the columns only: across the rows too, XLA's copies eat the gain."""
    count, height, width, _ = x.shape
    rounded = height + -height % 4
    x = jnp.pad(x, [(0, 0), (1, 1 + rounded - height), (0, 0), (0, 0)])
    rows = [jax.lax.slice_in_dim(x, i, i + rounded - 3, stride=4, axis=1) for i in range(6)]
    y = sum(
        _convolve(kernel, _mix(inward, rows))[:, :, None] * outward.reshape(1, 1, 4, 1, 1)
        for kernel, inward, outward in zip(kernels, _INPUT, _OUTPUT.T, strict=True)
    )
    return jnp.reshape(y, (count, rounded, width, -1))[:, :height]


def _mix(weights: np.ndarray, arrays: list[jax.Array]) -> jax.Array:
    first, *rest = (w * array for w, array in zip(weights, arrays, strict=True) if w)
    return sum(rest, first)


def _convolve(kernel: jax.Array, x: jax.Array) -> jax.Array:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
