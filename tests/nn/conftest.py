"""Small networks with seeded weights, in files laid out as the published ones are."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from milsri_jax.nn import pretrained
from milsri_jax.nn.dinov2 import DINOv2
from milsri_jax.nn.vgg import VGG16

_VGG_CONVOLUTIONS = {0: (4, 3), 2: (4, 4), 5: (6, 4), 8: (8, 6), 11: (8, 8), 14: (5, 8)}
_SMALL = {
    "vgg16": VGG16(stages=((4, 4), (6,), (8,), (8,), (5,)), features=24),
    "dinov2": DINOv2(width=12, depth=3, heads=2),
}


def _layers(shapes):
    weights = {f"{name}.weight": shape for name, shape in shapes.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in shapes.items()}


def _vgg_shapes():
    shapes = {f"features.{i}": (*shape, 3, 3) for i, shape in _VGG_CONVOLUTIONS.items()}
    return _layers(shapes | {"pre_logits.fc1": (24, 5, 7, 7), "head.fc": (10, 24)})


def _dinov2_shapes():
    square = "attention.query", "attention.key", "attention.value", "output.dense"
    block = {f"attention.{name}": (12, 12) for name in square}
    block |= {"norm1": (12,), "norm2": (12,), "mlp.fc1": (48, 12), "mlp.fc2": (12, 48)}
    block = _layers(block) | {"layer_scale1.lambda1": (12,), "layer_scale2.lambda1": (12,)}
    return {
        **_layers({"embeddings.patch_embeddings.projection": (12, 3, 14, 14), "layernorm": (12,)}),
        "embeddings.cls_token": (1, 1, 12),
        "embeddings.position_embeddings": (1, 1370, 12),
        **{f"encoder.layer.{i}.{name}": shape for i in range(3) for name, shape in block.items()},
    }


@pytest.fixture
def tensors():
    rng = np.random.default_rng(0)

    def draw(name, shape):
        inputs = np.prod(shape[1:]) if name.endswith("weight") else 1
        return (rng.normal(size=shape) / np.sqrt(inputs)).astype(np.float32)

    shapes = {"vgg16": _vgg_shapes(), "dinov2": _dinov2_shapes()}
    return {net: {name: draw(name, s) for name, s in shapes[net].items()} for net in shapes}


@pytest.fixture
def folders(tensors, tmp_path, monkeypatch):
    """A folder of weights for each name, which now stands for a small network."""
    for name, module in _SMALL.items():
        monkeypatch.setitem(pretrained.NETWORKS, name, module)
        (tmp_path / name).mkdir()
        save_file(tensors[name], tmp_path / name / "model.safetensors")
    return {name: tmp_path / name for name in _SMALL}


@pytest.fixture
def frames():
    return np.random.default_rng(1).integers(0, 256, (3, 224, 224, 3), np.uint8)
