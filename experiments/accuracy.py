"""Nested cross-validation on the public sets, as `milsri evaluate` runs it."""

import itertools
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import CLASSIC, DATA, NAMES, load_set
from experiments.records import Row, bars, record
from milsri_jax.methods.catalogue import METHODS

_SETS = flags.DEFINE_list("sets", list(NAMES), "Which data sets.")
_METHODS = flags.DEFINE_list("methods", ["milsri", "sil"], "Which methods.")
_SEEDS = flags.DEFINE_list("seeds", ["0", "1", "2"], "A run of all the folds for each.")
_FOLDS = flags.DEFINE_integer("folds", 10, "Outer folds.")
_INNER_FOLDS = flags.DEFINE_integer("inner_folds", 5, "Folds of the search.")
_KERNEL = flags.DEFINE_list("kernel", None, "In place of the SVMs' own.")
_HIDDEN = flags.DEFINE_integer("hidden", None, "In place of the networks' own width.")
_SEARCH = flags.DEFINE_string("search", "default", "As in `milsri train`.")
_SHUFFLE = flags.DEFINE_bool("shuffle", False, "Shuffle the labels, which should give chance.")

_MEASURES = ["accuracy", "auc", "instance_auc"]
_PUBLISHED = {  # accuracy on the five classic sets, with other folds
    "mi_svm": (87.4, 83.6, 58.2, 78.4, 82.2),  # Andrews et al., 2002
    "witness_svm": (77.9, 84.3, 57.8, 84.0, 81.4),  # the same
    "sil": (87.3, 85.4, 62.2, 79.6, 84.3),  # Carbonneau et al., 2018
    "attention": (89.2, 85.8, 61.5, 83.9, 86.8),  # Ilse et al., 2018
}
_MEAN = "mean of the five classic"


def run(data: ms.Dataset, method: str, seed: int) -> Row:
    if _SHUFFLE.value:
        labels = np.random.default_rng(seed).permutation(data.labels)
        data = data.replace(labels=labels, shot_labels=None)
    options = {"method": method, "search": _SEARCH.value, "folds": _FOLDS.value}
    own = {"hidden": _HIDDEN.value} if METHODS[method].network else {"kernel": _KERNEL.value}
    options |= {name: value for name, value in own.items() if value}
    report = ms.cross_validate(data, inner_folds=_INNER_FOLDS.value, seed=seed, **options)
    return {name: 100 * report.get(name, np.nan) for name in _MEASURES}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    runs = []
    for name in _SETS.value:
        jax.clear_caches()  # all sets' programs would exceed Linux's limit on memory maps
        data = load_set(Path(DATA.value), name)
        for method, seed in itertools.product(_METHODS.value, map(int, _SEEDS.value)):
            runs.append({"set": name, "method": method, "seed": seed} | run(data, method, seed))
            record("accuracy_runs", runs)
    table = pd.DataFrame(runs)
    if set(CLASSIC) <= set(_SETS.value):
        classic = table[table["set"].isin(CLASSIC)].groupby(["method", "seed"], as_index=False)
        table = pd.concat([table, classic[_MEASURES].mean().assign(set=_MEAN)])
    over_seeds = table.groupby(["set", "method"], sort=False)
    means = over_seeds[_MEASURES].mean().assign(accuracy_std=over_seeds["accuracy"].std())
    published = {
        (name, method): figure
        for method, figures in _PUBLISHED.items()
        for name, figure in zip([*CLASSIC, _MEAN], [*figures, np.mean(figures)], strict=True)
    }
    means["published_accuracy"] = [published.get(key, np.nan) for key in means.index]
    chart = bars(means["auc"].unstack(sort=False), "Bag AUC, %")
    record("accuracy", means.round(1).reset_index().to_dict("records"), chart)


if __name__ == "__main__":
    app.run(main)
