"""Delimited text as people save it: any usual separator, a title on top, empty rows."""

import collections
import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning

from milsri_jax.core.features import aligned_empty
from milsri_jax.data import columns, frame_tables, memory, workbooks
from milsri_jax.data.cells import is_number
from milsri_jax.data.frame_tables import FrameTable

_SEPARATORS = ("\t", ";", ",", "|", " ")
SAMPLE_LINES = 200
_ROWS_AT_ONCE = 512
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")  # or a decimal comma
_SWAP_MARKS = str.maketrans(",.", ".,")


class Table(NamedTuple):
    """The layout of a text table, from its first lines."""

    source: Path | str  # a file, or the text itself
    separator: str
    preamble: list[str]  # the lines above the first row
    sample: list[list[str]]  # the first rows, header included
    width: int
    spaced: bool  # whether cells begin with spaces; allowing for that takes a sixth longer

    def decimal_mark(self, header: bool, text_columns: Iterable[int]) -> str:
        text = set(text_columns)
        cells = (c for row in self.sample[header:] for i, c in enumerate(row) if i not in text)
        commas = (c for c in cells if "," in c and is_number(c) and not _THOUSANDS.fullmatch(c))
        return "," if any(commas) else "."

    def read(self, header: bool, text_columns: Iterable[int], decimal: str = ".") -> pd.DataFrame:
        """All rows. Columns are numbered, and the index is each row's line in the file."""
        text, skipped = set(text_columns), len(self.preamble) + header
        # A column of mixed types is sorted out by `numbers`.
        with (
            _open(self.source) as file,
            warnings.catch_warnings(action="ignore", category=DtypeWarning),
        ):
            for _ in range(skipped):
                file.readline()
            # pandas reads a named file on all cores, but a title's stray quote would mislead it.
            by_name = isinstance(self.source, Path) and '"' not in "".join(self.preamble)
            whole = {"skiprows": skipped, "encoding": "utf-8-sig", "compression": None}
            try:
                frame = pd.read_csv(
                    Path(self.source).absolute() if by_name else file,
                    **(whole if by_name else {}),
                    sep=r"\s+" if self.separator == " " else self.separator,
                    decimal=decimal,
                    names=range(max(self.width, *map(len, self.sample))),
                    dtype=dict.fromkeys(text, str),
                    keep_default_na=False,
                    na_values=[""],
                    skip_blank_lines=False,
                    skipinitialspace=self.spaced,
                )
            except pd.errors.ParserError as error:
                if not (place := re.search(r"in line (\d+)", str(error))):
                    raise ValueError("a quotation mark in it is never closed.") from None
                raise self._too_long(int(place[1]) + (0 if by_name else skipped)) from None
        frame.index = pd.RangeIndex(len(frame)) + skipped + 1
        if (spills := frame.iloc[:, self.width :].notna().any(axis=1)).any():
            raise self._too_long(spills.idxmax())
        frame = frame.iloc[:, : self.width]
        if frame.iloc[:, -1].hasnans:
            frame = frame.dropna(how="all")
        if frame.empty:
            raise ValueError("it has no rows below its header.")
        for column in text:
            frame[column] = frame[column].fillna("").str.strip()
        return frame

    def _too_long(self, line: int) -> ValueError:
        return ValueError(f"line {line} has more than the {self.width} values of the other lines.")


type AnyTable = Table | FrameTable


def sniff(path: Path) -> AnyTable:
    """A table of text, of Parquet, or in a workbook."""
    if path.suffix.lower() in frame_tables.PARQUET:
        return frame_tables.read_parquet(path)
    if path.suffix.lower() in workbooks.SUFFIXES:
        return _sniff(workbooks.as_text(path))
    memory.require(path.stat().st_size)
    return _sniff(path)


def _open(source: Path | str) -> IO[str]:
    return source.open(encoding="utf-8-sig") if isinstance(source, Path) else io.StringIO(source)


def _sniff(source: Path | str) -> Table:
    with _open(source) as file:
        lines = [line.rstrip("\n") for line in itertools.islice(file, SAMPLE_LINES)]
    splits = {separator: [_split(line, separator) for line in lines] for separator in _SEPARATORS}
    agreeing = {separator: _usual_width(rows)[0] for separator, rows in splits.items()}
    agreeing[" "] //= 2  # spaces also stand inside cells and after separators
    separator = max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else " "
    rows = splits[separator]
    width = _usual_width(rows)[1]
    first = _named_header(rows, width)
    first = _first_full_row(rows, width) if first is None else first
    sample = [row for row in rows[first:] if any(row)]
    width = max(width, len(sample[0]))
    sample[0] = sample[0] + [""] * (width - len(sample[0]))
    spaced = any(line.startswith(" ") or f"{separator} " in line for line in lines)
    return Table(source, separator, lines[:first], sample, width, spaced)


