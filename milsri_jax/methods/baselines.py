"""The SVM baselines, each a rule for the one loop. Settings are a dict of scalars, C among them."""

from typing import Any

import jax
import jax.numpy as jnp

from milsri_jax.core.bags import Bags
from milsri_jax.core.loop import Proposal, Rule, TrainsOn
from milsri_jax.core.scores import best_positions
from milsri_jax.core.selection import quota, select_rows

Values = dict[str, jax.Array]


def every_shot(bags: Bags, labels: jax.Array, *_: Any) -> Proposal:
    """Each shot with its video's label, which is where most rules start."""
    signs = labels[bags.bag_of_row]
    return Proposal(None, signs, bags.valid & (signs != 0))


def _negative_shots_and_positive_means(bags: Bags, labels: jax.Array, *_: Any) -> Proposal:
    shots = every_shot(bags, labels)
    weights = jnp.append(shots.weights & (shots.targets < 0), (labels > 0) & (bags.lengths > 0))
    return Proposal(None, jnp.append(shots.targets, labels), weights)


def _smil(bags: Bags, labels: jax.Array, *_: Any) -> Proposal:
    """Bunescu and Mooney: a positive mean need only be as high as one positive shot makes it."""
    start = _negative_shots_and_positive_means(bags, labels)
    shots, means = jnp.split(start.weights, [len(bags.valid)])
    weights = jnp.append(shots / jnp.sum(shots), means / jnp.sum(means))
    margins = jnp.append(jnp.ones(len(shots)), 2 / jnp.maximum(bags.lengths, 1) - 1)
    return start._replace(weights=weights, margins=margins)


def _top_k(bags: Bags, labels: jax.Array, settings: Values, _: Any, scores: jax.Array) -> Proposal:
    signs, k = labels[bags.bag_of_row], settings["k"]
    count = jnp.where(k < 1, quota(k, bags.lengths), jnp.minimum(k, bags.lengths))
    return Proposal(None, signs, _highest(bags, signs * scores, jnp.where(labels != 0, count, 0)))


def _relabel(bags: Bags, labels: jax.Array, _: Values, __: Any, scores: jax.Array) -> Proposal:
    """Andrews et al.'s mi-SVM: a positive video's shots take their own signs, but for its best."""
    shots = every_shot(bags, labels)
    positive = (shots.targets > 0) & ((scores > 0) | _witnesses(bags, scores))
    return shots._replace(targets=jnp.where(positive, 1, -1))


def _one_witness(bags: Bags, labels: jax.Array, _: Values, __: Any, scores: jax.Array) -> Proposal:
    """Andrews et al.'s MI-SVM: each positive video's best shot against all negative shots."""
    signs, used = every_shot(bags, labels)[1:3]
    shots = used & ((signs < 0) | _witnesses(bags, scores[: len(signs)]))
    return Proposal(None, jnp.append(signs, labels), jnp.pad(shots, (0, len(bags))))


def _match_proportion(
    bags: Bags, labels: jax.Array, settings: Values, _: Any, scores: jax.Array
) -> Proposal:
    """Yu et al.'s label step. Its cost is convex in the number of positive shots, best first."""
    share = jnp.where(labels > 0, settings["proportion"], 0)
    target, whole = share * bags.lengths, quota(share, bags.lengths)
    per_shot = settings["C_p"] / settings["C"] / jnp.maximum(bags.lengths, 1)
    gain = jnp.maximum(1 + scores, 0) - jnp.maximum(1 - scores, 0)

    # Each further positive shot lowers the penalty, until the one that reaches the target.
    reaching = (jnp.abs(whole - target) - jnp.abs(whole - 1 - target))[bags.bag_of_row]
    slope = jnp.where(_highest(bags, scores, whole), reaching, 1)
    slope = jnp.where(_highest(bags, scores, whole - 1), -1, slope)
    shots = every_shot(bags, labels)
    positive = shots.weights & (gain > slope * per_shot[bags.bag_of_row])
    penalty = jnp.sum(per_shot * jnp.abs(bags.sum(positive.astype(jnp.int32)) - target))
    return shots._replace(targets=jnp.where(positive, 1, -1), penalty=penalty)


def _highest(bags: Bags, scores: jax.Array, count: jax.Array) -> jax.Array:
    """The `count` [V] best shots of each video, the earliest on ties."""
    everything = count >= bags.lengths
    some = select_rows(bags, -scores, count, -jnp.inf, 0, (count > 0) & ~everything)
    return some | (bags.valid & everything[bags.bag_of_row])


def _witnesses(bags: Bags, scores: jax.Array) -> jax.Array:
    best = best_positions(bags, jnp.where(bags.valid, scores, -jnp.inf)[:, None])[:, 0]
    return jnp.arange(len(scores)) == (bags.starts + best)[bags.bag_of_row]


RULES = {
    "sil": Rule(every_shot, every_shot),
    "sparse_mil": Rule(every_shot, every_shot, TrainsOn.MEANS),
    "smil": Rule(_smil, _smil, TrainsOn.BOTH),
    "topk": Rule(every_shot, _top_k),
    "mi_svm": Rule(every_shot, _relabel),
    "witness_svm": Rule(_negative_shots_and_positive_means, _one_witness, TrainsOn.BOTH),
    "proportion_svm": Rule(every_shot, _match_proportion),
}
