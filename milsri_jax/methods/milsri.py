"""MIL-SRI (Fan et al., ICCV 2017): train on the shots that an l1-l2 selection finds reliable."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.core.loop import Lane, Proposal, Rule
from milsri_jax.core.selection import quota, select_rows
from milsri_jax.methods.baselines import every_shot
from milsri_jax.methods.fitting import Fit, fit_lanes

_BY_SIZE = -1  # stands for min_change=None


class _Settings(NamedTuple):
    lam: jax.Array  # []
    gamma: jax.Array  # []
    share: jax.Array  # [V], the paper's P
    min_change: jax.Array  # []


def _init(bags: Bags, labels: jax.Array, settings: _Settings) -> Proposal:
    start = every_shot(bags, labels)
    return start._replace(state=jnp.sum(start.weights, dtype=jnp.int32))


def _step(
    bags: Bags, labels: jax.Array, settings: _Settings, count: jax.Array, scores: jax.Array
) -> Proposal:
    lam, gamma, share, min_change = settings
    signs, used = labels[bags.bag_of_row], labels != 0
    losses = jnp.maximum(1 - signs * scores, 0)
    selected = select_rows(bags, losses, quota(share, bags.lengths), lam, gamma, used)

    per_bag = bags.sum(selected.astype(jnp.int32))
    new_count = jnp.sum(per_bag, dtype=jnp.int32)
    reward = lam * new_count + gamma * jnp.sum(jnp.sqrt(per_bag.astype(scores.dtype)))
    # The paper's fixed 100 would stop small data at once.
    by_size = jnp.minimum(100, -(-jnp.sum(bags.lengths, where=used) // 200))
    done = jnp.abs(new_count - count) < jnp.where(min_change == _BY_SIZE, by_size, min_change)
    return Proposal(new_count, signs, selected, -reward, done)


RULE = Rule(_init, _step)


def make_lane(
    signs: Any,  # [V]
    dtype: Any,
    C: Any = 1.0,
    lam: Any = 0.1,
    gamma: Any = 0.1,
    p_pos: Any = 0.1,
    p_neg: Any = 0.5,
    min_change: Any = None,
) -> Lane:
    """Checks one event's settings, and packs them for the loop."""
    passed = True
    for name, check, value in (
        ("C", checks.positive, C),
        ("lam", checks.non_negative, lam),
        ("gamma", checks.non_negative, gamma),
        ("min_change", checks.non_negative, 0 if min_change is None else min_change),
    ):
        passed &= check(name, value)
        checks.shape(name, value, ())
    for name, value in (("p_pos", p_pos), ("p_neg", p_neg)):
        passed &= checks.fraction(name, value)
        checks.shape(name, value, (), signs.shape)
    given = C, lam, gamma, p_pos, p_neg, _BY_SIZE if min_change is None else min_change
    C, lam, gamma, p_pos, p_neg, min_change = (checks.as_array(value, dtype) for value in given)
    share = p_pos * (signs > 0) + p_neg * (signs < 0)
    return Lane(signs, checks.nan_unless(passed, C), _Settings(lam, gamma, share, min_change))


def fit(
    bags: Bags,
    labels: Any,  # [V] or [V, E]
    C: Any = 1.0,
    lam: Any = 0.1,
    gamma: Any = 0.1,
    p_pos: Any = 0.1,
    p_neg: Any = 0.5,
    use: Any = None,  # [V] or [V, E] bool
    min_change: Any = None,
    max_rounds: int = 50,
    tol: Any = 1e-3,
) -> Fit:
    """Algorithm 1 of the paper. It alternates over (w, b) and the indicators q to minimise

        |w|^2 / 2 + C sum_v (q_v . loss_v - lam |q_v|_1 - gamma |q_v|_2),   |q_v|_1 >= P_v n_v,

    starting with every shot selected. Features are used as they are, with no scaling. `w` and
    `b` have gradients for the features and C, with the selection held fixed.

    Args:
      bags: The videos.
      labels: One per video, or per video and event. Those above 0 are positive.
      C: The cost of a unit of loss.
      lam: Shots with a smaller loss are always selected.
      gamma: The reward for spreading the selection over videos.
      p_pos: The least share of a positive video's shots to select; a number, or one per video.
      p_neg: The same for negative videos.
      use: False leaves a video out.
      min_change: Stop once the number of selected shots changes by less. The default is 0.5% of
        the shots, and at most the paper's 100. With 0, run until the selection repeats.
      max_rounds: The most rounds. It is the one setting whose change recompiles.
      tol: The relative duality gap of each solve.

    Raises:
      ValueError: For bad concrete input. Under `jit`, see `converged` and `stop_reason`.

    Example:
      >>> shots = [[2, 3, -2], [1, 4, -1], [-2, -3, 2], [-1, -4, 1]]
      >>> bags = Bags.from_list(jnp.array(shots)[..., None])
      >>> fit(bags, [1, 1, 0, 0], lam=0.8).selected[:3].tolist()
      [True, True, False]
    """
    settings = C, lam, gamma, p_pos, p_neg, min_change

    def lane(signs: Any, dtype: Any) -> Lane:
        return make_lane(signs, dtype, *settings)

    return fit_lanes(RULE, lane, bags, labels, use, max_rounds, tol, lam)
