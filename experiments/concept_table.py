"""The table of CMU's slides: single features, their fusion, reranking and learned weights.

The kinds of feature are thirds of each set's columns: for the digits, bands of the image.
"""

import itertools

import numpy as np
import pandas as pd
from absl import app, flags, logging

from experiments.real_concepts import SETS, Shots, load_shots
from experiments.records import SEED, bars, record
from milsri_jax import concepts

_SETS = flags.DEFINE_list("sets", SETS, "Which data sets.")
_NOISE = flags.DEFINE_float("noise", 0.2, "The share of wrong positives in training.")
_DRAWS = flags.DEFINE_integer("draws", 3, "Splits to average over.")


def systems(shots: Shots, rng: np.random.Generator) -> dict[str, float]:
    train, validation, test = shots.split(rng, 0.5, 0.2)
    kinds = np.array_split(np.arange(shots.x.shape[1]), 3)
    labels = train.noisy(rng, _NOISE.value).judgements()
    indexers = [concepts.train(train.data(kind), labels, scaling="columns") for kind in kinds]
    held_out, single = (
        [indexer.predict(part.data(kind)) for indexer, kind in zip(indexers, kinds, strict=True)]
        for part in (validation, test)
    )
    fused, features = concepts.fuse(single), [test.data(kind) for kind in kinds]
    weights = concepts.learn_weights(held_out, validation.judgements())
    scores = {f"feature {number}": own for number, own in enumerate(single, 1)} | {
        "fusion": fused,
        "plus propagation": concepts.propagate(fused, labels),
        "plus MMPRF": concepts.rerank([fused], features),
        "plus SPaR": concepts.rerank([fused], features, method="spar"),
        "plus learned weights": concepts.fuse(single, weights),
    }
    return {name: 100 * concepts.mean_ap(own, test.judgements()) for name, own in scores.items()}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    runs = [
        {"set": name} | systems(load_shots(name), np.random.default_rng([SEED.value, draw]))
        for name, draw in itertools.product(_SETS.value, range(_DRAWS.value))
    ]
    table = pd.DataFrame(runs).groupby("set", sort=False).mean().round(1)
    record("concept_table", table.reset_index().to_dict("records"), bars(table, "Test mAP, %"))


if __name__ == "__main__":
    app.run(main)
