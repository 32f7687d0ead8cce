"""Products with a feature matrix that is centred and scaled as it is read, and never copied."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from milsri_jax.core.backend import tuning
from milsri_jax.core.devices import by_shard, is_sharded

_CENTRE_SAMPLE = 512
_FEWEST_ROWS = 256  # in a chunk; with fewer, a product mostly reads its other factor


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """A matrix product at full precision; accelerators would round float32 inputs by default."""
    # A lone row or column is doubled: some versions of XLA's CPU back end give it a naive loop.
    rows, columns = a.shape[0], b.shape[1]
    a = jnp.vstack([a, a]) if rows == 1 else a
    b = jnp.vstack([b.T, b.T]).T if columns == 1 else b
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)[:rows, :columns]


def power_of_two(size: int) -> int:
    """The next one. Padding to few sizes means few compilations."""
    return 1 << (size - 1).bit_length()


def compute_dtype(features: jax.Array) -> jnp.dtype:
    """float32, or float64 for float64 features."""
    return jnp.promote_types(features.dtype, jnp.float32)


class Rows(NamedTuple):
    """The matrix (x - centre) * scale, followed by the same for `tail`."""

    x: jax.Array  # [N, D], in any floating type; it may be sharded
    centre: Any  # [D], in the type to compute in
    scale: Any  # [D]
    tail: jax.Array | None = None  # [R - N, D]: further rows, without a copy of x

    @property
    def size(self) -> int:  # R
        return len(self.x) + (0 if self.tail is None else len(self.tail))

    def take_scaled(self, index: jax.Array) -> jax.Array:
        return self.take(index) * self.scale

    def take(self, index: jax.Array) -> jax.Array:
        """Rows `index`, less the centre. The scale is cheaper to apply on the other factor."""
        rows = _gather(self.x, index).astype(self.centre.dtype)
        if self.tail is not None:
            beyond = index - len(self.x)
            rows = jnp.where(beyond[:, None] < 0, rows, _gather(self.tail, beyond))
        return rows - self.centre

    def fold_chunks[Carry](
        self, visit: Callable[[Carry, jax.Array, jax.Array], Carry], init: Carry
    ) -> Carry:
        """Calls `visit(carry, first row, centred chunk)` over one device's x; they may overlap."""
        count, dim = self.x.shape
        chunks = -(-count // max(_FEWEST_ROWS, tuning().chunk_values // dim))
        size = -(-count // chunks)

        def step(i: jax.Array, carry: Carry) -> Carry:
            start = jnp.minimum(i * size, count - size)
            chunk = lax.dynamic_slice_in_dim(self.x, start, size).astype(self.centre.dtype)
            return visit(carry, start, chunk - self.centre)

        return lax.fori_loop(0, chunks, step, init)

    def fold_marked[Carry](
        self,
        visit: Callable[[Carry, jax.Array, jax.Array], Carry],
        init: Carry,
        marked: jax.Array,  # [R] bool
        least: int = 0,
    ) -> Carry:
        """Calls `visit(carry, index, centred rows)` over the marked rows; padding has index R."""
        size = min(max(least, tuning().marked_rows), len(marked))
        index, count = compact(marked, size)

        def step(i: jax.Array, carry: Carry) -> Carry:
            block = lax.dynamic_slice_in_dim(index, i * size, size)
            return visit(carry, block, self.take(block))

        return lax.fori_loop(0, -(-count // size), step, init)

    def map(self, function: Callable[..., Any], shared: Any, sharded: bool = False) -> jax.Array:
        """`function(centred chunk, shared)`, which gives a result for each row.

        The results are whole on every device, unless they are to be `sharded` as x is.
        """

        def whole(rows: Rows, shared: Any) -> jax.Array:
            def visit(results: jax.Array, start: jax.Array, chunk: jax.Array) -> jax.Array:
                return lax.dynamic_update_slice_in_dim(results, function(chunk, shared), start, 0)

            one = jax.eval_shape(function, rows.centre[None], shared)
            return rows.fold_chunks(visit, jnp.zeros((len(rows.x), *one.shape[1:]), one.dtype))

        return self._by_part(whole, "keep" if sharded else 0, shared)

    def accumulate(
        self, add: Callable[..., jax.Array], shape: tuple[int, ...], per_row: jax.Array
    ) -> jax.Array:
        """Sums over x by `add(total, centred chunk, its part of per_row)`.

        A row that was counted before comes with zeros for `per_row`.
        """

        def local(x: jax.Array, first: Any, centre: jax.Array, per_row: jax.Array) -> jax.Array:
            def visit(carry: Any, start: jax.Array, chunk: jax.Array) -> Any:
                total, done = carry
                row = start + jnp.arange(len(chunk))
                part = take_or_zero(per_row, jnp.where(row < done, len(per_row), first + row))
                return add(total, chunk, part), start + len(chunk)

            zeros = jnp.zeros(shape, centre.dtype), jnp.zeros((), int)
            return unscaled(x, centre).fold_chunks(visit, zeros)[0]

        return by_shard(local, "sum", self.x, self.centre, per_row)

    @jax.jit
    def squared_norms(self) -> jax.Array:  # [R]
        return self.map(lambda chunk, scale: jnp.sum((chunk * scale) ** 2, axis=1), self.scale)

    def score(self, w: jax.Array) -> jax.Array:  # [K, D] -> [R, K]
        return self.score_groups(w[None], jnp.ones(1, bool))[0]

    def score_groups(self, w: jax.Array, wanted: jax.Array) -> jax.Array:
        """[G, K, D] -> [G, R, K] in one pass over x. Groups that are not `wanted` cost nothing."""
        return self._by_part(_score_groups, 1, w * self.scale, wanted)

    def combine(self, coefficients: jax.Array) -> jax.Array:  # [R, K] -> [K, D]
        """Sums of rows, reading only those with a coefficient."""

        def visit(total: jax.Array, index: jax.Array, block: jax.Array) -> jax.Array:
            return total + matmul(take_or_zero(coefficients, index).T, block)

        zero = jnp.zeros((coefficients.shape[1], self.x.shape[1]), self.centre.dtype)
        return self.fold_marked(visit, zero, jnp.any(coefficients != 0, axis=1)) * self.scale

    def _by_part(self, function: Callable[..., jax.Array], join: Any, *shared: Any) -> jax.Array:
        def on(x: jax.Array, _: Any, centre: jax.Array, *shared: Any) -> jax.Array:
            return function(unscaled(x, centre), *shared)

        head = by_shard(on, join, self.x, self.centre, *shared)
        if self.tail is None:
            return head
        return jnp.concatenate([head, on(self.tail, 0, self.centre, *shared)], join)


def _score_groups(rows: Rows, w: jax.Array, wanted: jax.Array) -> jax.Array:
    groups, lanes, _ = w.shape
    order, count = compact(wanted) if groups > 1 else (jnp.zeros(1, int), 1)

    def visit(scores: jax.Array, start: jax.Array, chunk: jax.Array) -> jax.Array:
        def one_group(i: jax.Array, scores: jax.Array) -> jax.Array:
            group = order[i].astype(start.dtype)
            part = matmul(chunk, w[group].T)[None]
            return lax.dynamic_update_slice(scores, part, (group, start, 0 * start))

        return lax.fori_loop(0, count, one_group, scores)

    return rows.fold_chunks(visit, jnp.zeros((groups, len(rows.x), lanes), w.dtype))


def _gather(x: jax.Array, index: jax.Array) -> jax.Array:
    """The rows at `index`. One that is out of range gives any finite row."""
    if not is_sharded(x):
        return x.at[index].get(mode="clip", wrap_negative_indices=False)
    return by_shard(lambda own, first, index: take_or_zero(own, index - first), "sum", x, index)


@jax.jit
def sample_mean(x: jax.Array, used: jax.Array) -> jax.Array:
    """The mean of a sample of the used rows, to centre on.

    With a free bias any centre gives the same SVM; a good one only makes it better conditioned.
    """
    dtype = compute_dtype(x)
    index, count = compact(used)
    size = min(_CENTRE_SAMPLE, len(x))
    picks = (jnp.arange(size) * (count / size)).astype(int)
    sample = _gather(x, index[picks]).astype(dtype)
    # Averaging differences leaves a constant column exactly zero once centred.
    return sample[0] + jnp.mean(sample - sample[0], axis=0)


def unscaled(x: jax.Array, centre: Any = None) -> Rows:
    ones = np.ones(x.shape[1], compute_dtype(x))
    return Rows(x, 0 * ones if centre is None else centre, ones)


def compact(marked: jax.Array, spare: int = 0) -> tuple[jax.Array, jax.Array]:
    """The positions of the N marks' True entries, padded with N to N + `spare`, and their count."""
    size = len(marked)
    seen = jnp.cumsum(marked, dtype=jnp.int32)
    slots = jnp.where(marked, seen - 1, size + spare)
    padded = jnp.full(size + spare, size, jnp.int32)
    return padded.at[slots].set(jnp.arange(size, dtype=jnp.int32), mode="drop"), seen[-1]


def take_or_zero(values: jax.Array, index: jax.Array) -> jax.Array:
    return values.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)
