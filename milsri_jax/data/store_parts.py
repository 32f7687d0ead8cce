"""A part: one video's shots in a file of their own, until the store packs them.

Each shot is a `SHOT`, its features and its thumbnail. A JSON record and its length end the file,
so a part is written in one pass, and one that was cut short is never taken for whole.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.data.files import replacing

FEATURE = np.dtype("<f4")
SHOT = np.dtype(
    [
        ("start_frame", "<i8"),
        ("end_frame", "<i8"),
        ("start", "<f8"),
        ("end", "<f8"),
        ("thumbnail_bytes", "<i8"),
    ]
)
_LENGTH_BYTES = 8

Record = dict[str, Any]  # what is known about one video; docs/videos.md lists the keys


class Row(NamedTuple):
    """One shot, as it is stored."""

    shot: bytes
    features: bytes
    thumbnail: bytes


class PartWriter:
    """Collects shots in a file without a name, of which a kill leaves nothing."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._counts = {"shots": 0, "dim": 0}

    def add(self, shot: tuple[Any, ...], features: np.ndarray, thumbnail: bytes) -> None:
        described = np.array((*shot, len(thumbnail)), SHOT).tobytes()
        self._file.writelines(Row(described, features.astype(FEATURE).tobytes(), thumbnail))
        self._counts = {"shots": self._counts["shots"] + 1, "dim": len(features)}

    def save(self, path: Path, record: Record) -> None:
        """A `record` with an `error` is saved without the shots that came before it."""
        if "error" in record:
            self._file.seek(0)
            self._file.truncate()
        text = json.dumps(record if "error" in record else record | self._counts).encode()
        self._file.write(text + len(text).to_bytes(_LENGTH_BYTES, "little"))
        self._file.seek(0)
        with replacing(path) as draft, draft.open("wb") as copy:
            shutil.copyfileobj(self._file, copy)

    def close(self) -> None:
        self._file.close()


def read_record(path: Path) -> Record | None:
    """None if the part is absent or incomplete."""
    try:
        with path.open("rb") as file:
            end = file.seek(0, os.SEEK_END) - _LENGTH_BYTES
            file.seek(max(end, 0))
            length = int.from_bytes(file.read(), "little")
            if length > end:
                return None
            file.seek(end - length)
            record = json.loads(file.read(length))
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) else None


def read_rows(path: Path, record: Record) -> Iterator[Row]:
    with path.open("rb") as file:
        for _ in range(record["shots"]):
            shot = file.read(SHOT.itemsize)
            features = file.read(record["dim"] * FEATURE.itemsize)
            yield Row(shot, features, file.read(thumbnail_bytes(shot)))


def thumbnail_bytes(shot: bytes) -> int:
    return int(np.frombuffer(shot, SHOT)["thumbnail_bytes"][0])
