"""The weighted hinge SVM as a public function."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from milsri_jax.core import backend, checks, implicit, solver
from milsri_jax.core.dual import (
    Problem,
    about_sample,
    bias_about_origin,
    signed_limit,
    space_about_origin,
)
from milsri_jax.core.features import first_fault, to_device
from milsri_jax.core.rows import compute_dtype


class SVM(NamedTuple):
    """A solved SVM. With K lanes, every field gains a leading K."""

    w: jax.Array  # [D]
    b: jax.Array  # []
    alpha: jax.Array  # [R], feasible dual variables
    objective: jax.Array  # [], never below the primal value of (w, b)
    gap: jax.Array  # [], never below (objective - optimum) / optimum
    converged: jax.Array  # [] bool, gap <= tol


def solve_svm(
    x: Any,  # [R, D]
    y: Any,  # [R] or [K, R]
    weights: Any = None,  # [R] or [K, R]
    C: Any = 1.0,  # [] or [K]
    margins: Any = 1.0,  # [], [R] or [K, R]
    tol: Any = 1e-3,
    init: SVM | None = None,
) -> SVM:
    """Minimises |w|^2 / 2 + C sum_i weights_i max(0, margins_i - y_i (w . x_i + b)).

    The bias is not penalised. A leading K on any argument solves K problems in the same passes
    over `x`. `w`, `b` and `objective` have gradients for `x`, `weights`, `C` and `margins`.

    Args:
      x: Features, in any floating type. Half precision is accumulated in float32.
      y: Labels; those above 0 are positive.
      weights: Each row's weight, 1 by default. Weight 0 removes the row.
      C: The cost of a unit of loss.
      margins: The margin that each row should reach.
      tol: The relative duality gap to certify.
      init: An earlier result on the same rows, to start from.

    Raises:
      ValueError: For bad concrete input. Under `jit`, `converged` is False instead.

    Example:
      >>> svm = solve_svm([[1.0], [3.0]], [-1, 1], tol=1e-5)
      >>> round(float(svm.w[0]), 2), round(float(svm.b), 2)
      (1.0, -2.0)
    """
    x = to_device(x)
    dtype = compute_dtype(x)
    weights = 1.0 if weights is None else weights
    passed = (
        checks.finite("y", y)
        & checks.non_negative("weights", weights)
        & checks.positive("C", C)
        & checks.finite("margins", margins)
        & checks.tolerance(tol, dtype)
    )
    y = checks.as_array(y, float)
    weights, C, margins, tol = (checks.as_array(a, dtype) for a in (weights, C, margins, tol))
    tol = checks.nan_unless(passed, tol)
    for name, value in (("y", y), ("weights", weights), ("C", C), ("margins", margins)):
        checks.not_empty(name, value)

    lanes = max(y.shape[:-1], weights.shape[:-1], margins.shape[:-1], C.shape)[:1]
    per_row = (len(x),), (*lanes, len(x))
    checks.shape("y", y, *per_row)
    checks.shape("weights", weights, *per_row, ())
    checks.shape("margins", margins, *per_row, ())
    checks.shape("C", C, (), lanes)
    if init is not None:
        for field, shape in (("w", x.shape[1:]), ("b", ()), ("alpha", x.shape[:1])):
            checks.shape(f"init.{field}", getattr(init, field), shape, (*lanes, *shape))
            checks.finite(f"init.{field}", getattr(init, field))
    signs = (y > 0).astype(dtype) * 2 - 1
    checks.both_classes((signs * weights).reshape(-1, len(x)), "row", "lane")

    # Equal shapes whichever arguments were given, so that they share one compilation.
    zero = np.zeros(per_row[1], dtype)
    by_row = zero + signs, zero + weights * C[..., None], zero + margins
    with backend.following(x):
        svm, _ = solver.run(_solve, x.shape[1], tol, x, *by_row, init)
    gap = checks.concrete(svm.gap)
    if gap is not None and not np.isfinite(gap).all() and (fault := first_fault(x)):
        raise ValueError("Row {}: {}".format(*fault))
    checks.converged(gap, tol)
    return svm


@jax.jit(static_argnums=0)
def _solve(
    with_finish: bool,
    tol: jax.Array,
    x: jax.Array,
    y: jax.Array,
    cost: jax.Array,
    margins: jax.Array,
    init: SVM | None,
) -> tuple[SVM, jax.Array]:
    lanes = y.shape[:-1]

    def to_group(per_row: jax.Array) -> jax.Array:  # -> [1, R, K]
        return per_row.reshape(-1, len(x)).T[None]

    posed = Problem(to_group(signed_limit(y, cost)), to_group(y * margins))
    rows = about_sample(x, jnp.any(posed.limit[0] != 0, 1))
    space, (problem, init, tol) = space_about_origin(rows), lax.stop_gradient((posed, init, tol))
    start = solver.cold(space, problem)
    y = lax.stop_gradient(y)
    if init is not None:
        w = start.w + init.w
        b = init.b + jnp.sum(w * space.bias_shift, -1)
        scores = space.rows.score(w[0]) + b[:, None]
        start = start._replace(b=b, scores=scores, beta=to_group(y * init.alpha))

    solution = solver.solve(space, problem, start, jnp.ones(start.b.shape, bool), tol, with_finish)
    posed, signs, solution = jax.tree.map(lambda a: a[0], (posed, to_group(y), solution))
    b = bias_about_origin(space.bias_shift, solution.w, solution.b)
    w, b, objective = implicit.attach(rows, posed, signs, solution, b)
    gap = solution.gap.reshape(lanes)
    return SVM(
        w=w.reshape(*lanes, -1),
        b=b.reshape(lanes),
        alpha=jnp.abs(solution.beta.T).reshape(y.shape),
        objective=objective.reshape(lanes),
        gap=gap,
        converged=gap <= tol,
    ), gap
