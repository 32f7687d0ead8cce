"""Drives many lanes through the loop from the host, solving each distinct problem once."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from milsri_jax.core import compiling, loop, solver
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import LANE_AXES, Problem, Solution, Space
from milsri_jax.core.features import aligned_empty
from milsri_jax.core.loop import Lane, Rule, StopReason

Item = TypeVar("Item")

# Bytes for each row: of a lane inside the solver, and of a lane that waits for its turn.
_SOLVING_BYTES = 72
_WAITING_BYTES = 12
_MAX_GROUPS = 4
_MAX_WIDTH = 16

_first_round = compiling.jit(loop.first_round, static_argnums=0)
_next_round = compiling.jit(loop.next_round, static_argnums=0)


class Step(NamedTuple):
    """One round of one lane."""

    lane: int
    round: int  # from 1
    solution: Solution  # without its lane axis; merged lanes get the same object, consecutively
    gap: float
    objective: float
    selected: int
    next_problem: Problem
    stop_reason: StopReason


@dataclasses.dataclass
class _Job:
    """A problem, and the lanes that wait for its solution."""

    family: int
    C: float
    problem: Problem
    warm: Solution | None
    states: dict[int, Any] = dataclasses.field(default_factory=dict)  # each lane's rule state


class Plan(NamedTuple):
    """Shapes that fit in memory. They stay fixed, so that the solver compiles once."""

    groups: int
    width: int  # lanes in a group
    in_flight: int  # lanes that go through their rounds together


def plan(features: jax.Array, families: int, lanes_per_family: int) -> Plan:
    rows = len(features)
    budget = 2**28 + min(features.nbytes // 8, 2**31)
    slots = max(1, budget // (_SOLVING_BYTES * rows))
    width = min(_MAX_WIDTH, 1 << (min(lanes_per_family, slots) - 1).bit_length())
    groups = min(_MAX_GROUPS, max(1, slots // width), families)
    if features.size < 2**23:  # a pass over these costs too little to be worth sharing
        groups = 1
    return Plan(groups, width, max(groups * width, budget // (_WAITING_BYTES * rows)))


def drive(
    rule: Rule,
    bags: Bags,
    space: Space,
    lanes: Sequence[Lane],
    families: int,
    max_rounds: Sequence[int],  # for each lane
    tol: float,
) -> Iterator[Step]:
    """Yields every round of every lane.

    The lanes come in `families` equal runs. Those of a family share their working rows, so they
    should have much the same support vectors, as the lanes of one event do.
    """
    family = len(lanes) // families
    shapes = plan(space.rows.x, families, family)
    tolerance = np.asarray(tol, space.squared_norms.dtype)

    def enqueue(
        jobs: dict[bytes, _Job], index: int, state: Any, problem: Problem, warm: Solution | None
    ) -> None:
        key = hashlib.sha256(np.asarray(problem.limit).data).digest()
        job = jobs.setdefault(key, _Job(index // family, float(lanes[index].C), problem, warm))
        job.states[index] = state

    for chunk in _chunks(len(lanes), family, shapes.in_flight):
        jobs: dict[bytes, _Job] = {}
        for index in chunk:
            first = _first_round(rule, bags, lanes[index])
            enqueue(jobs, index, first.state, first.problem, None)
        for number in range(1, max(max_rounds) + 1):
            solved, jobs = _solve_all(space, list(jobs.values()), shapes, tolerance), {}
            for job, solution, gap in solved:
                for index, state in job.states.items():
                    new = _next_round(
                        rule, bags, lanes[index], state, job.problem, solution, tolerance
                    )
                    reason = StopReason(int(new.stop_reason))
                    if reason == StopReason.RUNNING and number == max_rounds[index]:
                        reason = StopReason.MAX_ROUNDS
                    if reason == StopReason.RUNNING:
                        enqueue(jobs, index, new.state, new.problem, solution)
                    summary = float(new.objective), int(new.selected_count), new.problem, reason
                    yield Step(index, number, solution, gap, *summary)


def _chunks(lanes: int, family: int, size: int) -> list[list[int]]:
    """Runs of at most `size` lanes: whole families, or equal parts of one that is too large."""
    if family <= size:
        return _batched(range(lanes), size // family * family)
    part = -(-family // -(-family // size))
    return [run for members in _batched(range(lanes), family) for run in _batched(members, part)]


def _solve_all(
    space: Space, jobs: list[_Job], shapes: Plan, tol: np.ndarray
) -> Iterator[tuple[_Job, Solution, float]]:
    """Packs jobs into groups, like with like, and lets go of each batch once it is solved."""
    jobs.sort(key=lambda job: (job.family, job.C))
    groups = [
        group
        for _, members in itertools.groupby(jobs, lambda job: job.family)
        for group in _batched(members, shapes.width)
    ]
    jobs.clear()
    while groups:
        batch, groups = groups[: shapes.groups], groups[shapes.groups :]
        yield from _solve_batch(space, batch, shapes, tol)


def _batched(items: Iterable[Item], size: int) -> list[list[Item]]:
    items = list(items)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _solve_batch(
    space: Space, batch: list[list[_Job]], shapes: Plan, tol: np.ndarray
) -> Iterator[tuple[_Job, Solution, float]]:
    slots = {(g, k): job for g, group in enumerate(batch) for k, job in enumerate(group)}
    live, b = np.zeros(shapes[:2], bool), np.zeros(shapes[:2], tol.dtype)
    per_row = aligned_empty((4, *shapes[:2], len(space.squared_norms)), tol.dtype)
    per_row[...] = 0
    limit, target, beta, scores = per_row
    for slot, job in slots.items():
        live[slot] = True
        limit[slot], target[slot] = job.problem
        if job.warm is not None:
            beta[slot], scores[slot], b[slot] = job.warm.beta, job.warm.scores, job.warm.b

    solutions, gaps = jax.device_get(_sweep(space, jax.device_put(per_row), b, live, tol))
    for slot, job in slots.items():
        solution, gap = Solution(*(part[slot].copy() for part in solutions)), gaps[slot]
        if gap > tol:  # compiled only if a lane ever needs it
            solution, gap = jax.device_get(_finish(space, job.problem, solution, tol))
        yield job, solution, float(gap)


@compiling.jit
def _sweep(
    space: Space, per_row: jax.Array, b: jax.Array, live: jax.Array, tol: jax.Array
) -> tuple[Solution, jax.Array]:
    limit, target, beta, scores = per_row.mT
    problem = Problem(limit, target)
    warm = solver.cold(space, problem)._replace(beta=beta, scores=scores, b=b)
    solved = solver.sweep(space, problem, warm, live, tol)
    return solved._replace(scores=solved.scores.mT, beta=solved.beta.mT), solved.gap


@compiling.jit
def _finish(
    space: Space, problem: Problem, solution: Solution, tol: jax.Array
) -> tuple[Solution, jax.Array]:
    def as_group(array: jax.Array, axis: int) -> jax.Array:
        return jnp.expand_dims(array, axis)[None]

    problem = jax.tree.map(functools.partial(as_group, axis=1), problem)
    start = jax.tree.map(as_group, solution, LANE_AXES)
    solved = solver.finish(space, problem, start, jnp.ones((1, 1), bool), tol)
    return jax.tree.map(lambda a, b: a.reshape(b.shape), solved, solution), solved.gap[0, 0]
