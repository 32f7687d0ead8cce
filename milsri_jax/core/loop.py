"""The one loop: solve a weighted SVM, score the shots, let a rule set the next problem."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core import implicit, solver
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import (
    LANE_AXES,
    Problem,
    Solution,
    about_sample,
    bias_about_origin,
    signed_limit,
    space_about_origin,
)
from milsri_jax.core.rows import Rows


class StopReason(enum.IntEnum):
    """Why the rounds ended."""

    RUNNING = 0
    REPEATED = 1  # the next problem would be the last one again
    SETTLED = 2  # the rule's own test, such as a small change in the selection count
    MAX_ROUNDS = 3
    LOST_CLASS = 4  # the next problem would have one class only
    FAILED = 5  # there was no model: bad input under `jit`


class Proposal(NamedTuple):
    """A rule's next SVM."""

    state: Any  # whatever the rule wants back; a pytree of fixed shapes
    targets: jax.Array  # [R], +1 or -1
    weights: jax.Array  # [R]; 0 on padding and on videos that are left out
    penalty: Any = 0.0  # what the rule adds to the weighted losses in its objective
    done: Any = False
    margins: Any = 1.0  # [] or [R]


class TrainsOn(enum.Enum):
    """The rows that a rule weights, and whose scores it is shown."""

    SHOTS = enum.auto()
    MEANS = enum.auto()  # it sees bags of one row each
    BOTH = enum.auto()  # R shots, then V means


class Rule(NamedTuple):
    """A method, as two pure functions for one lane. Labels are +1, -1, or 0 for left out."""

    init: Callable[[Bags, jax.Array, Any], Proposal]  # (bags, labels, settings)
    step: Callable[[Bags, jax.Array, Any, Any, jax.Array], Proposal]  # (..., state, scores)
    trains_on: TrainsOn = TrainsOn.SHOTS
    stops_on_repeat: bool = True  # False for a schedule, which may move on from equal problems


class Lane(NamedTuple):
    """One problem on the shared bags."""

    labels: jax.Array  # [V]
    C: jax.Array  # []
    settings: Any  # the rule's


class Round(NamedTuple):
    """A lane between two solves."""

    state: Any
    problem: Problem  # [R] each: what to solve next
    scores: jax.Array  # [R], as the rule saw them
    objective: jax.Array  # of the last model under the next problem's weights
    selected_count: jax.Array  # rows with weight in the next problem
    stop_reason: jax.Array


class History(NamedTuple):
    """One entry per round, [max_rounds] each. Rounds not run hold NaN, or 0 for the count."""

    objective: jax.Array
    selected_count: jax.Array
    gap: jax.Array


class Outcome(NamedTuple):
    w: jax.Array
    b: jax.Array
    last: Round
    rounds: jax.Array
    history: History


def arrange(rule: Rule, bags: Bags, rows: Rows) -> tuple[Bags, Rows]:
    """The bags that `rule` sees and the rows that it trains on, from the shots' `rows`."""
    if rule.trains_on == TrainsOn.SHOTS:
        return bags, rows
    means = dataclasses.replace(bags, features=rows.x).of_means()
    if rule.trains_on == TrainsOn.MEANS:
        return means, rows._replace(x=means.features)
    return bags, rows._replace(tail=means.features)


def trusted_shots(rule: Rule, bags: Bags, labels: jax.Array, problem: Problem) -> jax.Array:
    """The shots, [R] bool, that `problem` gives their video's label, alone or through its mean."""
    own = 0 if rule.trains_on == TrainsOn.MEANS else problem.limit[: len(bags.valid)]
    mean = 0 if rule.trains_on == TrainsOn.SHOTS else problem.limit[-len(bags) :][bags.bag_of_row]
    signs = labels[bags.bag_of_row]
    return bags.valid & ((signs * own > 0) | (signs * mean > 0))


def first_round(rule: Rule, bags: Bags, lane: Lane) -> Round:
    proposal = rule.init(bags, lane.labels, lane.settings)
    problem = _problem(proposal, lane.C)
    count = jnp.sum(problem.limit != 0, dtype=jnp.int32)
    running = jnp.int32(StopReason.RUNNING)
    return Round(proposal.state, problem, jnp.zeros_like(problem.limit), lane.C * 0, count, running)


def next_round(
    rule: Rule, bags: Bags, lane: Lane, state: Any, last: Problem, solved: Solution, tol: jax.Array
) -> Round:
    """Applies the rule to the solution, without its lane axis, of the `last` problem."""
    scores = _snap_to_margin(last, solved, tol)
    proposal = rule.step(bags, lane.labels, lane.settings, state, scores)
    limit, target = problem = _problem(proposal, lane.C)
    hinge = jnp.sum(jnp.maximum(limit * (target - solved.scores), 0))
    repeated = jnp.all(limit == last.limit) & jnp.all(target == last.target)
    stops = {
        StopReason.FAILED: ~jnp.isfinite(solved.primal + hinge + proposal.penalty),
        StopReason.LOST_CLASS: ~(jnp.any(limit > 0) & jnp.any(limit < 0)),
        StopReason.REPEATED: repeated & rule.stops_on_repeat,
        StopReason.SETTLED: jnp.asarray(proposal.done),
    }
    stop_reason = jnp.int32(StopReason.RUNNING)
    for reason, holds in reversed(stops.items()):
        stop_reason = jnp.where(holds, jnp.int32(reason), stop_reason)
    objective = jnp.sum(solved.w**2) / 2 + hinge + lane.C * proposal.penalty
    count = jnp.sum(limit != 0, dtype=jnp.int32)
    return Round(proposal.state, problem, scores, objective, count, stop_reason)


