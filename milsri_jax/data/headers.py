"""Whether a table of features has a header, and what its columns are called."""

import re

from milsri_jax.data import columns, tables
from milsri_jax.data.cells import is_number, plain

_DESCRIBED_COLUMN = re.compile(r"[%#]\s*column\s*(\d+)\s*:\s*(.+)", re.IGNORECASE)


def detect(sample: list[list[str]]) -> tuple[bool, bool]:
    """Whether the first row is a header, and whether it holds names."""
    first, second = sample[0], sample[min(1, len(sample) - 1)]
    numbers = [cell for cell in first if is_number(cell)]
    counts = len(numbers) > 3 and numbers == [str(n) for n in range(len(numbers))]  # from pandas
    if counts and len(numbers) == sum(map(bool, first)):
        return True, False
    # One word above a number is more likely a damaged value than a name.
    words = sum(a[:1].isalpha() and is_number(b) for a, b in zip(first, second, strict=False))
    named = not numbers or counts or words > len(numbers) or "bag" in columns.roles(first)
    return named, named


def names(table: tables.AnyTable, named: bool) -> list[str]:
    """From the header, or comments such as "% Column1: Bag ID", or else "column 1" and so on."""
    if named:
        names = dict(enumerate(map(plain, table.sample[0]), 1))
    else:
        matches = filter(None, map(_DESCRIBED_COLUMN.match, table.preamble))
        names = {int(match[1]): match[2] for match in matches}
    if not table.sample[0][0] and all(row[0].isdecimal() for row in table.sample[1:]):
        names[1] = "index"  # as pandas and R write it
    return [names.get(c) or f"column {c}" for c in range(1, table.width + 1)]
