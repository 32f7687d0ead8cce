"""The generated videos that the jobs share."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import milsri_jax as ms
from experiments.speed import peers
from experiments.speed.measure import timed
from milsri_jax.data.packed import arrays_of
from milsri_jax.metrics.ranking import average_precision


@dataclasses.dataclass
class Workload:
    """MED's 100Ex protocol at `scale` 1. Videos and width both grow with the scale."""

    scale: float
    seed: int
    folder: Path  # for files that are removed afterwards
    data: Path  # the public data sets

    def videos(self, test: bool = False, events: int = 1, **options: Any) -> ms.Dataset:
        sizes = {"positives": 100, "negatives": 5000, "dim": 4096} | options
        for name in ("positives", "negatives", "dim"):
            sizes[name] = self.scaled(sizes[name])
        return ms.med_like(int(test), world=self.seed, events=events, **sizes)

    def scaled(self, size: int) -> int:
        return max(5, round(size * self.scale))

    def saved(self, data: ms.Dataset) -> Path:
        np.savez(self.folder / "videos.npz", **arrays_of(data))
        return self.folder / "videos.npz"

    @functools.cached_property
    def one_event(self) -> ms.Dataset:
        return self.videos()

    @functools.cached_property
    def peer_solves(self) -> dict[str, tuple[float, peers.Model]]:
        return time_peers(self.one_event)

    @property
    def fastest_peer(self) -> str:
        return min(self.peer_solves, key=lambda peer: self.peer_solves[peer][0])

    def test_ap(self, models: Iterable[peers.Model], top: int = 1) -> np.ndarray:
        """Each model's AP for the one event, on new videos."""
        w, b = map(np.array, zip(*models, strict=True))
        scores = ms.bag_scores(SimpleNamespace(w=w, b=b), self._test.bags, top)
        return average_precision(self._test.labels[:, 0], scores)

    @functools.cached_property
    def _test(self) -> ms.Dataset:
        return self.videos(test=True, positives=300)


def rows_of(data: ms.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Features, and each shot's video label as +1 or -1."""
    signs = data.signs[0, np.asarray(data.bags.bag_of_row)]
    return np.asarray(data.bags.features), signs.astype(np.float32)


def time_peers(data: ms.Dataset) -> dict[str, tuple[float, peers.Model]]:
    """Each peer's faster time of two, unless the first is long, and its model."""
    x, y = rows_of(data)
    results = {}
    for peer in peers.installed():
        solve = functools.partial(peers.solve, peer, x, y)
        seconds, model = timed(solve)
        results[peer] = (seconds if seconds > 10 else min(seconds, timed(solve)[0])), model
    return results


def peer_loop(peer: str, data: ms.Dataset, videos: np.ndarray | None = None) -> peers.Loop:
    """The loop for the first event, on a copy of `videos` if they are given."""
    x, lengths = np.asarray(data.bags.features), np.asarray(data.bags.lengths)
    if videos is None:
        return peers.Loop(peer, x, lengths, data.labels[:, 0])
    return peers.Loop(peer, x[np.repeat(videos, lengths)], lengths[videos], data.labels[videos, 0])
