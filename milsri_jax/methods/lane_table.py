"""Lanes as rows of arrays that stay on the device, and the programs that take them in batches."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh

from milsri_jax.core import devices, loop, solver
from milsri_jax.core.backend import tuning
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import Problem, Solution, Space
from milsri_jax.core.loop import Lane, Rule
from milsri_jax.core.scores import pool


class Pending(NamedTuple):
    """A leading axis of lanes, each about to solve its `problem`."""

    state: Any
    problem: Problem


class Summary(NamedTuple):
    """All that the host learns of a lane's round."""

    w: Any  # [D]
    b: Any
    objective: Any
    selected: Any  # [2]: shots of positive and of negative videos that the next round trusts
    pooled: Any  # [T, V]: the videos' scores for each of `tops`
    stop_reason: Any
    fingerprint: Any  # of the next problem


@jax.jit
def take(table: Any, index: Any) -> Any:
    return jax.tree.map(lambda column: column.at[index].get(mode="clip"), table)


@jax.jit(donate_argnums=0)
def put(table: Any, index: Any, rows: Any) -> Any:
    """Rows whose index is past the end are dropped."""
    return jax.tree.map(lambda column, new: column.at[index].set(new, mode="drop"), table, rows)


@jax.jit(static_argnums=0)
def begin(rule: Rule, bags: Bags, space: Space, lanes: Lane) -> tuple[Pending, Solution, jax.Array]:
    """The first problems, cold starts, and the problems' fingerprints."""
    first = jax.vmap(functools.partial(loop.first_round, rule, bags))(lanes)
    cold = _by_lane(solver.cold(space, _by_row(jax.tree.map(lambda a: a[None], first.problem))))
    fingerprints = jax.vmap(_fingerprint)(first.problem)
    return Pending(first.state, first.problem), jax.tree.map(lambda a: a[0], cold), fingerprints


@jax.jit(static_argnums=(0, 1))
def solve(
    stage: Any,  # `solver.sweep` or `solver.finish`
    mesh: Mesh | None,
    space: Space,
    problem: Problem,  # [G, K, R], as is all that has an entry per row
    start: Solution,
    live: jax.Array,
    tol: jax.Array,
) -> tuple[Solution, jax.Array]:
    def on_device(space: Space, tol: Any, problem: Problem, start: Solution, live: Any) -> Solution:
        return _by_lane(stage(space, _by_row(problem), _by_lane(start), live, tol))

    solved = devices.divide(on_device, mesh, (space, tol), (problem, start, live))
    return solved, solved.gap


@jax.jit(static_argnums=(0, 1, 2))
def advance(
    rule: Rule,
    tops: tuple[int, ...],
    mesh: Mesh | None,
    bags: Bags,
    batch: tuple[Lane, Pending, Solution],
    live: jax.Array,
    tol: jax.Array,
) -> tuple[Pending, Summary]:
    """The rule's step on each live lane's solution."""

    def on_device(bags: Bags, tol: Any, batch: Any, live: Any) -> tuple[Pending, Summary]:
        one = functools.partial(_advance_one, rule, tops, bags, tol)
        if tuning().batched_rules:
            return jax.vmap(one)(*batch)
        return solver.for_groups(live, one, None, *batch)

    return devices.divide(on_device, mesh, (bags, tol), (batch, live))


def _advance_one(
    rule: Rule,
    tops: tuple[int, ...],
    bags: Bags,
    tol: jax.Array,
    lane: Lane,
    last: Pending,
    solved: Solution,
) -> tuple[Pending, Summary]:
    new = loop.next_round(rule, bags, lane, last.state, last.problem, solved, tol)
    signs = lane.labels[bags.bag_of_row]
    trusted = loop.trusted_shots(rule, bags, lane.labels, new.problem)
    selected = jnp.stack([jnp.sum(trusted & (signs == sign)) for sign in (1, -1)])
    scores = jnp.where(bags.valid, solved.scores[: len(signs)], -jnp.inf)
    pooled = pool(bags, jnp.tile(scores[:, None], len(tops)), tops).T if tops else None
    outcome = new.objective, selected, pooled, new.stop_reason, _fingerprint(new.problem)
    return Pending(new.state, new.problem), Summary(solved.w, solved.b, *outcome)


def _by_row(problem: Problem) -> Problem:
    return Problem(problem.limit.mT, problem.target.mT)


def _by_lane(solution: Solution) -> Solution:
    """Swaps rows and lanes, in either direction."""
    return solution._replace(scores=solution.scores.mT, beta=solution.beta.mT)


def _fingerprint(problem: Problem) -> jax.Array:
    """96 bits: three sums over the rows of a hash of position and content."""

    def mix(h: jax.Array) -> jax.Array:  # MurmurHash3's finaliser
        h = (h ^ (h >> 16)) * jnp.uint32(0x85EBCA6B)
        h = (h ^ (h >> 13)) * jnp.uint32(0xC2B2AE35)
        return h ^ (h >> 16)

    count = len(problem.limit)
    h = mix(jnp.arange(1, 3 * count + 1, dtype=jnp.uint32).reshape(3, count))
    for values in problem:
        for word in lax.bitcast_convert_type(values, jnp.uint32).reshape(count, -1).T:
            h = mix(h + word)
    return jnp.sum(h, 1, dtype=jnp.uint32)
