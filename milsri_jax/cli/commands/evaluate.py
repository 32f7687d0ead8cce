"""`milsri evaluate` cross-validates training, or tests a model."""

import argparse

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, event_table, given, load
from milsri_jax.cli.flags import SETTING_FLAGS, TRAINING_FLAGS


def run(flags: argparse.Namespace) -> Result:
    options = given(flags, TRAINING_FLAGS | SETTING_FLAGS)
    if flags.model is None:
        report = ms.cross_validate(load(flags), progress=True, **options)
    elif options:
        raise ValueError(
            f"--{next(iter(options))} is for training, but --model is trained already."
        )
    else:
        detector = ms.Detector.load(flags.model)
        report = ms.evaluate(detector, load(flags, detector))
    means = [f"{name} {mean:.3f}" for name, mean in report.items() if isinstance(mean, float)]
    return report, f"{event_table(report['events'])}\nMean: {', '.join(means)}"
