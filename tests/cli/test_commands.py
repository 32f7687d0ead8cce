import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import milsri_jax as ms
from milsri_jax.data import packed
from tests.cli.running import assert_refused, milsri, result_of

WITH_FULL_DISK = """
import resource, sys
from milsri_jax.cli.main import run

def fill_when_saving(event, arguments):
    if event == "import" and arguments[0] == "orbax.checkpoint":
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

sys.addaudithook(fill_when_saving)
run()
"""


@pytest.fixture(scope="module")
def frame():
    """Rows of `video, features..., label`."""
    data = ms.med_like(0, events=2, positives=8, negatives=24, dim=8, mean_shots=4, strength=8)
    bag = np.asarray(data.bags.bag_of_row)
    frame = pd.DataFrame(np.asarray(data.bags.features))
    frame.insert(0, "video", [f"=v{number}" for number in bag])
    return frame.assign(label=np.array(["normal", "fall", "fight"])[data.labels @ [1, 2]][bag])


@pytest.fixture(scope="module")
def table(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "shots.csv"
    frame.to_csv(path, header=False, index=False)
    return path


@pytest.fixture(scope="module")
def trained(table):
    return result_of("train", "--data", table, "--out", table.parent / "model", "--search", "none")


@pytest.fixture
def predict(trained, table):
    return lambda *flags, data=table: milsri(
        "predict", "--model", trained["model"], "--data", data, *flags
    )


def test_inspect_says_what_was_read(table, frame):
    summary = result_of("inspect", "--data", table)
    assert (summary["bags"], summary["instances"], summary["dim"]) == (40, len(frame), 8)
    assert summary["positives"] == {"fall": 8, "fight": 8}
    text = milsri("inspect", "--data", table, "--positive", "FALL").out
    assert text.endswith("fall: 8 bags\nnot features: column 1 (bag), column 10 (label)\n")


def test_train_reports_what_it_saved_and_clears_its_progress(trained):
    detector = ms.Detector.load(trained["model"])
    assert {event: own["threshold"] for event, own in trained["events"].items()} == {
        event: own.threshold for event, own in detector.by_event.items()
    }
    assert pd.read_csv(trained["out_of_fold"]).disagreement.is_monotonic_decreasing
    assert ".resume" not in os.listdir(trained["model"])


def test_top_all_scores_a_video_by_its_mean(table, tmp_path):
    saved = result_of("train", "--data", table, "--out", tmp_path, "--search=none", "--top=all")
    assert saved["events"]["fall"]["top"] == "all"
    data = ms.load(table)
    found = ms.Detector.load(tmp_path).predict(data)
    first = found.shot_scores[: int(data.bags.lengths[0])]
    np.testing.assert_allclose(found.scores[0], first.mean(0), atol=1e-5)


def test_predict_writes_the_librarys_scores_with_names_as_text(predict, trained, table, tmp_path):
    outcome = predict("--out", tmp_path / "r.csv", "--shots", tmp_path / "s.csv", "--json")
    ranked, shots = pd.read_csv(tmp_path / "r.csv"), pd.read_csv(tmp_path / "s.csv")
    found = ms.Detector.load(trained["model"]).predict(ms.load(table))
    assert ",".join(ranked) == "video,event,score,probability,predicted,best_shot,start,end"
    assert ranked.video.tolist() == [f"'{video}" for video in found.ranking().video]
    np.testing.assert_allclose(ranked.score, found.ranking().score, rtol=1e-6)
    np.testing.assert_allclose(shots.score, found.shot_scores.T.ravel(), rtol=1e-6)
    assert json.loads(outcome.out)["predicted"] == dict(ranked.groupby("event").predicted.sum())


@pytest.mark.parametrize("label", [0, "?", ""])
def test_a_file_without_a_header_predicts_whatever_its_labels(predict, frame, tmp_path, label):
    frame.assign(label=label).to_csv(tmp_path / "new.csv", header=False, index=False)
    predict("--out", tmp_path / "expected.csv")
    predict("--out", tmp_path / "found.csv", data=tmp_path / "new.csv")
    assert (tmp_path / "found.csv").read_text() == (tmp_path / "expected.csv").read_text()


def test_evaluate_with_a_model_gives_the_librarys_figures(trained, table):
    arguments = ("evaluate", "--model", trained["model"], "--data", table)
    report = result_of(*arguments)
    assert report == ms.evaluate(ms.Detector.load(trained["model"]), ms.load(table))
    assert f"map {report['map']:.3f}" in milsri(*arguments).out
    assert_refused(milsri(*arguments, "--C", "1"), "--C is for training")


def test_evaluate_without_a_model_cross_validates(table):
    report = result_of("evaluate", "--data", table, "--search", "none", "--folds", "2")
    assert (report["folds"], list(report["events"])) == (2, ["fall", "fight"])
    assert 0.5 < report["auc"] <= 1


def test_predict_replaces_only_its_own_tables(predict, table, tmp_path):
    ours, before = tmp_path / "r.csv", table.read_bytes()
    assert [predict("--out", ours).status for _ in range(2)] == [0, 0]
    assert_refused(predict("--out", table), "left as it is")
    assert_refused(predict("--out", ours, "--shots", table), "left as it is")
    assert_refused(predict("--out", ours, "--shots", ours), "the same file")
    assert_refused(predict("--out", tmp_path), "is a folder")
    assert table.read_bytes() == before


def test_predict_writes_both_tables_or_neither(predict, table, tmp_path):
    assert_refused(predict("--out", tmp_path / "r.csv", "--shots", table / "s.csv"), str(table))
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["generated_test.npz", "ranked.csv", "model"])
def test_demo_replaces_only_its_own_files(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert_refused(milsri("demo", "--out", tmp_path), "left as it is")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--labels", "absent.csv"], "absent.csv: No such file"),
        (["--positive", "fire"], "no event 'fire'"),
        (["--bag_column", "99"], "no column '99'"),
        (["--ignore_columns", "10"], "no labels"),
        (["--C", "-1"], "C must be positive"),
        (["--kernel", "cubic"], "'cubic'"),
        (["--folds", "1"], "folds must be"),
        (["--settings_from", "absent"], "not a milsri model"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(table, tmp_path, flags, cause):
    assert_refused(milsri("train", "--data", table, "--out", tmp_path / "model", *flags), cause)
    assert not os.listdir(tmp_path)


def test_the_program_exits_with_2_for_a_wrong_flag():
    command = [sys.executable, "-m", "milsri_jax", "train", "--dta", "x"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--data" in done.stderr


def test_a_full_disk_gives_one_line_and_keeps_the_earlier_model(trained, table, tmp_path):
    model = shutil.copytree(trained["model"], tmp_path / "model")
    train = ["train", "--data", table, "--out", model, "--search", "none", "--C", "2"]
    done = subprocess.run(
        [sys.executable, "-c", WITH_FULL_DISK, *train], capture_output=True, text=True, check=False
    )
    said = [line for line in done.stderr.splitlines() if line and "Searching" not in line]
    assert (done.returncode, done.stdout) == (1, "")
    assert said == [f"milsri train: Cannot save the model in {model}: File too large."]
    assert ms.Detector.load(model).settings == ms.Detector.load(trained["model"]).settings
    assert result_of(*train)["events"]["fall"]["C"] == 2


@pytest.mark.slow
def test_the_demo_finds_its_events_and_replaces_its_earlier_files(tmp_path):
    earlier = ms.med_like(events=1, positives=1, negatives=1, dim=2)
    np.savez(tmp_path / "generated_test.npz", **packed.arrays_of(earlier))
    command = [sys.executable, "-m", "milsri_jax", "demo", "--out", tmp_path, "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert report["generated"]
    assert report["auc"] > 0.8
    assert len(pd.read_csv(report["out"])) == 2 * 480


@pytest.mark.slow
def test_predict_averages_models_that_have_their_own_features(frame, table, trained, tmp_path):
    other, models = tmp_path / "other.csv", [trained["model"], tmp_path / "topk"]
    frame.drop(columns=[0, 1]).to_csv(other, header=False, index=False)
    quick = "--method", "topk", "--search", "none", "--k", 2
    assert " k " in milsri("train", "--data", other, "--out", models[1], *quick).out
    pairs = [("--model", m, "--data", d) for m, d in zip(models, (table, other), strict=True)]

    def scores(*flags):
        result_of("predict", *flags, "--out", tmp_path / "r.csv", "--segments", tmp_path / "s.csv")
        return pd.read_csv(tmp_path / "r.csv", index_col=["video", "event"])["score"].sort_index()

    mean = (scores(*pairs[0]) + scores(*pairs[1])) / 2
    np.testing.assert_allclose(scores(*pairs[0], *pairs[1]), mean, atol=1e-5)
    uneven = milsri("predict", *pairs[0], "--data", other, "--out", tmp_path / "r.csv")
    assert_refused(uneven, "one for each --model")
