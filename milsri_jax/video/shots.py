"""Divides a video into shots: at its transitions, in fixed windows, or as a scene list says."""

from __future__ import annotations

import bisect
import collections
import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from milsri_jax.video.decoding import PathLike, Span, decode
from milsri_jax.video.scene_lists import read_scene_starts
from milsri_jax.video.signatures import signatures
from milsri_jax.video.transitions import SHORTEST_SHOT, take_starts
from milsri_jax.video.windows import with_neighbours

if TYPE_CHECKING:
    from av import VideoFrame

_KINDS = ("adaptive", "fixed", "csv")
_MOST_KEYFRAMES = 256
_ROUNDING = 1e-6  # seconds

_Marks = Iterator[tuple[Span, bool]]  # for each frame: when it is shown, and whether a shot starts


@dataclasses.dataclass(frozen=True)
class ShotSettings:
    """How a video is divided, and how many frames stand for each part.

    Attributes:
        shots: "adaptive" finds transitions, "fixed" cuts windows, and "csv" follows a scene list.
        max_seconds: The longest shot, and the window of "fixed".
        keyframes: Frames per shot, evenly spread. One is the centre.
    """

    shots: str = "adaptive"
    max_seconds: float = 6.0
    keyframes: int = 1

    def __post_init__(self) -> None:
        if self.shots not in _KINDS:
            raise ValueError(f"shots must be one of {', '.join(_KINDS)}, but is {self.shots!r}.")
        seconds = self.max_seconds
        is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
        if not (is_number and _ROUNDING < seconds < math.inf):
            raise ValueError(f"max_seconds must be positive and finite, but is {seconds!r}.")
        if type(self.keyframes) is not int or not 1 <= self.keyframes <= _MOST_KEYFRAMES:
            raise ValueError(
                f"keyframes must be a whole number from 1 to {_MOST_KEYFRAMES}, "
                f"but is {self.keyframes!r}."
            )
        # Equal settings must give equal JSON.
        object.__setattr__(self, "max_seconds", float(seconds))


class Shot(NamedTuple):
    """Decoded frames count from 0, times are seconds, and both ends are excluded."""

    start_frame: int
    end_frame: int
    start: float
    end: float


DEFAULT_SETTINGS = ShotSettings()


def find_shots(
    path: PathLike,
    settings: ShotSettings = DEFAULT_SETTINGS,
    scene_list: PathLike | None = None,
    *,
    on_picture: Callable[[VideoFrame], object] = lambda _: None,
) -> Iterator[Shot]:
    """Yields shots as decoding reaches them. Together they hold every frame once.

    Args:
        path: A local video file.
        settings: How to divide it.
        scene_list: A CSV from PySceneDetect's `list-scenes`, for `shots="csv"`.
        on_picture: Sees each decoded frame, which spares a caller from decoding again.

    Raises:
        VideoError: If the file is faulty, perhaps after some shots.
    """
    if (settings.shots == "csv") != (scene_list is not None):
        raise ValueError("shots='csv' and a scene list go together; give both or neither.")

    def watched() -> Iterator[tuple[Span, VideoFrame]]:
        for span, picture in frames:
            on_picture(picture)
            yield span, picture

    with contextlib.closing(decode(path)) as frames:
        spans = (span for span, _ in watched())
        if scene_list is not None:
            marks = _split_long(_listed(spans, Path(scene_list)), settings.max_seconds)
        elif settings.shots == "fixed":
            marks = _grouped(spans, lambda time: (time + _ROUNDING) // settings.max_seconds)
        else:
            marks = _split_long(_detected(watched()), settings.max_seconds)
        yield from _shots(marks)


def _detected(frames: Iterable[tuple[Span, VideoFrame]]) -> _Marks:
    waiting: collections.deque[Span] = collections.deque()  # `tee` would hold on to pictures

    def pictures() -> Iterator[VideoFrame]:
        for span, picture in frames:
            waiting.append(span)
            yield picture

    return ((waiting.popleft(), starts) for starts in take_starts(signatures(pictures())))


def _grouped(spans: Iterable[Span], group_at: Callable[[float], float]) -> _Marks:
    """Starts a shot wherever `group_at`, given the time since the first frame, changes."""
    origin, previous = None, None
    for span in spans:
        origin = span.start if origin is None else origin
        group = group_at(span.start - origin)
        yield span, group != previous
        previous = group


def _listed(spans: Iterable[Span], scene_list: Path) -> _Marks:
    starts, reached = read_scene_starts(scene_list), 0

    def scene_at(time: float) -> int:
        nonlocal reached
        # The list's times are rounded, and may have been worked out from a rounded rate.
        reached = bisect.bisect(starts, time + 0.002)
        return reached

    yield from _grouped(spans, scene_at)
    if reached < len(starts):
        raise ValueError(
            f"{scene_list} has a scene at {starts[reached]:g} seconds, after the video's last "
            "frame. Is it the list of another video?"
        )


def _split_long(marks: _Marks, max_seconds: float) -> _Marks:
    """Splits a take when its time is up, or just before if that would leave a stub."""
    start, length = 0.0, 0
    for _, ahead in with_neighbours(marks, SHORTEST_SHOT):
        span, starts = ahead[0]
        rest = 1 + sum(1 for _ in itertools.takewhile(lambda m: not m[1], list(ahead)[1:]))
        last_chance = rest == SHORTEST_SHOT <= length
        end = ahead[rest - 1][0].end if last_chance else span.end
        if starts := starts or not length or end - start > max_seconds + _ROUNDING:
            start, length = span.start, 0
        length += 1
        yield span, starts


def _shots(marks: _Marks) -> Iterator[Shot]:
    first, start = 0, 0.0
    for number, (span, starts) in enumerate(marks):
        if starts:
            if number:
                yield Shot(first, number, start, round(span.start, 6))
            first, start = number, round(span.start, 6)
    yield Shot(first, number + 1, start, round(span.end, 6))
