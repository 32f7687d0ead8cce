"""Fisher vectors: PCA, a diagonal Gaussian mixture, and the gradient of its likelihood."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core.rows import matmul
from milsri_jax.video.codebook import kmeans
from milsri_jax.video.word_search import in_chunks

ROWS_AT_ONCE = 2048

_VARIANCE_FLOOR = 1e-3  # of the sample's mean variance
_LEAST_MASS = 1e-2  # descriptors; a Gaussian that loses them all keeps a finite weight
_NEGLIGIBLE = -30.0  # a log posterior; smaller ones become subnormal numbers, which are slow
_STEPS = 30
_TOL = 1e-2  # the gain in a descriptor's log likelihood at which EM stops


class Projection(NamedTuple):
    centre: Any  # [D]
    axes: Any  # [D, M], by falling variance


class Mixture(NamedTuple):
    weights: Any  # [K]
    means: Any  # [K, M]
    variances: Any  # [K, M]


class Statistics(NamedTuple):
    """Sums over descriptors, so those of a stream's parts add up."""

    log_likelihood: Any  # []
    mass: Any  # [K]: the posteriors
    moments: Any  # [K, 2 M]: the posteriors times x, and times x²

    def __add__(self, other: Any) -> "Statistics":
        return Statistics(*(np.add(a, b, dtype=float) for a, b in zip(self, other, strict=True)))


@jax.jit(static_argnums=1)
def pca(x: jax.Array, dim: int) -> Projection:
    centre = x.mean(0)
    centred = x - centre[None]
    return Projection(centre, jnp.linalg.eigh(matmul(centred.T, centred))[1][:, ::-1][:, :dim])


@jax.jit
def project(x: jax.Array, projection: Projection) -> jax.Array:
    return matmul(x - projection.centre[None], projection.axes)


def statistics(x: np.ndarray, mixture: Mixture, projection: Projection | None = None) -> Statistics:
    """Of descriptors [N, D], which are first projected if there is a `projection`."""
    chunks = in_chunks(np.asarray(x, np.float32), ROWS_AT_ONCE)
    parts = (
        _statistics(chunk, len(x) - number * ROWS_AT_ONCE, mixture, projection)
        for number, chunk in enumerate(chunks)
    )
    return total(parts, mixture)


def total(parts: Iterable[Statistics], mixture: Mixture) -> Statistics:
    count, dim = mixture.means.shape
    nothing = Statistics(0.0, np.zeros(count), np.zeros((count, 2 * dim)))
    return functools.reduce(Statistics.__add__, parts, nothing)


def fit_mixture(x: np.ndarray, count: int, seed: int = 0) -> Mixture:
    """EM from k-means, on descriptors [N, M] that are centred, as PCA leaves them."""
    spread = float(x.var(0).mean()) or 1.0
    means = kmeans(x, count, seed)
    mixture = Mixture(np.full(count, 1 / count, "f4"), means, np.full_like(means, spread / 10))
    before = -np.inf
    for step in range(_STEPS):
        log_likelihood, mass, moments = statistics(x, mixture)
        mass = np.maximum(mass, _LEAST_MASS)
        means, squares = np.split(moments / mass[:, None], 2, 1)
        variances = np.maximum(squares - means**2, _VARIANCE_FLOOR * spread)
        mixture = Mixture(*(own.astype("f4") for own in (mass / mass.sum(), means, variances)))
        if step and log_likelihood - before < _TOL * len(x):
            break
        before = log_likelihood
    return mixture


def fisher_vector(sums: Statistics, mixture: Mixture, normalise: bool = True) -> np.ndarray:
    """The gradients for all means and then all deviations, [2 K M]. No descriptors give zeros.

    Normalising takes signed square roots, and then scales to length 1.

    Example:
        >>> mixture = Mixture(np.float32([0.5, 0.5]), np.float32([[0], [2]]), np.ones((2, 1), "f4"))
        >>> fisher_vector(statistics([[0], [1], [3]], mixture), mixture).round(4).tolist()
        [0.5937, 0.3937, -0.5758, 0.4011]
    """
    weights, means, variances = (np.asarray(own, float) for own in mixture)
    mass, (first, second) = sums.mass[:, None], np.split(sums.moments, 2, 1)
    of_means = (first - mass * means) / np.sqrt(variances)
    of_deviations = ((second - 2 * means * first + mass * means**2) / variances - mass) / 2**0.5
    vector = np.ravel([of_means, of_deviations] / np.sqrt(weights[:, None])) / max(mass.sum(), 1)
    return unit(np.sign(vector) * np.sqrt(np.abs(vector))) if normalise else vector


def unit(vector: np.ndarray) -> np.ndarray:
    """Of length 1, unless it is all zero."""
    return vector / (np.sqrt(np.square(vector).sum()) or 1)


@jax.jit
def _statistics(
    x: jax.Array, count: jax.Array, mixture: Mixture, projection: Projection | None
) -> Statistics:
    """Of the first `count` rows."""
    x = x if projection is None else project(x, projection)
    powers, (weights, means, variances) = jnp.hstack([x, x**2]), mixture
    offsets = jnp.log(weights) - (means**2 / variances + jnp.log(2 * np.pi * variances)).sum(1) / 2
    joint = matmul(powers, jnp.hstack([means / variances, -0.5 / variances]).T) + offsets[None]
    most, real = joint.max(1, keepdims=True), (jnp.arange(len(x)) < count)[:, None]
    odds = jnp.exp(jnp.maximum(joint - most, _NEGLIGIBLE))
    evidence = odds.sum(1, keepdims=True)
    posteriors = odds * (real / evidence)
    log_likelihood = jnp.sum((most + jnp.log(evidence)) * real)
    return Statistics(log_likelihood, posteriors.sum(0), matmul(posteriors.T, powers))
