"""Finds where one take gives way to the next: hard cuts, fades and dissolves."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from milsri_jax.video.signatures import LAGS, Signature, distance
from milsri_jax.video.windows import with_neighbours

SHORTEST_SHOT = 5  # frames; a shorter interruption is a flash

# Distances and brightness are in levels from 0 to 255.
_LEAST_CUT = 4.0
_CUT_OVER_MOTION = 2.5
_NOT_MOTION = 0.13  # the share of the steps around a frame that may be flashes or other cuts
_FLASH_REMAINDER = 0.5  # of a jump: with less left after a few frames, the picture came back
_SAME_SCENE = 0.8  # likeness
_BLANK = 10.0  # from black, from white, or between the darkest and brightest parts
_VISIBLE = 40.0  # from black and from white
_EVEN_STEPS = 0.3  # the least ratio of neighbouring steps in a fade
_DISSOLVE_RADII = [lag // 2 for lag in LAGS[1:]]  # frames
_LEAST_DISSOLVE = 8.0
_OTHER_SCENE = 0.6  # likeness
_BLEND_ERROR = 0.5  # the most, as a share of the difference between the two scenes
_LEAST_SOFTENING = 0.6  # of the loss of edges in an exact blend
_RADIUS = max(_DISSOLVE_RADII)

Frames = Sequence[Signature]


class _Evidence(NamedTuple):
    cut: bool
    fade: bool
    dissolve: float  # 0 for none
    visible: bool


def take_starts(frames: Iterable[Signature]) -> Iterator[bool]:
    """Says for each frame whether a transition falls just before it."""
    evidence = itertools.starmap(_evidence, with_neighbours(frames, _RADIUS))
    length, seen_picture = 0, False
    for past, ahead in with_neighbours(evidence, _RADIUS):
        here = ahead[0]
        gradual = here.fade or (length >= _RADIUS // 2 and _is_peak(past, ahead))
        # A fade from the video's black opening, or from a cut to black, ends no picture.
        starts = length >= SHORTEST_SHOT and (here.cut or (gradual and seen_picture))
        yield starts
        length = 1 if starts else length + 1
        seen_picture = here.visible or (seen_picture and not starts)


def _is_peak(past: Sequence[_Evidence], ahead: Sequence[_Evidence]) -> bool:
    """Whether this is the clearest of the many frames that show one dissolve."""
    clarity = ahead[0].dissolve
    return clarity > 0 and not any(e.fade or e.dissolve > clarity for e in (*past, *ahead))


def _evidence(past: Frames, ahead: Frames) -> _Evidence:
    visible = _from_blank(ahead[0]) > _VISIBLE
    if not past:
        return _Evidence(False, False, 0.0, visible)
    dissolve = max(_dissolve(past, ahead, radius) for radius in _DISSOLVE_RADII)
    return _Evidence(_is_cut(past, ahead), _is_fade(past, ahead), dissolve, visible)


def _is_cut(past: Frames, ahead: Frames) -> bool:
    """Whether the histograms jump far more than those around, for good, and to another scene."""
    jump = ahead[0].step
    if jump < _LEAST_CUT or len(ahead) < SHORTEST_SHOT:
        return False
    # Nearly the largest step: a mean or a median would take repeated frames for stillness.
    steps = sorted((frame.step for frame in (*past, *list(ahead)[1:])), reverse=True)
    if jump < _CUT_OVER_MOTION * steps[int(_NOT_MOTION * len(steps))]:
        return False
    pairs = itertools.product(*(itertools.islice(side, SHORTEST_SHOT) for side in (past, ahead)))
    if any(distance(a.histograms, b.histograms) < _FLASH_REMAINDER * jump for a, b in pairs):
        return False
    return _likeness(past[0], ahead[0]) < _SAME_SCENE


def _is_fade(past: Frames, ahead: Frames) -> bool:
    """Whether this is in the second half of a blank stretch from which a picture soon fades in."""
    if not _is_blank(ahead[0]):
        return False
    before, after = (len(list(itertools.takewhile(_is_blank, side))) for side in (past, ahead))
    if after > before + 1 or after + 1 >= len(ahead):
        return False
    if ahead[0].darkest > _BLANK and all(map(_is_flat, ahead)):
        return False  # white is only the brightest point of a picture without contrast
    # A flash that dies away begins abruptly.
    first_blank = past[before - 1] if before else ahead[0]
    fades_out = before == len(past) or past[before].step > _EVEN_STEPS * first_blank.step
    return fades_out and ahead[after + 1].step > _EVEN_STEPS * ahead[after].step


def _dissolve(past: Frames, ahead: Frames, radius: int) -> float:
    """How clearly this frame is an even blend of two scenes, `radius` frames before and after."""
    if radius > min(len(past), len(ahead) - 1):
        return 0.0
    a, b = past[radius - 1], ahead[radius]
    apart = b.apart[LAGS.index(2 * radius)]
    if apart < _LEAST_DISSOLVE or _is_flat(a) or _is_flat(b):
        return 0.0
    between = (*itertools.islice(past, radius - 1), *itertools.islice(ahead, radius + 1))
    if any(frame.step > apart / 2 for frame in between):  # a cut or a flash
        return 0.0
    first, middle, last = a.pattern, ahead[0].pattern, b.pattern
    blend = (first + last) / 2
    clarity = float(_BLEND_ERROR * np.abs(last - first).mean() - np.abs(middle - blend).mean())
    if clarity <= 0 or _likeness(a, b) > _OTHER_SCENE:
        return 0.0
    # Blending weakens the edges of both scenes. Moving the camera only shifts them.
    usual = (_edges(first) + _edges(last)) / 2
    softened = usual - _edges(middle) > _LEAST_SOFTENING * (usual - _edges(blend))
    return clarity if softened else 0.0


def _from_blank(frame: Signature) -> float:
    return min(frame.brightest, 255 - frame.darkest)


def _is_blank(frame: Signature) -> bool:
    return _from_blank(frame) < _BLANK


def _is_flat(frame: Signature) -> bool:
    return frame.brightest - frame.darkest < _BLANK


def _edges(pattern: np.ndarray) -> float:
    return float(sum(np.square(np.diff(pattern, axis=axis)).sum() for axis in (0, 1)))


def _likeness(a: Signature, b: Signature) -> float:
    """Near 1 for one scene under brighter or dimmer light: both layout and colours agree."""
    lit = np.maximum(a.pixels, b.pixels).max(0) > _BLANK  # all scenes share a video's black bars
    if not lit.any():
        return 0.0
    layout = _correlation(a.pattern[lit], b.pattern[lit])
    return min(layout, _correlation(a.pixels[:, lit], b.pixels[:, lit]))


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Pearson's, or 0 where there is next to no variation."""
    spread = x.std() * y.std()
    return float(np.mean((x - x.mean()) * (y - y.mean())) / spread) if spread > 1 else 0.0
