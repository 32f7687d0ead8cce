from pathlib import Path

import pytest

from milsri_jax.data.video_folder import list_videos
from milsri_jax.data.video_names import match


@pytest.mark.parametrize(
    "name",
    [
        "a.b",
        "A.B.MP4",
        "fight/a.b",
        "./fight/a.b.mp4",
        "videos/fight/a.b.mp4",
        "D:\\sets\\fight\\a.b.mp4",
    ],
)
def test_folder_and_extension_are_optional(name):
    assert match(["calm/a.mp4", "fight/a.b.mp4"], [name]) == [[], [0]]


@pytest.mark.parametrize("name", ["calm/a.mp4", "a.avi", "ght/a.mp4", "aa", "a.srt"])
def test_another_folder_or_extension_is_another_video(name):
    assert match(["fight/a.mp4"], [name]) == [[]]


@pytest.mark.parametrize(
    ("ids", "names", "expected"),
    [
        (["a.mp4", "x/a.mp4"], ["x/a", "a"], [[1], [0]]),
        (["a.mp4", "x/a.mp4"], ["a.mp4"], [[0], []]),
        (["x/a.mp4"], ["a.mp4", "x/a.mp4"], [[1]]),
        (["x/a.mp4", "y/a.mp4"], ["a", "x/a", "y/a"], [[1], [2]]),
        (["a.avi", "a.mp4"], ["a.mp4", "a.avi"], [[1], [0]]),
        (["a", "a.mp4"], ["a.mp4", "a"], [[1], [0]]),
        (["a"], ["a.mp4", "b", "a", "a.mp4"], [[0, 2, 3]]),
    ],
)
def test_the_closest_name_wins(ids, names, expected):
    assert match(ids, names) == expected


def test_a_videos_own_path_tells_longer_names_apart():
    names = ["train/1.mp4", "test/1.mp4"]
    assert match(["1.mp4"], names, [Path("/sets/test/1.mp4")]) == [[1]]
    with pytest.raises(ValueError, match=r"both 'train/1.mp4' and 'test/1.mp4' may mean"):
        match(["1.mp4"], names, [Path("/sets/other/1.mp4")])


@pytest.mark.parametrize("ids", [["x/a.mp4", "y/a.mp4"], ["a.avi", "a.mp4"]])
def test_a_name_that_fits_two_videos_is_refused_with_both(ids):
    with pytest.raises(ValueError, match=f"'a' may mean '{ids[0]}' or '{ids[1]}'"):
        match(ids, ["a"])


def test_a_folder_is_searched_through_links_and_past_what_is_no_video(tmp_path):
    for name in ["v/b.MOV", "v/b.wav", "v/c.wav", "v/._b.mp4", "v/.x/d.mp4", "v/e.csv", "w/a.avi"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "v/linked").symlink_to(tmp_path / "w")
    (tmp_path / "w/circle").symlink_to(tmp_path / "v")
    assert list_videos(tmp_path / "v")[1] == ["b.MOV", "c.wav", "linked/a.avi"]
