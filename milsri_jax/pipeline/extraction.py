"""From a folder of videos to a feature store."""

import collections
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from milsri_jax.data import cache, feature_store
from milsri_jax.data.store_parts import PartWriter, Record
from milsri_jax.data.store_writer import StoreWriter, is_waiting
from milsri_jax.data.video_folder import list_videos
from milsri_jax.pipeline.detector import Detector, as_detector
from milsri_jax.pipeline.extraction_recipe import Recipe, settle
from milsri_jax.pipeline.training import progress_bar
from milsri_jax.video.extraction import Job, Piece, describe


class Extracted(NamedTuple):
    """What a run did, in videos. A shard's `extracted`, `reused` and `failed` are of its part."""

    out: Path
    videos: int
    extracted: int
    reused: int
    failed: dict[str, str]  # each with its reason
    removed: int  # from the store, as they are no longer in the folder
    waiting: int  # for other runs; the store can be read when there are none
    shots: int


def extract(
    videos: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    model: Detector | str | os.PathLike[str] | None = None,
    shard: tuple[int, int] = (1, 1),
    progress: bool = False,
    **options: Any,
) -> Extracted:
    """Stores each video's shots, features and thumbnails, for `load` to read.

    It skips what an earlier run has done, unless the video has changed. A video that cannot be read
    is named in the result, and does not stop the others.

    Args:
      videos: A folder, searched with its subfolders, or one file.
      out: The store's folder. By default it is one in the user's cache.
      model: A detector, or its folder, whose settings to use. Others are then refused.
      shard: (i, n) does only part i of n. Count from 1 to n, or from 0 to n - 1.
      progress: Show a bar on stderr.
      **options:
        feature: "dinov2" (the default), "vgg16", a `Backbone`, or any function from uint8 RGB
          frames [N, H, W, 3] to features [N, D].
        weights: A folder with the named network's `model.safetensors`, in place of the download.
        size: The (H, W) that a function gets; (224, 224) by default.
        shots, max_seconds, keyframes: Those of `ShotSettings`.
        pooling: Of a shot's keyframes: "mean" (the default) or "max". The result has length 1.
        scene_lists: For shots="csv", the folder of the lists if they are not beside the videos.
    """
    index, count = shard
    if not (isinstance(index, int) and isinstance(count, int) and 0 <= index <= count > 0):
        raise ValueError(f"There is no shard {index}/{count}. Those of n are 1/n to n/n.")
    source = _absolute(Path(videos))
    root, files = list_videos(source)
    if out is not None:
        feature_store.FORMAT.claim(Path(out))  # before the wait for a network
    recipe = settle(as_detector(model), **options)
    store = cache.cached_store(source, recipe.extraction) if out is None else Path(out)
    if progress and out is None:
        print(f"The features of {videos} are kept in {store}.", file=sys.stderr)

    job_of = _job_maker(root, files, recipe)
    writer = StoreWriter(store, recipe.extraction, lambda f: [p for p in job_of(f)[1:] if p])
    share = files[(index - 1) % count :: count]
    with _blaming(store):
        known, removed = writer.begin(source, root, files)
        # A failure is tried again, since its cause may lie outside the file.
        todo = [job_of(file) for file in share if "shots" not in known[file]]
        if todo:
            _run(todo, known, recipe, writer, progress)
            known = writer.finish()
    own = {file: known[file] for file in share if file in known}
    extracted = sum("shots" in own.get(job.name, {}) for job in todo)
    return Extracted(
        out=store,
        videos=len(known),
        extracted=extracted,
        reused=len(share) - len(todo),
        failed=feature_store.failures(own),
        removed=removed,
        waiting=sum(map(is_waiting, known.values())),
        shots=sum(record.get("shots", 0) for record in known.values()),
    )


def _run(
    jobs: list[Job], known: dict[str, Record], recipe: Recipe, writer: StoreWriter, progress: bool
) -> None:
    def identify(file: str) -> Record:
        return {"stamp": known[file]["stamp"], "sha256": writer.digest(file)}

    parts: dict[str, PartWriter] = collections.defaultdict(writer.new_part)
    events = describe(jobs, recipe.backbone, recipe.shots, recipe.pooling, identify)
    with progress_bar(len(jobs), "Extracting", "video", progress) as bar:
        try:
            for event in events:
                file = event.job.name
                if isinstance(event, Piece):
                    parts[file].add(event.shot, event.values, event.thumbnail)
                    continue
                failure = {} if event.error is None else {"error": event.error}
                writer.save_part(file, parts[file], event.identity | failure)
                parts.pop(file).close()
                bar.update()
        finally:
            events.close()
            for part in parts.values():
                with contextlib.suppress(OSError):  # it is thrown away, flushed or not
                    part.close()


def _job_maker(root: Path, files: list[str], recipe: Recipe) -> Callable[[str], Job]:
    if recipe.shots.shots != "csv":
        return lambda file: Job(file, root / file)
    folder, stems = recipe.scene_lists or root, collections.Counter(Path(f).stem for f in files)

    def job_of(file: str) -> Job:
        stem = Path(file).stem
        own = (folder / file).with_name(f"{stem}-Scenes.csv")  # PySceneDetect's name for it
        on_top = folder / own.name
        use_top = stems[stem] == 1 and not own.exists() and on_top.exists()
        return Job(file, root / file, on_top if use_top else own)

    return job_of


def _absolute(videos: Path) -> Path:
    """A linked video keeps the name that the user knows it by."""
    return videos.resolve() if videos.is_dir() else videos.parent.resolve() / videos.name


@contextlib.contextmanager
def _blaming(store: Path) -> Iterator[None]:
    """A write to a full disk names no file, or one of the store's own."""
    try:
        yield
    except OSError as error:
        if error.errno and Path(error.filename or store).resolve().is_relative_to(store.resolve()):
            raise OSError(error.errno, error.strerror, str(store)) from None
        raise
