"""A spreadsheet's table as text, so that it is read just as a CSV file is."""

import csv
import io
import zipfile
from pathlib import Path

import python_calamine

from milsri_jax.data import columns, memory
from milsri_jax.data.frame_tables import as_text as cell_text

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_TITLE_ROWS = 20


def as_text(path: Path) -> str:
    """The only sheet that is filled, or else the only one with a column that names videos."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            memory.require(4 * size, "Save the sheet as CSV.")
        with path.open("rb") as file, python_calamine.load_workbook(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            }
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is damaged, locked, or not a workbook ({error}).") from None
    cells = {
        name: [[*map(cell_text, row)] for row in rows] for name, rows in sheets.items() if rows
    }
    headed = [name for name, rows in cells.items() if any(map(_is_header, rows[:_TITLE_ROWS]))]
    if len(chosen := headed or list(cells)) != 1:
        raise ValueError(
            f"it needs one sheet with a table, but has {', '.join(map(repr, chosen)) or 'none'}. "
            "Save that sheet alone."
        )
    text = io.StringIO()
    flat = ([" ".join(cell.split()) for cell in row] for row in cells[chosen[0]])
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(flat)
    return text.getvalue()


def _is_header(row: list[str]) -> bool:
    return "bag" in columns.roles(row) and sum(map(bool, row)) > 1
