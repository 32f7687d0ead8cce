import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import milsri_jax as ms
from milsri_jax.nn import backbones
from milsri_jax.pipeline.extraction import extract
from tests.cli.running import assert_refused, milsri, result_of
from tests.toy_videos import GREY, TOY, colour, write_classes, write_colours
from tests.video_files import RED

SHOTS = ("--shots", "fixed", "--max_seconds", 0.2)
QUICK = ("--search", "none", "--folds", 2)


@pytest.fixture(scope="module")
def toy_network(tmp_path_factory):
    """Mean colour stands in for both networks. Gives the list of the batches that it has seen."""
    batches = []

    def load_backbone(name, weights=None):
        def function(frames):
            batches.append(frames)
            return colour(frames)

        return backbones.Backbone(function, name, str(weights), (8, 8))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backbones, "load_backbone", load_backbone)
        patch.setenv("MILSRI_FEATURE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield batches


@pytest.fixture(scope="module")
def videos(tmp_path_factory, toy_network):
    return write_classes(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="module")
def model(videos, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    result_of("train", "--data", videos, "--positive", "fire", "--out", out, *SHOTS, *QUICK)
    return out


@pytest.fixture
def predict(model, tmp_path):
    return lambda data, *flags: milsri(
        "predict", "--model", model, "--data", data, "--out", tmp_path / "r.csv", *flags
    )


@pytest.fixture
def damaged(videos, tmp_path):
    folder = shutil.copytree(videos, tmp_path / "damaged")
    (folder / "fire/9 #.mp4").touch()
    return folder


def test_a_model_trained_on_a_folder_ranks_videos_by_the_deciding_shot(predict, videos, tmp_path):
    assert predict(videos, "--shots", tmp_path / "s.csv").status == 0
    ranked = pd.read_csv(tmp_path / "r.csv")
    assert sorted(ranked.video[:4]) == [f"fire/{number}.mp4" for number in range(4)]
    assert ranked[["best_shot", "start", "end"]][:4].to_numpy().tolist() == [[1, 0.2, 0.4]] * 4


def test_one_video_is_cut_as_the_training_videos_were(predict, tmp_path):
    assert predict(write_colours(tmp_path / "new.mp4", GREY, GREY, GREY, RED)).status == 0
    [row] = pd.read_csv(tmp_path / "r.csv").itertuples()
    assert (row.video, row.predicted, row.best_shot, row.start) == ("new.mp4", 1, 3, 0.6)


def test_evaluate_reads_the_classes_from_the_subfolders(model, videos):
    report = result_of("evaluate", "--model", model, "--data", videos)
    assert (report["auc"], report["events"]["fire"]["positives"]) == (1, 4)


def test_videos_are_extracted_once_and_outside_their_folder(model, videos, toy_network):
    before, files = len(toy_network), sorted(videos.rglob("*"))
    outcome = milsri("inspect", "--data", videos, *SHOTS)
    assert len(toy_network) == before
    assert {file.suffix for file in files} == {"", ".mp4"}
    store = outcome.err.partition(" are kept in ")[2].removesuffix(".\n")
    assert milsri("inspect", "--data", store).out == outcome.out


@pytest.mark.parametrize(
    ("names", "flags", "positives"),
    [
        (("fight", "noFight"), (), {"fight": 1, "noFight": 2}),
        (("noFight", "fight"), (), {"fight": 2, "noFight": 1}),
        (("noFight", "fight"), ("--positive", "noFight"), {"noFight": 1}),
        (("Normal", "cats, dogs"), (), {"cats, dogs": 2}),
        (("1", "0"), (), {"positive": 1}),
        (("1", "0"), ("--positive", "0"), {"0": 2}),
    ],
)
def test_subfolders_name_the_events(toy_network, tmp_path, names, flags, positives):
    for name in (f"{names[0]}/a.mp4", f"{names[1]}/a.mp4", f"{names[1]}/deeper/b.mp4"):
        write_colours(tmp_path / name, RED)
    assert result_of("inspect", "--data", tmp_path, *flags)["positives"] == positives


def test_a_label_table_overrules_the_subfolders_and_gives_groups(videos, tmp_path):
    rows = [
        f"{c}/{n}{'.mp4' * (n % 2)},{int(n == 3)},{n}" for c in ("fire", "calm") for n in range(4)
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["video,label,camera", *rows]))
    data = ms.load(videos, tmp_path / "labels.csv", shots="fixed", max_seconds=0.2)
    assert np.array(data.ids)[data.labels[:, 0]].tolist() == ["calm/3.mp4", "fire/3.mp4"]
    assert "".join(data.groups) == "01230123"


def test_a_row_that_may_mean_a_failed_video_is_not_given_to_another(toy_network, tmp_path):
    write_colours(tmp_path / "x/a.mp4", RED)
    write_colours(tmp_path / "y/a.mp4", RED).write_bytes(b"")
    (tmp_path / "labels.csv").write_text("a.mp4,1\n")
    outcome = milsri("inspect", "--data", tmp_path, "--labels", tmp_path / "labels.csv")
    assert outcome.status == 1
    assert "y/a.mp4: it is empty." in outcome.err
    assert "'a.mp4' may mean 'x/a.mp4' or 'y/a.mp4'" in outcome.err


@pytest.mark.parametrize("command", ["inspect", "train", "predict", "evaluate", "extract"])
def test_every_command_names_a_failed_video_and_goes_on(damaged, model, tmp_path, command):
    out = ("--out", tmp_path / "out")
    flags = {
        "inspect": ("--data", damaged, *SHOTS),
        "train": ("--data", damaged, "--positive", "fire", *out, *SHOTS, *QUICK),
        "predict": ("--data", damaged, "--model", model, *out),
        "evaluate": ("--data", damaged, "--model", model),
        "extract": ("--videos", damaged, *out),
    }[command]
    outcome = milsri(command, *flags, "--json")
    assert outcome.status == 3
    assert json.loads(outcome.out)["failed"] == {"fire/9 #.mp4": "it is empty."}
    assert outcome.err.endswith("left out:\n  fire/9 #.mp4: it is empty.\n")
    assert outcome.err.count("9 #.mp4") == 1
    assert out[1].exists() == ("--out" in flags)


def test_a_store_remembers_its_failed_videos(damaged, tmp_path):
    milsri("extract", "--videos", damaged, "--out", tmp_path / "store")
    outcome = milsri("inspect", "--data", tmp_path / "store")
    assert (outcome.status, outcome.out[:6]) == (3, "8 bags")


def test_a_single_video_that_fails_is_an_error(predict, damaged):
    outcome = predict(damaged / "fire/9 #.mp4")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.endswith("no video could be read. 9 #.mp4: it is empty.\n")


def test_shards_with_the_models_settings_make_a_store_to_predict_on(
    predict, model, videos, tmp_path
):
    store = tmp_path / "store"
    shard = ("extract", "--videos", videos, "--model", model, "--out", store, "--shard")
    assert result_of(*shard, "2/2")["waiting"] == 4
    assert_refused(milsri("train", "--data", store, "--out", tmp_path / "m"), "not finished")
    assert milsri(*shard, "1/2").out.endswith("holds 24 shots.\n")
    tables = [(predict(data).status, (tmp_path / "r.csv").read_text()) for data in (store, videos)]
    assert tables[0] == tables[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--feature", "vgg16"), "feature dinov2, not vgg16"),
        (("--max_seconds", 1), "max_seconds 0.2, not 1.0"),
        (("--weights", "tuned"), "other weights of dinov2"),
    ],
)
def test_predict_refuses_other_settings(predict, videos, tmp_path, flags, cause):
    assert_refused(predict(videos, *flags), cause)
    assert (
        milsri("extract", "--videos", videos, "--out", tmp_path / "s", *SHOTS, *flags).status == 0
    )
    assert_refused(predict(tmp_path / "s"), f"The model was made with {cause}")
    assert not (tmp_path / "r.csv").exists()


