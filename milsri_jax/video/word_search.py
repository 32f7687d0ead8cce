"""The nearest word to each descriptor: exact, but without most of the distances.

Closeness is x . w - |w|^2 / 2. A vector's sketch is its first principal components and the length
of the rest, so a product of sketches is never below that of the vectors. Words lie in groups of
neighbours, and a descriptor visits only the groups whose bound could beat its best word.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from milsri_jax.core.rows import matmul, power_of_two

_GROUP = 32  # words
_FEWEST_WORDS = 1024  # for the bounds to pay
_SKETCH_SHARE = 3  # a sketch has one in this many of the columns
_ROWS_AT_ONCE = 4096
_ROWS_IN_CACHE = 128
_TILE = 32  # rows that visit a group together
_TILES_IN_CACHE = 64
_TILES_AT_ONCE = 1024
_SLACK = 1e-4  # of a squared length; far more than float32 can take from a bound


class Codebook(NamedTuple):
    """Words, arranged for the search. Some may repeat, to fill the groups."""

    size: Any  # K
    centre: Any  # [D]; whole for whole words, so that SIFT's arithmetic stays exact
    words: Any  # [G, L, D], less the centre
    halves: Any  # [G, L], of their squared lengths
    numbers: Any  # [G, L], as the caller knows them
    axes: Any = None  # [D, S - 2]
    sketches: Any = None  # [G * L, S]


def arranged(words: np.ndarray) -> Codebook:
    """`words` [K, D] in groups. A few words, or those on an accelerator, make one group."""
    centre = words.mean(0).astype(words.dtype).astype(np.float32)
    centred, (count, dim) = np.float32(words - centre), words.shape
    halves, numbers = np.sum(centred**2, 1) / 2, np.arange(count, dtype=np.int32)[None]
    bounds: tuple[Any, ...] = ()
    if count >= _FEWEST_WORDS and dim >= 4 * _SKETCH_SHARE and jax.default_backend() == "cpu":
        axes = np.float32(_axes(centred)[:, : dim // _SKETCH_SHARE - 2])
        numbers = _neighbours(centred @ axes)
        sketches = np.c_[_sketch(centred, axes), -halves]
        bounds = axes, sketches[numbers.ravel()]
    arrays = centre, centred[numbers], halves[numbers], numbers, *bounds
    return Codebook(count, *jax.device_put(arrays))


def nearest_words(x: np.ndarray, book: Codebook) -> np.ndarray:
    """The number of the word nearest to each of `x` [N, D]; the lowest, if several are."""
    search = _among_all if book.sketches is None else _pruned
    found = [search(*chunk, book) for chunk in _counted(x, _ROWS_AT_ONCE)]
    return np.concatenate([np.zeros(0, np.int32), *found])[: len(x)]


def in_chunks(x: np.ndarray, size: int) -> np.ndarray:
    """[N, ...] as [chunks, size, ...], filled with zeros. One shape means one compilation."""
    spare = np.zeros((-len(x) % size, *x.shape[1:]), x.dtype)
    return np.concatenate([x, spare]).reshape(-1, size, *x.shape[1:])


def _counted(x: np.ndarray, size: int) -> list[tuple[np.ndarray, int]]:
    """Each chunk, and how many of its entries are meant."""
    return [(chunk, min(len(x) - n * size, size)) for n, chunk in enumerate(in_chunks(x, size))]


def _axes(centred: np.ndarray) -> np.ndarray:
    """The principal axes of [..., N, D] as columns, the longest first."""
    return np.linalg.eigh((centred.mT @ centred).astype(float))[1][..., ::-1]


def _neighbours(points: np.ndarray) -> np.ndarray:
    """Row numbers [G, L], from halving each group across its longest axis."""
    groups = power_of_two(-(-len(points) // _GROUP))
    numbers = np.resize(np.arange(len(points), dtype=np.int32), (1, groups * _GROUP))
    while len(numbers) < groups:
        own = points[numbers, :_GROUP]
        own = own - own.mean(1, keepdims=True)
        order = np.argsort(np.matvec(own, _axes(own)[..., 0]))
        numbers = np.take_along_axis(numbers, order, 1).reshape(2 * len(numbers), -1)
    return numbers


@jax.jit
def _sketch(centred: jax.Array, axes: jax.Array) -> jax.Array:
    head, whole = matmul(centred, axes), jnp.sum(centred**2, 1)
    rest = jnp.maximum(whole - jnp.sum(head**2, 1), 0) + _SLACK * whole
    return jnp.c_[head, jnp.sqrt(rest)]


def _pruned(x: Any, count: int, book: Codebook) -> np.ndarray:
    """Visits each row's most promising group, and then all that could still match its best."""
    x = jax.device_put(x)
    bounds = np.asarray(_bounds(x, count, book))[:, :count]
    best, highest = np.full(count, -np.inf, np.float32), bounds.max(0)
    first = _visit(x, book, bounds == highest, best)
    others = _visit(x, book, (bounds >= best) & (bounds < highest), best)
    nearest = np.full(count, book.size, np.int32)
    for row, closeness, number in (first, others):
        wins = closeness == best[row]
        np.minimum.at(nearest, row[wins], number[wins])
    return nearest


