"""The l1-l2 selection of reliable shots."""

import enum
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core import checks
from milsri_jax.core.backend import tuning
from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import compact, take_or_zero


class ShotKind(enum.IntEnum):
    """How a training shot stands to its video's label."""

    UNUSED = -1  # padding, or in a video that was left out
    RELIABLE = 0  # loss <= lam
    AMBIGUOUS = 1  # lam < loss <= 1
    NOISY = 2  # loss > 1: on the wrong side


def kinds_of(losses: Any, lam: Any) -> jax.Array:
    """The `ShotKind` of each hinge loss. Noisy wins where lam > 1."""
    doubtful = jnp.where(losses > lam, ShotKind.AMBIGUOUS, ShotKind.RELIABLE)
    return jnp.where(losses > 1, ShotKind.NOISY, doubtful).astype(jnp.int8)


def quota(share: Any, lengths: Any) -> jax.Array:
    """ceil(share * lengths), such that 0.6 of 25 is 15 although float32 makes it 15.000001."""
    product = jnp.asarray(share, jnp.float32) * jnp.asarray(lengths, jnp.float32)
    nearest = jnp.round(product)
    whole = jnp.abs(product - nearest) <= 1.5e-7 * nearest
    return jnp.where(whole, nearest, jnp.ceil(product)).astype(jnp.int32)


def select(
    losses: Any,  # [V, S]
    mask: Any,  # [V, S] bool
    min_count: Any,  # [] or [V]
    lam: Any,
    gamma: Any,
) -> jax.Array:  # [V, S] bool
    """In each bag, the q that minimises q . losses - lam |q|_1 - gamma |q|_2, |q|_1 >= min_count.

    With losses sorted upward, rank j is selected if j <= min_count or if its loss is below
    lam + gamma / (sqrt(j) + sqrt(j - 1)). Ties go to the lower index. Padding may hold anything.

    Example:
      >>> losses = jnp.array([[0.9, 0.05, 0.3, 1.4, 0.15]])
      >>> select(losses, losses > 0, 1, lam=0.1, gamma=0.2).astype(int).tolist()
      [[0, 1, 0, 0, 1]]
    """
    losses, mask = checks.as_array(losses, float), checks.as_flags("mask", mask)
    if losses.ndim != 2:
        raise ValueError(f"losses has shape {list(losses.shape)}; expected [videos, shots].")
    checks.shape("mask", mask, losses.shape)
    checks.shape("min_count", min_count, (), losses.shape[:1])
    checks.non_negative("min_count", min_count)
    for name, reward in (("lam", lam), ("gamma", gamma)):
        checks.non_negative(name, reward)
        checks.shape(name, reward, ())
    if (real := checks.concrete(mask)) is not None:
        checks.require("shots", real.sum(1), "1 or more, as no bag may be empty", lambda n: n > 0)
        checks.require("losses", losses, "finite on real shots", lambda _: True, where=real)
    return _select_padded(losses, mask, checks.as_array(min_count, float), lam, gamma)


def threshold(rank: jax.Array, lam: Any, gamma: Any) -> jax.Array:
    """The loss below which a bag's shot of this rank, from 1, pays for itself."""
    return lam + gamma / (jnp.sqrt(rank) + jnp.sqrt(rank - 1))


@jax.jit
def _select_padded(
    losses: jax.Array, mask: jax.Array, min_count: jax.Array, lam: Any, gamma: Any
) -> jax.Array:
    def one_bag(losses: jax.Array, mask: jax.Array, min_count: jax.Array) -> jax.Array:
        losses = jnp.where(mask, losses, jnp.inf)
        ascending = jnp.sort(losses, stable=False)
        rank = jnp.arange(1, len(losses) + 1, dtype=losses.dtype)
        chosen = (rank - 1 < min_count) | (ascending < threshold(rank, lam, gamma))
        # Sorting values alone is several times faster than carrying their indices along.
        cutoff = jnp.max(ascending, where=chosen, initial=-jnp.inf)
        below, tied = losses < cutoff, losses == cutoff
        return mask & (below | (tied & (jnp.cumsum(tied) <= jnp.sum(chosen) - jnp.sum(below))))

    return jax.vmap(one_bag)(losses, mask, jnp.broadcast_to(min_count, len(losses)))


def select_rows(
    bags: Bags,
    losses: jax.Array,  # [R]
    min_count: jax.Array,  # [V]
    lam: Any,
    gamma: Any,
    wanted: jax.Array,  # [V] bool
) -> jax.Array:  # [R] bool
    """`select` on packed rows of the `wanted` bags, sorting only the bags that need it.

    Losses under the last rank's threshold are selected whatever their order. A bag needs a sort
    only if it would also take its next shot. Those bags are padded to a few widths, so one long
    video does not lengthen the rest.
    """
    candidate = bags.valid & wanted[bags.bag_of_row]
    last_rank = bags.lengths.astype(losses.dtype)
    selected = candidate & (losses < threshold(last_rank, lam, gamma)[bags.bag_of_row])
    count = bags.sum(selected.astype(losses.dtype))
    next_loss = -bags.max(jnp.where(candidate & ~selected, -losses, -jnp.inf))
    takes_next = (count < min_count) | (next_loss < threshold(count + 1, lam, gamma))
    unsettled = takes_next & (next_loss < jnp.inf)

    def sort_bucket(selected: jax.Array, shortest: int, width: int) -> jax.Array:
        size = min(max(1, tuning().sorted_values // width), len(bags))
        queue, queued = compact(unsettled & (bags.spans > shortest) & (bags.spans <= width), size)

        def step(i: jax.Array, selected: jax.Array) -> jax.Array:
            bag = lax.dynamic_slice_in_dim(queue, i * size, size)
            index = bags.row_index(bag, width)
            padded, least = take_or_zero(losses, index), take_or_zero(min_count, bag)
            chosen = _select_padded(padded, index < len(losses), least, lam, gamma)
            return selected.at[index].set(chosen, mode="drop")

        return lax.fori_loop(0, -(-queued // size), step, selected)

    width = bags.max_span
    while width:
        narrower = width // 8 if width > 128 else 0
        selected, width = sort_bucket(selected, narrower, width), narrower
    return selected
