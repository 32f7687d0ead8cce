"""Finds the encoders that a run lacks, or fits them on a bounded sample of its videos."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from milsri_jax.data import cache, encoder_file
from milsri_jax.data.extraction_settings import require_same
from milsri_jax.data.feature_store import FORMAT, is_store, video_id
from milsri_jax.data.storage import ENCODER, LOCK
from milsri_jax.data.store_writer import digest_of
from milsri_jax.pipeline.extraction_recipe import Recipe
from milsri_jax.pipeline.progress import progress_bar
from milsri_jax.video import descriptors
from milsri_jax.video.clips import Job, clips
from milsri_jax.video.reservoir import Reservoir
from milsri_jax.video.threads import cores, in_threads

MOST_DESCRIPTORS = 2**16

_MOST_VIDEOS = 128
_MOST_THREADS = 16


def with_encoders(
    recipes: list[Recipe],
    stores: Sequence[Path | None],
    source: Path,
    jobs: list[Job],
    allowed: Callable[[list[str]], Sequence[bool]],
    progress: bool,
) -> list[Recipe]:
    """A store keeps its first encoder for good. So does the cache, for the same allowed videos."""
    lacking = [r for r, recipe in enumerate(recipes) if recipe.feature is None]
    if not lacking:
        return recipes
    may = np.array(allowed([video_id(job.name) for job in jobs]), bool)
    barred = [job.name for job, own in zip(jobs, may, strict=True) if not own]
    recipes, homes = list(recipes), {}
    for r in lacking:
        homes[r] = stores[r] or cache.cached_store(source, recipes[r].extraction | {"not": barred})
    with contextlib.ExitStack() as locks:  # other shards wait, and then find what was fitted
        for home in sorted(homes.values()):
            home.mkdir(parents=True, exist_ok=True)
            locks.enter_context(filelock.FileLock(home / LOCK))
        found = {r: _kept(homes[r], recipes[r]) for r in lacking}
        if new := [r for r in lacking if found[r] is None]:
            chosen = _some([job for job, own in zip(jobs, may, strict=True) if own])
            for r, encoder in zip(
                new, _fit([recipes[r] for r in new], chosen, progress), strict=True
            ):
                encoder_file.write(homes[r], encoder)
                found[r] = encoder
    return [
        own.with_encoder(kept) if (kept := found.get(r)) else own for r, own in enumerate(recipes)
    ]


def _kept(home: Path, recipe: Recipe) -> encoder_file.Arrays | None:
    if is_store(home):
        stored = FORMAT.manifest(home)["extraction"]
        wanted = recipe.extraction | {"encoder": stored.get("encoder")}
        require_same(
            wanted, stored, f"The store {home}", "Use its settings, or choose another folder."
        )
        return encoder_file.read(home, stored["encoder"])
    if (home / ENCODER).exists():  # fitted by a run that has yet to list its videos
        encoder = encoder_file.read(home)
        if encoder["made_for"].tobytes() == _purpose(recipe).tobytes():
            return encoder
    return None


def _purpose(recipe: Recipe) -> np.ndarray:
    return np.frombuffer(repr(sorted(recipe.extraction.items())).encode(), np.uint8)


def _some(jobs: list[Job]) -> list[Job]:
    """At most half, so that cross-validation has videos left that the encoder never saw."""
    count = min(_MOST_VIDEOS, -(-len(jobs) // 2))
    return [jobs[i] for i in np.random.default_rng(0).permutation(len(jobs))[:count]]


def _fit(recipes: list[Recipe], jobs: list[Job], progress: bool) -> list[encoder_file.Arrays]:
    names, faults = [recipe.extraction["feature"] for recipe in recipes], []

    def sampled(number: int) -> Generator[tuple[int, Any], None, None]:
        kept = [Reservoir(MOST_DESCRIPTORS // len(jobs), number) for _ in names]
        try:
            for place, clip in enumerate(clips(jobs[number], recipes[0].shots), 1):
                if place.bit_count() == 1:  # a few shots from all along a video of unknown length
                    for name, own in zip(names, kept, strict=True):
                        for batch in descriptors.descriptors(name, clip):
                            own.add(batch)
        except (ValueError, OSError) as fault:  # extraction will name the video
            faults.append(fault)
        yield number, [own.sample() for own in kept]

    samples = {}
    made = in_threads(sampled, range(len(jobs)), min(cores(), _MOST_THREADS), len(jobs))
    with progress_bar(len(jobs), "Sampling", "video", progress) as bar, contextlib.closing(made):
        for number, own in made:
            samples[number] = own
            bar.update()
    if jobs and len(faults) == len(jobs):
        raise faults[0]

    encoders, digests = [], [digest_of(job.path) for job in jobs]
    with progress_bar(len(names), "Fitting", "encoder", progress) as bar:
        for r, (name, recipe) in enumerate(zip(names, recipes, strict=True)):
            rows = [part for number in sorted(samples) for part in samples[number][r]]
            size = recipe.extraction[descriptors.size_setting(name)[0]]
            encoder = descriptors.fit_encoder(name, np.concatenate(rows or [[]]), size)
            encoders.append(
                encoder_file.with_videos(encoder, digests) | {"made_for": _purpose(recipe)}
            )
            bar.update()
    return encoders
