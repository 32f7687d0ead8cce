"""The five descriptor features: what each reads from a shot, and how it is encoded."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from milsri_jax.data.encoder_file import Arrays
from milsri_jax.data.track_files import PARTS
from milsri_jax.video import fisher
from milsri_jax.video.clips import Clip, shaped
from milsri_jax.video.codebook import bag_of_words, kmeans
from milsri_jax.video.sift import sift
from milsri_jax.video.trajectories import trajectories
from milsri_jax.video.word_search import Codebook, arranged, nearest_words

LONGER_SIDE = 320  # pixels; every picture is resized to it, so that sizes of patches compare


def size_setting(name: str) -> tuple[str, int]:
    """The option that sizes this feature's encoder, and its default."""
    return ("gaussians", 256) if name == "idt" else ("words", 4096)


def size_of(encoder: Arrays) -> int:
    return len(encoder["words" if "words" in encoder else "shape_weights"])


def descriptors(name: str, clip: Clip) -> Iterator[np.ndarray]:
    """A shot's descriptors [N, D], a batch at a time."""
    size = shaped(clip.aspect, LONGER_SIDE)
    if name != "idt":
        return (sift_of(name, picture)[0] for picture in clip.frames.keyframes(size))
    return trajectories(clip.frames.every_frame(size)) if clip.tracks is None else clip.tracks


def sift_of(name: str, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sift(picture, dense=name.endswith("dense"), colour=name.startswith("c"))


def fit_encoder(name: str, sample: np.ndarray, size: int) -> Arrays:
    if not len(sample):
        what = "Nothing moves for 16 frames" if name == "idt" else "There is no texture"
        raise ValueError(f"{what} in what was sampled, so {name} has nothing to learn from.")
    if name != "idt":
        return {"words": kmeans(sample, size)}
    arrays: Arrays = {}
    for part, columns in PARTS.items():
        projection = fisher.pca(sample[:, columns], (columns.stop - columns.start) // 2)
        mixture = fisher.fit_mixture(
            np.asarray(fisher.project(sample[:, columns], projection)), size
        )
        arrays |= {f"{part}_{k}": v for k, v in (projection._asdict() | mixture._asdict()).items()}
    return jax.device_get(arrays)


def encoding(
    name: str, encoder: Arrays, pool: Callable[..., np.ndarray]
) -> Callable[[Clip], np.ndarray]:
    """The feature: from a shot to its vector."""
    if name == "idt":
        on_device = jax.device_put(encoder)
        return lambda clip: track_vector(descriptors(name, clip), on_device)
    book = arranged(encoder["words"])

    def encode(clip: Clip) -> np.ndarray:
        pictures = clip.frames.keyframes(shaped(clip.aspect, LONGER_SIDE))
        return pool([picture_vector(name, picture, book) for picture in pictures], axis=0)

    return encode


def picture_vector(name: str, picture: np.ndarray, book: Codebook) -> np.ndarray:
    values, places = sift_of(name, picture)
    return bag_of_words(nearest_words(values, book), places, book.size)


def track_vector(batches: Iterable[np.ndarray], encoder: Arrays) -> np.ndarray:
    """A Fisher vector for each part of the tracks, joined and scaled to length 1."""

    def each(kind: Any) -> dict[str, Any]:
        return {p: kind(*(encoder[f"{p}_{field}"] for field in kind._fields)) for p in PARTS}

    projections, mixtures = each(fisher.Projection), each(fisher.Mixture)
    sums = {part: fisher.total((), mixtures[part]) for part in PARTS}
    for tracks in _regrouped(batches, fisher.ROWS_AT_ONCE):
        for part, columns in PARTS.items():
            sums[part] += fisher.statistics(tracks[:, columns], mixtures[part], projections[part])
    return fisher.unit(np.concatenate([fisher.fisher_vector(sums[p], mixtures[p]) for p in PARTS]))


def _regrouped(batches: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows in multiples of `size`, so that only the last group needs padding."""
    rows = None
    for batch in batches:
        rows = batch if rows is None else np.concatenate([rows, batch])
        whole, rows = np.split(rows, [len(rows) - len(rows) % size])
        if len(whole):
            yield whole
    if rows is not None:
        yield rows
