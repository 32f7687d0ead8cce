import subprocess
import sys

import av
import numpy as np
import pandas as pd
import pytest

from experiments.video import shot_quality
from experiments.video.splicing import Excerpt, Interval, fight_clip_sources, splice
from tests import video_files as files


def levels(path):
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(format="rgb24").mean() for frame in container.decode()])


def test_spliced_clips_keep_their_speed_and_lie_where_they_are_said_to(tmp_path):
    slow = files.write_video(tmp_path / "a.mp4", files.flat(50, 4), rate=10)
    fast = files.write_video(tmp_path / "b.mp4", files.flat(200, 50, (32, 32)), rate=50)
    truth = splice([slow, Excerpt(fast, 10, 40)], tmp_path / "c.mp4", size=files.SIZE)
    assert truth == [(0, 10, 0, 0.4, "cut", 0), (10, 25, 0.4, 1, "cut", 0)]
    np.testing.assert_allclose(levels(tmp_path / "c.mp4"), [50] * 10 + [200] * 15, atol=3)


def test_a_dissolve_is_divided_where_the_new_clip_takes_over(tmp_path):
    clips = [files.write_video(tmp_path / f"{n}.mp4", files.flat(n, 60)) for n in (50, 200)]
    _, second = splice(clips, tmp_path / "c.mp4", size=files.SIZE, dissolves=1)
    shown = levels(tmp_path / "c.mp4")
    assert second.end_frame == len(shown) == 120 - second.blend_frames < 120
    assert abs(np.argmax(shown > 125) - second.start_frame) <= 1


def test_a_transition_is_credited_once():
    joins = [(0, "cut", 0), (20, "cut", 0), (50, "dissolve", 10), (80, "cut", 0)]
    truth = [Interval(start, 0, 0, 0, kind, blend) for start, kind, blend in joins]
    assert shot_quality.tally([22, 44, 55, 83], truth) == {
        **{"found": 4, "true": 3, "right": 2},
        **{"cuts": 2, "cuts_found": 1, "dissolves": 1, "dissolves_found": 1},
    }


def test_tuning_and_test_share_no_source_video(shared_data):
    source_of = fight_clip_sources(shared_data)
    tuning, test = (
        {
            source_of.get(c.path, c.path)
            for clips in shot_quality.sources(shared_data, split)
            for c in clips
        }
        for split in ("tuning", "test")
    )
    assert not tuning & test
    assert len(tuning | test) == 22 + 2  # of 23 sources, two list the same clip; and two films


@pytest.mark.slow
def test_single_takes_of_surveillance_stay_whole(shared_data):
    clips = fight_clip_sources(shared_data)
    split = {clip.stem for clip in clips if shot_quality.our_boundaries(clip)}
    assert split <= {"fi075"}  # a known error: a man lunges past the lens


def table(script, shared_data, folder, *flags):
    pytest.importorskip("scenedetect")
    command = [sys.executable, "-m", f"experiments.video.{script}", *flags]
    subprocess.run([*command, f"--data={shared_data}", f"--out={folder}"], check=True)
    return pd.read_csv(next(folder.glob("*.csv")))


@pytest.mark.slow
def test_f1_is_no_lower_than_pyscenedetects(shared_data, tmp_path):
    f1 = table("shot_quality", shared_data, tmp_path, "--videos=1").groupby("detector")["f1"].mean()
    assert f1["milsri"] >= f1["PySceneDetect"] > 0.5


@pytest.mark.slow
def test_the_speed_script_writes_its_table(shared_data, tmp_path):
    speeds = table("shot_speed", shared_data, tmp_path, "--clips=1", "--repeats=1")
    assert speeds["height"].tolist() == [360] * 5 + [1080] * 5
