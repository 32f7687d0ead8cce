"""Nested cross-validation on the public sets, as `milsri evaluate` runs it."""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import CLASSIC, DATA, NAMES, load_set
from experiments.records import Row, record

_SETS = flags.DEFINE_list("sets", list(NAMES), "Which data sets.")
_METHODS = flags.DEFINE_list("methods", ["milsri", "sil"], "Which methods.")
_SEEDS = flags.DEFINE_list("seeds", ["0", "1", "2"], "A run of all the folds for each.")
_FOLDS = flags.DEFINE_integer("folds", 10, "Outer folds.")
_SEARCH = flags.DEFINE_string("search", "default", "As in `milsri train`.")
_SHUFFLE = flags.DEFINE_bool("shuffle", False, "Shuffle the labels, which should give chance.")

_MEASURES = ["accuracy", "auc", "instance_auc"]


def run(data: ms.Dataset, method: str, seed: int) -> Row:
    if _SHUFFLE.value:
        labels = np.random.default_rng(seed).permutation(data.labels)
        data = data.replace(labels=labels, shot_labels=None)
    options = {"method": method, "search": _SEARCH.value, "folds": _FOLDS.value}
    report = ms.cross_validate(data, seed=seed, progress=True, **options)
    return {name: 100 * report.get(name, np.nan) for name in _MEASURES}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    runs = []
    for name in _SETS.value:
        data = load_set(Path(DATA.value), name)
        runs += [
            {"set": name, "method": method, "seed": seed} | run(data, method, seed)
            for method in _METHODS.value
            for seed in map(int, _SEEDS.value)
        ]
        record("accuracy_runs", runs)
    table = pd.DataFrame(runs)
    if set(CLASSIC) <= set(_SETS.value):
        classic = table[table["set"].isin(CLASSIC)].groupby(["method", "seed"], as_index=False)
        table = pd.concat([table, classic[_MEASURES].mean().assign(set="mean of the five classic")])
    over_seeds = table.groupby(["set", "method"], sort=False)
    means = over_seeds[_MEASURES].mean().assign(accuracy_std=over_seeds["accuracy"].std())
    record("accuracy", means.round(1).reset_index().to_dict("records"))


if __name__ == "__main__":
    app.run(main)
