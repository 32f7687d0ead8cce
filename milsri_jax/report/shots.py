"""Picks the shots to show: a video's timeline, and examples of each kind of training shot."""

from typing import NamedTuple

import numpy as np

from milsri_jax.core.selection import ShotKind, kinds_of
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.predictions import Predictions
from milsri_jax.report.training_set import TrainingSet

KINDS = (ShotKind.RELIABLE, ShotKind.AMBIGUOUS, ShotKind.NOISY)


class Shots(NamedTuple):
    """N shots, scored for one event."""

    row: np.ndarray
    video: np.ndarray
    shot: np.ndarray  # the position in the video, from 0
    score: np.ndarray
    start: np.ndarray  # NaN where the data has no times
    end: np.ndarray

    def take(self, index: np.ndarray | slice) -> "Shots":
        return Shots(*(column[index] for column in self))

    def of_video(self, video: int) -> "Shots":
        return self.take(slice(*self.video.searchsorted([video, video + 1])))

    def thinned(self, count: int) -> "Shots":
        """The best shot of each of `count` runs, so that no peak is lost."""
        if len(self.row) <= count:
            return self
        run = np.arange(len(self.row)) * count // len(self.row)
        return self.take(np.lexsort((-self.score, run))[run.searchsorted(np.arange(count))])


def all_shots(found: Predictions, event: str) -> Shots:
    """In the order of the data."""
    bags, times = found.data.bags, found.data.shot_times
    row = np.flatnonzero(bags.valid)
    video = np.asarray(bags.bag_of_row)[row].astype(int)
    start, end = np.full((2, len(row)), np.nan) if times is None else times[row].T
    score = found.shot_scores[row, found.events.index(event)]
    return Shots(row, video, row - np.asarray(bags.starts)[video], score, start, end)


def kind_examples(
    detector: Detector, training: TrainingSet, event: str, sign: int, count: int
) -> dict[ShotKind, tuple[int, Shots]]:
    """Among the training videos of one class: each kind's number of shots, and its plainest."""
    own, shots = detector.by_event[event], all_shots(training.found, event)
    # All rows, so that every event and class shares one compilation.
    losses = 1 - sign * shots.score
    kinds = np.asarray(kinds_of(losses, own.settings.lam))
    in_class = training.spread(own.training_labels)[shots.video] == sign
    doubt = losses, np.abs(losses - (own.settings.lam + 1) / 2), -losses
    examples = {}
    for kind, key in zip(KINDS, doubt, strict=True):
        members = np.flatnonzero(in_class & (kinds == kind))
        members = members[np.argsort(key[members], kind="stable")]
        repeats = np.ones(len(members), bool)  # shots of one video look alike, so they come last
        repeats[np.unique(shots.video[members], return_index=True)[1]] = False
        picked = members[np.argsort(repeats, kind="stable")[:count]]
        examples[kind] = len(members), shots.take(picked)
    return examples
