"""MIL-SRI (Fan et al., ICCV 2017): train on the shots that an l1-l2 selection finds reliable."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import checks, compiling, solver
from milsri_jax.core.bags import Bags, check_bags
from milsri_jax.core.loop import History, Lane, Proposal, Rule, StopReason, alternate
from milsri_jax.core.rows import compute_dtype
from milsri_jax.core.selection import ShotKind, kinds_of, quota, select_rows

_BY_SIZE = -1  # stands for min_change=None


class _Settings(NamedTuple):
    lam: jax.Array  # []
    gamma: jax.Array  # []
    share: jax.Array  # [V], the paper's P
    min_change: jax.Array  # []


def _init(bags: Bags, labels: jax.Array, settings: _Settings) -> Proposal:
    signs = labels[bags.bag_of_row]
    used = bags.valid & (signs != 0)
    return Proposal(jnp.sum(used, dtype=jnp.int32), signs, used)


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


class Fit(NamedTuple):
    """A fitted detector. With labels [V, E], every field gains a leading E."""

    w: jax.Array  # [D]
    b: jax.Array  # []
    selected: jax.Array  # [R] bool, the selection under (w, b)
    kinds: jax.Array  # [R] int8, a `ShotKind`
    rounds: jax.Array  # [] int32
    stop_reason: jax.Array  # [] int32, a `StopReason`
    converged: jax.Array  # [] bool: every solve met `tol`
    history: History


def signed_labels(bags: Bags, labels: Any, use: Any) -> Any:
    """Labels [V] or [V, E] as [E, V] of +1, -1, and 0 where `use` is False."""
    passed = checks.finite("labels", labels)
    labels = checks.as_array(labels, float)
    checks.shape("labels", labels, (len(bags),), (len(bags), *labels.shape[1:2]))
    checks.not_empty("labels", labels)
    use = passed & checks.as_flags("use", np.ones(len(bags)) if use is None else use)
    checks.shape("use", use, (len(bags),), labels.shape)
    signs = (((labels > 0) * 2 - 1).T * use.T).reshape(-1, len(bags)).astype(np.int8)
    checks.both_classes(signs, "video", "event")
    return signs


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

    starting with every shot selected. Features are used as they are, with no scaling.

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
      >>> bags = Bags.from_list(np.array(shots)[..., None])
      >>> fit(bags, [1, 1, 0, 0], lam=0.8).selected[:3].tolist()
      [True, True, False]
    """
    check_bags(bags)
    dtype = compute_dtype(bags.features)
    max_rounds = checks.one_count("max_rounds", max_rounds)
    tol = checks.nan_unless(checks.tolerance(tol, dtype), checks.as_array(tol, dtype))
    lanes = [
        make_lane(signs, dtype, C, lam, gamma, p_pos, p_neg, min_change)
        for signs in signed_labels(bags, labels, use)
    ]
    stacked = jax.tree.map(lambda *leaves: checks.as_array(leaves, leaves[0].dtype), *lanes)
    one_event = checks.as_array(labels, float).ndim == 1
    result, gap = solver.run(_fit, bags.dim, tol, bags, stacked, max_rounds, one_event)
    checks.converged(gap, tol)
    return result


@functools.partial(compiling.jit, static_argnums=(0, 4, 5))
def _fit(
    with_finish: bool, tol: jax.Array, bags: Bags, lanes: Lane, max_rounds: int, one_event: bool
) -> tuple[Fit, jax.Array]:
    w, b, last, rounds, history = alternate(RULE, bags, lanes, max_rounds, tol, with_finish)
    signs = lanes.labels[:, bags.bag_of_row]
    kinds = kinds_of(1 - signs * last.scores, lanes.settings.lam[:, None])
    kinds = jnp.where(bags.valid & (signs != 0), kinds, jnp.int8(ShotKind.UNUSED))
    gap = jnp.where(last.stop_reason == StopReason.FAILED, jnp.inf, jnp.nanmax(history.gap, 1))
    selected = last.problem.limit != 0
    result = Fit(w, b, selected, kinds, rounds, last.stop_reason, gap <= tol, history)
    return jax.tree.map(lambda leaf: leaf[0], result) if one_event else result, gap