def _visit(x: jax.Array, book: Codebook, wanted: np.ndarray, best: np.ndarray) -> Any:
    """The row, closeness and best word of each pair in `wanted` [G, N]. It raises `best` [N]."""
    group, row = np.divmod(np.flatnonzero(wanted), len(best))
    visitors = np.bincount(group, minlength=len(wanted))
    spare = -visitors % _TILE
    slot = np.arange(len(row)) + (np.cumsum(spare) - spare)[group]
    groups = np.repeat(np.arange(len(wanted), dtype=np.int32), (visitors + spare) // _TILE)
    tiles = np.zeros((len(groups), _TILE), np.int32)
    tiles.ravel()[slot] = row
    chunks = _counted(np.c_[groups, tiles], _TILES_AT_ONCE)
    found = [_in_tiles(x, *chunk, book) for chunk in chunks] or [(best, row)]
    closeness, number = (np.concatenate(own).ravel()[slot] for own in zip(*found, strict=True))
    np.maximum.at(best, row, closeness)
    return row, closeness, number


@jax.jit
def _bounds(x: jax.Array, count: jax.Array, book: Codebook) -> jax.Array:  # [G, N]
    def by_group(rows: jax.Array) -> jax.Array:
        sketches = jnp.c_[_sketch(rows - book.centre, book.axes), jnp.ones(len(rows), jnp.float32)]
        bounds = matmul(book.sketches, sketches.T)
        return bounds.reshape(*book.numbers.shape, -1).max(1)

    return _in_pieces(by_group, x, count, _ROWS_IN_CACHE, axis=1)


@jax.jit
def _in_tiles(x: jax.Array, tiles: jax.Array, count: jax.Array, book: Codebook) -> Any:
    """A tile is a group's number, and then those of the rows that visit it."""
    each = jax.vmap(lambda tile: _best_of_group(x[tile[1:]], book, tile[0]))
    return _in_pieces(each, tiles, count, _TILES_IN_CACHE)


@jax.jit
def _among_all(x: jax.Array, count: jax.Array, book: Codebook) -> jax.Array:
    return _in_pieces(lambda rows: _best_of_group(rows, book, 0)[1], x, count, _ROWS_IN_CACHE)


def _best_of_group(x: jax.Array, book: Codebook, group: Any) -> tuple[jax.Array, jax.Array]:
    # XLA vectorises a maximum across rows, but not an argmax.
    products = matmul(book.words[group], (x - book.centre).T)
    closeness = products - book.halves[group][:, None]
    best = closeness.max(0)
    return best, jnp.where(closeness == best, book.numbers[group][:, None], book.size).min(0)


def _in_pieces(
    function: Callable[[jax.Array], Any], x: jax.Array, count: jax.Array, size: int, axis: int = 0
) -> Any:
    """`function(x)`, a piece at a time, but zeros along `axis` once `count` entries are done."""

    def step(i: jax.Array, whole: Any) -> Any:
        new = function(lax.dynamic_slice_in_dim(x, i * size, size))
        return jax.tree.map(
            lambda old, piece: lax.dynamic_update_slice_in_dim(old, piece, i * size, axis),
            whole,
            new,
        )

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, x))
    return lax.fori_loop(0, -(-count // size), step, zeros)
