"""Optical flow at several scales, as it is and with the camera's motion taken out."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from milsri_jax import extras

_SCALES = 8
_SMALLEST_SIDE = 32
_FEWEST_MATCHES, _FEWEST_INLIERS = 50, 25
_ORB_POINTS = 300
_MATCH_RADIUS = 25  # pixels
_CORNER_CELL = 8  # pixels a side; each cell's best corner is matched by the flow
_CORNER_QUALITY = 0.001  # of the frame's best


class Layer(NamedTuple):
    """A frame at one scale, and where its pixels are in the next."""

    grey: np.ndarray  # [H, W]
    corners: np.ndarray  # [H, W]: the smaller eigenvalue of the structure tensor, or 0 if weak
    flow: np.ndarray  # [H, W, 2]
    corrected: np.ndarray  # [H, W, 2], without the camera's motion


def layers(frames: Iterable[np.ndarray]) -> Iterator[list[Layer]]:
    """For each uint8 RGB frame but the last, its layers from the finest, each √2 smaller."""
    cv2 = extras.require("cv2")
    orb = cv2.ORB_create(_ORB_POINTS, nlevels=1)  # stands in for SURF, which no wheel has
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    described = ((_pyramid(cv2, grey), orb.detectAndCompute(grey, None)) for grey in greys)
    for (first, points), (second, next_points) in itertools.pairwise(described):
        if not first:
            return
        flows, corners = _flows(cv2, first, second), [_corners(cv2, grey) for grey in first]
        matches = _flow_matches(corners[0], flows[0]), _orb_matches(cv2, points, next_points)
        steadied = _steadied(cv2, first[0], second[0], np.concatenate(matches, dtype=np.float32))
        corrected = flows if steadied is None else _flows(cv2, first, _pyramid(cv2, steadied))
        yield list(map(Layer, first, corners, flows, corrected))


def _pyramid(cv2: Any, grey: np.ndarray) -> list[np.ndarray]:
    sizes = np.rint(np.outer(0.5 ** (np.arange(_SCALES) / 2), grey.shape[::-1])).astype(int)
    kept = sizes[sizes.min(1) >= _SMALLEST_SIDE].tolist()
    return [cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for size in kept]


def _flows(cv2: Any, first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    """Farnebäck's, coarse to fine, so that each scale is solved once."""
    how = cv2.OPTFLOW_USE_INITIAL_FLOW | cv2.OPTFLOW_FARNEBACK_GAUSSIAN
    flow, flows = np.zeros((1, 1, 2), np.float32), []
    for one, other in zip(first[::-1], second[::-1], strict=True):
        guess = cv2.resize(flow, one.shape[::-1]) * 2**0.5
        flow = cv2.calcOpticalFlowFarneback(one, other, guess, 0.5, 0, 10, 2, 7, 1.5, how)
        flows.append(cv2.medianBlur(flow, 5))
    return flows[::-1]


def _corners(cv2: Any, grey: np.ndarray) -> np.ndarray:
    strength = cv2.cornerMinEigenVal(grey, 3)
    return cv2.threshold(strength, _CORNER_QUALITY * strength.max(), 0, cv2.THRESH_TOZERO)[1]


def _flow_matches(corners: np.ndarray, flow: np.ndarray) -> np.ndarray:  # [N, 4]: x, y, x, y
    side = _CORNER_CELL
    rows, columns = (size // side for size in corners.shape)
    cells = corners[: rows * side, : columns * side].reshape(rows, side, columns, side)
    best = np.divmod(cells.swapaxes(1, 2).reshape(rows, columns, -1).argmax(2), side)
    y, x = side * np.indices((rows, columns)) + best
    y, x = (own[corners[y, x] > 0] for own in (y, x))
    return np.c_[x, y, np.c_[x, y] + flow[y, x]]


def _orb_matches(cv2: Any, first: Any, second: Any) -> np.ndarray:  # [N, 4]
    if not (first[0] and second[0]):
        return np.zeros((0, 4))
    matches = cv2.BFMatcher(cv2.NORM_HAMMING).match(first[1], second[1])
    pairs = np.array([first[0][m.queryIdx].pt + second[0][m.trainIdx].pt for m in matches])
    return pairs[np.abs(pairs[:, :2] - pairs[:, 2:]).max(1) < _MATCH_RADIUS]


def _steadied(
    cv2: Any, first: np.ndarray, second: np.ndarray, matches: np.ndarray
) -> np.ndarray | None:
    """`second` as the camera of `first` would have seen it, if the matches show how it moved."""
    if len(matches) <= _FEWEST_MATCHES:
        return None
    homography, inliers = cv2.findHomography(matches[:, :2], matches[:, 2:], cv2.RANSAC, 1.0)
    if homography is None or inliers.sum() <= _FEWEST_INLIERS:
        return None
    # What has left the view is filled in from `first`, and so seems to stand still.
    return cv2.warpPerspective(
        second,
        homography,
        first.shape[::-1],
        first.copy(),
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_TRANSPARENT,
    )
