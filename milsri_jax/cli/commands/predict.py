"""`milsri predict` ranks videos."""

import argparse
import contextlib

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, load
from milsri_jax.data import files
from milsri_jax.pipeline.predictions import HEADERS


def run(flags: argparse.Namespace) -> Result:
    outputs = [path for path in (flags.out, flags.shots) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("--out and --shots name the same file.")
    for path in outputs:
        files.claim_table(path, *HEADERS)
    detector = ms.Detector.load(flags.model)
    data = load(flags, detector, labels=False)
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
