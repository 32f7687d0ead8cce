"""The Flax networks against NumPy in float64, which reads the files' own layout."""

import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, softmax

from milsri_jax.nn.backbones import load_backbone
from milsri_jax.nn.dinov2 import DINOv2
from milsri_jax.nn.pretrained import load_pretrained
from milsri_jax.nn.vgg import VGG16


def pixels(frame):
    return ((frame / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


def convolve(w, name, x, stride=1):
    kernel = w[f"{name}.weight"]
    windows = sliding_window_view(x, kernel.shape[2:], (1, 2))[:, ::stride, ::stride]
    return np.tensordot(kernel, windows, ([1, 2, 3], [0, 3, 4])) + w[f"{name}.bias"][:, None, None]


def numpy_vgg(w, frame):
    x = pixels(frame)
    for layer in 0, 2, 5, 8, 11, 14:
        x = convolve(w, f"features.{layer}", np.pad(x, [(0, 0), (1, 1), (1, 1)])).clip(0)
        if layer:
            x = sliding_window_view(x, (2, 2), (1, 2))[:, ::2, ::2].max((3, 4))
    return convolve(w, "pre_logits.fc1", x).clip(0).ravel()


def resample(x, size):
    """Keys' cubic convolution along the first axis, in its matrix form."""
    a, out = -0.75, []
    cubic = [[0, 1, 0, 0], [a, 0, -a, 0], [-2 * a, -a - 3, 2 * a + 3, a], [a, a + 2, -a - 2, -a]]
    padded = np.pad(x, [(2, 2), (0, 0), (0, 0)], "edge")
    for i in range(size):
        left, t = divmod((i + 0.5) * len(x) / size - 0.5, 1)
        out.append(np.tensordot(t ** np.arange(4) @ cubic, padded[int(left) + 1 :][:4], 1))
    return np.stack(out)


def numpy_dinov2(w, frame):
    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    x = convolve(w, "embeddings.patch_embeddings.projection", pixels(frame), 14).transpose(1, 2, 0)
    positions = w["embeddings.position_embeddings"][0]
    grid = resample(positions[1:].reshape(37, 37, 12), x.shape[0])
    x += resample(grid.swapaxes(0, 1), x.shape[1]).swapaxes(0, 1)
    x = np.vstack([w["embeddings.cls_token"][0] + positions[0], x.reshape(-1, 12)])
    for at in (f"encoder.layer.{i}" for i in range(3)):
        y = norm(f"{at}.norm1", x)
        parts = (linear(f"{at}.attention.attention.{p}", y) for p in ("query", "key", "value"))
        heads = zip(*(np.hsplit(part, 2) for part in parts), strict=True)
        y = np.hstack([softmax(q @ k.T / 6**0.5, 1) @ v for q, k, v in heads])
        x += linear(f"{at}.attention.output.dense", y) * w[f"{at}.layer_scale1.lambda1"]
        y = linear(f"{at}.mlp.fc1", norm(f"{at}.norm2", x))
        x += (
            linear(f"{at}.mlp.fc2", y * (1 + erf(y / 2**0.5)) / 2) * w[f"{at}.layer_scale2.lambda1"]
        )
    return norm("layernorm", x)[0]


@pytest.mark.parametrize(("name", "reference"), [("vgg16", numpy_vgg), ("dinov2", numpy_dinov2)])
def test_a_backbone_matches_numpy(name, reference, folders, tensors, frames):
    expected = np.stack([reference(tensors[name], frame) for frame in frames])
    assert np.ptp(expected, axis=0).max() > 0.01  # a mix-up of frames would show
    np.testing.assert_allclose(load_backbone(name, folders[name])(frames), expected, atol=5e-5)


def test_dinov2_takes_other_frame_sizes(folders, tensors, frames):
    module, variables, _ = load_pretrained("dinov2", folders["dinov2"])
    found = jax.jit(module.apply)(variables, frames[:, :28, :70])
    expected = [numpy_dinov2(tensors["dinov2"], frame) for frame in frames[:, :28, :70]]
    np.testing.assert_allclose(found, expected, atol=5e-5)
    with pytest.raises(ValueError, match="multiples of 14, not 30 by 70"):
        module.apply(variables, frames[:, :30, :70])
    with pytest.raises(ValueError, match=r"shape \[N, H, W, 3\], but have \[224, 224, 3\]"):
        module.apply(variables, frames[0])


@pytest.mark.parametrize("name", ["vgg16", "dinov2"])
def test_loaded_variables_fit_where_initial_ones_do(name, folders, frames):
    module, variables, _ = load_pretrained(name, folders[name])
    initial = jax.eval_shape(module.init, jax.random.key(0), frames)
    assert jax.tree.map(np.shape, variables) == jax.tree.map(np.shape, initial)


@pytest.mark.parametrize("network", [VGG16(((4,), (8,)), 16), DINOv2(width=8, depth=2, heads=2)])
def test_gradients_reach_a_network_inside_another_model(network, frames):
    model = nn.Sequential([network, nn.Dense(1)])
    frames, rng = frames[:, :28, :28], np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, jax.random.key(0), frames)
    variables = jax.tree.map(lambda s: rng.normal(0, 0.3, s.shape).astype("f4"), shapes)
    step = jax.tree.map(lambda s: rng.normal(0, 1e-4, s.shape).astype("f4"), shapes)
    loss = jax.jit(jax.value_and_grad(lambda v: model.apply(v, frames).sum()))
    (before, gradient), (after, _) = loss(variables), loss(jax.tree.map(np.add, variables, step))
    predicted = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, step)))
    assert after - before == pytest.approx(predicted, rel=0.05)
