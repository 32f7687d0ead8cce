"""Draws cartoon videos, runs `milsri train` and `report` on them, and photographs the page.

python -m experiments.video.readme_picture --picture docs/report.png
"""

import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from absl import app, flags
from PIL import Image, ImageDraw

from experiments.report.browser import chromium, open_report

OUT = flags.DEFINE_string("out", "out/picture", "a folder for the videos, model and report")
PICTURE = flags.DEFINE_string("picture", "docs/report.png", "the screenshot to write")

_WIDTH, _HEIGHT, _PAN, _HORIZON, _RATE = 320, 180, 40, 115, 10
_SKIES = "#9fd3f5", "#cfe8f7", "#f9cf9a", "#f3b0a0", "#b9c4d6", "#7fb5e8"
_PAINTS = "#e2483d", "#f6b81f", "#2f6fdb", "#8b4fc9", "#f07f2a"

Pen = ImageDraw.ImageDraw
Thing = Callable[[Pen, np.ndarray, float, str], None]  # its foot, its size and a colour


def _shape(pen: Pen, foot: np.ndarray, size: float, colour: str, *corners: float) -> None:
    pen.polygon((foot + size * np.reshape(corners, (-1, 2)) * [1, -1]).ravel().tolist(), colour)


def _disc(pen: Pen, foot: np.ndarray, size: float, colour: str, *ellipse: float) -> None:
    height, across, up = ellipse
    angles = np.linspace(0, 2 * np.pi, 40)
    _shape(pen, foot, size, colour, *np.c_[across * np.cos(angles), height + up * np.sin(angles)])


def sailboat(pen: Pen, foot: np.ndarray, size: float, paint: str) -> None:
    _shape(pen, foot, size, paint, -0.45, 0.15, 0.5, 0.15, 0.3, 0, -0.35, 0)
    _shape(pen, foot, size, "white", -0.02, 0.2, -0.02, 1, -0.42, 0.2)
    _shape(pen, foot, size, "#fff1d6", 0.03, 0.2, 0.03, 0.85, 0.4, 0.2)


def balloon(pen: Pen, foot: np.ndarray, size: float, paint: str) -> None:
    foot = foot - [0, 35]
    _shape(pen, foot, size, paint, -0.26, 0.5, 0.26, 0.5, 0.05, 0.16, -0.05, 0.16)
    for colour, across in ((paint, 0.32), ("#fff1d6", 0.2), (paint, 0.08)):
        _disc(pen, foot, size, colour, 0.66, across, 0.32)
    _shape(pen, foot, size, "#6b4423", -0.06, 0.1, 0.06, 0.1, 0.05, 0, -0.05, 0)


def campfire(pen: Pen, foot: np.ndarray, size: float, _: str) -> None:
    flame = -0.25, 0.05, -0.36, 0.3, -0.24, 0.62, -0.14, 0.42, 0, 0.95, 0.16, 0.5, 0.28, 0.66
    for colour, share in (("#e2401c", 1), ("#f7941d", 0.7), ("#ffe14d", 0.4)):
        _shape(pen, foot, size * share, colour, *flame, 0.36, 0.28, 0.25, 0.05)
    _shape(pen, foot, size, "#5b3a1e", -0.42, 0.07, 0.42, 0.07, 0.4, -0.04, -0.4, -0.04)


def tree(pen: Pen, foot: np.ndarray, size: float, _: str) -> None:
    _shape(pen, foot, size, "#5b3a1e", -0.04, 0, 0.04, 0, 0.04, 0.3, -0.04, 0.3)
    for base, half in ((0.18, 0.3), (0.5, 0.22)):
        _shape(pen, foot, size, "#23693f", -half, base, half, base, 0, base + 0.5)


def house(pen: Pen, foot: np.ndarray, size: float, paint: str) -> None:
    _shape(pen, foot, size, "#f4ead8", -0.4, 0, 0.4, 0, 0.4, 0.5, -0.4, 0.5)
    _shape(pen, foot, size, paint, -0.5, 0.5, 0.5, 0.5, 0, 0.9)
    _shape(pen, foot, size, "#5b3a1e", -0.08, 0, 0.08, 0, 0.08, 0.32, -0.08, 0.32)


