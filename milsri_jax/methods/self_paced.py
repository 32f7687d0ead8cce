"""Self-paced weights (Kumar et al., 2010; Jiang et al., 2014) for any loss that is at least 0.

Each scheme gives the v in [0, 1] that minimises v . losses + F(v). A larger `age` admits more.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.core.checks import one_of
from milsri_jax.core.loop import Proposal, Rule
from milsri_jax.core.selection import quota, threshold
from milsri_jax.methods.baselines import every_shot

SCHEMES = ("binary", "linear", "logarithmic", "mixture", "diversity")
SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)  # of each class's samples with a loss, stage by stage
_GAMMA = 0.1


def binary(losses: Any, age: Any) -> jax.Array:
    """F = -age sum(v)."""
    return _weights(checks.positive("age", age), jnp.where(jnp.asarray(losses) < age, 1.0, 0.0))


def linear(losses: Any, age: Any) -> jax.Array:
    """F = age sum(v^2 / 2 - v)."""
    return _weights(checks.positive("age", age), jnp.maximum(1 - jnp.asarray(losses) / age, 0))


def logarithmic(losses: Any, age: Any) -> jax.Array:
    """F = sum(z v - z^v / ln z), where z = 1 - age."""
    passed = checks.require("age", age, "above 0 and below 1", lambda v: (v > 0) & (v < 1))
    return _weights(passed, jnp.clip(jnp.log1p(jnp.asarray(losses) - age) / jnp.log1p(-age), 0, 1))


def mixture(losses: Any, age: Any, gamma: Any) -> jax.Array:
    """F = -z sum(ln(v + z / age)), where z = gamma age / (age - gamma). Up to `gamma`, v is 1."""
    passed = checks.positive("gamma", gamma) & checks.positive("age - gamma", age - gamma)
    losses = jnp.clip(jnp.asarray(losses), gamma, age)
    return _weights(passed, gamma * (age - losses) / (losses * (age - gamma)))


def diversity(losses: Any, groups: Any, age: Any, gamma: Any) -> jax.Array:
    """F = -age sum(v) - gamma sum over groups of |v|_2. `losses` and integer `groups` are [N]."""
    passed = checks.finite("age", age) & checks.non_negative("gamma", gamma)
    checks.shape("groups", groups, jnp.asarray(losses).shape[:1])
    adjusted = _adjusted(jnp.asarray(losses), jnp.asarray(groups), gamma)
    return _weights(passed, jnp.where(adjusted < age, 1.0, 0.0))


def age_for(losses: Any, count: Any, where: Any = True) -> jax.Array:
    """The age that admits the `count` smallest of the losses `where`, and any that tie with them.

    Example:
      >>> [round(float(age_for([0, 0, 0.2, 0.6, 1.5], k)), 2) for k in (1, 3, 5)]
      [0.1, 0.4, 2.5]
    """
    losses = jnp.asarray(losses) * 1.0

    def largest(among: Any) -> jax.Array:
        return jnp.max(losses, where=where & among, initial=-jnp.inf)

    def smallest(among: Any) -> jax.Array:
        return jnp.min(losses, where=where & among, initial=jnp.inf)

    def bisect(bracket: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = bracket
        middle = (low + high) / 2
        below = losses <= jnp.where(middle < high, middle, low)
        enough = jnp.sum(where & below) >= count
        return jnp.where(enough, low, smallest(~below)), jnp.where(enough, largest(below), high)

    finite = jnp.isfinite(losses)
    bracket = smallest(finite), largest(finite)
    last = lax.while_loop(lambda bracket: bracket[0] < bracket[1], bisect, bracket)[1]
    following = smallest(finite & (losses > last))
    halfway = jnp.maximum((last + following) / 2, jnp.nextafter(last, jnp.inf))
    age = jnp.where(following < jnp.inf, halfway, last + 1)
    return jnp.where(jnp.isfinite(last), age, 1)


def at_age(scheme: str, losses: jax.Array, age: jax.Array) -> jax.Array:
    """A scheme other than diversity, with its other parameter tied to the age."""
    if scheme == "logarithmic":
        return logarithmic(losses / (2 * age), 0.5)
    if scheme == "mixture":
        return mixture(losses, age, age / 2)
    return (binary if scheme == "binary" else linear)(losses, age)


@jax.jit(static_argnums=0)
def paced(
    scheme: str,
    losses: jax.Array,
    signs: jax.Array,
    share: Any,
    groups: Any = None,
    gamma: Any = _GAMMA,
) -> jax.Array:
    """Weights [N] that admit `share` of each class's samples with a loss, and all without one.

    `signs` are +1, -1, or 0 for a sample that gets no weight. Only diversity needs `groups`.
    """
    one_of("scheme", scheme, SCHEMES)
    losses = lax.stop_gradient(losses)
    weights = jnp.where(signs != 0, 1.0, 0.0)
    for own in ((signs > 0) & (losses > 0), (signs < 0) & (losses > 0)):
        count = quota(share, jnp.sum(own))
        if scheme == "diversity":
            if groups is None:
                raise ValueError("The diversity scheme needs groups.")
            adjusted = _adjusted(jnp.where(own, losses, jnp.inf), groups, gamma)
            weights = jnp.where(own, adjusted < age_for(adjusted, count, own), weights)
        else:
            weights = jnp.where(own, at_age(scheme, losses, age_for(losses, count, own)), weights)
    return weights


@functools.cache
def rule(scheme: str) -> Rule:
    """For `fit_rule`: a plain SVM, then a round for each of `SHARES`. Groups are the bags.

    Its optional settings are `prior`, the first round's weights [R], and diversity's `gamma`.
    """
    one_of("scheme", scheme, SCHEMES)

    def init(bags: Bags, labels: jax.Array, settings: Any) -> Proposal:
        start = every_shot(bags, labels)
        return Proposal(jnp.int32(0), start.targets, start.weights * settings.get("prior", 1.0))

    def step(bags: Bags, labels: jax.Array, settings: Any, stage: Any, scores: Any) -> Proposal:
        signs = labels[bags.bag_of_row] * bags.valid
        losses, share = (
            jnp.maximum(1 - signs * scores, 0),
            jnp.take(jnp.array(SHARES), stage, mode="clip"),
        )
        weights = paced(
            scheme, losses, signs, share, bags.bag_of_row, settings.get("gamma", _GAMMA)
        )
        return Proposal(stage + 1, signs, weights, done=stage == len(SHARES))

    return Rule(init, step, stops_on_repeat=False)


def _adjusted(losses: jax.Array, groups: jax.Array, gamma: Any) -> jax.Array:
    """Each loss less what its rank in its group earns."""
    order = jnp.lexsort((losses, groups))
    place = jnp.arange(len(order))
    rank = place - lax.cummax(jnp.where(groups[order] != jnp.roll(groups[order], 1), place, 0)) + 1
    return losses - threshold(jnp.zeros_like(rank).at[order].set(rank), 0, gamma)


def _weights(passed: Any, values: jax.Array) -> jax.Array:
    """The weights are a minimiser, so no gradient passes through them."""
    return lax.stop_gradient(checks.nan_unless(passed, values))
