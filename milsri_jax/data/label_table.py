"""Reads a table that gives each video's labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from milsri_jax.data import columns, labels, tables, video_names
from milsri_jax.data.cells import is_number, unescape
from milsri_jax.data.dataset import Dataset


def attach(data: Dataset, path: Path) -> Dataset:
    """`data` with the labels of a table: a label or tags column, or a 0/1 column per event."""
    table = tables.sniff(path)
    first = table.sample[0]
    stems = set(map(video_names.stem, data.ids))
    header = _is_header(first, stems.union(map(video_names.stem, data.failed)))
    names = first if header else [""] * table.width
    frame = table.read(header, range(table.width))
    listing = [c for c in frame if set(map(_stem, set(frame[c]))) >= stems]
    roles = {"bag": min(listing, default=0)} | columns.roles(names)
    rows = _rows_of(data, frame[roles["bag"]])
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
    grouped = roles.get("group") in cells
    groups = _groups(data.ids, cells[roles["group"]]) if grouped else data.groups
    return data.replace(labels=values, events=events, use=None, shot_labels=None, groups=groups)


def _is_header(row: list[str], stems: set[str]) -> bool:
    roles, listed = columns.roles(row), not stems.isdisjoint(map(_stem, row))
    if "bag" in roles or listed:
        return "bag" in roles
    return bool(roles) or not (any(map(is_number, row)) or labels.is_binary(row[1:]))


def _stem(cell: str) -> str:
    return video_names.stem(unescape(cell))


def _rows_of(data: Dataset, listed: Iterable[str]) -> list[list[int]]:
    """Each video's rows. Those that failed need none, but a row of theirs is not another's."""
    listed, ids = [unescape(video) for video in listed], data.ids
    rows = video_names.match([*ids, *data.failed], listed, data.video_files)[: len(ids)]
    if missing := [video for video, own in zip(ids, rows, strict=True) if not own]:
        raise ValueError(
            f"it has no row for {len(missing)} of the {len(ids)} videos, such as "
            f"{', '.join(map(repr, missing[:5]))}. Its own ids look like {listed[0]!r}."
        )
    return rows


def _groups(ids: Sequence[str], cells: list[list[str]]) -> list[str]:
    groups = []
    for video, own in zip(ids, cells, strict=True):
        if len(set(map(labels.spelling, own))) > 1:
            raise ValueError(f"video {video!r} is in two groups, {own[0]!r} and {own[1]!r}.")
        groups.append(labels.spelling(own[0]) if own else video)
    return groups
