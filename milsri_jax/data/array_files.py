"""One video's features from a file of its own: NumPy, HDF5, safetensors or text."""

import itertools
import re
import shlex
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from milsri_jax import extras
from milsri_jax.data import columns, headers, memory, tables
from milsri_jax.data.cells import is_number
from milsri_jax.data.errors import Refused

HDF5 = (".h5", ".hdf5", ".hdf")
BINARY = (".npy", ".npz", ".safetensors", *HDF5)
TEXT = (".txt", ".csv", ".tsv")
PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, tokenize.TokenError)

_SAMPLE_BYTES = 2000
_LEAST_NUMBERS = 0.75  # of the cells of a text file of features
_FEATURE_KEYS = ("features", "feature", "feats", "feat", "embeddings", "embedding")


class Stored(NamedTuple):
    features: np.ndarray  # of any shape
    coords: np.ndarray | None = None
    widths: tuple[int, ...] = ()  # of the streams that were joined


def read(path: Path) -> Stored | None:
    """None for a file that holds something other than features, such as a table of labels."""
    suffix = path.suffix.lower()
    if suffix in PICKLES:
        raise pickle_refusal(path)
    if not path.stat().st_size:
        raise ValueError("it is empty.")
    if suffix in TEXT:
        return _text(path)
    reader = {".npy": _npy, ".npz": _npz, ".safetensors": _safetensors}.get(suffix, _hdf5)
    try:
        return reader(path)
    except Refused:
        raise
    except (ValueError, OSError, *DAMAGE) as error:
        if "Object arrays" in str(error) or "pickled" in str(error):
            raise pickle_refusal(path) from None
        raise ValueError(f"it is damaged, or not a {suffix} file ({error}).") from None


def is_bare_matrix(path: Path) -> bool:
    """Whether a text file is all measurements, so that no column could name a bag."""
    table = tables.sniff(path)
    if not all(is_number(cell) for row in table.sample for cell in row if cell):
        return False
    rows = [[float(cell.replace(",", ".") or 0) for cell in row] for row in table.sample]
    whole = [own for own in zip(*rows, strict=False) if not np.modf(own)[0].any()]
    # A column of zeros is an unused feature, unless the rows that we have not seen may differ.
    unseen = len(rows) + len(table.preamble) >= tables.SAMPLE_LINES // 2
    return not any(map(any, whole)) and not (unseen and 0 in rows[0][:2])


def pickle_refusal(path: Path) -> Refused:
    module, loaded = {
        ".pt": ("torch", "torch.load(f, 'cpu', weights_only=True).detach().float()"),
        ".joblib": ("joblib", "joblib.load(f)"),
        ".npy": ("", "numpy.load(f, allow_pickle=True).tolist()"),
        ".npz": ("", "[*numpy.load(f, allow_pickle=True).values()][0].tolist()"),
    }.get(path.suffix.lower().replace(".pth", ".pt"), ("pickle", "pickle.load(open(f, 'rb'))"))
    code = f"import {module and module + ', '}numpy, os, sys; _, f, to = sys.argv; "
    code += (
        f"os.makedirs(os.path.dirname(to), exist_ok=True); numpy.save(to, numpy.float32({loaded}))"
    )
    files = shlex.join(map(str, (path, path.parent / "converted" / f"{path.stem}.npy")))
    return Refused(
        f"{path.name} is a pickle, which could run any code. If you trust it, convert it with: "
        f'python -c "{code}" {files}'
    )


def _npy(path: Path) -> Stored:
    memory.require(path.stat().st_size)
    with path.open("rb") as file:
        return Stored(np.lib.format.read_array(file, allow_pickle=False))


def _npz(path: Path) -> Stored | None:
    with zipfile.ZipFile(path) as archive:
        memory.require(sum(member.file_size for member in archive.infolist()))
    with np.load(path) as arrays:
        return _chosen(path, arrays, np.asarray)


def _safetensors(path: Path) -> Stored | None:
    memory.require(path.stat().st_size)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return _chosen(path, {key: key for key in file.keys()}, file.get_tensor)  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None


def _hdf5(path: Path) -> Stored | None:
    try:
        h5py = extras.require("h5py")
    except ValueError as error:
        raise Refused(error) from None

    def whole(dataset: Any) -> np.ndarray:
        if dataset.external or dataset.is_virtual:
            raise ValueError("its values lie in other files")
        memory.require(dataset.nbytes)
        return dataset[()]

    with h5py.File(path, "r") as file:
        found: dict[str, Any] = {}
        file.visititems(found.__setitem__)
        return _chosen(path, {k: v for k, v in found.items() if isinstance(v, h5py.Dataset)}, whole)


def _chosen(
    path: Path, arrays: Mapping[str, Any], load: Callable[[Any], np.ndarray]
) -> Stored | None:
    key_of = {key.casefold(): key for key in arrays}
    coords = key_of.pop("coords", None)
    named = [key_of[key] for key in _FEATURE_KEYS if key in key_of] or [*key_of.values()]
    if not named:  # the patches' places alone
        return None
    if named[0].casefold() not in _FEATURE_KEYS and len(named) > 1:
        raise Refused(
            f"{path.name} holds {', '.join(named[:8])}. Name one of them `features`, and keep a "
            "file for each video."
        )
    return Stored(load(arrays[named[0]]), load(arrays[coords]) if coords else None)


def _text(path: Path) -> Stored | None:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [re.findall(r"[^\s,;|]+", line) for line in file.readlines(_SAMPLE_BYTES)]
    numeric = [[*map(is_number, line[:100])] for line in lines]
    shares = [
        np.mean(line) for line in itertools.dropwhile(lambda line: not any(line), numeric) if line
    ]
    if not shares or np.mean(shares) < _LEAST_NUMBERS:
        return None
    table = tables.sniff(path)
    header, named = headers.detect(table.sample)
    names, decimal = headers.names(table, named), table.decimal_mark(header, ())
    frame = table.read(header, (), decimal).dropna(axis=1, how="all")
    kept = [c for c in frame if not columns.is_known(names[c])]
    return Stored(tables.numbers(frame, kept, names, decimal, ignorable=False))
