import numpy as np
import pytest

import milsri_jax as ms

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
