"""From a folder of videos to a feature store."""

import collections
import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from milsri_jax.data import cache, feature_store
from milsri_jax.data.files import DRAFT_PREFIX
from milsri_jax.data.store_parts import PartWriter, Record
from milsri_jax.data.store_writer import StoreWriter, digest_of, is_waiting
from milsri_jax.data.video_folder import list_videos, trainable
from milsri_jax.pipeline.detector import inputs_of
from milsri_jax.pipeline.encoder_fitting import with_encoders
from milsri_jax.pipeline.extraction_recipe import FEATURES, Recipe, settle
from milsri_jax.pipeline.progress import progress_bar
from milsri_jax.video.clips import Job
from milsri_jax.video.extraction import Piece, describe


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
    model: Any = None,
    shard: tuple[int, int] = (1, 1),
    fit_on: Callable[[list[str]], Sequence[bool]] | None = None,
    progress: bool = False,
    **options: Any,
) -> Extracted:
    """Stores each video's shots, features and thumbnails, for `load` to read.

    It skips what an earlier run has done, unless the video has changed. A video that cannot be read
    is named in the result, and does not stop the others.

    Args:
      videos: A folder, searched with its subfolders, or one file.
      out: The store's folder. By default it is one in the user's cache.
      model: A detector or an indexer, or its folder, whose settings and encoder to use. Others are
        then refused.
      shard: (i, n) does only part i of n. Count from 1 to n, or from 0 to n - 1.
      fit_on: Given the videos' ids, says which a new encoder may learn from. By default any,
        unless the subfolders are a split.
      progress: Show a bar on stderr.
      **options:
        feature: "dinov2" (the default), "vgg16", "sift_dense", "sift_harris", "csift_dense",
          "csift_harris", "idt", "keyframes", a `Backbone`, or any function from uint8 RGB frames
          [N, H, W, 3] to features [N, D]. A list of names makes a store for each inside `out`, in
          one pass over the videos.
        weights: A folder with the named network's `model.safetensors`, in place of the download.
        size: The (H, W) that a function gets, (224, 224) by default; or of "keyframes", (112, 112).
        words, gaussians: The size of SIFT's codebook (4,096), and of each of idt's mixtures (256).
        encoders: An earlier `out`, whose encoders to use in place of fitting new ones.
        tracks, track_layout: For "idt", a folder with the original program's output for each
          video, to use in place of ours, and its layout ("text").
        shots, max_seconds, keyframes: Those of `ShotSettings`.
        pooling: Of a shot's keyframes: "mean" (the default) or "max". The result has length 1.
        scene_lists: For shots="csv", the folder of the lists if they are not beside the videos.
    """
    index, count = shard
    if not (isinstance(index, int) and isinstance(count, int) and 0 <= index <= count > 0):
        raise ValueError(f"There is no shard {index}/{count}. Those of n are 1/n to n/n.")
    source = _absolute(Path(videos))
    root, files = list_videos(source)
    names = options["feature"] if isinstance(options.get("feature"), list | tuple) else None
    stores = _claim(out, names)  # before the wait for a network
    each = [options | {"feature": name} for name in names] if names else [options]
    recipes = settle(inputs_of(model)[0], each)
    makers = [_job_maker(root, files, recipe) for recipe in recipes]
    job_of = makers[max(range(len(recipes)), key=lambda r: recipes[r].tracks is not None)]
    with _blaming(Path(out or cache.cache_folder())):
        allowed = fit_on or trainable
        recipes = with_encoders(
            recipes, stores, source, list(map(job_of, files)), allowed, progress
        )
    homes = [
        s or cache.cached_store(source, r.extraction) for s, r in zip(stores, recipes, strict=True)
    ]
    if progress and out is None:
        print(f"The features of {videos} are kept in {homes[0]}.", file=sys.stderr)

    share = files[(index - 1) % count :: count]
    with _blaming(Path(out or homes[0])):
        targets = [
            _Target(*own, source, root, files) for own in zip(homes, recipes, makers, strict=True)
        ]
        todo = collections.defaultdict(list)
        for file in share:  # a failure is tried again, since its cause may lie outside the file
            if lacking := tuple(own for own in targets if "shots" not in own.known[file]):
                todo[lacking].append(job_of(file))
        for lacking, jobs in todo.items():
            _run(jobs, lacking, progress)
        for target in {target for lacking in todo for target in lacking}:
            target.known = target.writer.finish()

    failed: dict[str, str] = {}
    tried = [job.name for jobs in todo.values() for job in jobs]
    for target in targets:
        failed |= feature_store.failures({f: target.known[f] for f in share if f in target.known})
    return Extracted(
        out=Path(out or homes[0]),
        videos=len(targets[0].known),
        extracted=sum(all("shots" in own.known.get(f, {}) for own in targets) for f in tried),
        reused=len(share) - len(tried),
        failed=failed,
        removed=max(target.removed for target in targets),
        waiting=max(sum(map(is_waiting, target.known.values())) for target in targets),
        shots=sum(record.get("shots", 0) for record in targets[0].known.values()),
    )


