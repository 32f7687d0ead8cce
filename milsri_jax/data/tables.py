"""Delimited text as people save it: any usual separator, a title on top, empty rows."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf)", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Table(NamedTuple):
    """The layout of a text table, from its first lines."""

    path: Path
    separator: str
    preamble: list[str]  # the lines above the first row
    sample: list[list[str]]  # the first rows, header included

    def read(self, header: bool, text_columns: Iterable[int]) -> pd.DataFrame:
        """All rows. Columns are numbered, and the index is each row's line in the file."""
        text, width = set(text_columns), len(self.sample[0])
        cells = [c for row in self.sample[header:] for i, c in enumerate(row) if i not in text]
        decimal_comma = self.separator != "," and any("," in c and is_number(c) for c in cells)
        skipped = len(self.preamble) + header
        try:
            frame = pd.read_csv(
                self.path,
                sep=r"\s+" if self.separator == " " else self.separator,
                decimal="," if decimal_comma else ".",
                encoding="utf-8-sig",
                skiprows=skipped,
                names=range(width),
                dtype=dict.fromkeys(text, str),
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise ValueError(f"its rows differ in length. {str(error).split(': ')[-1]}") from None
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.start:
            raise ValueError(f"line {skipped + 1} has more than the {width} columns above it.")
        frame.index += skipped + 1
        frame = frame.dropna(how="all")
        if frame.empty:
            raise ValueError("it has no rows below its header.")
        for column in text:
            frame[column] = frame[column].fillna("").str.strip()
        return frame


def sniff(path: Path) -> Table:
    with path.open(encoding="utf-8-sig") as file:
        lines = [line.rstrip("\n") for line in itertools.islice(file, _SAMPLE_LINES)]

    def split(separator: str) -> list[list[str]]:
        spaced = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
        rows = (next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in spaced)
        return [[cell.strip() for cell in row] for row in rows]

    def usual_width(rows: list[list[str]]) -> tuple[int, int]:
        """How many rows have it, and the width."""
        widths = collections.Counter(len(row) for row in rows if len(row) > 1 and any(row))
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    splits = {separator: split(separator) for separator in _SEPARATORS}
    agreeing = {separator: usual_width(rows)[0] for separator, rows in splits.items()}
    agreeing[" "] //= 2  # spaces also stand inside cells and after separators
    separator = max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else " "
    rows = splits[separator]
    width = usual_width(rows)[1]
    for number, row in enumerate(rows):
        filled = sum(map(bool, row))
        if len(row) == width and filled > max(1, width // 2):
            sample = [row for row in rows[number:] if any(row)]
            return Table(path, separator, lines[:number], sample)
        if sum(map(is_number, row)) > max(1, filled // 2):  # data, so not a title
            raise ValueError(f"line {number + 1} has {filled} values, but most lines have {width}.")
    raise ValueError("it holds no table of two or more columns.")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def column_key(name: str) -> str:
    """A column name, apart from letter case and word separators."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def escape(text: str) -> str:
    """Keeps a spreadsheet from running `text` as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
