"""`milsri trec` scores a run."""

import argparse

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, event_table, given


def run(flags: argparse.Namespace) -> Result:
    report = ms.score_run(flags.qrels, flags.run, **given(flags, ["depth", "level"]))
    names = next(iter(report["topics"].values()))
    means = {name: report["map" if name == "ap" else name] for name in names}
    return report, event_table(report["topics"] | {"(mean)": means}, "{:.4f}")
