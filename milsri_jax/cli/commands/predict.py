"""`milsri predict` ranks videos."""

import argparse
import contextlib

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, load
from milsri_jax.data import files
from milsri_jax.data.frames import with_stride
from milsri_jax.pipeline import segments
from milsri_jax.pipeline.predictions import HEADERS


def run(flags: argparse.Namespace) -> Result:
    outputs = [path for path in (flags.out, flags.shots, flags.segments) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("Two of --out, --shots and --segments name the same file.")
    for path in outputs:
        files.claim_table(path, *HEADERS, segments.HEADER)
    detector = ms.Detector.load(flags.model)
    data = load(flags, detector, labels=False)
    found = detector.predict(data if flags.stride is None else with_stride(data, flags.stride))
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
