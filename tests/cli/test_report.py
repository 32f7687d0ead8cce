import numpy as np
import pytest

from milsri_jax.data import packed
from tests.cli.running import assert_refused, milsri, result_of
from tests.report import examples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model of two events, with its training set and a test set."""
    folder = tmp_path_factory.mktemp("report")
    training = examples.make_training_set()
    for name, data in (("train.npz", training), ("test.npz", examples.make_videos(1, "new_"))):
        np.savez(folder / name, **packed.arrays_of(data))
    examples.make_detector(training).save(folder / "model")
    return folder


def test_the_report_agrees_with_evaluate(folder, tmp_path):
    flags = "--model", folder / "model", "--data", folder / "test.npz", "--positive", "FIRE"
    out = tmp_path / "new" / "r.html"
    result = result_of("report", *flags, "--training_data", folder / "train.npz", "--out", out)
    assert (result["videos"], result["training_videos"]) == (48, 0)
    assert list(result["events"]) == ["fire"]
    expected = result_of("evaluate", *flags)
    assert result["events"]["fire"]["ap"] == pytest.approx(expected["map"])
    assert result["events"]["fire"]["auc"] == pytest.approx(expected["auc"])
    assert "<title>test.npz</title>" in out.read_text(encoding="utf-8")


def test_other_training_data_is_refused(folder, tmp_path):
    flags = "--model", folder / "model", "--data", folder / "test.npz", "--out", tmp_path / "r.html"
    outcome = milsri("report", *flags, "--training_data", folder / "test.npz")
    assert_refused(outcome, "not what the model was trained on")
    assert not list(tmp_path.iterdir())


def test_another_file_is_refused_before_any_work(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    command = "report", "--model", "absent", "--data", "absent", "--out"
    assert_refused(milsri(*command, tmp_path / "report.html"), "left as it is")
    assert_refused(milsri(*command, tmp_path), "is a folder")
    assert_refused(milsri("demo", "--out", tmp_path), "left as it is")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
