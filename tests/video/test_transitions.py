import av
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from milsri_jax.video.signatures import signatures
from milsri_jax.video.transitions import take_starts
from tests.video_files import BLUE, RED, flat, scene


def signatures_of(*parts):
    images = np.concatenate(parts).round().clip(0, 255).astype(np.uint8)
    return signatures(map(av.VideoFrame.from_ndarray, images))


def boundaries(*parts):
    return np.flatnonzero(list(take_starts(signatures_of(*parts)))).tolist()


def blend(old, new):
    share = np.linspace(0, 1, len(old) + 2)[1:-1, None, None, None]
    return (1 - share) * old + share * new


def test_the_step_is_the_earth_movers_distance_between_regions():
    a, b = scene(0, 1, (48, 48)), scene(1, 1, (48, 48))
    regions = [
        np.s_[0, y : y + 16, x : x + 16, c]
        for y in (0, 16, 32)
        for x in (0, 16, 32)
        for c in range(3)
    ]
    expected = np.mean([wasserstein_distance(a[r].ravel(), b[r].ravel()) for r in regions])
    assert list(signatures_of(a, b))[1].step == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("pan", [0, 1, 3])
def test_cuts_are_exact_while_the_camera_moves(pan):
    takes = [scene(seed, length, pan=pan) for seed, length in enumerate([30, 6, 5, 40, 5])]
    assert boundaries(*takes) == [30, 36, 41, 81]


@pytest.mark.parametrize("repeats", [1, 3, 5])
@pytest.mark.parametrize("pan", [1, 3, 8])
def test_camera_motion_is_no_boundary_even_with_repeated_frames(pan, repeats):
    assert boundaries(scene(0, 60, pan=pan).repeat(repeats, 0)) == []


@pytest.mark.parametrize("length", [1, 2, 4])
@pytest.mark.parametrize("light", [60, 255, -255])
@pytest.mark.parametrize("pan", [0, 1])
def test_a_flash_or_a_dropout_is_no_boundary(pan, light, length):
    take = scene(0, 60, pan=pan).astype(float)
    take[30 : 30 + length] += light
    assert boundaries(take) == []


def test_a_flash_beside_a_cut_neither_hides_nor_moves_it():
    take = scene(0, 30).astype(float)
    take[25:27] = 255
    assert boundaries(take, scene(1, 30)) == [30]


def test_black_bars_do_not_make_two_scenes_alike():
    frames = np.r_[scene(0, 20), scene(1, 20)]
    frames[:, :, :20] = frames[:, :, -20:] = 0
    assert boundaries(frames) == [20]


def test_the_same_layout_in_other_colours_is_a_cut():
    frames = np.r_[flat(RED, 20), flat(BLUE, 20)]
    frames[:, 10:30, 10:30] = 255
    assert boundaries(frames) == [20]


def test_switching_the_light_is_no_boundary():
    assert boundaries(scene(0, 30), 0.5 * scene(0, 30)) == []


@pytest.mark.parametrize("length", [6, 15, 30])
def test_a_dissolve_gives_one_boundary_inside_it(length):
    old, new = scene(0, 40 + length), scene(1, 40 + length)
    (found,) = boundaries(old[:40], blend(old[40:], new[:length]), new[length:])
    assert 40 <= found <= 40 + length


@pytest.mark.parametrize("next_seed", [0, 1], ids=["same scene", "other scene"])
@pytest.mark.parametrize(("length", "hold"), [(6, 0), (12, 1), (12, 10), (25, 60)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_fade_gives_one_boundary_inside_it(level, length, hold, next_seed):
    old, new = scene(0, 40), scene(next_seed, 40)
    out, back = blend(old[:length], level), blend(new[:length], level)[::-1]
    (found,) = boundaries(old, out, flat(level, hold + 1), back, new)
    assert 40 <= found <= 41 + 2 * length + hold


def test_fades_that_open_and_close_a_video_are_no_boundaries():
    take = scene(0, 40)
    out = blend(take[:15], 0)
    assert boundaries(flat(0, 20), out[::-1], take, out, flat(0, 20)) == []


def test_noise_at_night_is_no_boundary():
    rng = np.random.default_rng(0)
    flicker = rng.uniform(0.03, 0.09, (200, 1, 1, 1))
    assert boundaries(flicker * scene(0, 200) + rng.normal(0, 2, (200, 48, 64, 3))) == []
