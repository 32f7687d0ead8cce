"""Visual words: k-means, and their counts in the regions of a picture."""

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.video.word_search import arranged, nearest_words

REGIONS = ((1, 1), (2, 2), (3, 1))  # rows and columns


def kmeans(x: np.ndarray, count: int, seed: int = 0, steps: int = 10) -> np.ndarray:
    """Lloyd's algorithm from random rows of `x` [N, D]. With too few rows, some words repeat.

    The words have the type of `x`, so those of integers are rounded.
    """
    rng = np.random.default_rng(seed)
    words = x[np.resize(rng.permutation(len(x)), count)]
    for _ in range(steps if len(x) > count else 0):
        words = np.asarray(_means(x, nearest_words(x, arranged(words)), words))
    return words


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


@jax.jit
def _means(x: jax.Array, word: jax.Array, words: jax.Array) -> jax.Array:
    sizes = jnp.bincount(word, length=len(words))[:, None]
    means = jax.ops.segment_sum(x.astype(jnp.float32), word, len(words)) / jnp.maximum(sizes, 1)
    means = jnp.rint(means) if words.dtype == jnp.uint8 else means
    return jnp.where(sizes > 0, means.astype(words.dtype), words)
