"""`milsri evaluate` cross-validates training, or tests a model."""

import argparse

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, event_table, given, load
from milsri_jax.cli.flags import SETTING_FLAGS, TRAINING_FLAGS
from milsri_jax.data.frames import with_stride


def run(flags: argparse.Namespace) -> Result:
    options = given(flags, TRAINING_FLAGS | SETTING_FLAGS)
    if flags.model and options:
        raise ValueError(
            f"--{next(iter(options))} is for training, but --model is trained already."
        )
    if flags.truth:
        flags.truth.stat()  # a wrong name should not wait for the videos
    detector = flags.model and ms.Detector.load(flags.model)
    data = load(flags, detector)
    data = data if flags.stride is None else with_stride(data, flags.stride)
    if detector:
        report = ms.evaluate(detector, data, flags.truth)
    else:
        report = ms.cross_validate(data, truth=flags.truth, progress=True, **options)

    events, anything = report["events"], report.get("any_event", {})
    whether = {e: {k: v for k, v in own.items() if k not in anything} for e, own in events.items()}
    lines = [event_table(whether)]
    if anything:
        when = {event: {name: own[name] for name in anything} for event, own in events.items()}
        lines += [event_table(when | {"(any event)": anything})]
    means = [f"{name} {mean:.3f}" for name, mean in report.items() if isinstance(mean, float)]
    return report, "\n".join([*lines, f"Mean: {', '.join(means)}"])
