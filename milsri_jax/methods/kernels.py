"""Explicit feature maps whose dot products approximate a kernel."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import matmul, unscaled

LANDMARKS = 512
_LOW_RANK = 128
_FOURIER_FEATURES = 4096
_ADDITIVE_ORDER = 2
_MAX_MAPPED_BYTES = 2**33
ADDITIVE = ("intersection", "chi2")


@functools.partial(jax.tree_util.register_dataclass, data_fields=["arrays"], meta_fields=["kernel"])
@dataclasses.dataclass(frozen=True)
class FeatureMap:
    """A fitted map. The RBF maps hold their input's `centre` and `scale`, which sets the width."""

    kernel: str
    arrays: dict[str, Any]

    def __call__(self, x: jax.Array) -> jax.Array:  # [R, D] -> [R, M]
        if self.kernel in ADDITIVE and (least := float(jnp.min(x))) < 0:
            raise ValueError(
                f"The {self.kernel} kernel is for histograms, but a feature is {least:g}. "
                "Use the linear or rbf kernel."
            )
        mapped = jax.eval_shape(_apply, self, x)
        if (size := mapped.size * mapped.dtype.itemsize) > _MAX_MAPPED_BYTES:
            raise ValueError(
                f"The {self.kernel} kernel would turn these {len(x):,} shots into "
                f"{size / 1e9:.0f} GB of features, and the limit is {_MAX_MAPPED_BYTES / 1e9:.1f}. "
                "Train with the linear kernel, or predict on fewer videos at a time."
            )
        return _apply(self, x)

    def of_bags(self, bags: Bags) -> jax.Array:
        return self(bags.features)


def nystrom(landmarks: np.ndarray, centre: np.ndarray, scale: np.ndarray, size: int) -> FeatureMap:
    """A map to at most `size` features, exact on `landmarks` for exp(-|scale * (x - y)|^2)."""
    points = (landmarks - centre) * scale
    wide = points.astype(np.float64)
    norms = np.sum(wide**2, 1)
    values, vectors = np.linalg.eigh(np.exp(2 * wide @ wide.T - norms - norms[:, None]))
    kept = values > 1e-6 * values[-1]
    whitening = (vectors * kept / np.sqrt(np.where(kept, values, 1))).astype(centre.dtype)
    # Padding gives every fold the same shapes, and so one compilation.
    spare = (0, size - len(points))
    points, whitening = np.pad(points, (spare, (0, 0))), np.pad(whitening, (spare, spare[::-1]))
    if kept.sum() <= _LOW_RANK:  # as in few dimensions; the columns that go are all zero
        whitening = whitening[:, -_LOW_RANK:]
    arrays = {"centre": centre, "scale": scale, "landmarks": points, "whitening": whitening}
    return FeatureMap("rbf", arrays)


def fourier(rng: np.random.Generator, centre: np.ndarray, scale: np.ndarray) -> FeatureMap:
    """Random Fourier features for exp(-|scale * (x - y)|^2)."""
    frequencies = rng.normal(0, 2**0.5, (_FOURIER_FEATURES, len(centre))).astype(centre.dtype)
    phases = rng.uniform(0, 2 * np.pi, _FOURIER_FEATURES).astype(centre.dtype)
    arrays = {"centre": centre, "scale": scale, "frequencies": frequencies, "phases": phases}
    return FeatureMap("rbf_fourier", arrays)


def additive(kernel: str, order: int = _ADDITIVE_ORDER, step: float | None = None) -> FeatureMap:
    """Vedaldi and Zisserman's map: 2 * order + 1 samples of the kernel's spectrum per feature."""
    if kernel == "chi2":
        frequencies = np.arange(order + 1) * (step or 2 * np.pi / (5.86 * order**0.5 + 3.65))
        spectrum = 1 / np.cosh(np.pi * frequencies)
    else:
        period = 2.38 * np.log(order + 0.8) + 5.6
        frequencies = np.arange(order + 1) * (step or 2 * np.pi / period)
        spectrum = 2 / np.pi / (1 + 4 * frequencies**2)
    repeats = [1] + [2] * order  # a cosine and a sine for each frequency but zero
    arrays = {
        "frequencies": np.repeat(frequencies, repeats),
        "phases": np.array([0] + [0, -np.pi / 2] * order),
        "weights": np.repeat(frequencies[1] * spectrum * repeats, repeats),
    }
    return FeatureMap(kernel, {name: array.astype(np.float32) for name, array in arrays.items()})


@jax.jit
def _apply(feature_map: FeatureMap, x: jax.Array) -> jax.Array:
    def features(chunk: jax.Array, arrays: dict[str, jax.Array]) -> jax.Array:
        if feature_map.kernel in ADDITIVE:
            value = chunk[..., None]
            angle = arrays["frequencies"] * jnp.log(jnp.where(value > 0, value, 1))
            mapped = jnp.sqrt(value * arrays["weights"]) * jnp.cos(angle + arrays["phases"])
            return mapped.reshape(len(chunk), -1)
        chunk = chunk * arrays["scale"]
        if feature_map.kernel == "rbf_fourier":
            angle = matmul(chunk, arrays["frequencies"].T) + arrays["phases"]
            return (2 / angle.shape[1]) ** 0.5 * jnp.cos(angle)
        points = arrays["landmarks"]
        norms = jnp.sum(chunk**2, 1, keepdims=True) + jnp.sum(points**2, 1)
        similarity = jnp.exp(jnp.minimum(2 * matmul(chunk, points.T) - norms, 0))
        return matmul(similarity, arrays["whitening"])

    rows = unscaled(x, feature_map.arrays.get("centre"))
    return rows.map(features, feature_map.arrays, sharded=True)
