import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import milsri_jax as ms
from milsri_jax.nn.backbones import custom_backbone
from milsri_jax.pipeline.extraction import extract
from milsri_jax.video import extraction as streaming
from tests import video_files
from tests.toy_videos import GREY, TOY, colour, unit, write_colours
from tests.video_files import BLUE, GREEN, RED, flat, write_video

COLOURS = {"a.mp4": (RED, GREEN), "b.mp4": (BLUE,), "c.mp4": (GREY, RED, BLUE)}
KILLED_RUN = """
import os, signal, sys
from milsri_jax.pipeline.extraction import extract
from tests.toy_videos import TOY

videos, out, event, name, times = sys.argv[1:]
seen = []

def kill(kind, arguments):
    if kind == event and name in str(arguments):
        seen.append(kind)
        if len(seen) == int(times):
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
extract(videos, out, **TOY)
"""


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name, colours in COLOURS.items():
        write_colours(folder / name, *colours)
    return folder


@pytest.fixture
def videos(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "videos")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def run(videos, store):
    return lambda **options: extract(videos, store, **TOY | options)


def assert_holds(store, expected=COLOURS):
    data = ms.load(store)
    colours = [shade for own in expected.values() for shade in own]
    assert data.ids == tuple(expected)
    assert data.bags.lengths.tolist() == list(map(len, expected.values()))
    np.testing.assert_allclose(data.bags.features, unit(*colours), atol=0.02)
    shown = [np.mean(Image.open(io.BytesIO(jpeg)), (0, 1)) for jpeg in data.thumbnails]
    np.testing.assert_allclose(shown, colours, atol=6)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_store_holds_each_shots_features_times_and_picture(run, videos, store):
    assert run()[1:] == (3, 3, 0, {}, 0, 0, 6)
    assert_holds(store)
    data = ms.load(store)
    assert data.shot_frames.tolist() == [[0, 5], [5, 10], [0, 5], [0, 5], [5, 10], [10, 15]]
    np.testing.assert_allclose(data.shot_times, data.shot_frames / 25)
    assert data.video_files == [videos / name for name in COLOURS]
    assert Image.open(io.BytesIO(data.thumbnails[-1])).size == (160, 120)


def test_a_turned_video_has_an_upright_thumbnail(tmp_path, store):
    extract(write_video(tmp_path / "v.mov", flat(RED, 3), rotation=90), store, **TOY)
    assert Image.open(io.BytesIO(ms.load(store).thumbnails[0])).size == (120, 160)


@pytest.mark.parametrize(("pooling", "pooled"), [("mean", (115, 115, 30)), ("max", (200, 200, 30))])
def test_keyframes_are_pooled_and_then_normalised(run, store, pooling, pooled):
    run(max_seconds=0.4, keyframes=2, pooling=pooling)
    np.testing.assert_allclose(ms.load(store).bags.features[:1], unit(pooled), atol=0.02)


def test_zero_features_stay_zero_and_huge_ones_get_unit_length():
    assert streaming.pool(np.zeros((1, 2), np.float32), "mean").tolist() == [0, 0]
    huge = np.array([[3e37, 4e37]], np.float32)
    np.testing.assert_allclose(streaming.pool(huge, "mean"), [0.6, 0.8], rtol=1e-6)


@pytest.mark.parametrize("cores", [1, 8])
def test_batches_are_filled_across_videos(run, store, monkeypatch, cores):
    monkeypatch.setattr(streaming, "cores", lambda: cores)
    batches = []
    run(feature=lambda frames: batches.append(len(frames)) or colour(frames), keyframes=3)
    assert batches[1:] == [8, 8, 2]  # after the probe
    assert_holds(store)


def test_decoding_runs_ahead_of_the_network_but_not_far(tmp_path, store, monkeypatch):
    decoded, lead, ahead = [], [], threading.Event()

    def thumbnail(*_):
        decoded.append(None)
        if len(decoded) > 16:
            ahead.set()
        return b"jpeg"

    def network(frames):
        if decoded:  # not the probe
            assert ahead.wait(60)
            lead.append(len(decoded) - 8 * len(lead))
        return colour(frames)

    monkeypatch.setattr(streaming, "thumbnail", thumbnail)
    video = write_video(tmp_path / "long.mp4", flat(RED, 200))
    assert extract(video, store, **TOY | {"feature": network, "max_seconds": 0.04}).shots == 200
    assert max(lead) <= 8 + 32 + 1  # the batch, the queue, and one in the decoder's hand


