"""Long videos with known boundaries, spliced from real clips. The effects are generated."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from milsri_jax.video.decoding import decode
from milsri_jax.video.transitions import SHORTEST_SHOT

_BLEND_FRAMES = 6, 30
_PAN_VIEW = 0.7  # of each side


class Excerpt(NamedTuple):
    path: Path
    start_frame: int = 0
    end_frame: int | None = None


class Interval(NamedTuple):
    """A clip's place in the spliced video. A gradual transition is divided at its middle."""

    start_frame: int
    end_frame: int
    start: float
    end: float
    transition: str  # into this clip: "cut", "dissolve" or "fade"
    blend_frames: int  # the length of that transition


def fight_clip_sources(data: Path) -> dict[Path, str]:
    """The video that each fight clip was cut from. Two that list the same clip count as one."""
    folder = data / "video_clips/fight_surveillance"
    source_of: dict[str, str] = {}
    for block in (folder / "videos.txt").read_text().split("https://")[1:]:
        names = re.findall(r"^((?:no)?fi\d+)", block, re.MULTILINE)
        known = (source_of[name] for name in names if name in source_of)
        source_of |= dict.fromkeys(names, next(known, block.split()[0]))
    return {path: source_of[path.stem] for path in sorted(folder.glob("*/*.mp4"))}


def splice(
    clips: Sequence[Path | Excerpt],
    out_path: Path,
    *,
    size: tuple[int, int] = (360, 640),
    rate: int = 25,
    seed: int = 0,
    flashes: float = 0,
    pans: float = 0,
    dissolves: float = 0,
    fades: float = 0,
) -> list[Interval]:
    """Writes the clips one after another as H.264, at their own speed, and says where each lies.

    Args:
        size: The height and width that every clip is stretched to.
        flashes: The chance that a clip has a flash of 1 to 3 frames.
        pans: The chance that the view moves over a clip.
        dissolves: The chance that a clip dissolves into the next.
        fades: The chance that it fades through black instead. Other joins are hard cuts.
    """
    rng = np.random.default_rng(seed)
    joins: list[tuple[int, str, int]] = []

    def images() -> Iterator[np.ndarray]:
        written, held = 0, []
        for clip in clips:
            new = _read(clip if isinstance(clip, Excerpt) else Excerpt(clip), size, rate)
            new = _panned(new, rng) if rng.random() < pans else new
            new = _flashed(new, rng) if rng.random() < flashes else new
            kind = rng.choice(
                ["dissolve", "fade", "cut"], p=[dissolves, fades, 1 - dissolves - fades]
            )
            room = min(len(held) - SHORTEST_SHOT, len(new) // 2)
            blend = min(int(rng.integers(*_BLEND_FRAMES, endpoint=True)), room)
            if kind == "cut" or blend < _BLEND_FRAMES[0]:
                kind, blend = "cut", 0
            kept = len(held) - blend
            joins.append((written + kept + blend // 2, str(kind), blend))
            yield from held[:kept]
            yield from _blended(held[kept:], new[:blend], through_black=kind == "fade")
            written, held = written + len(held), new[blend:]
        yield from held

    total = _write(images(), out_path, size, rate)
    ends = [start for start, _, _ in joins[1:]] + [total]
    return [
        Interval(start, end, start / rate, end / rate, kind, blend)
        for (start, kind, blend), end in zip(joins, ends, strict=True)
    ]


def _read(clip: Excerpt, size: tuple[int, int], rate: int) -> list[np.ndarray]:
    """The frame that is showing at each tick of `rate`."""
    frames = list(decode(clip.path))[clip.start_frame : clip.end_frame]
    starts = [span.start for span, _ in frames]
    ticks = np.arange(starts[0] + 0.5 / rate, frames[-1][0].end, 1 / rate)
    shown = (frames[number - 1][1] for number in np.searchsorted(starts, ticks))
    resizer = VideoReformatter()  # setting one up takes longer than a frame does
    return [resizer.reformat(p, size[1], size[0], "rgb24", threads=1).to_ndarray() for p in shown]


def _panned(images: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """A smaller view, which crosses the picture and returns within 20 to 100 frames."""
    extent = np.array(images[0].shape[1::-1])
    periods, phases = rng.uniform(20, 100, 2), rng.uniform(0, 2 * np.pi, 2)

    def view(number: int, image: np.ndarray) -> np.ndarray:
        corner = (1 - _PAN_VIEW) * extent * np.sin(np.pi * number / periods + phases) ** 2
        box = (*corner, *np.minimum(corner + _PAN_VIEW * extent, extent))
        return np.asarray(Image.fromarray(image).resize(tuple(extent), Image.BILINEAR, box))

    return [view(number, image) for number, image in enumerate(images)]


def _flashed(images: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    length, strength = rng.integers(1, 4), rng.uniform(0.3, 1)
    first, white = rng.integers(max(1, len(images) - length)), np.full_like(images[0], 255)
    return [
        _mix(image, 1 - strength, white, strength) if first <= number < first + length else image
        for number, image in enumerate(images)
    ]


def _blended(
    old: list[np.ndarray], new: list[np.ndarray], through_black: bool
) -> Iterator[np.ndarray]:
    for number, (a, b) in enumerate(zip(old, new, strict=True)):
        share = (number + 1) / (len(old) + 1)
        if through_black:
            yield _mix(a, max(0, 1 - 2 * share), b, max(0, 2 * share - 1))
        else:
            yield _mix(a, 1 - share, b, share)


def _mix(a: np.ndarray, of_a: float, b: np.ndarray, of_b: float) -> np.ndarray:
    return (np.float32(of_a) * a + np.float32(of_b) * b).round().astype(np.uint8)


def _write(images: Iterator[np.ndarray], path: Path, size: tuple[int, int], rate: int) -> int:
    count, converter = 0, VideoReformatter()
    with av.open(str(Path(path).resolve()), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = size
        for image in images:
            frame = converter.reformat(av.VideoFrame.from_ndarray(image), format="yuv420p")
            container.mux(stream.encode(frame))
            count += 1
        container.mux(stream.encode())
    return count
