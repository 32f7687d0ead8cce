"""Finds where one take gives way to the next: hard cuts, fades and dissolves."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from milsri_jax.video.signatures import Signature, distance
from milsri_jax.video.windows import with_neighbours

SHORTEST_SHOT = 5  # frames; a shorter interruption is a flash

# Distances and brightness are in levels from 0 to 255.
_LEAST_CUT = 6.0
_CUT_OVER_MOTION = 3.0
_MOTION_RADIUS = 8  # frames
_FLASH_REMAINDER = 0.5  # of a jump: with less left after a few frames, the picture came back
_SAME_SCENE = 0.8  # correlation
_BLACK, _WHITE, _VISIBLE = 10.0, 245.0, 40.0
_DISSOLVE_RADII = (4, 8, 16)  # frames
_LEAST_DISSOLVE = 12.0
_OTHER_SCENE = 0.6
_BLEND_ERROR = 0.35  # a hard cut has 0.5, and motion about as much or more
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
        # A fade from the video's black opening, or from a cut to black, ends no picture.
        starts = here.cut or (seen_picture and _is_gradual(past, ahead, length))
        starts = starts and length >= SHORTEST_SHOT
        yield starts
        length = 1 if starts else length + 1
        seen_picture = here.visible or (seen_picture and not starts)


def _is_gradual(past: Sequence[_Evidence], ahead: Sequence[_Evidence], length: int) -> bool:
    """Whether this frame stands for a fade or a dissolve, which many frames are evidence of."""
    here = ahead[0]
    if here.fade:
        return not any(later.cut for later in itertools.islice(ahead, SHORTEST_SHOT))
    if not here.dissolve or length < _RADIUS:
        return False
    return not any(e.fade or e.dissolve > here.dissolve for e in (*past, *ahead))


def _evidence(past: Frames, ahead: Frames) -> _Evidence:
    visible = ahead[0].brightest > _VISIBLE and ahead[0].darkest < 255 - _VISIBLE
    if not past:
        return _Evidence(False, False, 0.0, visible)
    return _Evidence(_is_cut(past, ahead), _is_fade(past, ahead), _dissolve(past, ahead), visible)


def _is_cut(past: Frames, ahead: Frames) -> bool:
    jump = ahead[0].step
    if jump < _LEAST_CUT or len(ahead) < SHORTEST_SHOT:
        return False
    around = [
        *itertools.islice(past, _MOTION_RADIUS),
        *itertools.islice(ahead, 1, _MOTION_RADIUS + 1),
    ]
    # The upper quartile ignores a flash nearby, and the stillness of repeated frames.
    motion = sorted(frame.step for frame in around)[len(around) * 3 // 4 - 1]
    if jump < _CUT_OVER_MOTION * motion or _comes_back(past, ahead, jump):
        return False
    return _correlation(past[0], ahead[0]) < _SAME_SCENE


def _comes_back(past: Frames, ahead: Frames, jump: float) -> bool:
    pairs = itertools.product(*(itertools.islice(side, SHORTEST_SHOT) for side in (past, ahead)))
    return any(distance(a.histograms, b.histograms) < _FLASH_REMAINDER * jump for a, b in pairs)


def _is_fade(past: Frames, ahead: Frames) -> bool:
    """Whether this is the middle of a blank stretch that ends in a picture, or near its end."""
    if not _is_blank(ahead[0]):
        return False
    before, after = (sum(1 for _ in itertools.takewhile(_is_blank, side)) for side in (past, ahead))
    return after <= before + 1 and after < len(ahead) and ahead[after].step < _VISIBLE


def _is_blank(frame: Signature) -> bool:
    return frame.brightest < _BLACK


def _dissolve(past: Frames, ahead: Frames) -> float:
    """How clearly this frame is an even blend of two scenes, one before it and one after."""
    best = 0.0
    for radius in _DISSOLVE_RADII:
        if radius > min(len(past), len(ahead) - 1):
            break
        a, b = past[radius - 1], ahead[radius]
        if distance(a.histograms, b.histograms) < _LEAST_DISSOLVE:
            continue
        if min(a.brightest - a.darkest, b.brightest - b.darkest) < _BLACK:
            continue
        first, middle, last = (frame.pixels.astype(np.float32) for frame in (a, ahead[0], b))
        change = np.abs(last - first).mean()
        error = np.abs(middle - (first + last) / 2).mean()
        score = float(_BLEND_ERROR * change - error)
        if score > best and _correlation(a, b) < _OTHER_SCENE:
            best = score
    return best


def _correlation(a: Signature, b: Signature) -> float:
    """Near 1 for one scene under other light, and 0 where either frame is flat."""
    x, y = (frame.pixels.mean(0).ravel() for frame in (a, b))
    spread = x.std() * y.std()
    return float((x - x.mean()) @ (y - y.mean()) / (x.size * spread)) if spread > 1 else 0.0
