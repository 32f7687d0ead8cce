import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from milsri_jax.data.track_files import FIELDS
from milsri_jax.video import descriptors, fisher
from milsri_jax.video.codebook import bag_of_words, kmeans
from milsri_jax.video.reservoir import Reservoir
from milsri_jax.video.word_search import arranged, nearest_words
from tests.video_files import texture


def blobs(seed, count=3000, dim=6, centres=5):
    rng = np.random.default_rng(seed)
    means, spreads = rng.normal(0, 3, (centres, dim)), rng.uniform(0.3, 1.5, (centres, dim))
    which = rng.integers(centres, size=count)
    x = means[which] + spreads[which] * rng.normal(size=(count, dim))
    return (x - x.mean(0)).astype("f4")


def as_mixture(model):
    return fisher.Mixture(*map(np.float32, (model.weights_, model.means_, model.covariances_)))


@pytest.mark.parametrize("size", [37, 1100], ids=["among all", "pruned"])
@pytest.mark.parametrize("rank", [3, 20, 48])  # bounds are tight at first, and useless at last
@pytest.mark.parametrize("count", [0, 1, 4500])
def test_each_descriptor_gets_its_nearest_word_and_the_first_of_equals(count, rank, size):
    rng = np.random.default_rng([count, rank])
    points = rng.normal(size=(size + count, rank)) @ rng.normal(size=(rank, 48)) / rank**0.5
    words, x = np.split(np.clip(128 + 40 * points, 0, 255).astype(np.uint8), [size])
    words[-10:], x[100:110] = words[:10], words[0]
    found = nearest_words(x, arranged(words))
    np.testing.assert_array_equal(found, cdist(x, words, "sqeuclidean").argmin(1))


@pytest.mark.parametrize("size", [37, 1100], ids=["among all", "pruned"])
def test_nearest_words_of_real_numbers_far_from_zero(size):
    words, x = np.split(1000 + blobs(size, dim=48), [size])
    found = nearest_words(x, arranged(words))
    np.testing.assert_array_equal(found, cdist(x, words).argmin(1))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sift_dense", "csift_dense"])
def test_nearest_words_of_sift_descriptors(name):
    words, x = (descriptors.sift_of(name, texture(seed, (180, 240)))[0] for seed in (0, 1))
    book = arranged(words)
    assert book.sketches is not None
    np.testing.assert_array_equal(nearest_words(x, book), cdist(x, words, "sqeuclidean").argmin(1))


def test_a_codebook_of_one_word_repeated_gives_the_first():
    words = np.full((1100, 48), 7, np.uint8)
    assert not nearest_words(np.r_[words[:5], words[:5] + 1], arranged(words)).any()


def test_kmeans_is_lloyds_algorithm():
    x = blobs(0)
    start = kmeans(x, 12, steps=0)
    theirs = KMeans(12, init=start, n_init=1, max_iter=10, tol=0).fit(x)
    np.testing.assert_allclose(kmeans(x, 12), theirs.cluster_centers_, atol=1e-3)


def test_a_codebook_larger_than_its_sample_holds_the_sample():
    x = blobs(0, count=5)
    assert {tuple(word) for word in kmeans(x, 12)} == set(map(tuple, x))


def test_bands_are_horizontal_and_empty_regions_are_zero():
    regions = bag_of_words(np.array([1]), np.array([[0.1, 1.0]]), 2).reshape(8, 2)
    assert np.argwhere(regions).tolist() == [[0, 1], [3, 1], [7, 1]]
    assert not bag_of_words(np.zeros(0, int), np.zeros((0, 2)), 2).any()


def test_pca_matches_scikit_learn():
    x = blobs(1) + 5
    ours = fisher.project(x, fisher.pca(x, 3))
    np.testing.assert_allclose(np.abs(ours), np.abs(PCA(3).fit_transform(x)), atol=1e-3)


def test_the_worked_example_before_normalising():
    mixture = fisher.Mixture(np.float32([0.5, 0.5]), np.float32([[0], [2]]), np.ones((2, 1), "f4"))
    raw = fisher.fisher_vector(fisher.statistics([[0], [1], [3]], mixture), mixture, False)
    np.testing.assert_allclose(raw, [0.261139, 0.114838, -0.245636, 0.119203], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_fisher_vectors_and_likelihoods_match_the_libraries(seed):
    x = blobs(seed)
    model = GaussianMixture(5, covariance_type="diag", random_state=0).fit(x[1500:].astype(float))
    sums = fisher.statistics(x[:1500], mixture := as_mixture(model))
    assert sums.log_likelihood / 1500 == pytest.approx(model.score(x[:1500]), abs=1e-4)
    skimage = pytest.importorskip("skimage.feature", reason="it has no build for Python 3.15")
    # scikit-image begins with the weights' gradient, and negates that of the deviations.
    theirs = skimage.fisher_vector(x[:1500].astype(float), model)[5:] * np.repeat([1, -1], 30)
    np.testing.assert_allclose(fisher.fisher_vector(sums, mixture, False), theirs, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_em_reaches_scikit_learns_likelihood(seed):
    x = blobs(seed)
    ours = fisher.statistics(x, fisher.fit_mixture(x, 16)).log_likelihood / len(x)
    theirs = GaussianMixture(16, covariance_type="diag", random_state=0).fit(x).score(x)
    assert ours == pytest.approx(theirs, rel=0.005)


@pytest.mark.slow
def test_tracks_encode_alike_in_any_batches_and_to_109056_values():
    tracks = np.random.default_rng(0).random((2300, FIELDS), "f4")
    encoder = descriptors.fit_encoder("idt", tracks[:100], 256)  # fewer tracks than Gaussians
    whole = descriptors.track_vector([tracks], encoder)
    assert whole.shape == (109_056,)
    assert np.linalg.norm(whole) == pytest.approx(1)
    parts = descriptors.track_vector(np.split(tracks, [0, 7, 2100]), encoder)
    np.testing.assert_allclose(parts, whole, atol=1e-6)
    np.testing.assert_array_equal(descriptors.track_vector([], encoder), np.zeros(109_056))


def test_a_reservoir_is_bounded_and_uniform():
    reservoir = Reservoir(2000, 0)
    for rows in np.arange(100_000).reshape(200, -1):
        reservoir.add(rows)
    (sample,) = reservoir.sample()
    assert len(set(sample)) == 2000
    assert np.bincount(sample // 25_000).min() > 430
