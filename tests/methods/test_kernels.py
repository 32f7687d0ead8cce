import numpy as np
import pytest
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.metrics.pairwise import rbf_kernel

from milsri_jax.core.rows import Rows
from milsri_jax.methods import kernels
from milsri_jax.methods.gram import narrowed

POINTS = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
CENTRE = POINTS.mean(0)
WIDTH = np.full(4, 0.5**0.5, np.float32)  # exp(-0.5 |x - y|^2)


def gram(feature_map, x):
    mapped = np.asarray(feature_map(np.asarray(x, np.float32)))
    return mapped @ mapped.T


def test_chi2_worked_example():
    mapped = kernels.additive("chi2", order=1, step=0.5)(np.float32([[0.25]]))
    np.testing.assert_allclose(mapped[0], [0.353553, 0.242809, -0.201687], atol=1e-5)


def test_intersection_worked_example():
    mapped = kernels.additive("intersection", order=1)(np.float32([[0.25], [0.5]]))
    np.testing.assert_allclose(mapped[0], [0.377993, 0.083368, -0.246385], atol=1e-5)
    assert mapped[0] @ mapped[1] == pytest.approx(0.279807, abs=1e-5)


def test_chi2_equals_scikit_learns_map():
    x = np.maximum(POINTS, 0)
    theirs = AdditiveChi2Sampler(sample_steps=3, sample_interval=0.4).fit_transform(x)
    ours = gram(kernels.additive("chi2", order=2, step=0.4), x)
    np.testing.assert_allclose(ours, theirs @ theirs.T, atol=1e-5)


@pytest.mark.parametrize(
    ("kernel", "exact", "error"),
    [("chi2", lambda a, b: 2 * a * b / (a + b), 0.02), ("intersection", np.minimum, 0.15)],
)
def test_additive_maps_approximate_their_kernel_on_histograms(kernel, exact, error):
    x = np.random.default_rng(1).dirichlet(np.ones(64), 30)
    truth = exact(x[:, None], x).sum(2)
    np.testing.assert_allclose(gram(kernels.additive(kernel), x), truth, atol=error)


def test_additive_maps_keep_zeros_and_refuse_negative_features():
    assert not np.any(kernels.additive("chi2")(np.zeros((30, 4), np.float32)))
    with pytest.raises(ValueError, match="for histograms"):
        kernels.additive("chi2")(POINTS)


def test_rbf_worked_example():
    x = np.float32([[0, 0, 0, 0], [1, 0, 0, 0]])
    assert gram(kernels.nystrom(x, CENTRE, WIDTH, 2), x)[0, 1] == pytest.approx(0.606531, abs=1e-5)


def test_nystrom_is_exact_on_its_landmarks_despite_repeats_and_padding():
    feature_map = kernels.nystrom(np.vstack([POINTS, POINTS[:5]]), CENTRE, WIDTH, 40)
    np.testing.assert_allclose(gram(feature_map, POINTS), rbf_kernel(POINTS, gamma=0.5), atol=1e-4)


def test_nystrom_in_few_dimensions_is_narrow_and_still_exact():
    x = np.pad(np.random.default_rng(0).normal(size=(300, 2)), ((0, 0), (0, 2))).astype(np.float32)
    feature_map = kernels.nystrom(x, CENTRE, WIDTH, 512)
    assert feature_map(x).shape == (300, 128)
    np.testing.assert_allclose(gram(feature_map, x), rbf_kernel(x, gamma=0.5), atol=1e-3)


def test_fourier_features_approximate_the_rbf():
    feature_map = kernels.fourier(np.random.default_rng(0), CENTRE, WIDTH)
    np.testing.assert_allclose(gram(feature_map, POINTS), rbf_kernel(POINTS, gamma=0.5), atol=0.1)


def test_a_map_too_large_for_memory_is_refused():
    feature_map = kernels.fourier(np.random.default_rng(0), CENTRE, WIDTH)
    with pytest.raises(ValueError, match="the limit is"):
        feature_map(np.zeros((1_000_000, 4), np.float32))


def test_the_gram_factor_keeps_dot_products_and_models():
    rng = np.random.default_rng(2)
    x, scale = rng.normal(size=(10, 4099)).astype("f4"), np.linspace(0.01, 0.03, 4099, dtype="f4")
    x[7] = x[2]
    space, scaled = narrowed(Rows(x, x.mean(0), scale)), (x - x.mean(0)) * scale
    factor = np.asarray(space.rows.x)
    assert factor.shape == (10, 10)
    np.testing.assert_allclose(factor @ factor.T, scaled @ scaled.T, atol=1e-4)
    beta = rng.normal(size=(3, 10)).astype("f4")
    np.testing.assert_allclose(space.widen(beta @ factor), beta @ scaled, atol=1e-4)
