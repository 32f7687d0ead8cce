"""Shot and video scores of linear models."""

import functools
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.core.rows import Rows, compute_dtype, matmul
from milsri_jax.core.selection import select_rows


class Linear(Protocol):
    """Anything with weights [..., D] and a bias [...]: an `SVM`, a `Fit` or a `Sweep`."""

    @property
    def w(self) -> Any: ...
    @property
    def b(self) -> Any: ...


def shot_scores(fit: Linear, bags: Bags) -> jax.Array:  # [..., R]
    """w . x + b for every shot, and -inf on padding."""
    return _scores(*_model(fit, bags), bags, top=None)


def bag_scores(fit: Linear, bags: Bags, top: int = 1) -> jax.Array:  # [..., V]
    """Scores each video by its best shot, or by the mean of its `top` best.

    Example:
      >>> from types import SimpleNamespace
      >>> bags = Bags.from_list([[[-2.0], [3.0], [1.0]]])
      >>> bag_scores(SimpleNamespace(w=[1.0], b=0.0), bags).tolist()
      [3.0]
    """
    checks.count("top", top)
    return _scores(*_model(fit, bags), bags, top=top)


def best_shots(fit: Linear, bags: Bags) -> jax.Array:  # [..., V]
    """The position in each video of its best shot, the earliest on ties."""
    return best_positions(bags, shot_scores(fit, bags))


@jax.jit
def best_positions(bags: Bags, scores: jax.Array) -> jax.Array:  # [..., R] -> [..., V]
    by_row = scores.reshape(-1, scores.shape[-1]).T
    is_best = by_row == bags.max(by_row)[bags.bag_of_row]
    row = -bags.max(-jnp.where(is_best, jnp.arange(len(by_row))[:, None], len(by_row)))
    return (row.T - bags.starts).reshape(*scores.shape[:-1], -1)


def pool(bags: Bags, scores: jax.Array, top: int) -> jax.Array:  # [R, K] -> [V, K]
    """The mean of each bag's `top` highest scores, which are -inf on padding."""
    if top == 1:
        return bags.max(scores)
    count = jnp.minimum(bags.lengths, top)

    def mean_of_best(scores: jax.Array) -> jax.Array:
        losses = -jax.lax.stop_gradient(scores)
        best = select_rows(bags, losses, count, -jnp.inf, 0.0, count > 0)
        return bags.sum(jnp.where(best, scores, 0)) / count

    return jax.lax.map(mean_of_best, scores.T).T


def _model(fit: Linear, bags: Bags) -> tuple[jax.Array, jax.Array]:
    dtype = compute_dtype(bags.features)
    w, b = checks.as_array(fit.w, dtype), checks.as_array(fit.b, dtype)
    if w.shape[-1] != bags.dim:
        raise ValueError(
            f"The bags have {bags.dim} features per shot, but the model was trained on "
            f"{w.shape[-1]}. Extract them with the same network as the training videos."
        )
    return w, b


@functools.partial(jax.jit, static_argnames="top")
def _scores(w: jax.Array, b: jax.Array, bags: Bags, top: int | None) -> jax.Array:
    x, lanes = bags.features, w.reshape(-1, bags.dim)
    if x.dtype == w.dtype and len(lanes) > 1:
        products = matmul(x, lanes.T)
    else:  # in chunks, so that half precision is never widened whole
        zero = jnp.zeros(bags.dim, w.dtype)
        products = Rows(x, zero, zero + 1).score(lanes)
    scores = jnp.where(bags.valid[:, None], products + b.ravel(), -jnp.inf)
    return (scores if top is None else pool(bags, scores, top)).T.reshape(*w.shape[:-1], -1)
