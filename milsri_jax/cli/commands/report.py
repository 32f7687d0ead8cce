"""`milsri report` writes a page that shows which shots decided."""

import argparse

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, load
from milsri_jax.report import page


def run(flags: argparse.Namespace) -> Result:
    page.claim(flags.out)
    detector = ms.Detector.load(flags.model)
    data = load(flags, detector)
    training_data = flags.training_data and load(
        flags, detector, labels=False, path=flags.training_data
    )
    wanted = [e for e in detector.events if e.casefold() == (flags.positive or "").casefold()]
    title = flags.data.resolve().name
    result = page.write_report(
        detector, data, flags.out, training_data=training_data, events=wanted, title=title
    )
    return {"out": str(flags.out)} | result, f"Wrote {flags.out}. Open it in a browser."
