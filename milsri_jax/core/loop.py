"""The one loop: solve a weighted SVM, score the shots, let a rule set the next problem."""

import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from milsri_jax.core import solver
from milsri_jax.core.bags import Bags
from milsri_jax.core.dual import (
    LANE_AXES,
    Problem,
    Solution,
    bias_about_origin,
    signed_limit,
    space_about_origin,
)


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


class Rule(NamedTuple):
    """A method, as two pure functions for one lane. Labels are +1, -1, or 0 for left out."""

    init: Callable[[Bags, jax.Array, Any], Proposal]  # (bags, labels, settings)
    step: Callable[[Bags, jax.Array, Any, Any, jax.Array], Proposal]  # (..., state, scores)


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
    stops = {
        StopReason.FAILED: ~jnp.isfinite(solved.primal + hinge + proposal.penalty),
        StopReason.LOST_CLASS: ~(jnp.any(limit > 0) & jnp.any(limit < 0)),
        StopReason.REPEATED: jnp.all(limit == last.limit),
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
    return Problem(signed_limit(targets, C * proposal.weights.astype(C.dtype)), targets)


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
    """Runs `rule` to its end in one `lax.while_loop`. Lanes and results have a leading E."""
    space = space_about_origin(
        bags.features, bags.valid & jnp.any(lanes.labels != 0, 0)[bags.bag_of_row]
    )
    State = tuple[Round, Solution, History, jax.Array]

    def as_groups(problem: Problem) -> Problem:  # each lane keeps its own working rows
        return Problem(problem.limit[..., None], problem.target[..., None])

    def running(state: State) -> jax.Array:
        last, *_, rounds = state
        return (last.stop_reason == StopReason.RUNNING) & (rounds < max_rounds)

    def advance(lane: Lane, last: Round, solution: Solution) -> Round:
        solved = jax.tree.map(jnp.squeeze, solution, LANE_AXES)
        return next_round(rule, bags, lane, last.state, last.problem, solved, tol)

    def step(state: State) -> State:
        last, solution, history, rounds = state
        live = running(state)
        solution = solver.solve(
            space, as_groups(last.problem), solution, live[:, None], tol, with_finish
        )
        last = solver.for_groups(live, advance, last, lanes, last, solution)
        now = live[:, None] & (jnp.arange(max_rounds) == rounds[:, None])
        entry = History(last.objective[:, None], last.selected_count[:, None], solution.gap)
        history = jax.tree.map(functools.partial(jnp.where, now), entry, history)
        return last, solution, history, rounds + live

    first = jax.vmap(functools.partial(first_round, rule, bags))(lanes)
    blank = jnp.full((len(lanes.C), max_rounds), jnp.nan, lanes.C.dtype)
    history = History(blank, jnp.zeros(blank.shape, jnp.int32), blank)
    state = first, solver.cold(space, as_groups(first.problem)), history, 0 * first.selected_count
    last, solution, history, rounds = lax.while_loop(lambda s: jnp.any(running(s)), step, state)

    unfinished = last.stop_reason == StopReason.RUNNING
    stop_reason = jnp.where(unfinished, jnp.int32(StopReason.MAX_ROUNDS), last.stop_reason)
    w, b = solution.w[:, 0], solution.b[:, 0]
    last = last._replace(stop_reason=stop_reason)
    return Outcome(w, bias_about_origin(space.bias_shift, w, b), last, rounds, history)
