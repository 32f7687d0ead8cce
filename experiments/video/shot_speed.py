"""Frames per second of shot detection, beside bare decoding and PySceneDetect."""

import functools
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import av
from absl import app, flags, logging

from experiments.public_sets import DATA
from experiments.records import Row, record
from experiments.speed.measure import timed
from experiments.video.peer_shots import pyscenedetect_boundaries
from experiments.video.splicing import fight_clip_sources, splice
from milsri_jax.video.keyframes import shots_with_keyframes
from milsri_jax.video.shots import find_shots

_CLIPS = flags.DEFINE_integer("clips", 24, "Clips in the 360p video; at 1080p, a quarter of them.")
_REPEATS = flags.DEFINE_integer("repeats", 3, "Timed runs of each job, taken in turn.")


def count(items: Iterable[object]) -> int:
    return sum(1 for _ in items)


def bare_decoding(path: Path) -> int:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        return count(container.decode(video=0))


_JOBS: dict[str, Callable[[Path], object]] = {
    "bare decoding": bare_decoding,
    "find_shots": lambda path: count(find_shots(path)),
    "shots_with_keyframes": lambda path: count(shots_with_keyframes(path)),
    "PySceneDetect, OpenCV": pyscenedetect_boundaries,
    "PySceneDetect, PyAV": functools.partial(
        pyscenedetect_boundaries, backend="pyav", threading_mode="AUTO", suppress_output=True
    ),
}


def speeds(path: Path, frames: int) -> list[Row]:
    """Jobs take turns, so that a busy moment does not fall on one alone. The first is untimed."""
    turns = [
        {name: timed(functools.partial(job, path))[0] for name, job in _JOBS.items()}
        for _ in range(1 + _REPEATS.value)
    ]
    fps = {name: frames / statistics.median(turn[name] for turn in turns[1:]) for name in _JOBS}
    peer = max(value for name, value in fps.items() if name.startswith("PySceneDetect"))
    return [
        {
            "job": name,
            "fps": round(value),
            "over_pyscenedetect": round(value / peer, 2),
            "of_bare_decoding": round(value / fps["bare decoding"], 2),
        }
        for name, value in fps.items()
    ]


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    clips = list(fight_clip_sources(Path(DATA.value)))[: _CLIPS.value]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spliced.mp4"
        for size, own in (((360, 640), clips), ((1080, 1920), clips[::4])):
            frames = splice(own, path, size=size)[-1].end_frame
            rows += [{"height": size[0], "frames": frames} | row for row in speeds(path, frames)]
            record("shot_speed", rows)


if __name__ == "__main__":
    app.run(main)
