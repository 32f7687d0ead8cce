"""Prints a script's results, and keeps them with what is needed to repeat them."""

import importlib.metadata
import json
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from absl import flags
from matplotlib.figure import Figure

from milsri_jax.data.files import write_csv

OUT = flags.DEFINE_string("out", "out/experiments", "A folder for the tables.")
SEED = flags.DEFINE_integer("seed", 0, "For generated data, samples and folds.")

Row = dict[str, Any]

_NUMBER = "{:.5g}".format
_PACKAGES = {
    "milsri_jax",
    "jax",
    "flax",
    "optax",
    "numpy",
    "scikit-learn",
    "snapml",
    "rehline",
    "torch",
    "av",
    "scenedetect-headless",
}


def record(name: str, rows: list[Row], figure: Figure | None = None) -> None:
    """Prints the table, and writes `name`.csv, .md, .json and, for a figure, .png."""
    folder, table = Path(OUT.value), pd.DataFrame(rows)
    text = table.to_string(index=False, na_rep="", float_format=_NUMBER)
    print(f"\n{name}\n{text}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    texts = table.select_dtypes(exclude=["number", "bool"])
    write_csv(table.astype(dict.fromkeys(texts, "category")), folder / f"{name}.csv")
    (folder / f"{name}.md").write_text(_markdown(table), "utf-8")
    if figure:
        figure.savefig(folder / f"{name}.png", dpi=150)
    installed = importlib.metadata.distributions()
    setup = {
        "arguments": sys.argv[1:],
        "flags": {
            flag.name: flag.value
            for module, own in flags.FLAGS.flags_by_module_dict().items()
            if "experiments" in module
            for flag in own
        },
        "python": platform.python_version(),
        "versions": {d.name: d.version for d in installed if d.name in _PACKAGES},
        "device": jax.devices()[0].device_kind,
        "cores": os.cpu_count(),
    }
    (folder / f"{name}.json").write_text(json.dumps(setup, indent=1))


def _markdown(table: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, str):  # an event's name stays text
            return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(value.split()))
        return "" if pd.isna(value) else _NUMBER(value)

    lines = [map(cell, table), ["---"] * table.shape[1], *(map(cell, r) for r in table.to_numpy())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def bars(table: pd.DataFrame, measure: str) -> Figure:
    """A cluster of bars for each row, with a bar for each column."""
    figure = Figure((max(6, 2.5 + 0.16 * table.size), 4), layout="constrained")
    ax = table.plot.bar(ax=figure.subplots(), width=0.85, ylabel=measure, xlabel="", rot=0)
    ax.set_xticks(ax.get_xticks(), table.index, rotation=25, ha="right", parse_math=False)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