def test_a_store_refuses_flags_that_it_was_not_made_with(videos, tmp_path):
    milsri("extract", "--videos", videos, "--out", tmp_path)
    assert_refused(milsri("inspect", "--data", tmp_path, "--feature", "vgg16"), "dinov2, not vgg16")


def test_plain_features_and_extracted_ones_are_not_mixed(predict, model, videos, tmp_path):
    np.savez(tmp_path / "plain.npz", features=np.ones((1, 3)), lengths=[1])
    assert_refused(predict(tmp_path / "plain.npz"), "was given a plain feature file")
    assert_refused(predict(tmp_path / "plain.npz", "--keyframes", 2), "applies only to videos")
    detector = ms.Detector.load(model)
    plain, data = dataclasses.replace(detector, extraction=None), ms.load(videos, model=model)
    with pytest.raises(ValueError, match="was not trained on videos"):
        ms.load(videos, model=plain)
    with pytest.raises(ValueError, match="trained on a plain feature file"):
        plain.predict(data)
    np.testing.assert_array_equal(plain.predict(data.bags).scores, detector.predict(data).scores)


def test_a_model_of_a_function_needs_that_function(videos, tmp_path):
    detector = ms.train(ms.load(videos, positive="fire", **TOY), search="none", folds=2)
    detector.save(tmp_path / "model")
    evaluate = ("evaluate", "--model", tmp_path / "model", "--data")
    assert_refused(milsri(*evaluate, videos), "the function 'colour()'")
    extract(videos, tmp_path / "store", model=detector, feature=colour)
    assert result_of(*evaluate, tmp_path / "store")["auc"] == 1


def test_a_missing_label_table_shows_before_the_extraction(videos):
    assert_refused(milsri("inspect", "--data", videos, "--labels", "absent.csv"), "No such file")


def test_without_the_video_extra_one_line_says_what_to_install(videos, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    outcome = milsri("extract", "--videos", videos, "--out", tmp_path)
    assert outcome.status == 1
    assert outcome.err.endswith('pip install "milsri_jax[video]"\n')


def test_shots_does_not_wait_for_jax(videos):
    command = [sys.executable, "-X", "importtime", "-m", "milsri_jax", "shots"]
    done = subprocess.run([*command, videos / "fire/0.mp4"], capture_output=True, text=True)
    imported = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"av", "jax", "pandas"}) == (0, {"av"})


@pytest.mark.slow
def test_the_default_network_from_real_clips_to_a_ranking(shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MILSRI_FEATURE_CACHE", str(tmp_path / "cache"))
    clips, model = shared_data / "video_clips/fight_surveillance", tmp_path / "model"
    for step in (
        ["train", "--positive", "fight", "--out", model, "--search", "none"],
        ["predict", "--model", model, "--out", tmp_path / "r.csv"],
    ):
        subprocess.run([sys.executable, "-m", "milsri_jax", *step, "--data", clips], check=True)
    ranked = pd.read_csv(tmp_path / "r.csv")
    assert (len(ranked), ms.Detector.load(model).dim) == (40, 384)
    assert ranked.video[:20].str.startswith("fight/").sum() > 15  # of those it was trained on


@pytest.mark.slow
def test_the_lstm_gets_a_frame_a_second(videos, tmp_path):
    small = "--method", "lstm", "--hidden", 4, "--rounds", 1
    result_of("train", "--data", videos, "--out", tmp_path, *small, *QUICK)
    assert '"fixed"' in (text := json.dumps(ms.Detector.load(tmp_path).extraction))
    assert '"max_seconds": 1.0' in text
