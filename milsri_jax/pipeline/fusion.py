"""Late fusion: detectors of the same events, each on its own features of the same videos."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from milsri_jax.core.scores import best_positions
from milsri_jax.data.dataset import Dataset
from milsri_jax.methods.calibration import platt
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.predictions import Predictions


@dataclasses.dataclass(frozen=True)
class Fusion:
    """Scores a video by the mean of its `detectors`' scores."""

    detectors: Sequence[Detector]

    def __post_init__(self) -> None:
        if not self.detectors:
            raise ValueError("There are no detectors to fuse.")
        for number, detector in enumerate(self.detectors, 1):
            _require_same("event", self.events, detector.events, f"model {number}")

    @property
    def events(self) -> tuple[str, ...]:
        return self.detectors[0].events

    @property
    def calibration(self) -> tuple[np.ndarray, np.ndarray]:
        """Each event's slope and threshold, from the mean of the detectors' held-out scores."""
        slope, threshold = np.array([self._calibrate(event) for event in self.events]).T
        return slope, threshold

    def predict(self, data: Sequence[Dataset]) -> Predictions:
        """Takes a dataset for each detector, with the same ids in any order.

        The videos and shots are the first's. Shots score the mean over the datasets that are cut
        as it is.
        """
        if len(data) != len(self.detectors):
            raise ValueError(f"{len(self.detectors)} models need a dataset each; got {len(data)}.")
        first, scores, shot_scores = data[0], [], []
        for number, (detector, own) in enumerate(zip(self.detectors, data, strict=True), 1):
            _require_same("video", first.ids, own.ids, f"dataset {number}")
            found, videos = detector.predict(own), pd.Index(own.ids).get_indexer(first.ids)
            columns = [detector.events.index(event) for event in self.events]
            scores.append(found.scores[videos][:, columns])
            if (rows := _same_shots(first, own, videos)) is not None:
                shot_scores.append(found.shot_scores[rows][:, columns])
        fused, shots = np.mean(scores, 0), np.mean(shot_scores, 0)
        slope, threshold = self.calibration
        best = np.asarray(best_positions(first.bags, shots))
        return Predictions(first, self.events, fused, slope * (fused - threshold), best, shots)

    def _calibrate(self, event: str) -> tuple[float, float]:
        parts = [(detector.by_event[event], detector.training_ids) for detector in self.detectors]
        held_out = pd.concat([pd.Series(own.held_out_scores, ids) for own, ids in parts], axis=1)
        signs = pd.concat([pd.Series(own.training_labels, ids) for own, ids in parts], axis=1)
        shared = held_out.notna().all(axis=1)
        # Labels that disagree show that equal ids are not the same videos.
        same_videos = (signs[shared].nunique(axis=1) == 1).all()
        positive = signs[shared].to_numpy()[:, 0] > 0
        if same_videos and min(positive.sum(), (~positive).sum()) >= 2:
            return platt(positive, held_out[shared].to_numpy().mean(1))
        slopes, thresholds = np.array([(own.slope, own.threshold) for own, _ in parts]).T
        return slopes.mean(), np.average(thresholds, weights=slopes)


def _same_shots(first: Dataset, other: Dataset, videos: np.ndarray) -> np.ndarray | None:
    """The row of `other` for each row of `first`, if their videos are cut alike."""
    bags, owner = first.bags, np.asarray(first.bags.bag_of_row)
    if not np.array_equal(bags.spans, np.asarray(other.bags.spans)[videos]):
        return None
    shift = np.asarray(other.bags.starts)[videos] - np.asarray(bags.starts)
    rows = np.arange(len(owner)) + shift[owner]
    alike = np.array_equal(bags.valid, np.asarray(other.bags.valid)[rows])
    if first.shot_times is not None and other.shot_times is not None:
        alike &= np.allclose(first.shot_times, other.shot_times[rows], equal_nan=True)
    return rows if alike else None


def _require_same(kind: str, first: Sequence[str], names: Sequence[str], other: str) -> None:
    if odd := set(first) ^ set(names):
        name = min(odd)
        has, lacks = ("the first", other) if name in first else (other, "the first")
        raise ValueError(f"Cannot fuse: {has} has the {kind} {name!r}, but {lacks} does not.")
