"""Shot and video scores of linear models."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags, check_bags
from milsri_jax.core.devices import is_sharded
from milsri_jax.core.rows import compute_dtype, matmul, unscaled

_MAX_FOLDED_OFFSET = 1e3  # float32 then keeps scores to about 1e-4
_MOST_XLA_WEIGHTS = 2**23  # for a model that outgrows the cache, BLAS takes 40% less time


class Linear(Protocol):
    """Anything with weights [..., D] and a bias [...]: an `SVM`, a `Fit` or a `Sweep`."""

    @property
    def w(self) -> Any: ...
    @property
    def b(self) -> Any: ...


def shot_scores(fit: Linear, bags: Bags) -> jax.Array:  # [..., R]
    """w . x + b for every shot, and -inf on padding."""
    return _read(*_model(fit, bags), bags)


def bag_scores(fit: Linear, bags: Bags, top: int = 1) -> jax.Array:  # [..., V]
    """Scores each video by its best shot, or by the mean of its `top` best.

    Example:
      >>> from types import SimpleNamespace
      >>> bags = Bags.from_list([[[-2.0], [3.0], [1.0]]])
      >>> bag_scores(SimpleNamespace(w=[1.0], b=0.0), bags).tolist()
      [3.0]
    """
    return _read(*_model(fit, bags), bags, pool, (checks.one_count("top", top),))


def best_shots(fit: Linear, bags: Bags) -> jax.Array:  # [..., V]
    """The position in each video of its best shot, the earliest on ties."""
    return _read(*_model(fit, bags), bags, best_positions)


@jax.jit
def products(x: jax.Array, w: Any, centre: Any = None) -> jax.Array:
    """(x - centre) w^T, [R, K]."""
    return _products(x, w, centre)


@jax.custom_jvp
def _products(x: jax.Array, w: Any, centre: Any) -> jax.Array:
    if centre is None and x.dtype == w.dtype and len(w) > 1 and not is_sharded(x):
        return matmul(x, w.T)
    return unscaled(x, centre).score(w)  # in chunks, so that x is never widened or centred whole


@_products.defjvp
def _products_jvp(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    """Through the chunks, each one's gradient would be as large as x."""
    (x, w, centre), (dx, dw, d_centre) = primals, tangents
    if centre is not None:
        x, dx = x - centre, dx - d_centre
    return _products(*primals), matmul(dx.astype(w.dtype), w.T) + matmul(x.astype(w.dtype), dw.T)


def centred_products(
    x: jax.Array, w: np.ndarray, centres: np.ndarray, b: np.ndarray
) -> tuple[jax.Array, np.ndarray]:
    """Products [R, K] and biases [K] that add up to w . (x - centre) + b."""
    # Centring the rows costs a third more time, so it is folded into the bias unless that cancels.
    far = (
        np.einsum("kd,kd->k", np.abs(w), np.broadcast_to(np.abs(centres), w.shape)).max()
        > _MAX_FOLDED_OFFSET
    )
    origin = centres[0] if far else None
    shift = np.broadcast_to(centres.astype(float) - (0 if origin is None else origin), w.shape)
    biases = (b - np.einsum("kd,kd->k", w, shift)).astype(w.dtype)
    large = w.size > _MOST_XLA_WEIGHTS and x.dtype == w.dtype and not far
    if large and [device.platform for device in jnp.asarray(x).devices()] == ["cpu"]:
        return jax.device_put(np.asarray(x) @ w.T), biases
    return products(x, w, origin), biases


def best_positions(bags: Bags, scores: jax.Array) -> jax.Array:  # [R, K] -> [V, K]
    is_best = scores == bags.max(scores)[bags.bag_of_row]
    row = -bags.max(-jnp.where(is_best, jnp.arange(len(scores))[:, None], len(scores)))
    return row - bags.starts[:, None]


def pool(bags: Bags, scores: jax.Array, top: Any) -> jax.Array:  # [R, K] -> [V, K]
    """The mean of each bag's `top` highest scores. `top` is concrete, and may be per column."""
    top = np.asarray(top)
    if min(np.max(top), bags.max_span) == 1:
        return bags.max(scores)
    count = jnp.minimum(bags.lengths[:, None], top).astype(scores.dtype)
    Carry = tuple[jax.Array, jax.Array, jax.Array]

    def take_next_best(_: jax.Array, carry: Carry) -> Carry:
        total, missing, ceiling = carry
        best = bags.max(jnp.where(scores < ceiling[bags.bag_of_row], scores, -jnp.inf))
        ties = bags.sum((scores == best[bags.bag_of_row]).astype(scores.dtype))
        taken = jnp.minimum(ties, missing)
        return total + taken * jnp.where(taken > 0, best, 0), missing - taken, best

    sums = bags.sum(jnp.where(bags.valid[:, None], scores, 0))
    partial = count < bags.lengths[:, None]
    start = jnp.where(partial, 0, sums), jnp.where(partial, count, 0 * sums), 0 * sums + jnp.inf
    steps = max((int(k) for k in np.ravel(top) if k < bags.max_span), default=0)
    total = jax.lax.fori_loop(0, steps, take_next_best, start)[0]
    return jnp.where(count > 0, total / count, -jnp.inf)  # under `jit`, a bag can be empty


def check_width(bags: Bags, dim: int) -> None:
    if bags.dim != dim:
        raise ValueError(
            f"The bags have {bags.dim} features per shot, but the model was trained on {dim}. "
            "Extract them in the same way as the training videos."
        )


def _model(fit: Linear, bags: Bags) -> tuple[jax.Array, jax.Array]:
    check_bags(bags)
    checks.finite("w", fit.w)
    checks.finite("b", fit.b)
    dtype = compute_dtype(bags.features)
    w, b = checks.as_array(fit.w, dtype), checks.as_array(fit.b, dtype)
    if not w.ndim:
        raise ValueError("w has shape []; expected [..., features].")
    check_width(bags, w.shape[-1])
    checks.shape("b", b, w.shape[:-1], ())
    return w, b


@jax.jit(static_argnums=(3, 4))
def _read(
    w: jax.Array, b: jax.Array, bags: Bags, read_out: Any = None, args: Any = ()
) -> jax.Array:
    scores = products(bags.features, w.reshape(-1, bags.dim)) + b.ravel()
    scores = jnp.where(bags.valid[:, None], scores, -jnp.inf)
    result = scores if read_out is None else read_out(bags, scores, *args)
    return result.T.reshape(*w.shape[:-1], -1)
