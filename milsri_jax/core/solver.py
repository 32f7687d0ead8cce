"""The SVM solver for G groups of K lanes, which every method calls.

The lanes of a group share their working rows. Groups share only the pass that scores all rows.
Every array here has a leading G on top of the shapes in `dual`.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from milsri_jax.core import checks, descent, newton
from milsri_jax.core.dual import LANE_AXES, Problem, Solution, Space, best_of, certify
from milsri_jax.core.rows import compact

_MAX_NEWTON_DIM = 5000  # its matrix is then 100 MB
_MAX_SWEEPS = 10_000
_WIDE = 2000


def for_groups(wanted: jax.Array, function: Callable[..., Any], old: Any, *args: Any) -> Any:
    """`function` of each wanted group's slice of `args`. Others keep `old`, or else zeros."""
    if len(wanted) == 1:
        return jax.tree.map(lambda a: a[None], function(*jax.tree.map(lambda a: a[0], args)))
    order, count = compact(wanted)
    if old is None:
        function = jax.jit(function)  # traced once, for its shapes and for the loop
        shapes = jax.eval_shape(function, *jax.tree.map(lambda a: a[0], args))
        old = jax.tree.map(lambda one: jnp.zeros((len(wanted), *one.shape), one.dtype), shapes)

    def step(i: jax.Array, tree: Any) -> Any:
        new = function(*jax.tree.map(lambda a: a[order[i]], args))
        return jax.tree.map(lambda whole, part: whole.at[order[i]].set(part), tree, new)

    return lax.fori_loop(0, count, step, old)


def run(program: Callable[..., Any], dim: int, tol: Any, *args: Any) -> tuple[Any, jax.Array]:
    """Calls `program(with_finish, tol, *args)`, which returns its result and its gaps.

    The finish is a third of the compilation, and wide features seldom need it.
    """
    if dim >= _WIDE and _outermost((tol, args)):
        result, gap = program(False, tol, *args)
        gaps = np.asarray(gap)
        if dim > _MAX_NEWTON_DIM or not np.any(np.isfinite(gaps) & (gaps > tol)):
            return result, gap
    return program(True, tol, *args)


def _outermost(args: Any) -> bool:
    """Whether a call with `args` would run now, and not become part of a larger program."""
    return not checks.traced((args, jax.device_put(0)))


def solve(
    space: Space,
    problem: Problem,
    warm: Solution,
    live: jax.Array,
    tol: jax.Array,
    with_finish: bool,
) -> Solution:
    """Solves the `live` lanes, [G, K], from an earlier solution or from `cold`.

    A lane that has one class only, or a number that is not finite, ends with an infinite gap.
    """
    swept = sweep(space, problem, warm, live, tol)
    return finish(space, problem, swept, live, tol) if with_finish else swept


def cold(space: Space, problem: Problem) -> Solution:
    """The all-zero start."""
    groups, _, lanes = problem.limit.shape
    per_row = jnp.zeros_like(problem.limit)
    w = jnp.zeros((groups, lanes, len(space.rows.centre)), per_row.dtype)
    per_lane = w[..., 0]
    return Solution(w, per_lane, per_row, per_lane, per_row, per_lane)


def sweep(
    space: Space, problem: Problem, warm: Solution, live: jax.Array, tol: jax.Array
) -> Solution:
    """Projected gradient, until each gap meets `tol` or Newton's method would be cheaper."""
    dim, lanes = len(space.rows.centre), live.shape[1]
    budget = min(_MAX_SWEEPS, (40 + dim**2 // 2500) * round(lanes**0.5))
    both_classes = jnp.any(problem.limit > 0, 1) & jnp.any(problem.limit < 0, 1)
    finite = jnp.isfinite(problem.limit + problem.target + space.squared_norms[:, None])
    solvable = live & both_classes & jnp.all(finite, 1)
    State = tuple[descent.Iterate, jax.Array, Solution]

    def open_lanes(state: State) -> jax.Array:
        iterate, _, best = state
        in_budget = (iterate.sweeps < budget)[:, None]
        return solvable & (best.gap > tol) & in_budget & jnp.isfinite(iterate.b)

    def check(
        problem: Problem,
        iterate: descent.Iterate,
        products: jax.Array,
        best: Solution,
        lanes: jax.Array,
    ) -> Solution:
        new = certify(space, problem, iterate.beta[:, 0], iterate.w, iterate.b, products)
        return best_of(best, new, lanes)

    def step(state: State) -> State:
        iterate, scores, best = state
        lanes = open_lanes(state)
        groups = jnp.any(lanes, 1)
        descend = functools.partial(descent.descend, space, tol=tol, budget=budget)
        iterate = for_groups(groups, descend, iterate, problem, iterate, scores, lanes)
        products = space.rows.score_groups(iterate.w, groups)
        best = for_groups(groups, check, best, problem, iterate, products, best, lanes)
        return iterate, products + iterate.b[:, None], best

    def start(problem: Problem, warm: Solution) -> descent.Iterate:
        return descent.start(space, problem, warm.beta, warm.b)

    iterate = for_groups(jnp.any(solvable, 1), start, None, problem, warm)
    unknown = warm._replace(
        primal=jnp.where(live, jnp.inf, warm.primal), dual=jnp.where(live, 0, warm.dual)
    )
    state = iterate, warm.scores, unknown
    return lax.while_loop(lambda state: jnp.any(open_lanes(state)), step, state)[2]


def finish(
    space: Space, problem: Problem, solution: Solution, live: jax.Array, tol: jax.Array
) -> Solution:
    """Newton's method on each live lane whose gap is still above `tol`, one lane at a time."""
    if len(space.rows.centre) > _MAX_NEWTON_DIM:
        return solution
    stalled = live & (solution.gap > tol) & jnp.isfinite(solution.primal)
    order, count = compact(stalled.ravel())

    def step(i: jax.Array, whole: Solution) -> Solution:
        group, lane = jnp.divmod(order[i], live.shape[1])

        def pick(array: jax.Array, axis: int = 1) -> jax.Array:
            return lax.dynamic_slice_in_dim(array[group], lane, 1, axis)

        def put(array: jax.Array, part: jax.Array, axis: int) -> jax.Array:
            return array.at[group].set(
                lax.dynamic_update_slice_in_dim(array[group], part, lane, axis)
            )

        one = newton.finish(
            space, jax.tree.map(pick, problem), jax.tree.map(pick, whole, LANE_AXES), tol
        )
        return jax.tree.map(put, whole, one, LANE_AXES)

    # Without the branch, XLA would set up the loop's D x D masks even when no lane needs it.
    return lax.cond(count > 0, lambda: lax.fori_loop(0, count, step, solution), lambda: solution)
