import numpy as np
import pandas as pd
import pytest

import milsri_jax as ms
from milsri_jax.data import packed, splits
from milsri_jax.pipeline.loading import training_videos
from tests.cli.running import assert_refused, milsri, result_of

QUICK = {"search": "none", "rounds": 1}


@pytest.fixture
def table(tmp_path):
    """The feature tells the label in training, and the opposite in the test."""
    rows = [
        f"v{n},{n % 2},{'Test' if n >= 12 else 'train'},{(n % 2 != (n >= 12)) + n / 99}"
        for n in range(16)
    ]
    (tmp_path / "d.csv").write_text("\n".join(["video,label,split,f", *rows]))
    return tmp_path / "d.csv"


@pytest.mark.slow
def test_training_and_testing_keep_to_their_parts(table):
    data = ms.load(table)
    detector = ms.train(data, folds=2, **QUICK)
    assert set(detector.out_of_fold()["video"]) == set(data.ids[:12])
    assert ms.evaluate(detector, data)["auc"] == 0
    assert ms.evaluate(detector, ms.load(table, split="train"))["auc"] == 1
    report = ms.cross_validate(data, inner_folds=2, **QUICK)
    assert (report["folds"], report["auc"], report["events"]["positive"]["positives"]) == (1, 0, 2)


def test_all_disregards_the_split(table):
    data = ms.load(table, split="all")
    assert data.split is None
    assert np.all(data.for_training().use)


def test_numbered_folds_are_no_split_and_a_stray_word_is_named(table):
    text = table.read_text()
    table.write_text(text.replace("Test", "1").replace("train", "0"))
    assert ms.load(table).split is None
    table.write_text(text.replace("Test", "tset", 1))
    with pytest.raises(ValueError, match="a split is 'tset'"):
        ms.load(table)
    table.write_text(text.replace("Test", "te").replace("train", "tr"))
    with pytest.raises(ValueError, match="a split is 'tr'"):
        ms.load(table)
    assert ms.load(table, table, split="all").split is None


def test_a_part_of_unlabelled_data_is_refused(table):
    with pytest.raises(ValueError, match="needs labels"):
        ms.load(table, labels=False, split="test")


def test_no_group_that_the_encoder_saw_is_tested(table):
    data = ms.load(table, split="all").replace(groups=np.arange(16) // 2)
    with pytest.warns(UserWarning, match="6 videos.*their groups"):
        tested = splits.unseen(data.replace(seen_by_encoder=np.isin(range(16), [0, 3, 4])), True)
    assert np.flatnonzero(tested.use).tolist() == list(range(6, 16))
    with pytest.raises(ValueError, match="Nothing is left to test"):
        ms.cross_validate(data.replace(seen_by_encoder=data.labels[:, 0]), **QUICK)


def test_an_encoder_may_see_half_of_the_groups_or_else_the_training_part(tmp_path):
    ids, path = [f"v{n}.mp4" for n in range(12)], tmp_path / "labels.csv"
    table = pd.DataFrame({"video": ids, "label": [0, 1] * 6})
    table.to_csv(path, index=False)
    assert all(training_videos(path, tmp_path)(ids))
    table = table.assign(group=list("aAabbBcccddd"))
    table.assign(split=["train"] * 9 + ["test"] * 3).to_csv(path, index=False)

    def by_group(part):
        return np.reshape(training_videos(path, tmp_path, part)(ids), (4, 3)).sum(1).tolist()

    assert by_group(None) == [3, 3, 3, 0]
    assert sorted(by_group("all")) == [0, 0, 3, 3]
    assert sorted(by_group("Training")[:3]) == [0, 3, 3]
    assert not training_videos(path, tmp_path)([*ids, "unlisted.mp4"])[-1]
    table.to_csv(path, index=False)
    assert sorted(by_group(None)) == [0, 0, 3, 3]


def test_an_encoder_tells_videos_of_one_name_apart_by_their_folders(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "l.csv").write_text("video,label\na/1.mp4,1\nb/1.mp4,0\n")
    assert training_videos(tmp_path / "l.csv", tmp_path / "a")(["1.mp4"]) == [True]


def test_a_table_may_give_only_the_split(table, tmp_path):
    data = ms.load(table, split="all")
    np.savez(tmp_path / "d.npz", **packed.arrays_of(data))
    split = ["validation"] + ["train"] * 15
    pd.DataFrame({"video": data.ids, "split": split}).to_csv(tmp_path / "s.csv", index=False)
    for source in (tmp_path / "d.npz", table):
        found = ms.load(source, tmp_path / "s.csv")
        assert found.split.tolist() == split
        np.testing.assert_array_equal(found.labels, data.labels)


@pytest.mark.slow
def test_every_command_that_reads_a_split_can_pass_over_it(table, tmp_path):
    model = tmp_path / "model"
    result_of("train", "--data", table, "--out", model, "--search", "none")
    flags = "--model", model, "--data", table, "--out", tmp_path / "out.html"
    assert milsri("report", *flags, "--training_data", table, "--split", "test").status == 0
    table.write_text(table.read_text().replace("Test", "holdout"))
    flags = *flags[:-1], tmp_path / "ranking.csv"
    assert_refused(milsri("predict", *flags), "--split all")
    result_of("predict", *flags, "--split", "all")
    assert len(pd.read_csv(flags[-1])) == 16
