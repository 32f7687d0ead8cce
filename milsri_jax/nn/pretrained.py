"""The published networks with their weights, and how they are run on frames."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from milsri_jax.nn.dinov2 import DINOv2
from milsri_jax.nn.vgg import VGG16
from milsri_jax.nn.weights import Release, WeightsFile, download, find

NETWORKS: dict[str, DINOv2 | VGG16] = {"dinov2": DINOv2(), "vgg16": VGG16()}
RELEASES = {
    "dinov2": Release(
        "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "0d27b99710fa5ba9"
    ),
    "vgg16": Release(
        "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", "737be44a3dc1f9a9"
    ),
}


class Pretrained(NamedTuple):
    module: nn.Module
    variables: dict[str, Any]
    fingerprint: str


def load_pretrained(name: str, weights: str | os.PathLike[str] | None = None) -> Pretrained:
    """The Flax module and its variables. The arguments are those of `load_backbone`."""
    if name not in NETWORKS:
        raise ValueError(f"There is no backbone {name!r}. Choose among {', '.join(NETWORKS)}.")
    module, release = NETWORKS[name], RELEASES[name]
    path = download(release) if weights is None else find(weights, release)
    file = WeightsFile(path, release)
    params = module.read_params(file.read)
    if weights is None and file.fingerprint != release.fingerprint:
        raise ValueError(f"{path.resolve()} is damaged. Delete it, and it is downloaded again.")
    return Pretrained(module, {"params": jax.device_put(params)}, file.fingerprint)


def frame_encoder(
    module: nn.Module, variables: dict[str, Any], batch: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Runs `module` on up to `batch` frames, with one compilation."""
    apply = jax.jit(module.apply)

    def encode(frames: np.ndarray) -> np.ndarray:
        padded = np.resize(frames, (batch, *frames.shape[1:]))
        # Accelerators round to fewer bits by default, and features must not depend on the device.
        with jax.default_matmul_precision("highest"):
            return np.asarray(apply(variables, padded))[: len(frames)]

    return encode
