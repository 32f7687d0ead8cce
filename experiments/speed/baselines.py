"""Each SVM baseline against the same method in NumPy around the fastest peer."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

import milsri_jax as ms
from experiments.records import Row
from experiments.speed import peers
from experiments.speed.measure import timed, typical
from experiments.speed.workload import Workload, rows_of
from milsri_jax.methods.baselines import RULES
from milsri_jax.methods.catalogue import ALL_SHOTS

_ROUNDS = 5  # both sides stop here, or when their problem repeats
_PROPORTION_COST = 10


def baselines(work: Workload) -> list[Row]:
    data, rows = work.one_event, []
    loops = PeerLoops(work.fastest_peer, data)
    for method in RULES:
        job = functools.partial(
            ms.fit_rule, method, data.bags, data.labels[:, 0], max_rounds=_ROUNDS
        )
        first, _ = timed(job)
        ours, fit = timed(job) if first > 15 else typical(job, 3)
        theirs, models = timed(functools.partial(loops.run, method))
        top = ALL_SHOTS if method == "sparse_mil" else 1
        own_ap, peer_ap = work.test_ap([(fit.w, fit.b), models[-1]], top)
        rows.append(
            {"method": method, "first call": first, "seconds": ours, "solves": int(fit.rounds)}
            | {"peer": "ReHLine" if method == "smil" else work.fastest_peer}
            | {"peer seconds": theirs, "peer solves": len(models), "ratio": theirs / ours}
            | {"test AP": own_ap, "peer test AP": peer_ap}
        )
    return rows


class PeerLoops:
    """Each method yields its model after every solve."""

    def __init__(self, peer: str, data: ms.Dataset) -> None:
        self._solve = functools.partial(peers.solve, peer)
        (self._x, self._y), self._positive = rows_of(data), data.labels[:, 0]
        layout = data.bags.bag_of_row, data.bags.lengths, data.bags.starts
        self._bag, self._lengths, self._starts = map(np.asarray, layout)
        self._buffer = np.ones_like(self._x)  # so that the peer never waits for fresh memory

    def run(self, method: str, rounds: int = _ROUNDS) -> list[peers.Model]:
        return [model for _, model in zip(range(rounds), getattr(self, method)(), strict=False)]

    def sil(self) -> Iterator[peers.Model]:
        yield self._solve(self._x, self._y)

    def sparse_mil(self) -> Iterator[peers.Model]:
        yield self._solve(self._means(), np.where(self._positive, 1, -1))

    def smil(self) -> Iterator[peers.Model]:
        """Of the peers, only ReHLine can give each row its own margin."""
        x, y = self._negatives_and(self._means(self._positive))
        margins = np.r_[np.ones((y < 0).sum()), 2 / self._lengths[self._positive] - 1]
        yield peers.solve_with_margins(
            x, y, 1 / np.where(y > 0, (y > 0).sum(), (y < 0).sum()), margins
        )

    def topk(self) -> Iterator[peers.Model]:
        rows, before = np.arange(len(self._y)), None
        while not np.array_equal(rows, before):
            x = self._x if before is None else self._copy(rows)
            yield (model := self._solve(x, self._y[rows]))
            ranks = self._ranks(self._y * self._scores(model))
            rows, before = np.flatnonzero(ranks < self._lengths[self._bag] / 2), rows

    def mi_svm(self) -> Iterator[peers.Model]:
        return self._relabelling(lambda f: (self._y > 0) & ((f > 0) | (self._ranks(f) == 0)))

    def proportion_svm(self) -> Iterator[peers.Model]:
        pull = self._y * _PROPORTION_COST / self._lengths[self._bag]  # the proportions are 1 and 0
        return self._relabelling(lambda f: np.maximum(1 + f, 0) - np.maximum(1 - f, 0) + pull > 0)

    def witness_svm(self) -> Iterator[peers.Model]:
        witnesses, before = self._means(self._positive), None
        x, y = self._negatives_and(witnesses)
        while not np.array_equal(witnesses, before):
            x[y > 0] = witnesses
            yield (model := self._solve(x, y))
            best = (self._ranks(self._scores(model)) == 0) & (self._y > 0)
            witnesses, before = self._x[best], witnesses

    def _relabelling(self, is_positive: Callable[..., np.ndarray]) -> Iterator[peers.Model]:
        y, before = self._y, None
        while not np.array_equal(y, before):
            yield (model := self._solve(self._x, y))
            y, before = np.where(is_positive(self._scores(model)), 1, -1).astype(y.dtype), y

    def _scores(self, model: peers.Model) -> np.ndarray:
        return self._x @ model[0] + model[1]

    def _ranks(self, scores: np.ndarray) -> np.ndarray:
        """Each shot's place in its video, the highest score first."""
        return np.argsort(np.lexsort((-scores, self._bag))) - self._starts[self._bag]

    def _means(self, videos: np.ndarray | slice = slice(None)) -> np.ndarray:
        shares = (1 / self._lengths[self._bag]).astype(self._x.dtype)
        return sparse.csr_array((shares, (self._bag, np.arange(len(shares)))))[videos] @ self._x

    def _copy(self, rows: np.ndarray) -> np.ndarray:
        return np.take(self._x, rows, 0, self._buffer[: len(rows)], mode="clip")

    def _negatives_and(self, positives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(self._copy(np.flatnonzero(self._y < 0)))
        x = self._buffer[: count + len(positives)]
        x[count:] = positives
        return x, np.r_[-np.ones(count), np.ones(len(positives))].astype(x.dtype)
