"""SVMs over very many shots: each concept solves on the few that matter, and all share the passes.

A learner is a generator. It yields a model when it needs that model's scores on every shot.
"""

import copy
import dataclasses
import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from milsri_jax.core.checks import ConvergenceError
from milsri_jax.core.rows import Rows, power_of_two
from milsri_jax.core.svm import SVM, solve_svm
from milsri_jax.video.threads import cores

type Learning[Result] = Generator[np.ndarray, np.ndarray, Result]
"""Yields a model [D + 1], which is w and then b, and is sent its scores [R]."""

_SMALLEST = 256
_MAX_PASSES = 50
_SCORES_AT_ONCE = 2**27
_MAX_LANES = 128
_NEARLY_TRIVIAL = 0.9  # of the objective of w = 0

_scaled = jax.jit(Rows.take_scaled)


class Solved(NamedTuple):
    model: np.ndarray  # [D + 1]
    rows: np.ndarray  # ascending: those that it was solved on
    alpha: np.ndarray  # of those rows
    objective: float

    @property
    def support(self) -> np.ndarray:
        return self.rows[self.alpha > 0]


class Weights(NamedTuple):
    """Those that may differ from 1."""

    rows: np.ndarray = np.zeros(0, int)  # ascending
    values: np.ndarray = np.zeros(0)

    def of(self, rows: np.ndarray, otherwise: float = 1) -> np.ndarray:
        if not len(self.rows):
            return np.full(len(rows), float(otherwise))
        place = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        return np.where(self.rows[place] == rows, self.values[place], otherwise)


