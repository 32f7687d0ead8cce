"""Concepts without annotation: each learns from a folder of images, such as a web search's."""

import hashlib
import os
import re
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax import extras
from milsri_jax.concepts.indexer import Indexer
from milsri_jax.concepts.training import train
from milsri_jax.core.bags import Bags
from milsri_jax.core.checks import one_of
from milsri_jax.core.features import aligned_empty
from milsri_jax.data import memory
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.errors import reading
from milsri_jax.data.extraction_settings import SIFTS
from milsri_jax.data.judgements import Judgements
from milsri_jax.data.video_folder import files_under
from milsri_jax.pipeline.encoder_fitting import MOST_DESCRIPTORS
from milsri_jax.pipeline.extraction_recipe import VIDEO_OPTIONS, settle
from milsri_jax.pipeline.progress import progress_bar
from milsri_jax.video import descriptors
from milsri_jax.video.clips import shaped
from milsri_jax.video.codebook import REGIONS
from milsri_jax.video.threads import cores
from milsri_jax.video.word_search import arranged

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".jfif")
_MOST_IMAGES = 1000  # of a concept
_SAMPLED_IMAGES = 256
_LAST_PRIOR = 0.1


def train_on_images(
    folder: str | os.PathLike[str], *, progress: bool = False, **options: Any
) -> Indexer:
    """An RBF SVM on SIFT words for each subfolder, against the others' images. It scores videos.

    Args:
      folder: Has a subfolder of images for each concept. Their names sort by search rank, and the
        first 1,000 count. Copies of a picture count once.
      progress: Show a bar on stderr.
      **options: Those of `train`, where `method="self_paced"` starts from a prior that falls with
        the rank. And those of `extract` for a SIFT `feature`, which the videos will get.
    """
    video = {"feature": "sift_dense"} | {k: options.pop(k) for k in VIDEO_OPTIONS if k in options}
    one_of("feature", name := video["feature"], SIFTS)
    (recipe,) = settle(None, [video])
    with ThreadPoolExecutor(cores()) as pool:
        paths, prior, judgements = _listed(Path(folder), pool.map)
        width = sum(rows * columns for rows, columns in REGIONS) * recipe.extraction["words"]
        with reading(Path(folder)):
            memory.require(4 * len(paths) * width, "Use fewer images, or fewer --words.")
        if recipe.encoder is None:
            rng = np.random.default_rng(0)
            some = [paths[i] for i in rng.permutation(len(paths))[:_SAMPLED_IMAGES]]
            found = pool.map(lambda path: descriptors.sift_of(name, _picture(path))[0], some)
            sample = [rng.permutation(own)[: MOST_DESCRIPTORS // len(some)] for own in found]
            words = recipe.extraction["words"]
            recipe = recipe.with_encoder(
                descriptors.fit_encoder(name, np.concatenate(sample), words)
            )
        encoder = recipe.encoder or {}
        features = aligned_empty((len(paths), width))
        book = arranged(encoder["words"])
        vectors = pool.map(lambda own: descriptors.picture_vector(name, _picture(own), book), paths)
        with progress_bar(len(paths), "Extracting", "image", progress) as bar:
            for row, vector in enumerate(vectors):
                features[row] = vector
                bar.update()
    bags = Bags.from_packed(features, np.ones(len(paths), int))
    data = Dataset(bags, extraction=recipe.extraction, encoder=encoder)
    paced: dict[str, Any] = {"prior": prior} if options.get("method") == "self_paced" else {}
    options = {"method": "svm", "kernel": "rbf", "unjudged_negative": True, **paced, **options}
    return train(data, judgements, progress=progress, **options)


def _listed(
    folder: Path, each: Callable[..., Iterable[Any]]
) -> tuple[list[Path], np.ndarray, Judgements]:
    """The distinct pictures, a weight for each, and their concepts."""
    concepts = sorted(own for own in folder.iterdir() if own.is_dir() and own.name[0] != ".")
    if len(concepts) < 2:
        raise ValueError(f"{folder} needs a subfolder of images for each of two or more concepts.")
    first: dict[bytes, tuple[int, Path, float]] = {}
    rows: list[tuple[int, str]] = []
    unreadable = []
    for concept in concepts:
        files = (f for f in files_under(concept) if f.suffix.lower() in _SUFFIXES)
        ranked, known = sorted(files, key=_by_number)[:_MOST_IMAGES], len(rows)
        weights = np.linspace(1, _LAST_PRIOR, len(ranked))
        for path, weight, digest in zip(ranked, weights, each(_digest, ranked), strict=True):
            if digest is None:
                unreadable.append(path)
            else:
                rows.append((first.setdefault(digest, (len(first), path, weight))[0], concept.name))
        if len(rows) == known:
            raise ValueError(f"{concept} holds no image that can be read.")
    if unreadable:
        warnings.warn(
            f"Left out {len(unreadable):,} images that cannot be read, such as {unreadable[0]}.",
            stacklevel=3,
        )
    shots, names = zip(*rows, strict=True)
    _, paths, prior = zip(*first.values(), strict=True)
    return list(paths), np.array(prior), Judgements.from_rows(shots, names, 1)


def _by_number(path: Path) -> list[Any]:
    """2.jpg comes before 10.jpg."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path)))]


def _picture(path: Path) -> np.ndarray:
    with extras.require("PIL.Image").open(path) as image:
        image.draft("RGB", (descriptors.LONGER_SIDE,) * 2)
        upright = extras.require("PIL.ImageOps").exif_transpose(image).convert("RGB")
    size = shaped(upright.width / upright.height, descriptors.LONGER_SIDE)
    return np.asarray(upright.resize(size[::-1]))


def _digest(path: Path) -> bytes | None:
    try:
        return hashlib.sha256(_picture(path)).digest()
    except (OSError, SyntaxError, extras.require("PIL.Image").DecompressionBombError):
        return None
