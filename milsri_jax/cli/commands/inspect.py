"""`milsri inspect` says what was read."""

import argparse

from milsri_jax.cli.commands.shared import Result, load


def run(flags: argparse.Namespace) -> Result:
    summary = load(flags).summary()
    lines = [
        "{bags:,} bags of {shortest_bag:,} to {longest_bag:,} instances, {instances:,} in all, "
        "with {dim:,} features each".format(**summary),
        *(f"{event}: {count:,} bags" for event, count in summary["positives"].items()),
    ]
    lines += [] if summary["positives"] else ["no labels"]
    if split := summary["split"]:
        lines += ["split: " + ", ".join(f"{count:,} {part}" for part, count in split.items())]
    if made := summary["extraction"]:
        shown = [
            f"{k} {v}"
            for k, v in made.items()
            if k not in ("fingerprint", "encoder", "probe", "size")
        ]
        lines += [f"extracted with: {', '.join(shown)}"]
    if other := summary["other_columns"]:
        lines += ["not features: " + ", ".join(f"{name} ({role})" for name, role in other.items())]
    return summary, "\n".join(lines)
