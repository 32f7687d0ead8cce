"""On generated pictures and clips, whose motion is known."""

import numpy as np
import pytest
from scipy import ndimage

from milsri_jax.data.track_files import FIELDS, PARTS
from milsri_jax.video.sift import opponent_channels, sift
from milsri_jax.video.trajectories import is_motion, trajectories
from tests.video_files import flat, moving_square, texture

KINDS = [(dense, colour) for dense in (True, False) for colour in (True, False)]


def tracks_of(frames):
    return np.concatenate([np.zeros((0, FIELDS)), *trajectories(frames)])


@pytest.mark.parametrize(("dense", "colour"), KINDS)
def test_descriptors_have_their_length_and_flat_frames_have_none(dense, colour):
    values, places = sift(texture(0, (96, 128)), dense, colour)
    assert values.shape == (len(places), 384 if colour else 128)
    assert len(values) > 10
    assert 0 <= places.min() < places.max() <= 1
    np.testing.assert_allclose(np.linalg.norm(values[:, -128:].astype(float), axis=1), 512, atol=8)
    banded = flat((30, 9, 9), 1)[0]
    banded[:20, :, 2] += 2  # as a codec leaves a flat frame
    for picture in (flat(0, 1)[0], banded, texture(0, (1, 50))):
        assert sift(picture, dense, colour)[0].shape == (0, values.shape[1])


def test_dense_patches_lie_every_six_pixels_and_are_upright():
    ramp = np.broadcast_to(np.arange(0, 240, 5, np.uint8)[None, :, None], (36, 48, 3))
    values, places = sift(np.ascontiguousarray(ramp), dense=True, colour=False)
    assert len(values) == 6 * 4 + 5 * 3
    np.testing.assert_allclose(places[:2] * (48, 36), [[8, 8], [14, 8]])
    assert set(np.argwhere(values.reshape(-1, 16, 8) > 1)[:, 2]) == {0}  # brighter to the right


def test_harris_points_lie_at_corners():
    picture = flat(20, 1, (120, 160))[0]
    picture[30:90, 40:120] = 230
    places = sift(picture, dense=False, colour=False)[1] * (160, 120)
    corners = np.array([[40, 30], [120, 30], [40, 90], [120, 90]])
    assert (np.linalg.norm(places[:, None] - corners, axis=2).min(0) < 8).all()


def test_colour_channels_ignore_brightness_and_survive_black():
    rgb = np.random.default_rng(0).random((20, 3))
    np.testing.assert_allclose(opponent_channels(rgb / 3)[:, :2], opponent_channels(rgb)[:, :2])
    assert not opponent_channels(np.zeros(3)).any()


@pytest.mark.parametrize("pan", [(0, 0), (0, 2), (1, -1)])
@pytest.mark.slow
def test_tracks_follow_the_object_and_not_the_camera(pan):
    frames, centres = moving_square(18, step=(1, 2), pan=pan)
    tracks = tracks_of(frames)
    offset = np.abs(tracks[:, 1:3] - centres[tracks[:, 0].astype(int) - 8][:, ::-1])
    true = np.add((1, 2), pan)[::-1]  # against the background
    # The square disturbs the background that it passes over, as far as the flow's window reaches.
    assert np.mean((offset < 20 + 7.5 * np.abs(true) + 10 * tracks[:, 6:7]).all(1)) > 0.98
    on_square = tracks[offset.max(1) < 16]
    assert len(on_square) > 20
    headings = on_square[:, PARTS["shape"]].reshape(-1, 15, 2).sum(1)
    assert np.mean(headings @ true / np.linalg.norm(true) > 0.95) > 0.9
    np.testing.assert_allclose(np.median(on_square[:, 5]), 15 * 5**0.5, rtol=0.1)


@pytest.mark.slow
def test_histograms_have_the_programs_order_and_norm():
    frames, centres = moving_square(17, step=(2, 0), side=56)
    tracks = tracks_of(frames)
    central = np.abs(tracks[:, 1:3] - centres[7][::-1]).max(1).argmin()
    flow = tracks[central, PARTS["hof"]].reshape(3, 2, 2, 9)
    assert (flow.argmax(3) == 2).all()  # downwards is a quarter turn
    assert np.square(flow).sum((1, 2, 3)) == pytest.approx(1, abs=0.02)
    left = tracks[tracks[:, 6] == 1]
    left = left[np.abs(left[:, 1:3] - centres[7][::-1] + (28, 0)).max(1).argmin()]
    still = left[PARTS["hof"]].reshape(3, 2, 2, 9)[..., 8]
    assert still[:, 0].min() > 2 * still[:, 1].max()  # x comes before y


@pytest.mark.parametrize("pan", [(0, 0), (0, 3), (2, -1)])
def test_a_pan_alone_leaves_almost_no_tracks(pan):
    frames, _ = moving_square(20, step=(0, 0), pan=pan, side=0)
    assert len(tracks_of(frames)) <= 5  # of some 1,500 that are started


@pytest.mark.slow
def test_a_zoom_alone_leaves_almost_no_tracks():
    world, centre = texture(0, (120, 160)), np.array([60, 80, 0])
    scales = (np.array([s, s, 1]) for s in 0.985 ** np.arange(20))
    frames = [ndimage.affine_transform(world, s, centre * (1 - s), order=1) for s in scales]
    assert len(tracks_of(frames)) <= 5


def test_flat_short_and_tiny_clips_have_no_tracks():
    for frames in (flat(90, 20), moving_square(15, (1, 2))[0], flat(9, 20, (8, 300))):
        assert not len(tracks_of(frames))


@pytest.mark.parametrize(
    ("steps", "corrected", "kept"),
    [
        ([2] * 15, 2, True),
        ([0.3] * 15, 2, False),
        ([12] * 15, 2, False),
        ([2] * 15, 0.9, False),
        ([0.5] * 7 + [21] + [0.5] * 7, 2, False),
    ],
)
def test_still_wild_jumping_and_camera_tracks_are_rejected(steps, corrected, kept):
    points = np.c_[np.cumsum([0, *steps]), np.zeros(16)][None]
    assert is_motion(points, np.tile([corrected, 0], (1, 15, 1))).item() == kept
