import pytest

from milsri_jax.video.shots import ShotSettings, find_shots
from tests import video_files as files

CSV = ShotSettings("csv")
HEADER = (
    "Scene Number,Start Frame,Start Timecode,Start Time (seconds),End Frame,End Timecode,"
    "End Time (seconds),Length (frames),Length (timecode),Length (seconds)\n"
)
THREE_SCENES = HEADER + (
    "1,1,00:00:00.000,0.000,7,00:00:00.233,0.233,7,00:00:00.233,0.233\n"
    "2,8,00:00:00.233,0.233,8,00:00:00.267,0.267,1,00:00:00.033,0.033\n"
    "3,9,00:00:00.267,0.267,30,00:00:01.000,1.000,22,00:00:00.733,0.733\n"
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return files.write_scenes(tmp_path_factory.mktemp("listed") / "a.mp4", [15, 15], rate=30)


def frames(video, folder, text, settings=CSV):
    (folder / "a.csv").write_text(text, encoding="utf-8")
    return [shot[:2] for shot in find_shots(video, settings, folder / "a.csv")]


@pytest.mark.parametrize(
    "text",
    [
        THREE_SCENES,
        "Timecode List:,00:00:00.233,00:00:00.267\n" + THREE_SCENES,
        "\ufeff" + THREE_SCENES.replace("\n", "\r\n") + ",,,\n",
        THREE_SCENES.replace(",", ";").replace(".", ","),
    ],
)
def test_the_list_decides_and_not_the_pictures(video, tmp_path, text):
    assert frames(video, tmp_path, text) == [(0, 7), (7, 8), (8, 30)]


def test_long_scenes_are_split(video, tmp_path):
    found = frames(video, tmp_path, THREE_SCENES, ShotSettings("csv", 0.5))
    assert found == [(0, 7), (7, 8), (8, 23), (23, 30)]


def test_a_list_without_scenes_means_no_cuts(video, tmp_path):
    assert frames(video, tmp_path, "Timecode List:\n" + HEADER) == [(0, 30)]


def test_nominal_frame_numbers_do_not_mislead(shared_data, tmp_path):
    video = shared_data / "video_shots/pyscenedetect/goldeneye-vfr-drop3.mp4"
    text = "Start Frame,Start Time (seconds)\n1,0.000\n91,3.754\n211,8.759\n"
    assert frames(video, tmp_path, text) == [(0, 60), (60, 140), (140, 160)]


def test_listed_times_count_from_the_first_frame(shared_data, tmp_path):
    video = shared_data / "video_shots/pyscenedetect/delayed_start.mp4"
    assert frames(video, tmp_path, "Start Time (seconds)\n0\n0.4\n") == [(0, 10), (10, 24)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no column"),
        ("start,end\n0,1\n", "has no column"),
        (HEADER + "1,1\n", "on line 2"),
        (HEADER + "1,1,,nan\n", "on line 2.*'nan'"),
        (HEADER + "1,1,,0.5\n2,2,,0.2\n", "line 3 starts no later"),
        (HEADER + "1,1,,0\n2,2,,9\n", "another video"),
    ],
)
def test_a_bad_list_is_refused(video, tmp_path, text, complaint):
    with pytest.raises(ValueError, match=rf"a\.csv .*{complaint}"):
        frames(video, tmp_path, text)


@pytest.mark.parametrize(("settings", "scene_list"), [(CSV, None), (ShotSettings(), "a.csv")])
def test_the_setting_and_the_list_go_together(video, settings, scene_list):
    with pytest.raises(ValueError, match="go together"):
        next(find_shots(video, settings, scene_list))
