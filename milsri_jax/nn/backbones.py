"""What turns frames into features. Flax and the hub client load only with a network."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from milsri_jax.core import checks

BACKBONES = ("dinov2", "vgg16")
DEFAULT = "dinov2"
SIZE = (224, 224)
BATCH = 8


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A function from frames to features, checked on the way in and on the way out."""

    function: Callable[[np.ndarray], Any] = dataclasses.field(repr=False)
    name: str
    fingerprint: str  # of the weights' content
    size: tuple[int, int] = SIZE  # of a frame: height, width
    batch: int = BATCH  # the number of frames that a call should get

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Maps uint8 RGB frames [N, H, W, 3] to float32 features [N, D], not normalised."""
        frames = np.asarray(frames)
        shape = (*self.size, 3)
        if frames.dtype != np.uint8 or frames.shape[1:] != shape:
            raise ValueError(
                f"{self.name} takes uint8 RGB frames of shape [N, {str(shape)[1:-1]}], "
                f"but got {frames.dtype} of shape {list(frames.shape)}."
            )
        if not len(frames):  # only the function knows how wide its features are
            return self(np.zeros((1, *shape), np.uint8))[:0]
        starts = range(0, len(frames), self.batch)
        return np.concatenate([self._features(frames[i : i + self.batch]) for i in starts])

    def _features(self, frames: np.ndarray) -> np.ndarray:
        features = self.function(frames)
        checks.finite(f"{self.name}(frames)", features)
        with np.errstate(over="ignore"):
            features = np.array(features, np.float32)  # a copy: the function may reuse its buffer
        checks.finite(f"float32({self.name}(frames))", features)
        if features.ndim != 2 or len(features) != len(frames) or not features.size:
            raise ValueError(
                f"{self.name} must return a row of features for each frame, of shape "
                f"[{len(frames)}, D], but returned shape {list(features.shape)}."
            )
        return features


def load_backbone(name: str, weights: str | os.PathLike[str] | None = None) -> Backbone:
    """A pretrained network: DINOv2-small's class token (384 features) or VGG16's fc6 (4,096).

    Args:
        name: One of `BACKBONES`.
        weights: A folder that holds the network's `model.safetensors`. By default that file
            comes from the Hugging Face hub, once.
    """
    from milsri_jax.nn.pretrained import frame_encoder, load_pretrained

    module, variables, fingerprint = load_pretrained(name, weights)
    return Backbone(frame_encoder(module, variables, BATCH), name, fingerprint)


def custom_backbone(
    function: Callable[[np.ndarray], Any], name: str, size: tuple[int, int] = SIZE
) -> Backbone:
    """Wraps any callable from uint8 RGB frames [N, H, W, 3] to features [N, D].

    The name stands in for a fingerprint, so change it whenever the function changes.

    Example:
        >>> colour = custom_backbone(lambda frames: frames.mean((1, 2)), "colour", size=(4, 4))
        >>> colour(np.full((1, 4, 4, 3), 7, np.uint8)).tolist()
        [[7.0, 7.0, 7.0]]
    """
    if not callable(function):
        raise ValueError(f"A backbone's function must be callable, but is {function!r}.")
    if not isinstance(name, str) or not name.strip() or name in BACKBONES:
        taken = " or ".join(BACKBONES)
        raise ValueError(f"A custom backbone needs a name other than {taken}, but got {name!r}.")
    return Backbone(function, name, fingerprint=name, size=checked_size(size))


def checked_size(size: Any) -> tuple[int, int]:
    checks.count("size", size)
    checks.shape("size", size, (2,))
    return int(size[0]), int(size[1])
