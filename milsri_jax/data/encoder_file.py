"""A store's codebook or mixtures, with the checksums of the videos that they were fitted on."""

import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from milsri_jax.data.files import replacing
from milsri_jax.data.storage import ENCODER

type Arrays = dict[str, np.ndarray]


def fingerprint(encoder: Arrays) -> str:
    content = b"".join(name.encode() + encoder[name].tobytes() for name in sorted(encoder))
    return hashlib.sha256(content).hexdigest()[:16]


def with_videos(encoder: Arrays, digests: Iterable[str]) -> Arrays:
    checksums = np.frombuffer(bytes.fromhex("".join(digests)), np.uint8)
    return encoder | {"videos": checksums.reshape(-1, 32)}


def videos_of(encoder: Arrays) -> list[str]:
    return [row.tobytes().hex() for row in encoder.get("videos", ())]


def write(folder: Path, encoder: Arrays) -> None:
    with replacing(folder / ENCODER) as draft:
        np.savez(draft, allow_pickle=False, **encoder)


def read(folder: Path, expected: str | None = None) -> Arrays:
    """Raises unless the file is whole and, if one is `expected`, has that fingerprint."""
    try:
        with np.load(folder / ENCODER) as file:
            encoder = dict(file)
        if expected in (None, fingerprint(encoder)):
            return encoder
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
        pass
    raise ValueError(
        f"{folder / ENCODER} is missing or damaged. Run `milsri extract` there with the `--model` "
        "that was trained on it, or extract into another folder."
    )
