"""What each command does. Each returns its result twice: for `--json`, and for people."""

import argparse
import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import milsri_jax as ms
from milsri_jax.cli.flags import COLUMN_FLAGS, SETTING_FLAGS, TRAINING_FLAGS, parse
from milsri_jax.data import files, packed
from milsri_jax.pipeline.detector import STORE
from milsri_jax.pipeline.predictions import HEADERS

Result = tuple[dict[str, Any], str]


def run(flags: argparse.Namespace) -> Result:
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(cache / "milsri_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    commands = {command.__name__: command for command in (demo, inspect, train, predict, evaluate)}
    try:
        return commands[flags.command](flags)
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MemoryError(str(error).splitlines()[0]) from None


def inspect(flags: argparse.Namespace) -> Result:
    summary = _load(flags).summary()
    lines = [
        "{bags:,} bags of {shortest_bag:,} to {longest_bag:,} instances, {instances:,} in all, "
        "with {dim:,} features each".format(**summary),
        *(f"{event}: {count:,} bags" for event, count in summary["positives"].items()),
    ]
    lines += [] if summary["positives"] else ["no labels"]
    if other := summary["other_columns"]:
        lines += ["not features: " + ", ".join(f"{name} ({role})" for name, role in other.items())]
    return summary, "\n".join(lines)


def train(flags: argparse.Namespace) -> Result:
    STORE.claim(flags.out)
    data, resume_folder = _load(flags), STORE.resume_folder(flags.out)
    options = _given(flags, TRAINING_FLAGS | SETTING_FLAGS)
    detector = ms.train(data, progress=True, resume_folder=resume_folder, **options)
    detector.save(flags.out)
    shutil.rmtree(resume_folder, ignore_errors=True)
    events = {
        event: vars(own.settings) | {"rounds": own.model.rounds, "threshold": own.threshold}
        for event, own in detector.by_event.items()
    }
    table = flags.out / "out_of_fold.csv"
    text = f"{_table(events)}\nSaved {flags.out}. Doubtful labels come first in {table}."
    return {"model": str(flags.out), "out_of_fold": str(table), "events": events}, text


def predict(flags: argparse.Namespace) -> Result:
    outputs = [path for path in (flags.out, flags.shots) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("--out and --shots name the same file.")
    for path in outputs:
        files.claim_table(path, *HEADERS)
    detector = ms.Detector.load(flags.model)
    data = ms.load(flags.data, labels=False, dim=detector.dim, **_given(flags, COLUMN_FLAGS))
    found = detector.predict(data)
    with contextlib.ExitStack() as drafts:  # both are written before either is put in place
        for path, table in zip(outputs, (found.ranking, found.shots), strict=False):
            files.write_csv(table(), drafts.enter_context(files.replacing(path)))
    counts = dict(zip(found.events, found.predicted.sum(0).tolist(), strict=True))
    lines = [
        f"{event}: {count:,} of {len(found.scores):,} videos" for event, count in counts.items()
    ]
    text = "\n".join([*lines, f"Wrote {' and '.join(map(str, outputs))}."])
    return {"out": str(flags.out), "videos": len(found.scores), "predicted": counts}, text


def evaluate(flags: argparse.Namespace) -> Result:
    options = _given(flags, TRAINING_FLAGS | SETTING_FLAGS)
    if flags.model is None:
        report = ms.cross_validate(_load(flags), progress=True, **options)
    elif options:
        raise ValueError(
            f"--{next(iter(options))} is for training, but --model is trained already."
        )
    else:
        detector = ms.Detector.load(flags.model)
        report = ms.evaluate(detector, _load(flags, detector.dim))
    means = [f"{name} {mean:.3f}" for name, mean in report.items() if isinstance(mean, float)]
    return report, f"{_table(report['events'])}\nMean: {', '.join(means)}"


def demo(flags: argparse.Namespace) -> Result:
    """Writes generated videos, and runs the other commands on them as a user would."""
    train_file, test_file, model, ranked = (
        str(flags.out / name)
        for name in ("generated_train.npz", "generated_test.npz", "model", "ranked.csv")
    )
    STORE.claim(Path(model))
    files.claim_table(Path(ranked), *HEADERS)
    for path in filter(os.path.exists, (train_file, test_file)):
        if not _is_generated(path):
            raise ValueError(f"{path} holds something else, and was left as it is.")
    for seed, path in enumerate((train_file, test_file)):
        data = ms.med_like(seed, events=2, positives=40, negatives=400, dim=128, strength=2.5)
        with files.replacing(Path(path)) as draft:
            np.savez(draft, allow_pickle=False, **packed.arrays_of(data))
    lines = ["These videos are generated, so the figures say nothing about real video."]
    for step in (
        ["inspect", "--data", train_file],
        ["train", "--data", train_file, "--out", model, "--kernel", "linear"],
        ["predict", "--model", model, "--data", test_file, "--out", ranked],
        ["evaluate", "--model", model, "--data", test_file],
    ):
        result, text = run(parse(["milsri", *step]))
        lines += ["", f"$ milsri {' '.join(step)}", text]
    best = pd.read_csv(ranked).dropna(axis=1).groupby("event").head(3)
    lines += ["", f"The best videos in {ranked}:", best.round(3).to_string(index=False)]
    return result | {"generated": True, "model": model, "out": ranked}, "\n".join(lines)


def _is_generated(path: str) -> bool:
    with contextlib.suppress(ValueError):
        return all(video.startswith("generated_") for video in ms.load(path).ids)
    return False


def _load(flags: argparse.Namespace, dim: int | None = None) -> Any:
    columns = _given(flags, COLUMN_FLAGS)
    return ms.load(flags.data, flags.labels, positive=flags.positive, dim=dim, **columns)


def _given(flags: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}


def _table(events: dict[str, dict[str, Any]]) -> str:
    return pd.DataFrame.from_dict(events, orient="index").to_string(float_format="{:.3g}".format)
