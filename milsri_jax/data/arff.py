"""Reads Weka's ARFF: flat, with a row per instance, or relational, with a row per bag.

SciPy's reader fails on indented keywords and on string attributes, which most such files have.
"""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from milsri_jax.data import columns, memory
from milsri_jax.data.frame_tables import FrameTable

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.+)""", re.IGNORECASE)
_VALUE = re.compile(r"""\s*("[^"]*"|'(?:[^'\\]|\\.)*'|[^,]*?)\s*,""")
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    kind: str  # in lower case
    inner: bool  # part of the relational attribute


def read(path: Path) -> tuple[FrameTable, dict[str, Any]]:
    """A row for each instance, and the columns of the bag and of the labels, by number from 1."""
    memory.require(4 * path.stat().st_size)
    with path.open(encoding="utf-8-sig") as file:
        lines = (line for line in map(str.strip, file) if line and line[0] != "%")
        attributes = list(_header(lines))
        outer = [own for own in attributes if not own.inner]
        rows = "\n".join(_instances(lines, outer))
    kept = [own for own in attributes if own.kind != "relational"]
    text = {c: str for c, own in enumerate(kept) if not own.kind.startswith(_NUMERIC)}
    if not rows:
        raise ValueError("it has no rows below @data.")
    frame = pd.read_csv(
        io.StringIO(rows), header=None, dtype=text, keep_default_na=False, skipinitialspace=True
    )
    if frame.shape[1] != len(kept):
        raise ValueError(f"it declares {len(kept)} attributes, but its rows have {frame.shape[1]}.")
    names = [own.name for own in kept]
    named = columns.roles(names)
    if len(outer) < len(attributes):  # the bag's id, its instances, and then its classes
        bag, classes = 0, [c for c, own in enumerate(kept) if c and not own.inner]
        classes = [c for c in classes if c == named.get("label") or c not in named.values()]
    else:
        last = [len(kept) - 1] if len(kept) - 1 in text else []
        classes = [named["label"]] if "label" in named else last
        bag = named.get("bag", min(text.keys() - classes, default=0))
        classes = [c for c in classes if c != bag]
    implied = {"bag_column": bag + 1, "label_column": [c + 1 for c in classes]}
    return FrameTable(frame.set_axis(names, axis=1)), implied


def _header(lines: Iterable[str]) -> Iterator[_Attribute]:
    inner = False
    for line in lines:
        if line.lower().startswith("@data"):
            return
        if found := _ATTRIBUTE.match(line):
            kind = found[2].lower()
            yield _Attribute(found[1].strip("'\""), kind, inner)
            inner |= kind == "relational"
        elif line.lower().startswith("@end"):
            inner = False
    raise ValueError("it has no @data line, so it is not ARFF.")


def _instances(lines: Iterable[str], outer: list[_Attribute]) -> Iterator[str]:
    """Lines of CSV, with a bag's own values repeated beside each of its instances."""
    place = next((c for c, own in enumerate(outer) if own.kind == "relational"), None)
    for number, line in enumerate(lines, 1):
        if line[0] == "{":
            raise ValueError("it is sparse ARFF. Save it with Weka's SparseToNonSparse filter.")
        values = _VALUE.findall(line + ",")
        if len(values) != len(outer):
            raise ValueError(f"row {number} of @data has {len(values)} values, not {len(outer)}.")
        cells = [_quoted(value) if value[:1] == "'" else value for value in values]
        for instance in [""] if place is None else values[place].strip("'\"").split("\\n"):
            if place is not None:
                cells[place] = instance
            yield ",".join(cells)


def _quoted(value: str) -> str:
    """From Weka's single quotes to CSV's double ones."""
    return '"' + re.sub(r"\\(.)", r"\1", value[1:-1]).replace('"', '""') + '"'
