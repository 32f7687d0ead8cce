"""Labels as people spell them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from milsri_jax.data.cells import is_number, plain, unescape
from milsri_jax.data.dataset import DEFAULT_EVENT

MOST_EVENTS = 10_000

_YES = frozenset({"1", "true", "yes", "y", "positive", "pos"})
_BACKGROUND = frozenset({"negative", "neg", "normal", "background", "none"})
_NO = _BACKGROUND | {"0", "-1", "false", "no", "n"}
_MISSING = frozenset({"", "?", "nan", "na", "n/a", "#n/a", "null"})


def spelling(label: str) -> str:
    """One form for "1.", "+1" and "1.0", and for any letter case."""
    if number := re.fullmatch(r"([+-]?\d+)[.,]?0*", label):
        return str(int(number[1]))
    if is_number(label) and "," not in label:
        return f"{float(label) + 0.0:.15g}"
    return unicodedata.normalize("NFKC", plain(label)).casefold().removesuffix(".")


def is_binary(labels: Iterable[str]) -> bool:
    """Whether all say yes or no, or are missing."""
    return set(map(spelling, set(labels))) <= _YES | _NO | _MISSING


def all_missing(labels: Iterable[str]) -> bool:
    return set(map(spelling, set(labels))) <= _MISSING


def of_shots(cells: Iterable[str]) -> np.ndarray:
    """1 for yes, 0 for no, and -1 for anything else."""
    values = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0)
    return np.array([values.get(spelling(cell), -1) for cell in cells])


def tags(cell: str) -> dict[str, str]:
    """The labels in a cell, split at `;`, `|` or `,`, under their `spelling`."""
    parts = [cell] if is_number(cell) and "," not in spelling(cell) else re.split("[;|,]", cell)
    found = [plain(unescape(part.strip())) for part in parts if part.strip()]
    return {spelling(tag): spelling(tag) if is_number(tag) else tag.rstrip(".") for tag in found}


def from_tags(tagged: Sequence[dict[str, str]], ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each video's `tags` -> labels [V, E] and the events' names.

    Yes and no, in any spelling, make one event. Otherwise each class is an event against the rest,
    but for those that mean none.
    """
    names = dict(sorted({tag for own in tagged for tag in own.items()}))
    classes = names.keys() - _YES - _NO - _MISSING
    yes_or_no = names.keys() & _YES and names.keys() & _NO
    # An empty cell means "none" only where the file has no other way to say so.
    blank_is_none = not all(map(is_number, classes)) and not names.keys() & _NO
    none = _BACKGROUND if classes and all(map(is_number, classes)) else _NO
    for video, own in zip(ids, tagged, strict=True):
        if own.keys() & _MISSING or not (own or blank_is_none):
            raise ValueError(f"video {video!r} has no label. Label it, or leave it out.")
        if own.keys() & none and own.keys() - none:
            raise contradiction(video, own.values())
        for tag in own.keys() & classes:
            if not tag.lstrip("-").isdecimal() and (is_number(tag) or yes_or_no):
                raise ValueError(
                    f"video {video!r} is labelled {own[tag]!r}, which is neither yes, no, nor a "
                    "class like the others. Mend the label."
                )
    if not classes:
        if {"-1", "0", "1"} <= names.keys():
            raise ValueError("its labels mix -1, 0 and 1. Use one value for the negative videos.")
        return np.array([[bool(own.keys() & _YES)] for own in tagged]), [DEFAULT_EVENT]
    events = [event for event in names if event not in none]
    if len(events) > MOST_EVENTS:
        raise ValueError(
            f"its labels are {len(events):,} different classes, and the limit is {MOST_EVENTS:,}. "
            "Check which column holds them."
        )
    return np.array([[e in own for e in events] for own in tagged]), [names[e] for e in events]


def contradiction(video: str, given: Iterable[str]) -> ValueError:
    return ValueError(
        f"video {video!r} is labelled both {' and '.join(map(repr, sorted(given)))}. Keep one; "
        "only different events may share a video, in one cell split by `;`."
    )
