import errno

import pandas as pd
import pytest

from milsri_jax.data import cells, files


def test_a_failed_write_names_the_file_and_leaves_it_alone(tmp_path):
    path = tmp_path / "ranked.csv"
    path.write_text("old")

    def fill_the_disk():
        with files.replacing(path) as draft:
            draft.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"No space.*ranked\.csv"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "ranked.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with files.replacing(link) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_names_are_written_as_text_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "-abc", "@x", "+1", "'=1+1", "'plain", "007", 'a,"b"']
    files.write_csv(pd.DataFrame({"video": pd.Categorical(names), "score": -1}), tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert not written.video.str.match(r"[=+\-@]").any()
    assert written.video.map(cells.unescape).tolist() == names
    assert set(written.score) == {"-1"}
