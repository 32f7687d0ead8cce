"""What every reader gives."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags

DEFAULT_EVENT = "positive"


class Dataset:
    """V videos with their names and labels for E events.

    Args:
      bags: The features.
      labels: [V] or [V, E]; those above 0 are positive. None for unlabelled videos.
      ids: [V] distinct names; "0", "1", ... by default.
      events: [E] distinct names.
      use: [V] or [V, E]; False leaves a video out of training and of evaluation.
      groups: [V] names, such as a camera or a patient. A group stays in one fold.
      split: [V] of "train", "validation" or "test". Only the first are then trained on.
      shot_coords: [R, 2], where each patch of a slide lies.
      shot_times: [R, 2], each shot's start and end.
      shot_labels: [R] or [R, E]: 1, 0, or -1 for unknown. Only evaluation reads them.
      feature_names: [D] names, where the file has them.
      other_columns: A text table's columns that are not features, each with its role.
      shot_frames: [R, 2], each shot's first frame and the one after its last, from 0.
      extraction: For features made from videos: the shot and backbone settings, as JSON values.
      thumbnails: [R] small JPEG files, as bytes. They may be read only when indexed.
      video_files: [V] paths of the videos.
      encoder: For features made from descriptors: the arrays of their codebook or mixtures.
      seen_by_encoder: [V] bool, the videos that it was fitted on, which test nothing.
      failed: The videos that are not among the V because they could not be read, and why.
    """

    def __init__(
        self,
        bags: Bags,
        labels: Any = None,
        *,
        ids: Any = None,
        events: Any = None,
        use: Any = None,
        groups: Any = None,
        shot_times: Any = None,
        shot_labels: Any = None,
        feature_names: Any = None,
        other_columns: dict[str, str] | None = None,
        shot_frames: Any = None,
        extraction: dict[str, Any] | None = None,
        thumbnails: Sequence[bytes] | None = None,
        video_files: Sequence[Path] | None = None,
        failed: dict[str, str] | None = None,
        encoder: dict[str, np.ndarray] | None = None,
        seen_by_encoder: Any = None,
        split: Any = None,
        shot_coords: Any = None,
    ) -> None:
        videos, rows = len(bags), len(bags.valid)
        labels = np.zeros((videos, 0)) if labels is None else np.asarray(labels)
        checks.finite("labels", labels)
        self.bags = bags
        self.labels = _per_event("labels", labels, videos, (*labels.shape, 1)[1:2][0]) > 0
        count = self.labels.shape[1]
        numbered = [DEFAULT_EVENT] if count == 1 else [f"event_{e}" for e in range(count)]
        self.events = _names("events", numbered if events is None else events, count)
        self.ids = _names("ids", range(videos) if ids is None else ids, videos)
        self.use = _per_event("use", np.ones(videos) if use is None else use, videos, count) != 0
        self.groups = np.asarray(self.ids if groups is None else groups, str)
        checks.shape("groups", self.groups, (videos,))
        self.split = _optional("split", split, str, (videos,))
        self.shot_coords = _optional("shot_coords", shot_coords, None, (rows, 2))
        self.shot_times = _optional("shot_times", shot_times, float, (rows, 2))
        self.shot_labels = (
            None if shot_labels is None else _per_event("shot_labels", shot_labels, rows, count)
        )
        self.feature_names = (
            None if feature_names is None else _names("feature_names", feature_names, bags.dim)
        )
        self.other_columns = dict(other_columns or {})
        self.shot_frames = _optional("shot_frames", shot_frames, int, (rows, 2))
        self.extraction, self.thumbnails, self.video_files = extraction, thumbnails, video_files
        self.failed, self.encoder = dict(failed or {}), encoder
        self.seen_by_encoder = _flags("seen_by_encoder", seen_by_encoder, videos)

    def __repr__(self) -> str:
        return f"Dataset({self.summary()})"

    @property
    def signs(self) -> np.ndarray:
        """[E, V] of +1, -1, and 0 for left out."""
        return np.ascontiguousarray(((self.labels * 2 - 1) * self.use).T, np.int8)

    def replace(self, **changes: Any) -> "Dataset":
        """A copy with other values for some arguments. Features are shared."""
        return Dataset(**(vars(self) | changes))

    def using(self, videos: np.ndarray) -> "Dataset":
        """Leaves out all but these `videos`, [V] bool, and with them the split."""
        return self.replace(use=self.use & videos[:, None], split=None)

    def for_training(self) -> "Dataset":
        return self if self.split is None else self.using(self.in_part("train"))

    def for_testing(self) -> "Dataset":
        """The split's test videos, or else its validation videos. Without one, all."""
        return self if self.split is None else self.using(self.in_part("test", "validation"))

    def in_part(self, *parts: str) -> np.ndarray:
        """[V] bool: the videos of the first of `parts` that the split has. Without a split, all."""
        if self.split is None:
            return np.ones(len(self.ids), bool)
        return self.split == next((part for part in parts if part in self.split), parts[0])

    def with_events(self, events: Any) -> "Dataset":
        """Only these events, matched by name in any letter case."""
        known = {name.casefold(): column for column, name in enumerate(self.events)}
        for name in events:
            if name.casefold() not in known:
                present = ", ".join(self.events) or "none"
                raise ValueError(f"The labels have no event {name!r}; they have {present}.")
        columns = [known[name.casefold()] for name in events]
        return self.replace(
            labels=self.labels[:, columns],
            events=[self.events[column] for column in columns],
            use=self.use[:, columns],
            shot_labels=None if self.shot_labels is None else self.shot_labels[:, columns],
        )

    def summary(self) -> dict[str, Any]:
        lengths = np.asarray(self.bags.lengths)
        return {
            "bags": len(lengths),
            "instances": int(lengths.sum()),
            "dim": self.bags.dim,
            "shortest_bag": int(lengths.min()),
            "longest_bag": int(lengths.max()),
            "groups": len(np.unique(self.groups)),
            "positives": dict(zip(self.events, (self.signs > 0).sum(1).tolist(), strict=True)),
            "split": None if self.split is None else dict(collections.Counter(self.split.tolist())),
            "other_columns": self.other_columns,
            "extraction": self.extraction,
        }


def _per_event(name: str, values: Any, size: int, events: int) -> np.ndarray:
    values = np.asarray(values)
    checks.shape(name, values, (size,), (size, events))
    return np.broadcast_to(values[:, None] if values.ndim == 1 else values, (size, events))


def _optional(name: str, values: Any, dtype: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if values is not None:
        values = np.asarray(values, dtype)
        checks.shape(name, values, shape)
    return values


def _flags(name: str, values: Any, size: int) -> np.ndarray:
    values = np.zeros(size, bool) if values is None else checks.as_flags(name, values)
    checks.shape(name, values, (size,))
    return values


def _names(what: str, names: Any, count: int) -> tuple[str, ...]:
    names = tuple(map(str, names))
    if len(names) != count:
        raise ValueError(f"There are {len(names)} {what}; expected {count}.")
    if len(set(names)) != count:
        raise ValueError(f"{collections.Counter(names).most_common(1)[0][0]!r} repeats in {what}.")
    return names
