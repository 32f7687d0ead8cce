"""What shot detection keeps of a frame: colour histograms of its regions, and a thumbnail."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from milsri_jax import extras

if TYPE_CHECKING:
    from av import VideoFrame

_REGIONS = 3  # along each side
_REGION_SIDE = 16  # sampled pixels
_SIDE = _REGIONS * _REGION_SIDE
_BINS = 16
_BATCH = 8  # frames; one at a time, calling NumPy costs more than its work
LAGS = 1, 8, 16, 32


@dataclasses.dataclass
class Signature:
    """Levels run from 0 to 255. Few frames need the grey picture, so it is made on demand."""

    pixels: np.ndarray  # [channels, height, width] uint8
    histograms: np.ndarray  # [channels * regions, bins]: the level at the middle of each bin
    apart: list[float]  # the distance from the frames that are `LAGS` before
    darkest: float
    brightest: float

    @property
    def step(self) -> float:
        return self.apart[0]

    @functools.cached_property
    def pattern(self) -> np.ndarray:
        """[height, width]: grey levels less their mean."""
        grey = self.pixels.mean(0, np.float32)
        return grey - grey.mean()


def signatures(pictures: Iterable[VideoFrame]) -> Iterator[Signature]:
    samples, earlier = _samples(pictures), None
    while batch := list(itertools.islice(samples, _BATCH)):
        pixels = np.ascontiguousarray(np.array(batch).transpose(0, 3, 1, 2))
        histograms = _histograms(pixels)
        if earlier is None:
            earlier = histograms[:1].repeat(max(LAGS), 0)
        recent = np.concatenate([earlier, histograms])
        before = recent[len(earlier) + np.arange(len(batch))[:, None] - LAGS]
        apart = distance(before, histograms[:, None]).tolist()
        darkest, brightest = histograms.min((1, 2)).tolist(), histograms.max((1, 2)).tolist()
        yield from map(Signature, pixels, histograms, apart, darkest, brightest)
        earlier = recent[len(batch) :]


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The earth mover's distance between frames' histograms, in levels from 0 to 255."""
    return np.abs(a - b).sum((-2, -1)) / (a.shape[-2] * _BINS)


def _samples(pictures: Iterable[VideoFrame]) -> Iterator[np.ndarray]:
    sampler = extras.require("av").video.reformatter.VideoReformatter()
    for picture in pictures:
        # A histogram needs only a sample of the pixels. Averaging costs as much as decoding.
        sample = sampler.reformat(picture, _SIDE, _SIDE, "rgb24", interpolation="POINT", threads=1)
        yield sample.to_ndarray()


def _histograms(pixels: np.ndarray) -> np.ndarray:
    """Bins of equal count. With fixed edges, a flat wall that drifts over one looks like a cut."""
    regions = pixels.reshape(-1, _REGION_SIDE, _REGIONS, _REGION_SIDE).swapaxes(1, 2)
    levels = regions.astype(np.float32, order="C").reshape(len(pixels), -1, _REGION_SIDE**2)
    levels.sort()
    per_bin = _REGION_SIDE**2 // _BINS
    return levels[..., per_bin // 2 :: per_bin].copy()
