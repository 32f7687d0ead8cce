"""Reads a folder with files of features for each video, as other tools write them."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.features import aligned_empty, storage_dtype
from milsri_jax.data import array_files, columns, guessing, memory, video_names
from milsri_jax.data.array_files import Stored
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import Refused
from milsri_jax.data.feature_store import video_id
from milsri_jax.data.video_folder import files_under

_MEDIA = video_names.VIDEO_SUFFIXES + video_names.AUDIO_SUFFIXES
_SIDECARS = ("_fps", "_timestamps_ms")
_PLAIN = "plain"  # the stream of a file whose name has none
_TWO_STREAMS = ("rgb", "flow")
_CROPS = (1, 5, 10)
_FILES_TO_TELL = 100
_THREADS = 4  # for files on a network, or compressed ones

type _Files = dict[str, dict[str, list[Path]]]  # by video, then by stream: a file for each crop


def read(path: Path, streams: Sequence[str] = (), labels: Path | None = None) -> Dataset:
    """Crops are averaged, and `streams` are joined side by side. The file `labels` is no video."""
    files = _listed(path, labels)
    streams = _chosen(files, streams)
    size = sum(own[s][0].stat().st_size for own in files.values() for s in streams if s in own)
    crop_axis = _crop_axis(own[streams[0]][0] for own in files.values() if streams[0] in own)
    found: dict[str, Stored] = {}
    failed: dict[str, str] = {}
    pool = ThreadPoolExecutor(_THREADS)
    try:
        each = pool.map(functools.partial(_video, streams, crop_axis), files.values())
        for (video, own), outcome in zip(files.items(), each, strict=True):
            if isinstance(outcome, str):
                failed[video] = outcome
            elif outcome:
                if not found:  # the other files will shrink or swell as the first did
                    on_disk = sum(own[stream][0].stat().st_size for stream in streams)
                    memory.require(size * outcome.features.nbytes / on_disk)
                found[video] = outcome
    finally:
        pool.shutdown(cancel_futures=True)
    if not found:
        reasons = " ".join(f"{video}: {why}" for video, why in list(failed.items())[:5])
        raise ValueError(f"it holds no features that can be read. {reasons}".strip())
    # A model remembers these names, and so which streams it needs in which order.
    widths = zip(streams, next(iter(found.values())).widths, strict=True)
    names = [f"{stream}_{n}" for stream, width in widths for n in range(width)]
    return _packed(found).replace(
        failed=failed, feature_names=None if [*streams] == [_PLAIN] else names
    )


def with_columns(
    data: Dataset,
    dim: int | None,
    ignore_columns: Sequence[str | int] = (),
    feature_columns: Sequence[str | int] = (),
) -> Dataset:
    """Leaves columns out, and refuses bookkeeping at either end that no model of `dim` expects."""
    names, x = [""] * data.bags.dim, data.bags.features
    ignored, vouched = (
        {columns.position(names, c) for c in own} for own in (ignore_columns, feature_columns)
    )
    kept = [c for c in range(len(names)) if c not in ignored]
    for c in sorted({*kept[:2], *kept[-1:]} - vouched) if dim != len(kept) else ():
        values = np.asarray(x[:, c], float)
        if doubt := guessing.disguise(values, np.asarray(data.bags.bag_of_row), data.labels):
            raise guessing.doubt(f"column {c + 1}", c, doubt)
    if not ignored:
        return data
    named = data.feature_names and [data.feature_names[c] for c in kept]
    bags = Bags.from_packed(np.asarray(x)[:, kept], data.bags.lengths)
    return data.replace(bags=bags, feature_names=named)


def outnumber_videos(folder: Path) -> bool:
    """Whether most of what it holds is arrays that belong to none of its videos."""
    paths = list(files_under(folder))
    videos = {video_names.stem(p.name) for p in paths if p.suffix.lower() in _MEDIA}
    arrays = {
        video_names.stem(p.name)
        for p in paths
        if p.suffix.lower() in array_files.BINARY and not p.stem.endswith(_SIDECARS)
    }
    return len(arrays - videos) > 2 * len(videos)


def _listed(path: Path, labels: Path | None) -> _Files:
    root, paths = (path, sorted(files_under(path))) if path.is_dir() else (path.parent, [path])
    if path.is_dir():
        # Text beside arrays is notes or labels, and pickles beside either are copies of them.
        kinds = array_files.BINARY, array_files.TEXT, array_files.PICKLES
        by_kind = [[own for own in paths if own.suffix.lower() in kind] for kind in kinds]
        if len(by_kind[2]) > len(by_kind[1]):
            by_kind[1] = []
        paths = next(filter(None, by_kind), [])
        paths = [own for own in paths if not own.stem.endswith(_SIDECARS)]
        if labels:
            paths = [own for own in paths if own.name != labels.name or not own.samefile(labels)]
    if not paths:
        raise ValueError("it holds no videos, no feature store and no files of features.")

    names = {own: video_id(own.relative_to(root).with_suffix("").as_posix()) for own in paths}
    parts = {own: video_names.split_feature_name(name) for own, name in names.items()}
    # Where only some end in a stream's name and stand alone, it is part of the video's own name.
    files_of = collections.Counter(part.video for part in parts.values())
    if any(files_of[part.video] == 1 and not part.stream for part in parts.values()):
        for own, part in parts.items():
            if part.stream and files_of[part.video] == 1:
                parts[own] = part._replace(video=names[own], stream="")
    # Crops count from 0. Several files that do not are as many videos.
    cropped = {part.video for part in parts.values() if part.crop == "0"}
    alike = collections.Counter(part[:2] for part in parts.values())
    for own, part in parts.items():
        if part.crop and part.video not in cropped and alike[part[:2]] > 1:
            parts[own] = part._replace(video=f"{part.video}__{part.crop}", crop="")
    files: _Files = {}
    seen: dict[video_names.FeatureName, Path] = {}
    for own, part in parts.items():
        if (other := seen.setdefault(part, own)) != own:
            raise ValueError(f"{other.name} and {own.name} are both {part.video!r}. Keep one.")
        files.setdefault(part.video, {}).setdefault(part.stream or _PLAIN, []).append(own)
    return files


def _chosen(files: _Files, streams: Sequence[str]) -> Sequence[str]:
    present = sorted({stream for own in files.values() for stream in own})
    if streams and set(streams) <= set(present):
        return list(dict.fromkeys(streams))
    if not streams and (len(present) == 1 or set(present) == set(_TWO_STREAMS)):
        return present if len(present) == 1 else _TWO_STREAMS
    raise ValueError(
        f"its files are of the streams {', '.join(present)}. Say which to read with --streams; "
        "several, as a,b, are joined side by side."
    )


def _crop_axis(paths: Iterable[Path]) -> int:
    """Of arrays with three axes. A video of just 5 or 10 rows cannot tell, but the others can."""
    for path in itertools.islice(paths, _FILES_TO_TELL):
        with contextlib.suppress(ValueError, OSError):  # reported when it is read again
            shape = stored.features.shape if (stored := array_files.read(path)) else (0, 0)
            if len(shape) == 2:
                break
            if len(shape) == 3 and (shape[0] in _CROPS) != (shape[1] in _CROPS):
                return int(shape[1] in _CROPS)
    return 1


def _video(
    streams: Sequence[str], crop_axis: int, files: dict[str, list[Path]]
) -> Stored | str | None:
    """Its features, or why they cannot be read, or None if these are not files of features."""
    arrays, coords = [], None
    try:
        for stream in streams:
            if stream not in files:
                return f"it has no {stream} file."
            crops = [stored for path in files[stream] if (stored := array_files.read(path))]
            if not crops:
                return None
            coords, rows = crops[0].coords, [_rows(crop.features, crop_axis) for crop in crops]
            if len({own.shape for own in rows}) > 1:
                return "its crops differ in shape."
            arrays.append(rows[0] if len(rows) == 1 else np.mean(rows, 0))
    except Refused:
        raise
    except ValueError as fault:
        return str(fault)
    except OSError as fault:
        return f"it cannot be read ({fault.strerror})."
    if len(lengths := {len(array) for array in arrays}) > 1:
        raise Refused(
            f"the streams of {files[streams[0]][0].name} have {min(lengths)} and {max(lengths)} "
            "rows. Choose --streams of one length."
        )
    if coords is not None and coords.shape != (len(arrays[0]), 2):
        return f"its coords have shape {list(coords.shape)}, for {len(arrays[0])} rows."
    widths = tuple(array.shape[1] for array in arrays)
    return Stored(arrays[0] if len(arrays) == 1 else np.hstack(arrays), coords, widths)


def _rows(array: np.ndarray, crop_axis: int) -> np.ndarray:
    """[T, D], from that, [D], [T, crops, D] or [crops, T, D]."""
    if not array.size:
        raise ValueError("it is empty.")
    dtype = storage_dtype(array.dtype)
    if array.ndim == 3 and array.shape[crop_axis] in _CROPS:
        return array.mean(crop_axis, np.promote_types(dtype, "f4")).astype(dtype)
    if array.ndim not in (1, 2):
        raise ValueError(f"it has shape {list(array.shape)}; expected [shots, features].")
    with np.errstate(over="ignore"):  # reported later, as a value that is not finite
        return np.atleast_2d(array).astype(dtype, copy=False)


def _packed(found: dict[str, Stored]) -> Dataset:
    """Empties `found` as it goes, so that the features are held only once."""
    ids, lengths = list(found), [len(own.features) for own in found.values()]
    widths = {own.features.shape[1]: video for video, own in reversed(found.items())}
    if len(widths) > 1:
        (one, a), (other, b) = sorted(widths.items())[:2]
        raise ValueError(
            f"{a!r} has {one} features a row and {b!r} has {other}. Keep one kind of feature in a "
            "folder, with a row for each shot."
        )
    coords = [own.coords for own in found.values() if own.coords is not None]
    dtype = jnp.result_type(*{own.features.dtype for own in found.values()})
    features = aligned_empty((sum(lengths), *widths), dtype)
    for video, rows in zip(ids, np.split(features, np.cumsum(lengths)[:-1]), strict=True):
        rows[:] = found.pop(video).features
    shot_coords = np.concatenate(coords) if len(coords) == len(ids) else None
    return Dataset(Bags.from_packed(features, lengths, names=ids), ids=ids, shot_coords=shot_coords)
