"""Block projected gradient with momentum, on the rows that can still move.

The constraint sum(beta) = 0 is an augmented Lagrangian whose multiplier is the bias, so the
projection is a clip. A step takes one block of rows for all K lanes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core import block
from milsri_jax.core.dual import Problem, Space, balance, best_multiple, clip_to_box
from milsri_jax.core.rows import compact, matmul, take_or_zero

_MAX_MOMENTUM = 0.99
_PENALTY = 0.005  # the augmented Lagrangian's weight, in mean squared norms
_GAP_REDUCTION = 0.08  # past this, rows outside the working set matter more than those inside
_MAX_BIAS_DRIFT = 0.5  # past this, rows were dropped from the working set on stale grounds
_LIGHT = 20  # of the penalty times the total cost
_MAX_PASSES = 4  # work between two scorings of all rows, in passes over them


class _Totals(NamedTuple):
    """Sums over rows, [K] each. The first two run on; the rest restart at each sweep."""

    linear: jax.Array  # beta * target
    imbalance: jax.Array  # beta
    push: jax.Array  # momentum
    gap: jax.Array  # each row's share of the duality gap
    misfit: jax.Array  # |beta * residual|


class Iterate(NamedTuple):
    beta: jax.Array  # [R, 2, K]: after each row's last step, and that plus its momentum
    w: jax.Array  # [K, D], sum(beta * x)
    w_push: jax.Array  # [K, D], what momentum adds to w when the next sweep starts
    b: jax.Array  # [K]
    totals: _Totals
    streak: jax.Array  # [K], sweeps since the dual value last fell
    peak: jax.Array  # [K], its highest in those sweeps; too much momentum erodes it slowly
    estimate: jax.Array  # [K], the relative gap on the working set; not a bound
    sweeps: jax.Array  # []


class _WorkingSet(NamedTuple):
    rows: jax.Array  # [R] int, of which the first `size` are meant
    size: jax.Array  # []


class _Run(NamedTuple):
    iterate: Iterate
    working: _WorkingSet
    goal: jax.Array  # [K], the estimate to reach; set by the first sweep
    first_b: jax.Array  # [K], the bias after the first sweep
    passes: jax.Array  # []


def start(space: Space, problem: Problem, beta: jax.Array, b: jax.Array) -> Iterate:
    """An iterate at the nearest feasible `beta`, or at its best multiple if it is worse than zero.

    Rows that leave a problem no longer cancel the rest, and the sweeps would swing about a w that
    is far too long.
    """
    beta = balance(problem, beta)
    w, zero = space.rows.combine(beta), jnp.zeros_like(b)
    linear, quadratic = jnp.sum(beta * problem.target, 0), jnp.sum(w**2, 1)
    shrink = best_multiple(linear, quadratic)
    shrink = jnp.where(shrink < 0.5, shrink, 1)
    beta, w = shrink * beta, shrink[:, None] * w
    totals = _Totals(shrink * linear, zero, zero, zero, zero)
    both = jnp.stack([beta, beta], 1)
    return Iterate(
        both, w, jnp.zeros_like(w), b, totals, zero, zero - jnp.inf, zero + 1, jnp.int32(0)
    )


def descend(
    space: Space,
    problem: Problem,
    iterate: Iterate,
    scores: jax.Array,  # [R, K], recent enough to pick the working set
    live: jax.Array,  # [K] bool; other lanes rest
    tol: jax.Array,
    budget: int,  # the most sweeps since `start`
) -> Iterate:
    """Sweeps a shrinking working set until it is time to score all rows again."""
    cost = jnp.abs(problem.limit)
    spread = _PENALTY * jnp.sum(cost * space.squared_norms[:, None], 0)
    rho = jnp.where(live, jnp.maximum(spread, 1) / jnp.sum(cost, 0), 1)
    # With little cost in all, w is short and a class's rows all meet the margin at once. They must
    # stay in the working set, or the bias would swing past them and back for ever.
    swing = jnp.where(spread < _LIGHT, 1.5 * rho, 0)
    movable = _can_move(iterate.beta, problem.limit, problem.target - scores, _band(iterate, swing))
    everything = len(cost)

    def sweep(run: _Run) -> _Run:
        iterate, kept = _sweep(space, problem, run.iterate, run.working, live, rho, swing)
        goal = jnp.maximum(0.7 * tol, _GAP_REDUCTION * jnp.minimum(iterate.estimate, 1))
        first = run.passes == 0
        return _Run(
            iterate,
            kept,
            goal=jnp.where(first, goal, run.goal),
            first_b=jnp.where(first, iterate.b, run.first_b),
            passes=run.passes + jnp.clip(run.working.size / everything, 0.01, 0.2),
        )

    def worthwhile(run: _Run) -> jax.Array:
        unsolved = jnp.any(live & (run.iterate.estimate > run.goal))
        drifted = jnp.any(live & (jnp.abs(run.iterate.b - run.first_b) > _MAX_BIAS_DRIFT))
        affordable = (run.passes < _MAX_PASSES) & (run.iterate.sweeps < budget)
        return (run.passes == 0) | (unsolved & affordable & ~drifted)

    working = _WorkingSet(*compact(jnp.any(movable & live, 1)))
    run = _Run(iterate, working, rho, rho, jnp.zeros((), rho.dtype))
    return lax.while_loop(worthwhile, sweep, run).iterate


def _band(iterate: Iterate, swing: jax.Array) -> jax.Array:
    """How near the margin a resting row must be to stay; the model moves less as it settles."""
    settling = jnp.clip(0.3 * jnp.sqrt(jnp.abs(iterate.estimate)), 0.015, 0.08)
    return jnp.maximum(settling, swing * jnp.abs(iterate.totals.imbalance))


def _can_move(beta: jax.Array, limit: jax.Array, residual: jax.Array, band: jax.Array) -> jax.Array:
    rises = (beta[:, 0] < jnp.maximum(limit, 0)) & (residual > -band)
    falls = (beta[:, 0] > jnp.minimum(limit, 0)) & (residual < band)
    return rises | falls | (beta[:, 0] != beta[:, 1])


def _dual_value(iterate: Iterate) -> jax.Array:
    totals = iterate.totals
    return totals.linear - jnp.sum(iterate.w**2, 1) / 2 - iterate.b * totals.imbalance


def _sweep(
    space: Space,
    problem: Problem,
    before: Iterate,
    working: _WorkingSet,
    live: jax.Array,
    rho: jax.Array,
    swing: jax.Array,
) -> tuple[Iterate, _WorkingSet]:
    """Steps once on every row of the working set, and keeps those that can still move."""
    count, lanes = problem.limit.shape
    scale = space.rows.scale
    size = min(block.size(lanes), count)
    blocks = -(-working.size // size)
    momentum = jnp.minimum(before.streak / (before.streak + 3), _MAX_MOMENTUM)
    band = _band(before, swing)

    Carry = tuple[Iterate, _WorkingSet, jax.Array]

    def step(i: jax.Array, carry: Carry) -> Carry:
        iterate, kept, worst = carry
        # Reading with a stride and writing in order reshuffles the rows at every sweep.
        place = (i + 7 * before.sweeps) % blocks + blocks * jnp.arange(size, dtype=jnp.int32)
        index = jnp.where(place < working.size, take_or_zero(working.rows, place), count)
        x = space.rows.take(index)
        last, beta = jnp.unstack(take_or_zero(iterate.beta, index), axis=1)
        limit, target = (take_or_zero(part, index) for part in problem)
        norms = take_or_zero(space.squared_norms, index)

        residual = target - matmul(x, (iterate.w * scale).T) - iterate.b
        goal = block.goal(block.Block(x, scale, norms, limit, rho), beta, residual)
        move = jnp.where(live, goal - beta, 0)
        push = jnp.where(live, clip_to_box(goal + momentum * (goal - last), limit) - goal, 0)
        w_move, w_push = jnp.split(matmul(jnp.hstack([move, push]).T, x) * scale, 2)

        b_move = jnp.sum(move, 0)
        slope, bend = jnp.sum(residual * move, 0), jnp.sum(w_move**2, 1) + rho * b_move**2
        t = best_multiple(slope, bend)
        new = jnp.where(live & (t == 1), goal, beta + t * move)  # exactly on a bound if it is met
        stored = jnp.stack([new, new + t * push], 1)

        shortfall = jnp.maximum(residual * jnp.sign(limit), 0)
        terms = _Totals(
            linear=(new - last) * target,
            imbalance=t * move,
            push=t * push,
            gap=jnp.abs(limit) * shortfall - beta * residual,
            misfit=jnp.abs(beta * residual),
        )
        iterate = iterate._replace(
            beta=iterate.beta.at[index].set(stored, mode="drop"),
            w=iterate.w + t[:, None] * w_move,
            w_push=iterate.w_push + t[:, None] * w_push,
            b=iterate.b + t * rho * b_move,
            totals=_Totals(*(jnp.stack(iterate.totals) + jnp.stack(terms).sum(1))),
        )
        keep = jnp.any(live & _can_move(stored, limit, residual, band), 1)
        slots = kept.size + jnp.cumsum(keep, dtype=jnp.int32)
        rows = kept.rows.at[jnp.where(keep, slots - 1, count)].set(index, mode="drop")
        return iterate, _WorkingSet(rows, slots[-1]), jnp.maximum(worst, jnp.max(shortfall, 0))

    zero = jnp.zeros_like(before.b)
    imbalance = before.totals.imbalance + before.totals.push
    pushed = before._replace(
        w=before.w + before.w_push,
        w_push=jnp.zeros_like(before.w),
        b=before.b + jnp.where(live, rho * imbalance, 0),
        totals=_Totals(before.totals.linear, imbalance, zero, zero, zero),
    )
    empty = _WorkingSet(jnp.zeros_like(working.rows), jnp.int32(0))
    after, kept, worst = lax.fori_loop(jnp.int32(0), blocks, step, (pushed, empty, zero))

    dual = _dual_value(after)
    # The second form allows for the stretch that `upper_bound` gives a hard-margin model.
    gap = jnp.minimum(after.totals.gap, jnp.sum(after.w**2, 1) * worst + after.totals.misfit)
    peak = jnp.maximum(before.peak, _dual_value(before))
    fell = dual < peak - 1e-5 * jnp.abs(dual)
    return after._replace(
        streak=jnp.where(fell, 0, before.streak + 1),
        peak=jnp.where(fell, dual, peak),
        estimate=jnp.where(dual > 0, gap / dual, 1),
        sweeps=before.sweeps + 1,
    ), kept
