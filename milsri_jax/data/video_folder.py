"""Finds the videos in a folder, and reads its subfolders as classes."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from milsri_jax.data import labels
from milsri_jax.data.cells import plain
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.video_names import AUDIO_SUFFIXES, VIDEO_SUFFIXES


def holds_videos(path: Path) -> bool:
    if path.is_dir():
        return any(_walk(path, frozenset()))
    return path.suffix.lower() in VIDEO_SUFFIXES + AUDIO_SUFFIXES


def list_videos(path: Path) -> tuple[Path, list[str]]:
    """The videos in or at `path`: their folder, and their sorted paths within it."""
    path.stat()  # a missing folder is reported as such
    if not path.is_dir():
        return path.parent, [path.name]
    files = sorted(file.relative_to(path).as_posix() for file in _walk(path, frozenset()))
    if not files:
        raise ValueError(f"{path} holds no videos ({', '.join(VIDEO_SUFFIXES[:5])}, ...).")
    return path, files


def label_by_subfolder(data: Dataset, positive: str | None) -> Dataset:
    """Each top subfolder is a class, whatever lies deeper. `positive` may name any of them."""
    if loose := [video for video in data.ids if "/" not in video]:
        if len(loose) < len(data.ids):
            warnings.warn(
                f"Subfolders are not read as classes, because {loose[0]!r} lies in none.",
                stacklevel=2,
            )
        return data
    folders = [plain(video.partition("/")[0]) for video in data.ids]
    keys = [labels.spelling(folder) for folder in folders]
    if positive is not None and (wanted := labels.spelling(positive)) in keys:
        values, events = np.array(keys) == wanted, [positive]
    else:
        tagged = [{key: folder} for key, folder in zip(keys, folders, strict=True)]
        try:
            values, events = labels.from_tags(tagged, data.ids)
        except ValueError as error:
            raise ValueError(f"its subfolders are read as classes, and {error}") from None
    return data.replace(labels=values, events=events, use=None)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follows links, but not in circles. Hidden files and folders are passed over."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith((".", "@eaDir"))]
    files = [Path(entry) for entry in entries if not entry.is_dir()]
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    yield from videos
    # Sound in a video's place is passed on, to be named as a failure. A sound track is not.
    stems = {video.stem for video in videos}
    yield from (f for f in files if f.suffix.lower() in AUDIO_SUFFIXES and f.stem not in stems)
    for entry in filter(os.DirEntry.is_dir, entries):
        yield from _walk(Path(entry), above | {real})
