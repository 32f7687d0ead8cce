"""Concept scores: a `Dataset` with a feature for each concept, made a few concepts at a time."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.features import aligned_empty
from milsri_jax.data import packed, trec
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.files import DRAFT_PREFIX, flush, replacing
from milsri_jax.data.judgements import Judgements, shot_count, shot_ids, shots_in, signs_of
from milsri_jax.data.storage import Format
from milsri_jax.metrics.ranking import ap_of_split
from milsri_jax.pipeline.journal import sketch

FORMAT = Format("scores", version=1)

_VALUES_AT_ONCE = 2**26


class Interim(NamedTuple):
    """Scratch space for scores that a later step reads. The same job finds them finished."""

    folder: Path


type Destination = str | os.PathLike[str] | Interim | None


def blocks(shots: int, concepts: int, load: int = 1) -> Iterator[slice]:
    """Runs of concepts whose scores, `load` times over, take a bounded amount of memory."""
    size = max(1, _VALUES_AT_ONCE // (shots * load))
    return (slice(first, min(first + size, concepts)) for first in range(0, concepts, size))


def concepts_of(scores: Dataset) -> tuple[str, ...]:
    if scores.feature_names is None:
        raise ValueError("These are features, not concept scores: their columns have no names.")
    return scores.feature_names


def columns(scores: Dataset, concepts: Sequence[str]) -> np.ndarray:
    """A copy of some concepts' scores, [concepts, R]."""
    place = {concept: column for column, concept in enumerate(concepts_of(scores))}
    return np.ascontiguousarray(np.asarray(scores.bags.features)[:, [place[c] for c in concepts]].T)


def each_concept(scores: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    names = concepts_of(scores)
    for block in blocks(len(scores.bags.valid), len(names)):
        yield from zip(names[block], columns(scores, names[block]), strict=True)


def require_same_shots(datasets: Sequence[Dataset]) -> None:
    for other in datasets[1:]:
        if other.ids != datasets[0].ids or not np.array_equal(
            other.bags.lengths, datasets[0].bags.lengths
        ):
            raise ValueError(
                "All scores and features must be of the same shots, in the same order."
            )


def run_of(scores: Dataset, depth: int = 2000) -> trec.Run:
    """Each concept's `depth` best shots, and any that tie with the last, for `write_run`."""
    if depth < 1:
        raise ValueError("depth must be 1 or more.")
    ids, run, cut = shot_ids(scores), {}, max(len(scores.bags.valid) - depth, 0)
    for concept, own in each_concept(scores):
        best = np.flatnonzero(own >= np.partition(own, cut)[cut])
        run[concept] = dict(zip(ids[best].tolist(), own[best].tolist(), strict=True))
    return run


def mean_ap(scores: Dataset, judgements: Judgements, unjudged_negative: bool = False) -> float:
    """Over the concepts that have scores and a positive shot. Of a split, its test part."""
    table, tested, aps = judgements.on(scores), shots_in(scores, "test", "validation"), []
    for concept, own in each_concept(scores):
        if concept in judgements.concepts:
            signs = signs_of(table, judgements.concepts.index(concept), unjudged_negative) * tested
            aps += [ap_of_split(own[signs > 0], own[signs < 0])] if signs.max() > 0 else []
    if not aps:
        raise ValueError("No concept has both scores and a positive judgement.")
    return float(np.mean(aps))


def claim(folder: Path) -> None:
    """Raises unless `folder` holds nothing but scores, since new ones replace all of it."""
    FORMAT.claim(folder)
    ours = {FORMAT.manifest_path(folder).name, *(f"{name}.npy" for name in packed.NAMES)}
    for entry in folder.glob("*"):
        if entry.name not in ours and entry.suffix != ".done":
            raise ValueError(f"{folder} also holds {entry.name}, and was left as it is.")


def tabulate(
    like: Dataset,
    concepts: Sequence[str],
    compute: Callable[[slice], np.ndarray],  # some of the concepts -> [R, k]
    out: Destination,
    job: Sequence[Any],  # with `sources`, all that decides the result
    sources: Sequence[Dataset],
    load: int = 1,
) -> Dataset:
    """The videos of `like` with new scores. In a folder `out`, an unfinished job resumes."""
    shape = shot_count(like), len(concepts)
    named = {"extraction": None, "encoder": None, "other_columns": None, "feature_names": concepts}
    if out is None:
        values = aligned_empty(shape)
        for block in blocks(*shape, load):
            values[:, block] = compute(block)
        return like.replace(bags=Bags.from_packed(values, like.bags.lengths), **named)

    digest = hashlib.sha256(repr((shape, concepts)).encode())
    for part in (*job, *map(sketch, sources)):
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())

    def write(draft: Path) -> None:
        _fill(draft, digest.hexdigest(), shape, compute, load)
        small = packed.arrays_of(like.replace(feature_names=None), features=False)
        for name, array in (small | {"feature_names": np.array(concepts)}).items():
            np.save(draft / f"{name}.npy", array)

    if isinstance(out, Interim):
        write(out.folder)
        return packed.read_folder(out.folder)
    folder = Path(out).resolve()
    claim(folder)
    with _draft_of(folder) as draft:
        write(draft)
        FORMAT.write_manifest(draft, FORMAT.header)
        _swap(draft, folder)
    return packed.read_folder(folder)


def in_steps(steps: Sequence[Callable[[Any, Destination], Dataset]], out: Path) -> Dataset:
    """Each step gets the scores of the one before, and where to put its own. All of them resume."""
    with _draft_of(out.resolve(), ".steps") as scratch:
        scores = None
        try:
            for number, step in enumerate(steps[:-1]):
                scores = step(scores, Interim(scratch / str(number)))
            final = steps[-1](scores, out)
        except ValueError:  # refused, so this job will never be resumed
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        shutil.rmtree(scratch, ignore_errors=True)
    return final


@contextlib.contextmanager
def _draft_of(folder: Path, ending: str = "") -> Iterator[Path]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = folder.with_name(DRAFT_PREFIX + folder.name + ending)
    with filelock.FileLock(f"{draft}.lock"):
        yield draft


def _fill(draft: Path, job: str, shape: tuple[int, int], compute: Any, load: int) -> None:
    note, file = draft / f"{job}.done", draft / "features.npy"
    if not note.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        # Written out, as a full disk under a sparse memory map would kill the process.
        with file.open("wb") as stream:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
            for block in blocks(*shape):
                stream.write(bytes(4 * shape[0] * (block.stop - block.start)))
    done = int(note.read_text()) if note.exists() else 0
    for block in blocks(*shape, load):
        if block.stop > done:
            np.lib.format.open_memmap(file)[:, block] = compute(block)
            flush(file)
            with replacing(note) as new:
                new.write_text(str(block.stop))


def _swap(draft: Path, folder: Path) -> None:
    """The earlier scores are removed only once the new ones are in place."""
    earlier = draft.with_name(f"{draft.name}.earlier")
    if folder.exists():
        shutil.rmtree(earlier, ignore_errors=True)
        folder.rename(earlier)
    draft.rename(folder)
    shutil.rmtree(earlier, ignore_errors=True)
    for note in folder.glob("*.done"):
        note.unlink()
