"""Writes small generated videos, sound ones and faulty ones."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy import ndimage

SIZE = (48, 64)  # height, width
RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)


def flat(colour, frames, size=SIZE):
    """[frames, height, width, 3] of one colour or grey level."""
    return np.full((frames, *size, 3), colour, np.uint8)


def scene(seed, frames, size=SIZE, pan=0):
    """[frames, height, width, 3] of coloured blobs. The camera moves `pan` pixels a frame."""
    rng, (height, width) = np.random.default_rng(seed), size
    noise = rng.normal(size=(height, width + pan * frames, 3))
    blobs = ndimage.gaussian_filter(noise, (height / 12, height / 12, 0), mode="wrap")
    world = (rng.uniform(70, 180, 3) + 35 * blobs / blobs.std()).clip(0, 255).astype(np.uint8)
    return np.stack([world[:, pan * i : pan * i + width] for i in range(frames)])


def write_video(path, frames, rate=25, *, times=None, codec="libx264", sound=0, **how):
    """Writes RGB `frames` in the format that the suffix names, and returns the path.

    Args:
        times: When each frame starts, in seconds, if not at `rate`.
        sound: Seconds of silence to add.
        how: `rotation` (degrees anticlockwise), `mirror`, `container` (the muxer's options),
            `options` (the encoder's), and any attribute of the encoder, such as `pix_fmt`.
    """
    rotation, mirror = how.pop("rotation", 0), how.pop("mirror", False)
    options = {"crf": "12", "preset": "veryfast"} if codec == "libx264" else {}
    options |= how.pop("options", {})
    with _output(path, how.pop("container", {})) as container:
        stream = container.add_stream(codec, rate, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.time_base = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
        for name, value in ({"pix_fmt": "yuv420p", "thread_count": 1} | how).items():
            setattr(encoder, name, value)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if sound:
            add_silence(container, sound)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24").reformat(
                format=encoder.pix_fmt,
                dst_colorspace="itu709" if how.get("colorspace") == 1 else "itu601",
                dst_color_range=how.get("color_range"),
            )
            frame.pts = number if times is None else round(1000 * times[number])
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def write_scenes(path, lengths, seed=0, size=SIZE, **options):
    """Writes still scenes of these lengths in frames, with hard cuts between them."""
    scenes = [scene([seed, number], length, size) for number, length in enumerate(lengths)]
    return write_video(path, np.concatenate(scenes), **options)


def write_size_change(path, *parts):
    """Writes runs of frames that differ in size as one MPEG transport stream (.ts)."""
    Path(path).write_bytes(b"".join([write_video(path, part).read_bytes() for part in parts]))
    return Path(path)


def write_audio_only(path):
    with _output(path, {}) as container:
        add_silence(container, 0.5)
    return Path(path)


def write_truncated(path, keep=0.6, **options):
    """Writes a video whose header is whole and whose end is missing."""
    if Path(path).suffix in (".mp4", ".mov"):
        options["container"] = {"movflags": "faststart"}
    whole = write_video(path, scene(0, 100, pan=3), **options).read_bytes()
    Path(path).write_bytes(whole[: int(keep * len(whole))])
    return Path(path)


def write_damaged(path, **options):
    """Writes a video with noise in place of a tenth of its bytes."""
    data = bytearray(write_video(path, scene(0, 100, pan=3), **options).read_bytes())
    middle, tenth = len(data) // 2, len(data) // 10
    data[middle : middle + tenth] = np.random.default_rng(0).bytes(tenth)
    Path(path).write_bytes(data)
    return Path(path)


def _output(path, options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return av.open(str(Path(path).resolve()), "w", container_options=options)


def add_silence(container, seconds):
    stream = container.add_stream("aac", 8000, layout="mono")
    samples = np.zeros((1, int(8000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux([*stream.encode(frame), *stream.encode()])


def texture(seed, size):
    """[height, width, 3] with detail at the scale of a few pixels."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(*size, 3)), (2, 2, 0))
    return (128 + 55 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def moving_square(frames, step, pan=(0, 0), side=40, seed=0):
    """A textured square that moves `step` (down, right) a frame in view, while the camera moves
    `pan`. Gives [frames, 120, 160, 3] and the square's centres."""
    world, square = texture(seed, (320, 360)), texture(seed + 1, (side or 1,) * 2)[:side, :side]
    times = np.arange(frames)[:, None]
    corners = np.array([60, 80]) - side // 2 + (times - frames // 2) * step
    clip = np.stack([world[y : y + 120, x : x + 160] for y, x in 100 + times * pan])
    for frame, (y, x) in zip(clip, corners, strict=True):
        frame[y : y + side, x : x + side] = square
    return clip, corners + side // 2