def read_columns(
    path: Path, names: Sequence[Sequence[str]], header_needed: bool = False
) -> pd.DataFrame:
    """Text columns 0, 1, ...: those headed by one of each's `names`, or all of a headless table."""
    table = sniff(path)
    keys = [columns.key(cell) for cell in table.sample[0]]
    found = [next((keys.index(name) for name in own if name in keys), None) for own in names]
    header = None not in found
    if not header and (header_needed or table.width != len(names) or found[0] is not None):
        raise ValueError(f"it needs the columns {', '.join(own[0] for own in names)}.")
    wanted: Any = found if header else range(len(names))
    return table.read(header, wanted)[list(wanted)].set_axis(range(len(names)), axis=1)


def numbers(
    frame: pd.DataFrame,
    wanted: list[int],
    names: Sequence[str],
    decimal: str,
    ignorable: bool = True,  # whether `--ignore_columns` applies to this table
    dtype: Any = np.float64,
) -> np.ndarray:
    """The `wanted` columns as finite numbers."""
    part = frame[wanted]
    for column in part.select_dtypes(exclude=["number", "bool"]):
        cells = part[column].astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        if decimal == ",":  # the parts of a long column that were sound are numbers already
            parsed = part[column].map(lambda cell: isinstance(cell, float))
            cells = cells.where(parsed, cells.str.translate(_SWAP_MARKS))
        cells = cells.str.lower().replace({"true": "1", "false": "0"})
        part[column] = pd.to_numeric(cells, errors="coerce")
    values = aligned_empty(part.shape, dtype)
    blocks = [own.to_numpy() for _, own in part.items()]

    def fill(start: int) -> bool:
        rows = slice(start, start + _ROWS_AT_ONCE)  # few enough to turn round within the cache
        with np.errstate(over="ignore"):
            values[rows] = np.array([own[rows] for own in blocks], dtype).T
        return bool(np.isfinite(values[rows]).all())

    with ThreadPoolExecutor(2) as pool:
        if all([*pool.map(fill, range(0, len(values), _ROWS_AT_ONCE))]):
            return values
    row, place = np.argwhere(~np.isfinite(values))[0]
    line, column = frame.index[row], wanted[place]
    cell = "" if pd.isna(frame.at[line, column]) else str(frame.at[line, column])
    if np.isnan(values[row]).all() and len(wanted) > 2:
        raise ValueError(f"line {line} holds no numbers. If it is no shot, delete it.")
    advice = f"Mend the value, or pass --ignore_columns {column + 1}." if ignorable else "Mend it."
    if re.fullmatch(r"[+-]?\d+([.,\s]\d+)+", cell):
        advice = f"Write it with {decimal!r} as the decimal mark, and no thousands separator."
    found = repr(cell) if cell else "empty"
    raise ValueError(
        f"on line {line}, {names[column]!r} is {found}; expected a finite number. {advice}"
    )


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = "" if line.startswith(("% ", "# ")) else line.replace("\t", " ").strip()
    if separator not in line:  # one very long cell would pass the csv module's limit
        return [line.strip().strip('"')] if line else []
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have it, and the width."""
    widths = collections.Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _spans(rows: list[list[str]], width: int) -> bool:
    """Whether the first row has the usual width, but for columns that are empty."""
    return len(rows[0]) <= width and not any(any(row[len(rows[0]) : width]) for row in rows)


def _named_header(rows: list[list[str]], width: int) -> int | None:
    """The first row above the data that names a column of bags."""
    for number, row in enumerate(rows):
        if sum(map(bool, row)) > max(1, width // 2) and "bag" in columns.roles(row):
            if len(row) > width or _spans(rows[number:], width):
                return number
            if len(row) == width - 1 > 2:
                raise ValueError(
                    f"the header on line {number + 1} has {len(row)} names, but most lines have "
                    f"{width} values. Name every column."
                )
        if len(row) == width and any(map(is_number, row)):
            break
    return None


def _first_full_row(rows: list[list[str]], width: int) -> int:
    for number, row in enumerate(rows):
        filled = sum(map(bool, row))
        if _spans(rows[number:], width) and filled > max(1, width // 2):
            return number
        if sum(map(is_number, row)) > max(1, filled // 2):  # data, so not a title
            raise ValueError(f"line {number + 1} has {filled} values, but most lines have {width}.")
    raise ValueError("it holds no table of two or more columns.")