def test_only_new_and_changed_videos_are_extracted_again(run, videos, store):
    run()
    pack = contents(next(store.glob("pack-*")))
    os.utime(videos / "a.mp4", (0, 0))
    assert run()[1:4] == (3, 0, 3)
    assert contents(next(store.glob("pack-*"))) == pack

    write_colours(videos / "b.mp4", GREEN, GREEN)
    write_colours(videos / "d.mp4", BLUE)
    (videos / "a.mp4").unlink()
    done = run()
    assert (done.extracted, done.reused, done.removed) == (2, 1, 1)
    assert_holds(store, {"b.mp4": (GREEN, GREEN), "c.mp4": COLOURS["c.mp4"], "d.mp4": (BLUE,)})
    assert len(contents(store).keys() - {store / ".lock"}) == 4


def test_a_change_that_keeps_the_size_and_the_date_is_seen(tmp_path, store):
    video = tmp_path / "v.avi"
    for shade in (RED, BLUE):
        write_video(video, flat(shade, 5), codec="rawvideo")
        os.utime(video, (0, 0))
        extract(video, store, **TOY)
        assert_holds(store, {"v.avi": (shade,)})


def test_loaded_data_outlives_an_update_of_its_store(run, videos, store):
    run()
    data = ms.load(store)
    before = np.array(data.bags.features), list(data.thumbnails)
    (videos / "a.mp4").unlink()
    run()
    np.testing.assert_equal((np.asarray(data.bags.features), list(data.thumbnails)), before)


def test_a_moved_folder_is_followed_and_another_is_refused(run, videos, store, tmp_path):
    run()
    moved = shutil.copytree(videos, tmp_path / "moved")
    assert extract(moved, store, **TOY).extracted == 0
    assert ms.load(store).video_files[0] == moved / "a.mp4"

    before = contents(store)
    write_colours(videos / "a.mp4", BLUE)
    for other in (videos, moved / "b.mp4"):
        with pytest.raises(ValueError, match=r"holds other videos, from \S+moved, such as 'a.mp4'"):
            extract(other, store, **TOY)
    assert contents(store) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_seconds": 1}, "max_seconds 0.2, not 1.0"),
        ({"shots": "adaptive"}, "shots fixed, not adaptive"),
        ({"keyframes": 2}, "keyframes 1, not 2"),
        ({"pooling": "max"}, "pooling mean, not max"),
        ({"size": (4, 4)}, r"size \[8, 8\], not \[4, 4\]"),
        ({"feature": lambda frames: frames.max((1, 2))}, r"feature colour\(\), not <lambda>"),
    ],
)
def test_a_store_refuses_other_settings(run, store, change, message):
    run()
    before = contents(store)
    with pytest.raises(ValueError, match=message):
        run(**change)
    assert contents(store) == before


def test_an_edited_function_is_told_from_a_rounding_error(run):
    def scaled(by):
        return custom_backbone(lambda frames: colour(frames) * by, "mine", (8, 8))

    run(feature=scaled([1, 1, 1]), size=None)
    assert run(feature=scaled([1, 1, 1.001]), size=None).reused == 3
    with pytest.raises(ValueError, match="another function called 'mine'"):
        run(feature=scaled([1, 1, 2]), size=None)


@pytest.mark.parametrize("name", ["thesis.txt", "store.json", "parts/mine.txt"])
def test_a_folder_that_is_not_ours_is_left_alone(run, store, name):
    (store / name).parent.mkdir(parents=True)
    (store / name).write_text("{}")
    with pytest.raises(ValueError, match="left as it is"):
        run()
    assert contents(store) == {store / name: b"{}"}


