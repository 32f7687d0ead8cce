"""`milsri shots` lists a video's shots."""

import argparse
from typing import Any

from milsri_jax.cli.commands.shared import Result, given
from milsri_jax.video.shots import Shot, ShotSettings, find_shots


def run(flags: argparse.Namespace) -> Result:
    implied: dict[str, Any] = {"shots": "csv"} if flags.scene_list else {}
    settings = ShotSettings(**implied | given(flags, ["shots", "max_seconds"]))
    shots = list(find_shots(flags.video, settings, flags.scene_list))
    lines = [",".join(map(str, row)) for row in [Shot._fields, *shots]]
    return {"shots": [shot._asdict() for shot in shots]}, "\n".join(lines)
