"""Reads annotated intervals: plain rows of video, event, start and end, or UCF-Crime's file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from milsri_jax.data import columns, labels, tables
from milsri_jax.data.cells import is_number, unescape
from milsri_jax.data.dataset import DEFAULT_EVENT

_FRAME_NAMES = ("startframe", "endframe")
_NONE = "none"
_LAYOUTS = (
    "Head its columns video, event, start and end, or start_frame and end_frame for frame numbers."
)


class Annotations(NamedTuple):
    """N rows. One that only says that a video has no event has NaN for its interval."""

    videos: list[str]
    events: np.ndarray  # [N] names
    intervals: np.ndarray  # [N, 2], the end excluded
    in_frames: bool  # otherwise in the unit of the data's shot times
    complete: bool  # videos without an event are listed too


def read(path: Path) -> Annotations:
    table = tables.sniff(path)
    first = table.sample[0]
    header = bool(columns.roles(first)) and not any(map(is_number, first))
    video, event, times, in_frames = _named(first) if header else _unnamed(table)
    text = [video] if event is None else [video, event]
    decimal = table.decimal_mark(header, text)
    frame = table.read(header, text, decimal)
    names = first if header else [f"column {c + 1}" for c in range(table.width)]
    events = pd.Series(DEFAULT_EVENT, frame.index) if event is None else frame[event].map(_event)

    background = events.isin(["", _NONE])
    timed = (frame[times].notna().any(axis=1) | ~background).to_numpy()
    values = np.full((len(frame), len(times)), -1.0)
    values[timed] = tables.numbers(frame[timed], times, names, decimal, ignorable=False)
    pairs = values.reshape(len(frame), -1, 2)
    _refuse(frame, frame[video] == "", "names no video")
    absent = (pairs == -1).all(2)
    _refuse(frame, (events == "") & ~absent.all(1), "has an interval but no event")
    _refuse(
        frame, ~background & absent.all(1) & (event is not None), "has an event but no interval"
    )
    ucf_crime = len(times) == 4
    if ucf_crime:  # frames count from 1, and both ends are included
        pairs[..., 0] -= pairs[..., 0] > 0
    backwards = (pairs[..., 0] < 0) | (pairs[..., 1] <= pairs[..., 0])
    _refuse(frame, (backwards & ~absent).any(1), "has an interval that is negative or empty")
    pairs[absent | background.to_numpy()[:, None]] = np.nan
    row = np.repeat(np.arange(len(frame)), pairs.shape[1])
    videos = frame[video].map(unescape).iloc[row].tolist()
    return Annotations(
        videos, events.to_numpy(str)[row], pairs.reshape(-1, 2), in_frames, ucf_crime
    )


def _event(cell: str) -> str:
    if labels.all_missing([cell]):
        return ""
    if labels.is_binary([cell]):
        return DEFAULT_EVENT if labels.of_shots([cell])[0] > 0 else _NONE
    first, *more = labels.tags(cell).values() or [""]
    if more:
        raise ValueError(f"{cell!r} is several events. Give each its own row.")
    return first


def _named(header: list[str]) -> tuple[int, int | None, list[int], bool]:
    roles, keys = columns.roles(header), [columns.key(name) for name in header]
    if "bag" in roles and set(_FRAME_NAMES) <= set(keys):
        return roles["bag"], roles.get("label"), [keys.index(name) for name in _FRAME_NAMES], True
    if {"bag", "start", "end"} <= set(roles):
        return roles["bag"], roles.get("label"), [roles["start"], roles["end"]], False
    raise ValueError(f"its header does not name the intervals. {_LAYOUTS}")


def _unnamed(table: tables.AnyTable) -> tuple[int, int, list[int], bool]:
    filled = [c for c in range(table.width) if any(any(row[c : c + 1]) for row in table.sample)]
    if len(filled) not in (4, 6) or any(is_number(row[filled[1]]) for row in table.sample):
        raise ValueError(f"it is not clear what its columns are. {_LAYOUTS}")
    return filled[0], filled[1], filled[2:], len(filled) == 6


def _refuse(frame: pd.DataFrame, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise ValueError(f"line {frame.index[np.argmax(wrong)]} {problem}.")
