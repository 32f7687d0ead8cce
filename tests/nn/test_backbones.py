import subprocess
import sys

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from milsri_jax.nn.backbones import custom_backbone
from milsri_jax.nn.pretrained import frame_encoder


def corner(frames):
    return frames[:, 0, 0]


def clip(count):
    return np.random.default_rng(count).integers(0, 256, (count, 2, 4, 3), np.uint8)


def test_the_names_import_without_flax_or_the_hub():
    code = (
        "import sys; from milsri_jax.nn.backbones import BACKBONES, DEFAULT\n"
        "assert DEFAULT in BACKBONES\n"
        "assert not {'flax', 'huggingface_hub', 'safetensors', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("count", [0, 1, 8, 21])
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray, np.ndarray.tolist])
def test_any_number_of_frames_gives_float32_rows_in_order(count, convert):
    backbone = custom_backbone(lambda frames: convert(corner(frames)), "corner", size=(2, 4))
    expected = corner(clip(count)).astype(np.float32)
    np.testing.assert_array_equal(backbone(clip(count)), expected, strict=True)


def test_a_function_may_reuse_its_output_buffer():
    buffer = np.zeros((8, 3), np.float32)
    backbone = custom_backbone(lambda f: np.add(corner(f), 0, out=buffer), "reuse", size=(2, 4))
    np.testing.assert_array_equal(backbone(clip(16)), corner(clip(16)))


@pytest.mark.parametrize("frames", [clip(2) / 255, clip(2)[0], clip(2).swapaxes(1, 2), None])
def test_wrong_frames_are_refused(frames):
    with pytest.raises(ValueError, match=r"corner takes uint8 RGB frames of shape \[N, 2, 4, 3\]"):
        custom_backbone(corner, "corner", size=(2, 4))(frames)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda f: f, r"returned shape \[2, 2, 4, 3\]"),
        (lambda f: corner(f)[:1], r"returned shape \[1, 3\]"),
        (lambda f: corner(f)[:, :0], r"returned shape \[2, 0\]"),
        (lambda f: corner(f) * np.nan, r"mine\(frames\)\[0, 0\] is nan"),
        (lambda f: corner(f) + 1e300, "is inf"),
        (lambda f: [[1], [1, 2]], "rows differ in length"),
        (lambda f: {"features": corner(f)}, "values of type object"),
        (lambda f: None, "values of type object"),
    ],
)
def test_what_a_function_returns_is_checked(function, message):
    with pytest.raises(ValueError, match=message):
        custom_backbone(function, "mine", size=(2, 4))(clip(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mine", corner), "must be callable"),
        ((corner, "vgg16"), "a name other than"),
        ((corner, " "), "a name other than"),
        ((corner, "mine", (0, 4)), r"size\[0\] is 0"),
        ((corner, "mine", 224), "size"),
    ],
)
def test_a_custom_backbone_checks_its_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        custom_backbone(*arguments)


def test_every_number_of_frames_shares_one_compilation():
    traces = []

    class Corner(nn.Module):
        def __call__(self, frames):
            traces.append(frames.shape)
            return corner(frames)

    encode = frame_encoder(Corner(), {}, 8)
    for count in range(1, 9):
        np.testing.assert_array_equal(encode(clip(count)), corner(clip(count)))
    assert len(traces) == 1
