"""Reads a feature store: the shots, features and thumbnails of a folder of videos.

`store.json` lists every video and names the current pack. docs/videos.md gives the format, which
every later release must read.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.data import encoder_file
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.storage import Format
from milsri_jax.data.store_pack import Pack
from milsri_jax.data.store_parts import Record

FORMAT = Format("store", version=1)


def is_store(path: Path) -> bool:
    return FORMAT.manifest_path(path).is_file()


def read(folder: Path) -> Dataset:
    """Its videos, without labels. Only a complete store is read."""
    try:
        return _dataset(folder, *_open(folder))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"its store.json is damaged ({error!r}).") from None


def video_id(file: str) -> str:
    """A video's path within its folder, as text even if its bytes are not UTF-8."""
    return os.fsencode(file).decode("utf-8", "backslashreplace")


def failures(videos: dict[str, Record]) -> dict[str, str]:
    return {video_id(file): own["error"] for file, own in videos.items() if "error" in own}


def _open(folder: Path) -> tuple[dict[str, Any], Pack]:
    index = FORMAT.manifest(folder)
    if not index["complete"]:
        raise ValueError(
            "its extraction is not finished: it was stopped, or a shard has yet to end. Run "
            "`milsri extract` again with the same flags; it does only what is missing."
        )
    if index["pack"] is None:
        reasons = [f"{video}: {why}" for video, why in failures(index["videos"]).items()]
        more = f" And {len(reasons) - 5} more." if len(reasons) > 5 else ""
        raise ValueError(f"no video could be read. {' '.join(reasons[:5])}{more}")
    try:
        return index, Pack(folder / index["pack"])
    except (FileNotFoundError, ValueError) as error:
        if FORMAT.manifest(folder) != index:  # a run replaced the pack just now
            return _open(folder)
        raise ValueError(f"it is damaged ({error}). Run `milsri extract` again.") from None


def _dataset(folder: Path, index: dict[str, Any], pack: Pack) -> Dataset:
    videos = {file: own for file, own in index["videos"].items() if "error" not in own}
    videos = dict(sorted(videos.items(), key=lambda item: item[1]["row"]))
    ids = list(map(video_id, videos))
    first_copy: dict[str, str] = {}
    shots, source = pack.shots, folder.resolve() / index["folder"]
    fingerprint = index["extraction"].get("encoder")
    encoder = encoder_file.read(folder, fingerprint) if fingerprint else None
    seen = set(encoder_file.videos_of(encoder)) if encoder else set()
    return Dataset(
        Bags.from_packed(pack.features, [own["shots"] for own in videos.values()], names=ids),
        ids=ids,
        # Copies of one file stay in one fold, or validation would score what it was trained on.
        groups=[first_copy.setdefault(v["sha256"], video_id(f)) for f, v in videos.items()],
        shot_times=np.c_[shots["start"], shots["end"]],
        shot_frames=np.c_[shots["start_frame"], shots["end_frame"]],
        extraction=index["extraction"],
        thumbnails=pack.thumbnails,
        video_files=[source / file for file in videos],
        failed=failures(index["videos"]),
        encoder=encoder,
        seen_by_encoder=[own["sha256"].split()[0] in seen for own in videos.values()],
    )
