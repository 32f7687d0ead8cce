"""SIFT, trajectories and the keyframe network, from generated videos to rankings."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import milsri_jax as ms
from milsri_jax.data.storage import ENCODER
from milsri_jax.video import descriptors, keyframes
from tests.cli.running import assert_refused, milsri, result_of
from tests.references import generated_tracks, write_tracks
from tests.video_files import flat, moving_square, write_video

pytestmark = pytest.mark.slow

SMALL = "--words", 16, "--gaussians", 4
STEPS = {"down": (2, 0), "right": (0, 2)}


@pytest.fixture(autouse=True)
def _small_pictures_and_a_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(descriptors, "LONGER_SIDE", 160)
    monkeypatch.setenv("MILSRI_FEATURE_CACHE", str(tmp_path / "cache"))


def write_motions(folder, each, seed):
    for number in range(each):
        for name, step in STEPS.items():
            write_video(
                folder / name / f"{number}.mp4", moving_square(18, step, seed=seed + 2 * number)[0]
            )
    return folder


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return write_motions(tmp_path_factory.mktemp("training"), 4, 0)


@pytest.fixture(scope="module")
def new_videos(tmp_path_factory):
    return write_motions(tmp_path_factory.mktemp("new"), 2, 100)


def features(store):
    return np.asarray(ms.load(store).bags.features)


def test_a_model_keeps_its_encoder_and_tells_motions_apart(videos, new_videos, tmp_path):
    model, options = tmp_path / "model", ("--feature", "idt", "--gaussians", 4, "--search", "none")
    result_of("train", "--data", videos, "--positive", "down", "--out", model, *options)
    shutil.rmtree(tmp_path / "cache")
    result_of("predict", "--model", model, "--data", new_videos, "--out", tmp_path / "ranked.csv")
    assert pd.read_csv(tmp_path / "ranked.csv")["video"].str[:4].tolist()[:2] == ["down"] * 2

    result_of("extract", "--videos", new_videos, "--out", tmp_path / "own", *options[:4])
    refused = milsri("evaluate", "--model", model, "--data", tmp_path / "own")
    assert_refused(refused, "another encoder of idt")


def test_features_share_a_pass_and_equal_those_made_alone(
    videos, new_videos, tmp_path, monkeypatch
):
    names = "sift_dense", "sift_harris", "csift_dense", "csift_harris", "idt", "keyframes"
    several, training, new = ("--feature", ",".join(names)), tmp_path / "training", tmp_path / "new"
    result_of("extract", "--videos", videos, "--out", training, *several, *SMALL)
    passes, real = [], keyframes.find_shots
    monkeypatch.setattr(keyframes, "find_shots", lambda *a, **k: passes.append(a) or real(*a, **k))
    again = "extract", "--videos", new_videos, "--encoders", training
    assert result_of(*again, "--out", new, *several)["extracted"] == len(passes) == 4
    assert result_of(*again, "--out", new, *several)["reused"] == len(passes)

    widths = [features(new / name).shape[1] for name in names]
    assert widths == [8 * 16] * 4 + [2 * 4 * 213, 112 * 112 * 3]
    np.testing.assert_allclose(features(new / "sift_dense").sum(1), 1, atol=1e-5)
    for name in ("csift_harris", "idt"):
        result_of(*again, "--out", tmp_path / name, "--feature", name)
        np.testing.assert_array_equal(features(tmp_path / name), features(new / name))
    assert not ms.load(new / "idt").seen_by_encoder.any()
    assert ms.load(training / "idt").seen_by_encoder.sum() == 4
    detector = ms.train(ms.load(training / "sift_dense", positive="down"), search="none")
    assert detector.settings["down"].kernel == "intersection"


def test_motion_is_the_same_when_frames_do_not_fit_in_memory(videos, tmp_path, monkeypatch):
    video = videos / "down/0.mp4"
    ms.extract(video, tmp_path / "a", feature="idt", gaussians=2)
    monkeypatch.setattr(keyframes, "_RECENT_FRAMES", 3)
    ms.extract(video, tmp_path / "b", feature="idt", gaussians=2)
    np.testing.assert_array_equal(features(tmp_path / "a"), features(tmp_path / "b"))


def test_flat_and_still_shots_are_zero_and_teach_no_encoder(videos, tmp_path):
    several, blank = ("--feature", "csift_dense,sift_harris,idt"), tmp_path / "blank.mp4"
    write_video(blank, flat((90, 20, 20), 20))
    result_of("extract", "--videos", videos, "--out", tmp_path / "a", *several, *SMALL)
    result_of(
        "extract",
        "--videos",
        blank,
        "--out",
        tmp_path / "b",
        *several,
        "--encoders",
        tmp_path / "a",
    )
    assert [features(store).any() for store in (tmp_path / "b").iterdir()] == [False] * 3
    outcome = milsri("extract", "--videos", blank, "--out", tmp_path / "c", "--feature", "idt")
    assert (outcome.status, "Nothing moves" in outcome.err) == (1, True)


def test_a_store_keeps_its_encoder_and_misses_a_damaged_one(videos, tmp_path):
    folder, store = shutil.copytree(videos, tmp_path / "videos"), tmp_path / "store"
    ms.extract(folder, store, feature="sift_harris", words=8, shard=(1, 2))
    ms.extract(folder, store, feature="sift_harris", words=8, shard=(2, 2))
    before = features(store).copy()
    write_video(folder / "right/9.mp4", moving_square(3, (0, 0), seed=50)[0])
    assert ms.extract(folder, store, feature="sift_harris", words=8).extracted == 1
    with pytest.raises(ValueError, match="words 8, not 9"):
        ms.extract(folder, store, feature="sift_harris", words=9)
    np.testing.assert_array_equal(features(store)[:-1], before)
    (store / ENCODER).write_bytes((store / ENCODER).read_bytes()[:-50])
    with pytest.raises(ValueError, match="missing or damaged"):
        ms.load(store)


def test_no_video_that_the_encoder_saw_is_tested(videos, tmp_path):
    data = ms.load(videos, feature="sift_harris", words=8, positive="down")
    with pytest.warns(UserWarning, match="4 videos"):
        report = ms.cross_validate(data, folds=2, search="none", kernel="linear")
    assert report["events"]["down"]["positives"] == data.labels[~data.seen_by_encoder].sum()

    split = ["test" if video.endswith(("0.mp4", "1.mp4")) else "train" for video in data.ids]
    table = pd.DataFrame({"video": data.ids, "label": data.labels[:, 0], "split": split})
    table.to_csv(tmp_path / "labels.csv", index=False)
    data = ms.load(videos, tmp_path / "labels.csv", feature="sift_harris", words=8)
    assert set(table["split"][data.seen_by_encoder]) == {"train"}


def test_the_original_programs_tracks_go_to_their_shots(tmp_path):
    write_video(tmp_path / "videos/a.mp4", flat(0, 60))
    tracks, options = (
        generated_tracks(5000, 60),
        {"feature": "idt", "shots": "fixed", "max_seconds": 1},
    )
    for layout, name in {"text": "a.txt", "int32x466": "a.bin"}.items():
        write_tracks(tmp_path / name, tracks, layout)
        data = ms.load(
            tmp_path / "videos", tracks=tmp_path, track_layout=layout, gaussians=2, **options
        )
        for (first, end), found in zip(data.shot_frames, data.bags.features, strict=True):
            inside = tracks[(tracks[:, 0] - 15 >= first) & (tracks[:, 0] < end)]
            np.testing.assert_allclose(
                found, descriptors.track_vector([inside], data.encoder), atol=2e-3
            )


def stripes(name, seed, size=(96, 128)):
    rng = np.random.default_rng(seed)
    along = np.indices(size)[int(name == "upright")]
    grey = 128 + 80 * np.sin(along / rng.uniform(1.5, 3) + seed) + rng.normal(0, 8, size)
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, 2)


@pytest.fixture(scope="module")
def striped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("striped")
    for number, name in enumerate(["upright", "lying"] * 5):
        write_video(folder / f"{name}{number}.mp4", [stripes(name, number)] * 4)
    return folder


def assert_ranks_stripes(model, striped, out):
    result_of("concepts", "predict", "--model", model, "--data", striped, "--out", out)
    scores = ms.load(out)
    own = np.asarray(scores.bags.features)[:, scores.feature_names.index("upright")]
    assert own[5:].min() > own[:5].max()


@pytest.mark.parametrize("method", ["svm", "self_paced"])
def test_folders_of_images_teach_concepts_for_videos(striped, tmp_path, method):
    for name in ("upright", "lying"):
        (folder := tmp_path / "images" / name).mkdir(parents=True)
        for number in range(8):
            Image.fromarray(stripes(name, 100 + number)).save(folder / f"{number}.JPG")
        shutil.copy(folder / "0.JPG", folder / "copy.jpg")
    (folder / "page.jpg").write_text("<html>")
    with pytest.warns(UserWarning, match=r"1 images .*page\.jpg"):
        indexer = ms.concepts.train_on_images(
            tmp_path / "images", words=16, method=method, holdout=0
        )
    assert len(indexer.feature_map.arrays["landmarks"]) == 16
    (folder / "page.jpg").unlink()
    flags = "--images", tmp_path / "images", "--words", 16, "--method", method
    result_of("concepts", "train", *flags, "--out", tmp_path / "model")
    assert_ranks_stripes(tmp_path / "model", striped, tmp_path / "scores")


def test_the_network_learns_from_videos(striped, tmp_path):
    rows = [f"{video.name},upright,{int('upright' in video.name)}" for video in striped.iterdir()]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    data = (
        "--data",
        striped,
        "--labels",
        tmp_path / "labels.csv",
        "--size",
        "32,32",
        "--keyframes",
        2,
    )
    result_of("concepts", "train", *data, "--method", "dcnn", "--out", tmp_path / "model")
    assert_ranks_stripes(tmp_path / "model", striped, tmp_path / "scores")
    wrong = milsri("concepts", "train", *data, "--epochs", 2, "--out", tmp_path / "other")
    assert_refused(wrong, "only for --method dcnn")
