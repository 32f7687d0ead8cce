"""Picks the reader for a path."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from milsri_jax.data import feature_store, instance_table, label_table, packed, tables, video_folder
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import reading
from milsri_jax.pipeline.detector import Detector, as_detector
from milsri_jax.pipeline.extraction import extract
from milsri_jax.pipeline.extraction_recipe import VIDEO_OPTIONS, require_agreement

_TEXT = (".csv", ".tsv", ".txt", ".data", ".dat", ".tab", "")


def _warn(failed: dict[str, str]) -> None:
    reasons = " ".join(f"{video}: {why}" for video, why in failed.items())
    warnings.warn(f"Left out the videos that could not be read. {reasons}", stacklevel=3)


def load(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | Literal[False] | None = None,
    *,
    positive: str | None = None,
    model: Detector | str | os.PathLike[str] | None = None,
    dim: int | None = None,
    progress: bool = False,
    on_failed: Callable[[dict[str, str]], object] = _warn,
    **options: Any,
) -> Dataset:
    """Reads bags from videos, a feature store, a text table, packed arrays or an Andrews `.mat`.

    The features of videos are kept in the user's cache, so they are extracted only once. Videos
    that cannot be read are left out with a warning, and are listed in the result's `failed`.

    Args:
      path: The videos or the features, with or without labels.
      labels: A table of each video's labels, which replace any in `path`, or those that the
        subfolders of videos give. False reads none, so that missing ones do no harm.
      positive: Keep only this event or class.
      model: The detector, or its folder, that the data is for. Videos get its settings, and its
        width settles whether a column of a table without a header is a label or a feature.
      dim: That width, without a model.
      progress: Show a bar on stderr while extracting, and say where the features are kept.
      on_failed: Gets the videos that were left out, each with its reason, in place of the warning.
      **options: For videos, those of `extract`. For a text table whose columns are ambiguous:
        `bag_column`, `label_column`, and the lists `ignore_columns` and `feature_columns`. Give
        names, or numbers from 1.

    Raises:
      ValueError: Naming the file and what is wrong with it.
    """

    def relabel(data: Dataset) -> Dataset:
        if labels is None:
            return data
        if labels is False:
            return data.replace(labels=None, events=None, use=None, shot_labels=None)
        with reading(Path(labels)):
            return label_table.attach(data, Path(labels))

    path, model = Path(path), as_detector(model)
    columns = {name: value for name, value in options.items() if name not in VIDEO_OPTIONS}
    settings = {name: value for name, value in options.items() if name in VIDEO_OPTIONS}
    with reading(path):
        kind = kind_of(path)
        if columns and kind != "table":
            raise ValueError(f"{next(iter(columns))} applies only to text tables.")
        if settings and kind not in ("videos", "store"):
            raise ValueError(f"{next(iter(settings))} applies only to videos.")
    store = path
    if kind == "videos":
        if labels:
            with reading(Path(labels)):
                tables.sniff(Path(labels))  # a wrong name should not show only after hours
        store = extract(path, model=model, progress=progress, **settings).out
    with reading(path):
        if kind == "table":
            dim = model.dim if model else dim
            data = instance_table.read(path, None if labels is None else relabel, dim, **columns)
        elif kind == "arrays":
            data = relabel(_read_arrays(path))
        else:
            data = feature_store.read(store)
            require_agreement(settings, data.extraction or {})
            if data.failed:
                on_failed(data.failed)
            if labels is None:
                learned = model.events[0] if model and len(model.events) == 1 else None
                data = video_folder.label_by_subfolder(data, positive or learned)
            data = relabel(data)
    if model:
        model.require_same_extraction(data)
    return data if positive is None else data.with_events([positive])


def kind_of(path: Path) -> Literal["store", "videos", "table", "arrays"]:
    if feature_store.is_store(path):
        return "store"
    if not (path / "features.npy").exists() and video_folder.holds_videos(path):
        return "videos"
    return "table" if path.is_file() and path.suffix.lower() in _TEXT else "arrays"


def _read_arrays(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_dir():
        if not any(path.glob("*.npy")):
            raise ValueError("it holds no videos, no feature store and no features.npy.")
        return packed.read_folder(path)
    if suffix == ".npz":
        return packed.read_npz(path)
    if suffix == ".mat":
        from milsri_jax.data import matlab  # SciPy's readers are slow to import

        return matlab.read(path)
    raise ValueError(
        f"there is no reader for {suffix or 'such'} files. Use a video, a text table "
        f"({', '.join(_TEXT[:4])}), an .npz, a .mat, or a folder of videos or of features."
    )