def ferry(pen: Pen, foot: np.ndarray, size: float, paint: str) -> None:
    _shape(pen, foot, size, "white", -0.4, 0.15, 0.35, 0.15, 0.25, 0.34, -0.4, 0.34)
    _shape(pen, foot, size, paint, -0.6, 0.17, 0.7, 0.17, 0.5, 0, -0.55, 0)


EVENTS: dict[str, Thing] = {"sailing": sailboat, "ballooning": balloon, "campfire": campfire}


def draw_scene(rng: np.random.Generator, subject: Thing) -> np.ndarray:
    wide = _WIDTH + _PAN
    image = Image.new("RGB", (wide, _HEIGHT), str(rng.choice(_SKIES)))
    pen, at_sea = ImageDraw.Draw(image), subject in (sailboat, ferry)
    _disc(pen, rng.uniform([20, 15], [wide, 50]), 14, "#fff6c9", 0, 1, 1)
    for x, size in rng.uniform([0, 25], [wide, 70], (3, 2)):
        _shape(pen, np.array([x, _HORIZON]), size, "#8497ad", -1.5, 0, 0, 1, 1.5, 0)
    grounds = ("#2b76b9", "#1f8fa8", "#27588f") if at_sea else ("#79b356", "#d9c27e", "#9cab5a")
    pen.rectangle((0, _HORIZON, wide, _HEIGHT), str(rng.choice(grounds)))
    for x in rng.uniform(0, wide, 0 if at_sea else rng.integers(4)):
        tree(pen, np.array([x, _HORIZON + 8]), 45, "")
    size = rng.uniform(18, 120)  # a distant subject makes an ambiguous shot
    foot = np.array([rng.uniform(100, wide - 100), _HORIZON + 0.4 * size])
    subject(pen, foot, size, str(rng.choice(_PAINTS)))
    return np.asarray(image)


def write_video(path: Path, rng: np.random.Generator, event: Thing | None, shots: int) -> None:
    subjects = [(tree, house, ferry)[i] for i in rng.integers(3, size=shots)]
    if event:
        first, count = rng.integers(shots - 2), rng.integers(2, 4)
        subjects[first : first + count] = [event] * count
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = _WIDTH, _HEIGHT
        for subject in subjects:
            scene = draw_scene(rng, subject)
            for left in range(rng.integers(12, _PAN)):
                view = np.ascontiguousarray(scene[:, left : left + _WIDTH])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        container.mux(stream.encode())


def write_set(folder: Path, seed: int, per_class: int, shots: int) -> None:
    """Videos in a subfolder per class. One that is there already is kept."""
    for number, (name, event) in enumerate([*EVENTS.items(), ("background", None)]):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for clip in range(per_class):
            path = folder / name / f"clip_{seed}{number}{clip:02d}.mp4"
            rng = np.random.default_rng([seed, number, clip])
            if not path.exists():
                write_video(path, rng, event, rng.integers(shots - 2, shots + 3))


def photograph(report: Path, picture: Path) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        open_report(page, report)
        page.select_option("#page-size", "5")
        kinds = page.locator("#kinds").bounding_box()
        page.set_viewport_size({"width": 1280, "height": int(kinds["y"] + kinds["height"]) + 14})
        image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    image.point(lambda level: level | 3).save(picture, optimize=True)  # 6 bits keep it small


def main(_: list[str]) -> None:
    names = "generated_training", "generated_videos", "model", "report.html"
    training, test, model, report = (Path(OUT.value, name) for name in names)
    write_set(training, seed=1, per_class=12, shots=6)
    write_set(test, seed=2, per_class=6, shots=11)
    for step in (
        ["train", "--data", training, "--out", model, "--search", "paper"],
        ["report", "--data", test, "--model", model, "--training_data", training, "--out", report],
    ):
        subprocess.run([sys.executable, "-m", "milsri_jax", *step], check=True)
    photograph(report, Path(PICTURE.value))


if __name__ == "__main__":
    app.run(main)
