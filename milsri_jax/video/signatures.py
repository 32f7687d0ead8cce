"""What shot detection keeps of a frame: colour histograms of its regions, and a thumbnail."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from milsri_jax.video.decoding import import_av

if TYPE_CHECKING:
    from av import VideoFrame

_REGIONS = 3  # along each side
_REGION_SIDE = 16  # sampled pixels
_SIDE = _REGIONS * _REGION_SIDE
_BINS = 16


@dataclasses.dataclass
class Signature:
    """Levels run from 0 to 255. Few frames need the grey picture, so it is made on demand."""

    pixels: np.ndarray  # [channels, height, width] uint8
    histograms: np.ndarray  # [channels * regions, bins]: the level at the middle of each bin
    step: float  # the distance from the frame before
    darkest: float
    brightest: float

    @functools.cached_property
    def pattern(self) -> np.ndarray:
        """[height, width]: grey levels less their mean."""
        grey = self.pixels.mean(0, np.float32)
        return grey - grey.mean()


def signatures(pictures: Iterable[VideoFrame]) -> Iterator[Signature]:
    sampler, previous = import_av().video.reformatter.VideoReformatter(), None
    for picture in pictures:
        # A histogram needs only a sample of the pixels. Averaging costs as much as decoding.
        sample = sampler.reformat(picture, _SIDE, _SIDE, "rgb24", interpolation="POINT", threads=1)
        pixels = np.moveaxis(sample.to_ndarray(), 2, 0).copy()
        histograms = _histograms(pixels)
        step = 0.0 if previous is None else distance(previous, histograms)
        yield Signature(pixels, histograms, step, float(histograms.min()), float(histograms.max()))
        previous = histograms


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """The earth mover's distance between two frames' histograms, in levels from 0 to 255."""
    return float(np.abs(a - b).sum()) / a.size


def _histograms(pixels: np.ndarray) -> np.ndarray:
    """Bins of equal count. With fixed edges, a flat wall that drifts over one looks like a cut."""
    regions = pixels.reshape(-1, _REGION_SIDE, _REGIONS, _REGION_SIDE).swapaxes(1, 2)
    levels = regions.astype(np.float32, order="C").reshape(-1, _REGION_SIDE**2)
    levels.sort()
    per_bin = _REGION_SIDE**2 // _BINS
    return levels[:, per_bin // 2 :: per_bin].copy()
