"""Reads packed NumPy arrays: an `.npz`, or a folder of `.npy` files, which is memory-mapped."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import Bags
from milsri_jax.core.features import aligned_empty
from milsri_jax.data import memory
from milsri_jax.data.array_files import DAMAGE
from milsri_jax.data.dataset import Dataset

_OPTIONAL = (
    "labels",
    "ids",
    "events",
    "use",
    "groups",
    "split",
    "shot_coords",
    "shot_times",
    "shot_labels",
    "feature_names",
)
_SMALL = ("lengths", "shot_truth", *_OPTIONAL)
NAMES = ("features", *_SMALL)
_READ_BYTES = 2**24


def is_packed(path: Path) -> bool:
    """Whether it is meant to be many videos' arrays, and not a file of one video's."""
    if path.is_dir():
        return (path / "features.npy").exists() or (path / "lengths.npy").exists()
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
    except DAMAGE:  # which reading it will report
        return True
    return len(names - {"coords"}) != 1


def read_npz(path: Path) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            _require_arrays(members)
            with archive.open(members["features"]) as file:
                features = _read_aligned(file, archive.getinfo(members["features"]).file_size)
            small = {n: _read_small(n, archive.open(members[n])) for n in _SMALL if n in members}
    except DAMAGE as error:
        raise ValueError(f"it is damaged, or not an .npz file ({error}).") from None
    return _dataset(features, small)


def read_folder(path: Path) -> Dataset:
    files = {file.stem: file for file in path.glob("*.npy")}
    _require_arrays(files)
    small = {name: _read_small(name, files[name].open("rb")) for name in _SMALL if name in files}
    try:
        features = np.lib.format.open_memmap(files["features"], "r")
    except (ValueError, *DAMAGE) as error:
        raise ValueError(f"`features` is damaged, or not a plain array ({error}).") from None
    return _dataset(features, small)


def arrays_of(data: Dataset, features: bool = True) -> dict[str, np.ndarray]:
    """What `np.savez` needs to write a file that `read_npz` reads back."""
    optional = {name: getattr(data, name) for name in _OPTIONAL}
    arrays = {
        "features": data.bags.features if features else None,
        "lengths": data.bags.lengths,
    } | optional
    return {name: np.asarray(array) for name, array in arrays.items() if array is not None}


def shot_labels_from_events(shown_event: np.ndarray, events: int) -> np.ndarray:
    """[R] of the event that each shot shows, or -1 for none -> [R, E]."""
    return (shown_event[:, None] == np.arange(events)).astype(np.int8)


def _require_arrays(found: Mapping[str, Any]) -> None:
    if not {"features", "lengths"} <= set(found):
        raise ValueError(
            "it needs the NumPy arrays `features` [shots, dim] and `lengths` [videos], but holds "
            f"{', '.join(sorted(found)[:8]) or 'none'}."
        )


def _read_small(name: str, file: IO[bytes]) -> np.ndarray:
    try:
        with file:
            array = np.atleast_1d(np.lib.format.read_array(file, allow_pickle=False))
    except (ValueError, *DAMAGE) as error:
        if "pickle" in str(error):
            raise ValueError(f"`{name}` is pickled. Save it as numbers, or as `str`.") from None
        raise ValueError(f"`{name}` is damaged ({error}).") from None
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array


def _read_aligned(file: IO[bytes], size: int) -> np.ndarray:
    """Like `np.load`, but into a buffer that JAX will share, so that it is held only once."""
    old = np.lib.format.read_magic(file) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    )
    shape, fortran_order, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("`features` is pickled. Save one numeric array of all the shots.")
    if np.prod(shape, dtype=float) * dtype.itemsize != size - file.tell():
        raise EOFError(f"`features` does not hold the {shape} values that it declares")
    memory.require(size)
    array = aligned_empty(shape[::-1] if fortran_order else shape, dtype)
    buffer = array.reshape(-1).view(np.uint8)
    for start in range(0, len(buffer), _READ_BYTES):
        buffer[start : start + _READ_BYTES] = np.frombuffer(file.read(_READ_BYTES), np.uint8)
    return array.T if fortran_order else array


def _dataset(features: np.ndarray, arrays: dict[str, Any]) -> Dataset:
    if features.dtype == "V2":  # how NumPy's format stores bfloat16
        features = features.view(jnp.bfloat16)
    lengths, ids = arrays.pop("lengths"), arrays.get("ids")
    names = list(ids) if ids is not None and ids.shape == lengths.shape else None
    shown_event = arrays.pop("shot_truth", None)
    data = Dataset(Bags.from_packed(features, lengths, names=names), **arrays)
    if shown_event is None:
        return data
    checks.shape("shot_truth", shown_event, features.shape[:1])
    checks.finite("shot_truth", shown_event)
    return data.replace(shot_labels=shot_labels_from_events(shown_event, len(data.events)))
