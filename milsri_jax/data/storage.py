"""A versioned folder of arrays that a failed or killed save cannot damage.

`<kind>.json` names the Orbax checkpoint that is current. A save writes a new checkpoint beside the
old one, replaces that file in one step, and only then removes the old checkpoint.
"""

import contextlib
import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from milsri_jax.data.files import DRAFT_PREFIX, flush, replacing

_LOCK = ".lock"
_RESUME = ".resume"
_CHECKPOINT = re.compile(r"arrays-[0-9a-f]{32}.*")


class Store(NamedTuple):
    """One kind of folder, at the format version that this release writes."""

    kind: str
    version: int

    def claim(self, folder: Path) -> None:
        """Raises unless `folder` is absent, empty, or already holds this kind."""
        if not folder.exists():
            return
        if folder.is_dir() and all(map(_is_scratch, folder.iterdir())):
            return
        try:
            self._manifest(folder)
        except ValueError as error:
            raise ValueError(f"{error} It was left as it is; choose another folder.") from None

    def resume_folder(self, folder: Path) -> Path:
        """Where an unfinished job may keep its progress."""
        return folder / _RESUME

    def save(
        self,
        folder: Path,
        content: dict[str, Any],
        arrays: Mapping[str, np.ndarray],
        companions: Mapping[str, Callable[[Path], None]],
    ) -> None:
        """Stores JSON `content` and `arrays`. Each companion writes a file for people to read."""
        import orbax.checkpoint as ocp  # slow to import, and most commands never need it

        self.claim(folder)
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        name = f"arrays-{uuid.uuid4().hex}"
        manifest = {
            "format": f"milsri_jax {self.kind}",
            "format_version": self.version,
            "content": content,
            "checkpoint": name,
            "arrays": {key: [a.dtype.name, a.shape] for key, a in arrays.items()},
            "sha256": _digest(content, arrays),
        }
        with filelock.FileLock(folder / _LOCK):
            with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
                checkpointer.save(folder / name, dict(arrays))
            for file in filter(Path.is_file, (folder / name).rglob("*")):
                flush(file)
            with contextlib.ExitStack() as drafts:  # all are written before any is put in place
                for file_name, write in companions.items():
                    write(drafts.enter_context(replacing(folder / file_name)))
                with replacing(folder / f"{self.kind}.json") as draft:
                    draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            for entry in folder.iterdir():
                if _CHECKPOINT.fullmatch(entry.name) and entry.name != name:
                    shutil.rmtree(entry)
                elif entry.name.startswith(DRAFT_PREFIX):
                    entry.unlink()

    def load(self, folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        manifest = self._manifest(folder)
        import orbax.checkpoint as ocp

        try:
            # NumPy targets restore on any set of devices.
            target = {
                key: np.empty(shape, kind) for key, (kind, shape) in manifest["arrays"].items()
            }
            with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
                arrays = checkpointer.restore(folder.resolve() / manifest["checkpoint"], target)
            intact = _digest(manifest["content"], arrays) == manifest["sha256"]
        except Exception as error:  # Orbax and TensorStore raise many kinds for a broken folder
            raise ValueError(
                f"The {self.kind} in {folder} is damaged: it cannot be read."
            ) from error
        if not intact:
            raise ValueError(f"The {self.kind} in {folder} is damaged: it fails its checksum.")
        return manifest["content"], arrays

    def _manifest(self, folder: Path) -> dict[str, Any]:
        path = folder / f"{self.kind}.json"
        if not path.is_file():
            raise ValueError(f"{folder} is not a milsri {self.kind}: it has no {path.name}.")
        try:
            manifest = json.loads(path.read_bytes())
            ours = manifest["format"] == f"milsri_jax {self.kind}"
            newer = manifest["format_version"] > self.version
        except (ValueError, KeyError, TypeError):
            ours = False
        if not ours:
            raise ValueError(f"{path} is damaged, or is not a milsri {self.kind}.")
        if newer:
            raise ValueError(
                f"The {self.kind} in {folder} has format {manifest['format_version']}, and this "
                f"release reads up to {self.version}. Upgrade milsri_jax."
            )
        return manifest


def _is_scratch(entry: Path) -> bool:
    name = entry.name
    return (
        name in (_LOCK, _RESUME) or name.startswith(DRAFT_PREFIX) or bool(_CHECKPOINT.match(name))
    )


def _digest(content: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for key in sorted(arrays):
        digest.update(np.asarray(arrays[key]).tobytes())
    return digest.hexdigest()