def test_a_newer_format_is_neither_read_nor_replaced(run, store):
    run()
    index = json.loads((store / "store.json").read_text())
    (store / "store.json").write_text(json.dumps(index | {"format_version": 2}))
    for action in (run, lambda: ms.load(store)):
        with pytest.raises(ValueError, match="has format 2, and this release reads up to 1"):
            action()


@pytest.mark.parametrize("name", ["features.npy", "shots.npy", "thumbnails.bin"])
@pytest.mark.parametrize("damage", [os.remove, lambda f: os.truncate(f, f.stat().st_size - 1)])
def test_a_damaged_store_is_refused_and_then_mended(run, store, name, damage):
    run()
    damage(next(store.glob(f"pack-*/{name}")))
    with pytest.raises(ValueError, match="it is damaged"):
        ms.load(store)
    assert run().extracted == 3
    assert_holds(store)


@pytest.mark.parametrize("numbers", [(1, 2), (1, 0)])
def test_a_store_is_read_only_once_every_shard_is_in(run, store, numbers):
    first = run(shard=(numbers[0], 2))
    assert (first.extracted, first.waiting) == (2, 1)
    with pytest.raises(ValueError, match="not finished"):
        ms.load(store)
    last = run(shard=(numbers[1], 2))
    assert (last.extracted, last.waiting) == (1, 0)
    assert_holds(store)


def test_shards_from_separate_disks_are_joined_by_copying(run, videos, store, tmp_path):
    run(shard=(1, 2))
    elsewhere = shutil.copytree(videos, tmp_path / "elsewhere")
    extract(elsewhere, tmp_path / "second", shard=(2, 2), **TOY)
    extract(elsewhere, tmp_path / "unlike", shard=(1, 2), **TOY | {"max_seconds": 9})
    for other in ("unlike", "second"):
        shutil.copytree(tmp_path / other, store, dirs_exist_ok=True)
    assert run().extracted == 0
    assert_holds(store)


def test_a_part_that_was_cut_short_is_extracted_again(run, store):
    run(shard=(2, 2))
    [part] = store.glob("parts/*")
    os.truncate(part, part.stat().st_size - 20)
    assert run().extracted == 3
    assert_holds(store)


def test_runs_may_write_at_once(run, store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda shard: run(shard=shard), [(1, 1), (1, 1), (1, 2), (2, 2)]))
    assert_holds(store)
    assert len(list(store.glob("pack-*"))) == 1


@pytest.mark.parametrize(
    ("event", "name", "times", "left"),
    [
        ("os.rename", ".part", 2, 2),
        pytest.param("os.rename", "store.json", 1, 3, marks=pytest.mark.slow),
        pytest.param("open", "thumbnails.bin", 1, 0, marks=pytest.mark.slow),
        pytest.param("os.rename", "store.json", 2, 0, marks=pytest.mark.slow),
    ],
)
def test_a_killed_run_is_not_read_and_resumes(run, videos, store, event, name, times, left):
    command = [sys.executable, "-c", KILLED_RUN, videos, store, event, name, str(times)]
    killed = subprocess.run(command, check=False, cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(ValueError, match=r"not finished|no feature store"):
        ms.load(store)
    assert run().extracted == left
    assert_holds(store)
    assert len(contents(store).keys() - {store / ".lock"}) == 4


@pytest.mark.parametrize(("limit", "left"), [(300, 3), (30_000, 1), (40_000, 0)])
def test_a_full_disk_stops_the_run_and_keeps_what_was_done(run, store, limit, left):
    resource = pytest.importorskip("resource")

    def wide(frames):  # 12,000 bytes a shot
        return np.tile(colour(frames), 1000)

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OSError, match=f"File too large: '{store}'"):
            run(feature=wide)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not [*store.glob("pack-*"), *store.rglob(".draft-*")]
    done = run(feature=wide)
    assert (done.failed, done.shots) == ({}, 6)
    assert done.extracted in (left, 3 if left else 0)  # with many cores, any video may end first


def test_a_faulty_backbone_stops_the_run_and_its_threads(run):
    with pytest.raises(ValueError, match="finite"):
        run(feature=lambda frames: colour(frames) * (1 if len(frames) == 1 else np.nan))
    for thread in threading.enumerate():
        if thread.name == "milsri decoder":
            thread.join(60)
            assert not thread.is_alive()


