"""Runs each page's commands and Python, in order, among generated files of the names they use."""

import re
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import milsri_jax as ms
from milsri_jax.data.packed import arrays_of
from milsri_jax.nn import backbones
from milsri_jax.video import descriptors
from tests.cli.running import milsri, result_of
from tests.toy_videos import colour
from tests.video_files import moving_square, texture, write_video

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
BLOCK = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
ON_VIDEOS = "--data", "videos", "--labels", "labels.csv", "--search", "none", "--out"
EARLIER_STEPS = {
    "intervals.md": [("train", *ON_VIDEOS, "model")],
    "report.md": [("train", *ON_VIDEOS, "model")],
    "methods.md": [
        ("train", "--data", "train.npz", "--search", "none", "--out", m) for m in ("vgg", "idt")
    ],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("manual"), []
    for number, (kind, step) in enumerate([("fight", (2, 0)), ("normal", (0, 2))] * 4):
        frames = moving_square(17, step, seed=2 * number)[0]
        frames[..., 0] //= 1 + number % 2
        names.append(f"{kind}/{number}.mp4")
        write_video(folder / "videos" / names[-1], frames)
        for other in ("images/" + kind, "i3d"):
            (folder / other).mkdir(parents=True, exist_ok=True)
        Image.fromarray(texture(number, (48, 64))).save(folder / f"images/{kind}/{number}.png")
        np.save(folder / f"i3d/{number}_i3d.npy", np.ones((3, 10, 4)))
    shutil.copytree(folder / "videos", folder / "new_videos")
    for name in ("film.mp4", "camera.mp4"):
        shutil.copy(folder / "videos" / names[0], folder / name)
    (folder / "film-Scenes.csv").write_text("Scene Number,Start Time (seconds)\n1,0\n2,0.4\n")
    fights = np.char.startswith(names, "fight")
    labels = pd.DataFrame({"video": names, "label": np.where(fights, "fight", "normal")})
    labels.to_csv(folder / "labels.csv", index=False)
    truth = labels[fights].assign(start_frame=0, end_frame=8)
    truth.to_csv(folder / "truth.csv", index=False)
    rows = {"shot": names, "concept": "fight", "judgement": fights.astype(int)}
    pd.DataFrame(rows).to_csv(folder / "judgements.csv", index=False)

    rng = np.random.default_rng(0)
    bags = ms.Bags.from_packed(rng.normal(size=(32, 4)) + fights.repeat(4)[:, None], [4] * 8)
    data = ms.Dataset(bags, fights, ids=names, events=["fight"])
    table = labels.loc[np.asarray(bags.bag_of_row)].assign(
        **dict(zip("abcd", bags.features.T, strict=True))
    )
    for name in ("train", "test", "new", "features", "new_vgg", "new_idt"):
        np.savez(folder / f"{name}.npz", **arrays_of(data))
        table.to_csv(folder / f"{name}.csv", index=False)
    for name in ("train", "test"):  # for concepts, whose judgements name each video's first shot
        (folder / name).mkdir()
        for video in [*names, *map(str, range(20))]:
            (folder / name / video).parent.mkdir(exist_ok=True)
            np.save(folder / name / f"{video}.npy", rng.normal(size=(1, 4)))
    (folder / "qrels.txt").write_text(f"fight 0 {names[0]} 1\n")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(name for name in PAGES if BLOCK.search(PAGES[name])))
def test_the_examples_of_a_page_run(page, files, tmp_path, monkeypatch, capsys):
    jax.clear_caches()  # the pages together would use up the memory maps
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("MILSRI_FEATURE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(descriptors, "LONGER_SIDE", 160)
    monkeypatch.setattr(
        descriptors, "size_setting", lambda n: ("gaussians" if n == "idt" else "words", 4)
    )
    if page != "backbones.md":  # mean colour stands in for the networks
        stand_in = lambda name, _: backbones.Backbone(colour, name, "", (8, 8))  # noqa: E731
        monkeypatch.setattr(backbones, "load_backbone", stand_in)
    for step in EARLIER_STEPS.get(page, ()):
        result_of(*step)
    data = ms.load("train.npz")
    names = {"ms": ms, "np": np, "bags": data.bags, "labels": data.labels[:, 0], "y": [0, 1]}
    names |= {"videos": [np.ones((2, 3))] * 2, "frames": np.zeros((1, 224, 224, 3), np.uint8)}
    for language, block in BLOCK.findall(PAGES[page]):
        if language == "python":
            if page == "report.md":  # its Python is about feature files
                result_of("train", "--data", "train.npz", "--out", "model", "--kernel", "linear")
            exec(block, names)
        for line in re.findall(r"^milsri (.*)", block, re.MULTILINE):
            outcome = milsri(*shlex.split(line, comments=True))
            assert outcome.status == 0, (line, outcome.err)
    assert "nan" not in capsys.readouterr().out


def test_every_link_between_pages_leads_to_a_heading():
    def anchors(text):
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings)}

    for name, text in PAGES.items():
        for page, anchor in re.findall(r"\]\((?:docs/)?(\w+\.md)?(?:#([\w-]+))?\)", text):
            assert anchor in anchors(PAGES[page or name]), (name, page, anchor)
