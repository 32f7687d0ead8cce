"""The input that both networks were trained on."""

import jax
import jax.numpy as jnp
import numpy as np

_IMAGENET_MEAN = 255 * np.array([[[[0.485, 0.456, 0.406]]]], np.float32)
_IMAGENET_STD = 255 * np.array([[[[0.229, 0.224, 0.225]]]], np.float32)


def standardise(frames: jax.Array) -> jax.Array:
    """RGB frames [N, H, W, 3] with values from 0 to 255, to ImageNet's zero mean and unit scale."""
    if frames.ndim != 4 or frames.shape[-1] != 3:
        raise ValueError(f"frames must have shape [N, H, W, 3], but have {list(frames.shape)}.")
    return (jnp.asarray(frames, jnp.float32) - _IMAGENET_MEAN) / _IMAGENET_STD
