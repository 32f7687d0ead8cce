"""Reads the text and binary output of Wang and Schmid's trajectory program."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from milsri_jax.core.checks import one_of
from milsri_jax.data.errors import reading

STEPS = 15
FIELDS = 436
PARTS = {
    "shape": slice(10, 40),
    "hog": slice(40, 136),
    "hof": slice(136, 244),
    "mbh_x": slice(244, 340),
    "mbh_y": slice(340, 436),
}
# Binary files have no header, so the type of the frame and the number of fields must be stated.
LAYOUTS = ("text", "int32x436", "int32x466", "float32x436", "float32x466")

_WITH_POINTS = 466  # some builds put the points' coordinates before the shape
_TRACKS_AT_ONCE = 4096
_ADVICE = f"State its layout with --track_layout: {', '.join(LAYOUTS)}."


def read_tracks(
    path: str | os.PathLike[str], layout: str = "text"
) -> Generator[np.ndarray, None, None]:
    """Yields a file's tracks as float32 [N, 436], some thousands at a time."""
    one_of("layout", layout, LAYOUTS)
    path, done, last_frame = Path(path), 0, 0.0
    with reading(path):
        for tracks in _text(path) if layout == "text" else _binary(path, layout):
            if tracks.shape[1] not in (FIELDS, _WITH_POINTS):
                raise ValueError(f"its tracks have {tracks.shape[1]} values, not {FIELDS}.")
            tracks = np.c_[tracks[:, :10], tracks[:, 10 - FIELDS :]]
            frames, places = tracks[:, 0], tracks[:, 7:10]
            with np.errstate(invalid="ignore"):
                sound = np.isfinite(tracks).all(1) & ((places >= 0) & (places <= 1)).all(1)
                sound &= (frames % 1 == 0) & (frames < 2**24)
                sound &= np.diff(frames, prepend=last_frame) >= 0
            if not sound.all():
                raise ValueError(
                    f"track {done + sound.argmin() + 1} is cut short, out of order, or no track. "
                    + _ADVICE
                )
            done, last_frame = done + len(tracks), frames[-1]
            yield tracks


def _text(path: Path) -> Iterator[np.ndarray]:
    try:
        with pd.read_csv(
            path, sep=r"\s+", header=None, dtype=np.float32, chunksize=_TRACKS_AT_ONCE
        ) as chunks:
            yield from (chunk.to_numpy() for chunk in chunks)
    except pd.errors.EmptyDataError:
        return
    except ValueError as error:
        raise ValueError(f"it is not lines of numbers ({str(error).strip()}). {_ADVICE}") from None


def _binary(path: Path, layout: str) -> Iterator[np.ndarray]:
    frame_type, fields = layout.split("x")
    if path.stat().st_size % (4 * int(fields)):
        raise ValueError(f"it ends inside a track of {fields} values. {_ADVICE}")
    with path.open("rb") as file:
        while len(tracks := np.fromfile(file, f"({fields},)<f4", _TRACKS_AT_ONCE)):
            if frame_type == "int32":
                tracks[:, 0] = tracks[:, 0].view("<i4")
            yield tracks
