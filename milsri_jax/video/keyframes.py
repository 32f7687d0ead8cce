"""The frames that stand for each shot, as a player would show them."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from milsri_jax import extras
from milsri_jax.video.decoding import PathLike, VideoError, decode, open_video
from milsri_jax.video.shots import DEFAULT_SETTINGS, Shot, ShotSettings, find_shots

if TYPE_CHECKING:
    from av import VideoFrame

# Enough to reach back to the centre of a six-second shot at 1080p and 30 frames a second.
_RECENT_BYTES = 448 * 2**20
_RECENT_FRAMES = 2048


type Size = tuple[int, int]  # height, width


class ShotFrames(NamedTuple):
    """A shot's pictures as uint8 RGB at any size, until the next shot is asked for."""

    shot: Shot
    keyframes: Callable[[Size], np.ndarray]  # [K, H, W, 3]
    every_frame: Callable[[Size], Iterator[np.ndarray]]  # at most once


def keyframe_numbers(shot: Shot, count: int) -> list[int]:
    """The middle frame of each of `count` equal parts of the shot.

    Example:
        >>> keyframe_numbers(Shot(0, 10, 0.0, 0.4), 2)
        [2, 7]
    """
    length = shot.end_frame - shot.start_frame
    return [shot.start_frame + (2 * part + 1) * length // (2 * count) for part in range(count)]


def shots_with_keyframes(
    path: PathLike,
    settings: ShotSettings = DEFAULT_SETTINGS,
    size: tuple[int, int] = (224, 224),
    scene_list: PathLike | None = None,
) -> Iterator[tuple[Shot, np.ndarray]]:
    """Yields what `find_shots` does, each with its keyframes: uint8 RGB [keyframes, *size, 3].

    The whole upright frame is resized to `size`, which is (height, width).
    """
    if np.shape(size) != (2,) or np.asarray(size).dtype.kind not in "iu" or min(size) < 1:
        raise ValueError(f"size must be a height and a width in pixels, but is {size!r}.")
    with contextlib.closing(shots_with_frames(path, settings, scene_list)) as shots:
        yield from ((own.shot, own.keyframes((size[0], size[1]))) for own in shots)


def shots_with_frames(
    path: PathLike, settings: ShotSettings, scene_list: PathLike | None = None
) -> Generator[ShotFrames, None, None]:
    with contextlib.closing(_Pictures(path)) as pictures:
        for shot in find_shots(path, settings, scene_list, on_picture=pictures.remember):
            yield pictures.of(shot, keyframe_numbers(shot, settings.keyframes))
            pictures.forget_before(shot.end_frame)


def display_aspect(path: PathLike) -> float:
    """Width over height of the first frame as shown: rotated, and with square pixels."""
    with open_video(path) as (_, stream):
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
    with contextlib.closing(decode(path)) as frames:
        _, picture = next(frames)
    aspect = pixel_aspect * picture.width / picture.height
    return 1 / aspect if _orientation(picture).transposed else aspect


class _Orientation(NamedTuple):
    transposed: bool = False
    down: int = 1  # -1 flips the rows, after transposing
    right: int = 1


def _orientation(picture: VideoFrame) -> _Orientation:
    """The nearest quarter turn. The matrix tells a mirror from a half turn; `rotation` cannot."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return _Orientation()
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    transposed = abs(b) > abs(a)
    down, right = (b, c) if transposed else (d, a)
    return _Orientation(transposed, -1 if down < 0 else 1, -1 if right < 0 else 1)


class _Pictures:
    """Frames by number, asked for in rising order some time after they were decoded.

    A shot's centre is known only at its end, so recent frames are kept as the decoder gave them.
    One that no longer fits comes from a second decoder, which trails the first.
    """

    def __init__(self, path: PathLike) -> None:
        self._recent: collections.deque[tuple[VideoFrame, int]] = collections.deque()
        self._oldest = self._bytes = 0
        self._for_keyframes, self._for_motion = _Trailing(path), _Trailing(path)
        self._orientation: _Orientation | None = None

    def remember(self, picture: VideoFrame) -> None:
        self._orientation = self._orientation or _orientation(picture)
        size = sum(plane.buffer_size for plane in picture.planes)
        self._recent.append((picture, size))
        self._bytes += size
        while self._bytes > _RECENT_BYTES or len(self._recent) > _RECENT_FRAMES:
            self.forget_before(self._oldest + 1)

    def forget_before(self, number: int) -> None:
        while self._oldest < number:
            self._bytes -= self._recent.popleft()[1]
            self._oldest += 1

    def of(self, shot: Shot, numbers: list[int]) -> ShotFrames:
        chosen = {n: self._picture(n, self._for_keyframes) for n in dict.fromkeys(numbers)}

        def keyframes(size: Size) -> np.ndarray:
            images = {n: self._upright(picture, size) for n, picture in chosen.items()}
            return np.stack([images[number] for number in numbers])

        def every_frame(size: Size) -> Iterator[np.ndarray]:
            for number in range(shot.start_frame, shot.end_frame):
                yield self._upright(self._picture(number, self._for_motion), size)

        return ShotFrames(shot, functools.cache(keyframes), every_frame)

    def close(self) -> None:
        self._for_keyframes.frames.close()
        self._for_motion.frames.close()

    def _upright(self, picture: VideoFrame, size: Size) -> np.ndarray:
        transposed, down, right = self._orientation or _Orientation()
        height, width = size[::-1] if transposed else size
        how = extras.require("av").video.reformatter.Interpolation
        quality = how.BICUBIC | how.ACCURATE_RND | how.FULL_CHR_H_INT
        small = picture.reformat(int(width), int(height), "rgb24", interpolation=quality, threads=1)
        image = np.asarray(small.to_ndarray())
        return (image.swapaxes(0, 1) if transposed else image)[::down, ::right]

    def _picture(self, number: int, otherwise: _Trailing) -> VideoFrame:
        if number >= self._oldest:
            return self._recent[number - self._oldest][0]
        return otherwise.picture(number)


class _Trailing:
    """A decoder that opens its file only once a frame is asked for."""

    def __init__(self, path: PathLike) -> None:
        self._path, self.frames, self._next = path, decode(path), 0

    def picture(self, number: int) -> VideoFrame:
        skipped, self._next = number - self._next, number + 1
        for _, picture in itertools.islice(self.frames, skipped, None):
            return picture
        raise VideoError(f"{self._path} changed while it was being read.")
