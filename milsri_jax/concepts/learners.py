"""Ways to learn one concept from very many negatives. Each ends with its stages, [N, D + 1].

All but the cascade have one stage.
"""

from collections.abc import Callable

import numpy as np

from milsri_jax.concepts.working_sets import Learning, Task, Weights, padded_size
from milsri_jax.methods import self_paced as pacing

type Merit = Callable[[np.ndarray], float] | None
"""The validation AP of scores [R], if there are held-out shots."""

_CASCADE_STAGES = 15
_CASCADE_WEIGHTS = range(1, 25)
_CHUNKS = _SWEEPS = _ROUNDS = _UNITS = _POOL = 10


def svm(task: Task, prior: Weights) -> Learning[np.ndarray]:
    solved, _ = yield from task.solve_all(prior)
    return solved.model[None]


def self_paced(
    task: Task, prior: Weights, merit: Merit, scheme: str, groups: np.ndarray
) -> Learning[np.ndarray]:
    """A stage for each share. The best on validation is kept, the earliest on ties, or the last."""
    last = yield from task.solve_all(prior)
    best, most = last[0].model, -np.inf
    for share in pacing.SHARES:
        last = yield from task.solve_all(_paced(task, last[1], scheme, share, groups), last)
        if merit is None:
            best = last[0].model
        elif (own := merit(last[1])) > most:
            best, most = last[0].model, own
    return best[None]


def _paced(
    task: Task, scores: np.ndarray, scheme: str, share: float, groups: np.ndarray
) -> Weights:
    error = task.tol**0.5  # the solver leaves the shots on the margin a loss up to about this
    short = task.positives[scores[task.positives] < 1 - error]
    rows = np.union1d(short, task.violators(scores, error))
    padded = np.resize(rows, padded_size(len(rows)))
    signs = task.signs[padded] * (np.arange(len(padded)) < len(rows))
    weights = pacing.paced(scheme, 1 - signs * scores[padded], signs, share, groups[padded])
    return Weights(rows, np.asarray(weights)[: len(rows)])


def cascade(task: Task) -> Learning[np.ndarray]:
    """Yang et al. (2012): each stage keeps nearly all positives, and rejects negatives for good."""
    count, survivors = len(task.positives), task.negatives
    negatives, total, stages, recall = task.draw(count), np.zeros(len(survivors)), [], 0.95
    while True:
        stages.append(_with_recall(task, negatives, recall))
        scores = (yield stages[-1])[survivors]
        recall = 0.9 if (scores > 0).all() else 0.95
        survivors, total = survivors[scores > 0], (total + scores)[scores > 0]
        if len(survivors) < count or len(stages) == _CASCADE_STAGES:
            return np.array(stages)
        negatives = survivors[np.argpartition(-total, count - 1)[:count]]


def _with_recall(task: Task, negatives: np.ndarray, recall: float) -> np.ndarray:
    tried, solved = [], None
    for weight in _CASCADE_WEIGHTS:
        solved = task.against(negatives, weight, solved)
        tried.append((np.mean(task.score(solved.model, task.positives) > 0), solved.model))
        if tried[-1][0] >= recall:
            break
    return max(tried, key=lambda pair: pair[0])[1]


def through_cascade(scores: np.ndarray) -> np.ndarray:
    """[N, R] by stage -> [R]: the score of the first stage that rejects, or else the mean."""
    if len(scores) == 1:
        return scores[0]
    rejected = scores <= 0
    first = np.take_along_axis(scores, rejected.argmax(0)[None], 0)[0]
    return np.where(rejected.any(0), first, scores.mean(0))


def augmented_cascade(task: Task) -> Learning[np.ndarray]:
    """Bao et al. (2011): refits on its support vectors and each next chunk's violators."""
    negatives = task.draw(len(task.signs))
    size = max(len(task.positives), -(-len(negatives) // _CHUNKS))
    chunks = np.split(negatives, range(size, len(negatives), size))
    solved = task.solve_weighted(np.union1d(task.positives, chunks[0]), Weights(), None)
    scores = yield solved.model
    for _ in range(_SWEEPS):
        before = solved
        for chunk in chunks:
            added = np.setdiff1d(chunk[scores[chunk] > task.tol - 1], solved.rows)
            if len(added):
                rows = np.unique(np.r_[task.positives, solved.support, added])
                solved = task.solve_weighted(rows, Weights(), solved)
                scores = yield solved.model
        if solved is before:
            break
    return solved.model[None]


def bootstrap(task: Task, rounds: int = _ROUNDS) -> Learning[np.ndarray]:
    """Li et al. (2013): the mean of SVMs, each on the negatives that the earlier ones get wrong."""
    yield from ()  # it scores only its own small pools
    count = len(task.positives)
    negatives, models = task.draw(count), []
    for _ in range(rounds):
        models.append(task.against(negatives, len(negatives) / count).model)
        pool = task.draw(_POOL * count)
        negatives = pool[np.argsort(-task.score(np.mean(models, 0), pool))[:count]]
    return np.mean(models, 0)[None]


def units(task: Task, merit: Merit) -> Learning[np.ndarray]:
    """Cao et al. (2012): SVMs on small balanced samples, added while they help on validation."""
    models, scores = [], []
    for _ in range(_UNITS):
        negatives = task.draw(-(-len(task.positives) // 2))
        positives = task.rng.choice(task.positives, len(negatives), replace=False)
        models.append(task.solve(np.union1d(positives, negatives)).model)
        if merit is not None:
            scores.append((yield models[-1]))
    if merit is None:
        return np.mean(models, 0)[None]

    chosen: list[int] = []
    total, most = np.zeros_like(scores[0]), -np.inf
    while gains := {i: merit(total + own) for i, own in enumerate(scores) if i not in chosen}:
        best = max(gains, key=gains.__getitem__)
        if gains[best] <= most:
            break
        chosen.append(best)
        total, most = total + scores[best], gains[best]
    return np.mean([models[i] for i in chosen], 0)[None]