@dataclasses.dataclass
class Task:
    """One concept."""

    rows: Rows
    signs: np.ndarray  # [R]: +1, -1, and 0 for what is not trained on
    rng: np.random.Generator = dataclasses.field(default_factory=lambda: np.random.default_rng(0))
    C: float = 1.0
    tol: float = 1e-2
    positive_weight: float = 1.0

    def __post_init__(self) -> None:
        self.positives = np.flatnonzero(self.signs > 0)

    @property
    def negatives(self) -> np.ndarray:
        return np.flatnonzero(self.signs < 0)

    def draw(self, count: int) -> np.ndarray:
        """Random negatives."""
        negatives = self.negatives
        return self.rng.choice(negatives, min(count, len(negatives)), replace=False)

    def score(self, model: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._features(rows))[: len(rows)] @ model[:-1] + model[-1]

    def solve(self, rows: np.ndarray, weights: Any = 1.0, warm: Solved | None = None) -> Solved:
        """The SVM on ascending `rows` alone."""
        x = self._features(rows)
        y, cost, alpha = np.zeros((3, len(x)), x.dtype)
        y[: len(rows)], cost[: len(rows)] = self.signs[rows], weights
        model = np.zeros(x.shape[1] + 1, x.dtype) if warm is None else warm.model
        if warm is not None:
            alpha[: len(rows)] = Weights(warm.rows, warm.alpha).of(rows, 0)
        start: Any = SVM(model[:-1], model[-1], alpha, *[None] * 3)  # type: ignore[arg-type]
        svm = jax.device_get(solve_svm(x, y, cost, self.C, tol=self.tol, init=start))
        return Solved(np.append(svm.w, svm.b), rows, svm.alpha[: len(rows)], float(svm.objective))

    def against(
        self, negatives: np.ndarray, weight: float = 1, warm: Solved | None = None
    ) -> Solved:
        """The SVM of all positives, each with `weight`, against `negatives`."""
        rows = np.union1d(self.positives, negatives)
        return self.solve(rows, np.where(self.signs[rows] > 0, weight, 1), warm)

    def solve_all(
        self, weights: Weights, last: tuple[Solved, np.ndarray] | None = None
    ) -> Learning[tuple[Solved, np.ndarray]]:
        """The SVM on every shot, and its scores. `last` is an earlier such pair, to start from.

        It is done when the shots outside the working set add less than `tol` to the objective.
        """
        first = last is None
        for passes in range(_MAX_PASSES):
            if last is None:
                count = len(self.positives)
                rows = np.union1d(self.positives, self.draw(padded_size(2 * count) - count))
            else:
                rows = self._hardest(*last, weights, 1 + passes // 6)
            solved = self.solve_weighted(rows, weights, last and last[0], may_reweight=first)
            last = solved, (yield solved.model)
            missed = np.setdiff1d(self.violators(last[1]), solved.rows, assume_unique=True)
            if self.C * weights.of(missed) @ (1 + last[1][missed]) <= self.tol * solved.objective:
                return last
        raise ConvergenceError(f"The working set still changed after {_MAX_PASSES} passes.")

    def violators(self, scores: np.ndarray, by: float = 0) -> np.ndarray:
        """The negatives whose loss is above `by`."""
        rows = np.flatnonzero(scores > by - 1)
        return rows[self.signs[rows] < 0]

    def solve_weighted(
        self, rows: np.ndarray, weights: Weights, warm: Solved | None, may_reweight: bool = True
    ) -> Solved:
        """Positives gain weight while the optimum is near w = 0, which would rank nothing."""
        while True:
            cost = weights.of(rows) * np.where(self.signs[rows] > 0, self.positive_weight, 1)
            solved, positive = self.solve(rows, cost, warm), cost[self.signs[rows] > 0].sum()
            trivial = solved.objective > _NEARLY_TRIVIAL * 2 * self.C * positive
            if not (may_reweight and trivial and 2 * positive < np.sum(self.signs < 0)):
                return solved
            self.positive_weight *= 2

    def _hardest(
        self, solved: Solved, scores: np.ndarray, weights: Weights, haste: int
    ) -> np.ndarray:
        """The positives, the support vectors, and the highest other negatives."""
        kept = np.union1d(self.positives, solved.support)
        room = padded_size(len(kept) * 3 * haste // 2) - len(kept)
        height = np.where(self.signs < 0, scores, -np.inf)
        height[kept] = height[weights.rows[weights.values == 0]] = -np.inf
        cut = max(len(height) - room, 0)
        added = np.flatnonzero(height >= max(np.partition(height, cut)[cut], np.finfo("f4").min))
        return np.union1d(kept, added[:room])

    def _features(self, rows: np.ndarray) -> jax.Array:
        return _scaled(self.rows, np.resize(rows, padded_size(len(rows))))


def together[Key, Result](
    rows: Rows, learners: Iterable[tuple[Key, Learning[Result]]]
) -> Iterator[tuple[Key, Result]]:
    """Runs as many learners at once as a bounded table of scores allows. Yields their results."""
    lanes = int(np.clip(1 << (_SCORES_AT_ONCE // rows.size).bit_length() >> 1, 1, _MAX_LANES))
    waiting, active = iter(learners), list[tuple[Key, Learning[Result], Any]]()

    def advance(entry: tuple[Key, Learning[Result], Any]) -> Any:
        try:
            # A copy, as a view that a learner keeps would hold on to all the lanes' scores.
            return entry[1].send(copy.copy(entry[2]))
        except StopIteration as end:
            return StopIteration(end.value)  # its traceback would keep the scores alive

    # A working set is too small for one solve to keep several cores busy.
    pool = ThreadPoolExecutor(min(cores(), 8))
    try:
        while active := active + [
            (*new, None) for new in itertools.islice(waiting, lanes - len(active))
        ]:
            models, running = [], []
            for (key, learner, _), outcome in zip(active, pool.map(advance, active), strict=True):
                if isinstance(outcome, StopIteration):
                    yield key, outcome.value
                else:
                    models.append(outcome)
                    running.append((key, learner))
            active = []
            if models:
                padded = np.resize(
                    models, (padded_size(len(models), min(lanes, 8)), len(models[0]))
                )
                scored = zip(running, np.asarray(_scores(rows, padded)), strict=False)
                active = [(*entry, own) for entry, own in scored]
                del scored
    finally:
        pool.shutdown(cancel_futures=True)


def padded_size(count: int, least: int = _SMALLEST) -> int:
    return max(least, power_of_two(count))


@jax.jit
def _scores(rows: Rows, models: jax.Array) -> jax.Array:  # [K, D + 1] -> [K, R]
    return (rows.score(models[:, :-1]) + models[:, -1]).T
