"""Picks the reader for a path."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from milsri_jax.data import (
    arff,
    array_files,
    conventions,
    feature_folder,
    feature_store,
    frame_tables,
    instance_table,
    label_table,
    packed,
    splits,
    svmlight,
    tables,
    video_folder,
    workbooks,
)
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import reading
from milsri_jax.pipeline.detector import inputs_of
from milsri_jax.pipeline.extraction import extract
from milsri_jax.pipeline.extraction_recipe import VIDEO_OPTIONS, require_agreement

type Kind = Literal["store", "videos", "table", "packed", "per_video", "svm", "mat"]

_TEXT = (".csv", ".tsv", ".txt", ".data", ".dat", ".tab", "")
_KINDS: dict[str, Kind] = {".svm": "svm", ".mat": "mat"}
_KINDS |= dict.fromkeys((*_TEXT, ".arff", *frame_tables.PARQUET, *workbooks.SUFFIXES), "table")
_KINDS |= dict.fromkeys((*array_files.BINARY, *array_files.PICKLES), "per_video")
_ANY_EVENT = "any"


def _warn(failed: dict[str, str]) -> None:
    reasons = " ".join(f"{video}: {why}" for video, why in failed.items())
    warnings.warn(f"Left out the videos that could not be read. {reasons}", stacklevel=3)


def load(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | Literal[False] | None = None,
    *,
    positive: str | None = None,
    model: Any = None,
    dim: int | None = None,
    split: str | None = None,
    streams: Sequence[str] = (),
    progress: bool = False,
    on_failed: Callable[[dict[str, str]], object] = _warn,
    **options: Any,
) -> Dataset:
    """Reads bags from videos, a feature store, files of features for each video, or one file.

    The features of videos are kept in the user's cache, so they are extracted only once. Videos
    that cannot be read are left out with a warning, and are listed in the result's `failed`.

    Args:
      path: The videos or the features, with or without labels.
      labels: A table of each video's labels, which replace any in `path`, or those that the
        subfolders or names of videos give. False reads none, so that missing ones do no harm.
      positive: Keep only this event or class. "any" makes one event of them all.
      model: The detector, or its folder, that the data is for. Videos get its settings, and its
        width settles whether a column of a table without a header is a label or a feature.
      dim: That width, without a model.
      split: Uses only the videos of this part of the data's split, or with "all" disregards it.
      streams: Of files for each video, which to join, such as ["rgb", "flow"].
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

    path, (model, events) = Path(path), inputs_of(model)
    dim = model.dim if model else dim
    columns = {name: value for name, value in options.items() if name not in VIDEO_OPTIONS}
    settings = {name: value for name, value in options.items() if name in VIDEO_OPTIONS}
    with reading(path):
        kind = kind_of(path)
        if columns and path.suffix.lower() in _TEXT and path.is_file():
            kind = "table"
        allowed = {"ignore_columns", "feature_columns"} if kind == "per_video" else set()
        if columns.keys() - allowed and kind != "table":
            raise ValueError(f"{next(iter(columns))} applies only to text tables.")
        if settings and kind not in ("videos", "store"):
            raise ValueError(f"{next(iter(settings))} applies only to videos.")
        if streams and kind != "per_video":
            raise ValueError("streams applies only to files of features for each video.")
        if isinstance(settings.get("feature"), list | tuple):
            raise ValueError("only `extract` takes several features. Name one.")
    store = path
    keeps_labels = labels is None
    if labels:  # read now, as a wrong name should not show only after hours
        with reading(Path(labels)):
            keeps_labels = label_table.only_divides(Path(labels))
    if kind == "videos":
        fit_on = training_videos(Path(labels), path, split) if labels else None
        store = extract(path, model=model, fit_on=fit_on, progress=progress, **settings).out
    with reading(path):
        if kind == "table":
            table, implied = (
                arff.read(path) if path.suffix.lower() == ".arff" else (tables.sniff(path), {})
            )
            data = instance_table.read(
                table, None if keeps_labels else relabel, dim, **implied | columns
            )
            data = relabel(data) if keeps_labels else data
        elif kind in ("videos", "store", "per_video"):
            if kind == "per_video":
                data = feature_folder.read(path, streams, Path(labels) if labels else None)
            else:
                data = feature_store.read(store)
                require_agreement(settings, data.extraction or {})
            if data.failed:
                on_failed(data.failed)
            data = data.replace(split=video_folder.split_by_subfolder(data.ids))
            if keeps_labels:
                learned = events[0] if len(events) == 1 else None
                data = video_folder.label_by_subfolder(data, positive or learned)
                data = data if data.events else conventions.label_by_name(data)
            data = relabel(data)
            if kind == "per_video":
                data = feature_folder.with_columns(data, dim, **columns)
        else:
            data = relabel(_read_file(path, kind, model and model.feature_names))
        data = splits.settle(data, split)
    if model:
        model.require_same_extraction(data)
    return _with_positive(data, positive or (_ANY_EVENT if events == (_ANY_EVENT,) else None))


def kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if feature_store.is_store(path):
        return "store"
    if (path.is_dir() or suffix == ".npz") and packed.is_packed(path):
        return "packed"
    if video_folder.holds_videos(path) and not (
        path.is_dir() and feature_folder.outnumber_videos(path)
    ):
        return "videos"
    if path.is_dir():
        for store in filter(feature_store.is_store, sorted(path.glob("*/"))):
            raise ValueError(f"it holds feature stores. Name one, such as {store}.")
        return "per_video"
    if suffix not in _KINDS:
        raise ValueError(
            f"there is no reader for {suffix} files. Use a video, a table (.csv, .parquet, .xlsx, "
            ".arff), arrays (.npy, .npz, .h5, .safetensors), .svm, .mat, or a folder."
        )
    return "per_video" if suffix == ".txt" and array_files.is_bare_matrix(path) else _KINDS[suffix]


def training_videos(
    labels: Path, videos: Path, part: str | None = None
) -> Callable[[list[str]], list[bool]]:
    """For `extract`'s `fit_on`: the videos that neither this table nor a subfolder holds out.

    Where no split will do the testing, half of the table's groups are spared for cross-validation.
    """
    root = (videos if videos.is_dir() else videos.parent).resolve()

    def allowed(ids: list[str]) -> list[bool]:
        with reading(labels):
            files = [root / video for video in ids]
            may, groups = label_table.trainable_and_groups(labels, ids, files, part != "all")
        may &= part == "all" or video_folder.trainable(ids)
        names, group = np.unique(groups[may], return_inverse=True)
        if (may.all() or splits.part_of(part or "") == "train") and len(names) < len(group):
            order = np.random.default_rng(0).permutation(len(names))
            may[np.flatnonzero(may)] = order[group] < len(names) / 2
        return may.tolist()

    return allowed


def _read_file(path: Path, kind: Kind, feature_names: Sequence[str] | None) -> Dataset:
    if kind == "packed":
        return packed.read_folder(path) if path.is_dir() else packed.read_npz(path)
    if kind == "svm":
        return svmlight.read(path, feature_names)
    from milsri_jax.data import matlab  # SciPy's readers are slow to import

    return matlab.read(path)


def _with_positive(data: Dataset, positive: str | None) -> Dataset:
    known = {event.casefold() for event in data.events}
    if positive == _ANY_EVENT and positive not in known:
        if not known:
            return data
        use = data.use.all(1) | (data.signs > 0).any(0)
        return data.replace(labels=data.labels.any(1), events=[positive], use=use, shot_labels=None)
    return data if positive is None else data.with_events([positive])
