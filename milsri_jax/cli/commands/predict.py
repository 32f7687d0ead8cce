"""`milsri predict` ranks videos."""

import argparse
import contextlib
from typing import Any

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, load
from milsri_jax.data import files
from milsri_jax.data.frames import with_stride
from milsri_jax.pipeline import segments
from milsri_jax.pipeline.predictions import HEADERS


def _predict(flags: argparse.Namespace) -> tuple[Any, Any]:
    paths = flags.data * len(flags.model) if len(flags.data) == 1 else flags.data
    if len(paths) != len(flags.model):
        raise ValueError("Give one --data for all models, or one for each --model, in their order.")
    detectors = [ms.Detector.load(path) for path in flags.model]
    fusion = ms.Fusion(detectors)
    data = [load(flags, own, False, path) for own, path in zip(detectors, paths, strict=True)]
    data = data if flags.stride is None else [with_stride(own, flags.stride) for own in data]
    if len(detectors) == 1:
        return detectors[0], detectors[0].predict(data[0])
    return fusion, fusion.predict(data)


def run(flags: argparse.Namespace) -> Result:
    outputs = [path for path in (flags.out, flags.shots, flags.segments) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("Two of --out, --shots and --segments name the same file.")
    for path in outputs:
        files.claim_table(path, *HEADERS, segments.HEADER)
    detector, found = _predict(flags)
    tables = {
        flags.out: found.ranking,
        flags.shots: found.shots,
        flags.segments: lambda: segments.segments(detector, found),
    }
    with contextlib.ExitStack() as drafts:  # all are written before any is put in place
        for path in outputs:
            files.write_csv(tables[path](), drafts.enter_context(files.replacing(path)))
    counts = dict(zip(found.events, found.predicted.sum(0).tolist(), strict=True))
    lines = [
        f"{event}: {count:,} of {len(found.scores):,} videos" for event, count in counts.items()
    ]
    text = "\n".join([*lines, f"Wrote {' and '.join(map(str, outputs))}."])
    return {"out": str(flags.out), "videos": len(found.scores), "predicted": counts}, text
