"""A training run's state in Orbax checkpoints, so that the same call resumes after a kill."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from milsri_jax.data.storage import Store

_STORE = Store("checkpoint", version=1)
_SAVE_SECONDS = 10.0  # the work that a kill may lose
_WORK_PER_SAVE = 10  # large networks are saved less often, so that saving stays a small cost


class Checkpoints:
    """Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._saved_at, self._cost = folder, time.monotonic(), 0.0

    def restore(self, like: Callable[[Any], Any]) -> tuple[Any, Any] | None:
        """The note and the state. `like` gives the state's structure from the note."""
        if self._folder is None:
            return None
        try:
            note, arrays = _STORE.load(self._folder)
        except (ValueError, FileNotFoundError):  # there is none, or it is damaged
            shutil.rmtree(self._folder, ignore_errors=True)
            return None
        leaves = [arrays[str(i)] for i in range(len(arrays))]
        return note, jax.tree.unflatten(jax.tree.structure(like(note)), leaves)

    def save_if_due(self, note: dict[str, Any], state: Any, last: bool) -> None:
        jax.block_until_ready(state)
        patience = _SAVE_SECONDS / 5 if last else max(_SAVE_SECONDS, _WORK_PER_SAVE * self._cost)
        if self._folder and (start := time.monotonic()) - self._saved_at >= patience:
            arrays = {str(i): np.asarray(leaf) for i, leaf in enumerate(jax.tree.leaves(state))}
            _STORE.save(self._folder, note, arrays, {})
            self._saved_at = time.monotonic()
            self._cost = self._saved_at - start
