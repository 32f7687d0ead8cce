"""Tables whose columns have names and types already, with the interface of a text table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from milsri_jax.data import memory

PARQUET = (".parquet", ".pq")

_SAMPLE_VALUES = 20_000


class FrameTable:
    """Its first row is its header."""

    preamble: Sequence[str] = ()

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise ValueError("it has no rows.")
        self.width = frame.shape[1]
        self._frame = frame.set_axis(range(self.width), axis=1)
        self._frame.index = pd.RangeIndex(len(frame)) + 2
        top = frame.head(max(2, _SAMPLE_VALUES // self.width)).to_numpy(object).tolist()
        self.sample = [[as_text(cell) for cell in row] for row in (frame.columns, *top)]

    def decimal_mark(self, header: bool, text_columns: Iterable[int]) -> str:
        return "."

    def read(self, header: bool, text_columns: Iterable[int], decimal: str = ".") -> pd.DataFrame:
        frame = self._frame.copy(deep=False)
        for column in text_columns:
            codes, values = pd.factorize(frame[column], use_na_sentinel=False)
            frame[column] = pd.array([*map(as_text, values)], "str")[codes]
        return frame


def as_text(cell: Any) -> str:
    """A whole number has no fraction, however it was stored."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell).strip()


def read_parquet(path: Path) -> FrameTable:
    """A column of lists of numbers becomes a column for each place, and of words, several tags."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    try:
        with parquet.ParquetFile(path, memory_map=True, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            memory.require(2 * sum(group.total_byte_size for group in groups))
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is damaged, or not a Parquet file ({error}).") from None
    parts, plain = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        inner = (
            None
            if pa.types.is_dictionary(column.type)
            else getattr(column.type, "value_type", None)
        )
        if inner is None:
            plain.append(("index" if name.startswith("__index_level") else name, column))
        elif pa.types.is_string(inner) or pa.types.is_large_string(inner):
            plain.append((name, compute.binary_join(column, pa.scalar(";", inner))))
        elif inner.num_fields or len(compute.list_value_length(column).unique()) != 1:
            raise ValueError(f"{name!r} must hold a list of numbers of one length in every row.")
        else:
            values = compute.list_flatten(column).to_numpy().reshape(len(column), -1)
            parts.append(pd.DataFrame(values, copy=False).add_prefix(f"{name}_"))
    flat = pa.table([column for _, column in plain], [name for name, _ in plain])
    return FrameTable(pd.concat([flat.to_pandas(split_blocks=True), *parts], axis=1))
