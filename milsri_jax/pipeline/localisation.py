"""Holds annotated intervals against a data set, and measures how well a timeline finds them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.data import annotations, video_names
from milsri_jax.data.dataset import DEFAULT_EVENT, Dataset
from milsri_jax.data.errors import reading
from milsri_jax.data.labels import spelling
from milsri_jax.metrics.intervals import covered, detection_ap, frame_measures, union
from milsri_jax.pipeline.segments import Timeline, runs

IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)


class Truth:
    """The intervals of `path` that fall to each of the videos in `data`."""

    def __init__(self, path: Path, data: Dataset) -> None:
        with reading(path):
            self._table = annotations.read(path)
            self._rows = video_names.match(data.ids, self._table.videos, data.video_files)
        self._data, self._path = data, path
        self._names = np.array([spelling(event) for event in self._table.events])
        self._shots = self._shots_in_the_same_unit()
        self._check_coverage()

    @property
    def events(self) -> list[str]:
        timed = ~np.isnan(self._table.intervals[:, 0])
        return sorted(
            dict(zip(self._names[timed], self._table.events[timed], strict=True)).values()
        )

    def intervals(self, event: str = DEFAULT_EVENT) -> list[np.ndarray]:
        """[M, 2] for each video. An event without a name, on either side, stands for all."""
        wanted = ~np.isnan(self._table.intervals[:, 0])
        if event == DEFAULT_EVENT:
            return [union(self._table.intervals[rows][wanted[rows]]) for rows in self._rows]
        wanted &= np.isin(self._names, [spelling(event), DEFAULT_EVENT])
        return [np.unique(self._table.intervals[rows][wanted[rows]], axis=0) for rows in self._rows]

    def labelled(self, events: Sequence[str]) -> Dataset:
        """The data with video labels for `events`, taken from the intervals."""
        labels = np.array([list(map(len, self.intervals(event))) for event in events]).T
        if not labels.any():
            raise ValueError(
                f"{self._path} has no interval of {', '.join(events)} in these videos. Its events "
                f"are {', '.join(self.events) or 'none'}."
            )
        return self._data.replace(labels=labels, events=events, use=None, shot_labels=None)

    def check_labels(self, data: Dataset) -> None:
        """Raises if a video that is labelled with an event has no interval of it."""
        for event, signs in zip(data.events, data.signs, strict=True):
            for video, sign, own in zip(data.ids, signs, self.intervals(event), strict=True):
                if sign > 0 and not len(own):
                    raise ValueError(
                        f"Video {video!r} is labelled {event!r}, but {self._path} has no such "
                        "interval for it. Annotate it, or leave it out."
                    )

    def measure(self, data: Dataset, timeline: Timeline) -> tuple[list[dict], dict[str, Any]]:
        """Frame AUC and AP, and AP by IoU: for each of the data's events, and for any event."""
        columns = zip(data.events, data.use.T, *(part.T for part in timeline), strict=True)
        anything = (np.any(data.use, 1), timeline.log_odds.max(1), np.any(timeline.shows, 1))
        return [self._measure(*own) for own in columns], self._measure(DEFAULT_EVENT, *anything)

    def _measure(
        self, event: str, videos: np.ndarray, log_odds: np.ndarray, shows: np.ndarray
    ) -> dict[str, Any]:
        bags, shots = self._data.bags, self._shots
        bag = np.asarray(bags.bag_of_row)
        used = videos[bag] & np.asarray(bags.valid)
        truth = [
            own if use else own[:0] for own, use in zip(self.intervals(event), videos, strict=True)
        ]
        true = np.concatenate(
            list(map(covered, np.split(shots, np.asarray(bags.starts)[1:]), truth))
        )
        length = shots[:, 1] - shots[:, 0]
        frames = length if self._data.shot_frames is None else np.ptp(self._data.shot_frames, 1)
        true = frames * true / np.where(length > 0, length, 1)
        first, last, best = runs(self._data, log_odds, shows & used)
        found = bag[first], np.stack([shots[first, 0], shots[last, 1]], 1), log_odds[best]
        by_iou = {f"ap@{iou}": detection_ap(*found, truth, iou) for iou in IOUS}
        return frame_measures(log_odds[used], frames[used], true[used]) | by_iou

    def _shots_in_the_same_unit(self) -> np.ndarray:
        data = self._data
        shots = data.shot_frames if self._table.in_frames else data.shot_times
        if shots is not None:
            return shots.astype(float)
        if data.shot_times is None:
            raise ValueError("The data has no shot times. Give the frames per row with --stride.")
        raise ValueError(
            f"{self._path} counts frames, but the data has only `start` and `end`. Write the "
            "intervals in that unit, under the header video, event, start, end."
        )

    def _check_coverage(self) -> None:
        data, names = self._data, self._table.videos
        unlisted = [video for video, rows in zip(data.ids, self._rows, strict=True) if not rows]
        if len(unlisted) == len(data.ids) or (unlisted and self._table.complete):
            raise ValueError(
                f"{self._path} has no row for {len(unlisted)} of the {len(data.ids)} videos, such "
                f"as {unlisted[0]!r}. Its own names look like {names[0]!r}."
            )
        strangers = set(range(len(names))).difference(*self._rows)
        if unlisted and strangers:
            warnings.warn(
                f"{self._path} names videos that the data lacks, like {names[min(strangers)]!r}, "
                f"and omits {len(unlisted)} that count as having no event, like {unlisted[0]!r}.",
                stacklevel=2,
            )
        ends = np.maximum.reduceat(self._shots[:, 1], np.asarray(data.bags.starts))
        for video, end, own in zip(data.ids, ends, self.intervals(), strict=True):
            if len(own) and own[-1, 0] >= end:
                raise ValueError(
                    f"{self._path} has an interval from {own[-1, 0]:g} in {video!r}, which ends at "
                    f"{end:g}. Check --stride, and head frame numbers start_frame and end_frame."
                )
