"""Brings a feature store up to date with a folder of videos. Any number of runs may, at once.

A run lists the videos in `store.json`, and saves a part for each that it extracts. The run that
finds none missing packs them. Every named file is made under the lock and put in place in one step,
so whoever holds the lock may clear what a killed run left.
"""

import hashlib
import itertools
import json
import re
import shutil
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock

from milsri_jax.data import encoder_file, store_parts
from milsri_jax.data.extraction_settings import Extraction, require_same
from milsri_jax.data.feature_store import FORMAT, is_store, video_id
from milsri_jax.data.files import DRAFT_PREFIX
from milsri_jax.data.storage import LOCK
from milsri_jax.data.store_pack import Pack, write_pack
from milsri_jax.data.store_parts import PartWriter, Record

_PARTS = "parts"
_PART = re.compile(r"[0-9a-f]{64}\.part")
_PACK = re.compile(r"pack-[0-9a-f]{32}")


class StoreWriter:
    """One run's access to a store.

    Args:
      folder: The store.
      extraction: The settings of this run.
      inputs: For a video's path within its folder, the files that its features are made from.
    """

    def __init__(
        self, folder: Path, extraction: Extraction, inputs: Callable[[str], Sequence[Path]]
    ) -> None:
        self._folder, self._extraction, self._inputs = folder, extraction, inputs

    def begin(
        self, source: Path, root: Path, files: list[str], encoder: encoder_file.Arrays | None
    ) -> tuple[dict[str, Record], int]:
        """Makes `files`, found under `root` for `source`, the videos that the store is to hold.

        Returns:
          What is known about each, and how many videos the store no longer holds.
        """
        FORMAT.claim(self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._locked():
            index = self._index()
            videos = self._current(index, {file: self._stamp(file) for file in files})
            if index.get("source") != str(source):
                self._require_same_videos(index, videos)
            if encoder:
                encoder_file.write(self._folder, encoder)
            removed = len(index["videos"].keys() - videos.keys())
            self._commit(index | {"source": str(source), "folder": str(root)}, videos)
        return videos, removed

    def new_part(self) -> PartWriter:
        return PartWriter(self._folder / _PARTS)

    def save_part(self, file: str, part: PartWriter, record: Record) -> None:
        with self._locked():
            part.save(self._part(file), record)

    def finish(self) -> dict[str, Record]:
        """Packs the store unless videos are missing. Returns what is known about each."""
        with self._locked():
            index = self._index()  # a run that began later may have listed other videos
            videos = self._current(index, {f: own["stamp"] for f, own in index["videos"].items()})
            self._commit(index, videos)
        return videos

    def _locked(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self._folder / LOCK)

    def _index(self) -> dict[str, Any]:
        if not is_store(self._folder):
            return FORMAT.header | {"extraction": self._extraction, "pack": None, "videos": {}}
        index = FORMAT.manifest(self._folder)
        if not {"extraction", "pack", "videos"} <= index.keys():
            raise ValueError(f"{FORMAT.manifest_path(self._folder)} is damaged.")
        advice = "Use its settings, or choose another folder."
        require_same(self._extraction, index["extraction"], f"The store {self._folder}", advice)
        self._extraction = index["extraction"]
        return index

    def _current(self, index: dict[str, Any], stamps: dict[str, Any]) -> dict[str, Record]:
        """Each video's record, from its part or from the pack; only its stamp if it has none."""
        intact, videos = self._pack(index) is not None, {}
        for file, stamp in stamps.items():
            listed = index["videos"].get(file, {})
            packed = listed if ("row" in listed and intact) or "error" in listed else None
            known = [own for own in (store_parts.read_record(self._part(file)), packed) if own]
            known.sort(key=lambda own: ("row" not in own, "error" in own))
            fresh = [own for own in known if own["stamp"] == stamp]
            if known and not fresh and (digest := self.digest(file)):  # touched, moved or copied?
                fresh = [own for own in known if own["sha256"] == digest]
            videos[file] = (fresh[0] if fresh else {}) | {"stamp": stamp}
        return videos

    def _require_same_videos(self, index: dict[str, Any], videos: dict[str, Record]) -> None:
        """A folder may have moved, but a mistyped one must not cost the store its features."""
        for file, own in index["videos"].items():
            held = "row" in own or "shots" in (store_parts.read_record(self._part(file)) or {})
            if held and "shots" not in videos.get(file, {}):
                raise ValueError(
                    f"The store {self._folder} holds other videos, from {index['source']}, such as "
                    f"{video_id(file)!r}. It was left as it is; choose another folder."
                )

    def _commit(self, index: dict[str, Any], videos: dict[str, Record]) -> None:
        complete = not any(map(is_waiting, videos.values()))
        self._tidy()  # first, as a killed run's leftovers may be what fills the disk
        try:
            index = index | (self._packed(index, videos) if complete else {"videos": videos})
            FORMAT.write_manifest(self._folder, index | {"complete": complete})
            (self._folder / _PARTS).mkdir(exist_ok=True)
        finally:
            self._tidy()
        for part in (self._folder / _PARTS).iterdir() if complete else ():
            if _PART.fullmatch(part.name):
                part.unlink()

    def _packed(self, index: dict[str, Any], videos: dict[str, Record]) -> dict[str, Any]:
        """The index's `pack` and `videos`, after writing a new pack if the old one will not do."""
        good = {file: own for file, own in videos.items() if "shots" in own}
        *starts, count = itertools.accumulate((own["shots"] for own in good.values()), initial=0)
        old, name = self._pack(index), f"pack-{uuid.uuid4().hex}" if good else None
        if old and len(old.shots) == count and [own.get("row") for own in good.values()] == starts:
            name = index["pack"]
        elif name:
            rows = itertools.chain.from_iterable(
                old.rows(own["row"], own["shots"])
                if old and "row" in own
                else store_parts.read_rows(self._part(file), own)
                for file, own in good.items()
            )
            write_pack(self._folder / name, rows, count, _common_dim(good))
        placed = {f: own | {"row": row} for (f, own), row in zip(good.items(), starts, strict=True)}
        return {"pack": name, "videos": videos | placed}

    def _tidy(self) -> None:
        """Removes drafts, and every pack but the current one."""
        current = FORMAT.manifest(self._folder)["pack"] if is_store(self._folder) else None
        for entry in self._folder.iterdir():
            if _PACK.fullmatch(entry.name) and entry.name != current:
                shutil.rmtree(entry, ignore_errors=True)
        for folder in (self._folder, self._folder / _PARTS):
            for draft in folder.glob(f"{DRAFT_PREFIX}*"):
                draft.unlink()

    def _pack(self, index: dict[str, Any]) -> Pack | None:
        """None also for a damaged one, whose videos are then extracted again."""
        try:
            return Pack(self._folder / index["pack"]) if index["pack"] else None
        except (FileNotFoundError, ValueError):
            return None

    def _part(self, file: str) -> Path:
        # Named after the settings too, so that copying stores together cannot mix them.
        key = json.dumps([self._extraction, file], sort_keys=True)
        return self._folder / _PARTS / f"{hashlib.sha256(key.encode()).hexdigest()}.part"

    def _stamp(self, file: str) -> str | None:
        """While this stays the same, so does the content, which then need not be read."""
        try:
            stats = [path.stat() for path in self._inputs(file)]
        except OSError:
            return None
        return " ".join(f"{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for s in stats)

    def digest(self, file: str, of: Callable[[Path], str] | None = None) -> str | None:
        """Of the video's content, or None if that cannot be read. `of` may cache `digest_of`."""
        digests = list(map(of or digest_of, self._inputs(file)))
        return " ".join(digests) if all(digests) else None


def digest_of(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        if not path.is_file():  # reading a pipe would never end
            return ""
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except OSError:
        return ""


def is_waiting(record: Record) -> bool:
    """Whether no run has tried this version of the video yet."""
    return "shots" not in record and "error" not in record


def _common_dim(videos: dict[str, Record]) -> int:
    dims = {own["dim"] for own in videos.values()}
    if len(dims) > 1:
        raise ValueError(f"The backbone gave both {min(dims)} and {max(dims)} features per frame.")
    return dims.pop()
