"""What a table's column names say that the columns hold."""

from collections.abc import Sequence

from milsri_jax.data.tables import column_key

_VIDEO_WORDS = ("bag", "video", "clip", "slide", "molecule", "sequence", "file")

# Within a role, an earlier name wins.
NAMES = {
    "bag": (
        *(word + suffix for word in _VIDEO_WORDS for suffix in ("_id", "id", "_name", "")),
        *("filename", "path", "id", "name"),
    ),
    "label": (
        *("bag_label", "bag_class_label", "video_label", "label", "labels", "class", "target"),
        *("event", "events", "tag", "tags", "category"),
    ),
    "group": ("group", "group_id", "camera", "camera_id", "patient", "patient_id", "subject"),
    "shot_label": ("instance_label", "instance_class_label", "shot_label"),
    "start": ("start", "start_time"),
    "end": ("end", "end_time"),
}
_NUMBERING = tuple(
    word + suffix
    for word in ("instance", "shot", "frame", "segment", "row", "conformation")
    for suffix in ("", "_id", "_name", "_index", "_number")
)
_NOT_DATA = {"", "index", "unnamed_0", "split", "fold", *_NUMBERING}.union(*NAMES.values())


def is_known(name: str) -> bool:
    """Whether a column of this name is bookkeeping, and so neither a feature nor an event."""
    return column_key(name) in _NOT_DATA


def roles(names: Sequence[str]) -> dict[str, int]:
    """The position of each role that the header names."""
    keys = [column_key(name) for name in names]
    found = {role: [keys.index(n) for n in known if n in keys] for role, known in NAMES.items()}
    return {role: positions[0] for role, positions in found.items() if positions}


def position(names: Sequence[str], column: str | int) -> int:
    """Finds a column that the user gave by name, or by number from 1."""
    keys = [column_key(name) for name in names]
    if isinstance(column, str) and column_key(column) in keys:
        return keys.index(column_key(column))
    if str(column).isdigit() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise ValueError(f"it has no column {column!r}. Give a name, or a number up to {len(names)}.")
