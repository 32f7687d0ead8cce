"""From videos to a stream of described shots, in bounded memory.

Threads decode while the caller's thread runs the network, on batches that span videos.
"""

import collections
import contextlib
import io
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.nn.backbones import SIZE, Backbone
from milsri_jax.video.clips import Clip, Job, clips, shaped
from milsri_jax.video.fisher import unit
from milsri_jax.video.shots import Shot, ShotSettings
from milsri_jax.video.threads import cores, in_threads

# A network takes batches of keyframes. Any other feature is made from one shot, as it is decoded.
type Feature = Backbone | Callable[[Clip], np.ndarray]

POOLINGS: dict[str, Callable[..., np.ndarray]] = {"mean": np.mean, "max": np.max}

_THUMBNAIL_SIDE = 160
_THUMBNAIL_QUALITY = 70
_MOST_DECODERS = 4  # each has FFmpeg's threads too, and a buffer of recent frames
_MOST_DESCRIBERS = 16
_BATCHES_AHEAD = 4


class Piece(NamedTuple):
    """One shot of a job."""

    job: Job
    shot: Shot
    values: list[np.ndarray]  # each feature's [D]; until its network has run, the keyframes
    thumbnail: bytes


class End(NamedTuple):
    """Follows a job's last piece. With an `error`, those pieces are not the whole video."""

    job: Job
    identity: Any
    error: str | None


def describe(
    jobs: Sequence[Job],
    features: Sequence[Feature],
    settings: ShotSettings,
    pooling: str,
    identify: Callable[[str], Any],
) -> Generator[Piece | End, None, None]:
    """Yields each job's pieces in order, then its end. Different jobs may interleave.

    `identify` gets a job's name just before its video is read, and its result is in the `End`.
    """
    import av  # noqa: F401  # its absence is one error, not a fault of every video

    networks = {place: own for place, own in enumerate(features) if isinstance(own, Backbone)}
    shown = next((network.size for network in networks.values()), SIZE)

    def decoded(job: Job) -> Generator[Piece | End, None, None]:
        identity, error = identify(job.name), None
        try:
            for clip in clips(job, settings):
                shot, keyframes, _ = clip.frames
                values = [
                    keyframes(f.size) if isinstance(f, Backbone) else f(clip) for f in features
                ]
                middle = keyframes(shown)[settings.keyframes // 2]
                yield Piece(job, shot, values, thumbnail(middle, clip.aspect))
        except (ValueError, OSError) as fault:
            error = str(fault).replace(f"{job.path} ", "it ", 1)
        yield End(job, identity, error)

    batch = max((network.batch for network in networks.values()), default=1)
    ahead = max(1, _BATCHES_AHEAD * batch // settings.keyframes)
    only_decode = len(networks) == len(features)
    threads = min(_MOST_DECODERS, cores() // 2) if only_decode else min(_MOST_DESCRIBERS, cores())
    with contextlib.closing(in_threads(decoded, jobs, max(1, threads), ahead)) as made:
        events: Iterator[Piece | End] = made
        for place, network in networks.items():
            events = _through_network(events, place, network, pooling)
        yield from events


def pool(features: np.ndarray, pooling: str) -> np.ndarray:
    """Keyframes' features [K, D] -> the shot's [D], of unit length unless all are zero.

    Example:
        >>> pool(np.array([[1.0, 4.0], [3.0, 0.0]]), "max").tolist()
        [0.6, 0.8]
    """
    return unit(POOLINGS[pooling](features.astype(float), axis=0))


def thumbnail(frame: np.ndarray, aspect: float) -> bytes:
    """A JPEG of a resized frame, back in the video's own shape."""
    from PIL import Image

    jpeg = io.BytesIO()
    small = Image.fromarray(frame).resize(shaped(aspect, _THUMBNAIL_SIDE)[::-1])
    small.save(jpeg, "JPEG", quality=_THUMBNAIL_QUALITY, optimize=True)
    return jpeg.getvalue()


def _through_network(
    events: Iterable[Piece | End], place: int, backbone: Backbone, pooling: str
) -> Iterator[Piece | End]:
    """The same events, with features for keyframes. Every batch but the last is full."""
    waiting: collections.deque[Piece | End] = collections.deque()
    frames: list[np.ndarray] = []
    features: list[np.ndarray] = []

    def keyframes(event: Piece | End) -> Any:
        return event.values[place] if isinstance(event, Piece) else ()

    def advance(count: int) -> Iterator[Piece | End]:
        if count:
            features.extend(backbone(np.stack(frames[:count])))
            del frames[:count]
        while waiting and len(keyframes(waiting[0])) <= len(features):
            event = waiting.popleft()
            if isinstance(event, Piece):
                own = np.stack([features.pop(0) for _ in keyframes(event)])
                event.values[place] = pool(own, pooling)
            yield event

    for event in events:
        waiting.append(event)
        frames.extend(keyframes(event))
        yield from advance(len(frames) - len(frames) % backbone.batch)
    yield from advance(len(frames))
