"""Finished parts of a job on disk, so that a run that was killed need not repeat them."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax import __version__
from milsri_jax.core.rows import compute_dtype
from milsri_jax.core.scores import products
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.files import replacing
from milsri_jax.methods.search import Choice
from milsri_jax.methods.settings import Settings


def sketch(data: Dataset) -> np.ndarray:
    """One random projection, which stands for the features at the speed of reading them."""
    x = data.bags.features
    probe = np.random.default_rng(0).normal(size=(1, x.shape[1]))
    return np.asarray(products(x, probe.astype(compute_dtype(x))))


class Journal:
    """Each entry is named after all that decided it, so other data or settings never match."""

    def __init__(self, folder: Any, data: Dataset, folds: np.ndarray, *protocol: Any) -> None:
        self._folder = None if folder is None else Path(folder)
        self._job = hashlib.sha256(repr((__version__, protocol)).encode())
        if self._folder:
            for array in (sketch(data), data.bags.valid, data.bags.spans, folds):
                self._job.update(np.asarray(array).tobytes())

    def load(self, *key: Any) -> dict[str, np.ndarray] | None:
        if not (place := self.place(*key)):
            return None
        try:
            with np.load(place.with_suffix(".npz")) as entry:
                return dict(entry)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, arrays: dict[str, Any], *key: Any) -> None:
        if place := self.place(*key):
            with replacing(place.with_suffix(".npz")) as draft:
                np.savez(draft, **arrays)

    def place(self, *key: Any) -> Path | None:
        """A path for the part of the job that `key` describes, if anything is kept."""
        if self._folder is None:
            return None
        digest = self._job.copy()
        digest.update(repr(key).encode())
        return self._folder / digest.hexdigest()

    def get(self, labels: np.ndarray, candidates: list[Settings]) -> Choice | None:
        if (entry := self.load(labels.tobytes(), candidates)) is None:
            return None
        settings = Settings(**json.loads(str(entry["settings"])))
        return Choice(settings, entry["scores"], entry["pair_merits"])

    def put(self, labels: np.ndarray, candidates: list[Settings], choice: Choice) -> None:
        entry = choice._asdict() | {"settings": json.dumps(vars(choice.settings))}
        self.save(entry, labels.tobytes(), candidates)
