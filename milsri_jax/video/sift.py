"""SIFT and colour SIFT of one picture, on a grid or at Harris-Laplace points."""

from typing import Any

import numpy as np

from milsri_jax import extras

_GRID_STEP = 6
_GRID_PATCHES = (16, 24)
_PATCH_PER_SIGMA = 12  # four cells of three standard deviations
_BASE_SIGMA, _LAYERS = 1.6, 3  # of OpenCV's pyramid
_HARRIS_OCTAVES = 4
_HARRIS_THRESHOLD = 0.01
_FLAT = 0.25  # grey levels a pixel; below that, SIFT would scale rounding noise up to full length
_LENGTH = 128

_OPPONENT = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])
_LOWEST = np.array([-(1.5**0.5), -(2**0.5), 0])
_HIGHEST = np.array([1.5**0.5, 0.5**0.5, 3**0.5])


def opponent_channels(rgb: np.ndarray) -> np.ndarray:
    """C-SIFT's O1 / O3, O2 / O3 and O3 (van de Sande et al., 2010), of colours from 0 to 1.

    Example:
        >>> opponent_channels(np.array([0.6, 0.3, 0.1])).round(4).tolist()
        [0.3674, 0.495, 0.5774]
    """
    channels = rgb @ _OPPONENT.T
    channels[..., :2] /= np.where(channels[..., 2:] > 0, channels[..., 2:], 1)
    return channels


def sift(picture: np.ndarray, dense: bool, colour: bool) -> tuple[np.ndarray, np.ndarray]:
    """Upright descriptors of a uint8 RGB picture. Flat patches have none.

    Returns:
        uint8 [N, 128], or [N, 384] in colour, with each 128 of length 512 or all 0. And each one's
        x and y, as fractions of the picture, [N, 2].
    """
    cv2 = extras.require("cv2")
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    points = _grid(*grey.shape) if dense else _harris_laplace(cv2, grey)
    planes = [grey]
    if colour:
        # The ratios of dark colours magnify noise, so the picture itself must show texture too.
        visible = [_is_textured(cv2, plane, points) for plane in picture.transpose(2, 0, 1)]
        points = points[np.any(visible, 0)]
        scaled = (opponent_channels(picture / 255) - _LOWEST) / (_HIGHEST - _LOWEST)
        planes = list(np.rint(255 * scaled).astype(np.uint8).transpose(2, 0, 1).copy())
    textured = np.column_stack([_is_textured(cv2, plane, points) for plane in planes])
    points, textured = points[textured.any(1)], textured[textured.any(1)]

    values = np.zeros((len(points), len(planes), _LENGTH), np.uint8)
    keypoints = _keypoints(cv2, points)
    for channel, (plane, own) in enumerate(zip(planes, textured.T, strict=True)):
        if own.any():
            values[own, channel] = cv2.SIFT_create().compute(plane, keypoints[own].tolist())[1]
    return values.reshape(-1, len(planes) * _LENGTH), points[:, :2] / grey.shape[::-1]


def _grid(height: int, width: int) -> np.ndarray:
    """The x, y and side of every patch that lies inside the picture."""
    parts = []
    for patch in _GRID_PATCHES:
        across, down = (np.arange(0, n - patch + 1, _GRID_STEP) for n in (width, height))
        x, y = np.reshape(np.meshgrid(across, down), (2, -1)) + patch / 2
        parts.append(np.c_[x, y, np.full(len(x), patch)])
    return np.concatenate(parts)


def _harris_laplace(cv2: Any, grey: np.ndarray) -> np.ndarray:
    if not hasattr(cv2, "xfeatures2d"):
        raise ValueError(
            "Harris-Laplace points need OpenCV's contrib build, and another build is in its place. "
            "Run: pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        )
    octaves = min(_HARRIS_OCTAVES, int(np.log2(min(grey.shape))) - 2)
    if octaves < 1:
        return np.zeros((0, 3))
    detector = cv2.xfeatures2d.HarrisLaplaceFeatureDetector_create(octaves, _HARRIS_THRESHOLD)
    # Its `size` spans six standard deviations.
    found = [(*point.pt, point.size / 6 * _PATCH_PER_SIGMA) for point in detector.detect(grey)]
    return np.reshape(found, (-1, 3))


def _is_textured(cv2: Any, plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    slope = sum(np.abs(np.gradient(plane.astype(np.float32)))) if min(plane.shape) > 1 else plane
    total = cv2.integral(slope, sdepth=cv2.CV_64F)
    (left, top), (right, bottom) = (
        np.clip(points[:, :2] + side * points[:, 2:] / 2, 0, plane.shape[::-1]).astype(int).T
        for side in (-1, 1)
    )
    inside = total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
    return inside > _FLAT * (right - left) * (bottom - top)


def _keypoints(cv2: Any, points: np.ndarray) -> np.ndarray:
    """Each is read from the level of the pyramid that has its blur."""
    sigmas = points[:, 2] / _PATCH_PER_SIGMA
    levels = np.rint(_LAYERS * np.log2(sigmas / _BASE_SIGMA)).clip(0).astype(int)
    packed = levels // _LAYERS + (levels % _LAYERS << 8)
    rows = zip(points[:, :2].tolist(), sigmas.tolist(), packed.tolist(), strict=True)
    return np.array([cv2.KeyPoint(*place, 2 * sigma, 0, 0, level) for place, sigma, level in rows])
