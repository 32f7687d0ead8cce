"""A versioned folder of arrays that a failed or killed save cannot damage.

`<kind>.json` names the Orbax checkpoint that is current. A save writes a new checkpoint beside the
old one, replaces that file in one step, and only then removes the old checkpoint.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from milsri_jax.data.files import DRAFT_PREFIX, flush, replacing

LOCK = ".lock"
ENCODER = "milsri_encoder.npz"
_RESUME = ".resume"
_CHECKPOINT = re.compile(r"arrays-[0-9a-f]{32}.*")


@dataclasses.dataclass(frozen=True)
class Format:
    """One kind of folder, at the format version that this release writes."""

    kind: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"milsri_jax {self.kind}", "format_version": self.version}

    def manifest_path(self, folder: Path) -> Path:
        return folder / f"{self.kind}.json"

    def manifest(self, folder: Path) -> dict[str, Any]:
        path = self.manifest_path(folder)
        if not path.is_file():
            raise ValueError(f"{folder} is not a milsri {self.kind}: it has no {path.name}.")
        try:
            manifest = json.loads(path.read_bytes())
            ours = manifest["format"] == self.header["format"]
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

    def write_manifest(self, folder: Path, manifest: dict[str, Any]) -> None:
        with replacing(self.manifest_path(folder)) as draft, draft.open("w") as file:
            json.dump(manifest, file, indent=1)

    def claim(self, folder: Path) -> None:
        """Raises unless `folder` is absent, empty, or already holds this kind."""
        if not folder.exists():
            return
        if folder.is_dir() and all(map(_is_scratch, folder.iterdir())):
            return
        try:
            self.manifest(folder)
        except ValueError as error:
            raise ValueError(f"{error} It was left as it is; choose another folder.") from None


class Store(Format):
    """A folder whose arrays are an Orbax checkpoint."""

    @contextlib.contextmanager
    def resuming(self, folder: Path) -> Iterator[Path]:
        """Where a job keeps its progress until it has saved. A second job there waits its turn."""
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with _locked(folder):
                yield folder / _RESUME
                shutil.rmtree(folder / _RESUME, ignore_errors=True)
        except ValueError:
            if is_new and [entry.name for entry in folder.iterdir()] in ([], [LOCK]):
                shutil.rmtree(folder)
            raise

    def save(
        self,
        folder: Path,
        content: dict[str, Any],
        arrays: Mapping[str, np.ndarray],
        companions: Mapping[str, Callable[[Path], None]],
    ) -> None:
        """Stores JSON `content` and `arrays`. Each companion writes a file for people to read."""
        self.claim(folder)
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        name = f"arrays-{uuid.uuid4().hex}"
        manifest = self.header | {
            "content": content,
            "checkpoint": name,
            "arrays": {key: [a.dtype.name, a.shape] for key, a in arrays.items()},
        }
        with _locked(folder):
            try:
                manifest["files"] = _write_checkpoint(folder / name, arrays)
                manifest["sha256"] = _digest(folder, manifest)
                with contextlib.ExitStack() as drafts:  # all are written before any is in place
                    for file_name, write in companions.items():
                        write(drafts.enter_context(replacing(folder / file_name)))
                    self.write_manifest(folder, manifest)
            except (OSError, ValueError) as error:  # TensorStore reports a full disk as the latter
                raise OSError(
                    f"Cannot save the {self.kind} in {folder}: {_cause(error)}."
                ) from error
            finally:
                self._tidy(folder)

    def load(self, folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        manifest = self.manifest(folder)
        try:
            return self._load(folder, manifest)
        except ValueError:
            if self.manifest(folder) == manifest:
                raise
            return self.load(folder)  # a save replaced it just now

    def _load(
        self, folder: Path, manifest: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        try:  # before Orbax sees the files, as its failed reads print tracebacks
            intact = _digest(folder, manifest) == manifest["sha256"]
        except (FileNotFoundError, KeyError, TypeError):
            intact = False
        if not intact:
            raise ValueError(f"The {self.kind} in {folder} is damaged: it fails its checksum.")
        import orbax.checkpoint as ocp

        try:
            # NumPy targets restore on any set of devices.
            target = {
                key: np.empty(shape, kind) for key, (kind, shape) in manifest["arrays"].items()
            }
            with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
                arrays = checkpointer.restore(folder.resolve() / manifest["checkpoint"], target)
        except Exception as error:  # Orbax and TensorStore raise many kinds
            raise ValueError(f"Cannot read the {self.kind} in {folder}: {_cause(error)}") from error
        return manifest["content"], arrays

    def _tidy(self, folder: Path) -> None:
        """Removes drafts, and every checkpoint but the current one."""
        saved = self.manifest_path(folder).exists()
        current = self.manifest(folder).get("checkpoint") if saved else None
        for entry in folder.iterdir():
            if _CHECKPOINT.fullmatch(entry.name) and entry.name != current:
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name.startswith(DRAFT_PREFIX):
                entry.unlink()


def _locked(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.resolve() / LOCK, is_singleton=True)


def prefixed(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays whose names have this prefix, under the rest of their names."""
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _write_checkpoint(path: Path, arrays: Mapping[str, np.ndarray]) -> list[str]:
    """Returns the files that were written."""
    import orbax.checkpoint as ocp  # slow to import, and most commands never need it

    with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
        checkpointer.save(path, dict(arrays))
    for marker in path.glob("commit_success.txt"):  # it would tell others where it was written
        marker.write_bytes(b"")
    written = sorted(filter(Path.is_file, path.rglob("*")))
    for file in written:
        flush(file)
    return [file.relative_to(path).as_posix() for file in written]


def _cause(error: Exception) -> str:
    """The system's own words, without TensorStore's account of its internals."""
    code = re.search(r"(?:Errno |OS error |os_error_code=')(\d+)", str(error))
    return os.strerror(int(code[1])) if code else str(error)


def _is_scratch(entry: Path) -> bool:
    name = entry.name
    early = LOCK, _RESUME, ENCODER  # these may come before the manifest
    return name in early or name.startswith(DRAFT_PREFIX) or bool(_CHECKPOINT.match(name))


def _digest(folder: Path, manifest: dict[str, Any]) -> str:
    described = [manifest["content"], manifest["arrays"]]
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for name in manifest["files"]:
        digest.update((folder / manifest["checkpoint"] / name).read_bytes())
    return digest.hexdigest()
