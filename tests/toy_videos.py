"""Generated folders of videos, and a backbone whose features can be worked out by hand."""

import numpy as np

from tests.video_files import BLUE, GREEN, RED, flat, write_video

GREY = (120, 120, 120)


def colour(frames):
    return frames.mean((1, 2))


TOY = {"feature": colour, "size": (8, 8), "shots": "fixed", "max_seconds": 0.2}
FRAMES_PER_SHOT = 5


def write_colours(path, *colours):
    """A video with one of `TOY`'s shots in each colour."""
    return write_video(path, np.concatenate([flat(c, FRAMES_PER_SHOT) for c in colours]))


def write_classes(folder, each=4):
    """In `fire/`, shot 1 of each video is red. `calm/` has the same names, and no red."""
    rng = np.random.default_rng(0)
    for name, middle in {"fire": RED, "calm": GREY}.items():
        for number in range(each):
            shades = np.array([GREEN, middle, BLUE]) + rng.integers(-20, 20, (3, 3))
            write_colours(folder / name / f"{number}.mp4", *shades)
    return folder


def unit(*colours):
    return np.array(colours) / np.linalg.norm(colours, axis=1, keepdims=True)