class _Target:
    """One feature's store, with what is known about each video in it."""

    def __init__(
        self,
        store: Path,
        recipe: Recipe,
        job_of: Callable[[str], Job],
        source: Path,
        root: Path,
        files: list[str],
    ) -> None:
        self.recipe = recipe
        self.writer = StoreWriter(store, recipe.extraction, lambda file: job_of(file).inputs)
        self.known, self.removed = self.writer.begin(source, root, files, recipe.encoder)


def _claim(out: Any, names: Sequence[str] | None) -> list[Path | None]:
    """The store for each feature, or None for one in the cache."""
    if names is None:
        stores = [None if out is None else Path(out)]
    else:
        if out is None or not names or len(set(names) & set(FEATURES)) < len(names):
            raise ValueError(
                "Several features need `extract` and a folder to write, and are different names "
                f"among {', '.join(FEATURES)}."
            )
        others = {e.name for e in Path(out).glob("*") if not e.name.startswith(DRAFT_PREFIX)}
        if others := others - set(FEATURES):
            raise ValueError(
                f"{out} holds {min(others)}, and was left as it is. Choose another folder."
            )
        stores = [Path(out, name) for name in names]
    for store in filter(None, stores):
        feature_store.FORMAT.claim(store)
    return stores


def _run(jobs: list[Job], targets: Sequence[_Target], progress: bool) -> None:
    def identify(file: str) -> list[Record]:
        once = functools.cache(digest_of)  # the stores share the video
        return [
            {"stamp": t.known[file]["stamp"], "sha256": t.writer.digest(file, once)}
            for t in targets
        ]

    parts: dict[str, list[PartWriter]] = collections.defaultdict(
        lambda: [target.writer.new_part() for target in targets]
    )
    features, recipe = [target.recipe.feature for target in targets], targets[0].recipe
    events = describe(jobs, features, recipe.shots, recipe.pooling, identify)
    with progress_bar(len(jobs), "Extracting", "video", progress) as bar:
        try:
            for event in events:
                file = event.job.name
                if isinstance(event, Piece):
                    for part, values in zip(parts[file], event.values, strict=True):
                        part.add(event.shot, values, event.thumbnail)
                    continue
                failure = {} if event.error is None else {"error": event.error}
                for target, part, record in zip(targets, parts[file], event.identity, strict=True):
                    target.writer.save_part(file, part, record | failure)
                    part.close()
                del parts[file]
                bar.update()
        finally:
            events.close()
            for part in itertools.chain(*parts.values()):
                with contextlib.suppress(OSError):  # it is thrown away, flushed or not
                    part.close()


def _job_maker(root: Path, files: list[str], recipe: Recipe) -> Callable[[str], Job]:
    stems = collections.Counter(Path(file).stem for file in files)

    def beside(folder: Path, file: str, ending: str) -> Path:
        stem = Path(file).stem
        own = (folder / file).with_name(stem + ending)
        on_top = folder / own.name
        return on_top if stems[stem] == 1 and not own.exists() and on_top.exists() else own

    def job_of(file: str) -> Job:
        job = Job(file, root / file)
        if recipe.shots.shots == "csv":  # PySceneDetect's name for its list
            job = job._replace(scene_list=beside(recipe.scene_lists or root, file, "-Scenes.csv"))
        if recipe.tracks:
            folder, layout = recipe.tracks
            ending = ".txt" if layout == "text" else ".bin"
            job = job._replace(tracks=(beside(folder, file, ending), layout))
        return job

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
