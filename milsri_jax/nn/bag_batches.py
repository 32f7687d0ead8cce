"""Videos in padded batches of a few fixed shapes, so that little is padding and little compiles."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import Rows

_VIDEOS = 16
_SHOTS = 4096  # in a batch; longer videos come in smaller batches
_NARROWEST = 8


class Batch(NamedTuple):
    videos: np.ndarray  # [B]; a filler repeats a video, with no real shots
    rows: np.ndarray  # [B, S], each video's real shots first
    mask: np.ndarray  # [B, S]

    def features(self, rows: Rows) -> jax.Array:  # [B, S, D]
        return rows.take_scaled(jnp.ravel(self.rows)).reshape(*self.rows.shape, -1)


def batches(bags: Bags, videos: np.ndarray, rng: np.random.Generator | None = None) -> list[Batch]:
    """Each of `videos` once, among others of much its length. `rng` shuffles them."""
    lengths, real = np.asarray(bags.lengths), np.flatnonzero(bags.valid)
    offsets = np.cumsum(lengths) - lengths
    videos = videos if rng is None else rng.permutation(videos)
    widths = np.maximum(2 ** np.ceil(np.log2(lengths[videos])).astype(int), _NARROWEST)
    made = []
    for width in np.unique(widths):
        members, size = videos[widths == width], int(np.clip(_SHOTS // width, 1, _VIDEOS))
        for part in np.array_split(members, -(-len(members) // size)):
            own = np.resize(part, size)
            mask = (np.arange(width) < lengths[own, None]) & (np.arange(size) < len(part))[:, None]
            made.append(Batch(own, real[offsets[own, None] + np.arange(width) * mask], mask))
    return made if rng is None else [made[i] for i in rng.permutation(len(made))]
