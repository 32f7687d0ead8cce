"""`milsri train` fits a detector and saves it."""

import argparse

import milsri_jax as ms
from milsri_jax.cli.commands.shared import Result, event_table, given, load
from milsri_jax.cli.flags import SETTING_FLAGS, TRAINING_FLAGS
from milsri_jax.methods.catalogue import ALL_SHOTS
from milsri_jax.pipeline.detector import STORE


def run(flags: argparse.Namespace) -> Result:
    STORE.claim(flags.out)
    data, options = load(flags), given(flags, TRAINING_FLAGS | SETTING_FLAGS)
    with STORE.resuming(flags.out) as resume_folder:
        detector = ms.train(data, progress=True, resume_folder=resume_folder, **options)
        detector.save(flags.out)
    events = {
        event: vars(own.settings) | {"rounds": own.model.rounds, "threshold": own.threshold}
        for event, own in detector.by_event.items()
    }
    for row in events.values():
        row["top"] = "all" if row["top"] >= ALL_SHOTS else row["top"]
    table = flags.out / "out_of_fold.csv"
    used = {name for own in detector.settings.values() for name in own.in_use()} | {"threshold"}
    shown = {event: {k: v for k, v in row.items() if k in used} for event, row in events.items()}
    text = f"{event_table(shown)}\nSaved {flags.out}. Doubtful labels come first in {table}."
    return {"model": str(flags.out), "out_of_fold": str(table), "events": events}, text
