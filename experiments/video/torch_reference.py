"""The PyTorch originals of the backbones, in float32, set up for speed on a CPU."""

import os

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import nn

from milsri_jax.nn.backbones import Backbone

_VGG16 = "timm/vgg16.tv_in1k"
_DINOV2 = "facebook/dinov2-small"
_POOL = None
_VGG16_LAYERS = [64, 64, _POOL, 128, 128, _POOL, 256, 256, 256, _POOL, *[512, 512, 512, _POOL] * 2]
_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def torch_backbone(name: str) -> Backbone:
    """Called as the result of `load_backbone(name)` is."""
    torch.set_num_threads(os.cpu_count())
    network = {"vgg16": _vgg16, "dinov2": _dinov2}[name]()

    @torch.inference_mode()
    def features(frames: np.ndarray) -> np.ndarray:
        pixels = torch.tensor(frames).permute(0, 3, 1, 2)  # channels last, in memory
        return network((pixels / 255 - _MEAN) / _STD).numpy()

    return Backbone(features, f"torch-{name}", fingerprint="")


def _dinov2():
    from transformers import Dinov2Model, logging

    logging.disable_progress_bar()
    model = Dinov2Model.from_pretrained(_DINOV2).eval()
    return lambda pixels: model(pixel_values=pixels).pooler_output


def _vgg16() -> nn.Module:
    """torchvision's layers as far as fc6, in plain `torch.nn`, so that it need not be installed."""
    layers, channels = [], 3
    with torch.device("meta"):
        for width in _VGG16_LAYERS:
            if width is _POOL:
                layers.append(nn.MaxPool2d(2))
            else:
                layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
                channels = width
        features, fc6 = nn.Sequential(*layers), nn.Linear(512 * 7 * 7, 4096)
    with safe_open(hf_hub_download(_VGG16, "model.safetensors"), "pt") as file:
        for prefix, part in {"features": features, "pre_logits.fc1": fc6}.items():
            shapes = {key: empty.shape for key, empty in part.state_dict().items()}
            state = {key: file.get_tensor(f"{prefix}.{key}").view(shapes[key]) for key in shapes}
            part.load_state_dict(state, assign=True)
    features.to(memory_format=torch.channels_last)
    return nn.Sequential(features, nn.Flatten(), fc6, nn.ReLU(inplace=True)).eval()
