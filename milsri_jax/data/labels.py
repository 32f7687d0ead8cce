"""Labels as people spell them, and tables of them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from milsri_jax.data import columns, tables
from milsri_jax.data.dataset import DEFAULT_EVENT, Dataset

_YES = frozenset({"1", "true", "yes", "y", "positive", "pos"})
_BACKGROUND = frozenset({"negative", "neg", "normal", "background", "none"})
_NO = _BACKGROUND | {"0", "-1", "false", "no", "n"}


def spelling(label: str) -> str:
    """One form for "1.", "+1" and "1.0", and for any letter case."""
    if tables.is_number(label):
        return f"{float(label.replace(',', '.')) + 0.0:.15g}"
    return label.casefold()


def is_binary(labels: Iterable[str]) -> bool:
    return set(map(spelling, set(labels))) <= _YES | _NO


def is_yes(labels: Iterable[str]) -> np.ndarray:
    return np.array([spelling(label) in _YES for label in labels])


def from_cells(cells: Sequence[str], ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """One label cell per video -> labels [V, E] and the events' names.

    Yes and no, in any spelling, make one event. Otherwise each class is an event against the rest,
    but for those that mean none. A cell may hold several classes, split by `;`, `|` or `,`.
    """
    tags = [
        {tables.unescape(tag.strip()) for tag in re.split("[;|,]", cell)} - {""}
        if not tables.is_number(cell)
        else {spelling(cell)}
        for cell in cells
    ]
    everything: set[str] = set().union(*tags)
    spelled = [set(map(spelling, own)) for own in tags]
    if "?" in everything or "nan" in map(spelling, everything) or is_binary(everything):
        for video, own in zip(ids, spelled, strict=True):
            if not own or own & {"?", "nan"}:
                raise ValueError(f"video {video!r} has no label. Label it, or leave it out.")
            if own & _YES and own & _NO:
                raise ValueError(f"video {video!r} is labelled both positive and negative.")
        return np.array([[bool(own & _YES)] for own in spelled]), [DEFAULT_EVENT]
    names = {spelling(tag): tag for tag in sorted(everything) if spelling(tag) not in _BACKGROUND}
    events = sorted(names)
    labels = np.array([[event in own for event in events] for own in spelled])
    return labels, [names[event] for event in events]


def attach(data: Dataset, path: Path) -> Dataset:
    """`data` with the labels of a table: a label or tags column, or a 0/1 column per event."""
    table = tables.sniff(path)
    first = table.sample[0]
    header = tables.unescape(first[0]) not in data.ids and (
        bool(columns.roles(first)) or not any(map(tables.is_number, first))
    )
    frame = table.read(header, range(len(first)))
    frame = frame.loc[:, (frame != "").any()]
    roles = {"bag": 0} | (columns.roles(first) if header else {})
    rest = [c for c in frame if c != roles["bag"] and not (header and columns.is_known(first[c]))]

    rows: dict[str, list[int]] = {}
    for row, video in enumerate(frame.get(roles["bag"], ())):
        rows.setdefault(tables.unescape(video), []).append(row)
    if missing := [video for video in data.ids if video not in rows]:
        examples = ", ".join(map(repr, missing[:5]))
        raise ValueError(
            f"it has no row for {len(missing)} of the {len(data.ids)} videos, such as {examples}. "
            f"Its own ids look like {next(iter(rows), '')!r}."
        )

    def cells(column: int) -> list[str]:
        """Each video's cell; several rows for a video are like several tags in one."""
        values = frame[column].to_numpy() if column in frame else np.full(len(frame), "")
        return [";".join(sorted(set(values[rows[video]]))) for video in data.ids]

    if "label" in roles:
        labels, events = from_cells(cells(roles["label"]), data.ids)
    elif header and rest and all(is_binary(set(frame[column]) - {""}) for column in rest):
        labels = np.hstack([from_cells(cells(column), data.ids)[0] for column in rest])
        events = [tables.unescape(first[column]) for column in rest]
    elif len(rest) == 1:
        labels, events = from_cells(cells(rest[0]), data.ids)
    else:
        raise ValueError(
            "it is not clear which column holds the labels. Head the columns `video` and `label`, "
            "or give each event a named column of 0 and 1."
        )
    groups = data.groups
    if "group" in roles:
        groups = np.array([g or v for g, v in zip(cells(roles["group"]), data.ids, strict=True)])
    return data.replace(labels=labels, events=events, use=None, shot_labels=None, groups=groups)
