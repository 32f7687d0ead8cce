"""Prints a script's results, and keeps them with what is needed to repeat them."""

import importlib.metadata
import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from absl import flags

OUT = flags.DEFINE_string("out", "out/experiments", "A folder for the tables.")

Row = dict[str, Any]

_PACKAGES = {
    "milsri_jax",
    "jax",
    "numpy",
    "scikit-learn",
    "snapml",
    "rehline",
    "torch",
    "av",
    "scenedetect-headless",
}


def record(name: str, rows: list[Row]) -> None:
    """Writes `name`.csv and `name`.json, and prints the table."""
    folder, table = Path(OUT.value), pd.DataFrame(rows)
    text = table.to_string(index=False, na_rep="", float_format="{:.5g}".format)
    print(f"\n{name}\n{text}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{name}.csv", index=False)
    installed = importlib.metadata.distributions()
    setup = {
        "arguments": sys.argv[1:],
        "python": platform.python_version(),
        "versions": {d.name: d.version for d in installed if d.name in _PACKAGES},
        "device": jax.devices()[0].device_kind,
        "cores": os.cpu_count(),
    }
    (folder / f"{name}.json").write_text(json.dumps(setup, indent=1))
