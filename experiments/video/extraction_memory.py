"""Peak memory of `extract` as a video gets longer, and as videos get more. They are generated.

A stand-in network gives 4,096 features, as VGG16 does, and shots are short. So anything that is
kept per shot shows, and no weights hide it.
"""

import tempfile
from pathlib import Path

import av
import numpy as np
from absl import app, flags

from experiments.records import Row, record
from experiments.speed.measure import gigabytes
from milsri_jax.pipeline.extraction import extract

_MINUTES = flags.DEFINE_integer("minutes", 20, "The length of the long video.", lower_bound=1)
_VIDEOS = flags.DEFINE_integer("videos", 100, "The number of short videos.", lower_bound=1)

_RATE, _CLIP_SECONDS = 5, 4


def write_clip(path: Path) -> bytes:
    """A transport stream, which can be repeated by joining its bytes."""
    rng = np.random.default_rng(0)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", _RATE, width=64, height=48)
        for _ in range(_RATE * _CLIP_SECONDS):
            picture = rng.integers(256, size=(48, 64, 3), dtype=np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path.read_bytes()


def first_values(frames: np.ndarray) -> np.ndarray:
    return frames.reshape(len(frames), -1)[:, :4096]


def measure(scratch: Path, count: int, clips: int) -> Row:
    """Extracts `count` videos of `clips` clips each. The peak is that of the process so far."""
    videos, clip = scratch / "videos", write_clip(scratch / "clip.ts")
    videos.mkdir()
    for number in range(count):
        with (videos / f"{number}.ts").open("wb") as file:
            file.writelines([clip] * clips)
    done = extract(videos, scratch / "store", feature=first_values, size=(48, 64), max_seconds=1)
    return {
        "videos": done.extracted,
        "minutes_each": clips * _CLIP_SECONDS / 60,
        "shots": done.shots,
        "store_mb": sum(file.stat().st_size for file in done.out.rglob("*")) / 1e6,
        "peak_mb": 1000 * gigabytes("/proc/self/status", "VmHWM"),
    }


def main(_: list[str]) -> None:
    rows = []
    for count, clips in ((1, 15), (1, _MINUTES.value * 60 // _CLIP_SECONDS), (_VIDEOS.value, 1)):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(Path(scratch), count, clips))
    record("extraction_memory", rows)


if __name__ == "__main__":
    app.run(main)
