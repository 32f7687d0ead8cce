"""Picks the reader for a path."""

import contextlib
import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from milsri_jax.data import instance_table, label_table, packed
from milsri_jax.data.dataset import Dataset

_TEXT = (".csv", ".tsv", ".txt", ".data", ".dat", ".tab", "")


class _Unreadable(ValueError):
    """Names its file already."""


def load(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | Literal[False] | None = None,
    *,
    positive: str | None = None,
    dim: int | None = None,
    **columns: Any,
) -> Dataset:
    """Reads bags from a text table, an `.npz`, an Andrews `.mat`, or a folder of packed arrays.

    Args:
      path: The features, with or without labels.
      labels: A table of each video's labels, which replace any in `path`. False reads none, so
        that missing ones do no harm.
      positive: Keep only this event or class.
      dim: The number of features that a model expects. It settles whether a column of a table
        without a header is a label or a feature.
      **columns: For a text table whose columns are ambiguous: `bag_column`, `label_column`, and
        the lists `ignore_columns` and `feature_columns`. Give names, or numbers from 1.

    Raises:
      ValueError: Naming the file and what is wrong with it.
    """

    def relabel(data: Dataset) -> Dataset:
        if labels is None:
            return data
        if labels is False:
            return data.replace(labels=None, events=None, use=None, shot_labels=None)
        with _reading(Path(labels)):
            return label_table.attach(data, Path(labels))

    path = Path(path)
    with _reading(path):
        if path.is_file() and path.suffix.lower() in _TEXT:
            data = instance_table.read(path, None if labels is None else relabel, dim, **columns)
        elif columns:
            raise ValueError(f"{next(iter(columns))} applies only to text tables.")
        else:
            data = relabel(_read_arrays(path))
    return data if positive is None else data.with_events([positive])


def _read_arrays(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_dir():
        return packed.read_folder(path)
    if suffix == ".npz":
        return packed.read_npz(path)
    if suffix == ".mat":
        from milsri_jax.data import matlab  # SciPy's readers are slow to import

        return matlab.read(path)
    raise ValueError(
        f"there is no reader for {suffix or 'such'} files. Use a text table "
        f"({', '.join(_TEXT[:4])}), an .npz, a .mat, or a folder with features.npy and lengths.npy."
    )


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    path.stat()  # a missing file is reported as such, whatever its name
    try:
        yield
    except _Unreadable:
        raise
    except UnicodeDecodeError:
        raise _Unreadable(f"Cannot read {path}: it is not UTF-8 text. Save it as that.") from None
    except (ValueError, EOFError, csv.Error) as error:
        raise _Unreadable(f"Cannot read {path}: {error}") from None
