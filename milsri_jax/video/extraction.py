"""From videos to a stream of described shots, in bounded memory.

Threads decode while the caller's thread runs the network, on batches that span videos.
"""

import collections
import contextlib
import io
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.nn.backbones import Backbone
from milsri_jax.video.keyframes import display_aspect, shots_with_keyframes
from milsri_jax.video.shots import Shot, ShotSettings

POOLINGS: dict[str, Callable[..., np.ndarray]] = {"mean": np.mean, "max": np.max}

_THUMBNAIL_SIDE = 160
_THUMBNAIL_QUALITY = 70
_MOST_DECODERS = 4  # each has FFmpeg's threads too, and a buffer of recent frames
_BATCHES_AHEAD = 4


class Job(NamedTuple):
    name: str
    path: Path
    scene_list: Path | None = None


class Piece(NamedTuple):
    """One shot of a job."""

    job: Job
    shot: Shot
    values: np.ndarray  # its keyframes [K, H, W, 3], and after the network its features [D]
    thumbnail: bytes


class End(NamedTuple):
    """Follows a job's last piece. With an `error`, those pieces are not the whole video."""

    job: Job
    identity: Any
    error: str | None


def describe(
    jobs: Sequence[Job],
    backbone: Backbone,
    settings: ShotSettings,
    pooling: str,
    identify: Callable[[str], Any],
) -> Generator[Piece | End, None, None]:
    """Yields each job's pieces in order, then its end. Different jobs may interleave.

    `identify` gets a job's name just before its video is read, and its result is in the `End`.
    """
    import av  # noqa: F401  # its absence is one error, not a fault of every video

    def decoded(job: Job) -> Generator[Piece | End, None, None]:
        identity, error = identify(job.name), None
        try:
            aspect = display_aspect(job.path)
            for shot, frames in shots_with_keyframes(
                job.path, settings, backbone.size, job.scene_list
            ):
                yield Piece(job, shot, frames, thumbnail(frames[len(frames) // 2], aspect))
        except (ValueError, OSError) as fault:
            error = str(fault).replace(f"{job.path} ", "it ", 1)
        yield End(job, identity, error)

    ahead = max(1, _BATCHES_AHEAD * backbone.batch // settings.keyframes)
    with contextlib.closing(_in_threads(decoded, jobs, ahead)) as events:
        yield from _through_network(events, backbone, pooling)


def pool(features: np.ndarray, pooling: str) -> np.ndarray:
    """Keyframes' features [K, D] -> the shot's [D], of unit length unless all are zero.

    Example:
        >>> pool(np.array([[1.0, 4.0], [3.0, 0.0]]), "max").tolist()
        [0.6, 0.8]
    """
    pooled = POOLINGS[pooling](features.astype(float), axis=0)
    return pooled / (np.sqrt(np.square(pooled).sum()) or 1)


def thumbnail(frame: np.ndarray, aspect: float) -> bytes:
    """A JPEG of a resized frame, back in the video's own shape."""
    from PIL import Image

    width, height = (max(1, round(_THUMBNAIL_SIDE * min(1, side))) for side in (aspect, 1 / aspect))
    jpeg = io.BytesIO()
    small = Image.fromarray(frame).resize((width, height))
    small.save(jpeg, "JPEG", quality=_THUMBNAIL_QUALITY, optimize=True)
    return jpeg.getvalue()


def _through_network(
    events: Iterable[Piece | End], backbone: Backbone, pooling: str
) -> Iterator[Piece | End]:
    """The same events, with features for keyframes. Every batch but the last is full."""
    waiting: collections.deque[Piece | End] = collections.deque()
    frames: list[np.ndarray] = []
    features: list[np.ndarray] = []

    def advance(count: int) -> Iterator[Piece | End]:
        if count:
            features.extend(backbone(np.stack(frames[:count])))
            del frames[:count]
        while waiting and (isinstance(waiting[0], End) or len(waiting[0].values) <= len(features)):
            event = waiting.popleft()
            if isinstance(event, Piece):
                own = np.stack([features.pop(0) for _ in event.values])
                event = event._replace(values=pool(own, pooling))
            yield event

    for event in events:
        waiting.append(event)
        frames.extend(event.values if isinstance(event, Piece) else ())
        yield from advance(len(frames) - len(frames) % backbone.batch)
    yield from advance(len(frames))


def _in_threads(
    produce: Callable[[Job], Generator[Piece | End, None, None]], jobs: Sequence[Job], ahead: int
) -> Generator[Piece | End, None, None]:
    """All that `produce` yields for the jobs, made at most `ahead` items before it is needed."""
    made: queue.Queue[Piece | End | BaseException | None] = queue.Queue(ahead)
    todo, stopped = iter(jobs), threading.Event()

    def work() -> None:
        try:
            for job in todo:
                with contextlib.closing(produce(job)) as events:
                    for event in events:
                        made.put(event)
                        if stopped.is_set():
                            return
        except BaseException as error:
            made.put(error)
        finally:
            made.put(None)

    working = min(len(jobs), _MOST_DECODERS, max(1, _cores() // 2))
    for _ in range(working):
        threading.Thread(target=work, name="milsri decoder", daemon=True).start()
    try:
        while working:
            if (item := made.get()) is None:
                working -= 1
            elif isinstance(item, BaseException):
                raise item
            else:
                yield item
    finally:
        stopped.set()
        while working:  # a thread left inside FFmpeg could crash the interpreter's exit
            working -= made.get() is None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
