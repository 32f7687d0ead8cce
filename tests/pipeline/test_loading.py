import numpy as np
import pytest

import milsri_jax as ms

HOCKEY = "mil_instance_labels/newsgroups/rec_sport_hockey.txt"


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("mil_classic/csv/musk1.csv", (92, 476, 166, 2, 40, 47)),
        ("mil_classic/csv/musk2.csv", (102, 6598, 166, 1, 1044, 39)),
        ("mil_classic/uci/clean1.data", (92, 476, 166, 2, 40, 47)),
        ("mil_classic/andrews/fox_100x100_matlab.mat", (200, 1320, 230, 2, 13, 100)),
        ("mil_classic/andrews/tiger_100x100_matlab.mat", (200, 1220, 230, 1, 13, 100)),
        ("mil_classic/andrews/elephant_100x100_matlab.mat", (200, 1391, 230, 2, 13, 100)),
        ("mil_classic/arff/musk1.arff", (92, 476, 166, 2, 40, 47)),
        ("mil_classic/prtools/musk1.mat", (92, 476, 166, 2, 40, 47)),
        ("mil_classic/cell/musk1+.mat", (92, 476, 166, 2, 40, 47)),
        (HOCKEY, (100, 1982, 200, 8, 38, 50)),
    ],
)
def test_public_sets_have_their_published_counts(shared_data, path, counts):
    summary = ms.load(shared_data / path).summary()
    names = ("bags", "instances", "dim", "shortest_bag", "longest_bag")
    assert (*map(summary.get, names), summary["positives"]["positive"]) == counts


@pytest.mark.parametrize("copy", ["uci/clean1.data", "arff/musk1.arff", "prtools/musk1.mat"])
def test_the_unscaled_copies_of_musk1_are_the_same_bags(shared_data, copy):
    csv = ms.load(shared_data / "mil_classic/csv/musk1.csv")
    other = ms.load(shared_data / "mil_classic" / copy)
    np.testing.assert_array_equal(csv.bags.features, other.bags.features)
    np.testing.assert_array_equal(csv.bags.lengths, other.bags.lengths)
    np.testing.assert_array_equal(csv.labels, other.labels)
    assert other.ids[0] == "MUSK-188"


def test_the_multi_label_sets_have_their_published_counts(shared_data):
    birds = ms.load(shared_data / "miml/miml_birds.arff")
    assert (birds.labels.shape, birds.bags.features.shape) == ((257, 19), (2062, 38))
    assert (birds.labels.sum(0).min(), birds.labels.sum(0).max()) == (2, 83)
    scenes = ms.load(shared_data / "miml/miml-image-data.mat")
    assert scenes.bags.features.shape == (18000, 15)
    positives = {"desert": 409, "mountains": 458, "sea": 580, "sunset": 465, "trees": 560}
    assert scenes.summary()["positives"] == positives


@pytest.mark.parametrize(
    ("path", "options", "videos", "shape"),
    [
        ("i3d_npy", {"streams": ["rgb", "flow"]}, 1, (14, 2048)),
        ("i3d_npy", {"streams": ["vggish"]}, 1, (36, 128)),
        ("i3d_npy/women_long_jump_flow.npy", {}, 1, (14, 1024)),
        ("ucf_crime_c3d/Explosion008_x264.txt", {}, 1, (32, 4096)),
        ("urfall/urfall-cam0-falls.csv", {"ignore_columns": [2, 3]}, 30, (2995, 8)),
        ("urfall/urfall-cam0-adls.csv", {"ignore_columns": [2, 3]}, 40, (8549, 8)),
    ],
)
def test_video_features_have_their_published_shapes(shared_data, path, options, videos, shape):
    data = ms.load(shared_data / "video_features" / path, **options)
    assert (len(data.ids), data.bags.features.shape) == (videos, shape)


@pytest.mark.parametrize("labels", [None, "Temporal_Anomaly_Annotation.txt"])
def test_ucf_crime_is_labelled_by_its_names_or_its_annotations(shared_data, labels):
    folder = shared_data / "video_features/ucf_crime_c3d"
    data = ms.load(folder, labels and folder / labels)
    assert (data.bags.features.shape, data.failed) == ((128, 4096), {})
    assert data.summary()["positives"] == {"Explosion": 1, "RoadAccidents": 1}
    assert ms.load(folder, positive="any").labels.ravel().tolist() == [True, False, False, True]


def test_newsgroups_has_its_true_instance_labels(shared_data):
    data = ms.load(shared_data / HOCKEY)
    in_positive_bags = data.shot_labels[data.labels[np.asarray(data.bags.bag_of_row)]]
    assert (len(in_positive_bags), in_positive_bags.sum(), data.shot_labels.sum()) == (1019, 67, 67)


def test_bird_features_load_without_labels(shared_data):
    data = ms.load(shared_data / "mil_instance_labels/birds/hja_birdsong_features.txt")
    assert (len(data.ids), data.bags.features.shape, data.events) == (548, (10232, 38), ())


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("miml/miml_birds.xml", r"no reader for \.xml"),
        ("video_features/i3d_npy", "flow, rgb, vggish.*--streams"),
        ("video_features/urfall/urfall-cam0-falls.csv", "'column 2' looks like a row or frame"),
    ],
)
def test_other_layouts_are_refused_and_not_misread(shared_data, path, message):
    with pytest.raises(ValueError, match=message):
        ms.load(shared_data / path)


@pytest.mark.parametrize(
    ("name", "message"), [("d.CSV", "not UTF-8"), ("d.npz", "damaged"), ("d.mat", "damaged")]
)
def test_noise_is_refused_with_the_files_name(tmp_path, name, message):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(ValueError, match=f"{name}: it is {message}"):
        ms.load(tmp_path / name)


def test_a_missing_file_is_called_missing_whatever_its_suffix(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.xyz"):
        ms.load(tmp_path / "absent.xyz")
