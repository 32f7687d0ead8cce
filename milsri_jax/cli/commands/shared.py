"""What the commands have in common."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import milsri_jax as ms
from milsri_jax.cli.flags import COLUMN_FLAGS, SHOT_FLAGS, VIDEO_FLAGS

Result = tuple[dict[str, Any], str]  # for `--json`, and for people


def load(
    flags: argparse.Namespace,
    detector: Any = None,
    labels: bool = True,
    path: Path | None = None,
    **more: Any,
) -> Any:
    """The `--data`, or else `path`, in the form that `detector` expects.

    Videos that could not be read are added to `flags.failed`, which `main` reports.
    """
    options = given(flags, [*COLUMN_FLAGS, *VIDEO_FLAGS, "streams"])
    options |= given(flags, ["positive", "split"]) if labels else {}
    options |= {"split": "all"} if getattr(flags, "split", None) == "all" else {}
    if flags.command == "predict":
        options.pop("shots", None)  # its output file
    if getattr(flags, "method", None) == "lstm" and not options.keys() & SHOT_FLAGS.keys():
        from milsri_jax.pipeline.loading import kind_of

        if kind_of(flags.data) == "videos":  # the paper gives it a frame a second
            options |= {"shots": "fixed", "max_seconds": 1.0}
    table = flags.labels if labels else getattr(flags, "video_table", None) or False
    options |= {"model": detector, "progress": True, "on_failed": flags.failed.update}
    return ms.load(path or flags.data, table, **options, **more)


def given(flags: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(flags, name, None)) is not None}


def event_table(events: dict[str, dict[str, Any]], number: str = "{:.3g}") -> str:
    import pandas as pd  # slow to import, and `shots` never needs it

    return pd.DataFrame.from_dict(events, orient="index").to_string(float_format=number.format)
