"""Visual words: k-means, and their counts in the regions of a picture."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

REGIONS = ((1, 1), (2, 2), (3, 1))  # rows and columns

_ROWS_AT_ONCE = 1024
_ROWS_IN_CACHE = 256
_LANES = 64


def nearest_words(x: np.ndarray, words: np.ndarray | jax.Array) -> np.ndarray:
    """The nearest of `words` [K, D] to each of `x` [N, D].

    If both are uint8, as SIFT is, the arithmetic is in integers: faster, and exact on any device.
    """
    chunks = in_chunks(x, _ROWS_AT_ONCE)
    found = [_nearest(chunk, words) for chunk in chunks]
    return np.concatenate([np.zeros(0, np.int32), *found])[: len(x)]


def kmeans(x: np.ndarray, count: int, seed: int = 0, steps: int = 10) -> np.ndarray:
    """Lloyd's algorithm from random rows of `x` [N, D]. With too few rows, some words repeat.

    The words have the type of `x`, so those of integers are rounded.
    """
    rng = np.random.default_rng(seed)
    words = x[np.resize(rng.permutation(len(x)), count)]
    for _ in range(steps if len(x) > count else 0):
        words = _means(x, nearest_words(x, words), words)
    return np.asarray(words)


def bag_of_words(
    word: np.ndarray, places: np.ndarray, count: int, regions: tuple[tuple[int, int], ...] = REGIONS
) -> np.ndarray:
    """Each region's share of every `word` [N], by `places` [N, 2] from 0 to 1.

    Example:
        >>> places = np.array([[0.1, 0.1], [0.9, 0.1], [0.9, 0.9]])
        >>> (15 * bag_of_words(np.array([0, 1, 1]), places, 2, ((1, 1), (2, 2)))).round().tolist()
        [1.0, 2.0, 3.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0, 3.0]
    """
    counts = []
    for rows, columns in regions:
        x, y = np.minimum(places * (columns, rows), (columns - 1, rows - 1)).astype(int).T
        counts.append(np.bincount((y * columns + x) * count + word, None, rows * columns * count))
    table = np.concatenate(counts).reshape(-1, count)
    return (table / np.maximum(table.sum(1, keepdims=True), 1) / len(table)).ravel()


def in_chunks(x: np.ndarray, size: int) -> np.ndarray:
    """[N, ...] as [chunks, size, ...], filled with zeros. One shape means one compilation."""
    spare = np.zeros((-len(x) % size, *x.shape[1:]), x.dtype)
    return np.concatenate([x, spare]).reshape(-1, size, *x.shape[1:])


@jax.jit
def _nearest(x: jax.Array, words: jax.Array) -> jax.Array:
    count, words = len(words), jnp.pad(words, ((0, -len(words) % _LANES), (0, 0)), "edge")
    exact = x.dtype == words.dtype == jnp.uint8
    x, words = (
        (own.astype(jnp.int16) - 128).astype(jnp.int8) if exact else own.astype(jnp.float32)
        for own in (x, words)
    )
    wide = jnp.int32 if exact else jnp.float32
    norms, columns = jnp.sum(words.astype(wide) ** 2, 1)[None], words.T

    def nearest(rows: jax.Array) -> jax.Array:
        products = jnp.dot(rows, columns, precision="highest", preferred_element_type=wide)
        # XLA vectorises a maximum but not an argmax, so that is left with two short lists.
        closeness = (2 * products - norms).reshape(len(rows), -1, _LANES)
        lane = closeness.max(1).argmax(1)
        place = jnp.take_along_axis(closeness, lane[:, None, None], 2)[..., 0].argmax(1)
        return jnp.minimum(place * _LANES + lane, count - 1)

    return lax.map(nearest, x.reshape(-1, _ROWS_IN_CACHE, x.shape[1])).ravel()


@jax.jit
def _means(x: jax.Array, word: jax.Array, words: jax.Array) -> jax.Array:
    sizes = jnp.bincount(word, length=len(words))[:, None]
    means = jax.ops.segment_sum(x.astype(jnp.float32), word, len(words)) / jnp.maximum(sizes, 1)
    means = jnp.rint(means) if words.dtype == jnp.uint8 else means
    return jnp.where(sizes > 0, means.astype(words.dtype), words)
