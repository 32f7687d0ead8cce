"""A pack: the shots of all a store's videos, in three files that never change once written."""

import mmap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from milsri_jax.data.files import flush
from milsri_jax.data.store_parts import FEATURE, SHOT, Row, thumbnail_bytes

_FILES = ("shots.npy", "features.npy", "thumbnails.bin")  # in the order of a `Row`


class Pack:
    """Maps the files into memory, and reads only the shots' times.

    Raises:
      OSError, ValueError: If a file is missing or cut short.
    """

    def __init__(self, folder: Path) -> None:
        self._paths = [folder / name for name in _FILES]
        self.shots, self.features = (np.lib.format.open_memmap(p, "r") for p in self._paths[:2])
        if self.shots.dtype != SHOT or self.features.shape[:-1] != self.shots.shape:
            raise ValueError("its features and its shots do not belong together")
        self._offsets = np.r_[0, self.shots["thumbnail_bytes"].cumsum()]
        self.thumbnails = Thumbnails(self._paths[2], self._offsets)

    def rows(self, first: int, count: int) -> Iterator[Row]:
        # Read, not mapped, so that copying a pack does not count it all as this process's memory.
        shots, features, thumbnails = self._paths
        width = self.features.strides[0]
        with shots.open("rb") as a, features.open("rb") as b, thumbnails.open("rb") as c:
            a.seek(self.shots.offset + first * SHOT.itemsize)
            b.seek(self.features.offset + first * width)
            c.seek(self._offsets[first])
            for _ in range(count):
                shot = a.read(SHOT.itemsize)
                yield Row(shot, b.read(width), c.read(thumbnail_bytes(shot)))


class Thumbnails(Sequence[bytes]):
    """JPEG files that lie end to end, each read when it is indexed."""

    def __init__(self, path: Path, offsets: np.ndarray) -> None:
        with path.open("rb") as file:  # the map outlives a later run that replaces the pack
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(self._bytes) != offsets[-1]:
            raise ValueError(f"{path.name} has the wrong length")
        self._offsets = offsets

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[each] for each in row]
        return self._bytes[self._offsets[row] : self._offsets[row + 1]]


def write_pack(folder: Path, rows: Iterable[Row], count: int, dim: int) -> None:
    folder.mkdir()
    shots, features, thumbnails = paths = [folder / name for name in _FILES]
    with shots.open("wb") as a, features.open("wb") as b, thumbnails.open("wb") as c:
        _write_header(a, SHOT, (count,))
        _write_header(b, FEATURE, (count, dim))
        for row in rows:
            for file, content in zip((a, b, c), row, strict=True):
                file.write(content)
    for path in paths:
        flush(path)


def _write_header(file: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> None:
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
