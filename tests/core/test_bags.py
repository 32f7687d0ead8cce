from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import milsri_jax as ms

ROWS = np.arange(1, 13, dtype=np.float32).reshape(6, 2)
LENGTHS = [2, 1, 3]
LISTED = np.split(ROWS, [2, 3])
MASK = np.arange(3) < np.c_[LENGTHS]
PADDED = np.full((3, 3, 2), np.nan, np.float32)
PADDED[MASK] = ROWS

BUILDERS = {
    "list": lambda rows: ms.Bags.from_list(np.split(rows, [2, 3])),
    "packed": lambda rows: ms.Bags.from_packed(rows, LENGTHS),
    "padded": lambda rows: ms.Bags.from_padded(rows[[[0, 1, 0], [2, 0, 0], [3, 4, 5]]], MASK),
}
each_builder = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


@each_builder
def test_every_layout_holds_the_same_shots(build):
    bags = build(ROWS)
    assert (len(bags), bags.dim, bags.lengths.tolist()) == (3, 2, LENGTHS)
    padded = bags.to_padded(np.asarray(bags.features).T, fill=np.nan)
    assert_array_equal(padded, PADDED.transpose(2, 0, 1))


@each_builder
@pytest.mark.parametrize(
    ("given", "stored"),
    [(float, "f4"), (int, "f4"), (bool, "f4"), (">f4", "f4"), ("f2", "f2"), (jnp.bfloat16,) * 2],
)
def test_half_precision_is_kept_and_the_rest_becomes_float32(build, given, stored):
    bags = build(ROWS.astype(given))
    assert bags.features.dtype == stored
    assert_array_equal(np.asarray(bags.features)[np.asarray(bags.valid)], ROWS.astype(given))


def test_bags_of_different_types_are_widened():
    bags = ms.Bags.from_list([LISTED[0].astype("f2"), LISTED[1].astype(jnp.bfloat16), LISTED[2]])
    assert_array_equal(bags.features, ROWS, strict=True)


@pytest.mark.parametrize("wrap", [lambda build: build, jax.jit], ids=["eager", "jit"])
def test_padding_is_zeroed_and_marked(wrap):
    bags = wrap(ms.Bags.from_padded)(PADDED, MASK)
    assert_array_equal(bags.features, np.nan_to_num(PADDED).reshape(9, 2))
    assert_array_equal(bags.valid, MASK.ravel())


def test_packed_features_on_the_device_are_not_copied():
    features = jnp.asarray(ROWS)
    stored = ms.Bags.from_packed(features, LENGTHS).features
    assert stored.unsafe_buffer_pointer() == features.unsafe_buffer_pointer()


def test_aligned_features_are_not_copied_on_a_cpu():
    features = ms.aligned_empty((6, 2))
    features[:] = ROWS
    with jax.default_device(jax.devices("cpu")[0]):
        stored = ms.Bags.from_packed(features, LENGTHS).features
    assert stored.unsafe_buffer_pointer() == features.ctypes.data


@each_builder
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e25, 1e300])
def test_an_unusable_feature_is_located(build, value):
    rows = ROWS.astype(float)
    rows[4, 1] = value
    with pytest.raises(ValueError, match=r"Bag 2, shot 1: feature 1 is .* must be finite"):
        build(rows)


@pytest.mark.parametrize(
    ("bags", "message"),
    [
        ([], "no bags"),
        ([ROWS, ROWS[:0]], "Video 'b' is empty"),
        ([ROWS, []], "Video 'b' is empty"),
        ([ROWS, ROWS[:, :1]], "Video 'b' has 1 features per shot, but the first has 2"),
        ([ROWS, ROWS[0]], r"Video 'b' has shape \[2\]"),
        ([ROWS, [[1, 2], [3]]], "Video 'b' has rows of different lengths"),
        ([ROWS, ROWS.astype(str)], "real numbers"),
        ([ROWS[:, :0]] * 2, r"shape \[12, 0\]"),
    ],
)
def test_a_bad_list_is_named(bags, message):
    with pytest.raises(ValueError, match=message):
        ms.Bags.from_list(bags, names=["a", "b"])


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([3, 0, 3], "Bag 1 is empty"),
        ([3, 2], "add up to 5 shots, but features has 6 rows"),
        ([7, -1], r"lengths\[1\] is -1"),
        ([2.5, 3.5], r"lengths\[0\] is 2.5"),
        ([], r"lengths has shape \[0\]"),
        (6, r"lengths has shape \[\]"),
    ],
)
def test_bad_lengths_are_named(lengths, message):
    with pytest.raises(ValueError, match=message):
        ms.Bags.from_packed(ROWS, lengths)


@pytest.mark.parametrize(
    ("features", "mask", "message"),
    [
        (PADDED, MASK * [[1], [0], [1]], "Bag 1 is empty"),
        (PADDED, MASK[:2], r"mask has shape \[2, 3\]; expected \[3, 3\]"),
        (PADDED, np.where(MASK, 0, -np.inf), "mask must be True or False"),
        (ROWS, MASK, r"expected \[videos, shots, features\]"),
    ],
)
def test_bad_padded_input_is_named(features, mask, message):
    with pytest.raises(ValueError, match=message):
        ms.Bags.from_padded(features, mask)


def test_to_padded_needs_one_value_per_row():
    with pytest.raises(ValueError, match=r"values has shape \[5\]; expected \[6\]"):
        ms.Bags.from_list(LISTED).to_padded(np.zeros(5))


@pytest.mark.parametrize(("limit", "on_the_cpu"), [(1000, False), (500, True)])
def test_features_too_large_for_an_accelerator_stay_on_the_cpu(monkeypatch, limit, on_the_cpu):
    accelerator = SimpleNamespace(memory_stats=lambda: {"bytes_limit": limit})
    cpus = jax.local_devices(backend="cpu")
    monkeypatch.setattr(
        jax, "local_devices", lambda backend=None: cpus if backend else [accelerator]
    )
    assert ms.Bags.from_packed(np.ones((10, 10), "f4"), [10]).features.committed == on_the_cpu
