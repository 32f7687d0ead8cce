"""A video's shots, each with all that a feature may be made from."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from milsri_jax.data.track_files import STEPS, read_tracks
from milsri_jax.video.keyframes import ShotFrames, Size, display_aspect, shots_with_frames
from milsri_jax.video.shots import Shot, ShotSettings


class Job(NamedTuple):
    name: str
    path: Path
    scene_list: Path | None = None
    tracks: tuple[Path, str] | None = None  # the trajectory program's file, and its layout

    @property
    def inputs(self) -> list[Path]:
        return [
            path for path in (self.path, self.scene_list, self.tracks and self.tracks[0]) if path
        ]


class Clip(NamedTuple):
    frames: ShotFrames
    aspect: float  # width over height
    tracks: Iterator[np.ndarray] | None  # from the job's file


def clips(job: Job, settings: ShotSettings) -> Generator[Clip, None, None]:
    aspect = display_aspect(job.path)
    with contextlib.ExitStack() as stack:
        shots = stack.enter_context(
            contextlib.closing(shots_with_frames(job.path, settings, job.scene_list))
        )
        if job.tracks:
            tracks_in = _by_shot(stack.enter_context(contextlib.closing(read_tracks(*job.tracks))))
        for frames in shots:
            yield Clip(frames, aspect, tracks_in(frames.shot) if job.tracks else None)


def shaped(aspect: float, longer_side: int) -> Size:
    height, width = (max(1, round(longer_side * min(1, side))) for side in (1 / aspect, aspect))
    return height, width


def _by_shot(chunks: Iterator[np.ndarray]) -> Callable[[Shot], Iterator[np.ndarray]]:
    """Gives the tracks that lie wholly within a shot. Ask for shots in order."""
    rest: np.ndarray | None = None

    def tracks_in(shot: Shot) -> Iterator[np.ndarray]:
        nonlocal rest
        while (chunk := next(chunks, None) if rest is None else rest) is not None:
            first, end = np.searchsorted(chunk[:, 0], [shot.start_frame + STEPS, shot.end_frame])
            rest = chunk[end:] if end < len(chunk) else None
            yield chunk[first:end]
            if rest is not None:
                return

    return tracks_in
