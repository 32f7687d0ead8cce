"""What the commands have in common."""

import argparse
from collections.abc import Iterable
from typing import Any

import pandas as pd

import milsri_jax as ms
from milsri_jax.cli.flags import COLUMN_FLAGS

Result = tuple[dict[str, Any], str]  # for `--json`, and for people


def load(flags: argparse.Namespace, detector: Any = None, labels: bool = True) -> Any:
    """The `--data`, in the form that `detector` expects."""
    options = given(flags, [*COLUMN_FLAGS, "positive"]) | {"dim": detector and detector.dim}
    return ms.load(flags.data, flags.labels if labels else False, **options)


def given(flags: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(flags, name, None)) is not None}


def event_table(events: dict[str, dict[str, Any]]) -> str:
    return pd.DataFrame.from_dict(events, orient="index").to_string(float_format="{:.3g}".format)
