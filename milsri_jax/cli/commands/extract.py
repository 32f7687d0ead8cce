"""`milsri extract` writes a feature store."""

import argparse

from milsri_jax.cli.commands.shared import Result, given
from milsri_jax.cli.flags import VIDEO_FLAGS
from milsri_jax.pipeline.extraction import extract
from milsri_jax.pipeline.loading import training_videos


def run(flags: argparse.Namespace) -> Result:
    options = given(flags, [*VIDEO_FLAGS, "model", "shard"])
    options["fit_on"] = flags.labels and training_videos(flags.labels, flags.videos, flags.split)
    done = extract(flags.videos, flags.out, progress=True, **options)
    flags.failed.update(done.failed)
    lines = [
        f"{done.videos:,} videos: {done.extracted:,} extracted now, {done.reused:,} earlier, "
        f"{len(done.failed):,} failed.",
        f"{done.out} is not complete: {done.waiting:,} videos are left to other runs."
        if done.waiting
        else f"{done.out} holds {done.shots:,} shots.",
    ]
    if done.removed:
        lines.insert(1, f"Removed {done.removed:,} that are no longer in {flags.videos}.")
    return done._asdict() | {"out": str(done.out)}, "\n".join(lines)
