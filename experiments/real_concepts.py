"""Real instances as shots with concepts, split at random, with some training labels made wrong."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

import milsri_jax as ms
from experiments.public_sets import DATA, load_set
from milsri_jax.concepts import Judgements

SETS = ["Digits", "Birds", "Newsgroups"]


class Shots(NamedTuple):
    x: np.ndarray  # [R, D]
    shown: np.ndarray  # [R, C] bool
    video: np.ndarray  # [R]; a video stays on one side of every split

    def data(self, columns: np.ndarray | slice = slice(None)) -> ms.Dataset:
        return ms.Dataset(
            ms.Bags.from_packed(self.x[:, columns], [1] * len(self.x)), groups=self.video
        )

    def judgements(self) -> Judgements:
        shot, concept = np.indices(self.shown.shape).reshape(2, -1)
        return Judgements.from_rows(shot, concept, self.shown.ravel().astype(int))

    def split(self, rng: np.random.Generator, *shares: float) -> list["Shots"]:
        videos = np.unique(self.video, return_inverse=True)[1]
        place = rng.permutation(videos.max() + 1)[videos] / (videos.max() + 1)
        part = np.digitize(place, np.cumsum(shares))
        return [Shots(*(array[part == p] for array in self)) for p in range(len(shares) + 1)]

    def noisy(self, rng: np.random.Generator, share: float) -> "Shots":
        """That share of each concept's positives trade labels with as many negatives."""
        shown = self.shown.copy()
        for column in shown.T:
            sides = np.flatnonzero(column), np.flatnonzero(~column)
            for side in sides:
                column[rng.choice(side, round(share * len(sides[0])), replace=False)] ^= True
        return self._replace(shown=shown)


def load_shots(name: str) -> Shots:
    """Instances that have a label, and the concepts that at least 50 of them show."""
    if name == "Digits":
        x, digit = load_digits(return_X_y=True)
        return Shots(x, digit[:, None] == np.arange(10), np.arange(len(x)))
    data = load_set(Path(DATA.value), name)
    known = (data.shot_labels >= 0).all(1)
    shown, x = data.shot_labels[known] > 0, np.asarray(data.bags.features)[known]
    return Shots(x, shown[:, shown.sum(0) >= 50], np.asarray(data.bags.bag_of_row)[known])
