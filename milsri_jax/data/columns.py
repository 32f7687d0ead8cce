"""What a table's column names say that the columns hold."""

import re
from collections.abc import Sequence

_VIDEO_WORDS = ("bag", "video", "clip", "slide", "molecule", "sequence", "file")
TAG_NAMES = ("labels", "event", "events", "tag", "tags")

# Names are in the form that `key` gives. Within a role, an earlier name wins.
NAMES = {
    "bag": (
        *(word + suffix for word in _VIDEO_WORDS for suffix in ("id", "name", "")),
        *("path", "id", "name"),
    ),
    "label": (
        *("baglabel", "bagclasslabel", "videolabel", "label", "class", "target"),
        *(*TAG_NAMES, "category"),
    ),
    "group": ("group", "groupid", "camera", "cameraid", "patient", "patientid", "subject"),
    "split": ("split",),
    "shot_label": ("instancelabel", "instanceclasslabel", "shotlabel"),
    "start": ("start", "starttime"),
    "end": ("end", "endtime"),
}
_NUMBERING = tuple(
    word + suffix
    for word in ("instance", "shot", "frame", "segment", "row", "conformation")
    for suffix in ("", "id", "name", "index", "number")
)
_NOTES = ("note", "notes", "remark", "remarks", "comment", "comments", "description", "url")
HOUSEKEEPING = ("", "index", "unnamed0", "split", "fold", *_NOTES)
TIMES = ("timestamp", *NAMES["start"], *NAMES["end"])
_NOT_DATA = {*HOUSEKEEPING, *TIMES, *_NUMBERING}.union(*NAMES.values())
_ID = re.compile(r"([\W_](?i:id)|[a-z]I[dD])$")


def key(name: str) -> str:
    """A column name, apart from letter case and word separators."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_known(name: str) -> bool:
    """Whether a column of this name is bookkeeping, and so no feature."""
    return key(name) in _NOT_DATA or bool(_ID.search(name))


def roles(names: Sequence[str]) -> dict[str, int]:
    """The position of each role that the header names."""
    keys = [key(name) for name in names]
    found = {role: [keys.index(n) for n in known if n in keys] for role, known in NAMES.items()}
    return {role: positions[0] for role, positions in found.items() if positions}


def position(names: Sequence[str], column: str | int) -> int:
    """Finds a column that the user gave by number from 1, or by name."""
    if str(column).isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    if column in names:
        return names.index(column)
    if (wanted := key(str(column))) in (keys := [key(name) for name in names]):
        return keys.index(wanted)
    raise ValueError(f"it has no column {column!r}. Give a name, or a number up to {len(names)}.")
