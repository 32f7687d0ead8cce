"""Matches the names that people give videos, with or without folder and extension, to their ids."""

import itertools
import operator
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from milsri_jax.data.cells import plain

VIDEO_SUFFIXES = (
    *(".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg", ".m2v", ".wmv", ".asf"),
    *(".flv", ".f4v", ".ts", ".mts", ".m2ts", ".vob", ".3gp", ".3g2", ".ogv", ".mxf", ".dv"),
    *(".rm", ".rmvb", ".divx", ".qt", ".dav", ".y4m", ".nut", ".gif", ".mjpeg", ".mjpg"),
    *(".h264", ".264", ".h265", ".265", ".hevc"),
)
AUDIO_SUFFIXES = (".mp3", ".m4a", ".wav", ".aac", ".flac", ".ogg", ".opus", ".wma", ".mka")
STREAMS = ("rgb", "flow", "vggish", "i3d", "c3d", "r21d", "s3d", "clip", "resnet", "timm", "raft")

_FEATURE_SUFFIXES = (
    *(".npy", ".npz", ".h5", ".hdf5", ".hdf", ".safetensors", ".txt", ".csv", ".tsv"),
    *(".pt", ".pth", ".pkl", ".svs", ".ndpi", ".mrxs", ".tif", ".tiff"),  # what they were made from
)
_STREAM = "|".join(STREAMS)
_FEATURE_NAME = re.compile(rf"(.*?[^/])(?:__?({_STREAM}))?(?:__(\d))?", re.IGNORECASE | re.DOTALL)


class FeatureName(NamedTuple):
    video: str
    stream: str
    crop: str


def split_feature_name(name: str) -> FeatureName:
    """Of a file of features, without its extension. A top folder may name the stream too.

    Example:
      >>> split_feature_name("Bad.Boys__#00-26_label_A__7"), split_feature_name("a/b_flow")[:2]
      (FeatureName(video='Bad.Boys__#00-26_label_A', stream='', crop='7'), ('a/b', 'flow'))
    """
    found = _FEATURE_NAME.fullmatch(name)
    video, stream, crop = found.groups("") if found else (name, "", "")
    top, _, rest = video.partition("/")
    if rest and top.casefold() in STREAMS[:3]:
        video, stream = rest, top
    return FeatureName(video, stream.casefold(), crop)


class _Name(NamedTuple):
    parts: tuple[str, ...]  # the stem, then the folders from the innermost
    suffix: str


def stem(name: str) -> str:
    """What all names of one video have in common.

    Example:
      >>> stem("Fights\\\\Bad.Boys #1.MP4")
      'bad.boys #1'
    """
    return _split(_of_video(name), keep_case=False).parts[0]


def match(
    ids: Sequence[str], names: Iterable[str], files: Sequence[Path] | None = None
) -> list[list[int]]:
    """For each id, the positions of the `names` that mean it.

    A name may have fewer or more folders than the id, and either may lack the extension. The
    closest fit wins. `files`, the paths of the first videos, tell apart longer names such as
    `train/1.mp4` and `test/1.mp4`. Letter case counts only where it tells two videos apart. A video
    that no name fits takes those of its files of features, such as `a_i3d.npy` or `a__0.npy`.

    Raises:
      ValueError: If a video's best name fits another equally, or two different names fit it.

    Example:
      >>> match(["fight/a.mp4", "calm/a.mp4", "calm/b.avi"], ["b", "x/calm/a.mp4", "fight/a", "c"])
      [[2], [1], [0]]
    """
    names = list(names)
    found = _match(ids, names, files)
    if not all(found):  # either side may be named after a file of features
        spare = sorted(set(range(len(names))).difference(*found))
        again = _match([*map(_of_video, ids)], [_of_video(names[n]) for n in spare], files)
        found = [own or [spare[n] for n in more] for own, more in zip(found, again, strict=True)]
    return found


def _of_video(name: str) -> str:
    base, suffix = os.path.splitext(name.strip())
    return split_feature_name(base if suffix.lower() in _FEATURE_SUFFIXES else name).video


def _match(ids: Sequence[str], names: list[str], files: Sequence[Path] | None) -> list[list[int]]:
    keep_case = len({plain(video).casefold() for video in ids}) < len(ids)
    videos = [_split(video, keep_case) for video in ids]
    paths = [_split(str(file), keep_case).parts for file in files or ()]
    paths += [video.parts for video in videos[len(paths) :]]
    by_stem: dict[str, list[int]] = {}
    for number, video in enumerate(videos):
        by_stem.setdefault(video.parts[0], []).append(number)
    positions: dict[str, list[int]] = {}
    for position, text in enumerate(names):
        positions.setdefault(text, []).append(position)

    claims: list[dict[str, tuple[int, ...]]] = [{} for _ in ids]
    tied: dict[str, list[int]] = {}
    for text in positions:
        name = _split(text, keep_case)
        fits = {
            number: _fit(name, videos[number], paths[number], plain(text) == plain(ids[number]))
            for number in by_stem.get(name.parts[0], ())
        }
        tied[text] = _best({number: fit for number, fit in fits.items() if fit})
        for number in tied[text]:
            claims[number][text] = fits[number][:2]  # `a` is as much its name as `a.mp4` is

    found = []
    for video_id, own in zip(ids, map(_best, claims), strict=True):
        for text in own:
            if len(tied[text]) > 1:
                one, other = (repr(ids[number]) for number in tied[text][:2])
                raise ValueError(
                    f"{text!r} may mean {one} or {other}. Give its folder and its extension."
                )
            if _split(text, keep_case).parts != _split(own[0], keep_case).parts:
                raise ValueError(
                    f"both {own[0]!r} and {text!r} may mean the video {video_id!r}. Keep one."
                )
        found.append(sorted(position for text in own for position in positions[text]))
    return found


def _split(text: str, keep_case: bool) -> _Name:
    text = plain(text) if keep_case else plain(text).casefold()
    *folders, last = text.replace("\\", "/").split("/")
    base, suffix = os.path.splitext(last)
    if suffix.lower() not in VIDEO_SUFFIXES + AUDIO_SUFFIXES:
        base, suffix = last, ""
    return _Name((base, *(part for part in reversed(folders) if part not in ("", "."))), suffix)


def _fit(name: _Name, video: _Name, path: tuple[str, ...], same: bool) -> tuple[int, ...]:
    """How well the name fits: more is better, and nothing if it cannot mean this video."""
    if name.suffix and video.suffix and name.suffix != video.suffix:
        return ()
    if any(a != b for a, b in zip(name.parts, video.parts, strict=False)):
        return ()
    shared = sum(itertools.accumulate(map(operator.eq, name.parts, path), operator.and_))
    return name.parts == video.parts, max(shared, min(len(name.parts), len(video.parts))), same


def _best(fits: dict) -> list:
    top = max(fits.values(), default=None)
    return [key for key, fit in fits.items() if fit == top]
