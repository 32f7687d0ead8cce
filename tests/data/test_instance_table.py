"""Which columns are features."""

import numpy as np
import pandas as pd
import pytest

X = np.random.default_rng(0).normal(size=(16, 2)).round(3)
BAG = np.repeat([11, 12, 13, 14], 4)
LABEL = np.repeat([1, 0, 0, 1], 4)
FLAG = np.repeat([1, 1, 0, 0], 4)
ZERO = np.zeros(16, int)


def headerless(*columns):
    return pd.concat(map(pd.DataFrame, columns), axis=1).to_csv(header=False, index=False)


def headed(**columns):
    return pd.DataFrame(columns | {"f1": X[:, 0], "f2": X[:, 1]}).to_csv(index=False)


def assert_features(data, *columns):
    np.testing.assert_allclose(data.bags.features, np.column_stack(columns), rtol=1e-6)


@pytest.mark.parametrize(
    "columns",
    [
        (LABEL, BAG, X),
        (BAG, LABEL, X),
        (BAG, X, LABEL),
        (BAG, [f"shot{n}" for n in range(16)], X, [f"{label}." for label in LABEL]),
    ],
)
def test_each_layout_without_a_header_is_recognised(read, columns):
    data = read(headerless(*columns))
    assert_features(data, X)
    assert data.ids == ("11", "12", "13", "14")
    assert data.labels[:, 0].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("label", [LABEL, ZERO, ["?"] * 16, [""] * 16, ["?"] * 4 + [1] * 12, None])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_models_width_finds_the_features_whatever_the_labels_are(read, label, place):
    columns = [BAG, X]
    columns[place:place] = [] if label is None else [label]
    assert_features(read(headerless(*columns), False, dim=2), X)


def test_a_binary_feature_is_no_label_when_the_model_needs_it(read):
    assert_features(read(headerless(BAG, FLAG, X), False, dim=3), FLAG, X)
    assert_features(read(headerless(BAG, X, FLAG), False, dim=3), X, FLAG)


def test_one_video_with_whole_features_is_not_split_into_many(read):
    assert read("1,42,7\n1,43,9\n1,40,8\n", False, dim=2).ids == ("1",)


def test_a_constant_first_feature_is_kept(read):
    assert_features(read(headerless(BAG, ZERO, X)), ZERO, X)
    assert_features(read(headerless(BAG, ZERO, X, LABEL)), ZERO, X)


def test_a_guessed_label_must_agree_with_the_label_table(read):
    table = "video,label\n11,1\n12,0\n13,0\n14,1\n"
    assert_features(read(headerless(BAG, LABEL, X), table), X)
    with pytest.raises(ValueError, match="'column 2' looks like either other labels or a feature"):
        read(headerless(BAG, FLAG, X), table)
    assert_features(read(headerless(BAG, FLAG, X), table, feature_columns=[2]), FLAG, X)


def test_two_columns_that_could_be_the_label_need_a_choice(read):
    text = headerless(BAG, FLAG, X, LABEL)
    with pytest.raises(ValueError, match="column 2 or 5 could hold the labels"):
        read(text)
    assert_features(read(text, label_column=5), FLAG, X)


def test_classes_before_the_bag_do_not_become_the_bags(read):
    text = headerless(np.repeat([0, 1, 2, 2], 4), BAG, X)
    with pytest.raises(ValueError, match="either of its first two columns"):
        read(text)
    assert read(text, bag_column=2, label_column=1).events == ("0", "1", "2")


def test_one_wrong_label_does_not_turn_the_labels_into_bags(read):
    with pytest.raises(ValueError, match="line 2 gives bag '11' a second label"):
        read(headerless(np.r_[1, 0, LABEL[2:]], BAG, X))


def test_what_pandas_adds_is_neither_a_shot_nor_a_feature(read):
    frame = pd.concat(map(pd.DataFrame, (LABEL, BAG, X)), axis=1, ignore_index=True)
    assert_features(read(frame.to_csv()), X)
    assert_features(read(frame.to_csv(index=False)), X)
    assert_features(read(frame.set_axis(["label", "bag", "f1", "f2"], axis=1).to_csv()), X)


@pytest.mark.parametrize("names", [("Video ID", "LABEL"), ("videoId", "BagLabel")])
def test_names_match_in_any_style(read, names):
    data = read(headed(**dict(zip(names, (BAG, LABEL), strict=True))))
    assert data.other_columns == dict(zip(names, ("bag", "label"), strict=True))


def test_bookkeeping_columns_are_left_out_and_listed(read):
    extra = {"frame": range(16), "scanner_id": FLAG, "Remarks": ["seen"] * 16}
    data = read(headed(video=BAG, **extra))
    assert_features(data, X)
    assert data.other_columns == {"video": "bag"} | dict.fromkeys(extra, "ignored")


@pytest.mark.parametrize(
    ("name", "values", "doubt"),
    [
        ("t", np.tile(range(4), 4), "a row or frame number"),
        ("y", LABEL, "a copy of the label"),
        ("y", 2 - LABEL, "a copy of the label"),
        ("serial", BAG * 7, "a second id"),
        ("target", X[:, 0], "a measurement"),
    ],
)
def test_a_column_that_belies_its_name_needs_a_choice(read, name, values, doubt):
    text = headed(video=BAG, label=LABEL, **{name: values})
    with pytest.raises(ValueError, match=f"'{name}' looks like {doubt}"):
        read(text)
    assert_features(read(text, ignore_columns=[name]), X)
    assert_features(read(text, feature_columns=[3]), values, X)


def test_a_copy_of_the_label_table_is_no_feature(read):
    with pytest.raises(ValueError, match="'y' looks like a copy of the label"):
        read(headed(video=BAG, y=LABEL), "11,1\n12,0\n13,0\n14,1\n")


def test_row_ids_do_not_become_bags_unasked(read):
    text = headed(id=range(16), recording=BAG)
    with pytest.raises(ValueError, match="'id' differs on every row"):
        read(text)
    assert len(read(text, bag_column="recording").ids) == 4


def test_a_column_that_starts_late_is_not_dropped(read):
    with pytest.raises(ValueError, match="line 2, 'f2' is empty"):
        read("video,f1,f2\n" + "a,0.5,\n" * 300 + "a,0.5,1.5\n")


def test_a_feature_without_a_name_is_kept(read):
    assert read("video,f1,,f3\na,0.5,1.5,2.5\n").bags.features.tolist() == [[0.5, 1.5, 2.5]]


def test_a_total_row_is_not_a_video(read):
    with pytest.raises(ValueError, match="line 18 is a 'Total' row"):
        read(headed(video=BAG) + "Total,1.5,2.5\n")


def test_scattered_rows_keep_their_order_times_groups_and_truth(read):
    data = read(
        "video,label,shot_label,camera,start,end,f\n"
        "007,1,0,Hall,0,1,0.5\n7,0,,hall,5,6,1.5\n007,1,1,Hall,1,2.5,2.5\n"
    )
    assert data.ids == ("007", "7")
    assert data.bags.features.tolist() == [[0.5], [2.5], [1.5]]
    assert data.shot_times.tolist() == [[0, 1], [1, 2.5], [5, 6]]
    assert data.shot_labels.tolist() == [[0], [1], [-1]]
    assert data.summary()["groups"] == 1


def test_ids_that_look_the_same_are_one_video(read):
    assert read("video,f\nCafé 1,0.5\nCafe\u0301\xa01,1.5\n").ids == ("Café 1",)
