"""`milsri demo` runs the other commands on generated videos, as a user would."""

import argparse
import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import milsri_jax as ms
from milsri_jax.cli import commands
from milsri_jax.cli.commands.shared import Result
from milsri_jax.cli.flags import parse
from milsri_jax.data import files, packed
from milsri_jax.pipeline.detector import STORE
from milsri_jax.pipeline.predictions import HEADERS
from milsri_jax.report import page


def run(flags: argparse.Namespace) -> Result:
    names = "generated_train.npz", "generated_test.npz", "model", "ranked.csv", "report.html"
    train_file, test_file, model, ranked, report = (str(flags.out / name) for name in names)
    STORE.claim(Path(model))
    files.claim_table(Path(ranked), *HEADERS)
    page.claim(Path(report))
    for path in filter(os.path.exists, (train_file, test_file)):
        if not _is_generated(path):
            raise ValueError(f"{path} holds something else, and was left as it is.")
    for seed, path in enumerate((train_file, test_file)):
        data = ms.med_like(seed, events=2, positives=40, negatives=400, dim=128, strength=2.5)
        with files.replacing(Path(path)) as draft:
            np.savez(draft, allow_pickle=False, **packed.arrays_of(data))
    lines = ["These videos are generated, so the figures say nothing about real video."]

    def show(*step: str) -> dict[str, Any]:
        result, text = commands.run(parse(["milsri", *step]))
        lines.extend(["", f"$ milsri {' '.join(step)}", text])
        return result

    on_test = "--model", model, "--data", test_file
    show("inspect", "--data", train_file)
    show("train", "--data", train_file, "--out", model, "--kernel", "linear")
    show("predict", *on_test, "--out", ranked)
    best = pd.read_csv(ranked).dropna(axis=1).groupby("event").head(3)
    lines += ["", f"The best videos in {ranked}:", best.round(3).to_string(index=False)]
    result = show("evaluate", *on_test)
    show("report", *on_test, "--training_data", train_file, "--out", report)
    written = {"model": model, "out": ranked, "report": report}
    return result | {"generated": True} | written, "\n".join(lines)


def _is_generated(path: str) -> bool:
    with contextlib.suppress(ValueError):
        return all(video.startswith("generated_") for video in ms.load(path).ids)
    return False
