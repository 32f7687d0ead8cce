"""Finds the videos in a folder, and reads its subfolders as classes."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from milsri_jax.data import labels, splits
from milsri_jax.data.cells import plain
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.video_names import AUDIO_SUFFIXES, VIDEO_SUFFIXES

_UCF_NORMAL = re.compile("normal[_-]videos")


def holds_videos(path: Path) -> bool:
    if path.is_dir():
        return any(_videos(path))
    return path.suffix.lower() in VIDEO_SUFFIXES + AUDIO_SUFFIXES


def list_videos(path: Path) -> tuple[Path, list[str]]:
    """The videos in or at `path`: their folder, and their sorted paths within it."""
    path.stat()  # a missing folder is reported as such
    if not path.is_dir():
        return path.parent, [path.name]
    files = sorted(file.relative_to(path).as_posix() for file in _videos(path))
    if not files:
        raise ValueError(f"{path} holds no videos ({', '.join(VIDEO_SUFFIXES[:5])}, ...).")
    return path, files


def split_by_subfolder(ids: Sequence[str]) -> np.ndarray | None:
    """Each video's part, if the top subfolders are named like `train` and `test`."""
    tops = [video.partition("/")[0] if "/" in video else "" for video in ids]
    return splits.read(tops) if all(map(splits.part_of, tops)) else None


def trainable(ids: Sequence[str]) -> list[bool]:
    split = split_by_subfolder(ids)
    return [True] * len(ids) if split is None else (split == "train").tolist()


def label_by_subfolder(data: Dataset, positive: str | None) -> Dataset:
    """Each top subfolder is a class, whatever lies deeper. `positive` may name any of them.

    Under subfolders for a split, the classes are one level down.
    """
    paths: Sequence[str] = data.ids
    if data.split is not None:
        paths = [video.partition("/")[2] for video in paths]
    if loose := [video for video in paths if "/" not in video]:
        if len(loose) < len(paths):
            warnings.warn(
                f"Subfolders are not read as classes, because {loose[0]!r} lies in none.",
                stacklevel=2,
            )
        return data
    folders = [plain(video.partition("/")[0]) for video in paths]
    keys = [labels.spelling(folder) for folder in folders]
    if positive is not None and (wanted := labels.spelling(positive)) in keys:
        values, events = np.array(keys) == wanted, [positive]
    elif len(set(keys)) == 1 and data.extraction is None:  # such as CLAM's `h5_files`
        return data
    else:
        keys = ["normal" if _UCF_NORMAL.search(key) else key for key in keys]
        tagged = [{key: folder} for key, folder in zip(keys, folders, strict=True)]
        try:
            values, events = labels.from_tags(tagged, data.ids)
        except ValueError as error:
            raise ValueError(f"its subfolders are read as classes, and {error}") from None
    return data.replace(labels=values, events=events, use=None)


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, but not in circles. Hidden files and folders are passed over."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith((".", "@eaDir"))]
    yield from (Path(entry) for entry in entries if not entry.is_dir())
    for entry in filter(os.DirEntry.is_dir, entries):
        yield from files_under(Path(entry), above | {real})


def _videos(folder: Path) -> Iterator[Path]:
    """Sound in a video's place is passed on, to be named as a failure. A sound track is not."""
    stems, sounds = set(), []
    for file in files_under(folder):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            stems.add(file.with_suffix(""))
            yield file
        elif file.suffix.lower() in AUDIO_SUFFIXES:
            sounds.append(file)
    yield from (file for file in sounds if file.with_suffix("") not in stems)
