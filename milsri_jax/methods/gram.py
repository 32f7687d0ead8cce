"""Features far wider than they are many, as a square factor of their Gram matrix."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from milsri_jax.core.devices import is_sharded
from milsri_jax.core.features import aligned_empty, to_device
from milsri_jax.core.rows import Rows, matmul, unscaled

MAX_ROWS = 12_000  # the matrix is then 1.2 GB in float64
_COLUMNS_AT_ONCE = 4096
_BAND = 1024  # rows
_NEGLIGIBLE = 1e-6  # of the largest squared norm; float32 products resolve no less


class Narrowed(NamedTuple):
    """`rows` have the dot products of `wide`, and so give the same scores for every SVM."""

    rows: Rows
    wide: Rows
    pivots: np.ndarray | None = None  # the rows that span the others, if `rows` is a factor

    def widen(self, w: np.ndarray) -> np.ndarray:
        """Models [K, R] on `rows` as models [K, D] on `wide`."""
        if self.pivots is None:
            return w
        from scipy.linalg import solve_triangular  # slow to import

        rank = len(self.pivots)
        lower = np.asarray(self.rows.x)[self.pivots, :rank]
        coefficients = np.zeros((self.rows.size, len(w)), w.dtype)
        coefficients[self.pivots] = solve_triangular(lower, w[:, :rank].T, "T", lower=True)
        return np.asarray(jax.jit(Rows.combine)(self.wide, coefficients))


def narrowed(rows: Rows) -> Narrowed:
    """A pivoted Cholesky factor, if that at least halves the columns; otherwise `rows` itself."""
    count, dim = rows.x.shape
    if count > min(dim // 2, MAX_ROWS) or is_sharded(rows.x):
        return Narrowed(rows, rows)
    from scipy.linalg.lapack import dpstrf

    gram = np.asarray(_upper_gram(rows)).astype(np.float64).T
    lower, order, rank, _ = dpstrf(gram, _NEGLIGIBLE * gram.diagonal().max(), 1, overwrite_a=1)
    factor = aligned_empty((count, count), rows.centre.dtype)
    lower[:, rank:] = 0
    factor[order - 1] = np.tril(lower)
    return Narrowed(unscaled(to_device(factor)), rows, order[: max(rank, 1)] - 1)


@jax.jit
def _upper_gram(rows: Rows) -> jax.Array:
    """In bands of rows, which leave out most of what lies below the diagonal."""
    count, dim = rows.x.shape
    steps = -(-dim // _COLUMNS_AT_ONCE)
    width, firsts = -(-dim // steps), range(0, count, _BAND)

    def add(i: jax.Array, bands: list[jax.Array]) -> list[jax.Array]:
        start = jnp.minimum(i * width, dim - width)
        x, centre, scale = (lax.dynamic_slice_in_dim(a, start, width, -1) for a in rows[:3])
        part = (x - centre) * scale * (start + jnp.arange(width) >= i * width)
        pairs = zip(bands, firsts, strict=True)
        return [band + matmul(part[a : a + _BAND], part[a:].T) for band, a in pairs]

    zeros = [jnp.zeros((min(_BAND, count - a), count - a), rows.centre.dtype) for a in firsts]
    bands = lax.fori_loop(0, steps, add, zeros)
    return jnp.vstack([jnp.pad(band, ((0, 0), (count - band.shape[1], 0))) for band in bands])
