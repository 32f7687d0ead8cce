"""Finds a safetensors file, and reads its tensors with no spare copy."""

import hashlib
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors

from milsri_jax import extras
from milsri_jax.core.features import aligned_empty

FILE = "model.safetensors"
_CHUNK = 1 << 20  # values


class Release(NamedTuple):
    """Published weights."""

    repository: str
    revision: str  # a commit: features never change under a model, and a cached file needs no hub
    fingerprint: str


def download(release: Release) -> Path:
    hub = extras.require("huggingface_hub")
    try:
        return Path(hub.hf_hub_download(release.repository, FILE, revision=release.revision))
    except Exception as error:  # its kind depends on the client's version and its HTTP library
        cause = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise ValueError(
            f"Could not get {release.repository} from the Hugging Face hub ({cause}). "
            f"Check the network, or name a folder that holds its {FILE} as the weights."
        ) from error


def find(weights: str | os.PathLike[str], release: Release) -> Path:
    path = Path(weights).expanduser()
    file = path / FILE if path.is_dir() else path
    if not file.is_file():
        raise ValueError(
            f"{file} is missing. The weights are a folder with the {FILE} of {release.repository}."
        )
    return file


class WeightsFile:
    """Checks each tensor as it is read, and keeps a fingerprint of them all."""

    def __init__(self, path: Path, release: Release):
        self._path = path
        self._release = release
        self._digest = hashlib.sha256()

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()[:16]

    def read(self, name: str, *shape: int) -> np.ndarray:
        """A float32 tensor, aligned so that JAX takes it over on a CPU."""
        tensor = aligned_empty(shape)
        rows = max(1, _CHUNK // math.prod(shape[1:]))
        for start in range(0, len(tensor), rows):
            stop = min(start + rows, len(tensor))
            chunk = tensor[start:stop]
            chunk[:] = self._rows(name, shape, slice(start, stop))
            if not np.isfinite(chunk).all():
                raise self._error(f"{name} is not finite")
            self._digest.update(chunk.data)
        return tensor

    def _rows(self, name: str, shape: tuple[int, ...], rows: slice) -> np.ndarray:
        try:
            # Opened for each chunk, as the pages of a mapped file stay resident until it closes.
            with safetensors.safe_open(self._path, "numpy") as file:
                stored = file.get_slice(name)
                found = stored.get_dtype(), tuple(stored.get_shape())
                if found not in (("F32", shape), ("F16", shape)):
                    raise self._error(f"{name} is {found[0]} {found[1]}, not F32 {shape}")
                return stored[rows]
        except (safetensors.SafetensorError, OSError) as error:
            raise self._error(str(error)) from error

    def _error(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._path} is damaged, or is not the {FILE} of {self._release.repository} "
            f"({cause}). Download it again."
        )
