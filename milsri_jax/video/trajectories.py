"""Improved dense trajectories (Wang and Schmid, 2013), in the columns of the authors' program."""

import collections
import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from milsri_jax import extras
from milsri_jax.data.track_files import FIELDS, STEPS
from milsri_jax.video.optical_flow import Layer, layers

_SPACING = 5
_CELL = 16  # a window has 2 x 2 of them
_BLOCK = 4  # windows lie on a grid of this many pixels, which makes their sums 16 times cheaper
_SLICES = 3
_BINS = 8
_STILL_FLOW = 0.4
_SMOOTHING = 0.05
_HISTOGRAMS = (slice(0, 8), slice(8, 17), slice(17, 25), slice(25, 33))  # HOG, HOF, MBHx, MBHy
_CHANNELS = _HISTOGRAMS[-1].stop


def trajectories(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields the tracks [N, 436] that end at each of the uint8 RGB `frames` after the first.

    Frames count from 0 and places are in pixels. Column 9, the relative time, is 0.
    """
    trackers: dict[int, _Tracker] = collections.defaultdict(_Tracker)
    for number, own in enumerate(layers(frames), 1):
        tracks = np.concatenate(
            [trackers[scale].step(layer, 2 ** (scale / 2)) for scale, layer in enumerate(own)]
        )
        tracks[:, 0] = number
        yield tracks


def is_motion(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Whether `points` [N, 16, 2], with corrected `steps` [N, 15, 2], follow a moving thing."""
    spread, lengths = points.std(1), np.linalg.norm(np.diff(points, axis=1), axis=2)
    still_or_wild = (spread < 3**0.5).all(1) | (spread > 50).any(1)
    jumps = (lengths.max(1) > 20) & (lengths.max(1) > 0.7 * lengths.sum(1))
    return ~still_or_wild & ~jumps & (np.linalg.norm(steps, axis=2).max(1) > 1)


class _Frame:
    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    @functools.cached_property
    def cells(self) -> np.ndarray:
        """The histograms of the cell that starts at each block. Still scenes never need them."""
        cv2, flow = extras.require("cv2"), self.layer.corrected
        rows, columns = (size // _BLOCK for size in flow.shape[:2])
        grey, u, v = (
            np.ascontiguousarray(plane[: rows * _BLOCK, : columns * _BLOCK], np.float32)
            for plane in (self.layer.grey, flow[..., 0], flow[..., 1])
        )
        down, across = np.arange(rows * _BLOCK)[:, None], np.arange(columns * _BLOCK)
        first_bin = (down // _BLOCK * columns + across // _BLOCK) * (_BINS + 1)

        def histograms(x: np.ndarray, y: np.ndarray, is_flow: bool = False) -> np.ndarray:
            length, angle = cv2.cartToPolar(x, y)
            angle *= _BINS / (2 * np.pi)
            lower = angle.astype(np.int32).clip(0, _BINS - 1)
            upper_share = length * (angle - lower.astype(np.float32))
            if is_flow:
                moves = length > _STILL_FLOW
                lower, length = np.where(moves, lower, _BINS), np.where(moves, length, 1)
                upper_share *= moves
            bins, shape = (first_bin + lower).ravel(), (rows, columns, _BINS + 1)
            whole, upper = (
                np.bincount(bins, weights.ravel(), np.prod(shape)).reshape(shape)
                for weights in (length, upper_share)
            )
            whole -= upper
            whole[..., :_BINS] += np.roll(upper[..., :_BINS], 1, -1)
            return whole[..., : _BINS + is_flow]

        def gradient(plane: np.ndarray) -> list[np.ndarray]:
            return [cv2.Sobel(plane, -1, *order, ksize=1) for order in ((1, 0), (0, 1))]

        fields = gradient(grey), (u, v, True), gradient(u), gradient(v)
        blocks = np.concatenate([histograms(*field) for field in fields], 2, dtype=np.float32)
        side = (_CELL // _BLOCK,) * 2
        return cv2.boxFilter(blocks, -1, side, anchor=(0, 0), normalize=False)

    def window(self, points: np.ndarray) -> np.ndarray:
        """The cells around each of `points` [N, 2], by x and then y, [N, 4, 33]."""
        cell = _CELL // _BLOCK
        last = np.array(self.cells.shape[1::-1]) - 2 * cell
        x, y = np.rint((points - _CELL) / _BLOCK).astype(int).clip(0, last).T[..., None]
        return self.cells[y + np.array([0, cell, 0, cell]), x + np.array([0, 0, cell, cell])]


class _Tracker:
    """The tracks of one scale, the oldest first."""

    def __init__(self) -> None:
        self._points = np.zeros((0, STEPS + 1, 2), np.float32)
        self._ages = np.zeros(0, int)
        self._frames: collections.deque[_Frame] = collections.deque(maxlen=STEPS)

    def step(self, layer: Layer, scale: float) -> np.ndarray:
        """Moves every track to the next frame, and describes those that end there."""
        self._frames.append(_Frame(layer))
        size = np.array(layer.grey.shape[::-1])
        here = self._points[np.arange(len(self._ages)), self._ages]
        seeds = _seeds(layer.corners, here)
        points = np.concatenate([self._points, np.repeat(seeds[:, None], STEPS + 1, 1)])
        ages, here = np.r_[self._ages + 1, np.ones(len(seeds), int)], np.concatenate([here, seeds])
        there = points[np.arange(len(ages)), ages] = here + _at(layer.flow, here)
        x, y = there.T
        inside = (x > 0) & (y > 0) & (x < size[0] - 1) & (y < size[1] - 1)
        goes_on = inside & (ages < STEPS)
        self._points, self._ages = points[goes_on], ages[goes_on]
        return _described(points[inside & ~goes_on], self._frames, scale, size)


def _seeds(corners: np.ndarray, taken: np.ndarray) -> np.ndarray:
    free = corners[_SPACING // 2 :: _SPACING, _SPACING // 2 :: _SPACING] > 0
    x, y = np.minimum((taken / _SPACING).astype(int), np.array(free.shape[::-1]) - 1).T
    free[y, x] = False
    return (np.argwhere(free)[:, ::-1] * _SPACING + _SPACING // 2).astype(np.float32)


def _at(flow: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = np.rint(points).astype(int).T
    return flow.reshape(-1, 2).take(y * flow.shape[1] + x, 0)


def _described(
    points: np.ndarray, frames: Sequence[_Frame], scale: float, size: np.ndarray
) -> np.ndarray:
    if len(points):
        steps = np.stack([_at(f.layer.corrected, points[:, t]) for t, f in enumerate(frames)], 1)
        kept = is_motion(points * scale, steps * scale)
        points, steps = points[kept], steps[kept] * scale
    if not (count := len(points)):
        return np.zeros((0, FIELDS), np.float32)

    windows = np.stack([frame.window(points[:, t]) for t, frame in enumerate(frames)], 1)
    windows += _SMOOTHING
    totals = np.add.reduceat(windows.sum(2), [bins.start for bins in _HISTOGRAMS], 2)
    windows /= totals.repeat([bins.stop - bins.start for bins in _HISTOGRAMS], 2)[:, :, None]
    slices = np.sqrt(windows).reshape(count, _SLICES, -1, 4, _CHANNELS).mean(2)
    centre, path = points.mean(1), np.linalg.norm(np.diff(points, axis=1), axis=2).sum(1)
    shape = steps / np.linalg.norm(steps, axis=2).sum(1)[:, None, None]
    unset = np.zeros(count)
    columns = [unset, centre * scale, points.std(1) * scale, path * scale, unset + scale]
    columns += [(centre / size).clip(0, 0.999), unset, shape]
    columns += [slices[..., bins] for bins in _HISTOGRAMS]
    return np.concatenate([own.reshape(count, -1) for own in columns], 1, dtype=np.float32)