def test_faulty_files_are_named_and_the_rest_goes_on(run, videos, store):
    (videos / "0 empty.mp4").touch()
    (videos / "b text.avi").write_text("no video")
    (videos / "b link.mp4").symlink_to("absent.mp4")
    video_files.write_audio_only(videos / "b sound.m4a")
    video_files.write_truncated(videos / "b truncated.mkv")
    video_files.write_damaged(videos / "z damaged.mp4")
    causes = {
        "0 empty.mp4": "it is empty",
        "b link.mp4": "does not exist",
        "b sound.m4a": "sound but no video",
        "b text.avi": "is no video",
        "b truncated.mkv": "truncated",
        "z damaged.mp4": "damaged",
    }
    failed = run().failed
    assert list(failed) == list(causes)
    assert [name for name, cause in causes.items() if cause not in failed[name]] == []
    with pytest.warns(UserWarning, match="could not be read. 0 empty.mp4: it is empty"):
        assert_holds(store)

    write_colours(videos / "absent.mp4", RED)
    again = run()
    assert (again.extracted, list(again.failed)) == (2, [n for n in causes if "link" not in n])


def test_odd_videos_and_odd_names_work(tmp_path, store):
    folder = tmp_path / "odd"
    names = ["-rf.mp4", "100%d.mp4", "a #1 b.MP4", "x/same.mp4", "y/same.mp4"]
    for name in names:
        write_colours(tmp_path / "next.mp4", GREEN)
        os.renames(tmp_path / "next.mp4", folder / name)
    write_video(folder / "z one frame.mp4", flat(RED, 1))
    video_files.write_size_change(folder / "zz.ts", flat(RED, 5), flat(BLUE, 5, (96, 96)))
    assert not extract(folder, store, **TOY).failed
    expected = dict.fromkeys(names, (GREEN,)) | {"z one frame.mp4": (RED,), "zz.ts": (RED, BLUE)}
    with pytest.warns(UserWarning, match="'-rf.mp4' lies in none"):
        assert_holds(store, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_becomes_text(videos, run, store):
    (videos / "c.mp4").rename(videos / os.fsdecode(b"caf\xe9.mp4"))
    run()
    data = ms.load(store)
    assert (data.ids[-1], data.video_files[-1].exists()) == ("caf\\xe9.mp4", True)


def test_copies_of_a_video_are_one_group(run, videos, store):
    shutil.copy(videos / "a.mp4", videos / "d.mp4")
    run()
    assert ms.load(store).groups.tolist() == ["a.mp4", "b.mp4", "c.mp4", "a.mp4"]


def test_a_scene_list_is_part_of_its_video(videos, store, tmp_path):
    def scenes(*starts):
        rows = "".join(f"{number},{start}\n" for number, start in enumerate(starts, 1))
        (tmp_path / "c-Scenes.csv").write_text(f"Scene Number,Start Time (seconds)\n{rows}")
        return extract(videos, store, feature=colour, scene_lists=tmp_path)

    done = scenes(0, 0.4)
    assert (done.shots, list(done.failed)) == (2, ["a.mp4", "b.mp4"])
    assert "a-Scenes.csv" in done.failed["a.mp4"]
    assert scenes(0, 0.2, 0.4).shots == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": (3, 2)}, "no shard 3/2"),
        ({"shard": (0, 0)}, "no shard 0/0"),
        ({"pooling": "median"}, "pooling must be mean or max"),
        ({"feature": "alexnet", "size": None}, "feature is 'alexnet'"),
        ({"feature": "vgg16"}, "size applies only to a plain function"),
        ({"weights": "."}, "weights applies only to"),
        ({"scene_lists": "."}, "scene_lists are for shots='csv'"),
        ({"keyframe": 2}, "no option 'keyframe'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, store, options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)
    assert not store.exists()


def test_an_emptied_folder_does_not_empty_the_store(run, videos, store):
    run()
    for video in videos.iterdir():
        video.unlink()
    with pytest.raises(ValueError, match="holds no videos"):
        run()
    assert_holds(store)
