"""Picks the reader for a path."""

import contextlib
import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from milsri_jax.data import instance_table, packed
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.labels import attach

_TEXT = (".csv", ".tsv", ".txt", ".data", ".dat", ".tab", "")


def load(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    positive: str | None = None,
    **columns: Any,
) -> Dataset:
    """Reads bags from a text table, an `.npz`, an Andrews `.mat`, or a folder of packed arrays.

    Args:
      path: The features, with or without labels.
      labels: A table of each video's labels, which replace any in `path`.
      positive: Keep only this event or class.
      **columns: For a text table whose columns are ambiguous: `bag_column`, `label_column`, and
        the lists `ignore_columns` and `feature_columns`. Give names, or numbers from 1.

    Raises:
      ValueError: Naming the file and what is wrong with it.
    """
    path = Path(path)
    with _reading(path):
        data = _read(path, columns)
    if labels is not None:
        with _reading(Path(labels)):
            data = attach(data, Path(labels))
    return data if positive is None else data.with_events([positive])


def _read(path: Path, columns: dict[str, Any]) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_file() and suffix in _TEXT:
        return instance_table.read(path, **columns)
    if columns:
        raise ValueError(f"{next(iter(columns))} applies only to text tables.")
    if path.is_dir():
        return packed.read_folder(path)
    if suffix == ".npz":
        return packed.read_npz(path)
    if suffix == ".mat":
        from milsri_jax.data import matlab  # SciPy's readers are slow to import

        return matlab.read(path)
    raise ValueError(
        f"there is no reader for {suffix} files. Use a text table ({', '.join(_TEXT[:4])}), "
        "an .npz, a .mat, or a folder with features.npy and lengths.npy."
    )


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    path.stat()  # a missing file is reported as such, whatever its name
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"Cannot read {path}: it is not UTF-8 text. Save it as that.") from None
    except (ValueError, EOFError, csv.Error) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
