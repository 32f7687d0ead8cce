import re
import shutil
import sys

import huggingface_hub.constants
import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from milsri_jax.nn import pretrained, weights
from milsri_jax.nn.backbones import load_backbone

FILE = "model.safetensors"


def refused(pattern, *args):
    with pytest.raises(ValueError, match=pattern) as caught:
        load_backbone(*args)
    assert "\n" not in str(caught.value)


@pytest.fixture
def hub_copy(folders, tmp_path, monkeypatch):
    """The small VGG16 in a hub cache, with the client kept off the network."""
    fingerprint = load_backbone("vgg16", folders["vgg16"]).fingerprint
    release = pretrained.RELEASES["vgg16"]._replace(fingerprint=fingerprint)
    monkeypatch.setitem(pretrained.RELEASES, "vgg16", release)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    snapshot = tmp_path / "hub/models--timm--vgg16.tv_in1k/snapshots" / release.revision
    return shutil.copytree(folders["vgg16"], snapshot) / FILE


def test_downloaded_weights_work_offline_and_equal_a_folder_copy(hub_copy, folders):
    copies = None, folders["vgg16"], str(folders["vgg16"] / FILE)
    assert len({load_backbone("vgg16", copy).fingerprint for copy in copies}) == 1


def test_without_the_hub_the_error_names_the_way_out(hub_copy):
    hub_copy.unlink()
    refused("Could not get timm/vgg16.tv_in1k .* name a folder", "vgg16")


def test_one_changed_weight_changes_the_fingerprint_and_spoils_a_download(hub_copy, tensors):
    before = load_backbone("vgg16").fingerprint
    tensors["vgg16"]["pre_logits.fc1.weight"][13, 2, 3, 4] += 1e-4
    save_file(tensors["vgg16"], hub_copy)
    assert load_backbone("vgg16", hub_copy.parent).fingerprint != before
    refused(f"{re.escape(str(hub_copy.resolve()))} is damaged. Delete it", "vgg16")


def test_metadata_and_unused_tensors_leave_the_fingerprint_alone(hub_copy, tensors):
    before = load_backbone("vgg16").fingerprint
    del tensors["vgg16"]["head.fc.weight"]
    save_file(tensors["vgg16"], hub_copy, metadata={"format": "pt"})
    assert load_backbone("vgg16", hub_copy.parent).fingerprint == before


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tensor_read_in_chunks_is_whole_and_jax_shares_it(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_CHUNK", 40)
    stored = np.random.default_rng(0).normal(size=(11, 3, 4)).astype(dtype)
    save_file({"w": stored}, tmp_path / FILE)
    tensor = weights.WeightsFile(tmp_path / FILE, pretrained.RELEASES["vgg16"]).read("w", 11, 3, 4)
    np.testing.assert_array_equal(tensor, stored.astype(np.float32), strict=True)
    assert (
        jax.device_put(tensor, jax.devices("cpu")[0]).unsafe_buffer_pointer() == tensor.ctypes.data
    )


@pytest.mark.parametrize("keep", [0, 5, 100, -1])
def test_a_truncated_file_is_refused(folders, keep):
    file = folders["vgg16"] / FILE
    file.write_bytes(file.read_bytes()[:keep])
    refused(f"{re.escape(str(file))} is damaged", "vgg16", file.parent)


@pytest.mark.parametrize(
    ("bias", "cause"),
    [
        (np.zeros(5, np.float32), r"is F32 \(5,\), not F32 \(4,\)"),
        (np.zeros(4, np.int8), "is I8"),
        (np.float32([0, 0, np.nan, 0]), "is not finite"),
    ],
)
def test_a_wrong_tensor_is_named(folders, tensors, bias, cause):
    save_file(tensors["vgg16"] | {"features.2.bias": bias}, folders["vgg16"] / FILE)
    refused(f"features.2.bias {cause}", "vgg16", folders["vgg16"])


def test_wrong_names_and_folders_are_refused(folders, tmp_path):
    refused("is not the model.safetensors of facebook/dinov2-small", "dinov2", folders["vgg16"])
    refused("model.safetensors is missing", "vgg16", tmp_path)
    refused("nowhere is missing", "vgg16", tmp_path / "nowhere")
    refused("no backbone 'resnet'. Choose among dinov2, vgg16", "resnet")


def test_a_missing_extra_is_named_and_a_folder_needs_no_hub_client(folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    refused("needs huggingface_hub.*`video` extra", "vgg16")
    load_backbone("vgg16", folders["vgg16"])
