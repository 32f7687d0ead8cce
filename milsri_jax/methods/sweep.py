"""MIL-SRI for every point of a grid and every event, over one copy of the features."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags, check_bags
from milsri_jax.core.dual import about_sample, bias_about_origin, space_about_origin
from milsri_jax.core.loop import StopReason
from milsri_jax.core.rows import compute_dtype
from milsri_jax.methods import milsri
from milsri_jax.methods.fitting import signed_labels
from milsri_jax.methods.lanes import drive

_NAMES = ("C", "lam", "gamma", "p_pos", "p_neg", "min_change")


class Sweep(NamedTuple):
    """G fits. With labels [V, E], the arrays have E after G."""

    w: np.ndarray  # [G, D]
    b: np.ndarray  # [G]
    rounds: np.ndarray  # [G]
    stop_reason: np.ndarray  # [G], a `StopReason`
    converged: np.ndarray  # [G] bool: every solve met `tol`
    objective: np.ndarray  # [G], at the last round
    selected_count: np.ndarray  # [G], at the last round
    solves: int  # distinct SVMs solved for all of them


def sweep(
    bags: Bags,
    labels: Any,  # [V] or [V, E]
    points: Sequence[Mapping[str, Any]],
    *,
    use: Any = None,
    max_rounds: int = 50,
    tol: float = 1e-3,
    mesh: jax.sharding.Mesh | None = None,
    **fixed: Any,
) -> Sweep:
    """What `fit` gives for each of `points`, far sooner than a loop would. It runs from the host.

    Args:
      bags: The videos.
      labels: As in `fit`.
      points: Settings of `fit`, usually from `grid`: C, lam, gamma, p_pos, p_neg and min_change.
      use: As in `fit`.
      max_rounds: As in `fit`.
      tol: As in `fit`.
      mesh: The devices that divide the lanes; all local ones by default.
      **fixed: Settings that all points share.
    """
    check_bags(bags)
    dtype = compute_dtype(bags.features)
    max_rounds = checks.one_count("max_rounds", max_rounds)
    checks.tolerance(tol, dtype)
    if not len(points):
        raise ValueError("The grid has no points.")
    if unknown := sorted(set(fixed).union(*points) - set(_NAMES)):
        raise ValueError(f"Cannot sweep {unknown[0]!r}; the settings are {', '.join(_NAMES)}.")
    signs = signed_labels(bags, labels, use)
    lanes = [
        milsri.make_lane(event, dtype, **{**fixed, **point}) for event in signs for point in points
    ]
    used = np.asarray(bags.valid) & signs.any(0)[np.asarray(bags.bag_of_row)]
    space = space_about_origin(about_sample(bags.features, used))

    finals: list[tuple[Any, ...]] = [()] * len(lanes)
    gaps, solves, limits = np.zeros(len(lanes)), 0, [max_rounds] * len(lanes)
    for step in drive(milsri.RULE, bags, space, lanes, len(signs), limits, tol, mesh=mesh):
        solves += int(step.solved)
        gaps[step.lane] = np.maximum(gaps[step.lane], step.gap)
        if step.stop_reason != StopReason.RUNNING:
            w, b, objective, selected, *_ = step.summary
            ending = step.round, step.stop_reason, gaps[step.lane] <= tol
            finals[step.lane] = w.copy(), b, *ending, objective, selected.sum()
    checks.converged(gaps, tol)

    def by_point(column: Sequence[Any]) -> np.ndarray:
        values = np.array(column).reshape(len(signs), len(points), *np.shape(column[0]))
        return values[0] if np.ndim(labels) == 1 else values.swapaxes(0, 1)

    w, b, rounds, reasons, converged, objective, count = map(by_point, zip(*finals, strict=True))
    b = bias_about_origin(jax.device_get(space.bias_shift), w, b)
    return Sweep(w, b, rounds, reasons, converged, objective, count, solves)
