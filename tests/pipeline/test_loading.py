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
        (HOCKEY, (100, 1982, 200, 8, 38, 50)),
    ],
)
def test_public_sets_have_their_published_counts(shared_data, path, counts):
    summary = ms.load(shared_data / path).summary()
    names = ("bags", "instances", "dim", "shortest_bag", "longest_bag")
    assert (*map(summary.get, names), summary["positives"]["positive"]) == counts


def test_musk1_is_the_same_as_csv_and_as_c45(shared_data):
    csv = ms.load(shared_data / "mil_classic/csv/musk1.csv")
    c45 = ms.load(shared_data / "mil_classic/uci/clean1.data")
    np.testing.assert_array_equal(csv.bags.features, c45.bags.features)
    np.testing.assert_array_equal(csv.bags.lengths, c45.bags.lengths)
    np.testing.assert_array_equal(csv.labels, c45.labels)
    assert c45.ids[0] == "MUSK-188"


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
        ("mil_classic/prtools/musk1.mat", "needs the variables.*holds x"),
        ("mil_classic/arff/musk1.arff", r"no reader for \.arff"),
        ("video_features/i3d_npy", "needs the NumPy arrays"),
        ("video_features/urfall/urfall-cam0-falls.csv", "'column 2' looks like a row or frame"),
        ("video_features/ucf_crime_c3d/Explosion008_x264.txt", "no column names the bags"),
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
