"""The published weights against PyTorch, on real frames. Needs the hub, torch and transformers."""

import numpy as np
import pytest

from milsri_jax.nn.backbones import BACKBONES, load_backbone

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", BACKBONES)
def test_features_match_the_pytorch_original(name, shared_data):
    from experiments.video.backbone_speed import cosines, real_frames
    from experiments.video.torch_reference import torch_backbone

    black_and_white = np.uint8([0, 255])[:, None, None, None] * np.ones((224, 224, 3), np.uint8)
    frames = np.concatenate([real_frames(shared_data), black_and_white])
    ours, theirs = load_backbone(name)(frames), torch_backbone(name)(frames)
    assert len(frames) == 50
    assert cosines(ours, theirs).min() >= 0.9999
    np.testing.assert_allclose(*np.linalg.norm([ours, theirs], axis=2), rtol=5e-3)
