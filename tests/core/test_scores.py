from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milsri_jax as ms
from milsri_jax.core.scores import centred_products

# Small whole numbers make every score exact, and many of them equal.
_rng = np.random.default_rng(0)
FEATURES = _rng.integers(-2, 3, (30, 9, 3)).astype(np.float32)
MASK = _rng.permuted(np.arange(9) < _rng.integers(1, 10, (30, 1)), axis=1)
MODELS = SimpleNamespace(w=_rng.integers(-1, 2, (2, 3, 3)), b=_rng.integers(-9, 9, (2, 3)))
SCORES = np.einsum("vsd,ged->gevs", FEATURES, MODELS.w) + MODELS.b[..., None, None]
SCORES = np.where(MASK, SCORES, -np.inf)


def padded(dtype=np.float32):
    return ms.Bags.from_padded(np.where(MASK[..., None], FEATURES, np.nan).astype(dtype), MASK)


def packed():
    return ms.Bags.from_packed(FEATURES[MASK], MASK.sum(1))


def test_a_video_scores_as_its_best_shot():
    model, bags = SimpleNamespace(w=[1], b=0), ms.Bags.from_list([[[-2], [3], [1]]])
    assert ms.bag_scores(model, bags).tolist() == [3]
    assert ms.best_shots(model, bags).tolist() == [1]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
def test_shot_scores_keep_the_leading_axes_and_put_padding_last(dtype):
    scores = ms.shot_scores(MODELS, padded(dtype))
    assert scores.dtype == np.float32
    assert_array_equal(scores, SCORES.reshape(2, 3, -1))


@pytest.mark.parametrize("layout", [padded, packed])
@pytest.mark.parametrize("top", [1, 3, 100])
def test_bag_scores_average_the_top_shots_despite_ties(layout, top):
    best = np.sort(SCORES)[..., -top:]
    expected = np.mean(best, -1, where=np.isfinite(best))
    assert_allclose(ms.bag_scores(MODELS, layout(), top), expected, rtol=1e-6)


def test_the_best_shot_is_the_earliest_of_equals():
    assert_array_equal(ms.best_shots(MODELS, padded()), SCORES.argmax(-1))


def test_rows_scored_in_overlapping_chunks_match_numpy():
    rng = np.random.default_rng(1)
    x, w = rng.integers(-2, 3, (1031, 4096)), rng.integers(-2, 3, 4096)
    scores = ms.shot_scores(SimpleNamespace(w=w, b=1), ms.Bags.from_packed(x, [1031]))
    assert_array_equal(scores, x @ w + 1)


@pytest.mark.parametrize("top", [1, 3])
def test_under_jit_and_vmap_an_empty_bag_ranks_last(top):
    def score(w, b, mask):
        return ms.bag_scores(SimpleNamespace(w=w, b=b), ms.Bags.from_padded(FEATURES, mask), top)

    mask = MASK & (np.arange(30) > 0)[:, None]
    scores = np.asarray(jax.jit(jax.vmap(score, (0, 0, None)))(MODELS.w, MODELS.b, mask))
    assert_array_equal(scores[..., 0], -np.inf)
    assert_allclose(scores[..., 1:], np.asarray(ms.bag_scores(MODELS, padded(), top))[..., 1:])


@pytest.mark.parametrize("read", [ms.shot_scores, ms.bag_scores, ms.best_shots])
@pytest.mark.parametrize(
    ("w", "b", "message"),
    [
        (np.ones(4), 0, "3 features per shot, but the model was trained on 4"),
        (np.ones(3), [0, 1], r"b has shape \[2\]; expected \[\]"),
        (1, 0, r"w has shape \[\]"),
        ([1, np.nan, 1], 0, r"w\[1\] is nan"),
        (np.ones(3), np.inf, "b is inf"),
    ],
)
def test_a_bad_model_is_named(read, w, b, message):
    with pytest.raises(ValueError, match=message):
        read(SimpleNamespace(w=w, b=b), packed())


@pytest.mark.parametrize("top", [0, 1.5, np.nan, [1, 2]])
def test_top_must_be_one_whole_number(top):
    with pytest.raises(ValueError, match=r"^top "):
        ms.bag_scores(MODELS, packed(), top)


def test_plain_arrays_are_not_taken_for_bags():
    with pytest.raises(TypeError, match=r"Bags\.from_list"):
        ms.bag_scores(MODELS, FEATURES)


@pytest.mark.parametrize("models", [3, 2100], ids=["in the cache", "past it"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_centred_products_equal_those_in_float64(models, offset):
    rng = np.random.default_rng(1)
    centre = np.float32(offset + rng.random((1, 4096)))
    x = centre + rng.standard_normal((5, 4096), np.float32)
    w, b = rng.standard_normal((models, 4096), np.float32) / 64, rng.random(models, np.float32)
    products, biases = centred_products(jnp.asarray(x), w, centre, b)
    assert_allclose(products + biases, (x.astype(float) - centre) @ w.T + b, atol=1e-4)
