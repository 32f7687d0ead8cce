"""The scene lists that PySceneDetect writes with `list-scenes`."""

import csv
import math
from pathlib import Path

from milsri_jax.data.columns import key

_START = "Start Time (seconds)"
_SEPARATORS = ",;\t|"


def read_scene_starts(path: Path) -> list[float]:
    """When each scene starts, in seconds from the first frame.

    The frame numbers in such a file are times at the nominal rate, so they are not read.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        header_line, separator, column = _find_header(lines)
        starts: list[float] = []
        rows = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
        for line, row in enumerate(rows, header_line + 1):
            if any(map(str.strip, row)):
                starts.append(_seconds(row[column] if column < len(row) else "", line))
                if len(starts) > 1 and starts[-1] <= starts[-2]:
                    raise ValueError(f"line {line} starts no later than the scene above it.")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is no usable scene list: {error}") from None
    return starts


def _find_header(lines: list[str]) -> tuple[int, str, int]:
    """The header's line from 1, its separator, and the column of the start times."""
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            names = [key(name) for name in line.split(separator)]
            if key(_START) in names:
                return number, separator, names.index(key(_START))
    raise ValueError(f"it has no column {_START!r}. Write it with `scenedetect list-scenes`.")


def _seconds(cell: str, line: int) -> float:
    try:
        seconds = float(cell.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError(f"on line {line}, {_START!r} is {cell!r}; expected seconds, 0 or more.")
    return seconds
