"""Videos to features, beside PySceneDetect followed by PyTorch's VGG16."""

import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import DATA
from experiments.records import record
from experiments.speed.measure import in_fresh_process, timed
from experiments.video.peer_shots import pyscenedetect_boundaries
from experiments.video.splicing import fight_clip_sources, splice

_VIDEOS = flags.DEFINE_integer("videos", 8, "Each is the 40 fight clips, at 360p.")


def ours(folder: Path, feature: str) -> tuple[float, int]:
    seconds, result = timed(lambda: ms.extract(folder, folder.with_name(feature), feature=feature))
    return seconds, result.shots


def theirs(folder: Path) -> tuple[float, int]:
    def features() -> np.ndarray:
        from experiments.video.torch_reference import torch_backbone

        network = torch_backbone("vgg16")
        return np.vstack([network(_keyframes(path)) for path in sorted(folder.iterdir())])

    seconds, rows = timed(features)
    return seconds, len(rows)


def _keyframes(path: Path) -> np.ndarray:
    import cv2

    video, frames = cv2.VideoCapture(str(path)), []
    edges = np.array([0, *pyscenedetect_boundaries(path), int(video.get(cv2.CAP_PROP_FRAME_COUNT))])
    centres = set((edges[:-1] + edges[1:]) // 2)
    for number in range(max(centres) + 1):  # at this shot length, seeking would decode more
        video.grab()
        if number in centres:
            small = cv2.resize(video.retrieve()[1], (224, 224), interpolation=cv2.INTER_AREA)
            frames.append(small[..., ::-1])
    return np.stack(frames)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    clips = list(fight_clip_sources(Path(DATA.value)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "videos")
        folder.mkdir()
        frames = splice(clips, folder / "0.mp4")[-1].end_frame * _VIDEOS.value
        for number in range(1, _VIDEOS.value):  # the bytes differ, so that no copy can be skipped
            (folder / f"{number}.mp4").write_bytes((folder / "0.mp4").read_bytes() + bytes(number))
        runs = {
            "PySceneDetect + PyTorch VGG16": in_fresh_process(theirs, folder),
            "milsri_jax, dinov2": in_fresh_process(ours, folder, "dinov2"),
            "milsri_jax, vgg16": in_fresh_process(ours, folder, "vgg16"),
        }
    (baseline, _), _ = runs["PySceneDetect + PyTorch VGG16"]
    rows = [
        {"pipeline": name, "frames": frames, "shots": shots, "seconds": seconds}
        | {"times faster": baseline / seconds, "peak GB": peak}
        for name, ((seconds, shots), peak) in runs.items()
    ]
    record("extraction_speed", rows)


if __name__ == "__main__":
    app.run(main)
