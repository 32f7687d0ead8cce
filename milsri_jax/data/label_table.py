"""Reads a table that gives each video's labels."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from milsri_jax.data import columns, conventions, labels, splits, video_names
from milsri_jax.data.cells import is_number, unescape
from milsri_jax.data.dataset import Dataset


class _Listing(NamedTuple):
    frame: pd.DataFrame
    header: bool
    names: list[str]
    roles: dict[str, int]
    videos: list[str]  # of each row
    is_benchmarks: bool  # and so lists far more videos than most people have


def only_divides(path: Path) -> bool:
    """Whether it gives videos a split or groups, and no labels."""
    return _has_no_labels(conventions.read(path, ())[0].sample[0])


def trainable_and_groups(
    path: Path, ids: Sequence[str], files: Sequence[Path], use_split: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the table's split, if it has one, lets each video be trained on; and its group."""
    table = _open(path, ids)
    first = np.array([own[0] if own else -1 for own in video_names.match(ids, table.videos, files)])
    listed, may, groups = first >= 0, np.ones(len(ids), bool), np.array(ids, object)
    if use_split and "split" in table.roles:
        split = splits.read(table.frame[table.roles["split"]].to_numpy()[first[listed]])
        may[~listed], may[listed] = False, True if split is None else split == "train"
    if "group" in table.roles:
        named = table.frame[table.roles["group"]].map(labels.spelling).to_numpy()[first]
        groups = np.where(listed & (named != ""), named, groups)
    return may, groups


def attach(data: Dataset, path: Path) -> Dataset:
    """`data` with the labels of a table: a label or tags column, or a 0/1 column per event.

    A table of only groups or a split leaves the labels as they are.
    """
    table = _open(path, [*data.ids, *data.failed], data.ids)
    frame, header, names, roles = table[:4]
    rows = _rows_of(data, table, path)
    cells = {
        column: [sorted(set(values[own]) - {""}) for own in rows]
        for column, values in enumerate(frame.to_numpy().T)
        if column != roles["bag"] and (any(values) or column == roles.get("label"))
    }

    def read(column: int) -> tuple[np.ndarray, list[str]]:
        tagged = []
        for video, own in zip(data.ids, cells[column], strict=True):
            each = [labels.tags(cell) for cell in own]
            differ = len(set(map(frozenset, each))) > 1
            if differ and columns.key(names[column]) not in columns.TAG_NAMES:
                raise labels.contradiction(video, own)
            tagged.append({key: tag for row in each for key, tag in row.items()})
        return labels.from_tags(tagged, data.ids)

    unknown = [c for c in cells if not (header and columns.is_known(names[c]))]
    flags = [
        column
        for column, values in cells.items()
        if columns.key(names[column]) not in columns.HOUSEKEEPING + columns.NAMES["group"]
        and labels.is_binary(cell for own in values for cell in own)
    ]
    found: dict[str, Any] = {}
    if roles.get("group") in cells:
        groups = _one_each(data.ids, cells[roles["group"]], "groups")
        found["groups"] = [group or video for group, video in zip(groups, data.ids, strict=True)]
    if roles.get("split") in cells:
        found["split"] = _one_each(data.ids, cells[roles["split"]], "splits")
    if _has_no_labels(names):
        return data.replace(**found)
    if roles.get("label") in cells:
        values, events = read(roles["label"])
    elif flags and set(unknown) <= set(flags):
        values = np.hstack([read(column)[0] for column in flags])
        events = [unescape(names[column]) for column in flags]
    elif len(unknown) == 1:
        values, events = read(unknown[0])
    else:
        other = [repr(names[c] or f"column {c + 1}") for c in unknown if c not in flags]
        raise ValueError(
            "it is not clear which column holds the labels. Head the columns `video` and `label`, "
            "or give each event a named column of 0 and 1"
            + (f", which {other[0]} is not." if other else ".")
        )
    return data.replace(labels=values, events=events, use=None, shot_labels=None, **found)


def _open(path: Path, ids: Sequence[str], needed: Sequence[str] | None = None) -> _Listing:
    table, is_benchmarks = conventions.read(path, ids)
    first, stems = table.sample[0], set(map(video_names.stem, needed or ids))
    header = _is_header(first, set(map(video_names.stem, ids)))
    names = first if header else [""] * table.width
    frame = table.read(header, range(table.width))
    roles = columns.roles(names)
    if "bag" not in roles:
        listing = (c for c in frame if set(map(_stem, set(frame[c]))) >= stems)
        roles["bag"] = next(listing, 0)
    videos = [unescape(video) for video in frame[roles["bag"]]]
    return _Listing(frame, header, names, roles, videos, is_benchmarks)


def _has_no_labels(names: list[str]) -> bool:
    roles = columns.roles(names).keys() & {"bag", "group", "split"}
    return "bag" in roles and len(roles) == len([*filter(None, names)]) > 1


def _is_header(row: list[str], stems: set[str]) -> bool:
    roles, listed = columns.roles(row), not stems.isdisjoint(map(_stem, row))
    if "bag" in roles or listed:
        return "bag" in roles
    return bool(roles) or not (any(map(is_number, row)) or labels.is_binary(row[1:]))


def _stem(cell: str) -> str:
    return video_names.stem(unescape(cell))


def _rows_of(data: Dataset, table: _Listing, path: Path) -> list[list[int]]:
    """Each video's rows. Those that failed need none, but a row of theirs is not another's."""
    listed, ids = table.videos, data.ids
    rows = video_names.match([*ids, *data.failed], listed, data.video_files)
    if missing := [video for video, own in zip(ids, rows, strict=False) if not own]:
        raise ValueError(
            f"it has no row for {len(missing)} of the {len(ids)} videos, such as "
            f"{', '.join(map(repr, missing[:5]))}. Its own ids look like {listed[0]!r}."
        )
    spare = sorted({listed[row] for row in set(range(len(listed))).difference(*rows)} - {""})
    if spare and not table.is_benchmarks:
        warnings.warn(
            f"{path} also names videos that the data lacks ({len(spare):,}), such as "
            f"{', '.join(map(repr, spare[:3]))}.",
            stacklevel=2,
        )
    return rows[: len(ids)]


def _one_each(ids: Sequence[str], cells: list[list[str]], what: str) -> list[str]:
    for video, own in zip(ids, cells, strict=True):
        if len(set(map(labels.spelling, own))) > 1:
            raise ValueError(f"video {video!r} is in two {what}, {own[0]!r} and {own[-1]!r}.")
    return [labels.spelling(own[0]) if own else "" for own in cells]
