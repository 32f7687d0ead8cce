"""Every release must read what the first one wrote. Never write these fixtures again.

`videos_v1` is generated, and `store_v1` is its store under `TOY`. `model_v1` was trained on
the videos of `write_classes`, and the other models on generated features.
"""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import milsri_jax as ms
from milsri_jax.data import encoder_file
from milsri_jax.pipeline.extraction import extract
from tests.toy_videos import TOY, unit
from tests.video_files import BLUE, GREEN, RED

FIXTURES = Path(__file__).parents[1] / "fixtures"
WITHOUT_THE_VIDEO_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["av", "PIL", "huggingface_hub"]))
import milsri_jax as ms
print(ms.load(sys.argv[1]).thumbnails[2][6:10])
"""


def test_a_store_of_version_1_is_read():
    with pytest.warns(UserWarning, match="normal/empty.mp4"):
        data = ms.load(FIXTURES / "store_v1")
    assert data.ids == ("fire/a.mp4", "normal/a.mp4")
    assert data.failed == {"normal/empty.mp4": "it is empty."}
    assert (data.events, data.labels.tolist()) == (("fire",), [[True], [False]])
    assert data.bags.lengths.tolist() == [2, 1]
    np.testing.assert_allclose(data.bags.features, unit(GREEN, RED, BLUE), atol=0.02)
    assert data.shot_frames.tolist() == [[0, 5], [5, 10], [0, 5]]
    assert data.shot_times.tolist() == [[0, 0.2], [0.2, 0.4], [0, 0.2]]
    shown = [np.mean(Image.open(io.BytesIO(jpeg)), (0, 1)) for jpeg in data.thumbnails]
    np.testing.assert_allclose(shown, [GREEN, RED, BLUE], atol=6)
    assert data.video_files[0].samefile(FIXTURES / "videos_v1/fire/a.mp4")


def test_a_store_of_version_1_is_updated_without_extracting_again(tmp_path):
    done = extract(
        FIXTURES / "videos_v1", shutil.copytree(FIXTURES / "store_v1", tmp_path / "s"), **TOY
    )
    assert (done.extracted, done.reused) == (0, 2)


def test_a_model_of_version_1_gives_the_scores_that_it_gave():
    detector = ms.Detector.load(FIXTURES / "model_v1")
    kernels = {event: own.kernel for event, own in detector.settings.items()}
    assert kernels == {"fire": "linear", "calm": "rbf"}
    found = detector.predict(ms.load(FIXTURES / "store_v1", on_failed=print))
    # Worked out in NumPy, from the saved arrays.
    expected = [[-1.5581, 1.1133], [0.9006, -1.0695], [-1.431, -1.1221]]
    np.testing.assert_allclose(found.shot_scores, expected, atol=1e-3)
    np.testing.assert_allclose(found.probabilities, [[0.789, 0.554], [0.046, 0.1]], atol=1e-3)


@pytest.mark.slow
def test_a_store_is_read_without_the_video_extra():
    command = [sys.executable, "-c", WITHOUT_THE_VIDEO_EXTRA, FIXTURES / "store_v1"]
    assert subprocess.check_output(command, text=True) == "b'JFIF'\n"


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("attention", [0.0225, -1.1266, -0.5784, -1.2665, -1.1305, -1.202]),
        ("lstm", [-0.671, -0.6495, -0.6719, -0.6798, -0.6801, -0.729]),
    ],
)
def test_a_network_of_version_1_gives_the_scores_it_gave(method, expected):
    detector = ms.Detector.load(FIXTURES / f"{method}_v1")
    found = detector.predict(ms.Bags.from_list([np.arange(12.0).reshape(3, 4) / 12]))
    np.testing.assert_allclose(found.shot_scores.ravel(), expected, atol=2e-3)


def test_an_indexer_of_version_1_gives_the_scores_it_saved():
    shots = ms.Bags.from_packed([[0, 0], [1, 0], [4, 1], [5, 0], [0, 4], [1, 5]], [3, 3])
    found = ms.concepts.Indexer.load(FIXTURES / "indexer_v1").predict(ms.Dataset(shots))
    saved = ms.load(FIXTURES / "scores_v1")
    assert found.feature_names == saved.feature_names == ("right", "up")
    np.testing.assert_allclose(found.bags.features, saved.bags.features, atol=1e-5)


def test_a_store_and_a_model_of_version_1_keep_their_encoder():
    data, detector = (
        ms.load(FIXTURES / "sift_store_v1"),
        ms.Detector.load(FIXTURES / "sift_model_v1"),
    )
    assert (data.encoder["words"].shape, data.seen_by_encoder.sum()) == ((3, 128), 2)
    assert encoder_file.fingerprint(detector.encoder) == data.extraction["encoder"]
    np.testing.assert_allclose(
        detector.predict(data).scores.ravel(), [-0.8031, -1.0009, 1.0, 0.9999], atol=1e-3
    )
