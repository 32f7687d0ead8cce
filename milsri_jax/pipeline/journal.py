"""Finished searches on disk, so that a run that was killed need not repeat them."""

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


class Journal:
    """Each entry is named after all that decided it, so other data or settings never match."""

    def __init__(self, folder: Any, data: Dataset, folds: np.ndarray, *protocol: Any) -> None:
        self._folder = None if folder is None else Path(folder)
        self._job = hashlib.sha256(repr((__version__, protocol)).encode())
        if self._folder:
            bags = data.bags
            # One random projection stands for the features, at the speed of reading them.
            probe = np.random.default_rng(0).normal(size=(1, bags.dim))
            sketch = products(bags.features, probe.astype(compute_dtype(bags.features)))
            for array in (sketch, bags.valid, bags.spans, folds):
                self._job.update(np.asarray(array).tobytes())

    def get(self, labels: np.ndarray, candidates: list[Settings]) -> Choice | None:
        if not self._folder:
            return None
        try:
            with np.load(self._folder / self._name(labels, candidates)) as entry:
                settings = Settings(**json.loads(str(entry["settings"])))
                return Choice(settings, entry["scores"], entry["pair_merits"])
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def put(self, labels: np.ndarray, candidates: list[Settings], choice: Choice) -> None:
        if self._folder:
            with replacing(self._folder / self._name(labels, candidates)) as draft:
                named = json.dumps(vars(choice.settings))
                np.savez(
                    draft, settings=named, scores=choice.scores, pair_merits=choice.pair_merits
                )

    def subfolder(self, *run: Any) -> Path | None:
        """A place for the checkpoints of the run that the arguments describe."""
        return self._folder and self._folder / self._digest(*run)

    def _name(self, labels: np.ndarray, candidates: list[Settings]) -> str:
        return f"{self._digest(labels.tobytes(), candidates)}.npz"

    def _digest(self, *parts: Any) -> str:
        digest = self._job.copy()
        digest.update(repr(parts).encode())
        return digest.hexdigest()
