"""Runs a rule to its end for each event, as one compiled program."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import backend, checks, solver
from milsri_jax.core.bags import Bags, check_bags
from milsri_jax.core.checks import one_of
from milsri_jax.core.loop import History, Lane, Rule, StopReason, TrainsOn, alternate, trusted_shots
from milsri_jax.core.rows import compute_dtype
from milsri_jax.core.selection import ShotKind, kinds_of
from milsri_jax.methods.baselines import RULES
from milsri_jax.methods.catalogue import METHODS
from milsri_jax.methods.settings import CHECKS, Settings


class Fit(NamedTuple):
    """A fitted detector. With labels [V, E], every field gains a leading E."""

    w: jax.Array  # [D]
    b: jax.Array  # []
    selected: jax.Array  # [R] bool: the shots that keep their video's label under (w, b)
    kinds: jax.Array  # [R] int8, a `ShotKind`
    rounds: jax.Array  # [] int32
    stop_reason: jax.Array  # [] int32, a `StopReason`
    converged: jax.Array  # [] bool: every solve met `tol`
    history: History


def fit_rule(
    rule: str | Rule,
    bags: Bags,
    labels: Any,  # [V] or [V, E]
    C: Any = 1.0,
    *,
    use: Any = None,
    max_rounds: int = 50,
    tol: Any = 1e-3,
    **settings: Any,
) -> Fit:
    """`fit` for a baseline, or for a `Rule` of your own. It runs until the problem repeats.

    Args:
      rule: "sil", "sparse_mil", "smil", "topk", "mi_svm", "witness_svm", "proportion_svm", or a
        `Rule`. Sparse MIL scores a video by its mean, so give `bag_scores` a `top` of
        `bags.max_span`.
      bags: As in `fit`.
      labels: As in `fit`.
      C: As in `fit`.
      use: As in `fit`.
      max_rounds: As in `fit`.
      tol: As in `fit`.
      **settings: `k` for "topk"; `C_p` and `proportion` for "proportion_svm". Your own rule gets
        them, and C, as a dict of arrays.

    Example:
      >>> bags = Bags.from_list(np.array([[3, -2], [2, -1], [-1, -3], [-2, 0]])[..., None])
      >>> fit_rule("mi_svm", bags, [1, 1, 0, 0]).selected[:4].tolist()
      [True, False, True, False]
    """
    passed = True
    if isinstance(rule, str):
        one_of("rule", rule, list(RULES))
        own = {} if rule == "sil" else {n: getattr(Settings, n) for n in METHODS[rule].own}
        if unknown := settings.keys() - own.keys():
            raise ValueError(f"{min(unknown)} is not a setting of {rule}.")
        rule, settings = RULES[rule], own | settings
        for name, value in settings.items():
            passed &= CHECKS[name](name, value)
            checks.shape(name, value, ())
    passed &= checks.positive("C", C)
    checks.shape("C", C, ())

    def lane(signs: Any, dtype: Any) -> Lane:
        plain = plain_lane(signs, dtype, C, **settings)
        return plain._replace(C=checks.nan_unless(passed, plain.C))

    return fit_lanes(rule, lane, bags, labels, use, max_rounds, tol)


def plain_lane(signs: Any, dtype: Any, C: Any, **settings: Any) -> Lane:
    values = {name: checks.as_array(value, dtype) for name, value in (settings | {"C": C}).items()}
    return Lane(signs, values["C"], values)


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


def fit_lanes(
    rule: Rule,
    make_lane: Callable[[Any, Any], Lane],  # of one event's signs, and the type to compute in
    bags: Bags,
    labels: Any,
    use: Any,
    max_rounds: int,
    tol: Any,
    lam: Any = Settings.lam,  # for the kinds of shot
) -> Fit:
    check_bags(bags)
    dtype = compute_dtype(bags.features)
    max_rounds = checks.one_count("max_rounds", max_rounds)
    tol = checks.nan_unless(checks.tolerance(tol, dtype), checks.as_array(tol, dtype))
    lanes = [make_lane(signs, dtype) for signs in signed_labels(bags, labels, use)]
    stacked = jax.tree.map(lambda *leaves: checks.as_array(leaves, leaves[0].dtype), *lanes)
    static = rule, max_rounds, checks.as_array(labels, float).ndim == 1
    with backend.following(bags.features):
        result, gap = solver.run(
            _fit, bags.dim, tol, *static, bags, stacked, checks.as_array(lam, dtype)
        )
    checks.converged(gap, tol)
    return result


@jax.jit(static_argnums=(0, 2, 3, 4))
def _fit(
    with_finish: bool,
    tol: jax.Array,
    rule: Rule,
    max_rounds: int,
    one_event: bool,
    bags: Bags,
    lanes: Lane,
    lam: jax.Array,
) -> tuple[Fit, jax.Array]:
    w, b, last, rounds, history = alternate(rule, bags, lanes, max_rounds, tol, with_finish)
    signs = lanes.labels[:, bags.bag_of_row]
    own_rows = bags.bag_of_row if rule.trains_on == TrainsOn.MEANS else slice(len(bags.valid))
    kinds = kinds_of(1 - signs * last.scores[:, own_rows], lam)
    kinds = jnp.where(bags.valid & (signs != 0), kinds, jnp.int8(ShotKind.UNUSED))
    gap = jnp.where(last.stop_reason == StopReason.FAILED, jnp.inf, jnp.nanmax(history.gap, 1))
    selected = jax.vmap(functools.partial(trusted_shots, rule, bags))(lanes.labels, last.problem)
    result = Fit(w, b, selected, kinds, rounds, last.stop_reason, gap <= tol, history)
    return jax.tree.map(lambda leaf: leaf[0], result) if one_event else result, gap