def _problem(proposal: Proposal, C: jax.Array) -> Problem:
    targets = proposal.targets.astype(C.dtype)
    weights, margins = (jnp.asarray(a, C.dtype) for a in (proposal.weights, proposal.margins))
    limit = signed_limit(targets, C * weights)
    # Equal problems should look equal, whatever their rules say of the rows that they leave out.
    unused = limit == 0
    return Problem(jnp.where(unused, 0, limit), jnp.where(unused, 0, targets * margins))


def _snap_to_margin(problem: Problem, solved: Solution, tol: jax.Array) -> jax.Array:
    """Scores with the solver's error removed from the rows that lie on the margin.

    At the optimum, a row whose alpha is below its bound has no loss. The solver leaves it a small
    one, and a rule with a small threshold would drop such rows, new ones every round.
    """
    loss = jnp.sign(problem.limit) * (problem.target - solved.scores)
    free = jnp.abs(solved.beta) < 0.98 * jnp.abs(problem.limit)
    error = jnp.sqrt(tol) * jnp.where(free, 2, 0.1)
    return jnp.where((loss > 0) & (loss < error), problem.target, solved.scores)


def alternate(
    rule: Rule, bags: Bags, lanes: Lane, max_rounds: int, tol: jax.Array, with_finish: bool = True
) -> Outcome:
    """Runs `rule` to its end in one `lax.while_loop`. Lanes and results have a leading E.

    w and b have gradients for the features and C, with the last weights and targets held fixed.
    """
    used = bags.valid & jnp.any(lanes.labels != 0, 0)[bags.bag_of_row]
    bags, rows = arrange(rule, bags, about_sample(bags.features, used))
    C, space = lanes.C, space_about_origin(rows)
    bags, lanes, tol = lax.stop_gradient((bags, lanes, tol))
    State = tuple[Round, Problem, Solution, History, jax.Array]

    def as_groups(problem: Problem) -> Problem:  # each lane keeps its own working rows
        return Problem(problem.limit[..., None], problem.target[..., None])

    def running(state: State) -> jax.Array:
        last, *_, rounds = state
        return (last.stop_reason == StopReason.RUNNING) & (rounds < max_rounds)

    def advance(lane: Lane, last: Round, solution: Solution) -> Round:
        solved = jax.tree.map(jnp.squeeze, solution, LANE_AXES)
        return next_round(rule, bags, lane, last.state, last.problem, solved, tol)

    def step(state: State) -> State:
        last, solved, solution, history, rounds = state
        live = running(state)
        solved = jax.tree.map(functools.partial(jnp.where, live[:, None]), last.problem, solved)
        solution = solver.solve(
            space, as_groups(last.problem), solution, live[:, None], tol, with_finish
        )
        last = solver.for_groups(live, advance, last, lanes, last, solution)
        now = live[:, None] & (jnp.arange(max_rounds) == rounds[:, None])
        entry = History(last.objective[:, None], last.selected_count[:, None], solution.gap)
        history = jax.tree.map(functools.partial(jnp.where, now), entry, history)
        return last, solved, solution, history, rounds + live

    first = jax.vmap(functools.partial(first_round, rule, bags))(lanes)
    blank = jnp.full((len(lanes.C), max_rounds), jnp.nan, lanes.C.dtype)
    history = History(blank, jnp.zeros(blank.shape, jnp.int32), blank)
    cold = solver.cold(space, as_groups(first.problem))
    state = first, first.problem, cold, history, 0 * first.selected_count
    state = lax.while_loop(lambda state: jnp.any(running(state)), step, state)
    last, solved, solution, history, rounds = state

    unfinished = last.stop_reason == StopReason.RUNNING
    stop_reason = jnp.where(unfinished, jnp.int32(StopReason.MAX_ROUNDS), last.stop_reason)
    solution = jax.tree.map(lambda a, axis: a.swapaxes(0, axis + 1)[0], solution, LANE_AXES)
    posed = Problem(solved.limit.T * (C / lanes.C), solved.target.T)
    b = bias_about_origin(space.bias_shift, solution.w, solution.b)
    w, b, _ = implicit.attach(rows, posed, jnp.sign(solved.limit.T), solution, b)
    return Outcome(w, b, last._replace(stop_reason=stop_reason), rounds, history)
