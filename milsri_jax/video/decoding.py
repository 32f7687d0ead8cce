"""The frames of a video file with their times, or an error that says what is wrong with it."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from milsri_jax import extras

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

PathLike = str | os.PathLike[str]

# These formats count from the start of playback. The others carry a clock that starts anywhere.
_COUNT_FROM_ZERO = ("mov", "matroska")
_RATE_IF_UNSTATED = 25
_TRANSPORT_PACKETS = (188, 192, 204)  # bytes


class VideoError(ValueError):
    """The file is damaged, truncated, empty, or no video."""


class Span(NamedTuple):
    """When a frame is shown, in seconds."""

    start: float
    end: float


class _Fault(Exception):
    """What is wrong with the open file."""


def decode(path: PathLike) -> Generator[tuple[Span, VideoFrame], None, None]:
    """Yields every frame in display order. Each one lasts until the next begins.

    Raises:
        VideoError: At the first fault, so perhaps after many good frames.
    """
    with open_video(path) as (container, stream):
        pictures = _pictures(container, stream)
        previous = None
        for span, picture in _timed(container, stream, pictures):
            if previous:
                yield Span(previous[0].start, span.start), previous[1]
            previous = span, picture
        if not previous:
            raise _Fault("holds no frame that can be decoded")
        yield previous


@contextlib.contextmanager
def open_video(path: PathLike) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Opens a local file, and turns what goes wrong while it is open into a `VideoError`."""
    av = extras.require("av")
    path, problem = Path(path), "is no video, or is damaged or truncated"
    try:
        if not path.is_file():
            raise _Fault("is not a file" if path.exists() else "does not exist")
        if not (size := path.stat().st_size):
            raise _Fault("is empty")
        # FFmpeg gets a nameless open file and no protocol. So it reads no name as a URL or a
        # pattern, and a playlist in disguise can open nothing.
        with (
            open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container,
        ):
            problem = "is damaged or truncated"
            stream = _main_stream(container)
            _check_size(container, stream, size)
            yield container, stream
    except _Fault as fault:
        raise VideoError(f"{path} {fault}.") from None
    except av.FFmpegError as error:
        raise VideoError(f"{path} {problem} ({error.strerror}).") from None
    except OSError as error:
        raise VideoError(f"{path} cannot be read ({error.strerror}).") from None


def _main_stream(container: InputContainer) -> VideoStream:
    moving = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not moving:
        raise _Fault("has sound but no video" if container.streams.audio else "has no video")
    best = container.streams.best("video")
    stream = next((s for s in moving if s is best), moving[0])
    if stream.codec_context is None:
        raise _Fault("has a video codec that FFmpeg cannot decode")
    stream.codec_context.thread_type = "AUTO"
    return stream


def _check_size(container: InputContainer, stream: VideoStream, size: int) -> None:
    if any(entry.pos + entry.size > size for entry in stream.index_entries):
        raise _Fault("is truncated: its index lists frames beyond the end of the file")
    if container.format.name == "mpegts" and all(size % packet for packet in _TRANSPORT_PACKETS):
        raise _Fault("is truncated: it ends inside a packet")


def _pictures(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    own = (packet for packet in _all_packets(container, stream) if packet.stream is stream)
    # A recording of a broadcast may begin with frames that refer to ones it lacks.
    packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, own)
    # An empty packet would end the decoder, as the final None does.
    packets_then_end = itertools.chain((packet for packet in packets if packet.size), [None])
    pictures = itertools.chain.from_iterable(map(stream.decode, packets_then_end))
    colour_matrix = None
    for number, picture in enumerate(pictures):
        if picture.is_corrupt:
            raise _Fault(f"is damaged or truncated at frame {number}")
        if picture.colorspace != colour_matrix:
            colour_matrix = picture.colorspace
            _check_colours(picture)
        yield picture


def _check_colours(picture: VideoFrame) -> None:
    """Fails here, where the file can be named, and not wherever the picture is first used."""
    try:
        picture.reformat(16, 16, "rgb24", interpolation="POINT", threads=1)
    except OSError:
        raise _Fault("has colours that FFmpeg cannot convert to RGB") from None


def _all_packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The packets of every stream, since the stated length may be that of the sound."""
    reached = 0.0
    for packet in container.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
        yield packet
    stated = _stated_seconds(container, stream)
    # Writers round the length, and some leave out how long the last frame lasts.
    if stated - reached > 0.1 + 0.001 * stated + 2 * _usual_step(stream):
        raise _Fault(
            f"is damaged or truncated: it ends after {reached:.2f} of its {stated:.2f} seconds"
        )


def _stated_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The length in the header, or 0 where there is none to trust."""
    if container.format.name == "avi":  # FFmpeg shortens `duration` to fit a truncated file
        return stream.frames * float(stream.time_base)
    # MP4's index is the better witness: edit lists make its length differ from its packets'.
    if container.format.name.startswith("mov") or container.duration_estimation_method != "stream":
        return 0.0
    return (container.duration or 0) / 1e6


def _usual_step(stream: VideoStream) -> float:
    return 1 / float(stream.guessed_rate or _RATE_IF_UNSTATED)


def _timed(
    container: InputContainer, stream: VideoStream, pictures: Iterable[VideoFrame]
) -> Iterator[tuple[Span, VideoFrame]]:
    """Gives each picture a start that increases strictly, and the end that it states itself."""
    tick, usual_step = float(stream.time_base), _usual_step(stream)
    decoding_times_only = container.format.name == "avi"
    clock_may_restart = container.format.flags & extras.require("av").format.Flags.ts_discont.value
    origin: float | None = None
    if container.format.name.startswith(_COUNT_FROM_ZERO):
        origin = 0.0
    elif container.start_time is not None and not decoding_times_only:
        origin = container.start_time / 1e6
    span = Span(-usual_step, 0.0)
    for picture in pictures:
        stamp = picture.dts if decoding_times_only else picture.best_effort_timestamp
        if stamp is None:
            start = span.end
        else:
            if origin is None or (clock_may_restart and stamp * tick - origin < span.start):
                origin = stamp * tick - span.end
            start = stamp * tick - origin
        if start <= span.start:  # half a step, so that later timestamps catch up
            start = (span.start + span.end) / 2
        start = max(0.0, start)
        span = Span(start, start + (picture.duration * tick or usual_step))
        yield span, picture
