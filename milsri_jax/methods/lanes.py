"""Drives many lanes through the loop from the host, solving each distinct problem once."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from milsri_jax.core import backend, devices, solver
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import Solution, Space
from milsri_jax.core.features import device_memory
from milsri_jax.core.loop import Lane, Rule, StopReason
from milsri_jax.core.rows import power_of_two
from milsri_jax.methods import lane_table
from milsri_jax.methods.lane_table import Pending, Summary, put, take

# Bytes for each row: of a lane inside the solver, and of a lane that waits for its turn.
_SOLVING_BYTES = 72
_WAITING_BYTES = 16
_MAX_GROUPS = 4


class Step(NamedTuple):
    """One round of one lane."""

    lane: int
    round: int  # from 1
    solved: bool  # False if it took the solution of another lane with the same problem
    gap: float
    stop_reason: StopReason
    summary: Summary


class Plan(NamedTuple):
    """Shapes that fit in memory. They stay fixed, so that the solver compiles once."""

    groups: int  # on each device
    width: int  # lanes in a group
    in_flight: int  # lanes that go through their rounds together


def plan(features: jax.Array, families: int, lanes_per_family: int, device_count: int = 1) -> Plan:
    rows = len(features)
    budget = max(2**28 + min(features.nbytes // 8, 2**31), (device_memory() or 0) // 10)
    slots = max(1, budget // (_SOLVING_BYTES * rows))
    together = -(-lanes_per_family // -(-device_count // families))
    width = min(backend.tuning().width, power_of_two(min(together, slots)))
    groups = min(_MAX_GROUPS, max(1, slots // width), -(-families // device_count))
    if features.size < 2**23:  # a pass over these costs too little to be worth sharing
        groups = 1
    at_once = groups * width * device_count
    return Plan(groups, width, max(at_once, budget // (_WAITING_BYTES * rows)))


def drive(
    rule: Rule,
    bags: Bags,
    space: Space,
    lanes: Sequence[Lane],
    families: int,
    max_rounds: Sequence[int],  # for each lane
    tol: float,
    tops: tuple[int, ...] = (),
    mesh: Mesh | None = None,
) -> Iterator[Step]:
    """Yields every round of every lane.

    The lanes come in `families` equal runs. Those of a family share their working rows, so they
    should have much the same support vectors, as the lanes of one event do. The devices of `mesh`,
    or all local ones, divide the lanes unless they divide the shots. Every process of the mesh
    makes the same decisions, and gets every step.
    """
    family, mesh = len(lanes) // families, devices.lane_mesh(space.rows.x, mesh, len(lanes))
    with backend.following(space.rows.x):
        shapes = plan(space.rows.x, families, family, mesh.size if mesh else 1)
    space, layout = devices.replicate((space, dataclasses.replace(bags, features=None)), mesh)  # type: ignore[arg-type]
    bags = dataclasses.replace(layout, features=space.rows.x)
    run = _Run(rule, bags, space, np.asarray(tol, space.squared_norms.dtype), tops, mesh, shapes)

    chunks = _chunks(len(lanes), family, shapes.in_flight)
    size = -(-max(map(len, chunks)) // shapes.width) * shapes.width
    for chunk in chunks:
        padded = np.resize(chunk, size)
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *(lanes[i] for i in padded))
        limits = [max_rounds[i] for i in chunk]
        for step in run.rounds(stacked, padded // family, limits):
            yield step._replace(lane=chunk[step.lane])


class _Run(NamedTuple):
    rule: Rule
    bags: Bags
    space: Space
    tol: np.ndarray
    tops: tuple[int, ...]
    mesh: Mesh | None
    shapes: Plan

    def rounds(self, lanes: Lane, family: np.ndarray, limits: list[int]) -> Iterator[Step]:
        """Takes the first `len(limits)` of the stacked `lanes` to their ends."""
        pending, solutions, first = self._call(
            lane_table.begin, self.rule, self.bags, self.space, lanes
        )
        fingerprints, running = np.array(first), list(range(len(limits)))
        for number in itertools.count(1):
            leaders: dict[bytes, int] = {}
            leader = np.arange(len(family) + 1)
            leader[running] = [leaders.setdefault(fingerprints[i].tobytes(), i) for i in running]
            alike = sorted(leaders.values(), key=lambda i: (family[i], lanes.C[i]))
            solutions, gaps = self._solve(pending, solutions, alike, family)

            waiting, running = running, []
            for batch in _batched(waiting, self.shapes.width * self._devices):
                index = self._slots([[i] for i in batch], self.shapes.width, 1, len(family))[:, 0]
                solved = take(solutions, leader[index])
                own = jax.tree.map(lambda a: a.take(index, 0, mode="clip"), lanes)  # noqa: B023
                new, summaries = self._call(
                    lane_table.advance,
                    *(self.rule, self.tops, self.mesh, self.bags),
                    *((own, take(pending, index), solved), index < len(family), self.tol),
                )
                pending, solutions = put(pending, index, new), put(solutions, index, solved)
                columns = jax.device_get(summaries)
                for slot in np.flatnonzero(index < len(family)):
                    i = int(index[slot])
                    summary = Summary(*(c if c is None else c[slot] for c in columns))
                    reason, fingerprints[i] = StopReason(summary.stop_reason), summary.fingerprint
                    if reason == StopReason.RUNNING and number == limits[i]:
                        reason = StopReason.MAX_ROUNDS
                    if reason == StopReason.RUNNING:
                        running.append(i)
                    yield Step(i, number, leader[i] == i, gaps[leader[i]], reason, summary)
            if not running:
                return

    def _solve(
        self, pending: Pending, solutions: Solution, lanes: list[int], family: np.ndarray
    ) -> tuple[Solution, np.ndarray]:
        """Packs `lanes` into groups of one family each. Returns all solutions, and their gaps."""
        groups = [
            group
            for _, members in itertools.groupby(lanes, family.__getitem__)
            for group in _batched(members, self.shapes.width)
        ]
        gaps = np.zeros(len(family) + 1)
        for batch in _batched(groups, self.shapes.groups * self._devices):
            index = self._slots(batch, self.shapes.groups, self.shapes.width, len(family))
            problem, solved = take(pending.problem, index), take(solutions, index)
            live = index < len(family)
            for stage in (solver.sweep, solver.finish):  # the finish compiles only if it is needed
                solved, gap = self._call(
                    lane_table.solve, stage, self.mesh, self.space, problem, solved, live, self.tol
                )
                gaps[index] = np.asarray(gap)
                if not np.any(live & (gaps[index] > self.tol)):
                    break
            solutions = put(solutions, index, solved)
        return solutions, gaps

    @property
    def _devices(self) -> int:
        return self.mesh.size if self.mesh else 1

    def _slots(self, groups: list[list[int]], each: int, width: int, empty: int) -> np.ndarray:
        """Deals `groups` to the devices in turn, up to `each` a device."""
        index = np.full((each * self._devices, width), empty, np.int32)
        for number, group in enumerate(groups):
            turn, device = divmod(number, self._devices)
            index[device * each + turn, : len(group)] = group
        return index

    def _call(self, program: Any, *args: Any) -> Any:
        with backend.following(self.space.rows.x):
            return program(*args)


def _chunks(lanes: int, family: int, size: int) -> list[list[int]]:
    """Runs of at most `size` lanes: whole families, or equal parts of one that is too large."""
    if family <= size:
        return _batched(range(lanes), size // family * family)
    part = -(-family // -(-family // size))
    return [run for members in _batched(range(lanes), family) for run in _batched(members, part)]


def _batched[Item](items: Iterable[Item], size: int) -> list[list[Item]]:
    return [list(batch) for batch in itertools.batched(items, size)]
