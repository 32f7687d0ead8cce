import numpy as np
import pytest

from milsri_jax.data.track_files import LAYOUTS, read_tracks
from tests.references import generated_tracks, write_tracks


def read(path, layout="text"):
    return np.concatenate([np.zeros((0, 436)), *read_tracks(path, layout)])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("count", [0, 1, 4100])
@pytest.mark.slow
def test_every_layout_gives_the_same_tracks(tmp_path, layout, count):
    tracks = generated_tracks(count)
    np.testing.assert_allclose(
        read(write_tracks(tmp_path / "a", tracks, layout), layout), tracks, atol=1e-6
    )


@pytest.mark.parametrize("written", LAYOUTS)
def test_a_wrong_layout_is_refused(tmp_path, written):
    path = write_tracks(tmp_path / "a", generated_tracks(436 * 233 // 218), written)  # fits 436 too
    for layout in set(LAYOUTS) - {written}:
        with pytest.raises(ValueError, match="--track_layout"):
            read(path, layout)


@pytest.mark.parametrize("layout", ["text", "int32x436"])
def test_a_partial_track_is_refused(tmp_path, layout):
    path = write_tracks(tmp_path / "a", generated_tracks(3), layout)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"track 3 is cut short|ends inside a track"):
        read(path, layout)
