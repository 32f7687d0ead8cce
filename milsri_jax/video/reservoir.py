"""A uniform sample of a stream of rows, in bounded memory."""

import numpy as np


class Reservoir:
    def __init__(self, size: int, seed: int) -> None:
        self._size, self._rng = size, np.random.default_rng(seed)
        self._rows: list[np.ndarray] = []
        self._lots = np.zeros(0)

    def add(self, rows: np.ndarray) -> None:
        self._rows.append(rows)
        self._lots = np.r_[self._lots, self._rng.random(len(rows))]
        if len(self._lots) > 2 * self._size:
            self._thin()

    def sample(self) -> list[np.ndarray]:
        """One array of at most `size` rows, or none if nothing was added."""
        if self._rows:
            self._thin()
        return self._rows

    def _thin(self) -> None:
        kept = np.argsort(self._lots)[: self._size]
        self._rows, self._lots = [np.concatenate(self._rows)[kept]], self._lots[kept]
